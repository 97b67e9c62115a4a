"""Where a second population of values begins.

The sizes that one process makes thin out ever faster from each doubling to the next, or at a
steady pace if their tail is heavy. Where they stop thinning out, something else has made them.
"""

import math

import numpy as np

from minvol.arrays import Array

_RUNGS = 4  # levels in a doubling
_FASTEST = 0.1  # the least share of a tail that is taken to survive a doubling
_MOST = 0.25  # of all the values
_FEW = 16
_SURPRISE = math.log(1e4)


def tail_breaks(values: Array, weights: Array) -> list[float]:
    """The levels, lowest first, above which `values` are far more than the tail beneath foretells.

    Values are in units of their usual size, and each stands for its weight in samples.
    """
    rungs = (np.log2(np.clip(values, 0.5, 1e12)) * _RUNGS + _RUNGS).astype(int)
    # How many values are above 2 ** (rung / _RUNGS).
    above = np.cumsum(np.bincount(rungs, weights)[::-1])[::-1][_RUNGS:].tolist()
    breaks, rung, most = [], _RUNGS, _MOST * weights.sum()
    while rung < len(above):
        middle = max(r for r in range(rung, len(above)) if 2 * above[r] >= above[rung])
        if above[rung] <= most and (_is_gap(above, rung, middle) or _is_dip(above, rung, middle)):
            breaks.append(2 ** (_past_the_tail(above, rung, middle) / _RUNGS))
            rung = middle
        rung += 1
    return breaks


def _past_the_tail(above: list[float], rung: int, middle: int) -> int:
    """The rung from which the count stays level: for a rung or, among few values, a doubling."""
    span, last = (_RUNGS, middle) if above[rung] <= _FEW else (1, min(middle, rung + _RUNGS))
    level = (r for r in range(rung, last) if above[min(r + span, middle)] >= 0.96 * above[r])
    return next(level, last)


def _is_gap(above: list[float], rung: int, middle: int) -> bool:
    """Whether the values reach `middle` though, at the pace of the last doubling, few would."""
    pace = max((above[rung] + 2) / (above[rung - _RUNGS] + 2), _FASTEST)
    foretold = pace ** ((middle - rung) / _RUNGS)
    return bool(foretold < 0.25 and _surprise(above[middle], above[rung], foretold) > _SURPRISE)


def _is_dip(above: list[float], rung: int, middle: int) -> bool:
    """Whether values are much denser around `middle` than just above `rung`."""
    if middle < rung + _RUNGS:
        return False
    sparse, dense = (above[r] - sum(above[r + 2 : r + 3]) for r in (rung, middle - 1))
    return dense > 2 * sparse and _surprise(dense, dense + sparse, 0.5) > _SURPRISE


def _surprise(hits: float, trials: float, chance: float) -> float:
    """Minus the log of Chernoff's bound on the probability of so many hits."""
    misses = trials - hits
    missed = misses * math.log(misses / (trials * (1 - chance))) if misses else 0
    return hits * math.log(hits / (trials * chance + 1e-300)) + missed
