"""The samples that a stage works on, in white coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import log_det, single
from minvol.kernels.smoothing import l1_norms
from minvol.prepare.whitening import Whitening
from minvol.progress import StageName
from minvol.runtime.context import Context
from minvol.runtime.threads import BlockPool


@dataclass(frozen=True, eq=False)
class Subsample:
    """Z = basis (the whitening's coordinates) diag(shrink) is white: Z Z^H = m I."""

    whitening: Whitening
    Z: Array
    basis: Array
    weights: Array  # |y| @ weights estimates a row's l1 norm on all of X
    shrink: Array
    sizes: Array  # what each sample's rounding error is proportional to
    is_whole: bool

    @cached_property
    def single(self) -> Array:
        return single(self.Z)

    def inward(self, W: Array) -> Array:
        """A W of the whitening as it applies to Z."""
        return np.asarray(np.linalg.solve(self.basis.T, W.T).T.copy())

    def outward(self, W: Array) -> Array:
        outer = np.asarray(W @ self.basis)
        outer[self.whitening.k :] = np.eye(self.whitening.size)[self.whitening.k :]
        return outer

    def l1(self, W: Array, pool: BlockPool) -> Array:
        """The l1 norms on all of X of the rows of a W that applies to Z."""
        Z, weights = self.Z, self.weights
        return pool.sum_columns(lambda at: l1_norms(W @ Z[:, at], weights[at]), Z.shape)

    def objective(self, W: Array, l1: Array) -> float:
        """`Whitening.objective`, for a W that applies to Z and whose rows have these l1 norms."""
        k, objective = self.whitening.k, self.whitening.objective(W, l1) - self._log_det_basis
        if self.whitening.has_offset:
            objective += float(np.log(abs(W[k] @ self.basis[:, k])))
        return objective

    def record(
        self, context: Context, stage: StageName, W: Array, l1: Array, *residuals: float
    ) -> float:
        """`Context.record`, with the objective, which it returns, and the checkpoint of this W."""
        objective, W, (primal, dual) = self.objective(W, l1), W.copy(), residuals or (0.0, 0.0)
        context.record(
            stage, objective, (primal, dual), lambda: self.whitening.dictionary(self.outward(W))
        )
        return objective

    @cached_property
    def _log_det_basis(self) -> float:
        return log_det(self.basis)
