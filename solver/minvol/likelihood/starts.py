"""Where a climb of the likelihood can start."""

from dataclasses import replace

import numpy as np
from scipy.linalg import qr

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Noise
from minvol.kernels.linalg import (
    adjoint,
    middle,
    random_rotation,
    row_norms,
    single,
    squared,
)
from minvol.models.densities import Scored, SmoothedL1
from minvol.models.space import Space
from minvol.runtime.context import Context

_CONTRAST = SmoothedL1(0.7)
_FIXED_POINT_STEPS = 60
_FEWEST_STEPS = 6  # it leaves a saddle slowly at first
_LONGEST = 2.5  # times the typical sample; a few long ones would otherwise set the whitening
_CLIPPING_PASSES = 6
_UNCLIPPED = 0.7  # of the least deviation, when whitening again changes little
_FIXED_POINT_SETTLED = 1e-3  # 1 - cosine, for the row that turned most
_GAUSSIAN_QUARTILE = {"f": 0.32, "c": 0.54}  # of the modulus, in standard deviations
_LEAST_SQUARES_ROUNDS = 6
_MOST_NOISE = 0.9  # of any direction's variance, at the start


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


def on_zeros(at: Estimate, Z: Array, width: float) -> Estimate:
    """A square estimate with each source fitted to its entries that are within `width` of zero.

    The likelihood can hide a leak far below that width in a second peak. Least squares cannot.
    """
    points = np.vstack([Z[: at.k] - at.b[:, None], np.ones((int(at.has_offset), Z.shape[1]))])
    W = np.pad(np.linalg.inv(at.A), (0, int(at.has_offset)))
    W[at.k :, at.k :] = 1
    for j in range(at.k):
        level, others = width, np.arange(len(W)) != j
        for _ in range(_LEAST_SQUARES_ROUNDS):
            Y = W @ points[:, np.abs(W[j] @ points) < level]
            if Y.shape[1] < 4 * len(W):
                break
            leaks = np.linalg.lstsq(Y[others].T, Y[j])[0]
            W[j] -= leaks @ W[others]
            level = min(level, 8 * np.std(Y[j] - leaks @ Y[others]))
    atoms = np.linalg.inv(W)[: at.k]
    b = at.b + atoms[:, -1] if at.has_offset else at.b
    return replace(at, A=atoms[:, : at.k], b=b, laws=None)


def sphering(space: Space, k: int) -> Array:
    """The orthonormal atoms, (k, k), that are nearest to k of the channels."""
    loadings = adjoint(space.dewhitener[:, :k] / space.spread[:, None])
    left, _, right = np.linalg.svd(loadings[:, qr(loadings, mode="r", pivoting=True)[1][:k]])
    return np.asarray(left @ right)


def with_noise(at: Estimate, Z: Array, noise: Noise) -> Estimate:
    """An estimate without noise, on the first k rows of Z, as a start for one with noise on all.

    Noise that is to be learned starts at the most that the sparsest source's zeros allow.
    """
    k, extra = at.k, len(Z) - at.k
    if noise.is_learned:
        W = np.linalg.inv(at.A)
        moduli = np.abs(W @ (Z[:k] - at.b[:, None]))
        seen = (np.quantile(moduli, 0.25, axis=1) / _GAUSSIAN_QUARTILE[W.dtype.kind]) ** 2
        level = np.min(seen / (squared(W @ noise.loadings[:k]) @ noise.variances)) / 2
        level = min(level, _MOST_NOISE / np.linalg.eigvalsh(noise.covariance)[-1])
        noise = replace(noise, variances=noise.variances * max(level, 1e-30))
    shares, basis = np.linalg.eigh(noise.covariance[:k, :k])
    signal = (basis * np.sqrt(np.maximum(1 - shares, 1 - _MOST_NOISE))) @ adjoint(basis)
    A = np.pad(signal @ at.A, ((0, extra), (0, 0)))
    return Estimate(A, np.pad(at.b, (0, extra)), at.has_offset, noise)
