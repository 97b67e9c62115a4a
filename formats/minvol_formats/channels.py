"""Which channels and samples of a table are kept: `exclude` and `missing`."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.kinds import plain_name
from minvol_formats.grid import Grid
from minvol_formats.messages import listing, plural, quote
from minvol_formats.options import FileOptions
from minvol_formats.table import Names

_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.casefold, plain_name)


def label(channel: int, names: Names | None) -> str:
    return f"{channel} ({quote(names[channel])})" if names else str(channel)


class Lookup:
    """The channels that an item of `exclude` could mean."""

    def __init__(self, d: int, names: Names | None) -> None:
        self._d = d
        self._named: list[dict[str, set[int]]] = [{} for _ in _SPELLINGS]
        for spelling, named in zip(_SPELLINGS, self._named, strict=True):
            for channel, name in enumerate(names or ()):
                named.setdefault(spelling(name), set()).add(channel)

    def named(self, name: str) -> set[int]:
        """By the strictest spelling that finds any."""
        pairs = zip(_SPELLINGS, self._named, strict=True)
        return next(filter(None, (named.get(spelling(name)) for spelling, named in pairs)), set())

    def meanings(self, item: int | str) -> list[int]:
        number = re.fullmatch(r"(?:index:)?([0-9]{1,18})", str(item))
        by_number = {int(number[1])} if number and int(number[1]) < self._d else set()
        if isinstance(item, int):
            return list(by_number)
        return sorted(by_number | self.named(item))

    def spelling(self, channel: int, name: str) -> str:
        """How `exclude` can name this channel and no other."""
        for candidate in (name, str(channel)):
            if re.fullmatch(r"[\w.-]{1,40}", candidate) and self.meanings(candidate) == [channel]:
                return candidate
        return f"index:{channel}"


def places_of(wanted: Sequence[str] | None, names: Names | None) -> list[int] | None:
    """Where each wanted channel is among `names`, if each is there just once."""
    if not wanted or not names:
        return None
    if tuple(wanted) == names:
        return list(range(len(names)))
    found = list(map(Lookup(len(names), names).named, wanted))
    places = [min(each) for each in found if len(each) == 1]
    return places if len(set(places)) == len(wanted) else None


def named_channels(wanted: Sequence[int | str], d: int, names: Names | None) -> list[int]:
    """Every channel that `exclude` might mean. It refuses nothing."""
    lookup = Lookup(d, names if wanted else None)
    return [channel for item in set(wanted) for channel in lookup.meanings(item)]


def excluded_channels(
    wanted: Sequence[int | str], d: int, names: Names | None, label_names: Names
) -> Array:
    """A mask of the channels that `exclude` names."""
    harmless = {"none", *map(plain_name, label_names)}
    mask = np.zeros(d, bool)
    lookup = Lookup(d, names if wanted else None)
    for item in dict.fromkeys(wanted):
        channels = lookup.meanings(item)
        if len(channels) > 1:
            raise InputError(
                f"exclude={quote(item)} could mean any of the channels "
                f"{listing(label(i, names) for i in channels)}. Write index:{channels[0]} for "
                f"channel number {channels[0]}.",
                "exclude",
            )
        if not channels and plain_name(str(item)) not in harmless:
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
