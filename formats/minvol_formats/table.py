"""What the reader and the writer of every format are given, and what they give back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid, Tile
from minvol_formats.limits import Limits
from minvol_formats.messages import describe_shape
from minvol_formats.options import FileOptions, Layout
from minvol_formats.recording import Names as Names
from minvol_formats.recording import Recording, Reference

_LONGEST_NAME = 200


@dataclass(frozen=True)
class Channels:
    """Those of a fit, which a file of new samples should have."""

    count: int
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class Task:
    """One file to read."""

    path: Path
    name: str  # of the matrix that is wanted: X, or S
    limits: Limits
    arguments: Mapping[str, Any]
    model: type[FileOptions]
    channels: Channels | None = None
    admit: Callable[[int, int, bool, Any], None] | None = None

    def options(self) -> FileOptions:
        return self.model.parse(**self.arguments)


@dataclass(frozen=True)
class Replacement:
    """A table with new values in some of its channels, made afresh on each pass over it."""

    blocks: Callable[[], Iterator[Array]]  # every channel, for one run of samples after another
    dtype: np.dtype[Any]
    channels: Array  # a mask of those that were replaced
    samples: Array  # likewise: a sample with a missing value stays as it was
    by_rows: bool
    history: str = ""  # what was done, for a format that has a place for that

    @property
    def grid(self) -> Grid:
        """With the rows and columns that the file has."""

        def tiles() -> Iterator[Tile]:
            start = 0
            for block in self.blocks():
                stop = start + block.shape[1]
                yield slice(start, stop), slice(0, len(block)), block.T
                start = stop

        shape = len(self.samples), len(self.channels)
        return Grid(shape, self.dtype, tiles, column_major=not self.by_rows)

    def changes(self) -> Iterator[Array | None]:
        """For each of the file's rows in turn, its replaced entries, or None if it has none."""
        rows, columns = self.masks
        parts = (block.T for block in self.blocks()) if self.by_rows else [self.grid.load()]
        entries = (row for part in parts for row in part[:, columns])
        return (row if changed else None for row, changed in zip(entries, rows, strict=True))

    @property
    def masks(self) -> tuple[Array, Array]:
        """Of the file's rows and columns. An entry was replaced where both are true."""
        return (self.samples, self.channels) if self.by_rows else (self.channels, self.samples)


# Writes the file again at this path with the new values, and returns notes.
Writer = Callable[[Replacement, Path], Sequence[str]]


@dataclass(frozen=True)
class Table:
    """A matrix as its file has it, before `layout`, `exclude` and `missing`."""

    grid: Grid
    write: Writer | None = None
    is_csv: bool = False  # text with commas between its cells
    row_names: Names | None = None
    column_names: Names | None = None
    label_names: Names = ()  # of what is not in the grid, so that excluding it is no error
    variable: str | None = None
    notes: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)  # options in the file itself
    layout: Layout | None = None  # where the format or its reader has settled it
    suffix: str | None = None  # of the file written back, if it is not the format's first

    about: Recording = field(default_factory=Recording)  # every channel of a recording
    references: Sequence[tuple[Reference, Callable[[], Array]]] = ()  # those not in the grid
    companions: Sequence[Path] = ()  # the other files that were read

    # For a table that people make, rather than a matrix that a program computed.
    is_sheet: bool = False
    place: Callable[[int, int], str] | None = None  # where in the file a row and a column are
    doubt: InputError | None = None  # raised unless the shape shows a likelier cause


def as_names(labels: Iterable[object]) -> Names | None:
    """Labels as printable names, unless they only count from 0. An empty one gets its number."""
    names = []
    for index, label in enumerate(labels):
        name = normalize("NFC", str(label)[:_LONGEST_NAME]).strip()
        if not name.isprintable():
            name = "".join(letter if letter.isprintable() else " " for letter in name)
        names.append(name or str(index))
    numbered = all(name == str(index) for index, name in enumerate(names))
    return None if numbered else tuple(names)


def matrix_shape(shape: tuple[int, ...], task: Task) -> tuple[int, int]:
    """The shape that a file claims, if it is a matrix's and within the limit."""
    if len(shape) != 2:
        if len(shape) < 2:
            found = f"a vector of length {shape[0]}" if shape else "a single number"
            fix = "Give one row for each channel and one column for each sample."
        else:
            found = f"a {len(shape)}-dimensional array ({describe_shape(shape)})"
            fix = "Give channels x samples, or three axes in a .npy, .npz or .mat."
        raise InputError(f"{task.name} must be a 2-D matrix, but it is {found}. {fix}", task.name)
    if min(shape) <= 0:
        raise InputError(f"{task.name} is empty: its shape is {describe_shape(shape)}.", task.name)
    task.limits.check("entries", prod(shape))
    return int(shape[0]), int(shape[1])
