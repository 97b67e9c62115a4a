"""The shapes that a matrix takes in JSON: rows, real and imaginary parts, and data frames."""

from itertools import chain
from math import inf, nan
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid
from minvol_formats.table import Table, Task, as_names, matrix_shape, plural, quote
from minvol_formats.text.cells import parse_number

_PARTS = {"real", "imag"}
_SPLIT_FRAME = {"columns", "index", "data"}
_ROW_NAME = "_row"  # where R's jsonlite puts it in a record


def is_matrix(value: Any) -> bool:
    """Whether `to_table` is the one to read this, or to say what is wrong with it."""
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], list | dict)
    if not isinstance(value, dict) or not value:
        return False
    if value.keys() == _PARTS or {"columns", "data"} <= value.keys() <= _SPLIT_FRAME:
        return True
    return len(value) > 1 and all(map(_is_column, value.values()))


def _is_column(value: Any) -> bool:
    cells = value.values() if isinstance(value, dict) else value
    return (
        isinstance(value, list | dict)
        and len(value) > 1
        and not isinstance(next(iter(cells)), list)
    )


def to_table(value: Any, task: Task) -> Table:
    if isinstance(value, dict) and value.keys() == _PARTS:
        return Table(Grid.of(_from_parts(value, task)))
    if isinstance(value, dict) and is_matrix(value):
        return _from_frame(value, task)
    if not isinstance(value, list):
        raise InputError(
            f'{task.name} must be a list of rows, or {{"real": rows, "imag": rows}}, '
            f"but it is {quote(value)}.",
            task.name,
        )
    if value and isinstance(value[0], dict) and value[0].keys() != _PARTS:
        return _from_records(value, task)
    return Table(Grid.of(_from_rows(value, task)))


def _from_parts(parts: dict[str, Any], task: Task) -> Array:
    real, imag = _from_rows(parts["real"], task), _from_rows(parts["imag"], task)
    if real.shape != imag.shape or np.iscomplexobj(real) or np.iscomplexobj(imag):
        raise InputError(
            f"real and imag must be real matrices of one shape, but they are {real.shape} and "
            f"{imag.shape}.",
            task.name,
        )
    values = real.astype(complex)
    values.imag = imag
    return values


def _from_frame(frame: dict[str, Any], task: Task) -> Table:
    """pandas' `split` form, its default `{column: {row: cell}}`, or `{column: [cells]}`."""
    if {"columns", "data"} <= frame.keys() <= _SPLIT_FRAME:
        values = _from_rows(frame["data"], task)
        labels = [frame.get(axis, []) for axis in ("index", "columns")]
        for names, size in zip(labels, values.shape, strict=True):
            if not isinstance(names, list) or len(names) not in (0, size):
                raise InputError("index and columns must have a label for each row and column.")
        return Table(Grid.of(values), as_names(labels[0]), as_names(labels[1]))
    columns = list(frame.values())
    index: list[str] = []
    if all(isinstance(column, dict) for column in columns):
        index, columns = _aligned(columns, task)
    note = "Read the JSON as a data frame, with each outer key as a column."
    grid = Grid.of(_from_rows(columns, task, "column").T)
    return Table(grid, as_names(index), as_names(list(frame)), notes=(note,))


def _from_records(records: list[Any], task: Task) -> Table:
    if not all(isinstance(record, dict) for record in records):
        raise InputError(f"The rows of {task.name} must be all lists or all objects.", task.name)
    labels = [record.pop(_ROW_NAME) for record in records if _ROW_NAME in record]
    keys, rows = _aligned(records, task)
    row_names = as_names(labels) if len(labels) == len(rows) else None
    return Table(Grid.of(_from_rows(rows, task)), row_names, as_names(keys))


def _aligned(objects: list[dict[str, Any]], task: Task) -> tuple[list[str], list[Any]]:
    """Cells in the order of the keys. R leaves out the key of a missing value."""
    fullest = max(objects, key=len)
    keys = list(dict.fromkeys(chain(fullest, *objects)))
    task.limits.check("entries", len(keys) * len(objects))
    task.limits.check("unpacked_bytes", 16 * len(keys) * len(objects))
    return keys, [[cells.get(key) for key in keys] for cells in objects]


def _from_rows(rows: Any, task: Task, noun: str = "row") -> Array:
    matrix_shape(_claimed_shape(rows), task)
    width = len(rows[0])
    for index, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != width:
            found = f"has {plural(len(row), 'value')}" if isinstance(row, list) else "is no list"
            raise InputError(
                f"The {noun}s of {task.name} differ in length: {noun} 0 has {width:,}, but "
                f"{noun} {index} {found}. Make them equal, with null for what is missing.",
                task.name,
            )
    if set(map(type, chain.from_iterable(rows))) <= {float, int, type(None)}:
        try:
            return np.array(rows, float)
        except OverflowError:
            pass
    return np.array(
        [
            [_number(cell, task, f"{noun} {i}, position {j}") for j, cell in enumerate(row)]
            for i, row in enumerate(rows)
        ]
    )


def _claimed_shape(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        return ()
    return (len(value), *_claimed_shape(value[0])) if value else (0,)


def _number(cell: Any, task: Task, place: str) -> float | complex:
    if cell is None:
        return nan
    if type(cell) in (int, float):
        return float(cell) if not abs(cell) > 1.7976931348623157e308 else inf
    if isinstance(cell, str) and (value := parse_number(cell)) is not None:
        return value
    if isinstance(cell, dict) and cell.keys() == _PARTS:
        real, imag = (_number(cell[part], task, place) for part in ("real", "imag"))
        if isinstance(real, float) and isinstance(imag, float):
            return complex(real, imag)
    raise InputError(
        f"{task.name} has {quote(cell)} in {place} (counting from 0), which is not a number. "
        'Write a number, null, "1+2j" or {"real": 1, "imag": 2}.',
        task.name,
    )
