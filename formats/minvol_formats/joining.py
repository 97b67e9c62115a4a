"""Several recordings of the same channels as one, with a break between each and the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.channels import Lookup, places_of
from minvol_formats.filetypes.packed import packed_chunks
from minvol_formats.grid import Grid, Tile
from minvol_formats.messages import listing, quote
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
    """As a file for `read` with exclude=none. Its samples count through the parts end to end."""
    first, orders = parts[0], [_order(part, parts[0]) for part in parts]
    starts = [0, *accumulate(part.length for part in parts)][:-1]
    shared = [r for r in first.about.references if all(r in p.about.references for p in parts)]
    placed = list(zip(parts, starts, strict=True))

    def shifted(name: str) -> Ranges:
        return tuple((a + at, b + at) for part, at in placed for a, b in getattr(part.about, name))

    breaks = [at + each for part, at in placed for each in (0, *part.about.breaks)]
    joined = listing(f"{quote(part.name)} from sample {at}" for part, at in placed)
    notes = [f"{part.name}: {note}" for part in parts for note in part.about.notes]
    about = Recording.of(first.about.model_dump()).but(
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
    with target.open("wb") as file:
        file.writelines(packed_chunks(about, Grid((n, d), dtype, tiles, column_major=True)))


def _order(part: Part, first: Part) -> list[int]:
    """Where each of the first's channels is in this part, or why the two cannot share a fit."""
    ours, theirs, d = part.about, first.about, first.X.shape[0]
    start = f"{quote(part.name)} and {quote(first.name)} cannot share a fit"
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
    if ours.rate and theirs.rate and abs(ours.rate / theirs.rate - 1) > 1e-4:
        raise InputError(f"{start}: their rates are {ours.rate:g} and {theirs.rate:g} Hz.")
    if ours.units and theirs.units and ours.units != theirs.units:
        raise InputError(f"{start}: their channels have other units.")
    if ours.acquisition != theirs.acquisition:
        differing = dict(ours.acquisition.items() ^ theirs.acquisition.items())
        raise InputError(f"{start}: they differ in {listing(differing)}.")
    return order
