"""Pairing the components of two answers, one to one."""

import numpy as np

from minvol.arrays import Array


def best_pairs(likeness: Array) -> tuple[Array, Array]:
    """The ascending rows, and their columns, whose entries have the largest sum."""
    favourites = likeness.argmax(axis=1)
    if len(set(favourites.tolist())) == len(likeness):
        return np.arange(len(likeness)), favourites
    from scipy.optimize import linear_sum_assignment  # slow to import, and often needless

    rows, columns = linear_sum_assignment(likeness, maximize=True)
    return rows, columns
