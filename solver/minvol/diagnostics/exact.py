"""Which rows of S are pinned down by their zeros.

Any k - 1 samples can be made the zeros of a row, so a row passes only if its zeros span k - 1
dimensions and still do with any one of them removed. If the nonzeros of the true S are in general
position, every minimal dependent set of samples spans a coordinate subspace, so only true rows
pass. The rest of this module, `samples` and `rivals` guard that "if".
"""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Pace
from minvol.diagnostics.numerics import TINY, adjoint, gather, gaussian, lengths, spread, squared
from minvol.diagnostics.rivals import have_rivals
from minvol.diagnostics.samples import Samples

_LEVEL_IN_DEVIATIONS = 10  # `precision` bounds the rounding error; its deviation is this much less
_SURPRISE = 7.0  # chance may give these zeros once in e^7 solves
_SEARCHED = 9.0  # a solve tries about e^9 hyperplanes for zeros as fine as float64's
_FINE = 1e-8
_BATCH_ENTRIES = 1 << 19
_WINDOWS = 8


@dataclass(frozen=True)
class Exactness:
    pinned: Array  # by its zeros, with no rival
    rivalled: Array  # the zeros would pin it, but a mixture of rows has such zeros too
    errors: Array  # what rounding leaves of each pinned row's error, relative to its size

    @classmethod
    def none(cls, k: int) -> "Exactness":
        return cls(np.zeros(k, bool), np.zeros(k, bool), np.zeros(k))


def check_exactness(
    samples: Samples, precision: Array, has_offset: bool, rng: np.random.Generator, pace: Pace
) -> Exactness:
    """`precision` is the level below which each row's entries were taken as zeros."""
    S, k = samples.S, len(samples.S)
    if has_offset:  # the offset is one more row, of ones, and b itself is one more sample
        S = np.pad(S, ((0, 0), (0, int(samples.has_zero))))
        S = np.vstack([S, np.ones(S.shape[1])])
    candidates = np.flatnonzero(_beat_chance(S[:k], len(S) - 1, precision))
    if not len(candidates):
        return Exactness.none(k)
    points = S / lengths(S, 0)
    errors = _pinning_errors(points, candidates, precision, pace.part(0, 0.6))
    rivalled = have_rivals(S[:k], np.isfinite(errors), precision, has_offset, pace.part(0.6, 0.9))
    errors[rivalled] = np.inf
    if np.isfinite(errors).any():
        stride = _independent_stride(points, float(precision.max()), rng, pace)
        if stride > 1:
            passed = np.flatnonzero(np.isfinite(errors))
            errors = _pinning_errors(points[:, ::stride], passed, precision, pace)
    if not pace(1):
        return Exactness.none(k)
    pinned = np.isfinite(errors)
    return Exactness(pinned, rivalled, np.where(pinned, errors, 0))


def _beat_chance(S: Array, free: int, precision: Array) -> Array:
    """Whether each row has more zeros than `free` parameters and small entries could give it."""
    m, beats = S.shape[1], np.zeros(len(S), bool)
    for j, row in enumerate(S):
        moduli = np.abs(row[row != 0])
        extra = m - len(moduli) - free
        if extra < 1 or not len(moduli):
            continue
        level = precision[j] * moduli.sum() / m
        # Entries just above the level show how many fell below it by chance.
        near = max(0, np.count_nonzero(moduli <= 5 * level) - 1) / 4
        expected = max(near, m * precision[j], 1e-300)
        hyperplanes = lgamma(m + 1) - lgamma(free + 1) - lgamma(m - free + 1)
        tried = min(hyperplanes, _SEARCHED) if precision[j] < _FINE else hyperplanes
        surprise = lgamma(extra + 1) - extra * np.log(expected)
        beats[j] = surprise > tried + _SURPRISE
    return beats


def _pinning_errors(points: Array, rows: Array, precision: Array, pace: Pace) -> Array:
    """For each of `rows`, its error from rounding if its zeros pin it. Otherwise infinity."""
    dimensions, m = points.shape
    errors, total = np.full(len(precision), np.inf), len(rows)
    # More samples only lower a leverage, so a few that pass settle it.
    few = 3 * dimensions + 16 * m // max(1, np.count_nonzero(points, axis=1).min())
    for count in sorted({min(few, m), m}):
        size = max(1, _BATCH_ENTRIES // (count * dimensions))
        for start in range(0, len(rows), size):
            if not pace(np.isfinite(errors).sum() / total):
                return errors
            batch = rows[start : start + size]
            zeros = [np.flatnonzero(points[j] == 0) for j in batch]
            B = gather(points, [spread(indices, count) for indices in zeros], batch)
            used = np.array([count / max(count, len(indices)) for indices in zeros])
            noise = precision[batch] / _LEVEL_IN_DEVIATIONS * np.abs(points[batch]).mean(axis=1)
            gains = _magnification(B, float(precision.max()))
            errors[batch] = gains * np.maximum(noise, TINY) * np.sqrt(used)
        rows = rows[~np.isfinite(errors[rows])]
    return errors


def _magnification(B: Array, precision: float) -> Array:
    """How much each set of zeros magnifies noise; infinity if any one sample is indispensable."""
    values, vectors = np.linalg.eigh(adjoint(B) @ B)
    spans = values[:, 0] > 1e-12 * values[:, -1]
    values[~spans] = 1
    leverages = squared(B @ (vectors / np.sqrt(values)[:, None, :])).sum(axis=2).max(axis=1)
    # Rounding in the samples, or in this arithmetic, lowers a leverage of 1 by up to this much.
    doubt = max(precision, 1e-7) ** 2 * values[:, -1] / values[:, 0]
    passed = spans & (leverages < 1 - doubt)
    return np.where(passed, np.sqrt((1 / values).sum(axis=1)), np.inf)


def _independent_stride(
    points: Array, precision: float, rng: np.random.Generator, pace: Pace
) -> int:
    """How far apart samples must be for their zeros alone to explain their rank.

    Neighbours in oversampled or smoothed data are linearly dependent, so a stretch of them lies
    in a hyperplane whatever the sources are.
    """
    (dimensions, m), stride = points.shape, 1
    tolerance = float(np.clip(precision, 1e-12, 1e-6))
    while stride * dimensions <= m and pace(0.9):
        starts = np.unique(np.linspace(0, m - stride * dimensions, _WINDOWS).astype(int))
        windows = points.T[starts[:, None] + stride * np.arange(dimensions)]
        generic = (windows != 0) * gaussian(rng, windows.shape, windows)
        actual, expected = np.linalg.svd(np.stack([windows, generic]), compute_uv=False)
        lacking = (actual > tolerance).sum(axis=1) < (expected > 1e-4).sum(axis=1)
        if 4 * lacking.sum() < len(starts) + 1:
            break
        stride *= 2
    return stride
