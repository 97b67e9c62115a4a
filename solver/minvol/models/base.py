"""What a source model is, and the steps that the models without noise share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import inverse, row_norms
from minvol.model import Model
from minvol.models.climb import Climb
from minvol.models.samples import Samples, probe_of
from minvol.models.unmixing import Density, Unmixing, View
from minvol.progress import Criterion


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    # (count, rng) -> (count, d, k): random errors of `model.A`, as large as the model expects.
    errors: Callable[[int, np.random.Generator], Array]
    # The data itself shows this model to be right, so that it need not face its rivals.
    is_decisive: bool = False


class SourceModel(Protocol):
    """What the sources are taken to look like. It is a frozen dataclass of its tuning."""

    @property
    def criterion(self) -> Criterion: ...

    @property
    def description(self) -> str:
        """For the note that names it: "The sources were fitted as ..."."""

    def search(self, samples: Samples, start: Model | None) -> Fit:
        """The best fit from the model's own starts, and from this one."""

    def refine(self, samples: Samples, start: Model) -> Fit:
        """One climb, from a fit of this model to other samples."""


def unmixing(samples: Samples, view: View, W: Array, density: Density) -> Climb[Unmixing]:
    """A climb from W, (k, k) in white coordinates or with one more column for the offset."""
    probe, k = probe_of(view.Z), len(W)

    def record(at: Unmixing, distance: float) -> None:
        samples.record(inverse(at.W[:, :k]), at.W.astype(probe.dtype) @ probe, distance)

    return Climb(Unmixing(view, W, density), samples.context, record)


def white_unmixer(samples: Samples, start: Model, with_offset: bool = False) -> Array:
    """The W of a model in white coordinates, and if asked a last column that gives its offset."""
    at = samples.space.estimate(start, samples.has_offset)
    W = np.linalg.inv(at.A[: samples.k])
    W /= row_norms(W)[:, None]
    return np.column_stack([W, -W @ at.b[: samples.k]]) if with_offset else W


def fit_of(samples: Samples, at: Unmixing, density: Array | None = None) -> Fit:
    space, k, A = samples.space, at.k, np.linalg.inv(at.W[:, : at.k])
    back = space.dewhitener[:, :k]
    b = space.origin - back @ A @ at.W[:, k:].sum(axis=1)
    model = Model(A=back @ A, W=at.W[:, :k] @ space.whitener[:k], b=b, density=density)
    return Fit(model, lambda count, rng: back @ at.errors(count, rng))
