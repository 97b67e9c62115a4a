"""Error bars: the larger of what the model expects and what refits on separate halves show."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.reading import Distance, Reading, unit_atoms
from minvol.kernels.linalg import unit_rows
from minvol.progress import ProgressScope

_DRAWS = 24
_ALLOWANCE = 1.45  # for what the Fisher information leaves out, such as the learned densities
_BIAS_UNSEEN = 3  # times a squared leak, since one climb finds only a part of loud noise
_SAMPLING = 4  # times the model's variance: so much of a disagreement falls with more samples


@dataclass(frozen=True, eq=False)
class Bounds:
    squares: Distance  # of 95% upper bounds
    expected: Array  # (k,): the mean square of each leak
    sampling: Array  # (k,): the square of the bound on each leak that the model alone expects
    agreement: Array  # (k,): the least correlation among a source and its refits
    held_out: Array  # (k, some): each half's sources, by the fit of the other half


def bound_errors(
    solved: Solved,
    answer: Reading,
    X: Array,
    in_first: Array,
    share: float,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Iterator[Bounds]:
    """From one half, and then from both. The answer lies about midway, so one may be enough.

    X, (d, m), holds the samples of `answer`, which are this `share` of all there are.
    """
    versions, distances, held_out = [_unit(answer.Y)], [], np.empty_like(answer.Y)
    for number, half in enumerate((in_first, ~in_first)):
        if solved.halves:
            fit = solved.halves[number]
        else:
            breaks = 1 + np.flatnonzero(np.diff(np.flatnonzero(half)) > 1)
            part = progress.part(number / 2, (number + 1) / 2)
            fit = solved.estimator.again(X.compress(half, axis=1), breaks, rng, part)
        refit = Reading.of(fit.model, X, solved.spread)
        theirs = answer.partners(refit.A)
        distances.append(answer.distance(refit.A[:, theirs]))
        versions.append(_unit(sources := refit.Y[theirs]))
        np.copyto(
            held_out, sources * np.sign(np.vecdot(*versions[:: -number - 1]))[:, None], where=~half
        )
        if solved.halves and not number:
            continue
        # The errors that the model expects of a half, as they bear on the answer.
        peaks = np.abs(refit.A).argmax(axis=0), np.arange(len(theirs))
        draws = fit.errors(_DRAWS, rng) * (refit.A[peaks] / fit.model.A[peaks] / 2**0.5)
        drawn = answer.distance(answer.A + draws[:, :, theirs])
        atoms, leaks = (np.mean(each, axis=0) for each in zip(*distances, strict=True))
        totals = drawn.leaks.sum(axis=2)
        expected = _for_all(totals.mean(axis=0), leaks.sum(axis=1), share)
        sampling = _widening(totals) * _for_all(totals.mean(axis=0), 0 * expected, share)
        atoms = _widening(drawn.atoms) * _for_all(drawn.atoms.mean(axis=0), atoms, share)
        leaks = np.maximum(drawn.leaks.mean(axis=0), leaks)  # where they come from
        leaks *= (_widening(totals) * expected / (leaks.sum(axis=1) + TINY))[:, None]
        agreement = np.abs([np.vecdot(*pair) for pair in combinations(versions, 2)]).min(axis=0)
        held = held_out if number else held_out.compress(~half, axis=1)
        yield Bounds(Distance(atoms, leaks), expected, sampling, np.minimum(agreement, 1), held)


def with_bias(squares: Distance, answer: Reading, noisy: Array) -> Distance:
    """Both halves share the bias of noise that the fit left out, and these atoms allow for it."""
    bias = answer.distance(noisy[:, answer.partners(noisy)])
    atoms = (np.sqrt(squares.atoms) + np.sqrt(bias.atoms)) ** 2
    return Distance(atoms, squares.leaks + _BIAS_UNSEEN * bias.leaks)


def with_blur(squares: Distance, errors: Array, A: Array) -> Distance:
    """They share the blur of a cone's faces too, which moves each unit atom towards the others."""
    units, own = unit_atoms(A), squares.leaks.sum(axis=1)
    sizes, sines = np.abs(A).max(axis=0) / np.abs(units).max(axis=0), 1 - (units.T @ units) ** 2
    np.fill_diagonal(sines, np.inf)
    taken = ((errors * sizes / sizes[:, None]) ** 2 / sines.clip(1e-12)).sum(axis=1)
    more = (np.sqrt(own) + np.sqrt(taken / (2 * len(errors) - 2))) ** 2 - own
    return Distance((np.sqrt(squares.atoms) + errors) ** 2, squares.leaks + np.diag(more))


def _for_all(floor: Array, seen: Array, share: float) -> Array:
    """The mean square error of a fit to all the samples, from those of a fit to this share."""
    larger = np.maximum(_ALLOWANCE**2 * floor, seen)
    return np.asarray(share * larger + (1 - share) * np.maximum(seen - _SAMPLING * floor, 0))


def _widening(squares: Array) -> Array:
    """The 95th percentile of a sum of squares over its mean: 3.8 for one term, less for more."""
    return np.asarray(np.clip(1 + 2.2 * squares.std(0) / (squares.mean(0) + TINY), 1.5, 3.9))


def _unit(Y: Array) -> Array:
    return unit_rows(Y - Y.mean(axis=1, keepdims=True) + 1e-18)
