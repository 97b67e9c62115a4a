"""Taking rows that have passed the test of exactness into an iterate.

Sources with a few discrete values need care, since their sums and differences have exact zeros too.
Such a row is traded for a sparser one wherever adding a multiple of another row gives one that
takes no more values.
"""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.zeros.exactness import ExactnessTest
from minvol.kernels.linalg import complement, unit_rows
from minvol.prepare.subsample import Subsample

_PROBE_COLUMNS = 400
_MOST_PASSES = 4
_ALIKE = 1e-4


def with_exact_rows(iterate: Iterate, test: ExactnessTest, W: Array, tolerances: Array) -> Iterate:
    """The iterate moved to W, in which `tolerances` marks more rows exact, unless those repeat.

    W applies to the test's subsample.
    """
    if not tolerances.any():
        return iterate
    data, tolerances, W = test.subsample, iterate.tolerances + tolerances, unit_rows(W)
    W = _sparsen(data, W, np.flatnonzero(tolerances), test.floors(W))
    if _is_singular(W):
        loose = iterate.free & (tolerances == 0)
        if _is_singular(W[~loose]):
            return iterate
        W[loose] = complement(W[~loose])
    W = data.outward(W)
    return iterate if _is_singular(W, 1e-10) else replace(iterate, W=W, tolerances=tolerances)


def _is_singular(rows: Array, below: float = 1e-5) -> bool:
    return bool(np.abs(np.linalg.qr(unit_rows(rows).T, mode="raw")[0].diagonal()).min() < below)


def _sparsen(data: Subsample, W: Array, rows: Array, floors: Array) -> Array:
    """W with its discrete `rows` made as sparse as pairwise moves can. All of `rows` are exact.

    `floors` is the level at which an entry of each row is zero.
    """
    rows = rows[is_discrete(data, W[rows], floors[rows])]
    if not len(rows):
        return W
    W = W.copy()
    partners = np.concatenate([rows, np.arange(data.whitening.k, len(W))])
    Y, levels = W @ data.Z, 4 * floors
    for _ in range(_MOST_PASSES):
        moved = False
        for j in rows:
            for i in partners[partners != j]:
                active = np.abs(Y[i]) > levels[i]
                shared = active & (np.abs(Y[j]) > levels[j])
                lost = np.count_nonzero(active) - np.count_nonzero(shared)
                if np.count_nonzero(shared) <= lost:
                    continue
                ratio, gained = _commonest(Y[j, shared] / Y[i, shared])
                if gained <= lost + 2 * np.sqrt(lost):
                    continue
                pair = np.array([W[j], W[j] - ratio * W[i]])
                before, after = _count_values(data, pair, floors[[j, j]])[0]
                if after <= before:
                    W[j] -= ratio * W[i]
                    Y[j] -= ratio * Y[i]
                    moved = True
        if not moved:
            break
    return W


def is_discrete(data: Subsample, rows: Array, floors: Array) -> Array:
    distinct, nonzeros = _count_values(data, rows, floors)
    return np.asarray(distinct < nonzeros / 4)


def _count_values(data: Subsample, rows: Array, floors: Array) -> tuple[Array, Array]:
    """Each row's distinct moduli and its nonzeros, on a few samples."""
    probe = slice(None, None, -(-data.Z.shape[1] // _PROBE_COLUMNS))
    moduli = np.abs(rows @ data.Z[:, probe])
    moduli = np.sort(np.where(moduli > 4 * floors[:, None], moduli / data.shrink[probe], 0))
    distinct = np.sum(np.diff(moduli) > _ALIKE * moduli[:, 1:], axis=1)
    return distinct, np.count_nonzero(moduli, axis=1)


def _commonest(values: Array) -> tuple[Array, int]:
    """The value that recurs most, up to rounding, and how often."""
    keys = values.real + np.pi * values.imag
    order = np.argsort(keys)
    breaks = np.diff(keys[order]) > _ALIKE * np.abs(values[order[1:]])
    largest = max(np.split(order, np.flatnonzero(breaks) + 1), key=len)
    return values[largest].mean(), len(largest)
