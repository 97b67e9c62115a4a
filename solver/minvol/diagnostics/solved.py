"""What the checks are given: a finished solve, and the means to solve parts of its data again."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from minvol.arrays import Array
from minvol.model import Model
from minvol.models.base import Fit
from minvol.options import Options
from minvol.prepare.columns import Columns
from minvol.prepare.selection import Selection
from minvol.progress import ProgressScope


class Estimator(Protocol):
    """The one that gave the answer. Each method raises `InputError` if its samples lack rank."""

    def again(
        self, X: Array, breaks: Array, rng: np.random.Generator, progress: ProgressScope
    ) -> Fit:
        """The answer, estimated from these d x m samples, which are part of its own."""

    def wider(self, X: Array, rng: np.random.Generator, progress: ProgressScope) -> Model:
        """A fit with one more atom than an answer that has more atoms than channels."""

    def with_noise(self, X: Array, rng: np.random.Generator, progress: ProgressScope) -> Model:
        """The answer, moved to allow for sensor noise."""

    def find_zeros(
        self, S: Array, precision: float, rng: np.random.Generator, progress: ProgressScope
    ) -> Array:
        """A k x k W with exact zeros in W S, up to this relative rounding, if there is one."""


@dataclass(frozen=True, eq=False)
class Solved:
    model: Model
    estimator: Estimator
    options: Options  # as they were given
    X: Columns  # (d, n), as it was fitted: without bad samples, and perhaps filtered or transformed
    S: Columns  # (k, n), the sources of that X, with rows of l1 norm 1 and any zeros exact
    waveforms: Columns  # X before any transform
    kept: Selection  # which of the user's samples those are
    spread: Array  # (d,): each channel's standard deviation
    singular_values: Array
    energy_shares: Array
    residual: float  # relative
    status: str
    criterion: str
    has_offset: bool  # b was learned, so each row had one more free parameter
    precision: Array  # (k,): each source's zero level, relative to its mean modulus
    # The model's own fits of two halves, from starts of their own, if it had to face rivals.
    halves: tuple[Fit, Fit] | None = None
    # A recording that only a blurred model could fit, since each source holds some of many others.
    is_crowded: bool = False
    cutoff: float | None = None  # of the high-pass, in cycles a sample
    subgradients: Array | None = None  # as in `Totals`, if the solve has added them up
