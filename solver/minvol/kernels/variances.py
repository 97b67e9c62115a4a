"""A source's variance over time and frequency: two spectra, each with an envelope in time."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.jit import inlined, kernel

TILE = 4  # neighbouring frequencies that swell together


@inlined
def _precisions(power: Array, V: Array, U: Array, freedom: float, out: Array) -> None:
    """For one tile, whose `power` is (TILE, frames) and whose spectra V are (TILE, 2).

    The rows of `out` get each frequency's precision, the factor on them that Student's t asks for,
    and the sum of the powers over their variances.
    """
    one, sums = np.float32(1), out[TILE + 1]
    sums[:] = 0
    for f in range(TILE):
        first, second, precision, cell = V[f, 0], V[f, 1], out[f], power[f]
        for t in range(len(sums)):
            precision[t] = one / (first * U[0, t] + second * U[1, t])
            sums[t] += cell[t] * precision[t]
    share = np.float32(1 / (freedom + TILE))
    for t in range(len(sums)):
        out[TILE, t] = one / (one + (sums[t] - np.float32(TILE)) * share)


@kernel
def fit_variances(power: Array, V: Array, U: Array, counts: Array, freedom: float) -> None:
    """One update of the envelopes U, (rows, 2, frames), then of the spectra V, (rows, bins, 2).

    Neither lowers the likelihood of `power`, (rows, bins, frames) (Févotte and Idier, 2011).
    """
    rows, bins, frames = power.shape
    tile, sums = np.empty((TILE + 2, frames), np.float32), np.empty((4, frames), np.float32)
    shrink, tiny = tile[TILE], np.float32(1e-12)
    for j in range(rows):
        u, v = U[j], V[j]
        sums[:] = 0
        for start in range(0, bins, TILE):
            _precisions(power[j, start:], v[start:], u, freedom, tile)
            for f in range(start, start + TILE):
                cell, precision = power[j, f], tile[f - start]
                for c in range(2):
                    weight, above, below = v[f, c] * counts[f], sums[c], sums[2 + c]
                    for t in range(frames):
                        above[t] += weight * precision[t] * (cell[t] * precision[t] * shrink[t])
                        below[t] += weight * precision[t]
        for c in range(2):
            for t in range(frames):
                u[c, t] = max(u[c, t] * np.sqrt(sums[c, t] / sums[2 + c, t]), tiny)
        for start in range(0, bins, TILE):
            _precisions(power[j, start:], v[start:], u, freedom, tile)
            for f in range(start, start + TILE):
                cell, precision = power[j, f], tile[f - start]
                for c in range(2):
                    top = bottom = np.float32(0)
                    for t in range(frames):
                        top += u[c, t] * precision[t] * (cell[t] * precision[t] * shrink[t])
                        bottom += u[c, t] * precision[t]
                    v[f, c] = max(v[f, c] * np.sqrt(top / bottom), tiny)
