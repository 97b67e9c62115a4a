"""The client's methods that find, watch, rename, share and end jobs."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx

from minvol import InputError, MinvolError
from minvol_client.connection import Connection
from minvol_client.errors import ServerError
from minvol_client.job import Job, job_path

_PAGE = 1000  # the most that the server lists at once
# Seconds between looks. The server answers sooner if the job that is being waited for ends.
_ONE_QUIETLY, _ONE_WITH_PROGRESS, _SEVERAL = 30.0, 0.25, 0.5


class JobMethods:
    """Every method takes a job or its id."""

    _connection: Connection

    def job(self, job: Job | str) -> Job:
        """The job as it is now."""
        return Job.model_validate(self._connection.json("GET", job_path(job)))

    def jobs(
        self,
        *,
        name: str | None = None,
        search: str | None = None,
        labels: Mapping[str, object] | None = None,
        state: str | None = None,
        verdict: str | None = None,
        kind: str | None = None,
        since: date | str | None = None,
        owner: str | None = None,
        shared: bool = False,
    ) -> Iterator[Job]:
        """The jobs that pass every filter, newest first. Pages are fetched as they are needed.

        `search` is a part of the job's name or its file's, in any case.
        A date or time `since` that has no zone is in local time. `shared` lists the jobs that
        others have shared with you, and `owner` is for the administrator.
        """
        filters = {"name": name, "state": state, "verdict": verdict, "kind": kind, "owner": owner}
        filters["search"] = search
        query: dict[str, Any] = {key: text for key, text in filters.items() if text is not None}
        query["label"] = [f"{key}:{value}" for key, value in (labels or {}).items()]
        if shared:
            query["shared"] = "true"
        if since is not None:
            query["since"] = _with_zone(since)
        page = self._connection.json("GET", "/v1/jobs", params=query | {"limit": _PAGE})
        while True:
            yield from map(Job.model_validate, page["jobs"])
            if not page["next"]:
                return
            page = self._connection.json("GET", page["next"])

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: Callable[[Job], object] | None = None,
        cancel_on_interrupt: bool = False,
    ) -> Job:
        """The job once it has succeeded. After a `TimeoutError` it is still on the server."""
        report = (lambda jobs: on_progress(jobs[0])) if on_progress else None
        [ended] = self.as_completed(
            [job], timeout=timeout, on_progress=report, cancel_on_interrupt=cancel_on_interrupt
        )
        ended.raise_unless_succeeded()
        return ended

    def as_completed(
        self,
        jobs: Iterable[Job | str],
        *,
        timeout: float | None = None,
        on_progress: Callable[[list[Job]], object] | None = None,
        cancel_on_interrupt: bool = False,
    ) -> Iterator[Job]:
        """Each job as it ends, in any state. `on_progress` gets the rest at each look.

        One that is deleted meanwhile comes as it was last seen, in the state `deleted`.
        """
        waiting = {job if isinstance(job, str) else job.id: job for job in jobs}
        started, alone = time.monotonic(), _ONE_WITH_PROGRESS if on_progress else _ONE_QUIETLY
        try:
            while waiting:
                hold = _SEVERAL if len(waiting) > 1 else alone
                if timeout is not None:
                    hold = max(0, min(hold, started + timeout - time.monotonic()))
                seen = self._look_at(waiting, hold)
                if on_progress:
                    on_progress(seen)
                waiting = {job.id: job for job in seen if not job.has_ended}
                yield from (job for job in seen if job.has_ended)
                if waiting and timeout is not None and time.monotonic() - started >= timeout:
                    raise TimeoutError(f"{_named(waiting)} not ended after {timeout:g} s.")
        except KeyboardInterrupt:
            for unfinished in waiting if cancel_on_interrupt else ():
                with suppress(MinvolError):
                    self.cancel(unfinished)
            raise

    def cancel(self, job: Job | str) -> Job:
        """Stop a job. It stays in the list."""
        return Job.model_validate(self._connection.json("POST", f"{job_path(job)}/cancel"))

    def delete(self, job: Job | str) -> None:
        """Remove the job and its data from the server."""
        self._connection.request("DELETE", job_path(job), httpx.Response.read)

    def update(
        self,
        job: Job | str,
        *,
        name: str | None = None,
        labels: Mapping[str, object] | None = None,
    ) -> Job:
        """Replace the job's name, all its labels, or both. An empty one is removed."""
        changes: dict[str, Any] = {} if name is None else {"name": name or None}
        if labels is not None:
            changes["labels"] = {str(key): str(text) for key, text in labels.items()}
        return Job.model_validate(self._connection.json("PATCH", job_path(job), json=changes))

    def users(self) -> dict[str, Any]:
        """Your own name as `you`, and `users`: all of them for the administrator."""
        return dict(self._connection.json("GET", "/v1/users"))

    def share(self, job: Job | str, user: str) -> None:
        """Let another user read the job and its result."""
        self._connection.request("PUT", _reader_path(job, user), httpx.Response.read)

    def unshare(self, job: Job | str, user: str) -> None:
        """Take back what `share` gave."""
        self._connection.request("DELETE", _reader_path(job, user), httpx.Response.read)

    def webhook_secret(self, *, replace: bool = False) -> str:
        """The secret that signs your webhooks, or with `replace` a new one."""
        method = "POST" if replace else "GET"
        return str(self._connection.json(method, "/v1/webhook-secret")["secret"])

    def _look_at(self, jobs: Mapping[str, Job | str], hold: float) -> list[Job]:
        """These jobs, once the first has ended or `hold` seconds have passed.

        However many there are, that takes three requests, and one more for each that has ended.
        """
        ids = list(jobs)
        try:
            known = {ids[0]: (first := _anew(jobs[ids[0]], partial(self._after, hold=hold)))}
            for state in ("queued", "running") if ids[2:] else ():
                known = {job.id: job for job in self.jobs(state=state, owner=first.owner)} | known
            return [known.get(each) or _anew(jobs[each], self.job) for each in ids]
        except ServerError as error:
            if error.status is not None and error.status < 500:
                raise
            raise ServerError(f"{error} {_named(ids)} not lost: ask later.", error.status) from None

    def _after(self, asked: Job | str, hold: float) -> Job:
        request = {"headers": {"Prefer": f"wait={hold:.3f}"}, "params": {"omit": "result"}}
        soonest = time.monotonic() + min(hold, _ONE_WITH_PROGRESS)
        job = Job.model_validate(self._connection.json("GET", job_path(asked), **request))
        if not job.has_ended:  # a server that is stopping holds nothing
            time.sleep(max(0, soonest - time.monotonic()))
        return job


def _anew(job: Job | str, fetch: Callable[[Job | str], Job]) -> Job:
    """An id that was never seen may be a mistake, but a job that was has been deleted."""
    try:
        return fetch(job)
    except ServerError as error:
        if isinstance(job, str) or error.status != HTTPStatus.NOT_FOUND:
            raise
        return job.model_copy(update={"state": "deleted"})


def _with_zone(since: date | str) -> str:
    try:
        return datetime.fromisoformat(str(since)).astimezone().isoformat()
    except ValueError:
        raise InputError("since must be like 2026-03-01 or 2026-03-01T14:30.", "since") from None


def _reader_path(job: Job | str, user: str) -> str:
    return f"{job_path(job)}/readers/{quote(user, safe='')}"


def _named(ids: Collection[str]) -> str:
    return f"{len(ids)} jobs are" if len(ids) > 1 else f"Job {next(iter(ids))} is"
