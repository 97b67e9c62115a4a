"""Sums over all samples of S, in one pass, and samples drawn from it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import lengths, spread
from minvol.kernels.linalg import adjoint
from minvol.kernels.zeros import signs_and_norms
from minvol.prepare.columns import Columns
from minvol.progress import ProgressScope

_BLOCK_ENTRIES = 1 << 16  # a block and its products stay in the cache
_KEPT_PER_SOURCE = 32


def blocks(S: Columns, progress: ProgressScope | None = None, rows: int = 0) -> Iterator[Array]:
    """S a few samples at a time, until a stop is asked for. `rows` is the height of any product."""
    k, n = S.shape
    width = max(256, _BLOCK_ENTRIES // max(k, rows))
    for start in range(0, n, width):
        if progress is not None and progress.report(start / n):
            return
        yield S.read(slice(start, start + width))


@dataclass(frozen=True, eq=False)
class Totals:
    """Of a k x n S whose rows have l1 norm 1."""

    S: Columns
    zeros: Array  # (k,): how many entries of each row are exactly 0
    gram: Array  # (k, k): the sum of s s^H / |s| over the samples
    known_subgradients: Array | None

    def subgradients(self, progress: ProgressScope) -> Array:
        """Row j is q_j: along e_j + h, the nonzeros of s_j lower the l1 norm by Re(q_j^H h)."""
        if self.known_subgradients is not None:
            return self.known_subgradients
        total = np.zeros_like(self.gram)
        for block in blocks(self.S, progress):
            signs_and_norms(block, signs := np.empty_like(block))
            total -= signs @ adjoint(block)
        np.fill_diagonal(total, 0)
        return total

    def draw(self, most: int, rng: np.random.Generator) -> Array:
        """The ascending numbers of about `most` random samples, with some of each rare source."""
        n = self.S.shape[1]
        if n <= most:
            return np.arange(n)
        chosen, nonzeros = [rng.choice(n, most, replace=False, shuffle=False)], n - self.zeros
        rare, start = np.flatnonzero(nonzeros * most < _KEPT_PER_SOURCE * n), 0
        for block in blocks(self.S) if len(rare) else ():
            for j in rare:
                active = np.flatnonzero(block[j])
                share = -(-_KEPT_PER_SOURCE * len(active) // max(nonzeros[j], 1))
                chosen.append(start + spread(active, share))
            start += block.shape[1]
        return np.unique(np.concatenate(chosen))


def add_up(S: Columns, progress: ProgressScope, subgradients: Array | None = None) -> Totals:
    """The sums are partial if a stop was asked for."""
    k = S.shape[0]
    zeros, gram = np.zeros(k, int), np.zeros((k, k), S.read(slice(1)).dtype)
    for block in blocks(S, progress):
        if not block.all():
            zeros += (block == 0).sum(axis=1)
        block *= lengths(block, 0) ** -0.5
        gram += block @ adjoint(block)
    return Totals(S, zeros, gram, subgradients)
