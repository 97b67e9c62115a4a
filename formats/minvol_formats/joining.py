"""Several recordings of the same channels as one, with a break between each and the next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.unpacked import check_settings
from minvol_formats.channels import Lookup, places_of
from minvol_formats.filetypes.packed import packed_chunks
from minvol_formats.grid import Grid, Tile
from minvol_formats.limits import Limits
from minvol_formats.messages import listing, quote
from minvol_formats.options import FactorizeOptions, FileOptions
from minvol_formats.reading import read
from minvol_formats.recording import Ranges, Recording


@dataclass(frozen=True)
class Part:
    """One recording, as it was read."""

    name: str
    about: Recording
    X: Grid
    references: Array | None = None

    @property
    def length(self) -> int:
        """In the file."""
        return self.X.shape[1] + sum(stop - start for start, stop in self.about.dropped)


def joined_name(names: Sequence[str]) -> str:
    """What to call the file of recordings with these names."""
    return f"{Path(names[0]).stem[:50]} and {len(names) - 1} more.npy"


def write_joined(parts: Sequence[Part], target: Path) -> None:
    with target.open("wb") as file:
        file.writelines(packed_chunks(*join(parts)))


def read_parts(
    paths: Sequence[Path], names: Sequence[str], options: Mapping[str, Any]
) -> list[Part]:
    """Each of a user's own files, read with those of the options that are for files."""
    parts, known = [], {*FileOptions.model_fields, "rank"}
    for path, name in zip(paths, names, strict=True):
        try:
            given = {option: options[option] for option in known & options.keys()}
            found = read(path, FactorizeOptions, given, limits=Limits.for_own_files())
        except InputError as error:
            raise InputError(f"{name}: {error}", error.field) from None
        parts.append(Part(name, found.source, found.grid, **found.beside()))
    return parts


def for_joined(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options for the joined recording. Those for files were spent on its parts."""
    rest = {name: options[name] for name in options.keys() - FileOptions.model_fields}
    return rest | {"exclude": "none"}


def join(parts: Sequence[Part]) -> tuple[Recording, Grid]:
    """As `packed_chunks` takes them. Samples count through the parts, end to end."""
    first, orders = parts[0], [_order(part, parts[0]) for part in parts]
    for one, other in pairwise(part for part in parts if part.about.rate):
        if abs((rate := one.about.rate or 0) / (its := other.about.rate or 1) - 1) > 1e-4:
            raise InputError(f"{_misfit(other, one)}: their rates are {its:g} and {rate:g} Hz.")
    starts = [0, *accumulate(part.length for part in parts)][:-1]
    shared = [r for r in first.about.references if all(r in p.about.references for p in parts)]
    placed = list(zip(parts, starts, strict=True))

    def shifted(name: str) -> Ranges:
        return tuple((a + at, b + at) for part, at in placed for a, b in getattr(part.about, name))

    breaks = [at + each for part, at in placed for each in (0, *part.about.breaks)]
    joined = listing(f"{quote(part.name)} from sample {at}" for part, at in placed)
    notes = [f"{part.name}: {note}" for part in parts for note in part.about.notes]
    about = Recording.of(first.about.model_dump()).but(
        rate=next(filter(None, (part.about.rate for part in parts)), None),
        references=tuple(shared),
        breaks=tuple(breaks[1:]),
        bad_ranges=shifted("bad_ranges"),
        dropped=shifted("dropped"),
        notes=(f"Joined {len(parts)} recordings: {joined}.", *notes),
    )
    d = first.X.shape[0] + len(shared)
    # The solver takes the data's precision from its type, so the coarsest counts.
    dtype = np.result_type(*(part.X.dtype for part in parts), *[np.float32] * bool(shared))
    if any(part.X.dtype == np.float32 for part in parts) and dtype == np.float64:
        dtype = np.dtype(np.float32)

    def tiles() -> Iterator[Tile]:
        done = 0
        for part, order in zip(parts, orders, strict=True):
            rows, origin = [part.about.references.index(each) for each in shared], done
            for block in part.X.column_blocks():
                at, values = slice(done, done := done + block.shape[1]), block[order]
                if rows and part.references is not None:
                    beside = part.references[rows, at.start - origin : at.stop - origin]
                    values = np.vstack([values, beside])
                yield at, slice(0, d), values.T.astype(dtype)

    n = sum(part.X.shape[1] for part in parts)
    return about, Grid((n, d), dtype, tiles, column_major=True)


def _misfit(part: Part, other: Part) -> str:
    return f"{quote(part.name)} and {quote(other.name)} cannot share a fit"


def _order(part: Part, first: Part) -> list[int]:
    """Where each of the first's channels is in this part, or why the two cannot share a fit."""
    ours, theirs, d = part.about, first.about, first.X.shape[0]
    start = _misfit(part, first)
    order: list[int] | None = list(range(d))
    if ours.has_names and theirs.has_names:
        names, wanted = ours.channel_names or (), theirs.channel_names or ()
        order = places_of(wanted, names)
        if order is None or len(names) != d:
            pairs = (names, Lookup(d, wanted)), (wanted, Lookup(len(names), names))
            odd = [
                quote(name) for some, rest in pairs for name in some if len(rest.named(name)) != 1
            ]
            raise InputError(
                f"{start}: only one of them has {listing(odd)}, or has it just once. Leave those "
                "out with exclude.",
                "exclude",
            )
    if order is None or part.X.shape[0] != d:
        raise InputError(f"{start}: they have {part.X.shape[0]} and {d} channels.")
    ours = ours.of_channels(order)
    if ours.units and theirs.units and ours.units != theirs.units:
        raise InputError(f"{start}: their channels have other units.")
    check_settings(ours.acquisition, theirs.acquisition, quote(part.name), quote(first.name))
    return order
