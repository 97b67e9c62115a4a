"""The first guess: orthogonal fixed-point steps on a smoothed l1 loss, in single precision."""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.smoothing import pair_norms, smooth_sign
from minvol.linalg import (
    adjoint,
    complement,
    nearest_orthonormal,
    random_rotation,
    single,
    unit_rows,
)
from minvol.monitor import Run
from minvol.prepare.view import View

_WIDTH = np.float32(0.5)
_MOST_STEPS = 40
_MOST_ESCAPES = 3
_PAIR_SAMPLES = 3000
_SETTLED = 0.05  # radians, for the row that turned most


def rotate(view: View, run: Run) -> Array:
    """A W, from a random start, whose rows are orthonormal and make those of W Z sparse."""
    k = view.frame.k
    fixed = view.inward(np.eye(len(view.Z), dtype=view.Z.dtype))[k:]
    span = complement(fixed)
    rows = _iterate(view, random_rotation(run.rng, k, span) @ span, fixed, span, run)
    for _ in range(_MOST_ESCAPES):
        if rows.dtype.kind == "c" or not _turn_pairs(view, rows):
            break
        rows = _iterate(view, rows, fixed, span, run)
    return np.vstack([rows, fixed])


def _turn_pairs(view: View, rows: Array) -> bool:
    """Turn by 45 degrees the pairs of rows that it makes clearly sparser, if there are any.

    Halfway between two sources lies a saddle or, if their values are discrete, a false minimum.
    """
    Y = rows @ view.single[:, :: -(-view.Z.shape[1] // _PAIR_SAMPLES)]
    pairs, l1 = pair_norms(Y), np.abs(Y).sum(axis=1)
    clearly = 1 - 1.5 / np.sqrt(Y.shape[1])
    turned: set[int] = set()
    for i, j in np.argwhere(np.triu(pairs * pairs.T < 2 * clearly * np.outer(l1, l1), 1)):
        if not {i, j} & turned:
            rows[[i, j]] = np.array([[1, 1], [1, -1]]) @ rows[[i, j]] / np.sqrt(2)
            turned |= {i, j}
    return bool(turned)


def _iterate(view: View, rows: Array, fixed: Array, span: Array, run: Run) -> Array:
    Z, weights, rows = view.single, single(view.weights), single(rows)
    radial_share = 0.5 if Z.dtype.kind == "c" else 1.0

    for _ in range(_MOST_STEPS):
        if not run.monitor.allows("warm_start"):
            break

        def moments(at: slice, rows: Array = rows) -> Array:
            Y = rows @ Z[:, at]
            sign = np.empty_like(Y)
            sums = smooth_sign(Y, _WIDTH, weights[at], sign)
            return np.concatenate([sign @ adjoint(Z[:, at]), sums.T], axis=1)

        totals = run.team.sum_columns(moments, Z.shape)
        _, l1, reciprocal, radial = totals[:, -4:].T.real
        gradient = totals[:, :-4]
        along = np.vecdot(rows, gradient).real
        # Newton's step, but downhill even where the curvature is negative.
        curvature = np.abs(reciprocal - radial_share * radial - along)
        moved = (curvature + along)[:, None] * rows - gradient
        if len(fixed):
            moved = moved @ adjoint(span) @ span
        moved = nearest_orthonormal(single(unit_rows(moved)))
        turn = float(np.sqrt(max(0.0, 1 - np.abs(np.vecdot(rows, moved)).min() ** 2)))
        view.record(run, "warm_start", np.vstack([rows, fixed]), l1, (0.0, turn))
        rows = moved
        if turn < _SETTLED:
            break
    return rows
