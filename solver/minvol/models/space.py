"""The white coordinates in which the likelihood is climbed, and the way to and from X's units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Noise
from minvol.kernels.linalg import adjoint, row_norms
from minvol.model import Model
from minvol.prepare.rank import duplicates
from minvol.prepare.whitening import Whitening


@dataclass(frozen=True, eq=False)
class Space:
    """Z = whitener (X - origin) has r rows, and Z Z^H = n I."""

    whitener: Array  # (r, d)
    dewhitener: Array  # (d, r)
    origin: Array
    spread: Array  # of each channel; noise is measured against it
    live: Array  # the channels that are neither flat nor copies
    copies: tuple[tuple[int, int], ...] = ()  # of channels, whose noise they share

    @classmethod
    def of(cls, white: Whitening) -> Self:
        channels, whitener, live = white.channels, white.whitener.copy(), ~white.channels.flat
        copies = duplicates(channels) if white.full_rank < live.sum() else []
        spread = channels.spread
        for copy, original in copies:
            phase = np.vdot(channels.factor[original], channels.factor[copy])
            whitener[:, original] += whitener[:, copy] * (phase * spread[copy] / spread[original])
            whitener[:, copy], live[copy] = 0, False
        return cls(whitener, white.dewhitener, white.origin, spread, live, tuple(copies))

    @property
    def loadings(self) -> Array:
        """(r, live channels): where noise on each channel goes."""
        return np.asarray((self.whitener * self.spread)[:, self.live])

    def coordinates(self, samples: Array) -> Array:
        return np.asarray(self.whitener @ (samples - self.origin[:, None]))

    def turned(self, basis: Array) -> Self:
        """The coordinates along these orthonormal columns, which may be fewer than r."""
        return replace(
            self, whitener=adjoint(basis) @ self.whitener, dewhitener=self.dewhitener @ basis
        )

    def estimate(self, model: Model, has_offset: bool) -> Estimate:
        """The model's atoms and offset in these coordinates, with no noise and no laws."""
        A = self.whitener @ (model.A / np.abs(model.A).max(axis=0))
        A /= np.abs(A).max(axis=0)  # squares of the user's units may not fit float64
        b = self.whitener @ (model.b - self.origin) if has_offset else np.zeros(len(A), A.dtype)
        return Estimate(A * _source_sizes(A), b, has_offset, None)

    def even_noise(self) -> Noise:
        """A first shape for the noise: on each channel, as large as its spread."""
        return Noise(self.loadings, np.ones(self.live.sum()))

    def noise(self, deviations: Array, is_learned: bool) -> Noise:
        """Of these standard deviations, in X's units."""
        variances = (deviations / self.spread)[self.live] ** 2
        return Noise(self.loadings, np.maximum(variances, 1e-12 * variances.max()), is_learned)

    def dictionary(self, at: Estimate) -> Array:
        """An estimate without noise lies in the first k coordinates."""
        return np.asarray(self.dewhitener[:, : len(at.A)] @ at.A)

    def model(self, at: Estimate) -> Model:
        """In X's units. W is the least-squares inverse of A in white coordinates."""
        r, noise = len(at.A), np.zeros(len(self.origin))
        if at.noise:
            noise[self.live] = np.sqrt(at.noise.variances) * self.spread[self.live]
        for copy, original in self.copies:
            noise[copy] = noise[original] * (self.spread[copy] / self.spread[original])
        return Model(
            A=self.dictionary(at),
            W=np.linalg.pinv(at.A) @ self.whitener[:r] if at.k <= r else None,
            b=self.origin + self.dewhitener[:, :r] @ at.b,
            noise=noise,
            density=None if at.laws is None else np.hstack(list(at.laws.parts)),
        )


def _source_sizes(A: Array) -> Array:
    """The root mean square of each source that these atoms find in white data, or a guess."""
    r, k = A.shape
    even = np.sqrt(min(1, r / k)) / row_norms(A.T)
    return np.asarray(even if k > r else np.minimum(row_norms(np.linalg.pinv(A)), 3 * even))
