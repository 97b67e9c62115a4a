"""The one rule between rival models: fit each on two halves of X, and see how well those agree."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import row_norms, squared
from minvol.model import Model
from minvol.models.base import Fit, SourceModel
from minvol.models.samples import Samples
from minvol.pairing import best_pairs
from minvol.prepare.sampling import in_stretches

_STRETCHES = 16  # dealt to the halves in turn. They are long, since neighbours are alike


@dataclass(frozen=True, eq=False)
class Halves:
    whole: Samples
    at: Array  # the numbers of the samples that they hold
    in_first: Array

    @classmethod
    def of(cls, whole: Samples, stretches: int = _STRETCHES) -> "Halves":
        at = in_stretches(whole.n, max(whole.X.shape[0], whole.k), whole.k, _STRETCHES)
        return cls(whole, at, np.arange(len(at)) * stretches // len(at) % 2 == 0)

    @cached_property
    def parts(self) -> tuple[Samples, Samples]:
        return self.whole.part(self.at[self.in_first]), self.whole.part(self.at[~self.in_first])

    def trial(self, source: SourceModel, starts: "Trial | None" = None) -> "Trial":
        """Each half has a start of its own: at a shared one, both could simply stay."""
        models = [fit.model for fit in starts.fits] if starts else [None, None]
        first, second = map(source.search, self.parts, models)
        return Trial(source, self, (first, second), self._leaks(first.model, second.model))

    def _leaks(self, first: Model, second: Model) -> Array:
        """For each of the first's sources, the share that is not its partner's in the second."""
        assert first.W is not None
        assert second.W is not None
        sizes = row_norms(second.W @ self.whole.space.dewhitener)
        shares = squared(first.W @ (second.A * sizes))
        shares /= shares.sum(axis=1, keepdims=True)
        return np.asarray(np.maximum(1 - shares[best_pairs(shares)], 1e-14))


@dataclass(frozen=True, eq=False)
class Trial:
    source: SourceModel
    halves: Halves
    fits: tuple[Fit, Fit]
    leaks: Array  # (k,)

    @property
    def leak(self) -> float:
        """The geometric mean of the odds, in which hopeless sources do not drown the others."""
        return float(np.exp(np.log(self.leaks / (1.01 - self.leaks)).mean()))
