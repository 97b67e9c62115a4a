"""The descent: Picard's algorithm, for any density of the sources.

    minimise  sum_j mean_i loss(y_ji) - log|det W|,   Y = W Z

by L-BFGS over relative updates W <- (I + E) W, preconditioned by the 2 x 2 blocks that the Hessian
has when the sources are independent (Ablin, Cardoso and Gramfort, "Faster independent component
analysis by preconditioning with Hessian approximations", 2018). With the smoothed l1 loss this is
the volume problem, and mean |y| is near 1 at a minimum.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.lbfgs import Lbfgs
from minvol.kernels.linalg import adjoint, log_det, single, squared
from minvol.kernels.smoothing import l1_norms
from minvol.models.densities import Density, SmoothedL1
from minvol.prepare.subsample import Subsample
from minvol.progress import StageName
from minvol.runtime.context import Context

_MOST_STEPS = 200
_BACKTRACKS = 6
_LEAST_CURVATURE = 0.05
_CURVATURE_EVERY = 8  # it costs another matrix product, and changes slowly
_WINDOW = 4
_SETTLED_FITTING = 1e-3  # of k / m, which is what fitting the sample's own noise gains


@dataclass(frozen=True)
class Descend:
    """Move the free rows to a minimum of the smoothed volume problem, at each width in turn."""

    widths: tuple[float, ...]  # as shares of a source's mean modulus
    settled: float  # a width is left when the loss falls by less than this, a row and a step
    on_subsample: bool = False

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        data = problem.subsample(iterate.whitening, context) if self.on_subsample else None
        data = data or problem.all_samples(iterate.whitening, context)
        W = data.inward(iterate.W)
        settled = max(self.settled, _SETTLED_FITTING * len(W) / data.Z.shape[1])
        means = np.abs(W @ data.Z[:, :: data.Z.shape[1] // 4096 + 1]).mean(axis=1)
        W /= np.maximum(means, 1e-3 * np.linalg.norm(W, axis=1))[:, None]
        lowest = iterate.lowest_objective
        # Wide smoothing would undo a start that is known to be good.
        for width in self.widths[-1:] if iterate.resumed else self.widths:
            if context.allows("warm_start"):
                W, l1 = Picard(data, iterate.free, SmoothedL1(width), context).minimise(W, settled)
                if data.is_whole:
                    lowest = min(lowest, data.objective(W, l1))
        return replace(iterate, W=data.outward(W), lowest_objective=lowest)


@dataclass(frozen=True)
class _Point:
    W: Array
    loss: float
    gradient: Array
    l1: Array


@dataclass(frozen=True)
class Picard:
    """The loss of the `free` rows of a W that applies to `data`, and its minimisation."""

    data: Subsample
    free: Array
    density: Density
    context: Context
    stage: StageName = "warm_start"  # as the trace names its steps

    def minimise(self, W: Array, settled: float) -> tuple[Array, Array]:
        """W once the loss falls by less than `settled` a row and a step, and its rows' l1 norms."""
        point = self._evaluate(W)
        memory, losses = Lbfgs(), [point.loss]
        for step in range(_MOST_STEPS):
            if step % _CURVATURE_EVERY == 0:
                precondition = partial(self._precondition, h=self._curvature(point.W))
            found = self._search(point, memory.direction(-point.gradient, precondition))
            if found is None:
                if not memory:
                    break
                memory = Lbfgs()
                continue
            move, moved = found
            memory.remember(move, moved.gradient - point.gradient)
            point = moved
            losses.append(point.loss)
            slope = float(np.abs(point.gradient).max())
            self.data.record(self.context, self.stage, point.W, point.l1, 0.0, slope)
            recent = losses[-_WINDOW:]
            fall = (recent[0] - recent[-1]) / (len(recent) - 1)
            if fall < settled * self.free.sum() or not self.context.allows(self.stage):
                break
        return point.W, point.l1

    def _evaluate(self, W: Array) -> _Point:
        Z, rows = self.data.single, single(W)

        def moments(at: slice) -> Array:
            Y = rows @ Z[:, at]
            score, loss, _ = self.density.score(Y)
            return np.column_stack([score @ adjoint(Y), loss, l1_norms(Y, self.data.weights[at])])

        totals, m = self.context.pool.sum_columns(moments, Z.shape), Z.shape[1]
        loss, l1 = totals[:, -2:].T.real
        gradient = (totals[:, :-2] / m - np.eye(len(W))) * self.free[:, None]
        return _Point(W, loss[self.free].sum() / m - log_det(W), gradient, l1)

    def _curvature(self, W: Array) -> Array:
        """h[i, j], the loss's second derivative along E[i, j], made safe for `_precondition`."""
        Z, rows = self.data.single, single(W)

        def moments(at: slice) -> Array:
            Y = rows @ Z[:, at]
            return np.asarray(self.density.curvature(Y) @ squared(Y).T, dtype=float)

        h = self.context.pool.sum_columns(moments, Z.shape) / Z.shape[1]
        diagonal = h.diagonal().copy()
        lowest = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2
        h += np.maximum(0, _LEAST_CURVATURE - lowest) * np.outer(self.free, self.free)
        np.fill_diagonal(h, diagonal)
        h[~self.free] = 1e12  # a fixed row is one that costs too much to move
        return np.asarray(np.maximum(h, _LEAST_CURVATURE))

    def _precondition(self, gradient: Array, h: Array) -> Array:
        """Solve the 2 x 2 blocks in which the determinant pairs E[i, j] with E[j, i]."""
        determinants = h * h.T - 1
        np.fill_diagonal(determinants, 1)
        solved = (h.T * gradient - adjoint(gradient)) / determinants
        np.fill_diagonal(solved, gradient.diagonal() / (1 + h.diagonal()))
        return np.asarray(solved * self.free[:, None])

    def _search(self, point: _Point, direction: Array) -> tuple[Array, _Point] | None:
        move = direction / max(1.0, 2 * float(np.abs(direction).max()))
        for _ in range(_BACKTRACKS):
            moved = self._evaluate(point.W + move @ point.W)
            if moved.loss < point.loss:
                return move, moved
            move = move * 0.4
        return None
