"""What running work tells its caller, and how it learns that it must stop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Literal

from minvol.arrays import Array

StageName = Literal["warm_start", "ladmm", "refine", "likelihood"]


class Criterion(StrEnum):
    VOLUME = "volume"
    SPARSITY = "sparsity"
    LIKELIHOOD = "likelihood"
    SPECTRAL = "spectral"
    NONNEGATIVE = "nonnegative"


class Status(StrEnum):
    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration_limit"
    TIME_LIMIT = "time_limit"
    STOPPED = "stopped"  # by `on_progress`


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


@dataclass(frozen=True)
class Progress:
    """One report. They come at every iteration and each second of a long pass, so be quick."""

    stage: StageName | Literal["diagnostics"]
    iteration: int
    fraction: float  # a rough share of the work done, from 0 to 1; it never falls
    objective: float | None = None
    # Builds the current A on request. Passed as `init`, it resumes the solve.
    checkpoint: Callable[[], Array] | None = None


# Return True to stop with the best answer so far, or raise to abandon the solve.
OnProgress = Callable[[Progress], bool | None]


class ProgressScope:
    """A piece of work that reports its own share done, from 0 to 1.

    `listener` hears each share. As with `OnProgress`, it returns True to ask for a stop.
    """

    def __init__(self, listener: Callable[[float], bool | None] | None = None) -> None:
        self._listener, self._done, self._stopped = listener, 0.0, False

    @property
    def stopped(self) -> bool:
        return self._stopped

    def report(self, fraction: float) -> bool:
        """Pass on the share done, which never falls. Returns True once a stop was asked for."""
        if self._listener is not None and not self._stopped:
            self._done = min(1.0, max(self._done, fraction))
            self._stopped = bool(self._listener(self._done))
        return self._stopped

    def part(self, start: float, end: float) -> "ProgressScope":
        """A scope whose 0 to 1 is this one's `start` to `end`."""
        return ProgressScope(lambda fraction: self.report(start + (end - start) * fraction))
