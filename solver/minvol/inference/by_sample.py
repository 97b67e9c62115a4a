"""The posterior under a wide A, by expectation propagation with variances for each sample.

One variance for each source, as in `decoder`, suits the average sample, and fails on those that
hold many more sources. This costs a matrix inverse for each sample and sweep.
"""

import numpy as np

from minvol.arrays import Array
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import squared

_SWEEPS = 15
_DAMPING = 0.6
_WIDEST = 3  # times its posterior's second moment: a site that EP would give no precision


def sources_by_sample(A: Array, noise: Array, laws: Mixtures, Z: Array) -> tuple[Array, Array]:
    """Each source's posterior mean and its chance of being zero, both (k, m).

    For samples Z, (r, m), atoms (r, k), and the variance of the noise in each direction.
    """
    (r, k), is_complex = A.shape, A.dtype.kind == "c"
    weights, centres, widths = laws.parts.transpose(0, 2, 1)[..., None]
    if is_complex:  # a ring counts as a Gaussian of its power
        centres, widths = 0 * centres, widths + centres**2
    outer = np.einsum("ak,bk->kab", A, A.conj()).reshape(k, -1)
    M, v = np.zeros((k, Z.shape[1]), A.dtype), np.outer(laws.power, np.ones(Z.shape[1]))
    for _ in range(_SWEEPS):
        K = np.linalg.inv((v.T @ outer).reshape(-1, r, r) + np.diag(noise))
        spread = 1 / (outer.conj() @ K.reshape(-1, r * r).T).real
        R = M + spread * (A.conj().T @ (K @ (Z - A @ M).T[..., None])[..., 0].T)
        tau = np.maximum(spread - v, 1e-9 * spread)
        total, off = widths + tau, R - centres
        logs = (np.log(total) + squared(off) / total) * (-1 if is_complex else -0.5)
        chances = weights * np.exp(logs - logs.max(axis=0)) + 1e-300
        chances /= chances.sum(axis=0)
        parts = centres + off * (kept := widths / total)
        means = (chances * parts).sum(axis=0)
        doubt = (chances * (kept * tau + squared(parts - means))).sum(axis=0) + 1e-9 * tau
        precision = np.maximum(1 / doubt - 1 / tau, 1 / (_WIDEST * (doubt + squared(means))))
        M += _DAMPING * (means + (means - R) / (precision * tau) - M)
        v += _DAMPING * (1 / precision - v)
    return means, chances[0]
