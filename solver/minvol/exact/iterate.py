"""The answer so far, as one stage hands it to the next."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from minvol.arrays import Array
from minvol.model import Model
from minvol.prepare.whitening import Whitening
from minvol.progress import Criterion


@dataclass(frozen=True, eq=False)
class Iterate:
    """A stage returns a changed copy, made with `dataclasses.replace`, and writes to no array."""

    whitening: Whitening
    W: Array  # square; the sources are the first k rows of W @ whitening.coordinates(X)
    tolerances: Array  # for each row of W, the rounding of its zeros (see `ZeroLevel`), or 0
    # From a stage that works on the channels themselves. It is then the answer, in place of W.
    model: Model | None = None
    rival: "Iterate | None" = None  # the answer under the other assumption about the offset
    resumed: bool = False  # W is the caller's `init`, which a fresh start did not beat
    converged: bool = False
    criterion: Criterion | None = None  # what W optimises, if the stage that made it knows
    lowest_objective: float = math.inf  # of any earlier W that was measured on all samples
    notes: tuple[str, ...] = ()

    @classmethod
    def at(cls, whitening: Whitening, W: Array) -> Self:
        """W, with nothing known of it."""
        return cls(whitening, W, np.zeros(whitening.size))

    @property
    def exact(self) -> Array:
        """Which rows of W have exact zeros that pin them down. No stage moves those."""
        return np.asarray(self.tolerances > 0)

    @property
    def free(self) -> Array:
        """Which rows of W may move: those that are neither exact nor the offset's."""
        return np.asarray(~self.exact & (np.arange(len(self.W)) < self.whitening.k))

    @property
    def exact_rows(self) -> int:
        return int(np.count_nonzero(self.tolerances))

    @property
    def is_exact(self) -> bool:
        return self.exact_rows == self.whitening.k

    def as_model(self) -> Model:
        """The answer in X's units."""
        white, W = self.whitening, self.W
        return self.model or Model(
            A=white.dictionary(W), W=white.unmixer(W[: white.k]), b=white.offset(W)
        )
