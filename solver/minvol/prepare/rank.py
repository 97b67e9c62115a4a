"""How many directions of X are data, and how many are rounding error."""

import numpy as np

from minvol.arrays import Array
from minvol.linalg import adjoint, squared
from minvol.prepare.channels import Channels

_DOUBLE_SLACK = 1000  # float64 arithmetic upstream, and the 15 digits of a spreadsheet
_BINARY_SLACK = 30  # a reference computed in float32 lands about ten times above its floor
_GAP_AT_FLOOR = 2
_GAP_ABOVE_FLOOR = 10


def count_directions(channels: Channels, vectors: Array, values: Array) -> tuple[int, int]:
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
    is_noise = values <= np.maximum(floor, np.minimum(_BINARY_SLACK * binary, 1e-3))
    rank = computable
    for j in range(computable - 1, 0, -1):
        if not is_noise[j]:
            break
        gap = _GAP_AT_FLOOR if values[j] <= floor[j] else _GAP_ABOVE_FLOOR
        if values[j - 1] >= gap * values[j]:
            rank = j
    return rank, computable


def channel_notes(channels: Channels, rank: int) -> list[str]:
    """Sentences that name the flat channels and the repeated ones."""
    notes = [
        f"Channel {channels.label(channel)} is flat, so it tells nothing about the sources."
        for channel in np.flatnonzero(channels.flat).tolist()
    ]
    if rank < np.sum(~channels.flat):
        is_copy = np.tril(np.abs(channels.factor @ adjoint(channels.factor)) > 1 - 1e-12, -1)
        notes += [
            f"Channel {channels.label(channel)} duplicates channel "
            f"{channels.label(int(is_copy[channel].argmax()))}, up to its units."
            for channel in np.flatnonzero(is_copy.any(axis=1)).tolist()
        ]
    return notes
