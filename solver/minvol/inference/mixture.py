"""Each source's law: a mixture of Gaussians, fitted by EM to a histogram.

Part 0 is a spike at zero. A ladder of centred parts gives the peak and the tails, and the parts
off centre give skew, flat tops and discrete values. What is observed is a source plus Gaussian
noise of a known variance, so the fit deconvolves it (Bovy, Hogg and Roweis, 2011).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.kernels.linalg import gaussian
from minvol.kernels.mixtures import LOG_DENSITY, SCORE, SLOPE, evaluate_mixtures
from minvol.runtime.threads import BlockPool

_LADDER = 5
_CENTRED = slice(0, 1 + _LADDER)
_OFF_CENTRE = np.array([0.45, 1.0, 1.7, 2.8])  # times the mean modulus
_POINT = 0.09  # of its mean: a part this narrow is about as narrow as the knots allow
_RESOLVED = 2  # times the noise's variance: a narrower centred part would stand in for the spike
_OVERRELAXED = 1.7  # EM's step, stretched; below 2 it still converges (Salakhutdinov and Roweis)
_UNEARNED_VARIANCE = 0.1  # of a source's mean square: the least of a part that holds few samples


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

    @property
    def spike(self) -> Array:
        """The chance that each source is zero."""
        return np.asarray(self.parts[0, :, 0])

    @property
    def power(self) -> Array:
        """Each source's mean square."""
        weights, means, variances = self.parts
        return np.asarray((weights * (means**2 + variances)).sum(axis=1))

    @property
    def finest(self) -> Array:
        """The deviation of each law's narrowest part."""
        weights, _, variances = self.parts
        return np.asarray(np.sqrt(np.min(variances, 1, where=weights > 0, initial=np.inf)))

    @property
    def points(self) -> Array:
        """The chance that each source takes a discrete value other than zero."""
        weights, means, variances = self.parts
        return np.asarray(np.sum(weights, axis=1, where=variances < (_POINT * means) ** 2))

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
        """As `evaluate_mixtures` gives them, at every knot."""
        everywhere = np.ones_like(axis.knots)
        return evaluate_mixtures(axis.knots, everywhere, self.parts, noise, axis.is_complex)[0]

    def fit(
        self, axis: Axis, counts: Array, noise: Array, steps: int, pool: BlockPool | None = None
    ) -> tuple["Mixtures", Scores]:
        """The laws after `steps` of EM on this histogram of source plus noise, and their scores."""
        fitted = self
        for step in range(steps + 1):
            tables, sums = fitted._evaluate(axis, counts, noise, pool)
            if step < steps:
                fitted = fitted._maximise(sums, axis, noise[:, None])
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
        return fitted, Scores(tables[SCORE], information, log_density, log_density + entropy)

    def _evaluate(
        self, axis: Axis, counts: Array, noise: Array, pool: BlockPool | None
    ) -> tuple[Array, Array]:
        def evaluate(rows: slice) -> tuple[Array, Array]:
            parts = np.ascontiguousarray(self.parts[:, rows])
            return evaluate_mixtures(
                axis.knots[rows], counts[rows], parts, noise[rows], axis.is_complex
            )

        if pool is None:
            return evaluate(slice(None))
        shares = pool.row_shares((len(counts), counts.shape[1] * self.parts.shape[2]))
        tables, sums = (np.hstack(each) for each in zip(*pool.map(evaluate, shares), strict=True))
        return tables, sums

    def _maximise(self, sums: Array, axis: Axis, noise: Array) -> "Mixtures":
        (old_weights, old_means, old_variances), (counts, first, second) = self.parts, sums
        old_widths, inertia = old_variances + noise + 1e-300, 0.05  # in samples; no part dies
        means = (first + inertia * old_means) / (counts + inertia)
        means[:, _CENTRED] = 0
        scatter = np.maximum(second - 2 * means * first + counts * means**2, 0)
        widths = (scatter + inertia * old_widths) / (counts + inertia)
        weights = (counts + inertia) / counts.sum(axis=1, keepdims=True)

        def stretched(new: Array, old: Array) -> Array:
            return np.asarray(new * np.clip(new / (old + 1e-300), 0.5, 2) ** (_OVERRELAXED - 1))

        weights = stretched(weights, old_weights) * (old_weights > 0)
        # Fitting a source's k weights can line up k samples, so a narrow part must hold many more.
        held = counts / (5 * len(counts) + 20)
        earned = _UNEARNED_VARIANCE * self.power[:, None] * np.exp(-(held**1.5))
        least = np.maximum(earned, axis.gaps_at(means) ** 2) - noise
        least[:, _CENTRED] = np.maximum(earned[:, _CENTRED] + 1e-26, _RESOLVED * noise)
        variances = np.maximum(stretched(widths, old_widths) - noise, np.maximum(least, 0))
        variances[:, 0] = 0
        return Mixtures(np.array([weights / weights.sum(axis=1, keepdims=True), means, variances]))
