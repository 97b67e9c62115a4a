"""What `factorize` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from minvol.arrays import Array
from minvol.containers.sensors import Sensors
from minvol.diagnostics.report import Diagnostics
from minvol.model import Model
from minvol.options import Options
from minvol.origins.choice import labels_of
from minvol.origins.labelling import label
from minvol.prepare.columns import Columns
from minvol.progress import Criterion as Criterion
from minvol.progress import Status as Status
from minvol.progress import Trace as Trace


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Factorization(Model):
    """A `Model` with the sources of the X that it was fitted to, and how the fit went.

    Attributes:
        S: (k, n). `transform(X)`, with every source of l1 norm 1.
        left_out: The sorted numbers of the samples that the fit did not use.
        dropped: Those of a file that S lacks for missing values, or None. `left_out` counts them.
        status: Whether the solve converged, or what ended it.
        criterion: What made this A the answer.
        trace: One entry for each iteration.
        diagnostics: Whether A can be trusted. None with `diagnostics="none"`.
        notes: What was decided for the user, in sentences.
    """

    ARRAYS: ClassVar[tuple[str, ...]] = ("A", "S", *Model.ARRAYS[1:], "left_out", "dropped")

    S: Array
    left_out: Array = field(default_factory=lambda: np.zeros(0, int))
    dropped: Array | None = None
    status: Status
    criterion: Criterion
    trace: Trace
    diagnostics: Diagnostics | None
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "origins", labels_of(self.diagnostics))

    @property
    def unused_columns(self) -> Array:
        """`left_out`, as columns of S."""
        dropped = np.zeros(0, int) if self.dropped is None else self.dropped
        return np.asarray(self.left_out - np.searchsorted(dropped, self.left_out))

    def __repr__(self) -> str:
        verdict = f", verdict={self.diagnostics.verdict}" if self.diagnostics else ""
        (d, k), n = self.A.shape, self.S.shape[1]
        return f"Factorization(d={d}, k={k}, n={n}, status={self.status}{verdict})"

    def labelled(self, X: Columns, S: Columns, options: Options, sensors: Sensors) -> Self:
        """With the components' origins in its diagnostics, if X is a recording that can tell."""
        if not self.diagnostics:
            return self
        labels = label(self.A, X, S, self.channel_names, sensors, self.left_out, options)
        if not labels:
            return self
        components = tuple(
            each.model_copy(update={"origin": origin, "origin_probability": probability})
            for each, (origin, probability) in zip(self.diagnostics.components, labels, strict=True)
        )
        diagnostics = self.diagnostics.model_copy(update={"components": components})
        return replace(self, diagnostics=diagnostics)

    def describe(self) -> dict[str, Any]:
        """Everything but the arrays, ready for JSON."""
        return {
            "status": self.status.value,
            "criterion": self.criterion.value,
            "notes": list(self.notes),
            **super().describe(),
            "diagnostics": self.diagnostics.model_dump(mode="json") if self.diagnostics else None,
            "trace": {name: column.tolist() for name, column in self.trace.columns().items()},
        }

    @classmethod
    def _described(cls, description: Mapping[str, Any]) -> dict[str, Any]:
        diagnostics = description["diagnostics"]
        return super()._described(description) | {
            "status": Status(description["status"]),
            "criterion": Criterion(description["criterion"]),
            "trace": Trace(**{name: np.array(row) for name, row in description["trace"].items()}),
            "diagnostics": Diagnostics.model_validate(diagnostics) if diagnostics else None,
            "notes": tuple(description["notes"]),
        }
