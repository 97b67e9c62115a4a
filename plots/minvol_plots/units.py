"""Making channels comparable. Free of Matplotlib, so that the page's table can agree with it."""

import numpy as np

from minvol.arrays import Array

_MIXED_UNITS = 1e3  # channels this far apart in size, with none between, are in other units


def comparable(A: Array) -> tuple[Array, bool]:
    """A with each atom's peak at 1, and whether mixed units called for scaling channels first."""
    peaks = np.abs(A).max(axis=1)
    sizes = np.sort(peaks[peaks > 0])
    rescaled = bool(np.any(sizes[1:] > _MIXED_UNITS * sizes[:-1]))
    if rescaled:
        A = A / np.where(peaks > 0, peaks, 1)[:, None]
    return A / np.abs(A).max(axis=0), rescaled
