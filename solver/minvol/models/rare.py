"""The atom of a source whose power lies in a few loud samples.

If that atom leans, those samples are outliers in the other sources. Their laws make room for them,
so the climb feels no pull. But each lean is one number, and can be searched outright.
"""

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import squared
from minvol.kernels.mixtures import LOG_DENSITY

_FEW, _MOST = 32, 0.5  # so many samples hold this share of a rare source's power
_EARNS = 5  # nats


def upright(Y: Array, laws: Mixtures, noise: Array) -> Array | None:
    """A (k, k) mixing of the sources Y that makes such samples clearly more likely, if any does.

    `noise` is the variance of each row's noise. Without this the population's error is 1% higher.
    """
    T, shares = np.eye(len(Y), dtype=np.result_type(Y, float)), [_share_of_few(y) for y in Y]
    # The purest goes first, since its copy makes another source look rare too.
    for j in np.argsort(shares)[::-1]:
        if shares[j] > _MOST and _share_of_few(source := T[j] @ Y) > _MOST:
            loudest = T @ Y[:, np.argsort(-np.abs(source))[:_FEW]]
            T -= np.outer(_leans(loudest, j, laws, noise), T[j])
    return None if np.array_equal(T, np.eye(len(T))) else T


def _share_of_few(source: Array) -> float:
    power, few = squared(source), min(_FEW, len(source))
    return float(np.partition(power, -few)[-few:].sum() / power.sum())


def _leans(Y: Array, j: int, laws: Mixtures, noise: Array) -> Array:
    """The most likely multiple of source j in each other one: 0, or one that zeroes a sample."""
    tried = np.pad(Y / np.where(Y[j] == 0, np.inf, Y[j]), ((0, 0), (1, 0)))
    left = (Y[:, None] - tried[:, :, None] * Y[j]).reshape(len(Y), -1)
    finest, reach = np.sqrt(laws.finest**2 + noise), np.abs(left).max(axis=1)
    axis = Axis.covering(finest, reach, Y.dtype.kind == "c")
    logs = axis.interpolate(laws.tables(axis, noise)[LOG_DENSITY], left)
    logs = logs.reshape(*tried.shape, -1).sum(axis=2)
    logs[:, 0] += _EARNS
    logs[j, 0] = np.inf
    return np.asarray(tried[np.arange(len(Y)), logs.argmax(axis=1)])
