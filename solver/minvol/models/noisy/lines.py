"""Atoms as the lines on which samples gather, where one source at a time often dominates.

A sample's direction is drawn from an angular Gaussian (Tyler, 1987) around one of the lines, or
from all directions alike. So close atoms stay apart, and sources may swell and fade together.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, squared, unit_columns, unit_rows
from minvol.runtime.context import Context

FEW_DIRECTIONS = 6  # in more, few samples hold one source alone, and annealing finds every atom
_CANDIDATES = 300
_FIRST_WIDTH, _WIDTHS = 0.002, (1e-6, 0.03)
_FULL_WEIGHT = 0.98  # the quantile of length from which samples count alike
_NEEDED = 5  # nats for each of a line's parameters
_AGREES = 2  # nats for each parameter; chance gives a half


@dataclass(frozen=True, eq=False)
class Directions:
    U: Array  # (r, m), each of length 1
    weights: Array  # (m,): they grow with a sample's length, and sum to the effective count

    @classmethod
    def of(cls, Z: Array) -> Self:
        lengths = np.sqrt(squared(Z).sum(axis=0), dtype=float)
        Z, lengths = Z[:, lengths > 0], lengths[lengths > 0]
        weights = np.minimum(lengths, np.quantile(lengths, _FULL_WEIGHT))
        return cls(Z / lengths, weights * weights.sum() / (weights @ weights))


@dataclass(frozen=True, eq=False)
class Lines:
    atoms: Array  # (r, k), each of length 1
    widths: Array  # (k,): the variance across each line, over that along it
    shares: Array  # (k,): of the samples. The rest lie on no line

    @classmethod
    def strongest(cls, seen: Directions, k: int, context: Context) -> "Lines":
        """The k most likely lines: twice as many are laid through samples, and then thinned."""
        chances = seen.weights / seen.weights.sum()
        drawn = context.rng.choice(len(chances), _CANDIDATES, p=chances)
        widths, shares = np.full((2, _CANDIDATES), [[_FIRST_WIDTH], [0.25 / (k + 1)]])
        lines, chosen = cls(seen.U[:, drawn], widths, shares), []
        parts = (shares[:, None] * lines._densities(seen)[0]).astype(np.float32)
        total = np.full(len(seen.weights), 0.5, np.float32)
        for _ in range(2 * k + 2):
            chosen.append(np.argmax(np.log(total + parts) @ seen.weights.astype(np.float32)))
            total += parts[chosen[-1]]
        lines = cls(lines.atoms[:, chosen], widths[chosen], shares[chosen]).fitted(seen, 15)
        while len(lines.shares) > k:
            context.pulse()
            if context.halted:
                return cls(lines.atoms[:, :k], lines.widths[:k], lines.shares[:k])
            lines = lines._without_weakest(seen).fitted(seen, 4)
        return lines.fitted(seen)

    @classmethod
    def near(cls, A: Array, seen: Directions) -> "Lines":
        k = A.shape[1]
        return cls(unit_columns(A), np.full(k, _FIRST_WIDTH), np.full(k, 0.5 / k)).fitted(seen)

    def fitted(self, seen: Directions, steps: int = 20) -> "Lines":
        """After so many steps of EM."""
        lines = self
        for _ in range(steps):
            densities, along, distances = lines._densities(seen)
            parts = densities * lines.shares[:, None] * (seen.weights / lines._mixed(densities))
            pull, power = parts / distances, squared(along)
            widths = np.vecdot(pull, 1 - power) / np.vecdot(pull, power) / (len(seen.U) - 1)
            atoms = unit_rows((pull * along.conj()) @ seen.U.T).T
            lines = Lines(atoms, np.clip(widths, *_WIDTHS), parts.sum(axis=1) / seen.weights.sum())
        return lines

    def sized(self, Z: Array) -> Array:
        """The atoms, each as long as the samples nearest to it ask, for sources of power 1."""
        power = squared(adjoint(self.atoms) @ Z)
        held = np.bincount(power.argmax(axis=0), power.max(axis=0), len(power)) / power.shape[1]
        return np.asarray(self.atoms * np.sqrt(held + 0.01))

    def are_clear(self, seen: Directions) -> bool:
        """Whether the samples need every one of these lines."""
        fewer = self._without_weakest(seen).fitted(seen)
        return self.likelihood(seen) - fewer.likelihood(seen) > _NEEDED * (len(seen.U) + 1)

    def agree_with(self, A: Array, seen: Directions) -> bool:
        """Whether the atoms A, (r, k), lie on these lines to within chance."""
        atoms = unit_columns(A)
        nearest = np.abs(adjoint(self.atoms) @ atoms).argmax(axis=1)
        loss = self.likelihood(seen) - replace(self, atoms=atoms[:, nearest]).likelihood(seen)
        return bool(loss < _AGREES * (A.size - A.shape[1]))

    def _without_weakest(self, seen: Directions) -> "Lines":
        """A dropped line's share goes to the line most like it, or to no line."""
        densities, k = self._densities(seen)[0], len(self.shares)
        total, parts = self._mixed(densities), densities * self.shares[:, None]
        heirs = np.vstack([densities, np.ones(len(total))])
        likeness = (parts * seen.weights / total**2) @ heirs.T
        np.fill_diagonal(likeness, 0)
        heir = likeness.argmax(axis=1)
        left = np.log(np.abs(total - parts) + self.shares[:, None] * heirs[heir]) @ seen.weights
        shares, kept = np.append(self.shares, 0), np.arange(k) != (j := left.argmax())
        shares[heir[j]] += shares[j]
        return Lines(self.atoms[:, kept], self.widths[kept], shares[:k][kept])

    def likelihood(self, seen: Directions) -> float:
        return float(np.log(self._mixed(self._densities(seen)[0])) @ seen.weights)

    def _mixed(self, densities: Array) -> Array:
        return np.asarray(self.shares @ densities + max(1 - self.shares.sum(), 1e-6))

    def _densities(self, seen: Directions) -> tuple[Array, Array, Array]:
        """Each (k, m): a line's density over the uniform one, and the cosine and distance to it."""
        along, widths = adjoint(self.atoms) @ seen.U, self.widths[:, None]
        distances = 1 - (1 - widths) * np.minimum(squared(along), 1)
        densities = widths / distances ** len(seen.U)
        return densities if along.dtype.kind == "c" else np.sqrt(densities), along, distances
