"""A whole result in one file: .npz for Python, .mat for MATLAB, Octave, R and Julia."""

import io
import json
import platform
import struct
import zipfile
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from minvol import Factorization, InputError
from minvol.arrays import Array, from_json
from minvol.result import ARRAY_NAMES
from minvol_formats.grid import Grid
from minvol_formats.table import damage_refused
from minvol_formats.writing import array_chunks, as_grid

ResultFormat = Literal["npz", "mat"]

FORMAT_VERSION = 1  # raise it when a field changes meaning, and keep reading the earlier ones
_MAT_MOST_BYTES = 2**31 - 4096
_MI_INT8, _MI_INT32, _MI_UINT32, _MI_DOUBLE, _MI_MATRIX = 1, 5, 6, 9, 14
_DOUBLE_CLASS, _COMPLEX_FLAG = 6, 0x800


def versions() -> dict[str, str]:
    """Of the software on which an answer depends."""
    libraries = {name: version(name) for name in ("minvol", "numpy", "scipy", "numba")}
    return {**libraries, "python": platform.python_version()}


def result_chunks(
    form: ResultFormat, arrays: Mapping[str, Array | Grid], description: Mapping[str, Any]
) -> Iterator[bytes]:
    """The bytes of the file. `description` is the JSON result, less its arrays."""
    described = {"format_version": FORMAT_VERSION, **description}
    if form == "npz":
        return _npz(arrays, described)
    for name, array in arrays.items():
        if prod(array.shape) * (16 if array.dtype.kind == "c" else 8) > _MAT_MOST_BYTES:
            raise InputError(f"{name} is past the 2 GiB that a .mat can hold. Use npz.", "format")
    return _mat(arrays, described)


def read_result(file: str | Path | IO[bytes]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The description and the arrays of a factorization that was saved or downloaded as .npz."""
    with damage_refused("result"), np.load(file) as content:
        if not {"description", *ARRAY_NAMES} <= set(content.files):
            raise InputError("This is not a factorization as minvol saves one.")
        description = json.loads(content["description"].item())
        if description.pop("format_version") > FORMAT_VERSION:
            raise InputError("This result was saved by a later minvol. Upgrade to open it.")
        return description, {name: content[name] for name in ARRAY_NAMES}


def load_result(file: str | Path | IO[bytes]) -> Factorization:
    return Factorization.assemble(*read_result(file))


class _Sink(io.RawIOBase):
    """Collects what zipfile writes, until it is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _npz(arrays: Mapping[str, Array | Grid], description: dict[str, Any]) -> Iterator[bytes]:
    # As plain arrays, which numpy.load opens without pickles.
    plain = {f"trace_{name}": row for name, row in (description.get("trace") or {}).items()}
    for name in ("status", "criterion", "notes", "channel_names"):
        if description.get(name):
            plain[name] = description[name]
    if description.get("diagnostics"):
        plain |= {name: description["diagnostics"][name] for name in ("verdict", "summary")}
    plain["description"] = json.dumps(description)

    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                for chunk in array_chunks(array, "npy"):
                    member.write(chunk)
                    yield sink.take()
        for name, value in plain.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(value), allow_pickle=False)
    yield sink.take()


def _mat(arrays: Mapping[str, Array | Grid], description: dict[str, Any]) -> Iterator[bytes]:
    from scipy.io import savemat

    fields = {name: _for_matlab(value) for name, value in description.items()}
    start = io.BytesIO()
    savemat(start, fields, long_field_names=True, oned_as="column")
    yield start.getvalue()
    for name, array in arrays.items():
        yield from _mat_matrix(name, as_grid(array))


def _for_matlab(value: Any) -> Any:
    """Objects become structs, lists of objects struct arrays, and lists of text cell arrays."""
    if value is None or (isinstance(value, list | dict) and not value):
        return np.empty((0, 0))
    if isinstance(value, dict):
        if value.keys() == {"real", "imag"}:
            return from_json(value)
        return {name: _for_matlab(item) for name, item in value.items()}
    if not isinstance(value, list):
        return float(value) if type(value) is int else value
    if isinstance(value[0], dict):
        records = np.empty(len(value), [(name, object) for name in value[0]])
        for index, item in enumerate(value):
            records[index] = tuple(_for_matlab(item[name]) for name in value[0])
        return records
    return np.array(value, object if any(isinstance(item, str) for item in value) else float)


def _element(kind: int, content: bytes) -> bytes:
    return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)


def _mat_matrix(name: str, grid: Grid) -> Iterator[bytes]:
    """One variable, a piece at a time: savemat would hold it in memory twice over."""
    parts = [np.real, np.imag] if grid.dtype.kind == "c" else [np.real]
    flags = _DOUBLE_CLASS | (_COMPLEX_FLAG if len(parts) == 2 else 0)
    head = (
        _element(_MI_UINT32, struct.pack("=II", flags, 0))
        + _element(_MI_INT32, struct.pack("=ii", *grid.shape))
        + _element(_MI_INT8, name.encode("ascii"))
    )
    part_bytes = 8 * prod(grid.shape)
    yield struct.pack("=II", _MI_MATRIX, len(head) + len(parts) * (8 + part_bytes)) + head
    for part in parts:
        yield struct.pack("=II", _MI_DOUBLE, part_bytes)
        for _, _, values in grid.mapped(part).transposed().row_major().tiles():
            yield values.astype(np.float64, copy=False).tobytes()
