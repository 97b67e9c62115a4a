"""What the climbs of one fit share: its samples, its limits and its trace."""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.kernels.linalg import adjoint, gaussian, log_volume, single, unit_rows
from minvol.likelihood.ascent import Ascent
from minvol.likelihood.posterior import Posterior
from minvol.models.space import Space
from minvol.prepare.sampling import FAIR_POWER, longest_samples
from minvol.prepare.whitening import Whitening
from minvol.runtime.context import Context

RACE_STEPS = 30
_BLUR = 0.03
_OPTIMISM = 6  # a climb is given up when so many more gains like its last would not reach the best


@dataclass(frozen=True, eq=False)
class Climber:
    whitening: Whitening
    space: Space
    context: Context
    # (r, e): atoms along which noise is added, so that exact zeros do not outweigh all else.
    blurred: Array | None = None

    def draw(self, count: int, precise: bool = False) -> Posterior:
        """Of about `count` samples from all over X, in single precision unless `precise`."""
        n, pool = self.whitening.n, self.context.pool
        if count >= n:
            return Posterior(self._read(np.arange(n), precise), pool)
        edges = np.arange(count + 1) * n // count
        Z = self._read(chosen := self.context.rng.integers(edges[:-1], edges[1:]), precise)
        if np.linalg.eigvalsh(Z @ adjoint(Z))[0] < FAIR_POWER * count:  # they miss a rare source
            longest = longest_samples(self.whitening, count // 20, pool)
            Z = self._read(np.union1d(chosen, longest), precise)
        return Posterior(Z, pool)

    def climb(self, ascent: Ascent, steps: int, to_beat: float = -np.inf) -> Ascent:
        """Take up to so many steps, while they may lead above this likelihood."""
        for step in range(steps):
            is_hopeless = step > 1 and ascent.likelihood + _OPTIMISM * ascent.gain < to_beat
            if ascent.is_settled or is_hopeless or not self.context.allows("likelihood"):
                break
            ascent.step()
            self.record(ascent.estimate, ascent.posterior.probe, ascent.distance)
        return ascent

    def are_alike(self, A: Array, B: Array, cosine: float = 0.95) -> bool:
        """Whether every atom of each has a twin in the other, both white and in the channels."""
        for basis in (np.eye(len(A)), self.space.dewhitener / self.space.spread[:, None]):
            cosines = np.abs(unit_rows((basis @ A).T) @ adjoint(unit_rows((basis @ B).T)))
            if min(cosines.max(axis=0).min(), cosines.max(axis=1).min()) < cosine:
                return False
        return True

    def record(self, at: Estimate, probe: Array, distance: float) -> None:
        """Put a step in the trace, with the volume's objective as these samples estimate it."""
        A, r = self.space.dictionary(at), len(at.A)
        W = np.linalg.inv(at.A) if r == at.k else np.linalg.pinv(at.A)
        Y = W.astype(probe.dtype) @ probe[:r] - (W @ at.b).astype(probe.dtype)[:, None]
        objective = log_volume(A * (self.whitening.n * np.abs(Y).mean(axis=1, dtype=float)))
        self.context.record("likelihood", objective, (0.0, np.sqrt(distance)), lambda: A)

    def _read(self, chosen: Array, precise: bool) -> Array:
        X, is_all = self.whitening.channels.X, len(chosen) == self.whitening.n

        def read(at: slice) -> Array:
            Z = self.space.coordinates(X.read(at if is_all else chosen[at]))
            return Z if precise else single(Z)

        Z = np.hstack(self.context.pool.over_columns(read, (X.shape[0], len(chosen))))
        if (atoms := self.blurred) is not None:
            Z += _BLUR * atoms @ gaussian(self.context.rng, (atoms.shape[1], len(chosen)), Z)
        return Z
