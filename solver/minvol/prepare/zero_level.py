"""What counts as zero: an entry of S within the rounding error that X passes on to it.

Entry (j, i) is zero if its modulus is at most tolerance * gain[j] * size[i], where the gain is how
much row j of W magnifies errors and the size is that of sample i.
"""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import middle
from minvol.prepare.channels import ChannelStats

_DOUBLE_TOLERANCE = 5e-14  # float64's rounding, with room for the arithmetic of mixing and unmixing
_DEVIATIONS = 5


@dataclass(frozen=True, eq=False)
class ZeroLevel:
    spread: Array
    typical_size: float
    tolerances: tuple[float, ...]  # float64's, then the data's own where that is coarser

    @classmethod
    def of(cls, channels: ChannelStats) -> "ZeroLevel":
        X, rounding = channels.X, channels.rounding
        spread = np.where(channels.flat, np.inf, channels.spread)
        sizes = cls(spread, 0.0, ()).sizes(X.spaced())
        typical = middle(sizes[sizes > 0]) if sizes.any() else 1.0
        live = ~channels.flat
        relative = (rounding.binary / rounding.double)[live].max() * np.finfo(float).eps / 4
        own = _DEVIATIONS * max(relative, np.sqrt(np.mean(rounding.stepped[live] ** 2)) / typical)
        return cls(
            spread,
            typical,
            (_DOUBLE_TOLERANCE, own) if own > _DOUBLE_TOLERANCE else (_DOUBLE_TOLERANCE,),
        )

    def at_least(self, tolerance: float) -> "ZeroLevel":
        """For values that have been through a rounding which their digits no longer show."""
        if tolerance <= self.tolerances[-1]:
            return self
        return replace(self, tolerances=(self.tolerances[0], tolerance))

    def sizes(self, samples: Array) -> Array:
        """Each sample's root mean square over the scaled channels, and a floor for small ones."""
        scaled = samples * (1 / self.spread[:, None])
        power = np.einsum("ij,ij->j", scaled.conj(), scaled).real / len(samples)
        return np.asarray(np.sqrt(power) + self.typical_size)
