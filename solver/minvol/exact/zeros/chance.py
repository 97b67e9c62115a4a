"""Whether a row has more zeros than fitting and chance could give it."""

from math import lgamma

import numpy as np

from minvol.arrays import Array

_SURPRISE = 7.0  # chance may give such zeros once in e^7 solves


def log_hyperplanes(samples: int, free: int) -> float:
    """The log of the number of ways to fit a row with `free` parameters through some samples."""
    return lgamma(samples + 1) - lgamma(free + 1) - lgamma(max(samples - free, 0) + 1)


def beats_chance(extra: Array, expected: Array, log_tries: float | Array) -> Array:
    """Whether e^log_tries hyperplanes would all fail to meet so many samples.

    `extra` counts a row's zeros beyond those that it was fitted through, and `expected` is the
    Poisson mean of the entries that fall below its zero level by chance.
    """
    extra = np.maximum(extra, 0)
    log_factorials = np.array([lgamma(count + 1) for count in extra.tolist()])
    surprise = log_factorials - extra * np.log(np.maximum(expected, 1e-300))
    return np.asarray((surprise > log_tries + _SURPRISE) & (extra > expected))
