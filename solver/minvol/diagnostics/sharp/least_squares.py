"""Bounds on the margins of all rows at once, without a full Gram matrix for each.

Row j takes g_i = (h_j . s_i) / |s_i| on its zeros. Conjugate gradients (Hestenes and Stiefel, 1952)
find the h_j that make g nearly feasible, at two matrix products a step for all rows together. A few
of the row's zeros, whose Gram matrix is cheap, then absorb what is left of the constraint.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, apply, lengths, spread_zeros
from minvol.diagnostics.totals import Totals, blocks
from minvol.kernels.linalg import adjoint, inverse_choleskys, squared_norms
from minvol.kernels.zeros import keep_on_zeros
from minvol.prepare.columns import Columns
from minvol.progress import ProgressScope
from minvol.runtime.threads import one_blas_thread

_MAX_STEPS = 15
_QUICK_STEPS = 3  # so few steps shrink so fast that the triangle inequality bounds g well
_CHARGE = 0.02  # the steps end once the leftover should cost this little margin
_PEAK = 4  # the largest change of g that absorbing makes, over its root mean square
_ZEROS_PER_ROW = 4
_MOST_ENTRIES = 1 << 22


def least_squares_margins(
    totals: Totals, q: Array, progress: ProgressScope
) -> tuple[Array, Array, Array]:
    """For each row, a lower bound or -inf, an upper bound, and the h that gives the latter.

    `q` holds the subgradients.
    """
    S, (k, n) = totals.S, totals.S.shape
    count, size = _ZEROS_PER_ROW * k + 20, np.trace(totals.gram).real
    inverse = np.linalg.inv(totals.gram + 1e-12 * size * np.eye(k))
    settled = size * (_CHARGE / _PEAK * min(count / n, 1)) ** 2
    H, direction, leftover = np.zeros_like(q), np.zeros_like(q), q.copy()
    previous, largest, upper, done = np.ones(k), np.zeros(k), np.ones(k), totals.zeros < k - 1
    for step in range(_MAX_STEPS + 1):
        # The inverse of the Gram matrix without row and column j, from the inverse of the whole.
        guess = leftover @ inverse
        guess -= (guess.diagonal() / inverse.diagonal())[:, None] * inverse
        np.fill_diagonal(guess, 0)
        current = np.vecdot(leftover, guess).real
        done |= current <= settled
        if done.all() or step == _MAX_STEPS or progress.stopped:
            break
        direction = (guess + (current / previous)[:, None] * direction) * ~done[:, None]
        product, peaks, _ = _on_zeros(
            direction, S, progress.part(1 - 0.7**step, 1 - 0.7 ** (step + 1))
        )
        curvature = np.vecdot(direction, product).real
        # No curvature, or a g far above 1: the row's zeros do not span, or it is far from sharp.
        done |= curvature <= 1e-3 * np.abs(current) * peaks
        length = np.divide(current, curvature, out=np.zeros(k), where=~done)
        H += length[:, None] * direction
        leftover -= length[:, None] * product
        largest, previous = largest + length * peaks, np.maximum(current, TINY)
    if step > _QUICK_STEPS or largest.max() > 0.9:
        product, largest, costs = _on_zeros(H, S, progress)
        leftover, upper = q - product, 1 - np.vecdot(q, H).real / np.maximum(costs, TINY)
    if progress.stopped:
        return np.full(k, -np.inf), np.ones(k), np.zeros_like(q)
    return 1 - largest - _absorb(totals, leftover, 1 + largest, count), upper, H


def _on_zeros(H: Array, S: Columns, progress: ProgressScope) -> tuple[Array, Array, Array]:
    """For the g of each row of H: g S^H without its own entry, max |g|, and the sum of |g| |s|."""
    product, largest, costs = np.zeros_like(H), np.zeros(len(H)), np.zeros(len(H))
    for block in blocks(S, progress):
        g = H @ block
        peaks, sums = keep_on_zeros(g, block, 1 / lengths(block, 0))
        product += g @ adjoint(block)
        largest, costs = np.maximum(largest, peaks), costs + sums
    np.fill_diagonal(product, 0)
    return product, largest, costs


@one_blas_thread()  # its matrices are small, and SciPy has a BLAS of its own
def _absorb(totals: Totals, leftover: Array, scale: Array, count: int) -> Array:
    """For each row, a bound on the change of g on a few zeros that cancels its leftover exactly.

    It is infinite where those zeros do not span the other rows.
    """
    (k, n), rng = totals.S.shape, np.random.default_rng(0)
    changes, rows = np.full(k, np.inf), np.flatnonzero(totals.zeros >= k - 1)
    while len(rows):
        wanted = min(count * n // int(totals.zeros[rows].min()) * 5 // 4, _MOST_ENTRIES // k)
        samples = totals.S.read(totals.draw(wanted, rng))
        is_zero, sizes = samples == 0, np.append(np.sqrt(lengths(samples, 0)), 1)
        points = np.zeros((len(sizes), k), samples.dtype)
        np.divide(samples.T, sizes[:-1, None], out=points[:-1])
        for batch, chosen in spread_zeros(is_zero & ~is_zero.all(axis=0), rows, count):
            B = points[chosen]
            grams = adjoint(B) @ B
            grams[range(len(batch)), batch, batch] = size = squared_norms(B) / k
            roots, is_definite = inverse_choleskys(grams)
            h, most = apply(adjoint(roots), apply(roots, leftover[batch])), squared_norms(roots)
            # `most` bounds the inverse's norm, and so what rounding can hide.
            rounding = 1e-13 * np.sqrt(k) * most * (scale[batch] + size * np.abs(h).max(axis=1))
            largest = np.abs(apply(B, h) / sizes[chosen]).max(axis=1, initial=0)
            changes[batch] = np.where(
                is_definite & (most * size < 1e11), largest + rounding, np.inf
            )
        rows = rows[np.isinf(changes[rows]) & (count < totals.zeros[rows])]
        if count >= min(2 * n, _MOST_ENTRIES) // k:  # more would cost n k^3 over the rows
            break
        count *= 4
    return changes
