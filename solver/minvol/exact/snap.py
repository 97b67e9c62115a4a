"""The snap: turn rows that are nearly sparse into rows that are exactly so.

The entries of a row below a threshold are taken for its zeros, a conjugate-gradient step (Polak and
Ribière) reduces their sum of squares, and the threshold follows them down. A row without exact
zeros loses its small entries as the threshold falls, and is given up. Rows do not interact, so
threads take some each.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.exact.exact_rows import with_exact_rows
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import adjoint, single, unit_rows
from minvol.kernels.smoothing import l1_norms
from minvol.kernels.snapping import ROW, conjugate_directions, step_toward_zero
from minvol.prepare.subsample import Subsample
from minvol.runtime.context import Context

_LEAST_MEAN = 0.4  # the error of a very sparse unit row is no smaller for its mean being so
_LEAST_SHARE = 0.12  # of the entries that were small at first
_MOST_STEPS = 120
_REFITS = 6
_DRIFT = 3e-6  # single precision blurs an entry by a twentieth of this, times the row's moves
_STALLED = 1e-4


@dataclass(frozen=True)
class Snap:
    """Make exact those free rows that are near exact zeros. The others stay as they are."""

    threshold: float = 0.15  # the first, as a share of a source's mean modulus; 0.5 if W is rough
    wide: bool = False  # on as many samples as memory allows, for sources with few zeros

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white = iterate.whitening
        if white.n < 2 * white.k or not (test := problem.exactness_test(white, context, self.wide)):
            return iterate
        data, rows = test.subsample, np.flatnonzero(iterate.free)
        W = data.inward(iterate.W)
        floors = test.floors(W)
        W, reached = _snap(data, W, rows, floors, self.threshold, context)
        tolerances = test.tolerances(W, reached, shortcut=len(reached) == len(rows))
        # A row can stall on the zeros that it shares with one much spikier source.
        if len(stalled := reached[tolerances[reached] == 0]):
            moved = zero_small_entries(data.Z, W, stalled, _STALLED, floors)
            tolerances += test.tolerances(W, moved)
        return with_exact_rows(iterate, test, W, tolerances)


def _snap(
    data: Subsample, W: Array, rows: Array, floors: Array, first: float, context: Context
) -> tuple[Array, Array]:
    """W with unit rows and those of `rows` moved that reach exact zeros, and which those are.

    `floors` is the rounding error of each unit row, and `first` the threshold to start from, as a
    share of a row's mean modulus.
    """
    start = unit_rows(W)
    W, l1 = start.copy(), np.zeros(len(W))
    if len(rows) < data.whitening.k:
        l1 = data.l1(W, context.pool)
    groups = context.pool.map(
        lambda share: _Rows(data, W, l1, rows[share], floors, first),
        context.pool.row_shares((len(rows), data.Z.shape[1])),
    )
    reached = np.zeros(len(W), bool)
    for _ in range(_MOST_STEPS):
        groups = [group for group in groups if len(group.rows)]
        if not groups or not context.allows("refine"):
            break
        steps = context.pool.map(lambda group: group.step(reached), groups)
        spread, move = map(max, zip(*steps, strict=True))
        data.record(context, "refine", W, l1, spread, move)
    return np.where(reached[:, None], unit_rows(W), start), np.flatnonzero(reached)


def zero_small_entries(Z: Array, W: Array, rows: Array, limit: float, floors: Array) -> Array:
    """Zero by least squares the entries of these rows that are below the limit.

    It costs k times a step of the snap, but does not mind how the samples are spread. Only rows
    with more small entries than they can fit are moved, in place. Returns those.
    """
    limits = np.maximum(limit, floors[rows, None])
    promising = np.sum(np.abs(W[rows] @ Z) < limits, axis=1) >= len(W)
    for j in rows[promising]:
        fitted = np.zeros(Z.shape[1], bool)
        for level in np.maximum(limit * 0.1 ** np.arange(_REFITS), floors[j]):
            small = np.abs(W[j] @ Z) < level  # tiny nonzeros drop out as the level falls
            if not np.array_equal(small, fitted):
                samples, fitted = Z[:, small], small
                gram = samples @ adjoint(samples) + np.outer(W[j].conj(), W[j])
                gram += 1e-12 * np.eye(len(W))
                for _ in range(2):
                    W[j] -= np.linalg.solve(gram.T, (W[j] @ samples) @ adjoint(samples))
    return np.asarray(rows[promising])


class _Rows:
    """The rows that one thread is still snapping. It writes their part of W and of l1.

    Only changes are multiplied by Z, so single precision serves, until its blur shows in the zeros.
    """

    def __init__(
        self, data: Subsample, W: Array, l1: Array, rows: Array, floors: Array, first: float
    ) -> None:
        self._data, self._W, self._l1, self.rows = data, W, l1, rows
        self._adjoint, self._anchors = adjoint(data.single), W[rows]
        self._Y, self._moved = self._anchors @ data.Z, 0.0
        self._small = np.empty(self._Y.shape, data.single.dtype)
        self._state = state = np.zeros(len(rows), ROW)
        state["mass"] = l1_norms(self._Y, np.ones(data.Z.shape[1]))
        state["threshold"] = first * np.maximum(state["mass"] / data.Z.shape[1], _LEAST_MEAN)
        state["floor"], state["spread"] = floors[rows], np.inf
        step_toward_zero(self._Y, self._small, data.weights, state)
        self._fewest = np.maximum(
            _LEAST_SHARE * state["count"], np.clip(state["count"].min(), 1, len(W))
        )
        self._gradient = np.zeros_like(self._anchors)
        self._direction = single(self._gradient)

    def step(self, reached: Array) -> tuple[float, float]:
        """Returns the largest spread of a row's small entries, and the largest move."""
        data, small, state = self._data, self._small, self._state
        conjugate_directions(small @ self._adjoint, self._anchors, self._gradient, self._direction)
        np.matmul(self._direction, data.single, out=small)
        step_toward_zero(self._Y, small, data.weights, state)
        moves = state["step"][:, None] * self._direction
        self._W[self.rows] += moves
        self._l1[self.rows] = state["l1"]
        spreads, move = state["spread"].tolist(), float(np.abs(moves).max())
        self._moved += move
        if min(spreads) < _DRIFT * self._moved:
            self._Y, self._moved = np.matmul(self._W[self.rows], data.Z, out=self._Y), 0.0
        ended = state["done"] | (state["count"] < self._fewest)
        if ended.any():
            reached[self.rows[state["done"]]] = True
            self._keep(~ended)
        return max(spreads), move

    def _keep(self, going: Array) -> None:
        self.rows, self._anchors = self.rows[going], self._anchors[going]
        self._Y, self._small = self._Y[going], self._small[going]
        self._gradient, self._direction = self._gradient[going], self._direction[going]
        self._state, self._fewest = self._state[going], self._fewest[going]
