"""Both bounds on the margins of a batch of rows, by a primal-dual Newton method.

For one row, B holds the other rows on its zeros (samples x (k - 1)), and q is the pull of its
nonzeros. The margin is 1 - t, where

    t = min |g|_inf with B^H g = q  =  max Re(q^H h) / |B h|_1.

So any feasible g bounds it from below, and any h from above. The iteration smooths |y| to
sqrt(|y|^2 + mu^2), with y = B h, and lowers mu as the two bounds close in.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Pace
from minvol.diagnostics.numerics import TINY, adjoint, lengths, squared

FLAT_BELOW = 1e-8  # a margin this small is rounding error: the row is not sharp
_ROUNDING = 1e-9
_SINGULAR_BELOW = 1e-13
_MAX_STEPS = 60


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
    B: Array, q: Array, gap: float, budget: float, pace: Pace, until_refuted: bool = False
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
    state = _Newton(B @ basis, _apply(adjoint(basis), q), weights)
    for _ in range(_MAX_STEPS):
        lower, upper = state.bounds()
        bounds.lower[rows] = np.fmax(bounds.lower[rows], lower)
        better = upper < bounds.upper[rows]
        bounds.upper[rows[better]] = upper[better]
        bounds.descent[rows[better]] = _apply(basis, state.h)[better]
        lower, upper = bounds.lower[rows], bounds.upper[rows]
        refuted = upper <= FLAT_BELOW
        unsettled = ~refuted & ((lower <= FLAT_BELOW / 2) | (upper - lower > gap))
        if not unsettled.any() or (until_refuted and refuted.any()):
            break
        if bounds.work > budget or not pace(0):
            break
        if not unsettled.all():
            rows, basis = rows[unsettled], basis[unsettled]
            state.keep(unsettled)
        bounds.work += step_work(state.B.shape, np.iscomplexobj(B))
        try:
            state.step()
        except np.linalg.LinAlgError:
            break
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
        pull = np.vdot(q[j], h)
        if np.abs(B[j] @ h).sum() - abs(pull) <= _ROUNDING:
            bounds.upper[j] = 0
            bounds.descent[j] = h * np.sign(pull).conj() if pull else h


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def _inner(u: Array, v: Array) -> Array:
    return np.asarray((u.conj() * v).real.sum(axis=1))


class _Newton:
    """Minimises |B h|_1 subject to Re(q^H h) = 1, for a stack of whitened B."""

    def __init__(self, B: Array, q: Array, weights: Array) -> None:
        self.B, self.weights = B, weights
        self.size = lengths(q, 1)
        self.q = q / self.size[:, None]
        self.q[self.size <= TINY] = np.eye(q.shape[1])[0]  # no pull: any direction will do
        self.h = self.q.copy()
        self.y = _apply(B, self.h)
        self.feasible = weights * self.y  # the least-squares g
        self.count = np.count_nonzero(weights, axis=1)
        self.mu = 0.3 * np.abs(self.y).sum(axis=1) / self.count
        self.g = self.y / self._smoothed()

    def keep(self, rows: Array) -> None:
        for name, value in vars(self).items():
            setattr(self, name, value[rows])

    def bounds(self) -> tuple[Array, Array]:
        # Least squares removes whatever rounding left of the constraint's residual.
        residual = self.q - self._correlate(self.feasible)
        g = self.feasible + self.weights * _apply(self.B, residual)
        largest = np.abs(g).max(axis=1) * self.size
        ratio = self.size * _inner(self.q, self.h) / np.maximum(np.abs(self.y).sum(axis=1), TINY)
        return 1 - largest * (1 + _ROUNDING) - _ROUNDING, 1 - ratio

    def step(self) -> None:
        B, y, g, rho = self.B, self.y, self.g, self._smoothed()
        # Linearising rho g = y gives g = y / rho + plain dy + mirrored conj(dy).
        plain, mirrored = (1 - g * y.conj() / (2 * rho)) / rho, -g * y / (2 * rho**2)
        sides = np.stack([self.q, self._correlate(y / rho)], axis=2)
        along, against = np.moveaxis(self._solve(plain, mirrored, sides), 2, 0)
        level = _inner(self.q, against) / _inner(self.q, along)
        dh = level[:, None] * along - against
        dy = _apply(B, dh)
        g = y / rho + plain * dy + mirrored * dy.conj()
        self.feasible = g / level[:, None]
        self.g = g / np.maximum(np.abs(g), 1)
        share = self._damping(dy, rho.sum(axis=1))[:, None]
        self.h = self.h + share * dh
        self.y = _apply(B, self.h)
        self.mu = np.maximum(self.mu * (1 - 0.7 * share[:, 0]), 1e-14 / self.count)

    def _smoothed(self, dy: Array | float = 0.0) -> Array:
        return np.asarray(np.sqrt(squared(self.y + dy) + self.mu[:, None] ** 2))

    def _correlate(self, g: Array) -> Array:
        return np.asarray((g.conj()[:, None, :] @ self.B)[:, 0].conj())

    def _damping(self, dy: Array, objective: Array) -> Array:
        share = np.ones(len(dy))
        for _ in range(12):
            worse = self._smoothed(share[:, None] * dy).sum(axis=1) > objective * (1 + 1e-14)
            if not worse.any():
                break
            share[worse] /= 2
        return share

    def _solve(self, plain: Array, mirrored: Array, sides: Array) -> Array:
        B, BH = self.B, adjoint(self.B)
        if not np.iscomplexobj(B):
            return np.linalg.solve(BH @ (B * (plain + mirrored)[:, :, None]), sides)
        H, K = BH @ (B * plain[:, :, None]), (BH * mirrored[:, None, :]) @ BH.swapaxes(1, 2)
        system = np.block([[(H + K).real, (K - H).imag], [(H + K).imag, (H - K).real]])
        solved = np.linalg.solve(system, np.concatenate([sides.real, sides.imag], axis=1))
        real, imaginary = np.split(solved, 2, axis=1)
        return np.asarray(real + 1j * imaginary)
