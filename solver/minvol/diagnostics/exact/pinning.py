"""Which rows their zeros pin down, and how accurately."""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, lengths, spread, spread_zeros
from minvol.exact.zeros.leverage import Pins, pin
from minvol.kernels.linalg import squared_norms
from minvol.progress import ProgressScope

_LEVEL_IN_DEVIATIONS = 10  # `precision` bounds the rounding error, whose deviation is less
# Rows that fail on a few zeros get more, within this many multiplications plus those of a test
# of this many rows on every sample.
_BUDGET = 5e8
_BUDGET_IN_ROWS = 3


def pinning_errors(
    S: Array, rows: Array, precision: Array, limit: float, progress: ProgressScope
) -> Array:
    """For each of `rows`, the error that rounding leaves if its zeros pin it; else infinity.

    They pin it if they span the other rows with every leverage below `limit`.

    Zeros that lie in a plane off the origin do not count. They are the mark of an offset that was
    missed: it acts as one more atom, and the row mixes two sources so as to cancel it. The
    exception is where all samples lie in such a plane, as fractions that sum to 1 do.
    """
    (dimensions, m), is_zero = S.shape, S == 0
    errors, axes, zeros = np.full(len(precision), np.inf), np.eye(dimensions), is_zero.sum(axis=1)
    resolution, ones = max(float(precision.max()), 1e-7), np.append(1 / lengths(S, 0), 0)
    points = np.zeros((m + 1, dimensions), S.dtype)
    np.multiply(S.T, ones[:m, None], out=points[:m])
    noise = precision / _LEVEL_IN_DEVIATIONS * (np.abs(S) @ ones[:m] / m)[: len(precision)]
    # More samples only lower a leverage, so a few that pass settle it.
    few = int((3 * dimensions + 16 * m / max(1, m - zeros.max())) / limit)

    def are_in_a_plane(pins: Pins, chosen: Array) -> Array:
        level = ones[chosen][:, None]
        fitted = squared_norms(level @ pins.bases)
        return np.asarray(fitted > (1 - pins.doubts) * squared_norms(level))

    budget, total = _BUDGET + _BUDGET_IN_ROWS * m * dimensions**2, len(rows)
    some = spread(np.arange(m), few)[None]
    whole = pin(points[some], np.zeros((1, dimensions)), np.inf, resolution)
    all_in_a_plane = whole.passed & are_in_a_plane(whole, some)
    for count in sorted({min(few, m), min(4 * few, m), m}):
        for batch, chosen in spread_zeros(is_zero, rows, count):
            if budget < 0 or progress.report(np.searchsorted(rows, batch[0]) / total):
                return errors
            budget -= len(batch) * count * dimensions**2 if count > few else 0
            pins = pin(points[chosen], axes[batch], limit, resolution)
            passed = pins.passed & (all_in_a_plane | ~are_in_a_plane(pins, chosen))
            shares = np.minimum(count / np.maximum(zeros[batch], 1), 1)
            found = pins.gains * np.maximum(noise[batch], TINY) * np.sqrt(shares)
            errors[batch] = np.where(passed, found, np.inf)
        rows = rows[~np.isfinite(errors[rows])]
    return errors
