"""The stretches between a recording's breaks: trials, or what lies between pauses and joins."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from minvol.arrays import Array
from minvol.prepare.columns import Columns
from minvol.runtime.threads import BlockPool

_DEVIATIONS = 5


def stretches(breaks: Sequence[int] | Array, n: int) -> list[tuple[int, int]]:
    """The [start, stop) of each."""
    return list(pairwise([0, *map(int, breaks), n]))


@dataclass(frozen=True, eq=False)
class Levelled(Columns):
    """X less the level of each stretch."""

    X: Columns
    breaks: Array
    levels: Array  # (d, stretches)

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape

    def read(self, at: slice | Array) -> Array:
        numbers = np.arange(*at.indices(self.shape[1])) if isinstance(at, slice) else at
        samples = self.X.read(at)
        samples -= self.levels[:, np.searchsorted(self.breaks, numbers, side="right")]
        return samples

    def stored(self) -> Array:
        return self.X.stored()


@np.errstate(all="ignore")  # what is not finite is refused later, with its sample's number
def levelled(X: Columns, breaks: Array, pool: BlockPool) -> Levelled | None:
    """X less each stretch's mean, if in some channel those differ by more than chance."""
    (d, n), first, free = X.shape, X.read(slice(1)), len(breaks)
    lengths = np.diff([0, *breaks, n])

    def add_up(at: slice) -> Array:
        before, upto = np.searchsorted(breaks, [at.start, at.stop - 1], side="right")
        sums, starts = np.zeros((d, free + 1), first.dtype), [0, *breaks[before:upto] - at.start]
        sums[:, before : upto + 1] = np.add.reduceat(X.read(at) - first, starts, axis=1)
        return sums

    means = pool.sum_columns(add_up, X.shape) / lengths
    rest = Levelled(X, breaks, first + means)
    samples = rest.spaced(2048)
    unit = np.abs(samples).max(axis=1, keepdims=True) + 1e-13 * np.abs(first) + 1e-300
    within = np.mean(np.abs(samples / unit) ** 2, axis=1) + 1e-6
    between = np.abs((means - means @ lengths[:, None] / n) / unit) ** 2 @ lengths / free
    # Wilson and Hilferty's quantile of a mean square.
    chance = (1 + _DEVIATIONS * np.sqrt(2 / (9 * free))) ** 3
    return rest if n > 8 * free and np.any(between > chance * within) else None
