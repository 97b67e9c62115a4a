"""The rows of data. NumPy parses each block that it can, and the rest goes cell by cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isnan

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.table import plural, quote
from minvol_formats.text.cells import advice, parse_number
from minvol_formats.text.dialect import COMMENT, EMPTY
from minvol_formats.text.heading import Heading
from minvol_formats.text.lines import split_lines

_BLOCK_CHARACTERS = 1 << 18
_COMMENT_START = re.compile(r"\n[ \t]*[#%/]")
_LABEL_THAT_IS_A_NUMBER = re.compile(r'\n[ "]*[-+]?[\d.,]*?\d(?:[eE][-+]?\d+)?[ "]*[\s,;|]')
_COMPLEX_SPELLINGS = ((" + ", "+"), (" - ", "-"), ("im", "j"), ("i", "j"), ("f", "e"))


@dataclass
class Block:
    values: Array
    lines: Array  # the number of each row's line
    labels: list[str] = field(default_factory=list)
    empty_lines: list[int] = field(default_factory=list)  # that have separators


class Body:
    def __init__(self, heading: Heading, keep_labels: bool) -> None:
        self._heading = heading
        self._first = heading.rows[0]
        self._dialect = self._first.dialect
        self._labels = heading.label_columns
        self._name_column = min(self._labels) if self._labels and keep_labels else None
        self._complex = any(
            isinstance(parse_number(cell, self._dialect.decimal), complex)
            for row in heading.rows[:10]
            for cell in row.cells[1:]
        )

    def blocks(self, text: str) -> Iterator[Block]:
        start, number = self._first.line.offset, self._first.line.number
        while start < len(text):
            end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
            piece = text[start:end]
            yield self._at_once(piece.rstrip("\n"), number) or self._by_cell(piece, number)
            start, number = end, number + piece.count("\n")

    def _at_once(self, piece: str, number: int) -> Block | None:
        """The block, if NumPy reads it to just the rows and columns that are expected."""
        separator, labels = self._dialect.separator, self._labels
        if labels - {0} or EMPTY.match(piece):
            return None
        if labels and _COMMENT_START.search("\n" + piece):
            return None
        if self._heading.text_columns and _LABEL_THAT_IS_A_NUMBER.search("\n" + piece):
            return None
        plain = self._respelled(piece)
        if plain is None:
            return None
        lines = plain.split("\n")
        if separator and self._first.fields > self._heading.width:
            lines = [line.rstrip(separator + " ") for line in lines]
        try:
            values = np.loadtxt(
                lines,
                complex if self._complex else float,
                comments=None,
                delimiter=separator,
                converters={0: len} if labels else None,  # any number will do for a label
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        if values.shape != (len(lines), self._heading.width):
            return None
        block = Block(values[:, len(labels) :], np.arange(number, number + len(lines)))
        if self._name_column is not None:
            block.labels = [self._dialect.glimpse(line)[0] for line in piece.split("\n")]
        return block

    def _respelled(self, piece: str) -> str | None:
        """The usual other spellings as NumPy's, or None where that could change a value."""
        separator = self._dialect.separator
        if self._dialect.decimal == ",":
            if "." in piece or separator == ",":
                return None
            piece = piece.replace(",", ".")
        if "N" in piece:
            piece = piece.replace("NA", "NAN")
        if separator and separator * 3 not in piece and self._heading.width > 3:
            piece = piece.replace(separator * 2, f"{separator}nan{separator}")
        if self._complex:
            if "(" in piece and piece.count("(") != piece.count("j)"):
                return None
            for spelling, usual in _COMPLEX_SPELLINGS if "i" in piece else ():
                piece = piece.replace(spelling, usual)
        return piece

    def _by_cell(self, piece: str, first_number: int) -> Block:
        block = Block(np.empty(0), np.empty(0))
        rows, numbers = [], []
        for item in split_lines(piece, first_number):
            number, line = item.number, item.text
            if EMPTY.match(line):
                if line.strip(" \x1a"):
                    block.empty_lines.append(number)
            elif COMMENT.match(line):
                self.refuse_commented_row(line, number)
            else:
                cells = self._cells(line, number)
                rows.append(self._values(cells, number))
                numbers.append(number)
                if self._name_column is not None:
                    block.labels.append(cells[self._name_column])
        block.values = np.array(rows).reshape(len(rows), self._heading.width - len(self._labels))
        block.lines = np.array(numbers, int)
        return block

    def refuse_commented_row(self, line: str, number: int) -> None:
        """`% fat,1,2,3` among labelled rows is a channel as likely as a comment."""
        cells = self._dialect.split(line) if self._heading.labelled else []
        if len(cells) == self._first.fields > 1 and all(
            cell and parse_number(cell, self._dialect.decimal) is not None
            for cell in cells[1 : self._heading.width]
        ):
            raise InputError(
                f"Line {number} is either a comment or a row labelled {quote(cells[0])}. "
                "Delete the line, or put its label in double quotes."
            )

    def _cells(self, line: str, number: int) -> list[str]:
        width = self._heading.width
        cells = self._dialect.split(line if self._labels else line.partition(" # ")[0])
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise InputError(
                f"The rows differ in length: line {number} has {plural(len(cells), 'field')}, "
                f"but line {self._first.line.number} has {width:,}. Make them equal, with NaN for "
                f"what is missing, or start a line that is not data with #. Line {number} is "
                f"{quote(line)}."
            )
        return cells[:width]

    def _values(self, cells: list[str], number: int) -> list[float | complex]:
        decimal, declared = self._dialect.decimal, self._dialect.declared
        values: list[float | complex] = []
        for column, cell in enumerate(cells):
            if column in self._labels:
                if column in self._heading.text_columns:
                    self._check_label(cell, number, column)
                continue
            if decimal == "." and "_" not in cell:
                try:
                    values.append(float(cell))
                    continue
                except ValueError:
                    pass
            value = parse_number(cell, decimal, declared)
            if value is None:
                raise self._not_a_number(cell, number, column)
            values.append(value)
        return values

    def _check_label(self, cell: str, number: int, column: int) -> None:
        value = parse_number(cell, self._dialect.decimal)
        if value is not None and not isnan(abs(value)):
            fix = "Give row_labels=true if it is labels." if column == 0 else "Delete that column."
            raise InputError(
                f"Field {column + 1} is words in the first rows, but a number on line {number}. "
                f"{fix} If it is data, make the words numbers or NaN.",
                "row_labels",
            )

    def _not_a_number(self, cell: str, number: int, column: int) -> InputError:
        names = self._heading.names
        under = f" (under {quote(names[column])})" if names and names[column] else ""
        message = f"Line {number}, field {column + 1}{under}: {quote(cell)} is not a number."
        hints = [advice(cell)]
        if number == self._first.line.number and not names:
            hints.append("If that line is a header, give header=true.")
        if column == 0:
            hints.append("If the first column is labels, give row_labels=true.")
        return InputError(" ".join([message, *hints]))
