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
    squared,
    unit_rows,
)
from minvol.monitor import Run
from minvol.prepare.view import View

_WIDTH = np.float32(0.5)
_MOST_STEPS = 40
_SKEWED = 0.3
_MOST_ESCAPES = 3
_PAIR_SAMPLES = 3000
_SETTLED = 0.05  # radians, for the row that turned most


def rotate(view: View, run: Run) -> Array:
    """A W, from a random start, whose rows are orthonormal and make those of W Z sparse."""
    k = view.frame.k
    fixed = view.inward(np.eye(len(view.Z), dtype=view.Z.dtype))[k:]
    span = complement(fixed)
    rows = random_rotation(run.rng, k, span) @ span
    if len(fixed) and _is_one_sided(span @ view.Z):
        return np.vstack([_follow_skew(view, rows, fixed, span, run), fixed])
    for _ in range(_MOST_ESCAPES):
        rows = _iterate(view, rows, fixed, span, run)
        if rows.dtype.kind == "c" or not _turn_pairs(view, rows):
            break
    return np.vstack([rows, fixed])


def _is_one_sided(centred: Array) -> bool:
    """Whether the sources' squared skewnesses average well above what chance gives."""
    k, m = centred.shape
    power = squared(centred).sum(axis=0)
    terms = centred * (power - power.mean())
    chance = squared(terms).sum() / m**2
    return bool(squared(terms.mean(axis=1)).sum() > _SKEWED * k + 3 * chance)


def _follow_skew(view: View, rows: Array, fixed: Array, span: Array, run: Run) -> Array:
    """Rows of the most skew, each moved to its median.

    About its mean a one-sided source is not sparse, and one of zeros and ones is the opposite.
    """
    for _ in range(_MOST_STEPS):
        if not run.monitor.allows("warm_start"):
            break
        Y = single(rows) @ view.single
        moved = squared(Y) @ adjoint(view.single) @ adjoint(span) @ span
        moved = nearest_orthonormal(unit_rows(moved))
        turn = _turn(rows, moved)
        l1 = np.abs(Y) @ view.weights
        view.record(run, "warm_start", np.vstack([rows, fixed]), l1, (0.0, turn))
        rows = moved
        if turn < _SETTLED:
            break
    Y = rows @ view.Z / view.shrink
    medians = np.median(Y.real, axis=1)
    if Y.dtype.kind == "c":
        medians = medians + 1j * np.median(Y.imag, axis=1)
    return np.asarray(rows - medians[:, None] * fixed)


def _turn(rows: Array, moved: Array) -> float:
    return float(np.sqrt(max(0.0, 1 - np.abs(np.vecdot(rows, moved)).min() ** 2)))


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
        turn = _turn(rows, moved)
        view.record(run, "warm_start", np.vstack([rows, fixed]), l1, (0.0, turn))
        rows = moved
        if turn < _SETTLED:
            break
    return rows
