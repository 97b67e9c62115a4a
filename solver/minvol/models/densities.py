"""What a source is assumed to look like, as the rotation and the descent need it."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import squared
from minvol.kernels.smoothing import smooth_sign


class Scored(NamedTuple):
    """A density at the k x m sources Y."""

    score: Array  # k x m: the derivative of the loss at each entry
    loss: Array  # for each source, -log p summed over the samples, up to a constant
    curvature: Array  # for each source, `Density.curvature` summed over the samples


class Density(Protocol):
    """The law of each of k sources. Y is k x m, float32 or complex64, and is not changed."""

    def score(self, Y: Array) -> Scored: ...

    def curvature(self, Y: Array) -> Array:
        """The loss's second derivative at each entry; if complex, its mean over directions."""
        ...


@dataclass(frozen=True)
class SmoothedL1:
    """The loss sqrt(|y|^2 + width^2). As the width falls, its likelihood is the volume problem."""

    width: float

    def score(self, Y: Array) -> Scored:
        sign = np.empty_like(Y)
        return Scored(sign, *smooth_sign(Y, np.float32(self.width), sign))

    def curvature(self, Y: Array) -> Array:
        power, floor = squared(Y), self.width**2
        smoothed = power + floor
        bend = floor + power / 2 if Y.dtype.kind == "c" else floor
        return np.asarray(bend / (smoothed * np.sqrt(smoothed)))
