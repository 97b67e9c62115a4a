"""How far other estimates of A lie from the answer: atom by atom, and source by source."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, lengths
from minvol.kernels.linalg import adjoint, column_dots, row_norms, single, squared
from minvol.model import Model
from minvol.pairing import best_pairs

_UNUSED = 1e-9  # keeps the direction of an atom that no sample uses
_CODED = 2000  # samples, from which the power of a code is estimated
_LEAST_SIGNAL = 0.05  # of a source's power, however much noise the model sees in it


class Distance(NamedTuple):
    """Squares. A refit of half the samples is as far from the answer as the truth is."""

    atoms: Array  # (..., k): between unit atoms
    leaks: Array  # (..., k, k): the share of source j's power that belongs to source i


@dataclass(frozen=True, eq=False)
class Reading:
    """A model, with its sources scaled to unit power on some samples, not counting noise."""

    A: Array  # (d, k)
    W: Array  # (k, d); for more atoms than channels, the filters of least norm
    Y: Array  # (k, m): what W finds in those samples, in single precision

    @classmethod
    def of(cls, model: Model, X: Array, spread: Array) -> "Reading":
        A, W, centred = model.A, model.W, X - model.b[:, None] if model.b.any() else X
        if W is None:
            codes = model.transform(X[:, :: X.shape[1] // _CODED + 1])
            A = A * (row_norms(codes) / np.sqrt(codes.shape[1]) + _UNUSED / X.shape[1])
            W = np.linalg.pinv(A / spread[:, None]) / spread
            return cls(A, W, single(W @ centred))
        Y = W @ centred
        sizes = lengths(Y - Y.mean(axis=1, keepdims=True), 1) / np.sqrt(X.shape[1])
        sizes *= np.sqrt(np.maximum(1 - (row_norms(W * model.noise) / sizes) ** 2, _LEAST_SIGNAL))
        return cls(A * sizes, W / sizes[:, None], single(np.divide(Y, sizes[:, None], out=Y)))

    @property
    def is_wide(self) -> bool:
        return bool(self.A.shape[1] > len(self.A))

    def partners(self, other: Array) -> Array:
        """For each atom, the number of its partner among at least as many `other` atoms."""
        return best_pairs(self.affinities(other))[1]

    def distance(self, other: Array) -> Distance:
        """To these partners of the atoms, (d, k), or to each of a stack of them."""
        atoms, own = _squared_distances(self.A, other), np.eye(len(self.W))
        if self.is_wide:  # no filter isolates a source, so white atoms stand for the sources
            white = _squared_distances(self.W @ self.A, self.W @ other)
            return Distance(atoms, white[..., None] * own)
        return Distance(atoms, self.affinities(other) * (1 - own))

    def affinities(self, other: Array) -> Array:
        """How much each component has in common with each of the `other` atoms, from 0 to 1."""
        mixing = self.W @ other
        if self.is_wide:
            return squared(adjoint(unit_atoms(self.W @ self.A)) @ unit_atoms(mixing))
        return squared(mixing / lengths(mixing, -1)[..., None])


def unit_atoms(A: Array) -> Array:
    A = A / np.abs(A).max(axis=-2, keepdims=True).clip(TINY**2)  # the user's units could overflow
    return np.asarray(A / lengths(A, -2)[..., None, :])


def _squared_distances(A: Array, B: Array) -> Array:
    """Between matching columns, at unit length and the nearest sign or phase."""
    A, B = unit_atoms(A), unit_atoms(B)
    cosines = column_dots(B, A)[..., None, :]
    return np.asarray(squared(A - B * np.where(cosines == 0, 1, np.sign(cosines))).sum(axis=-2))
