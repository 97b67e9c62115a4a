"""The likelihood with noise, as a `Point` for the climb."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate, Noise
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import adjoint, inverse, squared
from minvol.model import Model
from minvol.models.climb import Climb
from minvol.models.laws import racing_count
from minvol.models.noisy.fisher import Fisher
from minvol.models.noisy.posterior import Posterior, Sites
from minvol.models.samples import Samples

# A peak's width, beside a source's root mean square. Single precision would double the error at
# 130 dB, and fail above that.
SINGLE_RESOLVES = 1e-4
_GAUSSIAN_QUARTILE = {"f": 0.32, "c": 0.54}  # of the modulus, in standard deviations
_MOST_NOISE = 0.9  # of any direction's variance, at the start


class Noisy:
    settled = (0.01, 2)

    def __init__(self, posterior: Posterior, at: Estimate, sites: Sites | None = None) -> None:
        self.posterior, self.samples, self.k = posterior, posterior.samples, at.k
        self.estimate, self.moments, self._sites = posterior.evaluate(at, sites)
        assert self.estimate.laws is not None
        assert at.noise is not None
        self.laws, self.noise = self.estimate.laws, at.noise
        self.likelihood = self.moments.likelihood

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


def resumed(samples: Samples, start: Model, kind: type[Posterior] = Posterior) -> Climb[Noisy]:
    """A climb from a model with noise, its laws included."""
    space, noise = samples.space, first_noise(samples)
    assert start.density is not None
    laws = Mixtures.of(start.density)
    sizes = np.sqrt(laws.power)
    at = Estimate(
        A=space.whitener @ (start.A * sizes),
        b=space.whitener @ (start.b - space.origin),
        has_offset=samples.has_offset,
        noise=space.noise(start.noise, noise.is_learned),
        laws=laws.scaled(1 / sizes),
    )
    is_precise = np.min(start.noise / space.spread, where=space.live, initial=1) < SINGLE_RESOLVES
    Z = samples.draw(racing_count(samples.k), bool(is_precise))
    return climb_from(samples, kind(Z, samples.context.pool), at)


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
    return Estimate(beneath(noise, A), np.pad(b, (0, extra)), samples.has_offset, noise)


def beneath(noise: Noise, A: Array) -> Array:
    """Atoms that explain all of the first k white coordinates, less what this noise does."""
    k = len(A)
    shares, basis = np.linalg.eigh(noise.covariance[:k, :k])
    signal = (basis * np.sqrt(np.maximum(1 - shares, 1 - _MOST_NOISE))) @ adjoint(basis)
    return np.pad(signal @ A, ((0, len(noise.loadings) - k), (0, 0)))


def first_noise(samples: Samples) -> Noise:
    """Its shape or, where the coordinates leave out the channels that showed it, itself."""
    if samples.floor is None:
        return samples.space.even_noise()
    return Noise(samples.space.loadings, samples.floor, len(samples.space.whitener) > samples.k)
