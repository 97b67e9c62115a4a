"""What the reader of every format is given and gives back, and the refusals that they share."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from pathlib import Path
from typing import Any
from unicodedata import normalize

from minvol import InputError
from minvol_formats.grid import Grid
from minvol_formats.limits import Limits
from minvol_formats.options import FileOptions

Names = tuple[str, ...]

_LONGEST_NAME = 200
_CONTAINERS = ("struct", "object", "table", "timetable", "table or object")


@dataclass(frozen=True)
class Task:
    """One file to read."""

    path: Path
    name: str  # of the matrix that is wanted: X, or S
    limits: Limits
    arguments: Mapping[str, Any]
    model: type[FileOptions]

    def options(self) -> FileOptions:
        return self.model.parse(**self.arguments)


@dataclass(frozen=True)
class Table:
    """A matrix as its file has it, before `layout`, `exclude` and `missing`."""

    grid: Grid
    row_names: Names | None = None
    column_names: Names | None = None
    label_names: Names = ()  # of columns that are labels, so that excluding one is no error
    variable: str | None = None
    notes: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = field(default_factory=dict)  # options in the file itself
    place: Callable[[int, int], str] | None = None  # in text, where a row and a column are
    doubt: InputError | None = None  # raised unless the shape shows a likelier cause


@dataclass(frozen=True)
class Variable:
    """One of the things in a file that can hold several."""

    name: str
    shape: tuple[int, ...]
    kind: str  # in the words of the program that wrote it
    numeric: bool

    def __str__(self) -> str:
        kind = quote(self.kind)[1:-1]
        shape = f"{describe_shape(self.shape)} " if self.shape or self.numeric else ""
        return f"{quote(self.name)} ({shape}{kind})"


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


def quote(text: object, most: int = 40) -> str:
    """A user's text for a message: short, and with no control character."""
    text = str(text)
    return repr(text if len(text) <= most else text[: most - 3] + "...")


def listing(items: Iterable[object], most: int = 12) -> str:
    texts = [str(item) for item in items]
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def describe_shape(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape[:8])) or "scalar"


def choose(variables: list[Variable], wanted: str | None, default: str) -> Variable:
    """The variable that was asked for, else `default`, else the file's only matrix."""
    by_name = {variable.name: variable for variable in variables}
    held = listing(variables) or "nothing"
    if wanted is not None and wanted not in by_name:
        raise InputError(f"There is no variable {quote(wanted)}. The file has {held}.", "variable")
    if chosen := by_name.get(default if wanted is None else wanted):
        if not chosen.numeric:
            raise InputError(
                f"Variable {chosen} is not a numeric matrix. Save the matrix as a variable of its "
                f"own, or give another as variable. The file has {held}.",
                "variable",
            )
        return chosen
    numeric = [variable for variable in variables if variable.numeric]
    if not numeric:
        raise InputError(
            f"The file holds no numeric matrix: it has {held}. "
            f"Save the matrix as a variable of its own, called {default}."
        )
    if any(variable.kind in _CONTAINERS for variable in variables):
        raise InputError(
            f"The file has {held}, and no {default}. If the matrix is inside a struct or a table, "
            "save it as a variable of its own. Otherwise choose it with variable=NAME.",
            "variable",
        )
    # A sampling rate or a 1-D array of times cannot be what is meant.
    matrices = [item for item in numeric if len(item.shape) > 1 and prod(item.shape) > 1]
    if len(matrices or numeric) > 1:
        raise InputError(
            f"The file holds several matrices, and none is called {default}: {listing(numeric)}. "
            "Choose one with variable=NAME.",
            "variable",
        )
    return (matrices or numeric)[0]


def matrix_shape(shape: tuple[int, ...], task: Task) -> tuple[int, int]:
    """The shape that a file claims, if it is a matrix's and within the limit."""
    if len(shape) != 2:
        if len(shape) < 2:
            found = f"a vector of length {shape[0]}" if shape else "a single number"
            fix = "Give one row for each channel and one column for each sample."
        else:
            found = f"a {len(shape)}-dimensional array ({describe_shape(shape)})"
            fix = "Reshape it to channels x samples, joining trials end to end."
        raise InputError(f"{task.name} must be a 2-D matrix, but it is {found}. {fix}", task.name)
    if min(shape) <= 0:
        raise InputError(f"{task.name} is empty: its shape is {describe_shape(shape)}.", task.name)
    task.limits.check("entries", prod(shape))
    return int(shape[0]), int(shape[1])


@contextmanager
def damage_refused(kind: str) -> Iterator[None]:
    """Around a library's parser, which fails on a damaged file with any exception at all."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"The {kind} file is damaged or cut short ({quote(error, 80)}). Save and send it again "
            "(with curl, use --data-binary and not -d)."
        ) from error
