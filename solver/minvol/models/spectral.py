"""Sources that are rhythms and bursts: Gaussian in each cell of time and frequency.

The likelihood is Pham and Cardoso's (2001). A source's variance over the cells has rank two, as in
Kitamura and others (2016). One W serves all frequencies.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint, random_rotation, squared
from minvol.kernels.variances import TILE, fit_variances
from minvol.model import Model
from minvol.models.base import Fit, fit_of, unmixing, white_unmixer
from minvol.models.climb import MOST_STEPS
from minvol.models.samples import HELD_ENTRIES, Samples
from minvol.models.unmixing import Scored, View
from minvol.prepare.ranges import samples_in
from minvol.prepare.stretches import stretches
from minvol.progress import Criterion

_SHORTEST_FRAME, _LONGEST_FRAME = 16, 1024
_FEWEST_FRAMES = 16
_SAMPLES_PER_SOURCE = 10
_FIRST_UPDATES = 4


@dataclass(frozen=True)
class Spectral:
    criterion: ClassVar[Criterion] = Criterion.SPECTRAL
    description: ClassVar[str] = "rhythms and bursts, in time and frequency"

    # A share of a source's mean power, which is added to every cell. A real source holds a little
    # of many others, and without this its faintest cells would decide where it lies.
    blur: float = 0.1
    freedom: float = 1e4  # of Student's t, by which each tile of cells may depart from its variance
    emphasis: float = 0.15  # a frequency counts as this power of its strength in the recording

    def search(self, samples: Samples, start: Model | None) -> Fit:
        if start is not None:
            return self.refine(samples, start)
        return self._climb(
            samples, random_rotation(samples.context.rng, samples.k, samples.space.whitener)
        )

    def refine(self, samples: Samples, start: Model) -> Fit:
        return self._climb(samples, white_unmixer(samples, start))

    def _climb(self, samples: Samples, W: Array) -> Fit:
        cells, count = _cells(samples)
        strengths = squared(cells).mean(axis=(0, 2, 3), dtype=float)
        counts = np.repeat(strengths.reshape(-1, TILE).mean(axis=1) ** self.emphasis, TILE)
        counts /= counts.mean()
        weighted = (cells * np.sqrt(counts, dtype=np.float32)[:, None, None]).reshape(len(W), -1)
        metric = weighted @ adjoint(weighted) / weighted.shape[1] + 1e-7 * np.eye(len(W))
        view = View(cells.reshape(len(W), -1), samples.context.pool, count, metric)
        density = Variances(self, counts.astype(np.float32), cells.shape[1:])
        return fit_of(samples, unmixing(samples, view, W, density).run(MOST_STEPS).at)


@dataclass(frozen=True, eq=False)
class Variances:
    """A `Density`. The variance of cell (f, t) is spectra[f] @ envelopes[:, t]."""

    tuning: Spectral
    counts: Array  # (frequencies,): how much each counts
    shape: tuple[int, ...]  # frequencies, parts of a cell, frames
    spectra: Array | None = None  # (rows, frequencies, 2)
    envelopes: Array | None = None  # (rows, 2, frames)

    def score(self, Y: Array) -> Scored:
        cells, counts, freedom = Y.reshape(len(Y), *self.shape), self.counts, self.tuning.freedom
        power = squared(cells[:, :, 0])
        if cells.shape[2] > 1:
            power += squared(cells[:, :, 1])
            power *= 0.5
        power += np.float32(self.tuning.blur)
        if self.spectra is None or self.envelopes is None:
            places = np.array([0, 1]) - np.linspace(0, 1, len(counts))[:, None]
            V = power.mean(axis=2, keepdims=True) * np.exp(-5 * places**2, dtype=np.float32)
            U = np.ones((len(Y), 2, self.shape[-1]), np.float32)
        else:
            V, U = self.spectra.copy(), self.envelopes.copy()
        for _ in range(1 if self.spectra is not None else _FIRST_UPDATES):
            fit_variances(power, V, U, counts, freedom)
        tiles = np.reciprocal(V @ U).reshape(len(Y), -1, TILE, power.shape[2])
        ratios = np.einsum("jbft,jbft->jbt", tiles, power.reshape(tiles.shape))
        losses = np.log1p(ratios / np.float32(freedom)) * (TILE + freedom)
        losses -= np.log(tiles).sum(axis=2)
        loss = losses.mean(axis=2, dtype=float).sum(axis=0) @ counts[::TILE] / len(counts)
        tiles *= (counts[::TILE, None] * (freedom + TILE) / (freedom + ratios))[:, :, None]
        weights = tiles.reshape(power.shape)
        return Scored(
            replace(self, spectra=V, envelopes=U),
            float(loss) / 2,
            (cells * weights[:, :, None]).reshape(Y.shape),
            lambda: np.broadcast_to(weights[:, :, None], cells.shape).reshape(Y.shape),
        )


def frame_of(samples: Samples) -> int | None:
    """About as many frequencies as frames. None if the stretches are too short or too few."""
    lengths = np.diff([0, *samples.breaks, samples.n])
    usual, held = lengths @ (lengths / samples.n), min(samples.n, HELD_ENTRIES // samples.k)
    frame = min(2 ** round(np.log2(1.4 * held) / 2), 2 ** int(np.log2(usual / 1.5)), _LONGEST_FRAME)
    framed = lengths[lengths >= frame].sum()
    is_enough = framed >= max(_FEWEST_FRAMES * frame / 2, _SAMPLES_PER_SOURCE * samples.k)
    return int(frame) if frame >= _SHORTEST_FRAME and is_enough else None


def _cells(samples: Samples) -> tuple[Array, int]:
    """(k, frequencies, parts, frames) of the white samples, and how many samples those hold.

    The parts of a real cell are its cosine and its sine. Frames overlap by half, and none crosses
    a break. Of a long recording, as many are spread over it as memory allows.
    """
    from scipy import fft  # not at start-up, since many fits are made in samples

    if (frame := frame_of(samples)) is None:
        raise InputError(
            "X, or each stretch between its breaks, is too short to show how spectra change over "
            "time. Use method auto or likelihood.",
            "method",
        )
    hop, ends = frame // 2, stretches(samples.breaks, samples.n)
    starts = np.concatenate(
        [
            np.linspace(a, b - frame, max(0, round((b - a) / hop) - 1), dtype=int)
            for a, b in ends
            if b - a >= frame
        ]
    )
    starts = starts[:: -(-len(starts) * frame * samples.k // HELD_ENTRIES)]
    numbers = samples_in(np.column_stack([starts, starts + frame]))
    Z = samples.white(numbers)[: samples.k]
    Z -= Z.mean(axis=1, keepdims=True)
    window = np.sin(np.pi * (np.arange(frame) + 0.5) / frame, dtype=np.float32) * (2 / frame) ** 0.5
    places, is_real = np.searchsorted(numbers, starts), Z.dtype.kind != "c"
    cells = np.empty((len(Z), *((hop, 2) if is_real else (frame, 1)), len(starts)), Z.dtype)
    for row, out in zip(Z, cells, strict=True):
        frames = sliding_window_view(row, frame)[places] * window
        if is_real:
            spectra = fft.rfft(frames)[:, :hop].T * 2**0.5
            out[:, 0], out[:, 1] = spectra.real, spectra.imag
        else:
            out[:, 0] = fft.fft(frames).T
    return cells, len(numbers)
