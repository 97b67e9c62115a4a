"""What share of each source's power the others predict. Under the model it is none.

One A must serve early and late samples, and low and high frequencies. So no source predicts another
throughout, in some stretch of time, or through a filter. Each share is a sum of products between
separate samples, so chance gives it a mean of 0.
What is reported is a lower bound: entry (j, i) is the share of source j that source i predicts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, single, squared

_DEVIATIONS = 4.0
_TURNS = 64  # short pieces of the recording, taken to be independent
_WINDOWS = 32  # at the least
_MOST_PRODUCTS = 1 << 18  # a window's length times k^2
_USUALLY_KEPT = 0.45  # of a source's power, by its score
_TINY = 1e-20


@dataclass(frozen=True, eq=False)
class Dependence:
    Y: Array  # (k, m): the sources in the order of time, at mean 0 and variance 1
    # Huber's score: Y clipped at 1 from its median, and scaled so that a small leak keeps its size.
    # It keeps a source that leaks into others from being blamed for that.
    scores: Array
    noise: Array  # (k, k): the covariance that sensor noise gives Y

    @classmethod
    def of(cls, Y: Array, loadings: Array) -> Self:
        """`loadings` is (k, d): each channel's noise as it appears in Y."""
        some = slice(None, None, Y.shape[1] // 500 + 1)
        Y = Y - np.median(Y.real[:, some], axis=1, keepdims=True)
        sizes = Y.std(axis=1, keepdims=True) + _TINY
        Y, loadings = single(Y / sizes), single(loadings / sizes)
        moduli = np.abs(Y)
        limits = np.maximum(1, 1.5 * np.quantile(moduli[:, some], 0.25, axis=1, keepdims=True))
        slopes = (moduli <= limits).mean(axis=1, keepdims=True, dtype=np.float32)
        scores = Y * (limits / slopes / np.maximum(moduli, limits))
        Y, scores = (rows - rows.mean(axis=1, keepdims=True) for rows in (Y, scores))
        return cls(Y, scores, loadings @ adjoint(loadings))

    @cached_property
    def slopes(self) -> Array:
        """(turns, k, k): the covariance of each score with each source."""
        a, b = _in_turns(self.scores), _in_turns(self.Y)
        return np.asarray(a @ adjoint(b) / a.shape[2])

    @cached_property
    def throughout(self) -> Array:
        """By one slope, as when a source that has no component leaks into several."""
        return _across_turns((self.slopes - self.noise)[None])

    def in_some_stretch(self) -> Array:
        """By slopes that differ between stretches of time, as after a change of A."""
        k, powers, found = len(self.Y), squared(_in_turns(self.Y)).mean(axis=2), []
        for count in (2, 8):
            sizes = np.sqrt(np.maximum(powers.reshape(count, -1, k).mean(axis=1), 1))
            parts = self.slopes.reshape(count, -1, k, k) / sizes[:, None, None, :]
            found.append(_across_turns(parts - parts.mean(axis=(0, 1))))
        return np.where((found[0].sum(axis=1) > found[1].sum(axis=1))[:, None], *found)

    def through_a_filter(self) -> tuple[Array, Array, Array]:
        """By coherence (Welch, 1967): all of it, the part that is out of phase, and each pair's.

        Neither a leak nor shared noise can shift a phase (Nolte and others, 2004). A delay turns
        through all phases, so the imaginary parts are taken for half of what it predicts.
        """
        a, b = spectra(self.scores), spectra(self.Y)
        mine, theirs, count = squared(a), squared(b), a.shape[2]
        sums, alone, powers = a @ adjoint(b), mine @ theirs.mT, theirs.sum(axis=2)[:, None]
        total, variance = powers.sum(axis=0).T + _TINY, alone**2 - mine**2 @ (theirs**2).mT
        # A filter may have taken the noise from a cell, which then holds less than all of it.
        mean = self.noise * np.minimum(powers / (count * self.noise.diagonal().real + _TINY), 1)
        products = squared(sums) - alone
        products += (count - 1) * (count * squared(mean) - 2 * (mean.conj() * sums).real)

        def summed(terms: Array, sizes: Array) -> tuple[Array, Array]:
            weights = 1 / (sizes + _TINY)
            spread = variance * weights * weights  # in this order, or an empty cell overflows
            return (terms * weights).sum(0) / total, spread.sum(0) / total**2

        # Where a source is weak it holds noise, which predicts only the noise of another.
        floored = np.maximum(powers, powers.mean(axis=0))
        whole = delayed = _by_row(*summed(products, floored))
        if self.Y.dtype.kind != "c":
            turned, chance = summed(2 * sums.imag**2 - alone + (a**2 @ adjoint(b**2)).real, floored)
            delayed = np.minimum(_by_row(turned, 2 * chance), whole)
        # Clipping leaves little of a very sparse source, however much of it is shared.
        kept = np.minimum(squared(self.scores).mean(axis=1, keepdims=True) / _USUALLY_KEPT, 1)
        return whole, delayed, _lower_bound(*summed(products, powers)) / (kept + _TINY)


def spectra(Y: Array) -> Array:
    """(frequencies, k, windows), scaled so that white noise keeps its variance."""
    from scipy import fft  # not at start-up, since exact data has no use for it

    k, m = Y.shape
    length = 2 ** int(np.log2(np.clip(min(m / _WINDOWS, _MOST_PRODUCTS / k**2), 16, 256)))
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length) * np.sqrt(2 / length)
    windows = Y[:, : m // length * length].reshape(k, -1, length) * single(taper)
    transform = fft.fft if Y.dtype.kind == "c" else fft.rfft
    return np.ascontiguousarray(transform(windows).transpose(2, 0, 1))


def _in_turns(Y: Array) -> Array:
    return Y[:, : Y.shape[1] // _TURNS * _TURNS].reshape(len(Y), _TURNS, -1).swapaxes(0, 1)


def _across_turns(slopes: Array) -> Array:
    """The mean square of each cell's own slope, from (cells, turns, k, k) looks at it."""
    powers, pairs = squared(slopes), len(slopes) * slopes.shape[1] * (slopes.shape[1] - 1)
    alone = powers.sum(axis=1)
    variance = 2 * (alone**2 - (powers**2).sum(axis=1)).sum(axis=0) / pairs**2
    return _by_row((squared(slopes.sum(axis=1)) - alone).sum(axis=0) / pairs, variance)


def _by_row(estimate: Array, variance: Array) -> Array:
    """Leaks from many sources are surer in sum than one by one."""
    estimate, variance = (part * (1 - np.eye(len(part))) for part in (estimate, variance))
    bound, positive = _lower_bound(estimate.sum(axis=1), variance.sum(axis=1)), estimate.clip(0)
    return np.asarray(positive * (bound / (positive.sum(axis=1) + _TINY))[:, None])


def _lower_bound(estimate: Array, variance: Array) -> Array:
    return np.asarray((estimate - _DEVIATIONS * np.sqrt(variance.clip(0))).clip(0))
