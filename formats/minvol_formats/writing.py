"""One array as .npy, CSV or JSON: at full precision, and a piece at a time."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any, Literal

import numpy as np
import orjson
from numpy.lib import format as npy

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid

ArrayFormat = Literal["npy", "csv", "json"]
MEDIA_TYPES = {
    "npy": "application/x-npy",
    "csv": "text/csv",
    "json": "application/json",
    "npz": "application/x-npz",
    "mat": "application/x-matlab-data",
    "edf": "application/x-edf",
    "wav": "audio/wav",
}

_TEXT_ENTRIES = 1 << 13  # few enough that other threads never wait long for the GIL
_CHUNK_BYTES = 1 << 16  # each slow download holds a few of these
_FORMULA_STARTS = ("=", "+", "-", "@")


def array_chunks(
    array: Array | Grid,
    form: ArrayFormat,
    row_names: Sequence[str] | None = None,
    column_names: Sequence[str] | None = None,
) -> Iterator[bytes]:
    """The bytes of an array in this format. Only CSV has a place for the names."""
    if not isinstance(array, Grid) and array.ndim == 3:
        return _stack_chunks(array, form)
    grid = as_grid(array)
    if form == "npy":
        return npy_chunks(grid, array.shape)
    if form == "csv":
        return _gathered(_csv(grid, row_names, column_names))
    return _gathered(_json(grid, is_vector=len(array.shape) == 1))


def _stack_chunks(stack: Array, form: ArrayFormat) -> Iterator[bytes]:
    if form == "csv":
        raise InputError("A CSV cannot hold an array of three axes. Use npy or json.", "format")
    if form == "json":
        return _gathered(_json_stack(stack))
    m, rows, columns = stack.shape
    return npy_chunks(Grid.of(np.ascontiguousarray(stack).reshape(m * rows, columns)), stack.shape)


def _json_stack(stack: Array) -> Iterator[bytes]:
    if stack.dtype.kind == "c":
        yield from chain([b'{"real":'], _json_stack(stack.real))
        yield from chain([b',"imag":'], _json_stack(stack.imag), [b"}"])
        return
    for place, matrix in enumerate(stack):
        yield from chain([b"," if place else b"["], _json(Grid.of(matrix), is_vector=False))
    yield b"]"


def as_grid(array: Array | Grid) -> Grid:
    """A vector becomes a column."""
    if isinstance(array, Grid):
        return array
    return Grid.of(array[:, None] if array.ndim == 1 else array)


def npy_chunks(grid: Grid, shape: tuple[int, ...] | None = None) -> Iterator[bytes]:
    """In the order in which the grid is stored, so that one pass over it is enough."""
    yield _npy_header(grid.dtype, shape or grid.shape, grid.column_major)
    for _, _, values in grid.stored_tiles():
        yield values.tobytes()


def write_npy(file: IO[bytes], grid: Grid) -> None:
    """Row by row, as every reader of .npy expects, in one pass however the grid is stored."""
    file.write(_npy_header(grid.dtype, grid.shape, column_major=False))
    origin, width = file.tell(), grid.shape[1]
    for rows, columns, values in grid.tiles():
        whole_rows = values.shape[1] == width
        for row, run in enumerate([values] if whole_rows else values, rows.start):
            file.seek(origin + (row * width + columns.start) * grid.dtype.itemsize)
            file.write(np.ascontiguousarray(run).data)
    file.flush()


def _npy_header(dtype: np.dtype[Any], shape: tuple[int, ...], column_major: bool) -> bytes:
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": column_major, "shape": shape}
    npy.write_array_header_1_0(header, fields)
    return header.getvalue()


def as_text(name: str) -> str:
    """A label that no spreadsheet takes for a formula, even one that splits at other separators."""
    for separator in ",;\t":
        name = separator.join(
            f"'{part}" if part.lstrip(' "').startswith(_FORMULA_STARTS) else part
            for part in name.split(separator)
        )
    return f"'{name}" if name[:1].isspace() and not name.startswith("'") else name


def _gathered(pieces: Iterator[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for piece in pieces:
        chunk += piece
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _runs(grid: Grid) -> Iterator[tuple[int, int, Array]]:
    """The entries in reading order: a row, a first column, and the values from there on."""
    for rows, columns, values in grid.row_major().tiles():
        for row, entries in enumerate(values, rows.start):
            for start in range(0, len(entries), _TEXT_ENTRIES):
                yield row, columns.start + start, entries[start : start + _TEXT_ENTRIES]


def spelled(values: Array) -> bytes:
    """With commas between them, and each as short as reads back exactly."""
    if np.iscomplexobj(values):
        return ",".join(f"{z.real}{z.imag:+}j" for z in values.tolist()).encode()
    return orjson.dumps(values.astype(np.float64), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def _json(grid: Grid, is_vector: bool) -> Iterator[bytes]:
    if grid.dtype.kind == "c":
        yield b'{"real":'
        yield from _json(grid.mapped(np.real), is_vector)
        yield b',"imag":'
        yield from _json(grid.mapped(np.imag), is_vector)
        yield b"}"
        return
    opening, between, closing = (b"[", b",", b"]") if is_vector else (b"[[", b"],[", b"]]")
    yield opening
    for row, column, values in _runs(grid):
        yield b"," if column else between if row else b""
        yield spelled(values)
    yield closing


def _labels(names: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow(map(as_text, names))
    return line.getvalue().encode()


def _csv(
    grid: Grid, row_names: Sequence[str] | None, column_names: Sequence[str] | None
) -> Iterator[bytes]:
    if not all(name.isascii() for name in (*(row_names or ()), *(column_names or ()))):
        yield "\N{BYTE ORDER MARK}".encode()  # or Excel garbles them
    if column_names:
        yield _labels(["", *column_names] if row_names else column_names) + b"\n"
    for row, column, values in _runs(grid):
        if column:
            yield b","
        elif row_names:
            yield _labels([row_names[row]]) + b","
        yield spelled(values).replace(b"null", b"NaN")
        if column + len(values) == grid.shape[1]:
            yield b"\n"
