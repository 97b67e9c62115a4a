"""Which samples are fresh evidence. Zero, repeated, proportional and interpolated ones are not.

The exception is an axis: samples in which one source alone is active are proportional by nature,
and at k = 2 they are all the zeros there are. They count if they clearly outnumber the
proportional samples of every other direction.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Pace, column_blocks
from minvol.diagnostics.numerics import gaussian, lengths, spread, squared

_KEYS = 3
_KEPT_PER_ROW = 32
_SILENT_BELOW = 1e-9  # of a row's mean modulus: a sample this small throughout is a zero sample
_ON_AXIS = 0.9999  # a cosine; slight noise keeps a sample beside its axis
_COMMON_AXES = 0.1  # the share of samples on axes from which even a pair on one counts


@dataclass(frozen=True)
class Samples:
    """The samples that count, in the order of the data."""

    S: Array  # with its rows rescaled to a similar typical size
    has_zero: bool  # some sample was all zero


def fresh_samples(
    S: Array, precision: float, most: int, rng: np.random.Generator, pace: Pace
) -> Samples:
    """Of about `most` samples, those that count. What a subset pins down, the whole does too."""
    keys = gaussian(rng, (_KEYS, len(S)), S)
    peaks = [np.abs(S[:, block]).max(axis=0) for block in column_blocks(*S.shape)]
    live = np.concatenate(peaks) > _SILENT_BELOW / S.shape[1]
    pace(0.2)
    usable = live & ~_is_interpolated(keys[0] @ S, min(3 * precision, 1e-5) + 1e-13)
    chosen = S.take(_choose(S, np.flatnonzero(usable if usable.any() else live), most, rng), axis=1)
    # Heavy tails set a row's l1 norm, and would leave its ordinary entries tiny.
    pace(0.5)
    scales = np.sqrt(squared(chosen) @ lengths(chosen, 0) ** -2)
    chosen /= np.maximum(scales, 1e-6 * scales.max())[:, None]
    norms = lengths(chosen, 0)
    tolerance = float(np.clip(30 * precision, 1e-7, 1e-4))
    if len(S) == 2 and not np.iscomplexobj(S):  # directions crowd a circle, and meet by chance
        tolerance = min(tolerance, 0.02 / len(norms))
    directions = _refine(np.zeros(len(norms), int), np.abs(keys @ chosen) / norms, tolerance)
    if directions.max() + 1 < len(norms):
        copies = _refine(directions, np.log(norms)[None], tolerance)
        on_axis = np.abs(chosen).max(axis=0) > _ON_AXIS * norms
        chosen = chosen.take(_counted(directions, copies, on_axis), axis=1)
    chosen /= np.median(norms)
    pace(1)
    return Samples(chosen, has_zero=not live.all())


def _counted(directions: Array, copies: Array, on_axis: Array) -> Array:
    """One sample of each direction, and more of an axis as far as it outnumbers the others."""
    leaders, originals = (np.unique(group, return_index=True)[1] for group in (directions, copies))
    originals = originals[np.argsort(directions[originals], kind="stable")]
    sizes, is_axis = np.bincount(directions[originals]), on_axis[leaders]
    others = sizes[~is_axis].max(initial=1)
    are_common = sizes[is_axis].sum() >= _COMMON_AXES * sizes.sum()
    outnumbers = is_axis & (sizes >= (2 if others == 1 and are_common else 2 * others + 2))
    places = np.arange(len(originals)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    more = np.repeat(outnumbers, sizes) & (places % others == 0)
    return np.union1d(leaders[~outnumbers], originals[more])


def _is_interpolated(signal: Array, tolerance: float) -> Array:
    """Which samples lie midway between their neighbours, as in a gap that was filled in."""
    sizes, midway = np.abs(signal), np.zeros(len(signal), bool)
    midway[1:-1] = np.abs(np.diff(signal, 2)) <= tolerance * (sizes[:-2] + sizes[2:])
    return midway


def _choose(S: Array, usable: Array, most: int, rng: np.random.Generator) -> Array:
    if len(usable) <= most:
        return usable
    chosen = np.zeros(S.shape[1], bool)
    chosen[rng.choice(usable, most, replace=False)] = True
    for row in S:
        if np.count_nonzero(row) * most < _KEPT_PER_ROW * len(usable):  # a rare source
            chosen[spread(usable[row[usable] != 0], _KEPT_PER_ROW)] = True
    return np.flatnonzero(chosen)


def _refine(labels: Array, keys: Array, tolerance: float) -> Array:
    """Split groups wherever a sorted key jumps. Near-equal samples are never parted."""
    labels = labels.copy()
    for key in keys:
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if not len(shared):
            break
        order = shared[np.lexsort((key[shared], labels[shared]))]
        jumps = (np.diff(key[order]) > tolerance) | (np.diff(labels[order]) != 0)
        labels[order] = labels.max() + 1 + np.concatenate([[0], np.cumsum(jumps)])
    return np.unique(labels, return_inverse=True)[1]
