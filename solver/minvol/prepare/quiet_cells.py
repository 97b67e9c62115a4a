"""In time and frequency, the coefficients that hold nothing but noise, which a solve can skip.

They may be most of them, and would crowd the signal out of any sample. A coefficient is judged by
its neighbours and not by itself, so the noise in those that remain is as Gaussian as it was.
"""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, row_norms, squared
from minvol.prepare.columns import Columns
from minvol.prepare.time_frequency import Spectra, mean_of_neighbours
from minvol.runtime.threads import BlockPool

_ABOVE_FLOOR = 2.5  # times the power that a tenth of the neighbourhoods stay under
_PROBE, _FEWEST = 8000, 100
_MOST_SKIPPED = 0.85
_MOST_POWER = 0.2  # a "floor" that holds more of the power than this is the signal itself


def at_the_floor(X: Spectra, pool: BlockPool, most: float = _MOST_SKIPPED) -> Array:
    """The sorted numbers of the coefficients whose eight neighbours are as quiet as any."""
    gains = 1 / (np.abs(X.spaced(_PROBE)).mean(axis=1, keepdims=True) + 1e-300)
    parts = pool.over_columns(
        lambda at: squared(X.read(at) * gains).sum(axis=0, dtype=np.float32), X.shape
    )
    power = np.concatenate(parts)
    near = mean_of_neighbours(power, X.frame)
    floor, highest = np.quantile(near, [0.1, most])
    is_skipped = near < min(_ABOVE_FLOOR * floor, highest)
    return np.flatnonzero(is_skipped & (power[is_skipped].sum() < _MOST_POWER * power.sum()))


def sensor_noise(X: Columns, skipped: Array, most_shared: float = 0.1) -> Array | None:
    """Each channel's deviation in these coefficients, if the channels are uncorrelated there."""
    if len(skipped) < _FEWEST:
        return None
    floor = X.read(skipped[:: len(skipped) // _PROBE + 1])
    peaks = np.abs(floor).max(axis=1) + 1e-300
    floor /= peaks[:, None]
    signs = np.sign(floor)  # a click among quiet neighbours must not count for more than one
    shared = np.abs(np.triu(signs @ adjoint(signs), 1)).max() / floor.shape[1]
    return peaks * row_norms(floor) / np.sqrt(floor.shape[1]) if shared < most_shared else None
