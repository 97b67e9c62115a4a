"""Error bars: the larger of what the model expects and what refits on separate halves show."""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.replicates import Distance, Reading, mean_distance
from minvol.kernels.linalg import adjoint
from minvol.progress import ProgressScope

_BLOCKS = 16  # stretches, dealt to the halves in turn
_DRAWS = 24
_ALLOWANCE = 1.25  # for what the Fisher information leaves out, such as the learned densities
_SAMPLING = 4  # times the model's variance: so much of a disagreement falls with more samples


@dataclass(frozen=True, eq=False)
class Bounds:
    squares: Distance  # the squares of 95% upper bounds
    agreement: Array  # (k,): the least correlation among a source and its two refits
    held_out: Array  # (k, m): each half's sources, by the fit of the other half


def bound_errors(
    solved: Solved,
    answer: Reading,
    X: Array,
    share: float,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Bounds:
    """X, (d, m), holds fresh samples in the order of time, and this `share` of all there are."""
    k, m = len(answer.W), X.shape[1]
    in_first, Y = np.arange(m) * _BLOCKS // m % 2 == 0, answer.sources(X)
    held_out, distances, versions = np.zeros_like(Y), [], [Y]
    for number, half in enumerate((in_first, ~in_first)):
        part = progress.part(0.45 * number, 0.45 * (number + 1))
        breaks = 1 + np.flatnonzero(np.diff(np.flatnonzero(half)) > 1)
        fit = (
            solved.halves[number]
            if solved.halves
            else solved.estimator.again(X[:, half], breaks, rng, part)
        )
        refit = Reading.of(fit.model, X, solved.spread)
        mine, theirs = answer.partners(refit.A)
        sources = np.zeros_like(Y)
        sources[mine] = refit.sources(X)[theirs]
        sources *= np.sign(np.vecdot(sources, Y))[:, None]
        held_out[:, ~half] = sources[:, ~half]
        distances.append(answer.distance(refit.A))
        versions.append(sources)
    halves = mean_distance(distances)

    # The errors that the model expects of a half, as they bear on the answer.
    peaks = np.abs(answer.A).argmax(axis=0), np.arange(k)
    scales = answer.A[peaks] / fit.model.A[peaks[0], theirs]
    draws = fit.errors(_DRAWS, rng)[:, :, theirs] * (scales / np.sqrt(2))
    expected = [answer.distance(answer.A + draw, is_matched=True) for draw in draws]
    floor = mean_distance(expected)
    atoms = _widening([d.atoms for d in expected]) * _for_all(floor.atoms, halves.atoms, share)
    leaks = _for_all(floor.leaks.sum(axis=1), halves.leaks.sum(axis=1), share)
    leaks *= _widening([d.leaks.sum(axis=1) for d in expected])
    sources = np.maximum(floor.leaks, halves.leaks)  # where the leaks come from
    sources *= (leaks / (sources.sum(axis=1) + TINY))[:, None]
    return Bounds(Distance(atoms, sources), _agreement(versions), held_out)


def _for_all(floor: Array, seen: Array, share: float) -> Array:
    """The mean square error of a fit to all the samples, from those of a fit to this share."""
    larger = np.maximum(_ALLOWANCE**2 * floor, seen)
    return np.asarray(share * larger + (1 - share) * np.maximum(seen - _SAMPLING * floor, 0))


def _widening(squares: list[Array]) -> Array:
    """The 95th percentile of a sum of squares over its mean: 3.8 for one term, less for more."""
    return np.asarray(
        np.clip(1 + 2.2 * np.std(squares, 0) / (np.mean(squares, 0) + TINY), 1.5, 3.9)
    )


def _agreement(versions: list[Array]) -> Array:
    units = np.stack([Y - Y.mean(axis=1, keepdims=True) for Y in versions], axis=1)
    units /= np.sqrt(np.vecdot(units, units).real)[:, :, None] + TINY
    return np.asarray(np.minimum(np.abs(units @ adjoint(units)).min(axis=(1, 2)), 1))
