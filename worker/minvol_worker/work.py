"""What a runner is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from minvol.arrays import Array
from minvol.progress import OnProgress
from minvol_jobs.job import Json


@dataclass(frozen=True)
class Work:
    spec: Json
    input: Json | None
    piece: int | None
    arrays: dict[str, Array]  # the job's inputs, read-only
    resume_from: Array | None  # the A of an earlier attempt's checkpoint
    seconds_spent: float  # by earlier attempts, up to that checkpoint
    seconds_left: float  # of the job's time limit
    on_progress: OnProgress  # raises to abandon the work, so let its exceptions pass


@dataclass(frozen=True)
class Outcome:
    """A piece has only a `result`, which is kept in its row and should be small."""

    result: Json
    arrays: dict[str, Array] = field(default_factory=dict)
    headline: Json = field(default_factory=dict)  # shown on the job and in lists


Runner = Callable[[Work], Outcome]
