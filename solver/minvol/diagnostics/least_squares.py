"""Lower bounds on the margins of all rows at once, without a full Gram matrix for each.

Row j takes g_i = (h_j . s_i) / |s_i| on its zeros. Conjugate gradients find the h_j that make g
feasible, at two matrix products a step for all rows together. What is left of the constraint is
charged to a few of the row's zeros, whose Gram matrix is cheap.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Pace, column_blocks
from minvol.diagnostics.numerics import TINY, adjoint, lengths, spread

_MAX_STEPS = 15
_CHARGE = 5e-3  # the steps end once the leftover costs this little margin
_ZEROS_PER_ROW = 3


def least_squares_margins(S: Array, pulls: Array, pace: Pace) -> Array:
    """A lower bound for each row, or -inf. Row j of `pulls` is q_j, with 0 at position j."""
    k, n = S.shape
    norms = np.concatenate([lengths(S[:, block], 0) for block in column_blocks(k, n)])
    weights = np.where(norms > TINY, 1 / norms, 0)
    floors = np.zeros(k)
    for j in range(k):
        if not pace(0.3 * j / k):
            return np.full(k, -np.inf)
        floors[j] = _least_eigenvalue(S, j, weights)
    if not floors.any():
        return np.full(k, -np.inf)
    H = _conjugate_gradients(S, pulls, weights, floors, pace.part(0.3, 0.95))
    reached, largest = _multiply(S, H, weights, pace)
    if pace.stopped:
        return np.full(k, -np.inf)
    leftover = lengths(pulls - reached, 1) + 1e-13 * np.sqrt(k) * (1 + largest)
    return np.where(floors > 0, 1 - largest - leftover / np.maximum(floors, TINY), -np.inf)


def _least_eigenvalue(S: Array, j: int, weights: Array) -> float:
    """A lower bound on that of the weighted Gram matrix of the other rows on the zeros of row j."""
    k, zeros = len(S), np.flatnonzero((S[j] == 0) & (weights > 0))
    count = _ZEROS_PER_ROW * k + 20
    while len(zeros) >= k - 1:
        chosen = spread(zeros, count)
        B = np.delete(S.take(chosen, axis=1), j, axis=0) * np.sqrt(weights[chosen])
        values = np.linalg.eigvalsh(B @ adjoint(B))
        if values[0] > 1e-11 * values[-1]:
            return float(0.99 * values[0])
        if count >= min(len(zeros), 2 * S.shape[1] // k):  # more would cost n k^3 over the rows
            break
        count *= 4
    return 0.0


def _multiply(S: Array, H: Array, weights: Array, pace: Pace) -> tuple[Array, Array]:
    """For each row, B^H g with position j cleared, and |g|_inf."""
    reached, largest = np.zeros_like(H), np.zeros(len(S))
    for block in column_blocks(*S.shape):
        if not pace(0):
            break
        samples = S[:, block]
        g = H @ samples
        g *= samples == 0
        g *= weights[block]
        largest = np.maximum(largest, np.abs(g).max(axis=1))
        reached += g @ adjoint(samples)
    np.fill_diagonal(reached, 0)
    return reached, largest


def _conjugate_gradients(
    S: Array, pulls: Array, weights: Array, floors: Array, pace: Pace
) -> Array:
    gram = np.zeros_like(pulls)
    for block in column_blocks(*S.shape):
        gram += (S[:, block] * weights[block]) @ adjoint(S[:, block])
    inverse = np.linalg.inv(gram + 1e-12 * np.trace(gram) * np.eye(len(S)))
    H, direction, residual = np.zeros_like(pulls), np.zeros_like(pulls), pulls.copy()
    previous = np.ones(len(S))
    for step in range(_MAX_STEPS):
        done = (lengths(residual, 1) <= _CHARGE * floors) | (floors == 0)
        if done.all() or not pace(step / _MAX_STEPS):
            break
        # The inverse of the Gram matrix without row and column j, from the inverse of the whole.
        guess = residual @ inverse
        guess -= (guess.diagonal() / inverse.diagonal())[:, None] * inverse
        np.fill_diagonal(guess, 0)
        guess[done] = 0
        current = (residual.conj() * guess).real.sum(axis=1)
        direction = guess + (current / previous)[:, None] * direction
        product, _ = _multiply(S, direction, weights, pace)
        curvature = (direction.conj() * product).real.sum(axis=1)
        length = (current / np.maximum(curvature, TINY))[:, None]
        H += length * direction
        residual -= length * product
        previous = np.maximum(current, TINY)
    return H
