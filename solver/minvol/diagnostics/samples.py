"""Which samples are fresh evidence. Zero, repeated and proportional ones are not."""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import column_blocks
from minvol.diagnostics.numerics import gaussian, lengths, spread

_KEYS = 3
_KEPT_PER_ROW = 32


@dataclass(frozen=True)
class Samples:
    """The first sample of each direction, in the order of the data."""

    S: Array  # with rows rescaled to a similar typical size
    units: Array  # the same at length 1, below which an offset adds a row for its constant
    sizes: Array  # how many different lengths occur along each direction
    scales: Array  # what each row was divided by
    tolerance: float  # directions this close were taken as one


def distinct_samples(
    S: Array, precision: float, has_offset: bool, most: int, rng: np.random.Generator
) -> Samples:
    """Group about `most` samples by direction. A subset suffices to pin a row down."""
    chosen = S.take(_choose(S, most, rng), axis=1)
    # Heavy tails set a row's l1 norm, and would leave its ordinary entries tiny.
    scales = lengths(chosen / lengths(chosen, 0), 1) * lengths(chosen, 0).mean()
    chosen /= scales[:, None]
    norms = lengths(chosen, 0)
    tolerance = float(np.clip(30 * precision, 1e-7, 1e-4))
    keys = gaussian(rng, (_KEYS, len(S)), S)
    directions = _refine(np.zeros(len(norms), int), np.abs(keys @ chosen) / norms, tolerance)
    copies = _refine(directions, np.log(norms)[None], tolerance)
    _, first = np.unique(directions, return_index=True)
    sizes = np.bincount(directions[np.unique(copies, return_index=True)[1]])
    order = np.argsort(first)
    chosen = chosen.take(first[order], axis=1)
    points = chosen
    if has_offset:
        points = np.vstack([chosen, np.full(len(first), np.median(norms))])
    return Samples(chosen, points / lengths(points, 0), sizes[order], scales, tolerance)


def _choose(S: Array, most: int, rng: np.random.Generator) -> Array:
    live = np.flatnonzero(np.concatenate([S[:, b].any(axis=0) for b in column_blocks(*S.shape)]))
    if len(live) <= most:
        return live
    chosen = np.zeros(S.shape[1], bool)
    chosen[rng.choice(live, most, replace=False)] = True
    for row in S:
        if np.count_nonzero(row) * most < _KEPT_PER_ROW * len(live):  # a rare source
            chosen[spread(np.flatnonzero(row), _KEPT_PER_ROW)] = True
    return np.flatnonzero(chosen)


def _refine(labels: Array, keys: Array, tolerance: float) -> Array:
    """Split groups wherever a sorted key jumps. Near-equal samples are never parted."""
    for key in keys:
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if not len(shared):
            break
        order = shared[np.lexsort((key[shared], labels[shared]))]
        jumps = (np.diff(key[order]) > tolerance) | (np.diff(labels[order]) != 0)
        labels = labels.copy()
        labels[order] = labels.max() + 1 + np.concatenate([[0], np.cumsum(jumps)])
    return np.unique(labels, return_inverse=True)[1]
