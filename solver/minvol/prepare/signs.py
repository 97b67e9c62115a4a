"""Whether samples look like amounts of something: light, counts or concentrations."""

import numpy as np

from minvol.arrays import Array

_NEGATIVE = 0.15  # of the mean. Noise at 15 dB on a sparse scene gives about this


def is_nonnegative(samples: Array) -> bool:
    """But for some noise."""
    is_real = samples.dtype.kind != "c"
    return is_real and bool(np.maximum(-samples, 0).mean() < _NEGATIVE * samples.mean())


def reaches_zero(samples: Array, within: float = 1.5) -> bool:
    """Whether most channels come within so many deviations of 0, as none on an offset does."""
    low, high = np.quantile(samples, (0.02, 0.98), axis=1)
    return bool(np.mean(low <= within * (high - low) / 4) > 0.5)
