"""What a running solve tells its caller."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from minvol.arrays import Array

Stage = Literal["warm_start", "ladmm", "refine"]


@dataclass(frozen=True)
class Progress:
    """One report. They come at every iteration, so a listener should be quick."""

    stage: Stage | Literal["diagnostics"]
    iteration: int
    fraction: float  # a rough share of the work done, from 0 to 1; it never falls
    objective: float | None = None
    # Builds the current A on request. Passed as `init`, it resumes the solve.
    checkpoint: Callable[[], Array] | None = None


# Return True to stop with the best answer so far, or raise to abandon the solve.
OnProgress = Callable[[Progress], bool | None]
