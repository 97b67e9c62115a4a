"""The posterior of the sources, by expectation propagation with one variance for each source.

Each source's law is stood in for by a Gaussian site, of mean M and variance v. Under the others'
sites, the cavity value R is that source plus Gaussian noise, so its own law acts on R entry by
entry. The method is Opper and Winther's (2005), and the vector AMP of Rangan, Schniter and
Fletcher (2019).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis, Table
from minvol.inference.estimate import Moments
from minvol.inference.mixture import Scores
from minvol.kernels.linalg import (
    adjoint,
    column_dots,
    identity,
    inverse_cholesky,
    log_product,
    squared,
    unit_rows,
)

_STABLE = 1.2  # the most that damping times overshoot may be; sweeps diverge from 2


@dataclass(frozen=True, eq=False)
class Cavity:
    """R = M + filters (z - b - A M) is each source plus noise of variance tau."""

    A: Array
    v: Array
    root: Array  # root^H root is K, the inverse covariance of z - b - A M
    filters: Array
    tau: Array

    @classmethod
    def of(cls, A: Array, noise: Array, v: Array) -> Self:
        """For atoms (r, k), a covariance of noise (r, r) and the sites' variances (k,)."""
        covariance = noise + (A * v) @ adjoint(A)
        covariance += 1e-14 * covariance.trace().real * identity(len(A))  # its own rounding
        root = inverse_cholesky(covariance)
        seen = root @ A
        filters = adjoint(seen / squared(seen).sum(axis=0)) @ root
        leaks = squared(filters @ A - identity(len(v))) @ v
        tau = leaks + np.abs(np.vecdot(filters, filters @ noise)) + 1e-300
        return cls(A, v, root, filters, tau)

    @property
    def overshoot(self) -> float:
        """How many times over the sources, each by itself, explain the same part of a sample."""
        seen = unit_rows((self.root @ self.A).T)
        gram = adjoint(seen) @ seen
        for _ in range(3):  # its largest eigenvalue, from above
            gram = gram @ gram
        return float(np.vdot(gram, gram).real ** (1 / 16))

    def next_sites(
        self,
        axis: Axis,
        scores: Array,
        information: Array,
        power: Array,
        damping: float,
        dtype: np.dtype[Any],
    ) -> tuple[Table, Array, Array]:
        """A table, shares and variances: the next sites have means `table.plus(R, M, shares)`."""
        J = np.minimum(np.maximum(information, 0.25 / (power + self.tau)), 0.999 / self.tau)
        damping = min(damping, _STABLE / self.overshoot)
        precision = damping / (1 / J - self.tau)
        # Damping the precisions keeps one poor site from spoiling the others.
        v = 1 / (precision + (1 - damping) / self.v)
        means = (precision * v)[:, None] * (axis.knots - scores / J[:, None])
        return axis.function(means, dtype), 1 - precision * v, v

    def gram(self, residual: Array, M: Array) -> Array:
        """Of M and the residual z - b - A M, whitened so that single precision is enough."""
        return gram(self.root.astype(M.dtype) @ residual, M)

    def moments(self, gram: Array, scores: Scores) -> Moments:
        """From the mean of `gram`. The likelihood is the expectation-consistent estimate."""
        r, root, spread, half = len(self.A), self.root, self.v + self.tau, _half(gram)
        DD, DM, MM, seen = gram[:r, :r], gram[:r, r:], gram[r:, r:], root @ self.A
        pull = np.column_stack([seen * self.v, np.zeros(r)])  # S = M + pull^H D
        DS = DM + DD @ pull
        joint = 2 * log_product(root.diagonal()) + r - DD.trace().real
        moved = column_dots(seen, DD @ seen).real * spread  # |R - M|^2 / (v + tau)
        # At the fixed point `moved` is 1. Far above, it would make a poor estimate look likely.
        moved = np.minimum(moved, 1) + np.log(np.maximum(moved, 1))
        apart = np.sum(np.log(np.pi * spread / half + 1e-300) + moved)
        return Moments(
            likelihood=float(scores.log_density.sum() + half * (joint + apart)),
            ES=adjoint(root) @ DS,
            expected=adjoint(root) @ pull,
            EE=adjoint(root) @ DD @ root,
            SS=MM + adjoint(DM) @ pull + adjoint(pull) @ DS,
            K=adjoint(root) @ root,
            negentropy=scores.negentropy,
            tau=self.tau,
        )


def gram(upper: Array, lower: Array) -> Array:
    """Of these rows and a last row of ones, in double precision."""
    stacked = np.concatenate([upper, lower, np.ones((1, upper.shape[1]), upper.dtype)])
    return np.asarray(stacked @ adjoint(stacked), np.result_type(upper, np.float64))


def _half(like: Array) -> float:
    """The factor in a Gaussian's exponent: a half if real, and 1 if circular."""
    return 1.0 if like.dtype.kind == "c" else 0.5
