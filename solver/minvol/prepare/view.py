"""The samples that a stage works on: all of them, or a few with their lengths evened out.

Zeros survive both leaving samples out and rescaling them, so the search for an exact answer can use
a small, well-conditioned view however large or heavy-tailed X is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.linalg import adjoint, log_det, single, squared
from minvol.monitor import Run
from minvol.prepare.frame import Frame
from minvol.prepare.zero_level import ZeroLevel
from minvol.progress import Stage

_EVENING_PASSES = 10
_NEGLIGIBLE = 1e-24  # of the squared length of the longer samples


@dataclass(frozen=True, eq=False)
class View:
    """Z = basis (the frame's coordinates) diag(shrink) is white: Z Z^H = m I."""

    frame: Frame
    Z: Array
    basis: Array
    weights: Array  # |y| @ weights estimates a row's l1 norm on all of X
    shrink: Array
    sizes: Array  # what each sample's rounding error is proportional to
    is_whole: bool

    @cached_property
    def single(self) -> Array:
        return single(self.Z)

    def inward(self, W: Array) -> Array:
        """A W of the frame as it applies to Z."""
        return np.asarray(np.linalg.solve(self.basis.T, W.T).T.copy())

    def outward(self, W: Array) -> Array:
        outer = np.asarray(W @ self.basis)
        outer[self.frame.k :] = np.eye(self.frame.size)[self.frame.k :]
        return outer

    def record(
        self, run: Run, stage: Stage, W: Array, l1: Array, residuals: tuple[float, float]
    ) -> float:
        """Put an iteration in the trace. W applies to Z, and its rows have these l1 norms on X."""
        k, W = self.frame.k, W.copy()
        objective = self.frame.objective(W, l1) - self._log_det_basis
        if self.frame.has_offset:
            objective += float(np.log(abs(W[k] @ self.basis[:, k])))
        if self.is_whole:
            run.lowest[self.frame] = min(objective, run.lowest.get(self.frame, np.inf))
        run.monitor.record(
            stage, objective, residuals, lambda: self.frame.dictionary(self.outward(W))
        )
        return objective

    def l1(self, W: Array) -> Array:
        return np.asarray(np.abs(W @ self.Z) @ self.weights)

    @cached_property
    def _log_det_basis(self) -> float:
        return log_det(self.basis)


def whole_view(frame: Frame, run: Run) -> View:
    """Every sample as it is: the view on which the volume problem is solved."""
    Z = np.empty((frame.size, frame.n), frame.whitener.dtype)

    def fill(columns: slice) -> None:
        Z[:, columns] = frame.coordinates(frame.read(columns))

    run.team.over_columns(fill, frame.channels.X.shape)
    ones = np.ones(frame.n)
    return View(frame, Z, np.eye(frame.size), ones, ones, ones, is_whole=True)


def sample_view(frame: Frame, zero: ZeroLevel, count: int, run: Run) -> View | None:
    """Up to `count` random nonzero samples, evened out. None if they miss a direction."""
    chosen = np.sort(run.rng.choice(frame.n, min(count, frame.n), replace=False, shuffle=False))

    def gather(columns: slice) -> tuple[Array, Array]:
        samples = frame.read(chosen[columns])
        return frame.coordinates(samples), zero.sizes(samples)

    blocks = run.team.over_columns(gather, (len(frame.origin), len(chosen)))
    Z, sizes = (np.hstack(part) for part in zip(*blocks, strict=True))
    lengths = squared(Z).sum(axis=0)
    kept = lengths > _NEGLIGIBLE * lengths.mean()
    if not kept.all():
        Z, sizes = np.compress(kept, Z, axis=1), sizes[kept]
    if Z.shape[1] < frame.size:
        return None
    ones = np.ones(Z.shape[1])
    weights = ones * frame.n / len(chosen)
    raw = View(frame, Z, np.eye(frame.size), weights, ones, sizes, len(chosen) == frame.n)
    return even_out(raw, run, longest=2.5)


def even_out(view: View, run: Run, longest: float) -> View | None:
    """Shorten samples to `longest` times the typical length and whiten, until both hold at once."""
    (k, m), team = view.Z.shape, run.team
    Z, basis, shrink = view.Z.copy(), view.basis, np.ones(m)
    for _ in range(_EVENING_PASSES):
        lengths = np.sqrt(np.einsum("ij,ij->j", Z.conj(), Z).real)
        factors = np.minimum(1, longest * np.median(lengths) / lengths)
        factors /= np.sqrt(np.mean((factors * lengths) ** 2) / k)
        shrink *= factors

        def shorten(at: slice, factors: Array = factors) -> Array:
            Z[:, at] *= factors[at]
            return np.asarray(Z[:, at] @ adjoint(Z[:, at]))

        values, vectors = np.linalg.eigh(team.sum_columns(shorten, Z.shape) / m)
        if values[0] < 1e-14 * values[-1]:
            return None
        whitener = adjoint(vectors / np.sqrt(values))

        def whiten(at: slice, whitener: Array = whitener) -> None:
            Z[:, at] = whitener @ Z[:, at]

        team.over_columns(whiten, Z.shape)
        basis = whitener @ basis
        if factors.min() > 0.7 * factors.max() or values[-1] < 2.5 * values[0]:
            break
    return replace(
        view,
        Z=Z,
        basis=basis,
        weights=view.weights / shrink,
        shrink=view.shrink * shrink,
        sizes=view.sizes * shrink,
    )
