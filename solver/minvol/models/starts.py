"""A start that needs no model of the sources."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import (
    adjoint,
    middle,
    random_rotation,
    row_norms,
    single,
    squared,
)
from minvol.models.densities import Scored, SmoothedL1
from minvol.runtime.context import Context

_CONTRAST = SmoothedL1(0.7)
_FIXED_POINT_STEPS = 60
_FEWEST_STEPS = 6  # it leaves a saddle slowly at first
_LONGEST = 2.5  # times the typical sample; a few long ones would otherwise set the whitening
_CLIPPING_PASSES = 6
_UNCLIPPED = 0.7  # of the least deviation, when whitening again changes little
_FIXED_POINT_SETTLED = 1e-3  # 1 - cosine, for the row that turned most


def fixed_point(Z: Array, context: Context, by_kurtosis: bool = False) -> Array:
    """Atoms, (k, k), for the k rows of Z, by symmetric FastICA (Hyvärinen, 1999).

    Unlike the volume it also finds sources that are flatter than a Gaussian, and Gaussian noise
    does not draw it aside. Kurtosis is the cruder contrast, but discrete sources do not mislead it.
    """
    k, m = Z.shape
    white, root = single(Z - Z.mean(axis=1, keepdims=True)), np.eye(k)
    for _ in range(_CLIPPING_PASSES):
        lengths = np.sqrt(squared(white).sum(axis=0)) + 1e-30
        white *= np.minimum(1, _LONGEST * max(middle(lengths), lengths.mean() / 2) / lengths)
        factor = np.linalg.cholesky(white @ adjoint(white) / m + 1e-6 * np.eye(k))
        white, root = single(np.linalg.inv(factor)) @ white, root @ factor
        if np.abs(factor.diagonal()).min() > _UNCLIPPED:
            break
    W = single(random_rotation(context.rng, k, Z))
    for step in range(_FIXED_POINT_STEPS):
        if context.halted:
            break
        score, _, curvature = (_fourth_power if by_kurtosis else _CONTRAST.score)(W @ white)
        moved = score @ adjoint(white) - single(curvature[:, None]) * W
        left, _, right = np.linalg.svd(moved / (row_norms(moved)[:, None] + 1e-30))
        turn = 1 - np.abs(np.vecdot(W, moved := left @ right)).min()
        W = moved
        if turn < _FIXED_POINT_SETTLED and step >= _FEWEST_STEPS:
            break
    A = root @ adjoint(W)
    return np.asarray(A * row_norms(np.linalg.inv(A)))


def _fourth_power(Y: Array) -> Scored:
    power = squared(Y)
    bend = (2 if Y.dtype.kind == "c" else 3) * power.sum(axis=1)
    return Scored(Y * power, np.vecdot(power, power) / 4, bend)
