"""The search for exact zeros that the volume problem does not lead to.

With many nonzeros or few samples the true A is not even a local minimum of the volume. A round
anneals the loss sum log(|y|^2 + width^2), which prizes zeros far more than l1 does, by reweighted
least squares. Rows that come out exact are kept; the others are shaken and tried again.
"""

import numpy as np

from minvol.arrays import Array
from minvol.exactness import Judge
from minvol.kernels.reweighting import reweight, solve_rows
from minvol.linalg import adjoint, gaussian, unit_rows
from minvol.monitor import Run

_WIDTHS = np.concatenate([np.geomspace(0.5, 0.02, 30), np.geomspace(4e-3, 1e-6, 6)])
_SHAKE = 0.7
_FRUITLESS_WORK = 3e9
_PATIENCE_WORK = 2e10


def step_work(Z: Array, rows: int) -> float:
    """The multiplications of one step, with an allowance for what a step costs at any size."""
    k, m = Z.shape
    return float(rows * (k * k * m / 2 + 3 * k**3 + 20 * m) + 5 * k * k * m / 2 + 3e5)


def search(judge: Judge, W: Array, units: Array, run: Run) -> tuple[Array, Array]:
    """W with more exact rows if they can be found, and `Judge.units` for all of them."""
    view, k = judge.view, judge.view.frame.k
    annealer = _Annealer(view.Z)
    W, units = unit_rows(W), units.copy()
    idle, trial = 0.0, W.copy()
    rounds = 0
    while len(free := np.flatnonzero(units[:k] == 0)) and run.monitor.allows("refine"):
        if idle > (_PATIENCE_WORK if units.any() else _FRUITLESS_WORK):
            break
        if rounds:
            trial[free] += _SHAKE / np.sqrt(len(W)) * gaussian(run.rng, (len(free), len(W)), W)
        rounds += 1
        trial = annealer.anneal(unit_rows(trial), free)
        idle += len(_WIDTHS) * step_work(view.Z, len(free))
        refit(judge, trial, free)
        found = judge.units(trial, free)
        if found.any():
            units += found
            W, idle = trial.copy(), 0.0
        view.record(run, "refine", trial, view.l1(trial), (0.0, 0.0))
    return W, units


def refit(judge: Judge, W: Array, rows: Array) -> None:
    """Give each of these rows that has more small entries than it can fit their exact normal."""
    Z = judge.view.Z
    limits = np.maximum(1e-5, judge.floors(W)[rows])
    for j, small in zip(rows, np.abs(W[rows] @ Z) < limits[:, None], strict=True):
        if small.sum() >= len(W):
            samples = Z[:, small]
            gram = samples @ adjoint(samples)
            gram += np.outer(W[j].conj(), W[j]) + 1e-12 * np.eye(len(W))
            for _ in range(2):
                W[j] -= np.linalg.solve(gram.T, (W[j] @ samples) @ adjoint(samples))
    W[rows] = unit_rows(W[rows])


class _Annealer:
    def __init__(self, Z: Array) -> None:
        self._Z = Z
        # With every sample's outer product at hand, all rows' covariances are one matrix product.
        lower, upper = np.tril_indices(len(Z))
        self._products = np.ascontiguousarray((Z[lower] * Z[upper].conj()).T).view(float)

    def anneal(self, W: Array, rows: Array) -> Array:
        atoms = np.linalg.inv(W).T.copy()
        weights = np.empty((len(rows), self._Z.shape[1]))
        for width in _WIDTHS:
            reweight(W[rows] @ self._Z, width, weights)
            solve_rows((weights @ self._products).view(W.dtype), rows, W, atoms)
        return W
