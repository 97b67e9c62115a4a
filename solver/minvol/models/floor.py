"""The floor of sensor noise under fewer sources than channels, from the covariance alone.

This is factor analysis (Lawley and Maxwell, 1971). In white coordinates each direction has
variance 1, of which some share is noise, and the shares are all 1 beyond the span of the atoms.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, squared
from minvol.models.space import Space

_MOST_STEPS = 40
_SETTLED = 2e-3  # of a log variance
_MOST_LEVERAGE = 0.98  # a channel that holds a source alone tells nothing of its own noise
_EDGE_MARGIN = 1.1  # on the largest variance that sampling gives noise (Marchenko and Pastur)


@dataclass(frozen=True, eq=False)
class Floor:
    space: Space  # turned so that its coordinates come in order of `shares`
    variances: Array  # of each live channel's noise, relative to its spread
    shares: Array  # (r,), rising: the part of each coordinate's variance that is noise

    @classmethod
    def at(cls, space: Space, variances: Array) -> Self:
        T = space.loadings
        shares, basis = np.linalg.eigh((T * variances) @ adjoint(T))
        return cls(space.turned(basis), variances, np.maximum(shares, 1e-17 * shares[-1]))

    @classmethod
    def of(cls, space: Space) -> Self:
        """With the part of each channel that the others do not predict, which bounds its noise."""
        return cls.at(space, 1 / squared(space.loadings).sum(axis=0))

    def under(self, k: int) -> "Floor":
        """The most likely floor under k sources, from this one."""
        floor = self
        for _ in range(_MOST_STEPS):
            space, old = floor.space, floor.variances
            parts = squared(space.dewhitener / space.spread[:, None])[space.live]
            leverages = np.minimum(parts[:, :k] @ floor.shares[:k] / old, _MOST_LEVERAGE)
            new = np.maximum(parts[:, k:].sum(axis=1) / (1 - leverages), 0.1 * old)
            floor = Floor.at(space, new)
            if np.abs(np.log(new / old)).mean() < _SETTLED:
                break
        return floor

    def directions_above(self, samples: int) -> int:
        """How many directions hold more than this noise, beyond chance."""
        edge = _EDGE_MARGIN * (1 + np.sqrt(len(self.shares) / samples)) ** 2
        return int(np.count_nonzero(self.shares * edge < 1))


def is_identified(r: int, k: int) -> bool:
    """Whether the covariance of r channels fixes their noise under k sources (Ledermann, 1937)."""
    return (r - k) ** 2 > 1.5 * (r + k)


def find_floor(space: Space, samples: int) -> tuple[Floor, int] | None:
    """A floor that at least two directions lie on, and the number of directions above it.

    The noise may differ between channels where there are enough of them to tell. Otherwise it
    must be equal.
    """
    r = len(space.whitener)
    # With few samples the other channels predict a channel's noise too, so all of it is the bound.
    bound = Floor.of(space) if samples > 10 * r else Floor.at(space, np.ones(space.live.sum()))
    k = max(1, bound.directions_above(samples))
    while is_identified(r, k):
        floor = bound.under(k)
        if (above := floor.directions_above(samples - k)) <= k:
            return floor, k
        # Too many atoms would make their own floor, so go on only as far as the widest gap.
        gaps = np.diff(np.log(floor.shares[k : above + 1]))
        k += max(1 + int(np.argmax(gaps)), (above - k) // 8)
    spread = space.spread[space.live]
    equal = Floor.at(space, np.maximum(spread.min() / spread, 1e-12) ** 2)
    for k in range(1, r - 1):
        level = np.mean(1 / equal.shares[k:])
        floor = Floor(equal.space, equal.variances * level, equal.shares * level)
        if floor.directions_above(samples) <= k:
            return floor, k
    return None
