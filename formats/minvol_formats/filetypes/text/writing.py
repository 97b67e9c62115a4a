"""A text again, with new numbers in some of its cells and all else as it was."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from minvol_formats.filetypes.text.dialect import END_COMMENT, SPACED_CELL, Dialect
from minvol_formats.filetypes.text.lines import WRAP, lines
from minvol_formats.table import Replacement
from minvol_formats.writing import spelled

_ROUNDING = 1e-13  # a cell that moves by less keeps its spelling


@dataclass(frozen=True)
class Places:
    """Where the entries of a table stand in its file."""

    dialect: Dialect
    labels: Sequence[int]  # the columns of labels, in order and counted after the margin
    spans: Sequence[int] = ()  # as the parser's
    matrix: Any = None  # what they hold

    def lines(self) -> Iterator[int]:
        return chain.from_iterable(map(range, self.spans[::2], self.spans[1::2]))

    def field(self, column: int) -> int:
        for label in self.labels:
            column += label <= column
        return column + self.dialect.margin

    def describe(self, row: int, column: int) -> str:
        return f"line {next(islice(self.lines(), row, None))}, field {self.field(column) + 1}"

    def changes(
        self, new: Replacement, every: bool = False
    ) -> Iterator[tuple[int, dict[int, str]]]:
        """Each line that changes, with the new text of those fields that do, or of `every` one."""
        columns = new.masks[1]
        fields = np.array([self.field(column) for column in np.flatnonzero(columns).tolist()])
        for line, values, old in zip(self.lines(), new.changes(), self.matrix, strict=True):
            if values is None:
                continue
            moved = every | (np.abs(values - old[columns]) > _ROUNDING * np.abs(values))
            if moved.any():
                texts = spelled(values[moved]).decode().split(",")
                yield line, dict(zip(fields[moved].tolist(), texts, strict=True))


def write_text(source: Path, places: Places, new: Replacement, target: Path) -> Sequence[str]:
    with source.open(encoding="utf-8", errors="replace") as file:
        encoding = "utf-8-sig" if file.readline(1 << 20).startswith("\ufeff") else "utf-8"
        newline = file.newlines if isinstance(file.newlines, str) else "\n"
    changes = places.changes(new)
    changed, cells = next(changes, (0, {}))
    with target.open("w", encoding=encoding, errors="surrogateescape", newline=newline) as file:
        for number, start, rest in lines(source, "surrogateescape"):
            line = "".join([start, *rest()])
            if number == changed:
                line = _with_cells(line, cells, places)
                changed, cells = next(changes, (0, {}))
            file.write(line.replace(WRAP, "\n") + "\n")
    return ()


def _with_cells(line: str, cells: dict[int, str], places: Places) -> str:
    separator = places.dialect.separator
    comment = END_COMMENT.findall(line)[0] if " # " in line else ""
    line = line.removesuffix(comment)
    if separator and '"' not in line:
        parts, start, step = line.split(separator), 0, 1
    else:  # each cell, with what is between cells on either side of it
        cell = rf'(?<![^{separator}])((?:"[^"]*"|[^{separator}])*)' if separator else SPACED_CELL
        parts, start, step, separator = re.split(cell, line), 1, 2, ""
    if places.dialect.decimal == ",":
        wrapper = '"' * (places.dialect.separator == ",")
        cells = {j: wrapper + text.replace(".", ",") + wrapper for j, text in cells.items()}
    for field, text in cells.items():
        parts[start + step * field] = text
    return separator.join(parts) + comment
