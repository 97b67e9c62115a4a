"""Which components are trusted alone, and which only together.

A group's atoms may be arbitrary while their span is not. So only what leaks in from outside the
group counts against it. One group of all the sources identifies nothing.
"""

import numpy as np

from minvol.arrays import Array

MOST_JOINED = 4  # components that a group takes in for no reason but that refits mix them


def trusted_sets(
    shares: Array, alike: Array, leaks: Array, is_shaped: Array, most_leak: float
) -> Array:
    """For each component, the number of the first in its trusted set, or -1. The rest are (k, k).

    Sources that share their activity, or are alike, are tried together. Then each source that is
    left and is like no other is tried alone, and then with those that leak into it.
    """
    labels, links = np.arange(len(leaks)), (shares | alike) & is_shaped & is_shaped[:, None]
    for pair in np.argwhere(links):
        labels[labels == labels[pair].max()] = labels[pair].min()
    sets, totals, everything = np.full(len(leaks), -1), leaks.sum(axis=1), max(2, is_shaped.sum())

    def admit(group: Array, limit: float) -> bool:
        outside = totals[group] - (leaks[group][:, group] * (1 - np.eye(len(group)))).sum(axis=1)
        is_apart = alike[group].sum() == alike[group][:, group].sum()
        if is_trusted := bool(outside.max() < limit**2 and is_apart and len(group) < everything):
            sets[group] = group.min()
        return is_trusted

    for label in np.flatnonzero(np.bincount(labels) > 1):
        admit(np.flatnonzero(labels == label), most_leak)
    is_good = (sets < 0) & is_shaped & ~alike.any(axis=1) & (totals < most_leak**2)
    sets[is_good] = np.flatnonzero(is_good)
    for j in np.argsort(totals):
        is_free, group = (sets < 0) & is_shaped, np.array([j])
        while sets[j] < 0 and is_shaped[j] and len(group) <= min(MOST_JOINED, is_free.sum() - 1):
            pulls = np.where(is_free, leaks[group].sum(axis=0), -1)
            pulls[group] = -1
            admit(group := np.append(group, pulls.argmax()), most_leak)
    return sets
