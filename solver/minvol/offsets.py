"""Whether data that is not exactly sparse has an offset."""

import numpy as np

from minvol.arrays import Array
from minvol.frame import Frame
from minvol.linalg import squared

_MOST_SAMPLES = 20_000
_DEVIATIONS = 4.5


def may_have_offset(centred: Frame) -> bool:
    """Whether the mean is too far from zero for chance, or so near that it was subtracted."""
    k = centred.k
    distance = centred.n * squared(centred.whitener @ centred.origin).sum()
    return bool(distance > k + _DEVIATIONS * np.sqrt(2 * k) + 10 or distance < 1e-4 * k)


def clearly_has_offset(frame: Frame, W: Array) -> bool:
    """Whether some source is clearly more often near its learned zero than near X = 0's.

    A lower objective would not show it: a one-sided source gains from a spurious offset.
    """
    samples = frame.read(slice(None, None, -(-frame.n // _MOST_SAMPLES)))
    rows = W[: frame.k]
    with_offset = np.abs(rows @ frame.coordinates(samples))
    reach = np.quantile(with_offset, 0.2, axis=1, keepdims=True)
    near_offset = np.sum(with_offset <= reach, axis=1)
    near_origin = np.sum(np.abs(frame.unmixer(rows) @ samples) <= reach, axis=1)
    # Fitting puts about k samples at a row's own zero.
    lead = near_offset - near_origin - min(frame.size, samples.shape[1] / 10)
    significant = lead > _DEVIATIONS * np.sqrt(near_offset + near_origin)
    return bool(np.any(significant & (near_origin < 0.6 * near_offset)))
