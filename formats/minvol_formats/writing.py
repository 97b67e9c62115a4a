"""One array as .npy, CSV or JSON: at full precision, and a piece at a time."""

import csv
import io
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import orjson
from numpy.lib import format as npy

from minvol.arrays import Array
from minvol_formats.grid import Grid

ArrayFormat = Literal["npy", "csv", "json"]
MEDIA_TYPES = {
    "npy": "application/x-npy",
    "csv": "text/csv",
    "json": "application/json",
    "npz": "application/x-npz",
    "mat": "application/x-matlab-data",
}

_TEXT_ENTRIES = 1 << 13  # few enough that other threads never wait long for the GIL
_FORMULA_STARTS = ("=", "+", "-", "@")


def array_chunks(
    array: Array,
    form: ArrayFormat,
    row_names: Sequence[str] | None = None,
    column_names: Sequence[str] | None = None,
) -> Iterator[bytes]:
    """The bytes of a vector or a matrix in this format. Only CSV has a place for the names."""
    if form == "npy":
        return npy_chunks(Grid.of(np.atleast_2d(array)), array.shape)
    if form == "json":
        return _json_chunks(array)
    return _csv_chunks(array.reshape(len(array), -1), row_names, column_names)


def npy_chunks(grid: Grid, shape: tuple[int, ...] | None = None) -> Iterator[bytes]:
    header = io.BytesIO()
    npy.write_array_header_1_0(
        header,
        {"descr": grid.dtype.str, "fortran_order": grid.column_major, "shape": shape or grid.shape},
    )
    yield header.getvalue()
    for _, _, values in grid.stored_tiles():
        yield values.tobytes()


def as_text(name: str) -> str:
    """A label that no spreadsheet takes for a formula."""
    return f"'{name}" if name.lstrip().startswith(_FORMULA_STARTS) or name[:1].isspace() else name


def _numbers(row: Array) -> Iterator[bytes]:
    """The entries of a vector with commas between them, each as short as reads back exactly."""
    for start in range(0, len(row), _TEXT_ENTRIES):
        piece = row[start : start + _TEXT_ENTRIES]
        if np.iscomplexobj(piece):
            text = ",".join(f"{z.real}{z.imag:+}j" for z in piece.tolist()).encode()
        else:
            text = orjson.dumps(piece.astype(np.float64), option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        yield b"," + text if start else text


def _json_chunks(array: Array) -> Iterator[bytes]:
    if np.iscomplexobj(array):
        yield b'{"real":'
        yield from _json_chunks(array.real)
        yield b',"imag":'
        yield from _json_chunks(array.imag)
        yield b"}"
        return
    yield b"["
    if array.ndim == 1:
        yield from _numbers(array)
    else:
        for index, row in enumerate(array):
            yield b"," if index else b""
            yield from _json_chunks(row)
    yield b"]"


def _labels(names: Sequence[str]) -> bytes:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL, lineterminator="").writerow(map(as_text, names))
    return line.getvalue().encode()


def _csv_chunks(
    matrix: Array, row_names: Sequence[str] | None, column_names: Sequence[str] | None
) -> Iterator[bytes]:
    if column_names:
        yield _labels(["", *column_names] if row_names else column_names) + b"\n"
    for index, row in enumerate(matrix):
        if row_names:
            yield _labels([row_names[index]]) + b","
        yield from _numbers(row)
        yield b"\n"
