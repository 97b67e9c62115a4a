"""Both bounds on the margins of a batch of rows, closed in on until they decide.

For one row, B holds the other rows on its zeros (samples x (k - 1)), and q is the subgradient of
its nonzeros. The margin is 1 - t, where

    t = min |g|_inf with B^H g = q  =  max Re(q^H h) / |B h|_1.

So any feasible g bounds it from below, and any h from above. Both are checked as they stand,
so a step that goes astray costs time and never truth.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, apply, lengths
from minvol.diagnostics.sharp.interior_point import InteriorPoint
from minvol.kernels.linalg import adjoint
from minvol.progress import ProgressScope

FLAT_BELOW = 1e-8  # a margin this small is rounding error: the row is not sharp
_ROUNDING = 1e-9
_SINGULAR_BELOW = 1e-13
_MAX_STEPS = 80


@dataclass
class Bounds:
    """For each row, lower <= margin <= upper, and the h that gives the upper bound."""

    lower: Array
    upper: Array
    descent: Array
    work: float = 0.0


def step_work(B_shape: tuple[int, ...], is_complex: bool) -> float:
    """About the multiplications of one step, plus the cost of its calls in the same unit."""
    rows, m, k = B_shape
    return rows * (m + k) * k * (k + 40) * (6 if is_complex else 1) + 3e6


def bound_margins(
    B: Array,
    q: Array,
    gap: float,
    budget: float,
    progress: ProgressScope,
    until_refuted: bool = False,
) -> Bounds:
    """Narrow the bounds until each row is refuted, or certified and within `gap` of its margin."""
    bounds = Bounds(np.full(len(B), -np.inf), np.ones(len(B)), np.zeros_like(q))
    bounds.work = 2 * step_work(B.shape, np.iscomplexobj(B))
    weights = 1 / lengths(B, 2)
    weights[weights > 0.1 / TINY] = 0
    basis, spans = _whiten(B, weights)
    _refute_null_directions(B, q, basis, ~spans, bounds)
    rows = np.flatnonzero(spans)
    if not len(rows) or (until_refuted and not spans.all()):
        return bounds
    if not spans.all():
        B, q, basis, weights = B[rows], q[rows], basis[rows], weights[rows]
    state = InteriorPoint(B @ basis, apply(adjoint(basis), q), weights)
    for _ in range(_MAX_STEPS):
        at_least, at_most = state.bounds()
        lower, upper = 1 - at_most * (1 + _ROUNDING) - _ROUNDING, 1 - at_least
        bounds.lower[rows] = np.fmax(bounds.lower[rows], lower)
        better = upper < bounds.upper[rows]
        bounds.upper[rows[better]] = upper[better]
        bounds.descent[rows[better]] = apply(basis, state.h)[better]
        lower, upper = bounds.lower[rows], bounds.upper[rows]
        refuted = upper <= FLAT_BELOW
        unsettled = ~refuted & ((lower <= FLAT_BELOW / 2) | (upper - lower > gap))
        if not unsettled.any() or (until_refuted and refuted.any()):
            break
        if bounds.work > budget or progress.report(0):
            break
        if not unsettled.all():
            rows, basis = rows[unsettled], basis[unsettled]
            state.keep(unsettled)
        bounds.work += step_work(state.B.shape, np.iscomplexobj(B))
        state.step()
    return bounds


def _whiten(B: Array, weights: Array) -> tuple[Array, Array]:
    """Bases T with (B T)^H diag(weights) (B T) = I, and which rows have one.

    Where B lacks full rank, the first column of T is a null direction.
    """
    gram = adjoint(B) @ (B * weights[:, :, None])
    scales = np.sqrt(np.einsum("rii->ri", gram).real)
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(gram / scales[:, :, None] / scales[:, None, :])
    spans = values[:, 0] > _SINGULAR_BELOW * values[:, -1]
    values[~spans] = 1
    return vectors / scales[:, :, None] / np.sqrt(values)[:, None, :], spans


def _refute_null_directions(B: Array, q: Array, basis: Array, rows: Array, bounds: Bounds) -> None:
    for j in np.flatnonzero(rows):
        h = basis[j, :, 0] / np.linalg.norm(basis[j, :, 0])
        subgradient = np.vdot(q[j], h)
        if np.abs(B[j] @ h).sum() - abs(subgradient) <= _ROUNDING:
            bounds.upper[j] = 0
            bounds.descent[j] = h * np.sign(subgradient).conj() if subgradient else h
