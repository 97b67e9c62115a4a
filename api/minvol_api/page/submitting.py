"""The forms that queue a job: one for each kind whose template has a tab, and one to run again."""

from collections.abc import Mapping
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from minvol.errors import MinvolError
from minvol_api.http.problems import NotFound, status_of
from minvol_api.page.forms import Errors, Form, form_of
from minvol_api.page.rendering import PageRoute, page, read_form, see_other
from minvol_api.page.reruns import typed_again
from minvol_api.page.signing_in import OwnJob, VisibleJob, Visitor
from minvol_api.page.templating import HOME_KIND, form_path, tabs
from minvol_api.routes.dependencies import TheService
from minvol_api.service.admission import parse_request
from minvol_api.service.intake import receive_submission
from minvol_api.service.service import Service
from minvol_api.service.submissions import submit_arguments, submit_rerun, submit_upload
from minvol_jobs.auth.keys import User
from minvol_jobs.job import Job

router = APIRouter(route_class=PageRoute)

_QUICK_JOB_SECONDS = 0.7  # a job that ends this soon needs no progress bar


def _form(request: Request, _: Visitor) -> Form:
    kind = request.path_params.get("kind", HOME_KIND)
    if kind not in tabs():
        raise NotFound("There is no such page.")
    return form_of(kind)


TheForm = Annotated[Form, Depends(_form)]


@router.get("/")
@router.get("/ui/{kind}")
def blank_form(request: Request, form: TheForm) -> Response:
    """The query fills it in."""
    return _show(request, form, request.query_params)


@router.post("/")
@router.post("/ui/{kind}")
async def send_form(
    request: Request, service: TheService, user: Visitor, form: TheForm
) -> Response:
    if form.takes_file:
        return await _upload(request, service, user, form)
    return await _submit(request, service, user, form)


@router.get("/ui/jobs/{id}/again")
def filled_form(request: Request, user: Visitor, service: TheService, job: VisibleJob) -> Response:
    form, typed = form_of(job.kind), typed_again(service, user, job)
    if not form.takes_file:
        return see_other(f"{form_path(job.kind)}?{urlencode(typed)}")
    service.records.get(user, job.id)  # a reader may not use its matrix
    return _show(request, form.for_rerun(), typed | {**request.query_params}, job)


@router.post("/ui/jobs/{id}/again")
async def run_again(request: Request, service: TheService, user: Visitor, job: OwnJob) -> Response:
    return await _submit(request, service, user, form_of(job.kind).for_rerun(), job)


async def _upload(request: Request, service: Service, user: User, form: Form) -> Response:
    typed: Mapping[str, str] = {}
    try:
        async with receive_submission(request, service, user, form.kind) as body:
            typed = body.fields
            body.fields, errors = form.read(typed)  # so a JSON file may set what is untouched
            if not body.size:
                errors["file"] = "This file is empty." if body.filename else "Choose a file."
            if errors:
                return _show(request, form, typed, errors=errors, status=422)
            job = await submit_upload(service, user, form.kind, body)
    except MinvolError as error:
        errors, status = form.blame(error), status_of(error)
        if None in errors and status in (413, 422):
            errors = {"file": errors[None]}
        return _show(request, form, typed, errors=errors, status=status)
    return await _follow(service, job)


async def _submit(
    request: Request, service: Service, user: User, form: Form, earlier: Job | None = None
) -> Response:
    typed = await read_form(request)
    values, errors = form.read(typed)
    if errors:
        return _show(request, form, typed, earlier, errors, 422)
    try:
        if earlier:
            job = await run_in_threadpool(
                submit_rerun, service, user, form.kind, earlier.id, values
            )
        else:
            spec, metadata = parse_request(form.kind, values)
            job = await run_in_threadpool(
                submit_arguments, service, user, form.kind, spec, metadata
            )
    except MinvolError as error:
        return _show(request, form, typed, earlier, form.blame(error), status_of(error))
    return await _follow(service, job)


def _show(
    request: Request,
    form: Form,
    typed: Mapping[str, str],
    earlier: Job | None = None,
    errors: Errors | None = None,
    status: int = 200,
) -> Response:
    values = {"form": form, "typed": typed, "earlier": earlier, "errors": errors or {}}
    return page(request, "form.html", status, **values)


async def _follow(service: Service, job: Job) -> Response:
    await service.watcher.wait(job.id, _QUICK_JOB_SECONDS)
    return see_other(f"/ui/jobs/{job.id}")
