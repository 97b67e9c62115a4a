"""Freeing an atom that leans on others, whose sources then hold a faint copy of its own.

Their laws make room for the copy, so the climb feels almost no pull to remove it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.kernels.linalg import inverse, squared
from minvol.models.climb import MOST_STEPS, Climb, most_likely
from minvol.models.noisy.lines import Directions, Lines
from minvol.models.noisy.point import Noisy, climb_from
from minvol.models.rare import upright
from minvol.models.samples import Samples

_CORRELATED = 7  # standard errors
_CLEAR = 5  # standard errors
_MOST_SHEARS = 4
_SHARED = 0.25  # a correlation between two sources' zeros, beyond that of the usual pair
_NEAR_ZERO = 0.25  # of a source's root mean square


def unsheared(
    best: Climb[Noisy], climb: Callable[[Estimate], Climb[Noisy]], samples: Samples
) -> Climb[Noisy]:
    """Regress the copies out, for as long as that is more likely."""
    for _ in range(_MOST_SHEARS):
        at = best.at
        tried = _by_correlation(at) or _by_shared_zeros(at, samples)
        if not tried or samples.context.halted:
            break
        freed = most_likely(*(climb(replace(at.estimate, A=A, laws=None)) for A in tried))
        if freed.likelihood < best.likelihood + at.chance:
            break
        best = freed
    return best


def stood_up(samples: Samples, best: Climb[Noisy]) -> Climb[Noisy]:
    """With the atoms of rare sources upright, if that is more likely."""
    point, at = best.at, best.at.estimate
    if at.k > len(at.A) or samples.context.halted:
        return best
    Y, noise = _unmixed(at, point.posterior.Z)
    if (T := upright(Y, point.laws, noise)) is None:
        return best
    rival = climb_from(samples, point.posterior, replace(at, A=at.A @ inverse(T)))
    return most_likely(best, rival.run(MOST_STEPS, best.likelihood))


def _by_correlation(point: Noisy) -> list[Array]:
    """Of the two sources that are most correlated, either atom may be the one that leans.

    Without this the population's error is 0.5% higher.
    """
    SS, means = point.moments.SS[:-1, :-1], point.moments.SS[:-1, -1]
    SS = SS - np.outer(means, means.conj())
    power, tried = SS.diagonal().real + 1e-300, []
    links = np.abs(SS) / np.sqrt(np.outer(power, power)) * (1 - np.eye(len(SS)))
    links *= np.sqrt(point.posterior.samples)
    for j in np.unravel_index(links.argmax(), links.shape) if links.max() > _CORRELATED else ():
        tried.append(A := point.estimate.A.copy())
        A[:, j] += A @ (SS[:, j] / power[j] * (links[j] > _CORRELATED / 2))
    return tried


def _by_shared_zeros(point: Noisy, samples: Samples) -> list[Array]:
    """The sum and difference of two sources are uncorrelated, but zero at the same samples.

    Without this the population's error is 0.7% higher.
    """
    at = point.estimate
    if not 2 < at.k <= len(at.A):
        return []
    Y, noise = _unmixed(at, point.posterior.probe)
    near = _NEAR_ZERO**2 * squared(Y).mean(axis=1, keepdims=True)
    # Wider noise is shared, and would link them.
    is_near = (squared(Y) < near) & (noise[:, None] < near)
    marks = is_near - is_near.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.vecdot(marks, marks)) + 1e-100
    links = np.triu(marks @ marks.T / np.outer(sizes, sizes), 1)
    usual = np.median(links[np.triu_indices(at.k, 1)])
    if links.max() < usual + max(_SHARED, _CLEAR / np.sqrt(Y.shape[1])):
        return []
    A, pair = at.A.copy(), list(np.unravel_index(links.argmax(), links.shape))
    lines = Lines.strongest(Directions.of(Y[pair]), 2, samples.context)
    A[:, pair] = A[:, pair] @ lines.atoms
    return [A]


def _unmixed(at: Estimate, Z: Array) -> tuple[Array, Array]:
    """The sources of these samples, and the variance of each one's noise."""
    W = np.linalg.pinv(at.A)
    noise = np.vecdot(W, W @ at.noise.covariance).real if at.noise else np.zeros(at.k)
    return W @ (Z[: len(at.A)] - at.b[:, None]), noise
