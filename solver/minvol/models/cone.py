"""The smallest cone that holds some noisy points, as a likelihood.

Each point is scaled to the same size, and its coordinates in the cone have a one-sided law: exactly
0, or exponential, and then blurred by that point's own noise. So a negative entry costs 1 / width
times as much as a positive one. Without noise this is the least volume of Fu, Huang and
Sidiropoulos ("On identifiability of nonnegative matrix factorization", 2018).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import inverse, inverse_cholesky, single
from minvol.models.starts import successive_projection
from minvol.models.unmixing import BLOCK_ENTRIES, Scored, Unmixing

MOST_ENTRIES = BLOCK_ENTRIES  # of Z, so that `OneSided` is given all the rows at once
REACHED = 0.75  # a `reach_of` from which points truly come up to the faces
# Widths, in units of a source's mean. The faces are sharpened in these steps, down to the noise.
_BLURS = (0.2, 0.1, 0.05, 0.025, 0.012, 0.005, 0.002)
_WIDEST = 0.4
_LOGISTIC = 0.55  # the width of the logistic law that has a standard deviation of 1
_DIMMEST = 8  # times its noise. A point under this has no direction to speak of
_ENOUGH = 2000  # points, to tell each row's noise by
_PRIOR = 5  # channels' worth of belief that a point's noise is the usual


@dataclass(frozen=True, eq=False)
class OneSided:
    """A `Density`: width * softplus(y / width) is exponential, of mean `width` or of mean 1."""

    widths: Array  # (k, m)
    zeros: float  # the chance of the first, which is the logistic law around 0

    def score(self, Y: Array) -> Scored:
        w, u = self.widths, Y / self.widths
        soft, chance, is_zero = self._parts(u)
        rising, rate = np.exp(u - soft), w + is_zero * (1 - w)
        loss = ((1 + w) * soft - u - np.log(chance)).mean(axis=1, dtype=float).sum()
        score = (rising * (1 + rate) - 1) / w
        return Scored(self, float(loss), score, lambda: rising * (1 - rising) * (1 + rate) / w**2)

    def shares_of_zeros(self, Y: Array) -> Array:
        return np.asarray(self._parts(Y / self.widths)[2].mean(axis=1, dtype=float))

    def _parts(self, u: Array) -> tuple[Array, Array, Array]:
        soft = np.maximum(u, 0) + np.log1p(np.exp(-np.minimum(np.abs(u), 40)))
        spike = self.zeros / self.widths * np.exp(np.maximum((self.widths - 1) * soft, -40))
        chance = spike + (1 - self.zeros)
        return soft, chance, spike / chance


def strongest(X: Array, k: int) -> tuple[Array, Array]:
    """X's first k left singular vectors, and all its squared singular values, falling."""
    is_wide = len(X) <= X.shape[1]
    powers, vectors = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    U = vectors[:, : -k - 1 : -1]
    return U if is_wide else np.linalg.qr(X @ U)[0], np.maximum(powers[::-1], 0)


def misfits(X: Array, U: Array) -> Array:
    """The length of each column's part beyond U's span, drawn toward the usual one."""
    spare, power = len(U) - U.shape[1], np.vecdot(X.T, X.T)
    left = np.maximum(power - ((U.T @ X) ** 2).sum(axis=0), 1e-14 * power.max())
    return np.asarray(np.sqrt((spare * left + _PRIOR * np.median(left)) / (spare + _PRIOR)))


@dataclass(frozen=True, eq=False)
class Points:
    """The columns of a matrix that have a direction, at equal size, in k white coordinates."""

    Z: Array
    back: Array  # (d, k): from those coordinates to the matrix's
    gains: Array  # (k, k): what noise of size 1 in the scaled rows becomes in Z
    noise: Array  # (m,), of each point. Without spare rows to show it, only up to a factor
    is_noise_known: bool

    @classmethod
    def of(cls, X: Array, k: int) -> Self:
        (d, n), levels = X.shape, np.abs(X).mean(axis=1, keepdims=True)
        scales = np.sqrt(levels + 0.05 * levels.mean())  # as for counts (Keenan and Kotula, 2004)
        step = n // max(_ENOUGH, 50 * k) + 1
        some = X[:, ::step] / scales
        U = strongest(some, k)[0]
        weights = 1 / misfits(X := X / scales, U)
        if is_known := min(d, n) > k:
            left = ((some - U @ (U.T @ some)) ** 2 @ weights[::step] ** 2)[:, None] + 1e-6
            left /= np.maximum(1 - (U**2).sum(axis=1, keepdims=True), 0.1)
            left = np.sqrt(left / np.median(left) + 0.3 + _PRIOR / (d - k))
            X /= left
            scales *= left
        U, powers = strongest(X * weights, k)
        Y = U.T @ X
        sizes = (middle := Y @ weights) @ Y / np.linalg.norm(middle)
        noise = np.full(n, np.quantile(sizes[sizes > 0], 0.75))
        least = noise * (0.01 if is_known else 0.2)
        if is_known:
            # Materials that vary disturb the kept directions as much as the first that is dropped.
            first = powers[k] / max(powers[k:].sum(), 1e-300) / (1 + np.sqrt(d / n)) ** 2
            noise = misfits(X, U) * np.sqrt(max(first, 1 / (d - k)))
            least = np.maximum(least, _DIMMEST * noise)
        clarity = sizes / least  # under loud noise, the clearest quarter has to do
        kept = clarity > np.clip(0.99 * np.sort(clarity)[-min(n, max(n // 4, 10 * k))], 0.1, 1)
        Y = Y[:, kept] / sizes[kept]
        gains = inverse_cholesky(Y @ Y.T / Y.shape[1])
        Z = (gains @ Y).astype(np.float32)
        return cls(Z, scales * U @ inverse(gains), gains, noise[kept] / sizes[kept], is_known)

    def corners(self) -> Array:
        """The purest of the clearer points."""
        clearer = self.Z * (self.noise <= np.quantile(self.noise, 0.7))
        return np.asarray(self.Z[:, successive_projection(clearer)], float)

    def widths(self, W: Array, blur: float) -> Array:
        noise = _LOGISTIC * np.linalg.norm(W @ self.gains, axis=1, keepdims=True) * self.noise
        variances = blur**2 + noise**2 if self.is_noise_known else (blur * self.noise) ** 2
        return np.asarray((1 / variances + _WIDEST**-2) ** -0.5, np.float32)


@dataclass(frozen=True, eq=False)
class Cone:
    points: Points
    at: Unmixing
    law: OneSided

    @classmethod
    def around(
        cls, points: Points, corners: Array, climb: Callable[[Array, OneSided], Unmixing]
    ) -> Self:
        W = np.linalg.inv(corners)
        W /= np.abs(W @ points.Z).mean(axis=1, keepdims=True)
        best, zeros = None, 0.2 if points.is_noise_known else 0.4
        for blur in _BLURS:
            widths, Y = points.widths(W, blur), single(W @ points.Z)
            for _ in range(2 if best else 0):
                law = OneSided(widths, min(max(zeros, 0.02), 0.95))
                zeros = float(law.shares_of_zeros(Y).mean())
            at = climb(W, law := OneSided(widths, zeros))
            if best and at.likelihood < best.at.likelihood and not points.is_noise_known:
                break  # this is less than the noise
            best, W = cls(points, at, law), at.W
        assert best
        return best

    @property
    def atoms(self) -> Array:
        return np.asarray(self.points.back @ np.linalg.inv(self.at.W))

    @cached_property
    def shares(self) -> Array:
        """(k, m): each point's coordinates, scaled to sum to 1."""
        return np.asarray(self._sources / np.abs(self._sources).sum(axis=0))

    @cached_property
    def _sources(self) -> Array:
        return np.asarray(self.at.W @ self.points.Z)

    @cached_property
    def on_faces(self) -> Array:
        """The share of the points on each face, rising."""
        return np.sort(self.law.shares_of_zeros(single(self._sources)))

    @property
    def zeros(self) -> float:
        """The least of those, less the k - 1 points that any fitted face has."""
        return float(self.on_faces[0] - (len(self.on_faces) - 1) / distinct(self.points.Z))

    @cached_property
    def reach(self) -> float:
        return reach_of(self.shares)


def reach_of(shares: Array) -> float:
    """The points near the emptiest face, over those that an even spread would put there."""
    k = len(shares)
    return float(np.mean(shares < 0.2 / k, axis=1).min() / (1 - (1 - 0.2 / k) ** (k - 1)))


def distinct(Z: Array) -> float:
    """How many of these white points count. Those that run along a smooth curve are as a few."""
    return float(min(Z.shape[1], (np.diff(Z) ** 2).sum() / (len(Z) - 1) + 1))
