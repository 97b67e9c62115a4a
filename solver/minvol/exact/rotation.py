"""The first guess: orthogonal fixed-point steps, in single precision.

This is the symmetric FastICA iteration (Hyvärinen, IEEE Transactions on Neural Networks, 1999) with
a smoothed l1 loss, or with the skew for one-sided sources. The test of pairs for saddle points is
EFICA's (Koldovský, Tichavský and Oja, 2006).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import (
    adjoint,
    complement,
    nearest_orthonormal,
    random_rotation,
    single,
    squared,
    unit_rows,
)
from minvol.kernels.smoothing import l1_norms, pair_norms
from minvol.models.densities import Density, SmoothedL1
from minvol.prepare.subsample import Subsample
from minvol.runtime.context import Context

_SKEWED = 0.3  # a mean squared skewness; exponential sources have at least 4
_MOST_ESCAPES = 3
_PAIR_SAMPLES = 3000

# From unit rows, where each would go if it were alone, and their l1 norms.
_Step = Callable[[Array], tuple[Array, Array]]


@dataclass(frozen=True)
class Rotate:
    """Start afresh: from random orthonormal rows, turn to sparse sources on the subsample."""

    density: Density = SmoothedL1(0.5)  # noqa: RUF009 (it is frozen)
    settled: float = 0.05  # radians, for the row that turned most; the snap reaches that far
    most_steps: int = 40

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white, data = iterate.whitening, problem.subsample(iterate.whitening, context)
        if data is None:
            return iterate
        fixed = data.inward(np.eye(white.size, dtype=data.Z.dtype))[white.k :]  # the offset's row
        span = complement(fixed)

        def converge(rows: Array, step: _Step) -> Array:
            for _ in range(self.most_steps):
                if not context.allows("warm_start"):
                    break
                moved, l1 = step(rows)
                if len(fixed):
                    moved = single(moved @ adjoint(span) @ span)
                moved = nearest_orthonormal(unit_rows(moved))
                turn = max(0.0, 1 - min(map(abs, np.vecdot(rows, moved).tolist())) ** 2) ** 0.5
                data.record(context, "warm_start", np.concatenate([rows, fixed]), l1, 0.0, turn)
                rows = moved
                if turn < self.settled:
                    break
            return rows

        rows = single(random_rotation(context.rng, white.k, span) @ span)
        if len(fixed) and _is_one_sided(span @ data.Z):
            # About its mean such a source is not sparse, and one of zeros and ones is the opposite.
            rows = converge(rows, lambda rows: _skew_step(data, rows))
            rows = rows - _medians(rows @ data.Z / data.shrink)[:, None] * fixed
        else:
            for _ in range(_MOST_ESCAPES):
                rows = converge(rows, lambda rows: self._newton_step(data, rows, context))
                if rows.dtype.kind == "c" or not _turn_pairs(data, rows):
                    break
        fresh = Iterate.at(white, data.outward(np.vstack([rows, fixed])))
        return replace(fresh, rival=iterate.rival)

    def _newton_step(self, data: Subsample, rows: Array, context: Context) -> tuple[Array, Array]:
        Z = data.single

        def moments(at: slice) -> Array:
            Y = rows @ Z[:, at]
            score, _, curvature = self.density.score(Y)
            totals = np.empty((len(Y), len(Z) + 2), Z.dtype)
            np.matmul(score, adjoint(Z[:, at]), out=totals[:, :-2])
            totals[:, -2], totals[:, -1] = curvature, l1_norms(Y, data.weights[at])
            return totals

        totals = context.pool.sum_columns(moments, Z.shape)
        gradient, (curvature, l1) = totals[:, :-2], totals[:, -2:].T.real
        along = np.vecdot(rows, gradient).real
        # The modulus keeps the step downhill where the curvature is negative.
        return (np.abs(curvature - along) + along)[:, None] * rows - gradient, l1


def _skew_step(data: Subsample, rows: Array) -> tuple[Array, Array]:
    Y = rows @ data.single
    return squared(Y) @ adjoint(data.single), l1_norms(Y, data.weights)


def _medians(Y: Array) -> Array:
    real = np.median(Y.real, axis=1)
    return np.asarray(real + 1j * np.median(Y.imag, axis=1) if Y.dtype.kind == "c" else real)


def _is_one_sided(centred: Array) -> bool:
    """Whether the sources' squared skewnesses average well above what chance gives."""
    k, m = centred.shape
    power = squared(centred).sum(axis=0)
    terms = centred * (power - power.mean())
    chance = squared(terms).sum() / m**2
    return bool(squared(terms.mean(axis=1)).sum() > _SKEWED * k + 3 * chance)


def _turn_pairs(data: Subsample, rows: Array) -> bool:
    """Turn by 45 degrees the pairs of rows that it makes clearly sparser, if there are any.

    Halfway between two sources lies a saddle or, if their values are discrete, a false minimum.
    """
    Y = rows @ data.single[:, :: -(-data.Z.shape[1] // _PAIR_SAMPLES)]
    pairs, l1 = pair_norms(Y), np.abs(Y).sum(axis=1)
    clearly = 1 - 1.5 / np.sqrt(Y.shape[1])
    turned: set[int] = set()
    for i, j in np.argwhere(np.triu(pairs * pairs.T < 2 * clearly * np.outer(l1, l1), 1)):
        if not {i, j} & turned:
            rows[[i, j]] = np.array([[1, 1], [1, -1]]) @ rows[[i, j]] / np.sqrt(2)
            turned |= {i, j}
    return bool(turned)
