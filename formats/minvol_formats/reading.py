"""From a file to the matrix that the user means, with a record of what was read."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from minvol import InputError, Options
from minvol.arrays import Array
from minvol.containers.kinds import REFERENCES
from minvol.prepare.validation import check_rate
from minvol_formats.format import Format
from minvol_formats.grid import Grid
from minvol_formats.limits import Limits
from minvol_formats.messages import quote
from minvol_formats.options import FileOptions
from minvol_formats.recording import Recording, Reference, Source
from minvol_formats.registry import identify
from minvol_formats.selection import Selection, select
from minvol_formats.table import Channels, Table, Task
from minvol_formats.writing import npy_chunks

OptionsT = TypeVar("OptionsT", bound=FileOptions)

_MAPPED_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Reading(Generic[OptionsT]):
    """A checked matrix. Its entries may still be in the file, which must outlive this."""

    options: OptionsT  # with what the file implies, where they were not given
    source: Source
    path: Path
    format: Format
    table: Table
    selection: Selection

    @property
    def grid(self) -> Grid:
        return self.selection.kept

    def beside(self) -> dict[str, Array]:
        """The arrays that go with X: `references`, r x n, if the source names any."""
        selection = self.selection
        others = np.ones(len(selection.excluded), bool)
        others[_references(selection)] = False
        rows = [] if others.all() else [selection.whole.without(others, selection.dropped).load()]
        rows += [load()[None, ~selection.dropped] for _, load in self.table.references]
        return (
            {"references": np.nan_to_num(np.vstack(rows).real.astype(np.float32))} if rows else {}
        )

    @property
    def is_verbatim(self) -> bool:
        """Whether the file is a .npy of this very matrix, so that `save` would only copy it."""
        return self._is_whole_npy and self.options.layout == "columns"

    @property
    def _is_whole_npy(self) -> bool:
        ours, stored = self.grid, self.table.grid
        same = (ours.stored_shape, ours.dtype) == (stored.stored_shape, stored.dtype)
        return same and self.format.name == "npy" and not self.table.layout  # as a cube has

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
    about: Recording | None = None,
) -> Reading[OptionsT]:
    """Check the matrix in a file of any format, or raise an `InputError`.

    `arguments`, with any options beside the matrix in a JSON file, are parsed as `model`.
    `admit(d, n, is_complex, options)` may refuse a file before its entries are touched. A large
    text is offered to it twice, first with a shape that it has at least.
    `channels` are those of a fit: they settle the layout, and the file's others are left out.
    `about` is what was known of a bare matrix when it was stored.
    """
    task = Task(path, name, limits or Limits(), arguments or {}, model, channels, admit)
    form = identify(task)
    if form.is_text:
        task.limits.check("text_bytes", path.stat().st_size, "Send it as .npy or .mat.")
    table = form.read(task)
    if about:
        table = replace(table, about=about)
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
    about, kept = selection.about, np.flatnonzero(~selection.excluded).tolist()
    names, kinds = about.channel_names or (), about.kinds or ()
    references = [Reference(name=names[i], kind=kinds[i]) for i in _references(selection)]
    references += [reference for reference, _ in table.references]
    source = Source(
        **dict(about.of_channels(kept).but(references=tuple(references))),
        format=form.name,
        variable=table.variable,
        layout=selection.layout,
        shape=selection.kept.shape,
        dtype=selection.kept.dtype.name,
        sha256="" if channels else _digest([path, *table.companions]),  # only a fit records it
    )
    options = settled(options.model_copy(update={"layout": selection.layout}), source)
    return Reading(options, source, path, form, table, selection)


def settled(options: OptionsT, about: Recording) -> OptionsT:
    """With the rate, the breaks and the ranges to ignore that the recording implies."""
    if isinstance(options, Options):
        options = options.model_copy(update=about.defaults(options))
        check_rate(options)
    return options


def read_whole(path: Path) -> Table:
    """A user's own recording, with every channel and every sample."""
    task = Task(path, "X", Limits.for_own_files(), {}, FileOptions)
    return identify(task).read(task)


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


def _references(selection: Selection) -> list[int]:
    about = selection.about
    pairs = enumerate(zip(about.channel_names or (), about.kinds or (), strict=False))
    found = (i for i, (name, kind) in pairs if kind in REFERENCES and name not in about.bads)
    return [i for i in found if selection.excluded[i]]


def _digest(paths: list[Path]) -> str:
    """Several files count as joined, and those of a folder come in the order of their names."""
    digest = hashlib.sha256()
    for path in dict.fromkeys(paths):
        for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
            with part.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
