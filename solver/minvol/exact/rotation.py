"""The first guess: FastICA with a smoothed l1 loss, or with the skew for one-sided sources.

The test of pairs for saddle points is EFICA's (Koldovský, Tichavský and Oja, 2006).
"""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import complement, random_rotation, single, squared
from minvol.kernels.smoothing import l1_norms, pair_norms
from minvol.models.densities import SmoothedL1
from minvol.models.starts import fastica
from minvol.runtime.context import Context

_SKEWED = 0.3  # a mean squared skewness; exponential sources have at least 4
_MOST_ESCAPES = 3
_PAIR_SAMPLES = 3000


@dataclass(frozen=True)
class Rotate:
    """Start afresh: from random orthonormal rows, turn to sparse sources on the subsample."""

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white, data = iterate.whitening, problem.subsample(iterate.whitening, context)
        if data is None or not context.allows("warm_start"):
            return iterate
        fixed = data.inward(np.eye(white.size, dtype=data.Z.dtype))[white.k :]  # the offset's row
        span = complement(fixed)
        Z = single(span) @ data.single if len(fixed) else data.single

        def record(rows: Array, Y: Array, turn: float) -> bool:
            W = np.concatenate([rows @ span, fixed]) if len(fixed) else rows
            data.record(context, "warm_start", W, l1_norms(Y, data.weights), 0.0, turn)
            return context.allows("warm_start")

        rows = single(random_rotation(context.rng, white.k, span))
        if len(fixed) and _is_one_sided(Z):
            # About its mean such a source is not sparse, and one of zeros and ones is the opposite.
            rows = fastica(Z, rows, _skew, context, record)
            rows = rows @ span - _medians(rows @ Z / data.shrink)[:, None] * fixed
        else:
            for _ in range(_MOST_ESCAPES):
                rows = fastica(Z, rows, SmoothedL1(0.5).contrast, context, record, downhill=True)
                is_last = Z.dtype.kind == "c" or not context.allows("warm_start")
                if is_last or not _turn_pairs(Z, rows):
                    break
            rows = rows @ span if len(fixed) else rows
        fresh = Iterate.at(white, data.outward(np.vstack([rows, fixed])))
        return replace(fresh, rival=iterate.rival)


def _skew(Y: Array) -> tuple[Array, Array]:
    return squared(Y), np.zeros(len(Y))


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


def _turn_pairs(Z: Array, rows: Array) -> bool:
    """Turn by 45 degrees the pairs of rows that it makes clearly sparser, if there are any.

    Halfway between two sources lies a saddle or, if their values are discrete, a false minimum.
    """
    Y = rows @ Z[:, :: -(-Z.shape[1] // _PAIR_SAMPLES)]
    pairs, l1 = pair_norms(Y), np.abs(Y).sum(axis=1)
    clearly = 1 - 1.5 / np.sqrt(Y.shape[1])
    turned: set[int] = set()
    for i, j in np.argwhere(np.triu(pairs * pairs.T < 2 * clearly * np.outer(l1, l1), 1)):
        if not {i, j} & turned:
            rows[[i, j]] = np.array([[1, 1], [1, -1]]) @ rows[[i, j]] / np.sqrt(2)
            turned |= {i, j}
    return bool(turned)
