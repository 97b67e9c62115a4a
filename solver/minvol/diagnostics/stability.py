"""Evidence for rows without exact zeros: do they come back, and sparse, on separate data?

The samples are dealt in contiguous blocks to two halves, and each half is solved from a fresh
start. A row is stable if it passes three tests:

- Reproduced: both halves find it.
- Sparse: on the half that it was not fitted to, its l1 / l2 ratio is below a Gaussian's.
  Agreement alone passes a lone Gaussian source.
- Distinct: there, log |y_j / y_i| varies more than it can for any elliptical law, for every other
  row i. Heavy-tailed noise, or rows that only share an envelope, look sparse in every direction.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from scipy.optimize import linear_sum_assignment

from minvol.arrays import Array
from minvol.diagnostics.effort import Pace
from minvol.diagnostics.numerics import TINY, adjoint, gaussian, lengths, squared
from minvol.diagnostics.report import STABLE_FROM, Evidence
from minvol.unmix import unmix

_BLOCKS = 16
_UNCLIPPED = 0.98  # the share of samples that keep their length for the solves
_JITTER = 1e-5  # keeps a half of full rank when a rare source is absent from it
_FALSE_ALARM = 0.05
_LEAST_SPARSITY = 0.02  # how far l1 / l2 must fall below a Gaussian's, however many samples
_DISTINCT_FROM = 2.0  # a z-score; every pair must pass, so it needs no correction


@dataclass(frozen=True)
class _Null:
    """What Gaussian noise gives in one field, with deviations for a single sample."""

    ratio: float  # mean |y| over its root mean square
    ratio_deviation: float
    spread: float  # the variance of log |y_j / y_i|, the most that any elliptical law has
    spread_deviation: float


_REAL = _Null(np.sqrt(2 / np.pi), np.sqrt(1 - 3 / np.pi), np.pi**2 / 4, np.pi**2 / 2)
_COMPLEX = _Null(
    np.sqrt(np.pi) / 2, np.sqrt(1 - 5 * np.pi / 16), np.pi**2 / 12, np.sqrt(3.2) * np.pi**2 / 12
)


@dataclass(frozen=True)
class Stability:
    agreement: list[float | None]
    evidence: list[Evidence]

    @classmethod
    def unchecked(cls, k: int) -> "Stability":
        return cls([None] * k, [Evidence.UNCHECKED] * k)


def check_stability(S: Array, rng: np.random.Generator, pace: Pace) -> Stability:
    """S holds only samples that are fresh evidence, in the order of the data."""
    k, m = S.shape
    if m < max(4 * k, 2 * _BLOCKS):
        return Stability.unchecked(k)
    S = S + _JITTER * gaussian(rng, S.shape, S) * (lengths(S, 0) / np.sqrt(k))
    clipped = _clip_outliers(S)
    covariance = clipped @ adjoint(clipped)
    in_first = np.arange(m) * _BLOCKS // m % 2 == 0
    unmixers, scores = [np.eye(k)], []
    for number, half in enumerate((in_first, ~in_first)):
        solving = pace.part(number / 2, (number + 1) / 2)
        if not solving(0):
            return Stability.unchecked(k)
        W = unmix(clipped.compress(half, axis=1), rng, solving)
        _, partners = linear_sum_assignment(_correlations(np.eye(k), W, covariance), maximize=True)
        unmixers.append(W[partners])
        scores.append(_held_out_scores(W[partners] @ S.compress(~half, axis=1)))
    if not pace(1):
        return Stability.unchecked(k)

    pairs = [(unmixers[a], unmixers[b]) for a, b in ((0, 1), (0, 2), (1, 2))]
    agreement = np.min([_correlations(*pair, covariance).diagonal() for pair in pairs], axis=0)
    # The halves' scores are dependent, and their mean varies no more than one of them.
    fall, sparse, distinct = (np.mean(both, axis=0) for both in zip(*scores, strict=True))
    np.fill_diagonal(distinct, np.inf)
    tests = {
        Evidence.NOT_REPRODUCED: agreement >= STABLE_FROM,
        Evidence.NOT_SPARSE: (fall > _LEAST_SPARSITY)
        & (sparse > NormalDist().inv_cdf(1 - _FALSE_ALARM / k)),
        Evidence.NOT_DISTINCT: distinct.min(axis=1) > _DISTINCT_FROM,
    }
    evidence = [
        next((failure for failure, passed in tests.items() if not passed[j]), Evidence.STABLE)
        for j in range(k)
    ]
    return Stability(np.minimum(agreement, 1).tolist(), evidence)


def _clip_outliers(S: Array) -> Array:
    """Shorten the longest samples, or a few of them would decide every correlation."""
    norms = lengths(S, 0)
    return np.asarray(S * np.minimum(1, np.quantile(norms, _UNCLIPPED) / norms))


def _correlations(U: Array, V: Array, covariance: Array) -> Array:
    """|cosine| between the sources that each row of U and each row of V extracts."""
    powers = [((M @ covariance) * M.conj()).real.sum(axis=1) for M in (U, V)]
    return np.asarray(np.abs(U @ covariance @ adjoint(V)) / np.sqrt(np.outer(*powers)))


def _held_out_scores(Y: Array) -> tuple[Array, Array, Array]:
    """Each row's relative fall in l1 / l2 and its z-score, and each pair's z-score of spread."""
    null, m = _COMPLEX if np.iscomplexobj(Y) else _REAL, Y.shape[1]
    moduli, effective = np.abs(Y), m / _serial_inflation(Y)
    fall = null.ratio - moduli.sum(axis=1) / (lengths(Y, 1) * np.sqrt(m))
    logs = np.log(moduli + TINY)
    logs -= logs.mean(axis=1, keepdims=True)
    covariance = logs @ logs.T / m
    excess = np.add.outer(covariance.diagonal(), covariance.diagonal()) - 2 * covariance
    excess -= null.spread
    return (
        fall / null.ratio,
        fall / null.ratio_deviation * np.sqrt(effective),
        excess / null.spread_deviation * np.sqrt(np.minimum.outer(effective, effective)),
    )


def _serial_inflation(Y: Array) -> Array:
    """How many neighbouring samples are worth one: the sum of the squared autocorrelations."""
    power = squared(np.fft.fft(Y)[:, 1:] if np.iscomplexobj(Y) else np.fft.rfft(Y)[:, 1:])
    # A periodogram's own scatter doubles its mean square.
    return np.asarray(np.maximum(1, (power**2).mean(axis=1) / (power.mean(axis=1) ** 2 + TINY) / 2))
