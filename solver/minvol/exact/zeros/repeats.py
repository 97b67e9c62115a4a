"""Which samples repeat others: zeros on those are no fresh evidence."""

from typing import NamedTuple

import numpy as np

from minvol.arrays import Array


class Repeats(NamedTuple):
    """The samples that are no copies of others, ordered by their direction."""

    originals: Array  # their numbers
    directions: Array  # for each, the label of its direction, from 0
    places: Array  # for each, how many come before it in that direction
    sizes: Array  # for each direction, how many it has


def find_repeats(keys: Array, norms: Array, tolerance: float) -> Repeats | None:
    """None if no two of m samples are proportional.

    `keys` is (c, m): numbers that depend on a sample's direction alone, such as the moduli of
    random projections of the unit samples. `norms` is (m,).
    """
    directions = _refine(np.zeros(len(norms), int), keys, tolerance)
    if directions.max() + 1 == len(norms):
        return None
    copies = _refine(directions, np.log(norms)[None], tolerance)
    originals = np.unique(copies, return_index=True)[1]
    originals = originals[np.lexsort((originals, directions[originals]))]
    sizes = np.bincount(directions[originals])
    places = np.arange(len(originals)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return Repeats(originals, directions[originals], places, sizes)


def _refine(labels: Array, keys: Array, tolerance: float) -> Array:
    """Split groups wherever a sorted key jumps. Near-equal samples are never parted."""
    labels = labels.copy()
    for key in keys:
        shared = np.flatnonzero(np.bincount(labels)[labels] > 1)
        if not len(shared):
            break
        order = shared[np.argsort(key[shared])]
        order = order[np.argsort(labels[order], kind="stable")]
        jumps = (np.diff(key[order]) > tolerance) | (np.diff(labels[order]) != 0)
        labels[order] = labels.max() + 1 + np.concatenate([[0], np.cumsum(jumps)])
    return np.asarray(np.cumsum(np.bincount(labels) > 0)[labels] - 1)
