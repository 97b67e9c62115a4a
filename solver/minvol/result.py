"""What `factorize` returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from minvol.arrays import Array
from minvol.diagnostics.report import Diagnostics
from minvol.errors import InputError
from minvol.validation import as_matrix

ARRAY_NAMES = ("A", "S", "W", "b")


class Status(StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    STOPPED = "stopped"  # by `on_progress`


class Criterion(StrEnum):
    VOLUME = "volume"
    SPARSITY = "sparsity"


@dataclass(frozen=True, eq=False)
class Trace:
    """One entry an iteration, as columns: `trace.objective` or `trace["objective"]`."""

    stage: Array
    objective: Array
    primal_residual: Array
    dual_residual: Array
    seconds: Array

    def __len__(self) -> int:
        return len(self.stage)

    def __getitem__(self, column: str) -> Array:
        return self.columns()[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns())

    def columns(self) -> dict[str, Array]:
        return {column.name: getattr(self, column.name) for column in fields(self)}


@dataclass(frozen=True, eq=False, repr=False)
class Factorization:
    """X = A S + b, with S = W (X - b) and every row of S of l1 norm 1."""

    A: Array
    S: Array
    W: Array
    b: Array
    status: Status
    criterion: Criterion
    trace: Trace
    diagnostics: Diagnostics | None  # None with diagnostics="none"
    notes: tuple[str, ...]
    channel_names: tuple[str, ...] | None = None

    def __repr__(self) -> str:
        verdict = f", verdict={self.diagnostics.verdict}" if self.diagnostics else ""
        (d, k), n = self.A.shape, self.S.shape[1]
        return f"Factorization(d={d}, k={k}, n={n}, status={self.status}{verdict})"

    def transform(self, X: ArrayLike) -> Array:
        """The codes W (X - b) of new samples."""
        return transform(X, self.W, self.b)

    def remove(self, X: ArrayLike, components: int | Iterable[int]) -> Array:
        """X less the part that these components explain."""
        return remove(X, components, self.A, self.W, self.b)

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ARRAY_NAMES}

    def describe(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        return {
            "status": self.status.value,
            "criterion": self.criterion.value,
            "notes": list(self.notes),
            "channel_names": list(self.channel_names) if self.channel_names else None,
            "diagnostics": self.diagnostics.model_dump(mode="json") if self.diagnostics else None,
            "trace": {name: column.tolist() for name, column in self.trace.columns().items()},
        }

    @classmethod
    def assemble(cls, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """The inverse of `describe` and `arrays`."""
        diagnostics, names = description["diagnostics"], description["channel_names"]
        return cls(
            A=arrays["A"],
            S=arrays["S"],
            W=arrays["W"],
            b=arrays["b"],
            status=Status(description["status"]),
            criterion=Criterion(description["criterion"]),
            trace=Trace(**{name: np.array(row) for name, row in description["trace"].items()}),
            diagnostics=Diagnostics.model_validate(diagnostics) if diagnostics else None,
            notes=tuple(description["notes"]),
            channel_names=tuple(names) if names else None,
        )


def transform(X: ArrayLike, W: Array, b: Array) -> Array:
    """`Factorization.transform`, for a caller that has not loaded S."""
    return np.asarray(W @ (_with_channels(X, len(b)) - b[:, None]))


def remove(X: ArrayLike, components: int | Iterable[int], A: Array, W: Array, b: Array) -> Array:
    """`Factorization.remove`, for a caller that has not loaded S."""
    requested = list(components) if isinstance(components, Iterable) else [components]
    k = len(W)
    for j in requested:
        if isinstance(j, bool) or not isinstance(j, int | np.integer) or not 0 <= j < k:
            raise InputError(
                f"There is no component {j!r}: use whole numbers from 0 to {k - 1}.", "components"
            )
    chosen = sorted(set(requested))
    samples = _with_channels(X, len(b))
    return np.asarray(samples - A[:, chosen] @ transform(samples, W[chosen], b))


def _with_channels(X: ArrayLike, channels: int) -> Array:
    samples = as_matrix(X)
    if len(samples) != channels:
        hint = " It looks transposed: samples are columns." if channels in samples.shape else ""
        raise InputError(f"X has {len(samples)} channels, but the fit has {channels}.{hint}", "X")
    return samples
