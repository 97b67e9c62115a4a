"""What a kind of job declares, what it is given to run, and what it gives back."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from minvol.arrays import Array
from minvol.options import Arguments
from minvol.progress import OnProgress, Progress
from minvol_formats import Grid, versions
from minvol_formats.stacks import Stack

Json = dict[str, Any]
Arrays = Mapping[str, Array]
installed_versions = cache(versions)


@dataclass(frozen=True)
class Size:
    """Of a matrix: d channels of n samples."""

    d: int
    n: int
    dtype: np.dtype[Any]
    count: int = 1  # of such matrices, in a stack

    @classmethod
    def of(cls, shape: Sequence[int], dtype: Any) -> Self:
        *stacked, d, n = shape
        return cls(d, n, np.dtype(dtype), *stacked)

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    def bytes_of(self, entries: int) -> int:
        """At the double precision of a result."""
        return entries * (16 if self.is_complex else 8)


@dataclass(frozen=True)
class Cost:
    """What a job will take, known before it is queued. The service holds it to its limits."""

    size: Size  # of the largest matrix that it works on
    components: int
    memory: int  # an upper bound on the bytes of the job, or of one piece
    result_bytes: int = 0
    pieces: int | None = None
    trials: int = 0


@dataclass(frozen=True)
class Work:
    """What one run has beside its spec. The defaults suit a run outside the service."""

    arrays: Arrays = field(default_factory=dict)  # the inputs: read-only, and maybe mapped
    input: Json = field(default_factory=dict)  # what was read from the file
    on_progress: OnProgress = lambda progress: None  # raises to abandon the run: let that pass
    piece: int | None = None
    may_stream: bool = False  # whether the caller takes `Output.streamed`
    resume_from: Arrays | None = None  # what `checkpoint` returned in an earlier attempt
    seconds_spent: float = 0  # by earlier attempts, up to that checkpoint
    seconds_left: float = math.inf  # of the server's time limit

    def provenance(self, options: Arguments) -> Json:
        """The fields that every `JobResult` has."""
        given = options.model_dump(mode="json", exclude={"init"})
        used, seed = installed_versions(), given.get("seed")
        return {"versions": used, "options": given, "seed": seed, "input": self.input}


@dataclass(frozen=True)
class Output:
    """A `PiecewiseKind`'s piece has only a `result`, which the database keeps: keep it small."""

    result: BaseModel
    arrays: Arrays = field(default_factory=dict)
    outcome: Json = field(default_factory=dict)  # the result in brief, shown in lists of jobs
    streamed: Mapping[str, Grid] = field(default_factory=dict)  # computed as they are stored
    stacked: Mapping[str, Stack] = field(default_factory=dict)  # likewise, of any shape

    def describe(self) -> Json:
        """The result less its arrays, ready for JSON."""
        return self.result.model_dump(mode="json", exclude_unset=True)


@dataclass(frozen=True)
class Piece:
    """What one piece of a stack gave. It is read from the store on request."""

    count: int  # of its matrices
    error: Json | None  # if it failed as a whole
    layouts: Mapping[str, tuple[Sequence[int], Any]]  # each array's shape and type
    describe: Callable[[], Json]
    array: Callable[[str], Array]


class JobResult(BaseModel):
    """What every result says of how it was made. A subclass gives `kind` its name as a default."""

    model_config = ConfigDict(frozen=True)

    versions: dict[str, str] = Field(description="Of the software that made the result.")
    options: Json = Field(description="As given, with the defaults filled in.")
    seed: int | None
    input: Json | None = Field(None, description="What was read, as in the job.")


SpecT = TypeVar("SpecT", bound=Arguments)
ResultT = TypeVar("ResultT", bound=JobResult)


class JobKind(ABC, Generic[SpecT, ResultT]):
    """Subclass one of the classes below. The subclass's docstring describes its route."""

    name: ClassVar[str]  # in the job's row, and of its template on the page
    route: ClassVar[str]  # POST /v1/ROUTE submits one
    verb: ClassVar[str]  # that route's operation in a generated client
    examples: ClassVar[Json]  # JSON bodies by title, for /docs. A test runs the first
    links: ClassVar[Mapping[str, str]] = {}  # more of the job's links, as paths below its own
    linked_only: ClassVar[tuple[str, ...]] = ()  # arrays of the result that JSON leaves out
    Spec: type[SpecT]  # what a caller asks for
    Result: type[ResultT]  # what they get. A field with an array's name shows that array

    @abstractmethod
    def run(self, spec: SpecT, work: Work) -> Output:
        """Do the job, or one piece of it. Raise `InputError` if the input is at fault."""

    def checkpoint(self, progress: Progress) -> Arrays | None:
        """What a later attempt needs to resume from this report, if it can."""
        return None

    def plots(self, options: Json) -> tuple[str, ...]:
        """Names in `minvol_plots`, for a job with these options."""
        return ()

    def drawable(self, description: Json, arrays: Arrays) -> Any:
        """The object that its plots are drawn from."""
        return self.Result.model_validate(description)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The arrays that the caller sent, which are no part of the result."""
        return ("init",)

    def to_stored(self, spec: SpecT) -> tuple[Json, Arrays]:
        """The spec as the job's row keeps it, and `init`, which can be too large for a row."""
        values = spec.model_dump(mode="json", exclude={"init": True, "options": {"init"}})
        init = getattr(getattr(spec, "options", spec), "init", None)
        return self._nested(values), {} if init is None else {"init": init}

    def from_stored(self, values: Json, arrays: Arrays) -> SpecT:
        """The inverse of `to_stored`."""
        if "init" in arrays:
            values = values | {"options": values["options"] | {"init": arrays["init"]}}
        return self.Spec.parse(**self._flat(values))

    def _nested(self, values: Json) -> Json:
        return values

    def _flat(self, values: Json) -> Json:
        return values


class UploadKind(JobKind[SpecT, ResultT]):
    """A kind that is sent a matrix, with its spec as options."""

    matrix: ClassVar[str]  # its name in a JSON body and in `Work.arrays`
    keeps_original: ClassVar[bool] = False  # whether the file is stored too, to be given back

    @abstractmethod
    def cost(self, spec: SpecT, size: Size) -> Cost: ...

    def check(self, spec: SpecT, load: Callable[[], Array]) -> None:
        """Refuse at once what `run` would refuse later. Only a small matrix comes here."""

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.matrix, "init", "references"

    def _nested(self, values: Json) -> Json:
        return {"options": values}

    def _flat(self, values: Json) -> Json:
        return dict(values["options"])


class StackKind(UploadKind[SpecT, ResultT]):
    """A kind that is sent matrices, and runs as `Cost.pieces` jobs that get a few of them each."""

    @abstractmethod
    def join(self, spec: SpecT, work: Work, pieces: Sequence[Piece]) -> Output:
        """The job's result, once all its pieces have ended."""


class ArgumentsKind(JobKind[SpecT, ResultT]):
    """A kind that is sent only its spec, as a JSON object."""

    @abstractmethod
    def cost(self, spec: SpecT) -> Cost: ...

    def checked(self, spec: SpecT) -> SpecT:
        """The spec to queue, once its cost is allowed. Refuse here what `run` would refuse."""
        return spec


class PiecewiseKind(ArgumentsKind[SpecT, ResultT]):
    """A kind that runs as `Cost.pieces` small jobs, which any workers share."""

    @abstractmethod
    def gather(self, spec: SpecT, pieces: Mapping[int, Json]) -> ResultT:
        """The result so far, from those of the pieces that have finished, by index."""

    @abstractmethod
    def to_csv(self, result: ResultT) -> str: ...
