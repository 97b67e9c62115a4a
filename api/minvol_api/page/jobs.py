"""One job: its page, and what can be done to it there."""

from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from minvol import Model
from minvol.errors import InputError
from minvol_api.page.components import Components
from minvol_api.page.curl import curl_line
from minvol_api.page.forms import form_of
from minvol_api.page.listing import list_address
from minvol_api.page.rendering import PageRoute, page, read_form, see_other
from minvol_api.page.reruns import reruns_of, typed_to_follow
from minvol_api.page.signing_in import OwnJob, VisibleJob, Visitor
from minvol_api.page.templating import template_of
from minvol_api.page.wording import labels_as_sent
from minvol_api.routes.dependencies import TheService
from minvol_api.service.results import load_result, result_so_far
from minvol_api.service.service import Service
from minvol_api.service.views import plots_of
from minvol_jobs.auth.keys import User
from minvol_jobs.errors import NoSuchJob, WrongState
from minvol_jobs.job import Job, State
from minvol_jobs.metadata import Naming

router = APIRouter(prefix="/ui/jobs", route_class=PageRoute)

Typed = Annotated[dict[str, str], Depends(read_form)]


@router.get("/{id}")
def job_page(request: Request, service: TheService, user: Visitor, job: VisibleJob) -> Response:
    return _show(request, service, user, job)


def _show(
    request: Request, service: Service, user: User, job: Job, status: int = 200, **values: Any
) -> Response:
    """The kind's template gets `result`, as in JSON less its arrays, and for a fit, `fit`."""
    result, fit, plots = None, None, plots_of(job)
    if job.is_gathered and job.state.is_final:
        result = result_so_far(service, job).model_dump(mode="json")
    elif job.state == State.SUCCEEDED:
        names = [name for name in Model.ARRAYS if name in job.files and "component" in plots]
        result, arrays = load_result(service, job, names)
        if names:
            _, n = job.files["S"].shape or ()
            fit = Components(Model.assemble(result, arrays), result, n, request.query_params)
    values |= {
        "errors": values.get("errors", {}),
        "job": job,
        "result": result,
        "fit": fit,
        "plots": plots,
    }
    values |= {"curl": curl_line(job, str(request.base_url))}
    values |= {
        "reruns": reruns_of(service, user, job),
        "typed": form_of(job.kind).typed_for(job) | values.get("typed", {}),
    }
    values |= {"following": typed_to_follow(service, user, job, fit.report if fit else None)}
    values |= {"is_mine": user.is_admin or user.name == job.owner}
    return page(request, template_of(job.kind), status, **values)


@router.post("/{id}/readers")
def share(
    request: Request, service: TheService, user: Visitor, job: OwnJob, typed: Typed
) -> Response:
    try:
        if "remove" in typed:
            service.records.remove_reader(job, typed["remove"])
        else:
            service.records.add_reader(job, typed.get("reader", ""))
    except InputError as error:
        refused = {"reader": typed.get("reader", ""), "sharing_error": str(error)}
        return _show(request, service, user, job, 422, **refused)
    return see_other(f"/ui/jobs/{job.id}#sharing")


@router.post("/{id}/naming")
def rename(
    request: Request, service: TheService, user: Visitor, job: OwnJob, typed: Typed
) -> Response:
    typed = {name: typed.get(name, "") for name in Naming.model_fields}
    try:
        changes = Naming.parse(name=typed["name"] or None, labels=labels_as_sent(typed["labels"]))
    except InputError as error:
        errors = form_of(job.kind).blame(error)
        return _show(request, service, user, job, 422, typed=typed, errors=errors)
    service.records.relabel(job, changes)
    return see_other(f"/ui/jobs/{job.id}")


@router.get("/{id}/readers")
@router.get("/{id}/naming")
def back_to_the_job(request: Request, job: VisibleJob) -> Response:
    """A refused form leaves its address in the browser, and links start from there."""
    return see_other(f"/ui/jobs/{job.id}?{request.url.query}".removesuffix("?"))


@router.get("/{id}/cancel")
def confirm_cancelling(request: Request, job: OwnJob, back: str | None = None) -> Response:
    return page(request, "cancel.html", job=job, back=back, way_back=_way_back(job.id, back))


def _way_back(job_id: str, back: str | None) -> str:
    return f"/ui/jobs/{job_id}" if back is None else list_address(back)


@router.post("/{id}/cancel")
def cancel(service: TheService, user: Visitor, id: str, back: str | None = None) -> Response:
    try:
        service.cancel(user, id)
    except WrongState:  # it ended first, and its page says how
        back = None
    return see_other(_way_back(id, back))


@router.get("/{id}/delete")
def confirm_deletion(request: Request, job: OwnJob, back: str | None = None) -> Response:
    way_back = _way_back(job.id, back)
    return page(request, "delete.html", job=job, back=back or "", way_back=way_back)


@router.post("/{id}/delete")
def delete(service: TheService, user: Visitor, id: str, back: str = "") -> Response:
    with suppress(NoSuchJob):  # as after a double click
        service.delete(user, id)
    return see_other(list_address(back))
