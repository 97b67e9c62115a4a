"""From a file to the matrix that the user means, with a record of what was read."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.bookkeeping import check_bookkeeping, refuse_unlabelled_total
from minvol_formats.channels import excluded_channels, label, missing_samples
from minvol_formats.grid import Grid
from minvol_formats.limits import Limits
from minvol_formats.options import FileOptions
from minvol_formats.recognition import DELIMITED, recognise
from minvol_formats.table import Names, Table, Task, listing, plural, quote
from minvol_formats.writing import npy_chunks

OptionsT = TypeVar("OptionsT", bound=FileOptions)


class Source(BaseModel):
    """What was read."""

    model_config = ConfigDict(frozen=True)

    format: str
    variable: str | None
    shape: tuple[int, int] = Field(description="Channels and samples, after exclude and missing.")
    dtype: str
    channel_names: Names | None = Field(
        description="From the file's labels. Without labels, and where channels were excluded, "
        "the numbers that the remaining ones have in the file."
    )
    has_names: bool = Field(description="Whether `channel_names` are labels from the file.")
    notes: tuple[str, ...]
    sha256: str = Field(description="Of the file, as sha256sum prints it.")


@dataclass(frozen=True)
class Reading(Generic[OptionsT]):
    """A checked matrix. Its entries may still be in the file, which must outlive this."""

    options: OptionsT
    source: Source
    grid: Grid
    is_verbatim: bool  # the file is a .npy of this very matrix, so `save` would only copy it

    def matrix(self) -> Array:
        """Channels x samples."""
        return self.grid.load()

    def chunks(self) -> Iterator[bytes]:
        """The matrix as a .npy file, a few megabytes at a time."""
        return npy_chunks(self.grid)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            file.writelines(self.chunks())


def read(
    path: Path,
    model: type[OptionsT],
    arguments: Mapping[str, Any] | None = None,
    *,
    name: str = "X",
    limits: Limits | None = None,
    admit: Callable[[int, int, bool, OptionsT], None] | None = None,
) -> Reading[OptionsT]:
    """Check the matrix in a file of any format, or raise an `InputError`.

    `arguments`, with any options beside the matrix in a JSON file, are parsed as `model`.
    `admit(d, n, is_complex, options)` may refuse a binary file before its entries are touched.
    """
    task = Task(path, name, limits or Limits(), arguments or {}, model)
    form = recognise(path)
    if form.is_text:
        task.limits.check("text_bytes", path.stat().st_size, "Send it as .npy or .mat.")
    table = form.read(task)
    options = model.parse(**_merged(task.arguments, table.arguments))
    if options.variable is not None and table.variable is None:
        raise InputError(f"This {form.name} file has no variables. Leave that out.", "variable")
    for option in ("header", "row_labels"):
        if getattr(options, option) and form is not DELIMITED:
            raise InputError(
                f"Only text takes {option}=true, and this is {form.name}. Leave that out, and "
                "drop a channel with exclude.",
                option,
            )

    by_rows = options.layout == "rows"
    grid = (table.grid.transposed() if by_rows else table.grid).native()
    names = table.column_names if by_rows else table.row_names
    (d, n), has_names = grid.shape, names is not None
    excluded = excluded_channels(options.exclude or (), d, names, table.label_names)
    kept = d - int(np.count_nonzero(excluded))
    options.check_shape(kept, n)
    if table.doubt:
        raise table.doubt
    if admit:
        admit(kept, n, grid.dtype.kind == "c", options)

    notes = list(table.notes)
    if names and any("\N{REPLACEMENT CHARACTER}" in name for name in names):
        notes.append("Some names lost letters, since the file is not UTF-8. Save it as UTF-8.")
    if kept > n:
        notes.append(f"There are more channels ({kept}) than samples. {options.other_layout()}")
    if table.place or names:  # a table, not a matrix that a program computed
        notes += check_bookkeeping(grid, excluded, names, options)
        refuse_unlabelled_total(grid, excluded)
    dropped = missing_samples(grid, excluded, options, partial(_position, table, names, by_rows))
    grid = grid.without(excluded, dropped)
    if lost := n - grid.shape[1]:
        notes.append(f"Dropped {plural(lost, 'sample')} of {n:,} for missing values.")
        try:
            options.check_shape(*grid.shape)
        except InputError as error:
            raise InputError(f"{notes[-1]} {error}", "missing") from None
    if kept < d:
        left_out = listing(label(int(i), names) for i in np.flatnonzero(excluded))
        notes.append(f"Left out {plural(d - kept, 'channel')}: {left_out}.")
        names = tuple(names[i] if names else str(i) for i in np.flatnonzero(~excluded))

    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    source = Source(
        format=form.name,
        variable=table.variable,
        shape=grid.shape,
        dtype=grid.dtype.name,
        channel_names=names,
        has_names=has_names,
        notes=tuple(notes),
        sha256=digest,
    )
    unchanged = not by_rows and (grid.shape, grid.dtype) == ((d, n), table.grid.dtype)
    return Reading(options, source, grid, is_verbatim=form.name == "npy" and unchanged)


def load(path: str | Path, **options: Any) -> Array:
    """The matrix in a file, channels x samples. The options are those of `FileOptions`."""
    return read(Path(path), FileOptions, options, limits=Limits.for_own_files()).matrix()


def _merged(outside: Mapping[str, Any], inside: Mapping[str, Any]) -> dict[str, Any]:
    for option in outside.keys() & inside.keys():
        if str(outside[option]).lower() != str(inside[option]).lower():
            raise InputError(
                f"{quote(option)} has one value in the JSON and another beside it. Give it once.",
                option,
            )
    return {**outside, **inside}


def _position(table: Table, names: Names | None, by_rows: bool, channel: int, sample: int) -> str:
    row, column = (sample, channel) if by_rows else (channel, sample)
    place = f"row {row}, column {column}, counting from 0"
    if table.place:
        place += f" ({table.place(row, column)} of the file)"
    return f"{place}, in channel {quote(names[channel])}" if names else place
