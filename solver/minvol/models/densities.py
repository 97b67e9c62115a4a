"""The density whose likelihood is the volume problem, smoothed."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import squared
from minvol.kernels.smoothing import l1_norms, smooth_sign
from minvol.models.unmixing import Scored


@dataclass(frozen=True, eq=False)
class SmoothedL1:
    """The loss sqrt(|y|^2 + width^2), for Y in single precision."""

    width: float
    weights: Array | None = None  # of the samples, if it is to note its sources' l1 norms
    l1: Array | None = None

    def score(self, Y: Array) -> Scored:
        sign, floor = np.empty_like(Y), self.width**2
        losses, _ = smooth_sign(Y, np.float32(self.width), sign)

        def curvature() -> Array:
            power = squared(Y)
            bend = floor + power / 2 if Y.dtype.kind == "c" else floor
            power += floor
            return np.asarray(bend / (power * np.sqrt(power)))

        seen = self if self.weights is None else replace(self, l1=l1_norms(Y, self.weights))
        return Scored(seen, losses.sum() / Y.shape[1], sign, curvature)

    def contrast(self, Y: Array) -> tuple[Array, Array]:
        """The score, and each row's sum of curvatures."""
        sign = np.empty_like(Y)
        return sign, smooth_sign(Y, np.float32(self.width), sign)[1]
