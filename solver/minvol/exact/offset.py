"""Whether X has an offset. While that is in doubt, an iterate has a rival of the other kind."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.driver import Plan, Stage, run
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import squared
from minvol.prepare.whitening import Whitening
from minvol.runtime.context import Context

_MOST_SAMPLES = 20_000
_DEVIATIONS = 4.5  # one false alarm in 300,000 for each source


@dataclass(frozen=True)
class OnRival:
    """Run the plan on the rival, if there is one. It takes over if it has more exact rows."""

    plan: Plan

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        if iterate.rival is None:
            return iterate
        return lead(problem, iterate, run(self.plan, problem, iterate.rival, context))


def on_both(*stages: Stage) -> Plan:
    """These stages on the iterate, and then on its rival."""
    return (*stages, OnRival(stages))


@dataclass(frozen=True)
class SmallOffset:
    """Try a stage again with an offset: one too small to show in the mean still hides the zeros."""

    stage: Stage

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        if iterate.rival or iterate.exact_rows or iterate.whitening is problem.whitenings[-1]:
            return iterate
        shifted = self.stage(problem, _embedded(iterate, problem.whitenings[-1]), context)
        return lead(problem, iterate, shifted) if shifted.exact_rows else iterate


@dataclass(frozen=True)
class ChooseOffset:
    """Where exact rows have not settled it, keep an offset only if X clearly has one."""

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        if iterate.rival is None or iterate.exact_rows:
            return iterate
        plain, shifted = sorted(sides(iterate), key=lambda side: side.whitening.has_offset)
        if _clearly_has_offset(shifted.whitening, shifted.W):
            return replace(shifted, rival=plain)
        # One-sided sources are easier to find with an offset, even if they have none.
        best = better(plain, _embedded(shifted, plain.whitening), problem, context)
        return replace(best, rival=shifted)


def sides(iterate: Iterate) -> list[Iterate]:
    """The iterate and its rival, if it has one, each by itself."""
    return [replace(iterate, rival=None), iterate.rival] if iterate.rival else [iterate]


def lead(problem: Problem, first: Iterate, second: Iterate | None = None) -> Iterate:
    """The one with more exact rows, with the other as its rival. An offset must earn its place."""
    if second is None:
        return replace(first, rival=None)
    is_tied = second.exact_rows == first.exact_rows > 0
    if second.exact_rows > first.exact_rows or (is_tied and first.whitening.has_offset):
        first, second = second, first
    simplest = without_needless_offset(problem, first)
    return replace(simplest, rival=replace(second if simplest is first else first, rival=None))


def better(first: Iterate, second: Iterate, problem: Problem, context: Context) -> Iterate:
    """Of two in one whitening, the one with more exact rows, or else the lower objective."""
    data = problem.all_samples(first.whitening, context)

    def rank(side: Iterate) -> tuple[int, float]:
        W = data.inward(side.W)
        return -side.exact_rows, data.objective(W, data.l1(W, context.pool))

    return min(first, second, key=rank)


def without_needless_offset(problem: Problem, iterate: Iterate) -> Iterate:
    """The iterate with b = 0, if that is allowed and its exact rows are all zero at X = 0."""
    white, plain, rows = iterate.whitening, problem.whitenings[0], iterate.W[iterate.exact]
    if white is plain or not len(rows):
        return iterate
    levels = iterate.tolerances[iterate.exact] * white.gains(rows) * problem.zero.typical_size
    at_origin = np.abs(rows @ white.coordinates(plain.origin[:, None]))[:, 0]
    return _embedded(iterate, plain) if np.all(at_origin <= levels) else iterate


def _embedded(iterate: Iterate, whitening: Whitening) -> Iterate:
    """The same sources in another whitening, but for any offset that it does not allow."""
    own, W, k = iterate.whitening, iterate.W, whitening.k
    moved = Iterate.at(whitening, whitening.embed(own.unmixer(W[:k]), own.offset(W)))
    moved.tolerances[:k] = iterate.tolerances[:k]
    return replace(moved, converged=iterate.converged, criterion=iterate.criterion)


def may_have_offset(whitening: Whitening) -> bool:
    """Whether the mean is too far from zero for chance, or so near that it was subtracted."""
    return (
        _lies_outside(whitening)
        or is_far_from_zero(whitening)
        or _mean_statistic(whitening) < 1e-4 * whitening.k
    )


def _clearly_has_offset(whitening: Whitening, W: Array) -> bool:
    """Whether some source is clearly more often near its learned zero than near its value at X = 0.

    A lower objective would not show it: a one-sided source gains from a spurious offset.
    """
    if _lies_outside(whitening):
        return True
    if whitening.k < np.sum(~whitening.channels.flat) - 1 and is_far_from_zero(whitening):
        return False  # a baseline would hardly fall within the span of the atoms, in all channels
    samples = whitening.read(slice(None, None, -(-whitening.n // _MOST_SAMPLES)))
    rows, m = W[: whitening.k], samples.shape[1]
    with_offset = np.sort(np.abs(rows @ whitening.coordinates(samples)))
    without = np.abs(whitening.unmixer(rows) @ samples)
    if np.any(without.min(axis=1) > with_offset[:, -1]):
        return True
    fitted = min(whitening.size, m - 1)  # fitting alone puts this many samples at a row's zero
    near_zero = (m - fitted) // 5
    near_origin = np.sum(without <= with_offset[:, [fitted + near_zero]], axis=1)
    clear = near_zero - near_origin > _DEVIATIONS * np.sqrt(near_zero + near_origin)
    clear &= near_origin < 0.6 * near_zero
    if is_far_from_zero(whitening):
        return bool(clear.any())
    # Centred data is as its owner wants it, unless centring moved the zero of many sparse sources.
    is_sparse = with_offset[:, m // 2] < 0.3 * with_offset.mean(axis=1)
    return bool(np.mean(clear & is_sparse) > 0.2)


def _lies_outside(whitening: Whitening) -> bool:
    """Whether the mean is clearly beyond the span of the atoms, where no source can put it."""
    channels = whitening.channels
    outside = (
        whitening.origin - whitening.dewhitener @ (whitening.whitener @ whitening.origin)
    ) / channels.spread
    limit = max(0.1, _DEVIATIONS / np.sqrt(whitening.n))
    return bool(squared(outside[~channels.flat]).mean() > limit**2)


def is_far_from_zero(whitening: Whitening) -> bool:
    return bool(
        _mean_statistic(whitening) > whitening.k + _DEVIATIONS * np.sqrt(2 * whitening.k) + 10
    )


def _mean_statistic(whitening: Whitening) -> float:
    """About chi-squared with k degrees of freedom, if the samples have mean zero."""
    return float(whitening.n * squared(whitening.whitener @ whitening.origin).sum())
