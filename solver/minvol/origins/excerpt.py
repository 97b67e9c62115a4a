"""Enough of a recording to tell what its components are, however long it is."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import butter, sosfiltfilt

from minvol.arrays import Array
from minvol.prepare.columns import Columns

_MOST_SECONDS, _MOST_ENTRIES = 300, 1 << 23
_LONGEST, _SHORTEST = 30, 0.25  # seconds of one stretch


def choose(n: int, k: int, rate: float, left_out: Array, breaks: Sequence[int]) -> list[slice]:
    """Stretches that are spread over the recording, with no break and no long gap in any."""
    shortest, starts = _SHORTEST * rate, np.flatnonzero(np.diff(left_out) > 1) + 1
    gaps = {
        int(run[0]): int(run[-1]) + 1 for run in np.split(left_out, starts) if len(run) >= shortest
    }
    stretches = []
    for start, stop in pairwise(sorted({0, n, *breaks, *gaps, *gaps.values()})):
        if stop - start >= shortest and np.ptp(np.searchsorted(left_out, [start, stop])) < (
            (stop - start) / 2
        ):
            ends = np.linspace(start, stop, int(np.ceil((stop - start) / rate / _LONGEST)) + 1)
            stretches += [slice(*pair) for pair in pairwise(ends.astype(int).tolist())]
    total = sum(at.stop - at.start for at in stretches)
    return stretches[:: int(np.ceil(total / min(_MOST_SECONDS * rate, _MOST_ENTRIES / k))) or 1]


def read(signals: Columns, at: slice, left_out: Array) -> Array:
    """One stretch, with a straight line in place of the samples that the fit left out."""
    values = signals.read(at)
    missing = left_out[slice(*np.searchsorted(left_out, [at.start, at.stop]))] - at.start
    if len(missing) and len(used := np.setdiff1d(np.arange(values.shape[1]), missing)):
        for row in values:
            row[missing] = np.interp(missing, used, row[used])
    return values


def in_band(stretches: list[Array], band: tuple[float, float], rate: float) -> list[Array]:
    """The stretches with only these frequencies, as far as the rate has them."""
    edges, kind = (band, "bandpass") if 2 * band[1] < rate else (band[0], "highpass")
    sections = butter(4, edges, kind, fs=rate, output="sos")
    return [
        sosfiltfilt(sections, each, padtype="even", padlen=min(round(rate), each.shape[1] - 1))
        for each in stretches
    ]


def windows(stretches: list[Array], length: int) -> Iterator[Array]:
    """(k, count, length), overlapping by half. They are shorter if most stretches are."""
    lengths = np.sort([each.shape[1] for each in stretches])
    length = min(length, lengths[np.searchsorted(lengths.cumsum(), lengths.sum() / 2)])
    for each in stretches:
        if each.shape[1] >= length:
            yield sliding_window_view(each, length, axis=1)[:, :: -(-length // 2)]
