"""How many directions of X are data, and how many are rounding error."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import squared
from minvol.prepare.channels import ChannelStats

_DOUBLE_SLACK = 1000  # float64 arithmetic upstream, and the 15 digits of a spreadsheet
_BINARY_SLACK = 30  # a reference computed in float32 lands about ten times above its floor
_FEWEST_SAMPLES = 30  # to tell a step's error from a small direction
_MOST_NAMED = 10
_SAME = 1 - 1e-12  # a correlation
_GAP_AT_FLOOR = 2
_GAP_ABOVE_FLOOR = 10


def count_directions(channels: ChannelStats, vectors: Array, values: Array) -> tuple[int, int]:
    """Of these singular directions, how many stand above rounding, and how many above float64's.

    Directions go only if they are as small as the rounding of the values would make them and a gap
    sets them apart. Their share of the variance plays no part.
    """
    shares, rounding = squared(vectors).T, channels.rounding
    double, binary, stepped = (
        np.sqrt(shares @ error**2) for error in (rounding.double, rounding.binary, rounding.stepped)
    )
    computable = int(np.sum(values > _DOUBLE_SLACK * np.maximum(double, 1e-17 * values[0])))
    d, n = channels.X.shape
    floor = 1.3 * (1 + np.sqrt(d / n)) * np.hypot(binary, stepped)
    # Far below a step's error, the values were not rounded to that step: they are whole by nature.
    is_noise = (values <= floor) & (values >= 0.3 * stepped) & (n >= _FEWEST_SAMPLES)
    is_noise |= values <= np.minimum(_BINARY_SLACK * binary, 1e-3)
    # Filtering or centring in float64 hides that values were float32, but not what they sum to.
    common_mode = np.where(channels.flat, 0, channels.spread / channels.spread.max())
    is_reference = squared(common_mode @ vectors) > (1 - 1e-6) * (common_mode @ common_mode)
    is_noise |= is_reference & (values <= _BINARY_SLACK * np.finfo(np.float32).eps)
    rank = computable
    for j in range(computable - 1, 0, -1):
        if not is_noise[j]:
            break
        gap = _GAP_AT_FLOOR if values[j] <= floor[j] else _GAP_ABOVE_FLOOR
        if values[j - 1] >= gap * values[j]:
            rank = j
    return rank, computable


def channel_notes(channels: ChannelStats, rank: int) -> list[str]:
    """Sentences that name the flat channels and the repeated ones."""
    flat = [
        f"Channel {channels.label(channel)} is flat, so it tells nothing about the sources."
        for channel in np.flatnonzero(channels.flat).tolist()
    ]
    copies = [
        f"Channel {channels.label(copy)} duplicates channel {channels.label(original)}, "
        "up to its units."
        for copy, original in (duplicates(channels) if rank < np.sum(~channels.flat) else [])
    ]
    return _first_of(flat, "flat") + _first_of(copies, "duplicates")


def duplicates(channels: ChannelStats) -> list[tuple[int, int]]:
    """Each channel that is proportional to an earlier one, with the first of those."""
    live, pairs = np.flatnonzero(~channels.flat), []
    # Copies have the same projection, so sorting by it spares comparing every pair.
    keys = np.abs(channels.factor[live] @ np.cos(np.arange(channels.factor.shape[1])))
    order = np.argsort(keys)
    for group in np.split(live[order], np.flatnonzero(np.diff(keys[order]) > 1e-6) + 1):
        rest = np.sort(group)
        while len(rest) > 1:
            is_copy = np.abs(np.vecdot(channels.factor[rest[0]], channels.factor[rest[1:]])) > _SAME
            pairs += [(int(copy), int(rest[0])) for copy in rest[1:][is_copy]]
            rest = rest[1:][~is_copy]
    return sorted(pairs)


def _first_of(notes: list[str], kind: str) -> list[str]:
    if len(notes) <= _MOST_NAMED + 1:
        return notes
    return [*notes[:_MOST_NAMED], f"{len(notes) - _MOST_NAMED} more channels are {kind}."]
