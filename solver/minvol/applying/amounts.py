"""Amounts that are never negative."""

import numpy as np

from minvol.arrays import Array


def amounts(A: Array, samples: Array, noise: Array) -> Array:
    """The non-negative least squares (Lawson and Hanson, 1974) of each sample, as (k, n)."""
    from scipy.optimize import nnls

    weights = 1 / np.maximum(noise, 0.1 * np.median(noise)) if np.median(noise) else np.ones(len(A))
    atoms = A * weights[:, None]
    peaks = np.abs(atoms).max(axis=0)
    Q, R = np.linalg.qr(atoms / peaks)
    reduced = (Q.T * weights) @ samples
    S = np.linalg.solve(R, reduced)
    for i in np.flatnonzero((S < 0).any(axis=0)):
        size = np.abs(reduced[:, i]).max()
        S[:, i] = size * nnls(R, reduced[:, i] / size, maxiter=50 * len(R))[0]
    return np.asarray(S / peaks[:, None])
