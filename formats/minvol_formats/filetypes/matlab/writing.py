"""Writing a v5 .mat file.

scipy.io.savemat would hold a large array in memory twice over, and Octave cuts short the text
that it writes wherever that is not ASCII.
"""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from minvol.arrays import Array, from_json
from minvol_formats.grid import Grid
from minvol_formats.writing import as_grid

MOST_BYTES = 2**31 - 4096  # of one variable

_HEADER = b"MATLAB 5.0 MAT-file, written by minvol".ljust(116) + bytes(8) + b"\x00\x01IM"
_INT8, _UINT8, _INT32, _UINT32, _DOUBLE, _MATRIX, _UTF16 = 1, 2, 5, 6, 9, 14, 17
_CELL_CLASS, _STRUCT_CLASS, _CHAR_CLASS, _DOUBLE_CLASS, _UINT8_CLASS = 1, 2, 4, 6, 9
_LOGICAL_FLAG, _COMPLEX_FLAG = 0x200, 0x800
_FIELD_BYTES = 64


def mat_chunks(variables: Mapping[str, Any]) -> Iterator[bytes]:
    """Each value is a `Grid`, an array, or anything that JSON can hold."""
    yield _HEADER
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and value.ndim == 3:
            yield from _matrix(name, _unfolded(value), value.shape)
        elif isinstance(value, Grid | np.ndarray):
            yield from _matrix(name, as_grid(value))
        else:
            yield _value(name, value)


def _unfolded(stack: Array) -> Grid:
    """The matrix that has the same entries in MATLAB's order."""
    m, rows, columns = stack.shape

    def window(start: int, stop: int) -> Array:
        return stack[..., start:stop].reshape(m * rows, stop - start, order="F")

    return Grid.of_samples((m * rows, columns), stack.dtype, window)


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)


def _head(name: str, flags: int, shape: tuple[int, ...]) -> bytes:
    return (
        _element(_UINT32, struct.pack("<II", flags, 0))
        + _element(_INT32, struct.pack(f"<{len(shape)}i", *shape))
        + _element(_INT8, name.encode("ascii"))
    )


def _matrix(name: str, grid: Grid, shape: tuple[int, ...] | None = None) -> Iterator[bytes]:
    parts = [np.real, np.imag] if grid.dtype.kind == "c" else [np.real]
    head = _head(
        name, _DOUBLE_CLASS | (_COMPLEX_FLAG if len(parts) == 2 else 0), shape or grid.shape
    )
    part_bytes = 8 * prod(grid.shape)
    yield struct.pack("<II", _MATRIX, len(head) + len(parts) * (8 + part_bytes)) + head
    for part in parts:
        yield struct.pack("<II", _DOUBLE, part_bytes)
        for _, _, values in grid.mapped(part).transposed().row_major().tiles():
            yield values.astype("<f8", copy=False).tobytes()


def _value(name: str, value: Any) -> bytes:
    """Objects become structs, lists of objects struct arrays, and lists with text cell arrays."""
    if isinstance(value, str):
        # Readers disagree on the length of a character that takes two units.
        text = re.sub("[\U00010000-\U0010ffff]", "\ufffd", value).encode("utf-16-le", "replace")
        content = _head(name, _CHAR_CLASS, (1, len(text) // 2)) + _element(_UTF16, text)
    elif isinstance(value, bool):
        flags = _UINT8_CLASS | _LOGICAL_FLAG
        content = _head(name, flags, (1, 1)) + _element(_UINT8, bytes([value]))
    elif value is None or value in ([], {}):
        content = _head(name, _DOUBLE_CLASS, (0, 0)) + _element(_DOUBLE, b"")
    elif isinstance(value, dict) and value.keys() == {"real", "imag"}:
        return b"".join(_matrix(name, as_grid(from_json(value))))
    elif isinstance(value, dict):
        content = _structs(name, [value])
    elif isinstance(value, list) and isinstance(value[0], dict):
        content = _structs(name, value)
    elif isinstance(value, list) and any(isinstance(item, str) for item in value):
        cells = b"".join(_value("", item) for item in value)
        content = _head(name, _CELL_CLASS, (len(value), 1)) + cells
    else:
        return b"".join(_matrix(name, as_grid(np.array(value, float, ndmin=1))))
    return _element(_MATRIX, content)


def _structs(name: str, records: Sequence[Mapping[str, Any]]) -> bytes:
    fields = list(dict.fromkeys(field for record in records for field in record))
    return (
        _head(name, _STRUCT_CLASS, (len(records), 1))
        + struct.pack("<HHi", _INT32, 4, _FIELD_BYTES)  # in the short form of an element
        + _element(_INT8, b"".join(field.encode().ljust(_FIELD_BYTES, b"\0") for field in fields))
        + b"".join(_value("", record.get(field)) for record in records for field in fields)
    )
