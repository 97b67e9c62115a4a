"""Choosing the matrix in a file that can hold several things."""

import re
from dataclasses import dataclass
from math import prod

from minvol import InputError
from minvol_formats.messages import describe_shape, listing, quote

_SPECTRAL_AXIS = re.compile(r"wave_?(length|number)s?|wl", re.IGNORECASE)
_CONTAINERS = ("struct", "object", "table", "timetable", "table or object")


@dataclass(frozen=True)
class Variable:
    """One of the things in a file that can hold several."""

    name: str
    shape: tuple[int, ...]
    kind: str  # in the words of the program that wrote it
    numeric: bool

    @property
    def is_spectral_axis(self) -> bool:
        is_vector = self.numeric and prod(self.shape) in self.shape
        return is_vector and bool(_SPECTRAL_AXIS.fullmatch(self.name))

    def __str__(self) -> str:
        kind = quote(self.kind)[1:-1]
        shape = f"{describe_shape(self.shape)} " if self.shape or self.numeric else ""
        return f"{quote(self.name)} ({shape}{kind})"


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
    matrices = [item for item in matrices if not item.is_spectral_axis]
    if len(matrices or numeric) > 1:
        raise InputError(
            f"The file holds several matrices, and none is called {default}: {listing(numeric)}. "
            "Choose one with variable=NAME.",
            "variable",
        )
    return (matrices or numeric)[0]
