"""From a file to the matrix that the user means, with a record of what was read."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from minvol import InputError, Options
from minvol.arrays import Array
from minvol.prepare.validation import check_rate
from minvol_formats.format import Format
from minvol_formats.grid import Grid
from minvol_formats.limits import Limits
from minvol_formats.messages import plural, quote
from minvol_formats.options import FileOptions, Layout
from minvol_formats.registry import identify
from minvol_formats.selection import Selection, select
from minvol_formats.table import Channels, Names, Table, Task
from minvol_formats.writing import npy_chunks

OptionsT = TypeVar("OptionsT", bound=FileOptions)

_MAPPED_BYTES = 64 * 2**20


class Source(BaseModel):
    """What was read."""

    model_config = ConfigDict(frozen=True)

    format: str
    variable: str | None
    layout: Layout | None = Field(None, description="Whether the samples were columns or rows.")
    shape: tuple[int, int] = Field(description="Channels and samples, after exclude and missing.")
    dtype: str
    channel_names: Names | None = Field(
        description="From the file's labels. Without labels, and where channels were excluded, "
        "the numbers that the remaining ones have in the file."
    )
    has_names: bool = Field(description="Whether `channel_names` are labels from the file.")
    rate: float | None = Field(None, description="Samples a second, where the file says.")
    units: Names | None = Field(None, description="Of each channel of X, where the file says.")
    positions: tuple[tuple[float, float, float] | None, ...] | None = Field(
        None, description="Of each sensor, in metres in MNE's head frame, where the file says."
    )
    notes: tuple[str, ...]
    sha256: str = Field(description="Of the file, as sha256sum prints it.")


@dataclass(frozen=True)
class Reading(Generic[OptionsT]):
    """A checked matrix. Its entries may still be in the file, which must outlive this."""

    options: OptionsT  # with the layout and the rate that the file has, unless they were given
    source: Source
    path: Path
    format: Format
    table: Table
    selection: Selection

    @property
    def grid(self) -> Grid:
        return self.selection.kept

    @property
    def has_companions(self) -> bool:
        """Whether other files were read too, so that a server could not read this one."""
        return self.table.has_companions

    @property
    def is_verbatim(self) -> bool:
        """Whether the file is a .npy of this very matrix, so that `save` would only copy it."""
        return self._is_whole_npy and self.options.layout == "columns"

    @property
    def _is_whole_npy(self) -> bool:
        ours, stored = self.grid, self.table.grid
        same = (ours.stored_shape, ours.dtype) == (stored.stored_shape, stored.dtype)
        return same and self.format.name == "npy"

    def matrix(self) -> Array:
        """Channels x samples. A large .npy that needs no change is mapped, and read-only."""
        if not self._is_whole_npy or self.path.stat().st_size < _MAPPED_BYTES:
            return self.grid.load()
        mapped: Array = np.load(self.path, mmap_mode="r")
        return mapped.T if self.options.layout == "rows" else mapped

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
    channels: Channels | None = None,
) -> Reading[OptionsT]:
    """Check the matrix in a file of any format, or raise an `InputError`.

    `arguments`, with any options beside the matrix in a JSON file, are parsed as `model`.
    `admit(d, n, is_complex, options)` may refuse a file before its entries are touched. A large
    text is offered to it twice, first with a shape that it has at least.
    `channels` are those of a fit: they settle the layout, and the file's others are left out.
    """
    task = Task(path, name, limits or Limits(), arguments or {}, model, channels, admit)
    form = identify(task)
    if form.is_text:
        task.limits.check("text_bytes", path.stat().st_size, "Send it as .npy or .mat.")
    table = form.read(task)
    options = model.parse(**_merged(task.arguments, table.arguments))
    if options.variable is not None and table.variable is None:
        raise InputError(f"This {form.name} file has no variables. Leave that out.", "variable")
    for option in ("header", "row_labels"):
        if getattr(options, option) and not table.place:
            raise InputError(
                f"Only text takes {option}=true, and this is {form.name}. Leave that out, and "
                "drop a channel with exclude.",
                option,
            )

    selection = select(table, options, task)
    settled: dict[str, Any] = {"layout": selection.layout}
    if getattr(options, "rate", 0) is None:
        settled["rate"] = selection.rate
    notes = selection.notes
    if table.bad_ranges and isinstance(options, Options) and options.ignore is None:
        ends = np.array(table.bad_ranges)
        ends -= np.searchsorted(np.flatnonzero(selection.dropped), ends)
        marked = [(start, stop) for start, stop in ends.tolist() if start < stop]
        settled["ignore"] = marked
        notes += (f"Ignored {plural(len(marked), 'range')} of samples annotated as bad.",)
    kept = np.flatnonzero(~selection.excluded)
    source = Source(
        format=form.name,
        variable=table.variable,
        layout=selection.layout,
        shape=selection.kept.shape,
        dtype=selection.kept.dtype.name,
        channel_names=selection.kept_names(),
        has_names=selection.names is not None,
        rate=selection.rate,
        units=tuple(table.units[i] for i in kept) if table.units else None,
        positions=None if table.positions is None else _known(table.positions[kept]),
        notes=notes,
        sha256=_digest(path),
    )
    options = options.model_copy(update=settled)
    if isinstance(options, Options):
        check_rate(options)
    return Reading(options, source, path, form, table, selection)


def load(path: str | Path, **options: Any) -> Array:
    """The matrix in a file, channels x samples. The options are those of `FileOptions`."""
    return read(Path(path), FileOptions, options, limits=Limits.for_own_files()).grid.load()


def _merged(outside: Mapping[str, Any], inside: Mapping[str, Any]) -> dict[str, Any]:
    for option in outside.keys() & inside.keys():
        if str(outside[option]).lower() != str(inside[option]).lower():
            raise InputError(
                f"{quote(option)} has one value in the JSON and another beside it. Give it once.",
                option,
            )
    return {**outside, **inside}


def _known(positions: Array) -> Any:
    found = tuple(tuple(row) if np.isfinite(row).all() else None for row in positions.tolist())
    return found if any(found) else None


def _digest(path: Path) -> str:
    """A recording that is a folder counts as its files, joined in the order of their names."""
    digest = hashlib.sha256()
    for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with part.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
