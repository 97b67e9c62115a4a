"""What a source model is given: the samples, their white coordinates, and the solve's limits."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import (
    adjoint,
    column_norms,
    gaussian,
    log_det,
    log_product,
    log_volume,
    single,
    squared,
    unit_rows,
)
from minvol.models.space import Space
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.prepare.sampling import fair_draw, in_stretches
from minvol.runtime.context import Context

HELD_ENTRIES = 1 << 23  # of white samples, in single precision
_DITHER = 0.03
_ORDERED = 0.02  # the share of a sample's direction, or of its length, that its neighbours predict
_LAGS = (1, 2, 3)
_PROBE = 1000  # samples


@dataclass(frozen=True, eq=False)
class Samples:
    X: Columns
    space: Space  # with the k strongest directions first. More may follow, which hold noise
    k: int
    has_offset: bool  # whether b is to be learned
    context: Context
    breaks: Array = field(default_factory=lambda: np.zeros(0, int))
    # Each channel's variance of noise, relative to its spread, where spare channels have shown it.
    floor: Array | None = None
    may_shift: bool = False  # b is not to be learned, unless the fit then clearly asks for one
    # (r, e): atoms of exact sources. Noise is added along them, or their zeros outweigh all else.
    dithered: Array | None = None

    @property
    def n(self) -> int:
        return self.X.shape[1]

    @cached_property
    def is_ordered(self) -> bool:
        """Whether neighbouring samples are clearly alike, in their direction or in their length."""
        Z = self.white(in_stretches(self.n, self.X.shape[0], 0, 16)[:8192])[: self.k]
        Z -= Z.mean(axis=1, keepdims=True)
        lengths, m = column_norms(Z) + 1e-20, Z.shape[1]
        shuffle = np.random.default_rng(0).permutation(m)  # or equal lengths would rank in order
        U, ranks = Z / lengths, np.argsort(shuffle[np.argsort(lengths[shuffle])]) / m - 0.5
        U -= U.mean(axis=1, keepdims=True)
        predicted = max(squared(U[:, lag:] @ adjoint(U[:, :-lag])).sum() for lag in _LAGS)
        predicted /= squared(U @ adjoint(U)).sum() + 1e-20
        swelling = (12 * ranks[1:] @ ranks[:-1] / m) ** 2
        return bool(max(predicted - 2 * self.k / m, swelling) > _ORDERED + 20 / m)

    def draw(self, count: int, precise: bool = False) -> Array:
        """About `count` white samples from all over X, in single precision unless `precise`."""
        count = self.n if self.n < 1.5 * count else count
        chosen, _ = fair_draw(self.X, self.space.coordinates, count, self.context, count // 20)
        Z = self.white(chosen, precise)
        # Samples that are exactly 0 say nothing of A, yet would make a sharp law endlessly likely.
        is_heard = Z.any(axis=0)
        return Z if is_heard.all() or is_heard.sum() <= 2 * self.k else Z[:, is_heard].copy("C")

    def white(self, chosen: Array, precise: bool = False) -> Array:
        """The samples with these ascending numbers, in white coordinates."""

        def read(at: slice) -> Array:
            Z = self.space.coordinates(self.X.read(at if len(chosen) == self.n else chosen[at]))
            return Z if precise else single(Z)

        Z = np.hstack(self.context.pool.over_columns(read, (self.X.shape[0], len(chosen))))
        if (atoms := self.dithered) is not None:
            Z += _DITHER * atoms @ gaussian(self.context.rng, (atoms.shape[1], len(chosen)), Z)
        return Z

    def part(self, chosen: Array) -> Self:
        """The samples with these ascending numbers, in memory, with a break at each gap."""
        stretch = np.searchsorted(self.breaks, chosen, side="right")
        breaks = 1 + np.flatnonzero((np.diff(chosen) > 1) | (np.diff(stretch) > 0))
        return replace(self, X=ArrayColumns(self.X.read(chosen)), breaks=breaks)

    def are_alike(self, A: Array, B: Array, cosine: float = 0.95) -> bool:
        """Whether every atom of each has a twin in the other, both white and in the channels."""
        r, in_channels = min(len(A), len(B)), self.space.dewhitener / self.space.spread[:, None]
        for basis in (np.eye(r), in_channels[:, :r]):
            cosines = np.abs(unit_rows((basis @ A[:r]).T) @ adjoint(unit_rows((basis @ B[:r]).T)))
            if min(cosines.max(axis=0).min(), cosines.max(axis=1).min()) < cosine:
                return False
        return True

    def distinct(self, unmixings: list[Array]) -> list[Array]:
        """Those of these white W that are not like an earlier one."""
        atoms = [np.linalg.inv(W[:, : self.k]) for W in unmixings]
        is_new = [not any(self.are_alike(A, B) for B in atoms[:j]) for j, A in enumerate(atoms)]
        return list(compress(unmixings, is_new))

    def record(self, A: Array, Y: Array, distance: float) -> None:
        """Put a step in the trace: its white atoms, and the volume that some sources Y give it."""
        back, sizes = self.space.dewhitener[:, : len(A)], np.abs(Y).mean(axis=1, dtype=float)
        if A.shape == (self.k, self.k):
            objective = self._log_volume + log_det(A) + log_product(self.n * sizes)
        else:
            objective = log_volume(back @ A * (self.n * sizes))
        self.context.record("likelihood", objective, (0.0, np.sqrt(distance)), lambda: back @ A)

    @cached_property
    def _log_volume(self) -> float:
        return log_volume(self.space.dewhitener[:, : self.k])


def probe_of(Z: Array) -> Array:
    return Z[:, :: Z.shape[1] // _PROBE + 1].copy()
