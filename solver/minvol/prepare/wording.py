"""Lists and sets of samples, as a note puts them."""

from collections.abc import Sequence

import numpy as np

from minvol.arrays import Array
from minvol.prepare.ranges import ranges_of

_MOST_NAMED = 8


def name_samples(samples: Array) -> str:
    """Such as "samples 7, 300 to 499 and 900"."""
    ranges = ranges_of(samples)
    if len(ranges) > _MOST_NAMED:
        longest = np.argsort(ranges[:, 0] - ranges[:, 1], kind="stable")[: _MOST_NAMED - 1]
        ranges = ranges[np.sort(longest)]
    parts = [f"{a} to {b - 1}" if b > a + 1 else str(a) for a, b in ranges.tolist()]
    if more := len(samples) - int(np.sum(ranges[:, 1] - ranges[:, 0])):
        parts.append(f"{more:,} more")
    return ("sample " if len(samples) == 1 else "samples ") + join_words(parts)


def join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
