"""L-ADMM for the volume problem: minimise -log|det P| with the rows of P Q in the unit l1 ball.

With Q Q^H = I, an iteration is

    S <- each row of P Q + U, projected on the ball
    U <- U + P Q - S
    P <- P + step ((S - U) Q^H + P^-H / rho - P)

The second line gives S = P Q + U_old - U, so the third needs only U Q^H, and S is never stored.
The code scales Q to Z = sqrt(n) Q and the ball to radius n, which keeps every entry near 1.
Sun and Huang credit the method to Hu and Huang (NeurIPS 2023).
"""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, single, squared
from minvol.kernels.projection import project_rows
from minvol.prepare.subsample import Subsample
from minvol.runtime.threads import BlockPool

# The penalty rho / n and its balance were tuned on simulations with k from 3 to 64 and p to 0.9.
_FIRST_PENALTY = 30.0
_PENALTY_RANGE = (4.0, 1e6)  # below, log det is not tamed; above, rounding swamps the dual residual
_BALANCE = (10.0, 200.0)  # dual over primal residual, at the first penalty
# A step of 1 / (the share of zeros) is Newton's, and any below 4/3 is stable (He, Ma and Yuan).
_LONGEST_STEP = 1.3
_REFRESH = 1e-3  # a fall in the residuals, after which single precision would begin to show


class LadmmState:
    """P, the multiplier U of the free rows, and the penalty.

    P Z and U Z^H are updated from the changes in P and U, for which single precision serves.
    """

    _move: Array  # of P, since P Z was last updated
    _largest: float  # residual since the last refresh

    def __init__(
        self, data: Subsample, W: Array, free: Array, width: float, pool: BlockPool
    ) -> None:
        self._data, self._pool, self._rows = data, pool, np.flatnonzero(free)
        self._weight = float(data.weights.mean())  # they are all alike
        self._l1 = np.full(len(W), self._weight * data.Z.shape[1])
        self._P = W * (self._l1 / data.l1(W, pool))[:, None]
        self._Y, self._U = np.empty((2, len(self._rows), data.Z.shape[1]), W.dtype)
        self._change = np.empty(self._Y.shape, data.single.dtype)
        self._penalty = _FIRST_PENALTY
        self._thresholds = np.full(len(self._rows), 1 / self._penalty)

        def smoothed_multiplier(at: slice) -> None:
            Y = self._P[self._rows] @ data.Z[:, at]
            self._U[:, at] = Y / (self._penalty * np.sqrt(squared(Y) + width**2))

        pool.over_columns(smoothed_multiplier, data.Z.shape)
        self._refresh()

    def step(self) -> tuple[Array, Array, float, float]:
        """Returns the P that it started from, its l1 norms, and the relative residuals."""
        P, Y, U, change, rows = self._P, self._Y, self._U, self._change, self._rows
        n = Y.shape[1]
        self._multiply(self._move, self._data.single, change)
        sums = self._pool.map(
            lambda at: project_rows(Y[at], U[at], change[at], float(n), self._thresholds[at]),
            self._pool.row_shares(Y.shape),
        )
        l1, gaps, zeros = np.hstack(sums)
        self._l1[rows] = self._weight * l1
        added = self._moment(change, self._data.single)
        self._UZ += added
        pull = adjoint(np.linalg.inv(P))[rows] / self._penalty
        steps = n / np.maximum(zeros, n / _LONGEST_STEP)
        self._P, self._move = P.copy(), single(steps[:, None] * (pull - self._UZ - added))
        self._P[rows] += self._move
        primal = float(np.sqrt(gaps.sum() / n) / np.linalg.norm(P[rows]))
        dual = float(np.linalg.norm(pull - self._UZ) / np.linalg.norm(pull))
        self._largest = max(self._largest, primal, dual)
        if max(primal, dual) < _REFRESH * self._largest:
            self._refresh()
        return P, self._l1, primal, dual

    def balance(self, primal: float, dual: float) -> None:
        """Raise rho while tiny entries wait to leave zero, and lower it while P crawls.

        This is residual balancing (He, Yang and Wang, 2000), with a bias that grows with rho.
        """
        low, high = primal * (self._penalty / _FIRST_PENALTY) ** 0.75 * np.array(_BALANCE)
        factor = 3.0 if dual < low else 0.5 if dual > high else 1
        if factor != 1 and _PENALTY_RANGE[0] <= factor * self._penalty <= _PENALTY_RANGE[1]:
            self._penalty *= factor
            for scaled in (self._U, self._UZ, self._thresholds):
                scaled /= factor

    def small_entries(self) -> Array:
        """For each free row, the size of its small entries, which shrinks without end if exact."""
        k, n = self._data.Z.shape
        moduli = np.abs(self._Y[:, :: max(1, n // (10 * k + 500))])
        moduli = moduli[:, moduli.any(axis=0)]
        if not moduli.size:
            return np.ones(len(moduli))
        beyond_fitting = min(k + moduli.shape[1] // 20, moduli.shape[1] - 1)
        return np.partition(moduli, beyond_fitting, axis=1)[:, beyond_fitting]

    def _refresh(self) -> None:
        """Compute P Z and U Z^H anew, in double precision."""
        self._multiply(self._P[self._rows], self._data.Z, self._Y)
        self._UZ = self._moment(self._U, self._data.Z)
        self._move, self._largest = single(np.zeros_like(self._UZ)), 0.0

    def _multiply(self, rows: Array, Z: Array, out: Array) -> None:
        self._pool.over_columns(lambda at: np.matmul(rows, Z[:, at], out=out[:, at]), Z.shape)

    def _moment(self, M: Array, Z: Array) -> Array:
        total = self._pool.sum_columns(lambda at: M[:, at] @ adjoint(Z[:, at]), Z.shape)
        return np.asarray(total / Z.shape[1])
