"""A job as the API and the workers see it."""

import uuid
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from minvol_jobs.metadata import Metadata
from minvol_jobs.storage import Stored

RESULT = "result.json"  # among a job's files: everything but the arrays
ORIGINAL = "original"  # likewise: the upload, where the matrix is not all of it
_OWNERS = (ORIGINAL, "references")  # what the fit left out of the upload

Json = dict[str, Any]


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING)


class Delivery(BaseModel):
    """How the call to a job's webhook stands."""

    id: str = Field(description="The `webhook-id` header, the same on every attempt.")
    state: Literal["pending", "delivered", "failed"]
    attempts: int = 0
    error: str | None = Field(default=None, description="Why the last attempt failed.")
    next_attempt_at: datetime | None = None


@dataclass(frozen=True)
class NewJob:
    kind: str
    spec: Json  # all that the runner needs, with the solver's options under "options"
    memory: int  # estimated peak bytes of the job, or of one piece
    result_bytes: int = 0  # estimated; held against the owner's quota until the job ends
    input: Json | None = None  # what was read: shape, type, channel names, hash
    pieces: int | None = None  # run as this many pieces, which any workers share
    metadata: Metadata = field(default_factory=Metadata.parse)
    from_job: str | None = None  # the id of an earlier job of the same user
    shared: tuple[str, ...] = ()  # the names of its files that this job holds too
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Job:
    """One row. A piece is a row too, whose `parent` is the id of the job that it is part of."""

    seq: int
    id: str
    owner: str
    kind: str
    state: State
    spec: Json
    input: Json | None
    files: dict[str, Stored]  # arrays by name, and RESULT once there is one
    progress: Json | None
    outcome: Json | None  # a job's headline figures, or a piece's whole result
    error: Json | None
    attempts: int  # starts that count against the limit
    run: int  # every start. Only the current run may write to the row
    memory: int
    stored_bytes: int
    parent: str | None
    piece: int | None
    pieces: int | None
    pieces_done: int
    checkpoint: Json | None
    fingerprint: str | None
    pid: int | None
    queued_at: float | None
    created_at: float
    started_at: float | None
    finished_at: float | None
    from_job: str | None
    name: str | None
    labels: dict[str, str]
    readers: list[str]  # the other users who may read it
    webhook: str | None
    delivery: Delivery | None  # once a job with a webhook has ended

    @classmethod
    def from_row(cls, row: Any) -> Self:
        columns = row._asdict()  # public, like a named tuple's
        values = {name: columns[name] for name in cls.__dataclass_fields__}
        values["state"] = State(row.state)
        values["labels"], values["readers"] = row.labels or {}, row.readers or []
        values["delivery"] = row.delivery and Delivery.model_validate(row.delivery)
        values["files"] = {name: Stored.from_json(place) for name, place in row.files.items()}
        return cls(**values)

    def seen_by(self, user: str, is_admin: bool) -> Self:
        """A reader sees neither the webhook, whose URL may hold a token, nor the other readers.

        Nor the upload, which has what the fit left out, such as a patient's name.
        """
        if is_admin or user == self.owner:
            return self
        files = {name: stored for name, stored in self.files.items() if name not in _OWNERS}
        return replace(self, webhook=None, delivery=None, readers=[user], files=files)

    @property
    def is_stack(self) -> bool:
        """Whether its pieces share out its input and store files, which a last run joins."""
        return self.pieces is not None and self.input is not None

    @property
    def is_gathered(self) -> bool:
        """Whether its result is made on request, from what its pieces left in their rows."""
        return self.pieces is not None and not self.is_stack

    @property
    def has_fit(self) -> bool:
        return "A" in self.files and not self.is_stack

    def matrices_of(self, piece: int) -> slice:
        """The part of a stack that one piece takes."""
        assert self.input is not None
        assert self.pieces is not None
        count = self.input["shape"][0]
        return slice(count * piece // self.pieces, count * (piece + 1) // self.pieces)

    @property
    def array_names(self) -> list[str]:
        return [name for name, stored in self.files.items() if stored.shape is not None]


def files_json(files: dict[str, Stored]) -> Json:
    return {name: stored.to_json() for name, stored in files.items()}
