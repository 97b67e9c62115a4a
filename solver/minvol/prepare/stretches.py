"""The stretches between a recording's breaks: trials, or what lies between pauses and joins."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from minvol.arrays import Array
from minvol.prepare.columns import Columns
from minvol.runtime.threads import BlockPool

_DEVIATIONS = 5
_ROUNDS = 4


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
    """X less each stretch's level, if in some channel those differ by more than chance.

    A level is Huber's mean, with one weight for all of a sample's channels, so it adds no rank.
    """
    (d, n), free = X.shape, len(breaks)
    rest = Levelled(X, breaks, X.read(np.r_[0, breaks]))
    for _ in range(_ROUNDS):
        probe = np.abs(rest.spaced(1024))
        unit = probe.mean(axis=1, keepdims=True) + 1e-9 * np.abs(rest.levels[:, :1]) + 1e-300
        usual = np.quantile(np.linalg.norm(probe / unit, axis=0), 0.75) + 1e-3
        sums = pool.sum_columns(partial(_weighted_sums, rest, unit, usual), X.shape)
        weights = sums[-1].real
        rest = Levelled(X, breaks, rest.levels + unit * sums[:d] / weights)
    within = sums[d:-1].real.sum(axis=1) / weights.sum() + 1e-6
    apart = (rest.levels - rest.levels @ weights[:, None] / weights.sum()) / unit
    # Wilson and Hilferty's quantile of a mean square.
    chance = (1 + _DEVIATIONS * np.sqrt(2 / (9 * free))) ** 3
    differ = np.any(np.abs(apart) ** 2 @ weights / free > chance * within)
    return rest if differ and n > 8 * free else None


@np.errstate(all="ignore")
def _weighted_sums(rest: Levelled, unit: Array, usual: float, at: slice) -> Array:
    """For each stretch, of the weighted channels, of their squares, and of the weights."""
    samples, breaks = rest.read(at) / unit, rest.breaks
    weights = usual / np.maximum(np.linalg.norm(samples, axis=0), usual) + 1e-300
    samples *= weights
    before, upto = np.searchsorted(breaks, [at.start, at.stop - 1], side="right")
    sums = np.zeros((2 * len(unit) + 1, len(breaks) + 1), samples.dtype)
    terms, starts = [samples, np.abs(samples) ** 2, weights], [0, *breaks[before:upto] - at.start]
    sums[:, before : upto + 1] = np.add.reduceat(np.vstack(terms), starts, axis=1)
    return sums
