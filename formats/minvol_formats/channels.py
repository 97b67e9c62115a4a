"""Which channels and samples of a table are kept: `exclude`, `missing`, and ramps."""

from collections.abc import Callable, Sequence

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid
from minvol_formats.options import FileOptions
from minvol_formats.table import Names, listing, plural, quote

_SHORTEST_RAMP = 4


def label(channel: int, names: Names | None) -> str:
    return f"{channel} ({quote(names[channel])})" if names else str(channel)


def excluded_channels(wanted: Sequence[int | str], d: int, names: Names | None) -> Array:
    """A mask of the channels that `exclude` names."""
    mask = np.zeros(d, bool)
    for item in wanted:
        text = str(item)
        named = [i for i, name in enumerate(names or ()) if name == item]
        number = int(text) if text.isascii() and text.isdigit() and len(text) < 19 else None
        numbered = number is not None and number < d
        if len(named) > 1 or (named and numbered and named != [number]):
            matches = sorted({*named, *([number] if numbered and number is not None else [])})
            raise InputError(
                f"exclude={quote(item)} could mean any of the channels "
                f"{listing(label(i, names) for i in matches)}. Write #{matches[0]} for "
                f"channel number {matches[0]}.",
                "exclude",
            )
        if named or numbered:
            mask[named[0] if named else number] = True
        elif text[:1] == "#" and text[1:].isascii() and text[1:19].isdigit():
            mask |= excluded_channels([int(text[1:19])], d, None)
        elif item != "none":
            known = f", or a name: {listing(map(quote, names))}" if names else ""
            raise InputError(
                f"There is no channel {quote(item)} to exclude. "
                f"Give a number from 0 to {d - 1}{known}.",
                "exclude",
            )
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
