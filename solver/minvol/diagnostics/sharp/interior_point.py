"""min |g|_inf with B^H g = q, for a stack of small problems, real or complex.

A primal-dual interior-point method (Kojima, Mizuno and Yoshise, 1989; for sums of norms, Andersen,
Christiansen, Conn and Overton, 2000).

The dual is min |B h|_1 with Re(q^H h) = 1. With y = B h, a bound rho >= |y| and |g| <= 1, the
primal-dual steps follow the path

    y = rho g,    rho - Re(conj(g) y) = mu,    B^H g = level q,

on which mu falls to 0. Every array has one problem in each row.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, apply, lengths
from minvol.kernels.linalg import adjoint, squared

_TO_BOUNDARY = 0.95
_RIDGE = 1e-15
_LEAST_GAP = 1e-12


class InteriorPoint:
    """B is whitened: B^H diag(weights) B = I. A sample of weight 0 is padding."""

    def __init__(self, B: Array, q: Array, weights: Array) -> None:
        self.B, self.weights, self.size = B, weights, lengths(q, 1)
        self.q = q / self.size[:, None]
        self.q[self.size <= TINY] = np.eye(q.shape[1])[0]  # no pull: any direction will do
        self.h = self.q.copy()
        self.y = apply(B, self.h)
        self.count = np.count_nonzero(weights, axis=1)
        self.rho = np.abs(self.y) + (np.abs(self.y).sum(axis=1) / self.count)[:, None]
        self.g, self.level = np.zeros_like(self.y), np.zeros(len(B))
        self.centring = np.full(len(B), 0.3)

    def keep(self, rows: Array) -> None:
        for name, value in vars(self).items():
            setattr(self, name, value[rows])

    def bounds(self) -> tuple[Array, Array]:
        """The optimum is at least the first and at most the second."""
        g = self.g / np.maximum(self.level, TINY)[:, None]
        for _ in range(2):  # least squares makes g feasible, and again for its own rounding
            g = g + self.weights * apply(self.B, self.q - self._correlate(g))
        norms = np.maximum(np.abs(apply(self.B, self.h)).sum(axis=1), TINY)
        return self.size * _inner(self.q, self.h) / norms, self.size * np.abs(g).max(axis=1)

    def step(self) -> None:
        y, g, rho = self.y, self.g, self.rho
        aligned = (g.conj() * y).real
        gap = np.sum(rho - aligned, axis=1, where=self.weights > 0)
        mu = (np.maximum(self.centring * gap, _LEAST_GAP) / self.count)[:, None]
        slope = (g + y / rho) / (1 + aligned / rho)

        def linearised(new_y: Array) -> tuple[Array, Array]:
            new_rho = mu / (1 + aligned / rho) + (slope.conj() * new_y).real
            return new_rho, g + (new_y - new_rho * g) / rho

        # The new g changes by plain dy + mirrored conj(dy).
        plain, mirrored = (1 - g * slope.conj() / 2) / rho, -g * slope / (2 * rho)
        along, against = self._solve(plain, mirrored, self._correlate(linearised(y)[1]))
        level = _inner(self.q, against) / _inner(self.q, along)
        dh = level[:, None] * along - against
        dy = apply(self.B, dh)
        new_rho, new_g = linearised(y + dy)
        dual, primal = _step_size(g, new_g - g, 1, 0), _step_size(y, dy, rho, new_rho - rho)
        self.g = g + dual[:, None] * (new_g - g)
        self.level = self.level + dual * (level - self.level)
        self.h, self.y = self.h + primal[:, None] * dh, y + primal[:, None] * dy
        self.rho = rho + primal[:, None] * (new_rho - rho)
        self.centring = np.clip((1 - np.minimum(dual, primal)) ** 2, 0.2, 0.8)

    def _correlate(self, g: Array) -> Array:
        return np.asarray((g.conj()[:, None, :] @ self.B)[:, 0].conj())

    def _solve(self, plain: Array, mirrored: Array, excess: Array) -> tuple[Array, Array]:
        """The two dh that change B^H g by q and by `excess`, apart from multiples of q."""
        B, BH, sides = self.B, adjoint(self.B), np.stack([self.q, excess], axis=2)
        if np.iscomplexobj(B):
            H, K = BH @ (B * plain[:, :, None]), (BH * mirrored[:, None, :]) @ BH.swapaxes(1, 2)
            system = np.block([[(H + K).real, (K - H).imag], [(H + K).imag, (H - K).real]])
            sides = np.concatenate([sides.real, sides.imag], axis=1)
        else:
            system = BH @ (B * (plain + mirrored)[:, :, None])
        # The system is nearly singular along h. A term in q q^T, which the constraint ignores,
        # mends that.
        size = np.abs(system).max(axis=(1, 2), keepdims=True) + 1
        q = sides[:, :, :1]
        system += size * (q @ adjoint(q) + _RIDGE * np.eye(system.shape[1]))
        solved = np.linalg.solve(system, sides)
        if np.iscomplexobj(B):
            real, imaginary = np.split(solved, 2, axis=1)
            solved = real + 1j * imaginary
        return solved[:, :, 0], solved[:, :, 1]


def _inner(u: Array, v: Array) -> Array:
    return np.asarray((u.conj() * v).real.sum(axis=1))


def _step_size(u: Array, du: Array, bound: Array | float, dbound: Array | float) -> Array:
    """The step, at most 1, that keeps every |u| safely below its bound."""
    square, cross = dbound**2 - squared(du), bound * dbound - (u.conj() * du).real
    room = np.maximum(bound**2 - squared(u), TINY)
    inverse = (np.sqrt(np.maximum(cross**2 - square * room, 0)) - cross) / room
    return np.asarray(1 / np.maximum(inverse.max(axis=1) / _TO_BOUNDARY, 1))
