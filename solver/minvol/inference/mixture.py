"""Each source's law: a mixture of Gaussians, fitted by EM to a histogram.

Part 0 is a spike at zero. A ladder of centred parts gives the peak and the tails, and the parts
off centre give skew, flat tops and discrete values. What is observed is a source plus Gaussian
noise of a known variance, so the fit deconvolves it (Bovy, Hogg and Roweis, 2011).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.kernels.linalg import gaussian
from minvol.kernels.mixtures import CENTRED, LOG_DENSITY, SCORE, SLOPE, fit_mixtures

_LADDER = CENTRED - 1
_OFF_CENTRE = np.array([0.45, 1.0, 1.7, 2.8])  # times the mean modulus


class Scores(NamedTuple):
    """Of k laws plus noise, at a histogram."""

    values: Array  # (k, knots): the score g = -d log p / dr
    information: Array  # (k,): the mean slope of g
    log_density: Array  # (k,): the mean of log p
    negentropy: Array  # (k,): that less a Gaussian's


@dataclass(frozen=True, eq=False)
class Mixtures:
    """The laws of k sources. `parts` is (3, k, c): weights, means and variances."""

    parts: Array

    def __post_init__(self) -> None:
        object.__setattr__(self, "parts", np.ascontiguousarray(self.parts))

    @classmethod
    def of(cls, density: Array) -> Self:
        """From a `Model.density`."""
        return cls(np.array(np.hsplit(density, 3)))

    @classmethod
    def guess(cls, R: Array, spike: float) -> Self:
        """A broad start for sources like the rows of R, with this weight on the spike."""
        moduli = np.sort(np.abs(R), axis=1).astype(float)
        mean = moduli.mean(axis=1) + 1e-100
        low = np.maximum(moduli[:, moduli.shape[1] // 4], 1e-12 * mean)
        ladder = np.geomspace(low, np.maximum(moduli[:, -1] / 2, 2 * low), _LADDER, axis=1)
        places = _OFF_CENTRE if R.dtype.kind == "c" else np.append(_OFF_CENTRE, -_OFF_CENTRE)
        means, zeros = np.outer(mean, places), np.zeros((len(R), 1 + _LADDER))
        widths = np.hstack([zeros[:, :1], ladder, 0.2 * (np.abs(means) + mean[:, None])])
        slab = np.repeat([0.7 / _LADDER, 0.3 / len(places)], [_LADDER, len(places)])
        weights = np.tile(np.append(spike, (1 - spike) * slab), (len(R), 1))
        return cls(np.array([weights, np.hstack([zeros, means]), widths**2]))

    @classmethod
    def like(cls, law: Array, k: int, is_complex: bool) -> Self:
        """Each with this spike and these few other parts, (3, c), which are centred if complex."""
        parts, first = np.zeros((3, k, CENTRED + law.shape[1])), 1 if is_complex else CENTRED
        places = np.r_[0, first + np.arange(law.shape[1] - 1)]
        parts[:, :, places] = law[:, None] * [[[1 / law[0].sum()]], [[not is_complex]], [[1]]]
        return cls(parts)

    @property
    def spike(self) -> Array:
        """The chance that each source is zero."""
        return np.asarray(self.parts[0, :, 0])

    @cached_property
    def power(self) -> Array:
        """Each source's mean square."""
        weights, means, variances = self.parts
        return np.asarray((weights * (means**2 + variances)).sum(axis=1))

    @property
    def finest(self) -> Array:
        """The deviation of each law's narrowest part."""
        weights, _, variances = self.parts
        return np.asarray(np.sqrt(np.min(variances, 1, where=weights > 0, initial=np.inf)))

    def with_zeros_of(self, width: float) -> "Mixtures":
        """With a spike this wide, relative to each source's root mean square."""
        parts = self.parts.copy()
        parts[2, :, 0] = width**2 * self.power
        return Mixtures(parts)

    def scaled(self, factors: Array) -> "Mixtures":
        """The laws of the sources times these positive factors."""
        return Mixtures(self.parts * factors[:, None] ** np.arange(3)[:, None, None])

    def draw(self, count: int, rng: np.random.Generator, like: Array) -> Array:
        """(k, count) values of the sources, which are complex if `like` is."""
        weights, means, variances = self.parts
        tallies = rng.multinomial(count, weights).ravel()
        parts = rng.permuted(np.repeat(np.arange(weights.size), tallies).reshape(-1, count), axis=1)
        phases = np.exp(2j * np.pi * rng.random(parts.shape)) if like.dtype.kind == "c" else 1
        scatter = np.sqrt(variances).ravel()[parts] * gaussian(rng, parts.shape, like)
        return np.asarray(means.ravel()[parts] * phases + scatter)

    def tables(self, axis: Axis, noise: Array) -> Array:
        """As `fit_mixtures` gives them, at every knot."""
        everywhere = np.ones_like(axis.knots)
        return fit_mixtures(axis.knots, everywhere, self.parts, noise, axis.is_complex, 0, 1.0)[1]

    def fit(
        self, axis: Axis, counts: Array, noise: Array, steps: int, sources: int | None = None
    ) -> tuple["Mixtures", Scores]:
        """The laws after `steps` of EM on this histogram of source plus noise, and their scores.

        `sources` is how many are fitted in all, if these are only some.
        """
        # Fitting a source's k weights can line up k samples, so a narrow part must hold many more.
        earning = 5.0 * (sources or len(counts)) + 20
        parts, tables = fit_mixtures(
            axis.knots, counts, self.parts, noise, axis.is_complex, steps, earning
        )
        shares = counts / counts[0].sum()
        # Interpolating log p between knots falls short by its curvature.
        logs = tables[LOG_DENSITY] + tables[SLOPE] * axis.gaps**2 / (6 if axis.is_complex else 12)
        log_density, variance = np.vecdot(shares, logs), np.vecdot(shares, axis.knots**2)
        if axis.is_complex:
            entropy = np.log(np.e * np.pi * variance + 1e-300)
        else:
            variance = np.abs(variance - np.vecdot(shares, axis.knots) ** 2)
            entropy = np.log(2 * np.e * np.pi * variance + 1e-300) / 2
        information = np.vecdot(shares, tables[SLOPE])
        return Mixtures(parts), Scores(
            tables[SCORE], information, log_density, log_density + entropy
        )
