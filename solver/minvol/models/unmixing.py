"""The likelihood of a square unmixing W without noise, for any density of the sources.

    maximise  log|det W| - sum_j mean_i loss(y_ji),   Y = W Z

over relative steps W <- (I + E) W. When the sources are independent the curvature falls into 2 x 2
blocks (Ablin, Cardoso and Gramfort, "Faster independent component analysis by preconditioning with
Hessian approximations", 2018).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, gaussian, log_det, squared
from minvol.runtime.threads import BlockPool

BLOCK_ENTRIES = 1 << 17  # of Y: a density's work on them stays in the cache
_LEAST_CURVATURE = 0.02  # it is 0 for two Gaussian sources, whose rotation costs nothing
_CURVATURE_EVERY = 4  # steps. It costs another matrix product, and changes slowly
_LONGEST_STEP = 0.4


class Scored(NamedTuple):
    """A density at some sources Y, (rows, m). For complex Y the loss is half of -log p."""

    density: "Density"  # fitted a little further to Y
    loss: float  # the mean of -log p over the samples, summed over the rows
    score: Array  # the loss's derivative at each entry
    curvature: Callable[[], Array]  # its second derivative there, averaged over directions


class Density(Protocol):
    """What some sources are taken to look like. It may learn from them, but is never changed."""

    def score(self, Y: Array) -> Scored: ...


@dataclass(frozen=True, eq=False)
class View:
    """What a model sees of the samples. With an offset, Z has one more row than W, of ones."""

    Z: Array
    pool: BlockPool
    samples: int  # that Z stands for
    # If given, W metric W^H is held to a unit diagonal. Otherwise the density sets the scales.
    metric: Array | None = None


class Unmixing:
    """A `Point`. `density` is one for all the sources, or those that an earlier point fitted."""

    settled = (0.005, 3)

    def __init__(
        self,
        view: View,
        W: Array,
        density: Density | Sequence[Density],
        curvature: Array | None = None,
        age: int = 0,
    ) -> None:
        (size, m), k, pool = view.Z.shape, len(W), view.pool
        if view.metric is not None:
            W = W / np.sqrt(np.abs(np.vecdot(W, W @ view.metric)))[:, None]
        self.view, self.W, self.k, self.samples, self._age = view, W, k, view.samples, age
        self._square = square = np.vstack([W, np.eye(size)[k:]])
        rows = square.astype(view.Z.dtype)
        Y = np.empty_like(view.Z)
        height = BLOCK_ENTRIES // m + 1
        pool.over_columns(lambda at: np.matmul(rows, view.Z[:, at], out=Y[:, at]), Y.shape)
        blocks = [slice(first, min(first + height, k)) for first in range(0, k, height)]
        densities = density if isinstance(density, Sequence) else [density] * len(blocks)
        scores, bends = np.empty_like(Y[:k]), np.empty((k, m * (curvature is None)), Y.real.dtype)

        def score(number: int) -> tuple[Density, float]:
            scored = densities[number].score(Y[blocks[number]])
            scores[blocks[number]] = scored.score
            if curvature is None:
                bends[blocks[number]] = scored.curvature()
            return scored.density, scored.loss

        def mean(products: Callable[[slice], Array]) -> Array:
            wide = np.result_type(Y, float)
            return np.asarray(pool.sum_columns(lambda at: products(at).astype(wide), Y.shape) / m)

        self.densities, losses = zip(*pool.map(score, range(len(blocks))), strict=True)
        half = 1.0 if Y.dtype.kind == "c" else 0.5
        gaussian_entropy = k * half * np.log(np.e * np.pi / half)
        self.likelihood = float(2 * half * (log_det(W[:, :k]) - sum(losses)) + gaussian_entropy)
        self.gradient = np.eye(k, size) - mean(lambda at: scores[:, at] @ adjoint(Y[:, at]))
        slack = self.gradient.diagonal().real[:, None] * (view.metric is not None)
        if view.metric is not None:
            self.gradient = self.gradient - slack * (W @ view.metric @ adjoint(square))
        if curvature is None:
            curvature = mean(lambda at: bends[:, at] @ squared(Y[:, at]).T).real + slack
        self._curvature = curvature

    def solve(self, gradient: Array) -> Array:
        h, k = self._safe_curvature, self.k
        step, pairs, slope = gradient / h, h[:, :k] * h[:, :k].T, gradient[:, :k]
        step[:, :k] = (h[:, :k].T * slope - adjoint(slope)) / (pairs - 1 + np.eye(k))
        np.fill_diagonal(step, gradient.diagonal().real / (1 + h.diagonal()))
        return np.asarray(step)

    def bounded(self, step: Array) -> Array:
        return step / max(1, np.sqrt(squared(step).sum(axis=1).max()) / _LONGEST_STEP)

    def moved(self, step: Array) -> "Unmixing":
        age, W = self._age + 1, self.W + step @ self._square
        kept = self._curvature if age > _CURVATURE_EVERY and age % _CURVATURE_EVERY else None
        return Unmixing(self.view, W, self.densities, kept, age)

    def errors(self, count: int, rng: np.random.Generator) -> Array:
        """(count, k, k): Gaussian errors of the atoms, W's inverse, as the curvature expects."""
        h, k = self._safe_curvature[:, : self.k], self.k
        coupling, draws = (h * h.T) ** -0.5, gaussian(rng, (count, k, k), self.W)
        even, odd = (draws + adjoint(draws)) / 2, (draws - adjoint(draws)) / 2
        steps = (even / np.sqrt(1 + coupling) + odd / np.sqrt(1 - coupling)) * (1 - np.eye(k))
        return np.asarray(np.linalg.inv(self.W[:, :k]) @ (steps / np.sqrt(h * self.samples)))

    @cached_property
    def _safe_curvature(self) -> Array:
        """h[i, j] is that along E[i, j], raised until each pair's block is positive."""
        h = np.maximum(self._curvature, _LEAST_CURVATURE)
        paired = h[:, : self.k]
        paired *= np.maximum(1, (1 + _LEAST_CURVATURE) / np.sqrt(paired * paired.T))
        return np.asarray(h)
