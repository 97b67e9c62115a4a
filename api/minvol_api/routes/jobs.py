"""The routes that list, watch, rename, share, cancel and delete jobs."""

from datetime import UTC, datetime
from typing import Annotated, Any
from urllib.parse import urlencode

import orjson
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from minvol.diagnostics.report import Verdict
from minvol.errors import InputError
from minvol_api.http.problems import documented
from minvol_api.http.receiving import read_small
from minvol_api.http.streams import Stream
from minvol_api.routes.answers import VARIES, answer_after, job_response
from minvol_api.routes.dependencies import Caller, JobId, Omit, ReadableJob, TheService, Wait
from minvol_api.routes.openapi import json_body
from minvol_api.service.admission import merged
from minvol_api.service.results import parse_omit
from minvol_api.service.views import JobPage, JobView, JobWithResult, KindName
from minvol_jobs.auth.keys import NAME_PATTERN
from minvol_jobs.job import State
from minvol_jobs.metadata import Metadata, Name, Naming
from minvol_jobs.queue import listing

router = APIRouter(tags=["jobs"])

Reader = Annotated[str, Path(description="The name of a user.")]


def _as_date(text: Any) -> Any:
    if str(text).isdigit() and len(str(text)) <= 8:  # 20260301 would pass as seconds since 1970
        return datetime.fromisoformat(text)
    # A `+` that was not escaped in a query arrives as a space, as in a time zone's +01:00.
    return f"{text[:-6]}+{text[-5:]}" if "T" in str(text) and str(text)[-6:-5] == " " else text


class Listing(BaseModel):
    model_config = ConfigDict(extra="forbid")

    state: State | None = None
    kind: KindName | None = None
    name: Name | None = None
    search: Name | None = Field(None, description="A part of the name or the file's, in any case.")
    from_job: str | None = Field(None, max_length=32, description="The reruns of this job.")
    label: list[str] = Field([], max_length=32, description="`key:value`. Repeat it for more.")
    verdict: Verdict | None = None
    since: Annotated[datetime, BeforeValidator(_as_date)] | None = Field(
        None, description="Created at or after this date or time, in UTC unless it has a zone."
    )
    shared: bool = Field(False, description="The jobs that others let you read, and not yours.")
    owner: str | None = Field(None, pattern=NAME_PATTERN, description="Only this user's.")
    limit: int = Field(50, ge=1, le=1000)
    before: int | None = Field(None, ge=0, lt=2**53, description="The cursor, from `next`.")

    def as_filter(self) -> listing.JobFilter:
        pairs = [label.partition(":") for label in self.label]
        labels = {key: value for key, colon, value in pairs if colon}
        if len(labels) < len(set(pairs)):
            raise InputError("Write label as key:value, with each key once.", "label")
        when = self.since
        since = when.replace(tzinfo=when.tzinfo or UTC).timestamp() if when else None
        plain = self.model_dump(exclude={"label", "since", "limit", "before"})
        return listing.JobFilter(**plain, labels=Metadata.parse(labels=labels).labels, since=since)


@router.get("/jobs", response_model=JobPage)
def list_jobs(service: TheService, user: Caller, asked: Annotated[Listing, Query()]) -> Response:
    """Your jobs that match every filter, newest first. The administrator sees everyone's."""
    jobs = listing.page(
        service.database, user, asked.as_filter(), limit=asked.limit + 1, before=asked.before
    )
    shown, following = jobs[: asked.limit], None
    if len(jobs) > len(shown):
        query = asked.model_dump(mode="json", exclude_defaults=True) | {"before": shown[-1].seq}
        following = f"/v1/jobs?{urlencode(query, doseq=True)}"
    page = JobPage(jobs=[JobView.of(job) for job in shown], next=following)
    return Response(page.model_dump_json(), media_type="application/json")


@router.get("/jobs/{id}", response_model=JobWithResult, responses=documented(404, 429))
async def get_job(
    request: Request, service: TheService, user: Caller, job: ReadableJob, wait: Wait, omit: Omit
) -> Response:
    """One job. A failed job reads as 200, with `error`."""
    omitted = parse_omit(omit, job.kind, job.array_names)
    if wait is None:
        return job_response(job, 200, VARIES)
    return await answer_after(request, service, user, job, wait, omitted, 200, VARIES)


@router.get(
    "/jobs/{id}/events",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}, **documented(404, 429)},
)
async def watch_job(request: Request, service: TheService, job: ReadableJob) -> Response:
    """Server-sent events, each with the job as its data, ending with its final state.

    An event is named `progress` until the last, which is named after that state.
    """
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return Stream(service.events.follow(job, request.state.key_hash), "text/event-stream", headers)


@router.patch(
    "/jobs/{id}",
    response_model=JobView,
    responses=documented(400, 403, 404, 413),
    openapi_extra=json_body(
        "RenameRequest", Naming, {"both": {"name": "rest", "labels": {"run": "2"}}}
    ),
)
async def rename_job(request: Request, service: TheService, user: Caller, id: JobId) -> Response:
    """Replace the job's `name`, all its `labels`, or both. What is left out stays."""
    job = await run_in_threadpool(service.records.get, user, id)
    try:
        given = orjson.loads(await read_small(request) or b"{}")
    except orjson.JSONDecodeError:
        given = None
    if not isinstance(given, dict):
        raise InputError('The body must be a JSON object, such as {"name": "rest"}.')
    changes = Naming.parse(**merged(given, request.query_params))
    return job_response(await run_in_threadpool(service.records.relabel, job, changes))


@router.put("/jobs/{id}/readers/{user}", status_code=204, responses=documented(403, 404))
def add_reader(service: TheService, caller: Caller, id: JobId, user: Reader) -> None:
    """Let another user read the job, its result and its arrays. They can change nothing."""
    service.records.add_reader(service.records.get(caller, id), user)


@router.delete("/jobs/{id}/readers/{user}", status_code=204, responses=documented(403, 404))
def remove_reader(service: TheService, caller: Caller, id: JobId, user: Reader) -> None:
    """Take that back."""
    service.records.remove_reader(service.records.get(caller, id), user)


@router.post("/jobs/{id}/cancel", response_model=JobView, responses=documented(403, 404, 409))
def cancel_job(service: TheService, user: Caller, id: JobId) -> Response:
    """Stop a queued or running job. It stays in the list until it is deleted."""
    return job_response(service.cancel(user, id))


@router.delete("/jobs/{id}", status_code=204, responses=documented(403, 404))
def delete_job(service: TheService, user: Caller, id: JobId) -> None:
    """Remove a job with its data, stopping it first if need be."""
    service.delete(user, id)
