"""The samples that a stage works on: all of them, or a few with their lengths evened out.

Zeros survive both leaving samples out and rescaling them, so the search for an exact answer can use
a small, well-conditioned view however large or heavy-tailed X is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.linalg import adjoint, log_det, middle, single, squared
from minvol.monitor import Run
from minvol.prepare.frame import Frame
from minvol.prepare.zero_level import ZeroLevel
from minvol.progress import Stage
from minvol.threads import Team

_EVENING_PASSES = 20
_MOST_SHRINK = 1e-8
_OFF_CENTRE = 0.25
_NEGLIGIBLE = 1e-24  # of the mean squared length
_FAIR_POWER = 0.25  # in a sample's weakest direction, where all the data has 1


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

    def l1(self, W: Array, team: Team) -> Array:
        Z, weights = self.Z, self.weights
        return team.sum_columns(lambda at: np.abs(W @ Z[:, at]) @ weights[at], Z.shape)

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
    """About `count` nonzero samples, evened out. None if they miss a direction."""
    chosen = np.sort(run.rng.choice(frame.n, count, replace=False, shuffle=False))
    view = _gather(frame, zero, chosen, np.full(count, frame.n / count), run)
    if (
        count < frame.n
        and np.linalg.eigvalsh(_gram(view.Z, view.shrink, run))[0] < _FAIR_POWER * count
    ):
        # A rare source shows in few samples, which whitening makes the longest.
        lengths = run.team.over_columns(
            lambda at: squared(frame.coordinates(frame.read(at))).sum(axis=0),
            frame.channels.X.shape,
        )
        longest = np.argpartition(np.concatenate(lengths), -count // 3)[-count // 3 :]
        chosen = np.union1d(chosen, longest)
        weights = np.where(np.isin(chosen, longest), 1, frame.n / count)
        view = _gather(frame, zero, chosen, weights, run)
    return even_out(view, run, longest=2.5) if view.Z.shape[1] >= frame.size else None


def _gather(frame: Frame, zero: ZeroLevel, chosen: Array, weights: Array, run: Run) -> View:
    Z = np.empty((frame.size, len(chosen)), frame.whitener.dtype)
    sizes, lengths = np.empty((2, len(chosen)))
    is_recorded = np.empty(len(chosen), bool)

    def read(at: slice) -> None:
        samples = frame.read(chosen[at])
        Z[:, at] = block = frame.coordinates(samples)
        sizes[at], lengths[at] = zero.sizes(samples), squared(block).sum(axis=0)
        is_recorded[at] = samples.any(axis=0)

    run.team.over_columns(read, (len(frame.origin), len(chosen)))
    kept = lengths > _NEGLIGIBLE * frame.size
    is_whole = len(chosen) == frame.n
    if frame.has_offset and squared(frame.whitener @ frame.origin).sum() > _OFF_CENTRE:
        kept &= is_recorded  # padding with zeros does not follow an offset
        is_whole &= bool(is_recorded.all())
    if not kept.all():
        Z, sizes, weights = np.compress(kept, Z, axis=1), sizes[kept], weights[kept]
    ones = np.ones(len(sizes))
    return View(frame, Z, np.eye(frame.size), weights, ones, sizes, is_whole)


def even_out(view: View, run: Run, longest: float) -> View | None:
    """Shorten samples to `longest` times the typical length and whiten, until both hold at once.

    They never do if a source is rare: its samples stay long however they shrink, until their other
    sources are lost in rounding. One pass has to do then.
    """
    first = None
    for _ in range(_EVENING_PASSES):
        evened, is_even = _even_once(view, run, longest)
        first = first or evened
        if evened is None or evened.shrink.min() < _MOST_SHRINK * middle(evened.shrink):
            break
        if is_even:
            return evened
        view = evened
    return first


def _even_once(view: View, run: Run, longest: float) -> tuple[View | None, bool]:
    lengths = np.sqrt(np.einsum("ij,ij->j", view.Z.conj(), view.Z).real)
    shrink = np.minimum(1, longest * middle(lengths) / lengths)
    shrink /= np.sqrt(np.mean((shrink * lengths) ** 2) / len(view.Z))
    values, vectors = np.linalg.eigh(_gram(view.Z, shrink, run) / len(shrink))
    if values[0] < 1e-14 * values[-1]:
        return None, False
    whitener, Z = adjoint(vectors / np.sqrt(values)), np.empty_like(view.Z)

    def whiten(at: slice) -> None:
        np.multiply(whitener @ view.Z[:, at], shrink[at], out=Z[:, at])

    run.team.over_columns(whiten, Z.shape)
    evened = replace(
        view,
        Z=Z,
        basis=whitener @ view.basis,
        weights=view.weights / shrink,
        shrink=view.shrink * shrink,
        sizes=view.sizes * shrink,
    )
    return evened, bool(shrink.min() > 0.7 * shrink.max() or values[-1] < 2.5 * values[0])


def _gram(Z: Array, scales: Array, run: Run) -> Array:
    def gram_of(at: slice) -> Array:
        block = Z[:, at] * scales[at]
        return np.asarray(block @ adjoint(block))

    return run.team.sum_columns(gram_of, Z.shape)
