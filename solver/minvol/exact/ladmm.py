"""The stage that solves the volume problem itself, and when it stops."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.exact.conditions import is_mostly_exact
from minvol.exact.driver import Plan, Stage, run
from minvol.exact.iterate import Iterate
from minvol.exact.ladmm_step import LadmmState
from minvol.exact.problem import Problem
from minvol.exact.search import SCARCE
from minvol.progress import Criterion
from minvol.runtime.context import Context

_CHECK_EVERY = 4
_LEAST_WINDOW = 15
# A fall in the objective, for each atom, that is negligible: outright, beside what fitting the
# sample's own noise gains (about k / n), and beside a row's small entries.
_SETTLED, _SETTLED_FITTING, _SETTLED_SMALL = 1e-5, 2e-3, 2e-3
_NEARLY_ZERO = 1e-4  # of a row's mean modulus
_MOST_RESTARTS = 3
_PATIENCE = 150  # iterations, for an optimum of unknown depth. It may not be sharp at all


@dataclass(frozen=True)
class Ladmm:
    """Solve the volume problem for the free rows, on all samples, and mark those that end exact.

    It has converged when both residuals are below `tol`. Inexact data would take very long to get
    there for no gain, so it also has when the objective has settled: over the last third of the
    iterations it fell by little beside the noise. Either may be short of a sharp optimum, in a
    flat valley or at another minimum. So it starts again wherever `probe` finds a lower objective.
    """

    width: float = 0.03  # of the smoothed problem whose minimum it starts from
    probe: Plan = ()  # looks for exact zeros
    polish: Stage | None = None  # takes rows that end near exact zeros the rest of the way

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        data = problem.all_samples(iterate.whitening, context)
        point, converged = self._minimise(problem, iterate, np.inf, context)
        for _ in range(_MOST_RESTARTS):
            if not converged or not (lower := self._lower(problem, iterate, point, context)):
                break
            again = self._minimise(problem, *lower, context)
            if (fall := point.objective - again[0].objective) > 0:
                point, converged = again
            if fall < _SETTLED:
                break
        criterion = None if iterate.exact_rows else Criterion.VOLUME
        W = data.outward(point.P)
        iterate = replace(iterate, W=W, converged=converged, criterion=criterion)
        if not converged:
            return iterate
        if self.polish and _zero_tolerances(problem, iterate, context, _NEARLY_ZERO).any():
            iterate = self.polish(problem, iterate, context)
        found = _zero_tolerances(problem, iterate, context, min(100 * point.residual, 1e-6))
        return replace(iterate, tolerances=iterate.tolerances + found)

    def _minimise(
        self, problem: Problem, iterate: Iterate, reachable: float, context: Context
    ) -> tuple["_Point", bool]:
        """The last point, and whether it has converged. It does not settle above `reachable`."""
        data = problem.all_samples(iterate.whitening, context)
        best = _Point(data.inward(iterate.W), np.inf, np.inf)
        state = LadmmState(data, best.P, iterate.free, self.width, context.pool)
        settled = max(_SETTLED, _SETTLED_FITTING * len(best.P) / data.Z.shape[1])
        objectives, patience = list[float](), _PATIENCE if reachable == -np.inf else np.inf
        next_balance = next_check = _CHECK_EVERY
        while context.allows("ladmm"):
            P, l1, primal, dual = state.step()
            point = _Point(P, data.record(context, "ladmm", P, l1, primal, dual), max(primal, dual))
            if point.residual < problem.options.tol:
                return point, True
            best = point if point.objective < best.objective else best
            objectives.append(best.objective)
            if (steps := len(objectives)) == next_balance:
                state.balance(primal, dual)
                next_balance += max(_CHECK_EVERY, steps // 16)  # ever less often, or it may cycle
            if steps >= next_check and steps > (window := max(_LEAST_WINDOW, steps // 3)):
                fall = (objectives[-1 - window] - best.objective) / iterate.free.sum()
                next_check = steps + _CHECK_EVERY
                if (
                    fall < settled
                    and (point.objective <= reachable or steps > patience)
                    and fall < np.minimum(_SETTLED_SMALL * state.small_entries(), settled).mean()
                ):
                    return best, True
        return best, False

    def _lower(
        self, problem: Problem, iterate: Iterate, point: "_Point", context: Context
    ) -> tuple[Iterate, float] | None:
        """A start with exact zeros, if the probe finds one that may lead lower, and how low."""
        data = problem.all_samples(iterate.whitening, context)
        found = run(self.probe, problem, replace(iterate, W=data.outward(point.P)), context.aside())
        if found.exact_rows == iterate.exact_rows:
            return None
        W, is_near = data.inward(found.W), point.residual < problem.options.tol
        accuracy = max(found.tolerances.max(), 100 * point.residual * is_near)
        negligible = accuracy if found.is_exact else _SETTLED
        reachable = data.objective(W, data.l1(W, context.pool)) + negligible * len(W)
        is_scarce = iterate.whitening.n < SCARCE * len(W)
        if is_scarce and not found.is_exact and is_mostly_exact(problem, found, context):
            reachable = -np.inf  # the other rows may have too few zeros for the test, yet be sharp
        return (replace(iterate, W=found.W), reachable) if reachable < point.objective else None


class _Point(NamedTuple):
    P: Array
    objective: float
    residual: float


def _zero_tolerances(
    problem: Problem, iterate: Iterate, context: Context, accuracy: float
) -> Array:
    """The tolerances of the free rows that have zeros, when W itself is only this accurate."""
    test = problem.exactness_test(iterate.whitening, context)
    if test is None or iterate.is_exact:
        return np.zeros_like(iterate.tolerances)
    return test.zeros(test.subsample.inward(iterate.W), np.flatnonzero(iterate.free), accuracy)[0]
