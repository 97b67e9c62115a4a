"""Samples at which a channel is not measuring, because it holds one value.

A live channel repeats a value only by chance. A stuck one repeats it for longer than its own steps
can explain, and a saturated one repeats its extreme while the other channels vary.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.kernels.screening import tally_channels
from minvol.prepare.channels import flat_below
from minvol.prepare.columns import Columns
from minvol.prepare.ranges import samples_in
from minvol.prepare.validation import check_finite
from minvol.runtime.threads import BlockPool
from minvol.screening.dropouts import zero_samples
from minvol.screening.screening import Fault

_RUN_MARGIN = 3  # times the longest run that chance would give: slow signals linger at their peaks
_LONGEST_CHANCE_RUN = 2048  # a channel that may hold for longer is made of steps by nature
_MANY = 16  # channels
_MOST_PAUSES = 4  # if all the channels pause more often than this, the sources are at rest
_LULL = 0.25  # of the usual distance between two samples
_COARSE = 0.01  # a channel that repeats this often is rounded to steps as large as its moves


class _Tally(NamedTuple):
    """For each channel, of some samples."""

    extremes: Array  # (2, d): the largest value, and the largest of the negated values
    at_extremes: Array  # (2, d): how many samples have them
    changes: Array
    repeats: Array  # of the value before, while another channel changes
    holds: Array  # runs of such repeats
    pauses: int  # runs of repeats of whole samples


def held_samples(X: Columns, pool: BlockPool) -> list[Fault]:
    """One pass over X, and more only if values repeat. Refuses values that are not finite."""
    tally = pool.reduce_columns(lambda at: _tally(X, at), _merged, X.shape)
    if not np.isfinite(tally.extremes).all():
        check_finite(X)
    if np.all(tally.at_extremes < 3) and not tally.pauses and not tally.repeats.any():
        return list(zero_samples(X, pool))
    highest, negated = tally.extremes
    is_flat = highest / 2 + negated / 2 <= flat_below(X) * np.abs(highest)
    tally.changes[is_flat] = 0
    chance = np.clip(tally.holds / (tally.changes + 1), 1 / X.shape[1], 1 - 1e-9)
    held = *_stuck(X, tally, chance, pool), *_saturated(X, tally, chance, pool)
    return [*held, *zero_samples(X, pool)]


def _parts(X: Columns, at: slice | Array) -> Array:
    """A converter gives the real and the imaginary part each a channel of its own."""
    block = X.read(at)
    return np.vstack([block.real, block.imag]) if block.dtype.kind == "c" else block


@np.errstate(over="ignore", invalid="ignore")
def _tally(X: Columns, at: slice) -> _Tally:
    block = _parts(X, at)
    extremes, counts = np.empty((2, len(block))), np.empty((3, len(block)), int)
    tally_channels(block, extremes, counts)
    if not np.isfinite(block.sum()):  # which a kernel cannot be relied on to see
        extremes[:] = np.where(np.isfinite(block).all(axis=1), extremes, np.nan)
    changes, repeats, holds, pauses = block.shape[1] - 1 - counts[2], counts[2], counts[2], 0
    if repeats.any():
        same = block[:, 1:] == block[:, :-1]
        paused = same.all(axis=0)
        same &= ~paused
        repeats, holds = _count(same), same[:, 0] + _count(same[:, 1:] > same[:, :-1])
        pauses = int(paused[0] + np.sum(paused[1:] > paused[:-1]))
    return _Tally(extremes, counts[:2], changes, repeats, holds, pauses)


def _count(marks: Array) -> Array:
    return np.asarray(np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=int))


def _merged(a: _Tally, b: _Tally) -> _Tally:
    extremes = np.maximum(a.extremes, b.extremes)
    counts = a.at_extremes * (a.extremes == extremes) + b.at_extremes * (b.extremes == extremes)
    sums = a.changes + b.changes, a.repeats + b.repeats, a.holds + b.holds, a.pauses + b.pauses
    return _Tally(extremes, counts, *sums)


def _stuck(X: Columns, tally: _Tally, chance: Array, pool: BlockPool) -> Iterator[Fault]:
    d, n = X.shape
    shortest = np.ceil(_RUN_MARGIN * np.log(d * n) / -np.log(chance))
    may_freeze = 0 < tally.pauses <= _MOST_PAUSES
    repeats = n - tally.changes if may_freeze else tally.repeats + 1
    could_stick = shortest <= np.minimum(repeats, _LONGEST_CHANCE_RUN)
    rows = np.flatnonzero(could_stick & (tally.changes > 0))
    if not len(rows):
        return
    margin = int(shortest[rows].max())

    def long_runs(at: slice) -> Array:
        """For each run: its row, start and stop, and whether other channels move meanwhile."""
        first = max(at.start - margin, 0)
        block = _parts(X, slice(first, at.stop + margin))
        same = np.zeros((len(block), block.shape[1] + 1), bool)
        np.equal(block[:, 1:], block[:, :-1], out=same[:, 1:-1])
        edges = np.flatnonzero(np.diff(same[rows], axis=1)).reshape(-1, 2)
        row, (start, last) = rows[edges[:, 0] // block.shape[1]], edges.T % block.shape[1]
        moves = np.cumsum(~same.all(axis=0))
        runs = [
            row,
            first + start,
            first + last + 1,
            2 * (moves[last] - moves[start]) > last - start,
        ]
        return np.asarray(np.column_stack(runs)[last - start + 1 >= shortest[row]])

    runs = np.vstack(pool.over_columns(long_runs, X.shape))
    is_stepped = tally.holds > 2 * np.bincount(runs[:, 0], minlength=len(chance)) + 2
    runs = runs[~(is_stepped[runs[:, 0]] & _in_a_lull(X, runs[:, 1:3]))]
    alone, together = runs[runs[:, 3] == 1], runs[runs[:, 3] == 0]
    stuck = np.unique(alone[:, 0] % d).tolist()
    # Where each of many channels holds at times, as in a table of genes, that is their nature.
    for channel in stuck if len(stuck) < max(d, _MANY) else ():
        yield Fault("stuck", samples_in(alone[alone[:, 0] % d == channel, 1:3]), (channel,))
    if len(together) and may_freeze:
        yield Fault("frozen", samples_in(together[:, 1:3]))


def _in_a_lull(X: Columns, runs: Array) -> Array:
    """Whether all the channels stir but little in each run, as a coarse one then may not at all."""
    usual = np.abs(np.diff(X.spaced())).mean(axis=1) + 1e-300
    reach = [np.abs(X.read(slice(a, min(b, a + 256))) - X.read(slice(a, a + 1))) for a, b in runs]
    stirs = np.array([np.max(moves.mean(axis=1) / usual) for moves in reach])
    return np.asarray((stirs > 0) & (stirs < _LULL))


def _saturated(X: Columns, tally: _Tally, chance: Array, pool: BlockPool) -> Iterator[Fault]:
    # Zero is no rail: it is where counts, spectra and one-signed sources rest.
    fewest = np.where(chance > _COARSE, 6, 3)
    sides, rows = np.nonzero(
        (tally.at_extremes >= fewest) & (tally.extremes != 0) & (tally.changes > 0)
    )
    if not len(rows):
        return
    signs, rails = 1 - 2 * sides[:, None], tally.extremes[sides, rows][:, None]

    def near_rails(at: slice) -> tuple[list[Array], Array, Array]:
        """The samples at each rail, the nearest value below it, and how many have that."""
        values = signs * _parts(X, at)[rows]
        is_railed = values == rails
        below = values.max(axis=1, initial=-np.inf, where=~is_railed)
        railed = [at.start + np.flatnonzero(marks) for marks in is_railed]
        return railed, below, _count(values == below[:, None])

    railed, below, counts = zip(*pool.over_columns(near_rails, X.shape), strict=True)
    next_counts = np.sum(counts, axis=0, where=below == np.max(below, axis=0))
    for row, parts, next_count in zip(
        rows.tolist(), zip(*railed, strict=True), next_counts, strict=True
    ):
        samples = np.concatenate(parts)
        if len(samples) >= 2 * next_count + fewest[row] - 2:
            # Discrete sources reach an extreme in one way only, so those samples are all alike.
            some = X.read(samples[:: len(samples) // 64 + 1]).T
            if len({sample.tobytes() for sample in some}) > len(some) / 2 + 1:
                yield Fault("saturated", samples, (row % X.shape[0],))
