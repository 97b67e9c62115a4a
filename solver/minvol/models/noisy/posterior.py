"""The likelihood of samples that are held in memory, and the moments that its ascent needs."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.inference.cavity import Cavity
from minvol.inference.estimate import Estimate, Moments
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import squared
from minvol.models.laws import EM_STEPS, FIRST_EM_STEPS
from minvol.models.samples import probe_of
from minvol.runtime.threads import BlockPool

_DAMPING = 0.75
_MOST_OPENING_SWEEPS = 25
_SETTLED = 0.85  # the share of its variance that a typical site keeps in a sweep
_SPIKE_GUESS = 0.4


class Sites(NamedTuple):
    M: list[Array]  # for each block of samples
    v: Array


class Posterior:
    """Of the sources of the samples Z, (r, m)."""

    def __init__(self, Z: Array, pool: BlockPool) -> None:
        self._pool, self.samples = pool, Z.shape[1]
        self.is_precise = Z.real.dtype == np.float64
        self._blocks = pool.over_columns(lambda at: np.ascontiguousarray(Z[:, at]), Z.shape)
        self.probe = probe_of(Z)
        self._longest = np.sqrt(max(squared(block).sum(axis=0).max() for block in self._blocks))

    @property
    def Z(self) -> Array:
        return np.hstack(self._blocks)

    def evaluate(self, at: Estimate, sites: Sites | None) -> tuple[Estimate, Moments, Sites | None]:
        """The estimate with its laws fitted further, its moments, and the sites to go on from.

        Two sweeps from the sites of an estimate nearby come close enough to the fixed point.
        """
        assert at.noise is not None
        noise = at.noise.covariance
        if sites is None:
            at, sites = self._open(at, noise)
        at, _, sites = self._sweep(at, noise, sites, 1)
        at, moments, sites = self._sweep(at, noise, sites, EM_STEPS, measure=True)
        assert moments is not None
        return at, moments, sites

    def _open(self, at: Estimate, noise: Array) -> tuple[Estimate, Sites]:
        """The first sweeps, from sites that know only each source's power."""
        M = [np.zeros((at.k, Z.shape[1]), Z.dtype) for Z in self._blocks]
        sites, steps = Sites(M, np.ones(at.k) if at.laws is None else at.laws.power), 0
        if at.laws is None:
            R = Cavity.of(at.A, noise, sites.v).filters @ (self.probe - at.b[:, None])
            at, steps = replace(at, laws=Mixtures.guess(R, _SPIKE_GUESS)), FIRST_EM_STEPS
        at, _, sites = self._sweep(at, noise, sites, steps, damping=1)
        for _ in range(_MOST_OPENING_SWEEPS):
            at, _, moved = self._sweep(at, noise, sites, steps // 3)
            is_settled, sites, steps = np.median(moved.v / sites.v) > _SETTLED, moved, steps // 2
            if is_settled:
                break
        return at, sites

    def _sweep(
        self,
        at: Estimate,
        noise: Array,
        sites: Sites,
        steps: int,
        damping: float = _DAMPING,
        measure: bool = False,
    ) -> tuple[Estimate, Moments | None, Sites]:
        assert at.laws is not None
        cavity, dtype = Cavity.of(at.A, noise, sites.v), self.probe.dtype
        axis = self._axis(at, np.sqrt(cavity.tau), np.sqrt(at.laws.power + cavity.tau))
        A, b, filters = (part.astype(dtype) for part in (at.A, at.b[:, None], cavity.filters))

        def look(index: int) -> tuple[Array, Array, Array | int]:
            M = sites.M[index]
            residual = A @ M
            np.subtract(self._blocks[index], residual, out=residual)
            if b.any():
                residual -= b
            R = filters @ residual
            R += M
            return R, axis.count(R), cavity.gram(residual, M) if measure else 0

        indices = range(len(sites.M))
        R, counts, grams = zip(*self._pool.map(look, indices), strict=True)
        laws, scores = at.laws.fit(axis, np.sum(counts, axis=0), cavity.tau, steps)
        table, kept, v = cavity.next_sites(
            axis, scores.values, scores.information, laws.power, damping, dtype
        )
        M = self._pool.map(lambda index: table.plus(R[index], sites.M[index], kept), indices)
        moments = cavity.moments(sum(grams) / self.samples, scores) if measure else None
        return replace(at, laws=laws), moments, Sites(M, v)

    def _axis(self, at: Estimate, finest: Array, sizes: Array) -> Axis:
        reach = 2 * (self._longest + np.linalg.norm(at.b)) * np.maximum(sizes, 1)
        return Axis.covering(finest, reach, at.A.dtype.kind == "c")
