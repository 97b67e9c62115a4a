"""Which channels and samples of a table are kept: `exclude`, `missing`, ramps and totals."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid
from minvol_formats.options import FileOptions
from minvol_formats.table import Names, listing, plural, quote

TOTAL = re.compile(r"(?i)\s*(grand |sub)?(totals?|sum|mean|average):?\s*")

_SHORTEST_RAMP = 4


def label(channel: int, names: Names | None) -> str:
    return f"{channel} ({quote(names[channel])})" if names else str(channel)


class _Lookup:
    """The channels that an item of `exclude` could mean."""

    def __init__(self, d: int, names: Names | None) -> None:
        self._d = d
        self._named: dict[str, set[int]] = {}
        self._folded: dict[str, set[int]] = {}
        for channel, name in enumerate(names or ()):
            self._named.setdefault(name, set()).add(channel)
            self._folded.setdefault(name.casefold(), set()).add(channel)

    def meanings(self, item: int | str) -> list[int]:
        number = re.fullmatch(r"(?:index:)?([0-9]{1,18})", str(item))
        by_number = {int(number[1])} if number and int(number[1]) < self._d else set()
        if isinstance(item, int):
            return list(by_number)
        by_name = self._named.get(item) or self._folded.get(item.casefold(), set())
        return sorted(by_number | by_name)

    def spelling(self, channel: int, name: str) -> str:
        """How `exclude` can name this channel and no other."""
        for candidate in (name, str(channel)):
            if re.fullmatch(r"[\w.-]{1,40}", candidate) and self.meanings(candidate) == [channel]:
                return candidate
        return f"index:{channel}"


def named_channels(wanted: Sequence[int | str], d: int, names: Names | None) -> list[int]:
    """Every channel that `exclude` might mean. It refuses nothing."""
    lookup = _Lookup(d, names if wanted else None)
    return [channel for item in set(wanted) for channel in lookup.meanings(item)]


def excluded_channels(
    wanted: Sequence[int | str], d: int, names: Names | None, label_names: Names
) -> Array:
    """A mask of the channels that `exclude` names."""
    harmless = {"none", *(name.casefold() for name in label_names)}
    mask = np.zeros(d, bool)
    lookup = _Lookup(d, names if wanted else None)
    for item in dict.fromkeys(wanted):
        channels = lookup.meanings(item)
        if len(channels) > 1:
            raise InputError(
                f"exclude={quote(item)} could mean any of the channels "
                f"{listing(label(i, names) for i in channels)}. Write index:{channels[0]} for "
                f"channel number {channels[0]}.",
                "exclude",
            )
        if not channels and str(item).casefold() not in harmless:
            known = f", or a name: {listing(map(quote, names))}" if names else ""
            raise InputError(
                f"There is no channel {quote(item)} to exclude. "
                f"Give a number from 0 to {d - 1}{known}.",
                "exclude",
            )
        mask[channels] = True
    if mask.all():
        raise InputError("exclude leaves no channel. Keep two or more.", "exclude")
    return mask


def missing_samples(
    grid: Grid, excluded: Array, options: FileOptions, locate: Callable[[int, int], str]
) -> Array:
    """A mask of the samples to drop. `locate` words a channel and a sample as a position."""
    dropped = np.zeros(grid.shape[1], bool)
    count, first = 0, grid.shape
    for channels, samples, values in grid.tiles():  # also where a damaged file is found out
        if grid.dtype.kind not in "fc" or np.isfinite(values).all():
            continue
        kept = ~excluded[channels, None]
        absent = np.isnan(values) & kept
        if (infinite := np.isinf(values) & kept & ~absent).any():
            channel, sample = _first(infinite, channels, samples)
            raise InputError(
                f"The matrix has an infinite value at {locate(channel, sample)}. Correct it, or "
                "make it NaN and give missing=drop."
            )
        if absent.any():
            count += int(np.count_nonzero(absent))
            first = min(first, _first(absent, channels, samples), key=lambda at: at[::-1])
            dropped[samples] |= absent.any(axis=0)
    if count and (options.missing == "refuse" or dropped.all()):
        fix = (
            "Every sample has one: fill them in, or exclude the channels that have them."
            if dropped.all()
            else "Fill them in, or give missing=drop to leave out the "
            f"{plural(int(np.count_nonzero(dropped)), 'sample')} affected."
        )
        raise InputError(
            f"The matrix has {plural(count, 'missing value')} (NaN, NA, null or empty), "
            f"the first at {locate(*first)}. {fix}",
            "missing",
        )
    return dropped


def _first(mask: Array, channels: slice, samples: slice) -> tuple[int, int]:
    sample = int(mask.any(axis=0).argmax())
    return channels.start + int(mask[:, sample].argmax()), samples.start + sample


def check_bookkeeping(
    grid: Grid, excluded: Array, names: Names | None, options: FileOptions
) -> list[str]:
    """Refuse channels that are time, a row number or a total. With `exclude`, note them."""
    if suspects := _ramp_channels(grid, excluded):
        finding = (
            f"Channel {label(suspects[0], names)} is an even ramp"
            if len(suspects) == 1
            else f"Channels {listing(label(i, names) for i in suspects)} are even ramps"
        ) + ": probably time, a row number or pandas' numbering."
    elif names and TOTAL.fullmatch(names[-1]) and not excluded[-1]:
        suspects = [len(names) - 1]
        finding = f"Channel {label(suspects[0], names)} is probably a summary of the others."
    else:
        return []
    if options.exclude is not None:
        return [f"{finding} It was kept, since exclude does not name it."]
    lookup = _Lookup(grid.shape[0], names)
    wanted = ",".join(lookup.spelling(i, names[i] if names else "") for i in suspects[:12])
    raise InputError(
        f"{finding} Give exclude={wanted} to leave that out, or exclude=none to keep it.", "exclude"
    )


def _ramp_channels(grid: Grid, excluded: Array) -> list[int]:
    cleared = excluded | (grid.shape[1] < _SHORTEST_RAMP)
    for channels, _, values in grid.tiles():  # a channel that both rises and falls is none
        with np.errstate(all="ignore"):
            steps = np.diff(values[:, :64].real, axis=1)
        cleared[channels] |= (steps > 0).any(axis=1) & (steps < 0).any(axis=1)
    if cleared.all():
        return []
    matrix = grid.load()
    return [int(i) for i in np.flatnonzero(~cleared) if is_ramp(matrix[i])]


def is_ramp(values: Array) -> bool:
    """Whether the values climb or fall evenly, as times do even when rounded or with jitter."""
    places = np.flatnonzero(np.isfinite(values))
    present = values[places]
    if len(present) < _SHORTEST_RAMP or present.imag.any():
        return False
    with np.errstate(all="ignore"):
        climbed = (present.real - present.real[0]) / (present.real[-1] - present.real[0])
        even = (places - places[0]) / (places[-1] - places[0])
        slack = 0.02 if len(present) >= 8 else 1e-3
        return bool((np.diff(climbed) >= 0).all() and np.abs(climbed - even).max() <= slack)
