"""Sets of samples, as sorted numbers and as [start, stop) ranges."""

from collections.abc import Sequence

import numpy as np

from minvol.arrays import Array


def samples_in(ranges: Sequence[Sequence[int]] | Array) -> Array:
    """The sorted numbers of the samples in these [start, stop) ranges, which may overlap."""
    if not len(ranges):
        return np.zeros(0, int)
    starts, stops = np.array(ranges)[np.argsort(np.array(ranges)[:, 0])].T
    starts = np.maximum(starts, np.r_[0, np.maximum.accumulate(stops)[:-1]])
    lengths = np.maximum(stops - starts, 0)
    shifts = np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    return np.asarray(np.arange(lengths.sum()) + shifts)


def ranges_of(samples: Array, gap: int = 0) -> Array:
    """(m, 2): the [start, stop) of each run of these sorted samples, bridging gaps up to `gap`."""
    is_break = np.diff(samples) > gap + 1
    if not len(samples):
        return np.zeros((0, 2), int)
    return np.column_stack([samples[np.r_[True, is_break]], samples[np.r_[is_break, True]] + 1])
