"""The list of jobs, with its filters, and the list of users."""

from typing import Annotated, Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Query, Request, Response

from minvol.diagnostics.report import Verdict
from minvol.errors import InputError
from minvol_api.http.problems import NotFound
from minvol_api.page.rendering import PageRoute, page
from minvol_api.page.signing_in import Visitor
from minvol_api.page.wording import complaint_of, labels_as_sent
from minvol_api.routes.dependencies import TheService
from minvol_api.routes.jobs import Listing
from minvol_jobs.auth.keys import ADMIN
from minvol_jobs.job import Job, State
from minvol_jobs.kinds.registry import KINDS
from minvol_jobs.metadata import Naming
from minvol_jobs.queue import listing

router = APIRouter(route_class=PageRoute)

_JOBS_PER_PAGE = 25
_MOST_COUNTED = 1000
_FILTERS = ("name", "label", "verdict", "state", "kind", "owner", "since", "zone", "shared")
_CHOICES = {"verdict": list(Verdict), "state": list(State), "kind": list(KINDS)}

Cursor = Annotated[int | None, Query(ge=0, lt=2**53)]


def list_address(query: str) -> str:
    return f"/ui/jobs?{urlencode(parse_qsl(query))}".removesuffix("?")


@router.get("/ui/jobs")
def job_list(
    request: Request,
    service: TheService,
    user: Visitor,
    before: Cursor = None,
    after: Cursor = None,
) -> Response:
    typed = {
        name: text for name in _FILTERS if (text := request.query_params.get(name, "").strip())
    }
    choices: dict[str, Any] = dict(_CHOICES)
    if user.is_admin:
        choices["owner"] = [ADMIN, *(each.name for each in service.keys.listing())]
    values = {"typed": typed, "choices": choices, "here": request.url.query}
    try:
        chosen = _as_filter(typed)
    except ValueError as error:
        message = str(error) if isinstance(error, InputError) else complaint_of(error)
        return page(request, "jobs.html", 422, jobs=[], error=message, **values)

    def find(limit: int, before: int | None = None, after: int | None = None) -> list[Job]:
        return listing.page(service.database, user, chosen, limit=limit, before=before, after=after)

    jobs = find(_JOBS_PER_PAGE, before, after)
    if not jobs and before is not None:  # the last on this page was deleted
        jobs = find(_JOBS_PER_PAGE, after=before - 1)
    elif len(jobs) < _JOBS_PER_PAGE and after is not None:
        jobs = find(_JOBS_PER_PAGE)
    ways: dict[str, dict[str, str]] = {}
    if jobs and find(1, after=jobs[0].seq):
        ways |= {"Newest": typed, "Newer": typed | {"after": str(jobs[0].seq)}}
    if jobs and find(1, before=jobs[-1].seq):
        ways["Older"] = typed | {"before": str(jobs[-1].seq)}
    count = listing.count(service.database, user, chosen, _MOST_COUNTED)
    found = {"count": count, "is_capped": count == _MOST_COUNTED, "ways": ways}
    return page(request, "jobs.html", 200, jobs=jobs, error=None, **values, **found)


def _as_filter(typed: dict[str, str]) -> listing.JobFilter:
    asked: dict[str, Any] = dict(typed)
    asked["search"] = asked.pop("name", None)
    labels = Naming.parse(labels=labels_as_sent(asked.pop("label", ""))).labels
    asked["label"] = [f"{key}:{text}" for key, text in labels.items()]
    if (zone := asked.pop("zone", "")) and "since" in asked:  # the one that the list is shown in
        asked["since"] += f"T00:00{zone}"
    return Listing.model_validate(asked).as_filter()


@router.get("/ui/users")
def user_list(request: Request, service: TheService, user: Visitor) -> Response:
    if not user.is_admin:
        raise NotFound("Only the administrator has a list of users.")
    return page(request, "users.html", users=service.keys.listing())
