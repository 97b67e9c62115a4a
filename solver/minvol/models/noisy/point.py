"""The likelihood with noise, as a `Point` for the climb."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Noise
from minvol.kernels.linalg import adjoint, inverse, squared
from minvol.models.climb import Climb
from minvol.models.noisy.fisher import Fisher
from minvol.models.noisy.posterior import Posterior, Sites
from minvol.models.samples import Samples

_GAUSSIAN_QUARTILE = {"f": 0.32, "c": 0.54}  # of the modulus, in standard deviations
_MOST_NOISE = 0.9  # of any direction's variance, at the start


class Noisy:
    settled = (0.01, 2)

    def __init__(self, posterior: Posterior, at: Estimate, sites: Sites | None = None) -> None:
        self.posterior, self.samples, self.k = posterior, posterior.samples, at.k
        self.estimate, self.moments, self._sites = posterior.evaluate(at, sites)
        assert self.estimate.laws is not None
        assert at.noise is not None
        self.likelihood, self.laws, self.noise = (
            self.moments.likelihood,
            self.estimate.laws,
            at.noise,
        )

    @cached_property
    def fisher(self) -> Fisher:
        return Fisher(self.estimate, self.moments, self.samples)

    @property
    def gradient(self) -> Array:
        return self.fisher.gradient

    def solve(self, gradient: Array) -> Array:
        return self.fisher.solve(gradient)

    def bounded(self, step: Array) -> Array:
        return self.fisher.bounded(step)

    def moved(self, step: Array) -> "Noisy":
        return Noisy(self.posterior, self.fisher.moved(step), self._sites)

    @property
    def chance(self) -> float:
        """A safe bound on what an atom with its law, or the noise, gains by fitting chance."""
        return float((2 * len(self.estimate.A) + 20) / self.samples)

    @property
    def noise_share(self) -> float:
        """Of the variance in an average direction."""
        return float(self.noise.covariance.diagonal().real.mean())


def climb_from(samples: Samples, posterior: Posterior, start: Estimate) -> Climb[Noisy]:
    def tell(at: Noisy, distance: float) -> None:
        record(samples, at.estimate, posterior.probe, distance)

    return Climb(Noisy(posterior, start), samples.context, tell)


def record(samples: Samples, at: Estimate, probe: Array, distance: float) -> None:
    W = inverse(at.A) if len(at.A) == at.k else np.linalg.pinv(at.A)
    Y = W.astype(probe.dtype) @ (probe - at.b.astype(probe.dtype)[:, None])
    samples.record(at.A, Y, distance)


def with_noise(W: Array, samples: Samples, Z: Array) -> Estimate:
    """An unmixing of the first k rows of Z, perhaps with an offset, as a start with noise on all.

    Noise that is to be learned starts at the most that the sparsest source's zeros allow.
    """
    k, extra, noise = len(W), len(Z) - len(W), first_noise(samples)
    A = np.linalg.inv(W[:, :k])
    b = -A @ W[:, k:].sum(axis=1)
    if noise.is_learned:
        moduli = np.abs(W[:, :k] @ (Z[:k] - b[:, None]))
        seen = (np.quantile(moduli, 0.25, axis=1) / _GAUSSIAN_QUARTILE[W.dtype.kind]) ** 2
        level = np.min(seen / (squared(W[:, :k] @ noise.loadings[:k]) @ noise.variances)) / 2
        level = min(level, _MOST_NOISE / np.linalg.eigvalsh(noise.covariance)[-1])
        noise = replace(noise, variances=noise.variances * max(level, 1e-30))
    shares, basis = np.linalg.eigh(noise.covariance[:k, :k])
    signal = (basis * np.sqrt(np.maximum(1 - shares, 1 - _MOST_NOISE))) @ adjoint(basis)
    A = np.pad(signal @ A, ((0, extra), (0, 0)))
    return Estimate(A, np.pad(b, (0, extra)), samples.has_offset, noise)


def first_noise(samples: Samples) -> Noise:
    """Its shape or, where the coordinates leave out the channels that showed it, itself."""
    if samples.floor is None:
        return samples.space.even_noise()
    return Noise(samples.space.loadings, samples.floor, len(samples.space.whitener) > samples.k)
