"""How far other estimates of A lie from the answer: atom by atom, and source by source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, lengths
from minvol.kernels.linalg import adjoint, row_norms, squared, unit_rows
from minvol.model import Model

_UNUSED = 1e-9  # keeps the direction of an atom that no sample uses
_CODED = 2000  # samples, from which the power of a code is estimated
_LEAST_SIGNAL = 0.05  # of a source's power, however much noise the model sees in it


@dataclass(frozen=True, eq=False)
class Distance:
    """Mean squares. A replicate of the fit on half the samples is as far from it as the truth."""

    atoms: Array  # (k,): of the distance between unit atoms
    # (k, k + 1): the share of source j's power that belongs to source i. The last is any new one.
    leaks: Array


@dataclass(frozen=True, eq=False)
class Reading:
    """A model, with its sources scaled to unit power on some samples, not counting noise."""

    A: Array  # (d, k)
    W: Array  # (k, d); for more atoms than channels, the filters of least norm
    b: Array
    noise: Array  # (d,)

    @classmethod
    def of(cls, model: Model, X: Array, spread: Array) -> "Reading":
        A, W = model.A, model.W
        if W is None:
            some = X[:, :: X.shape[1] // _CODED + 1]
            A = A * (
                row_norms(model.transform(some)) / np.sqrt(some.shape[1]) + _UNUSED / X.shape[1]
            )
            return cls(A, np.linalg.pinv(A / spread[:, None]) / spread, model.b, model.noise)
        Y = W @ (X - model.b[:, None])
        sizes = lengths(Y - Y.mean(axis=1, keepdims=True), 1) / np.sqrt(X.shape[1])
        sizes *= np.sqrt(np.maximum(1 - (row_norms(W * model.noise) / sizes) ** 2, _LEAST_SIGNAL))
        return cls(A * sizes, W / sizes[:, None], model.b, model.noise)

    @property
    def is_wide(self) -> bool:
        return bool(self.A.shape[1] > len(self.A))

    def sources(self, X: Array) -> Array:
        return np.asarray(self.W @ (X - self.b[:, None]))

    def partners(self, other: Array) -> tuple[Array, Array]:
        """Which atoms have a partner among the `other` atoms, and the partners' numbers."""
        from scipy.optimize import linear_sum_assignment  # slow to import

        mine, theirs = linear_sum_assignment(self.affinities(other), maximize=True)
        return mine, theirs

    def distance(self, other: Array, is_matched: bool = False) -> Distance:
        """To the atoms of another reading. An atom without a partner is as far as can be."""
        k = self.A.shape[1]
        mine, theirs = (np.arange(k),) * 2 if is_matched else self.partners(other)
        atoms, leaks = np.full(k, 2.0), np.zeros((k, k + 1))
        atoms[mine] = _squared_distances(self.A[:, mine], other[:, theirs])
        if self.is_wide:  # no filter isolates a source, so white atoms stand for the sources
            leaks[:, k] = 1
            leaks[mine, k] = _squared_distances(self.white[:, mine], self.W @ other[:, theirs])
            return Distance(atoms, leaks)
        shares = self.affinities(other)
        leaks[:, mine] = shares[:, theirs]
        leaks[:, k] = np.maximum(1 - leaks.sum(axis=1), 0)
        np.fill_diagonal(leaks, 0)
        return Distance(atoms, leaks)

    @cached_property
    def white(self) -> Array:
        """(k, k): the atoms in coordinates in which the channels are about white."""
        return np.asarray(self.W @ self.A)

    def affinities(self, other: Array) -> Array:
        """How much each component has in common with each of the `other` atoms, from 0 to 1."""
        mixing = self.W @ other
        if self.is_wide:
            return squared(unit_rows(adjoint(self.white)) @ (mixing / lengths(mixing, 0)))
        return squared(mixing / lengths(mixing, 1)[:, None])


def mean_distance(distances: list[Distance]) -> Distance:
    atoms, leaks = [d.atoms for d in distances], [d.leaks for d in distances]
    return Distance(np.mean(atoms, axis=0), np.mean(leaks, axis=0))


def unit_atoms(A: Array) -> Array:
    A = A / np.maximum(np.abs(A).max(axis=0), TINY**2)  # squaring the user's units could overflow
    return np.asarray(A / lengths(A, 0))


def _squared_distances(A: Array, B: Array) -> Array:
    """Between matching columns, at unit length and the nearest sign or phase."""
    A, B = unit_atoms(A), unit_atoms(B)
    cosines = np.vecdot(B.T, A.T)
    return np.asarray(squared(A - B * np.where(cosines == 0, 1, np.sign(cosines))).sum(axis=0))
