"""The parameters of the likelihood, and what one pass over the samples says of them."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import adjoint, squared

_MOST_NOISE = 1.5  # it would be 1 but for sampling


@dataclass(frozen=True, eq=False)
class Noise:
    """Independent Gaussian noise on d channels, as it appears in r white coordinates."""

    loadings: Array  # (r, d): where each channel goes, in units of its own spread
    variances: Array  # (d,)
    is_learned: bool = True  # not where the coordinates leave out most of the noise

    @property
    def covariance(self) -> Array:
        return np.asarray((self.loadings * self.variances) @ adjoint(self.loadings))

    def with_top(self, share: float) -> "Noise":
        """Scaled to be this share of the variance in the direction where it is loudest."""
        return replace(
            self, variances=self.variances * share / np.linalg.eigvalsh(self.covariance)[-1]
        )

    def bounded(self) -> "Noise":
        """With no channel's noise much above the part of it that the others do not predict."""
        most = _MOST_NOISE / (squared(self.loadings).sum(axis=0) + 1e-300)
        return replace(self, variances=np.minimum(self.variances, most))


@dataclass(frozen=True, eq=False)
class Estimate:
    """z = A s + b + noise, in r white coordinates. Without noise, A is square."""

    A: Array  # (r, k); each source has a mean square near 1
    b: Array  # (r,)
    has_offset: bool  # whether b is learned
    noise: Noise | None
    laws: Mixtures | None = None  # None until some samples have been seen

    @property
    def k(self) -> int:
        return int(self.A.shape[1])

    def lawless(self) -> "Estimate":
        """As a start whose laws are learned anew, for sources of mean square 1."""
        return replace(self, A=self.A * np.sqrt(self.laws.power), laws=None) if self.laws else self


@dataclass(frozen=True, eq=False)
class Moments:
    """Means over the samples, of E = -d log p(z) / dz and of S, the sources' posterior means.

    S ends in a row of ones, whose atom is b. The gradient for [A, b] is `ES - expected`.
    """

    likelihood: float  # in nats a sample, above that of white Gaussian noise
    ES: Array  # (r, k + 1)
    expected: Array  # (r, k + 1): the mean of E S^H under the model
    EE: Array  # (r, r)
    SS: Array  # (k + 1, k + 1)
    K: Array  # (r, r): the mean of E E^H under the model
    negentropy: Array  # (k,): how far each source's posterior is from a Gaussian, in nats
    tau: Array  # (k,): the variance of the noise that each source is seen through
