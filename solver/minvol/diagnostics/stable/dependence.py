"""What share of each source's power the others predict. Under the model it is none.

The model says that one A serves early and late samples, quiet and loud ones, and low and high
frequencies. So no source predicts another in some stretch of time, when it is loud, or through a
filter. Each share is a sum of products between separate samples, so chance gives it a mean of 0.
What is reported is a lower bound: entry (j, i) is the share of source j that source i predicts.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import spread
from minvol.kernels.linalg import adjoint, single, squared

_DEVIATIONS = 4.0
_TURNS = 64  # short pieces of the recording, taken to be independent
_LOUDEST = 0.03  # of a source's samples
_LEAST_TAIL = 0.04  # a discrete source has none, and its loudest samples are picked by its leaks
_WINDOWS = (32, 256, 2048)  # samples
_FEWEST_WINDOWS = 8
_STRETCHES = 8
_MOST_PRODUCTS = 1 << 22  # in one array
_WHITE = 0.4  # a correlation between neighbouring samples
_CELL = 16  # samples
_USUALLY_KEPT = 0.45  # of a source's power, by its score
_TINY = 1e-20


class _Shares(NamedTuple):
    estimate: Array  # (k, k)
    variance: Array  # of each, by chance

    def by_pair(self) -> Array:
        bound = np.maximum(self.estimate - _DEVIATIONS * np.sqrt(np.maximum(self.variance, 0)), 0)
        return np.asarray(bound * (1 - np.eye(len(bound))))

    def by_row(self) -> Array:
        """Leaks from many sources are surer in sum than one by one."""
        estimate, variance = (part * (1 - np.eye(len(part))) for part in self)
        bound = estimate.sum(axis=1) - _DEVIATIONS * np.sqrt(np.maximum(variance.sum(axis=1), 0))
        positive = np.maximum(estimate, 0)
        return np.asarray(
            positive * (np.maximum(bound, 0) / (positive.sum(axis=1) + _TINY))[:, None]
        )


class Filtered(NamedTuple):
    """Three (k, k) shares."""

    fixed: Array  # by one filter
    delayed: Array  # by one that shifts in time, which neither a leak nor shared noise can
    # By a filter for each stretch. It sees speakers who take turns in a room, but only a large
    # share is beyond chance.
    local: Array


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
        slopes = (moduli <= limits).mean(axis=1, keepdims=True)
        scores = Y * (limits / np.maximum(moduli, limits) / slopes)
        Y, scores = (rows - rows.mean(axis=1, keepdims=True) for rows in (Y, single(scores)))
        return cls(Y, scores, loadings @ adjoint(loadings))

    def throughout(self) -> Array:
        """By one slope, as when a source that has no component leaks into several."""
        return _across_turns((self._slopes(self.Y) - self.noise)[None]).by_row()

    def in_some_stretch(self) -> Array:
        """By slopes that differ between stretches of time, as after a change of A."""
        slopes, k = self._slopes(self.Y), len(self.Y)
        powers = squared(_in_turns(self.Y)).mean(axis=2)
        found = []
        for count in (2, 4, _STRETCHES):
            sizes = np.sqrt(np.maximum(powers.reshape(count, -1, k).mean(axis=1), 1))
            parts = slopes.reshape(count, -1, k, k) / sizes[:, None, None, :]
            found.append(_across_turns(parts - parts.mean(axis=(0, 1))).by_row())
        return _largest(found)

    def when_loud(self) -> Array:
        """By a slope that differs on a source's loudest samples, as when the sensors saturate."""
        Y, moduli = self.Y, np.abs(self.Y)
        count = max(1, int(_LOUDEST * Y.shape[1]))
        limits = np.partition(moduli, -count, axis=1)[:, -count, None] + _TINY
        loud = Y * (1 - limits / np.maximum(moduli, limits))
        linear = np.vecdot(Y, loud).real / Y.shape[1]
        loud -= loud.mean(axis=1, keepdims=True) + Y * linear[:, None]
        # Shared noise gives its covariance times the mean slope of `loud`, by Stein's lemma.
        slopes = self._slopes(loud) - self.noise * (_LOUDEST - linear)
        return _across_turns(slopes[None] / np.maximum(loud.std(axis=1), _LEAST_TAIL)).by_row()

    def through_a_filter(self) -> Filtered:
        """By coherence (Welch, 1967), weighted by power."""
        (k, m), local = self.Y.shape, [self._through_neighbours()]
        fixed, delayed = [0 * self.noise.real], [0 * self.noise.real]
        for length in _WINDOWS:
            if m < length * _FEWEST_WINDOWS or length * k * k > max(4 * _MOST_PRODUCTS, 32 * k * k):
                break
            a, b = _spectra(self.scores, length), _spectra(self.Y, length)
            total = squared(b).sum(axis=(0, 2))[:, None] + _TINY
            # Where a source is weak it holds noise, which predicts only the noise of another.
            fixed.append(_across_samples([(a, b)], self.noise, total, floor=1).by_row())
            turned = fixed[-1] if self.Y.dtype.kind == "c" else _out_of_phase(a, b, total).by_row()
            most = fixed[-1].sum(axis=1) / (turned.sum(axis=1) + _TINY)
            delayed.append(turned * np.minimum(most, 1)[:, None])
            if (count := min(_STRETCHES, m // length // (2 * _FEWEST_WINDOWS))) > 1:
                parts = zip(*(np.array_split(F, count, axis=2) for F in (a, b)), strict=True)
                local.append(_across_samples(parts, self.noise, total).by_pair())
            local.append(_across_samples([(a, b)], self.noise, total).by_pair())
        # Clipping leaves little of a very sparse source, however much of it is shared.
        kept = np.minimum(squared(self.scores).mean(axis=1, keepdims=True) / _USUALLY_KEPT, 1)
        return Filtered(_largest(fixed), _largest(delayed), np.max(local, axis=0) / (kept + _TINY))

    def _through_neighbours(self) -> Array:
        """After a user's own cosine transform, a delay links each coefficient to the next."""
        Y, (k, m) = self.Y, self.Y.shape
        is_white = np.abs(np.vecdot(Y[:, 1:], Y[:, :-1])) < _WHITE * m
        at = spread(np.arange(m // _CELL), _MOST_PRODUCTS // k**2 + 1 if is_white.any() else 1)
        a, b = (
            rows[:, : m // _CELL * _CELL].reshape(k, -1, _CELL).swapaxes(0, 1)[at]
            for rows in (Y, np.roll(Y, 1, axis=1) - np.roll(Y, -1, axis=1))
        )
        shares = _across_samples([(a, b)], 0 * self.noise, squared(a).sum((0, 2))[:, None] + _TINY)
        return np.asarray(shares.by_pair() * np.outer(is_white, is_white))

    def _slopes(self, predictors: Array) -> Array:
        """(turns, k, k): the covariance of each score with each predictor."""
        a, b = _in_turns(self.scores), _in_turns(predictors)
        return np.asarray(a @ adjoint(b) / a.shape[2])


def _in_turns(Y: Array) -> Array:
    return Y[:, : Y.shape[1] // _TURNS * _TURNS].reshape(len(Y), _TURNS, -1).swapaxes(0, 1)


def _across_turns(slopes: Array) -> _Shares:
    """The mean square of each cell's own slope, from (cells, turns, k, k) looks at it."""
    powers, pairs = squared(slopes), len(slopes) * slopes.shape[1] * (slopes.shape[1] - 1)
    alone = powers.sum(axis=1)
    variance = 2 * (alone**2 - (powers**2).sum(axis=1)).sum(axis=0) / pairs**2
    return _Shares((squared(slopes.sum(axis=1)) - alone).sum(axis=0) / pairs, variance)


def _across_samples(
    cells: Iterable[tuple[Array, Array]], noise: Array, total: Array, floor: float = 0
) -> _Shares:
    """The power of each a that each b predicts, over `total`. Both are (cells, k, samples).

    In no cell is b taken to be weaker than `floor` times its mean.
    """
    power, variance = np.zeros((2, *noise.shape))
    for a, b in cells:
        count, powers = a.shape[2], squared(b).sum(axis=2, keepdims=True)
        sizes = np.sqrt(np.maximum(powers, floor * powers.mean(axis=0)) + _TINY)
        mine, theirs = squared(a), squared(b / sizes)
        sums, alone = a @ adjoint(b / sizes), mine @ theirs.mT
        power += (squared(sums) - alone).sum(axis=0)
        if noise.any():  # as if each product had its mean taken off
            # A filter may have taken the noise from a cell, which then holds less than all of it.
            present = np.minimum(powers / (count * noise.diagonal().real[:, None] + _TINY), 1)
            mean = noise * (present / sizes).mT
            power += (count - 1) * (count * squared(mean) - 2 * (mean.conj() * sums).real).sum(
                axis=0
            )
        variance += (alone**2 - mine**2 @ (theirs**2).mT).sum(axis=0)
    return _Shares(power / total, variance / total**2)


def _out_of_phase(a: Array, b: Array, total: Array) -> _Shares:
    """As `_across_samples`, from the imaginary parts alone (Nolte and others, 2004).

    A delay turns through all phases, so they are taken for half of what it predicts.
    """
    powers = squared(b).sum(axis=2, keepdims=True)
    b = b / np.sqrt(np.maximum(powers, powers.mean(axis=0)) + _TINY)
    mine, theirs = squared(a), squared(b)
    alone = mine @ theirs.mT
    power = 2 * (a @ adjoint(b)).imag ** 2 - alone + (a**2 @ adjoint(b**2)).real
    variance = 2 * (alone**2 - mine**2 @ (theirs**2).mT).sum(axis=0)
    return _Shares(power.sum(axis=0) / total, variance / total**2)


def _spectra(Y: Array, length: int) -> Array:
    """(frequencies, k, windows), scaled so that white noise keeps its variance."""
    taper = np.sin(np.pi * (np.arange(length) + 0.5) / length) * np.sqrt(2 / length)
    windows = Y[:, : Y.shape[1] // length * length].reshape(len(Y), -1, length) * single(taper)
    transform = np.fft.fft if Y.dtype.kind == "c" else np.fft.rfft
    return np.ascontiguousarray(transform(windows).transpose(2, 0, 1))


def _largest(shares: list[Array]) -> Array:
    """For each source, its row of whichever finds most."""
    stack = np.array(shares)
    return np.asarray(stack[stack.sum(axis=2).argmax(axis=0), np.arange(stack.shape[1])])
