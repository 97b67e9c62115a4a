"""Whether sources are Gaussian: each by itself, or all at once in any rotation."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import squared

_DEVIATIONS = 4.5
_REAL_NOISE = 0.09  # a slack: an excess kurtosis of 0.45
_BLOCKS = 16


def is_gaussian(Y: Array, slack: float = _REAL_NOISE, inflation: Array | float = 1.0) -> Array:
    """For each row of Y, (k, m), whether four of its averages are those of a Gaussian.

    The fourth moment shows rare spikes. The characteristic function shows skew, and the sparse or
    discrete laws whose fourth moment is a Gaussian's. Each may be off by chance, and by `slack`
    times one sample's deviation. `inflation` is how many neighbouring samples are worth one.
    """
    k, Y = len(Y), Y - Y.mean(axis=1, keepdims=True)
    Y /= np.abs(Y).max(axis=1, keepdims=True) + 1e-30
    if Y.dtype.kind == "c":  # anything from circular to real, so each axis is scaled alone
        Y = Y * np.exp(-0.5j * np.angle((Y * Y).sum(axis=1, keepdims=True)))
        is_real = squared(Y.imag).sum(axis=1, keepdims=True) < 1e-6
        Y = np.vstack([Y.real, np.where(is_real, Y.real, Y.imag)])
    Y = (Y / (np.sqrt(squared(Y).mean(axis=1, keepdims=True)) + 1e-30)).astype(np.float32)
    Y = Y[:, : Y.shape[1] // _BLOCKS * _BLOCKS or None]
    cosine, m = np.cos(2 * Y), Y.shape[1]
    # Each is over the deviation that it has once the mean and the variance are fitted.
    terms = [
        (squared(Y * Y) - 3) / 24**0.5,
        np.sin(2 * Y) / 0.653,
        (cosine - 0.1353) / 0.579,
        (2 * cosine**2 - 1) / 0.707,
    ]
    means = np.array([term.reshape(len(Y), min(m, _BLOCKS), -1).mean(axis=2) for term in terms])
    axes = len(Y) // k
    means, m = means.reshape(len(terms), axes, k, -1).mean(axis=1), axes * m
    # Either allowance for correlation is safe, and a steady tone needs that of the blocks.
    variances = np.clip(2 * means.var(axis=2) / _BLOCKS, 1 / m, inflation / m)
    return np.asarray((abs(means.mean(axis=2)) < slack + _DEVIATIONS * variances**0.5).all(axis=0))


def mean_kurtosis(Z: Array) -> tuple[float, float]:
    """The mean excess of the sources in white samples Z, and its error (Mardia, 1970)."""
    (k, m), parts, power = Z.shape, 2 if Z.dtype.kind == "c" else 1, squared(Z).sum(axis=0)
    excess = k * np.mean(power**2) / power.mean() ** 2 - (k + 2 / parts)
    return float(parts * excess), float(np.sqrt(8 * (k + 2) / (k * m)))
