"""A job as a caller sees it."""

import re
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, create_model

from minvol_jobs.job import Delivery, Job, State
from minvol_jobs.kinds.registry import KINDS

# The kinds are found at run time, so the types that list them are made then.
ANY_RESULT: Any = reduce(or_, (kind.Result for kind in KINDS.values()))
KindName = Annotated[str, Field(pattern=f"^({'|'.join(KINDS)})$", examples=list(KINDS))]


class ProgressView(BaseModel):
    fraction: float = Field(description="A rough share of the work done, from 0 to 1.")
    stage: str | None = None
    iteration: int | None = None
    objective: float | None = None
    pieces: int | None = Field(None, description="How many pieces a sweep or a batch runs as.")
    pieces_done: int | None = None

    @classmethod
    def of(cls, job: Job) -> Self:
        if job.pieces is not None:
            share = job.pieces_done / job.pieces
            counts = {"fraction": share, "pieces": job.pieces, "pieces_done": job.pieces_done}
            return cls.model_validate(counts)
        if job.state == State.SUCCEEDED:
            return cls.model_validate({"fraction": 1})
        return cls.model_validate(job.progress or {"fraction": 0})


class JobError(BaseModel):
    code: str = Field(
        description="bad_input, time_limit, out_of_memory, disk_full, storage_failed, worker_lost, "
        "data_missing or internal."
    )
    message: str
    field: str | None = None


class JobView(BaseModel):
    id: str
    kind: KindName
    state: State
    owner: str
    name: str | None
    labels: dict[str, str]
    readers: list[str] = Field(description="The other users who may read it.")
    from_job: str | None = Field(description="The job whose matrix it took.")
    webhook: str | None
    delivery: Delivery | None = Field(description="Of the webhook, once the job has ended.")
    progress: ProgressView
    attempts: int = Field(description="Starts, apart from those cut short by a planned stop.")
    error: JobError | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    options: dict[str, Any] = Field(description="As given, with the defaults filled in.")
    arguments: dict[str, Any] = Field(description="Of a simulation or a sweep.")
    input: dict[str, Any] | None = Field(
        description="What was read: `shape`, `dtype`, `format`, `channel_names`, `sha256`."
    )
    outcome: dict[str, Any] | None = Field(
        description="The result in brief, such as `status`, `verdict` and `seconds`."
    )
    stored_bytes: int
    links: dict[str, str]

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(
            id=job.id,
            kind=job.kind,
            state=job.state,
            owner=job.owner,
            name=job.name,
            labels=job.labels,
            readers=job.readers,
            from_job=job.from_job,
            webhook=job.webhook,
            delivery=job.delivery,
            progress=ProgressView.of(job),
            attempts=job.attempts,
            error=JobError.model_validate(job.error) if job.error else None,
            created_at=datetime.fromtimestamp(job.created_at, UTC),
            started_at=_time(job.started_at),
            finished_at=_time(job.finished_at),
            options=job.spec.get("options", {}),
            arguments={name: value for name, value in job.spec.items() if name != "options"},
            input=job.input,
            outcome=job.outcome,
            stored_bytes=job.stored_bytes,
            links=_links(job),
        )


_WHEN = "With `Prefer: wait`, once the job has succeeded: as from `/result`."
JobWithResult = create_model(
    "JobWithResult", __base__=JobView, result=(ANY_RESULT | None, Field(None, description=_WHEN))
)


class JobPage(BaseModel):
    jobs: list[JobView]
    next: str | None = Field(description="The address of the next page, if there is one.")


def plots_of(job: Job) -> tuple[str, ...]:
    return KINDS[job.kind].plots(job.spec.get("options", {}))


def download_name(job: Job, part: str, suffix: str) -> str:
    """What a download of the job is saved as: after its name, or else after its file."""
    uploaded = re.split(r"[/\\]", (job.input or {}).get("filename") or "")[-1]
    stem = job.name or uploaded.rpartition(".")[0] or uploaded or f"minvol-{job.id[:8]}"
    return f"{stem[:100].lstrip('.-')}{rerun_mark(job).replace(' ', '-')}-{part}.{suffix}"


def rerun_mark(job: Job) -> str:
    """What tells a rerun with no name of its own from the job whose file it has."""
    return f" rerun {job.id[:4]}" if job.from_job and not job.name else ""


def job_path(job: Job) -> str:
    return f"/v1/jobs/{job.id}"


def _links(job: Job) -> dict[str, str]:
    path = job_path(job)
    links = {"self": path, "events": f"{path}/events", "result": f"{path}/result"}
    if not job.state.is_final:
        links["cancel"] = f"{path}/cancel"
    below = {name: f"arrays/{name}" for name in job.array_names} | dict(KINDS[job.kind].links)
    if job.state == State.SUCCEEDED or job.is_gathered:
        below |= {name: f"plots/{name}.png" for name in plots_of(job)}
    return links | {name: f"{path}/{rest}" for name, rest in below.items()}


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
