"""L-ADMM for the volume problem: minimise -log|det P| with the rows of P Q in the unit l1 ball.

With Q Q^H = I, an iteration is

    S <- each row of P Q + U, projected on the ball
    U <- U + P Q - S
    P <- (S - U) Q^H + P^-H / rho

The second line gives S = P Q + U_old - U, so the third needs only U Q^H, and S is never stored.
The code scales Q to Z = sqrt(n) Q and the ball to radius n, which keeps every entry near 1.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.kernels.projection import project_rows
from minvol.linalg import adjoint, squared
from minvol.monitor import Run
from minvol.view import View

_PENALTY = 20.0  # rho / n
_LEAST_WINDOW = 15


@dataclass(frozen=True)
class Outcome:
    W: Array
    objective: float
    converged: bool
    residual: float


def ladmm(
    view: View, W: Array, free: Array, width: float, tol: float, settled: float, run: Run
) -> Outcome:
    """Iterate on the `free` rows of W, a minimum of the problem smoothed by `width`.

    It has converged when both residuals are below `tol`. Inexact data would take very long to get
    there, so it also has when the objective has fallen by less than `settled` an atom over the last
    third of the iterations, unless the residuals are closing in on an exact answer.
    """
    state = _State(view, W, free, width, run)
    best = Outcome(W, np.inf, False, np.inf)
    objectives: list[float] = []
    residuals: list[float] = []
    while run.monitor.allows("ladmm"):
        P, l1, primal, dual = state.step()
        objective, residual = view.record(run, "ladmm", P, l1, (primal, dual)), max(primal, dual)
        if residual < tol:
            return Outcome(P, objective, True, residual)
        if objective < best.objective:
            best = Outcome(P, objective, False, residual)
        objectives.append(best.objective)
        residuals.append(min([residual, *residuals[-1:]]))
        then = len(objectives) - 1 - max(_LEAST_WINDOW, len(objectives) // 3)
        if (
            then >= 0
            and objectives[then] - best.objective < settled * view.frame.k
            and residuals[-1] > 0.3 * residuals[then]
        ):
            return Outcome(best.W, best.objective, True, best.residual)
    return best


class _State:
    def __init__(self, view: View, W: Array, free: Array, width: float, run: Run) -> None:
        self._Z, self._team, self._rows = view.Z, run.team, np.flatnonzero(free)
        n = view.Z.shape[1]
        self._l1 = run.team.sum_columns(lambda at: np.abs(W @ view.Z[:, at]).sum(1), view.Z.shape)
        self._P = W * (n / self._l1[:, None])
        self._l1[:] = n
        self._Y = np.empty((len(self._rows), n), W.dtype)
        self._U = np.empty_like(self._Y)
        self._thresholds = np.full(len(self._rows), 1 / _PENALTY)

        def smoothed_multiplier(at: slice) -> None:
            Y = self._P[self._rows] @ view.Z[:, at]
            self._U[:, at] = Y / (_PENALTY * np.sqrt(squared(Y) + width**2))

        run.team.over_columns(smoothed_multiplier, view.Z.shape)
        self._UZ = self._multiplier_moment()

    def step(self) -> tuple[Array, Array, float, float]:
        """Returns the P that it started from, its l1 norms, and the relative residuals."""
        P, Z, Y, U, rows = self._P, self._Z, self._Y, self._U, self._rows
        n, moving = Z.shape[1], P[rows]
        self._team.over_columns(lambda at: np.matmul(moving, Z[:, at], out=Y[:, at]), Z.shape)
        sums = self._team.map(
            lambda at: project_rows(Y[at], U[at], float(n), self._thresholds[at]),
            self._team.row_shares(Y.shape),
        )
        self._l1[rows], gaps = np.hstack(sums)
        before, self._UZ = self._UZ, self._multiplier_moment()
        pull = adjoint(np.linalg.inv(P))[rows] / _PENALTY
        self._P = P.copy()
        self._P[rows] += before - 2 * self._UZ + pull
        primal = np.sqrt(gaps.sum() / n) / np.linalg.norm(moving)
        dual = np.linalg.norm(pull - self._UZ) / np.linalg.norm(pull)
        return P, self._l1, float(primal), float(dual)

    def _multiplier_moment(self) -> Array:
        U, Z = self._U, self._Z
        total = self._team.sum_columns(lambda at: U[:, at] @ adjoint(Z[:, at]), Z.shape)
        return np.asarray(total / Z.shape[1])
