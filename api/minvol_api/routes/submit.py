"""The routes that queue a job: one for each kind."""

import inspect
from contextlib import suppress

from fastapi import APIRouter, Request, Response

from minvol_api.routes import openapi
from minvol_api.routes.answers import VARIES, answer_after, job_response
from minvol_api.routes.dependencies import Caller, Omit, RetryKey, TheService, Wait
from minvol_api.service import submissions
from minvol_api.service.admission import AnyKind, request_model
from minvol_api.service.intake import receive_submission
from minvol_api.service.results import parse_omit
from minvol_api.service.views import job_path
from minvol_jobs.errors import ServiceError
from minvol_jobs.kinds.base import UploadKind
from minvol_jobs.kinds.registry import KINDS

router = APIRouter(tags=["submit"])

_WAYS = """

Send JSON with `{}` and options; or a form with `file`, and options as fields or in the query; or a
file as the body, with options in the query; or no body, and `from_job`."""
_FROM_JOB = {
    "name": "from_job",
    "in": "query",
    "description": "The `id` of a job of yours, whose matrix to use in place of a body. Several, "
    "with commas between, give one factorization of their recordings together.",
    "schema": {"type": "string"},
}


def _add_route(kind: AnyKind) -> None:
    async def submit(
        request: Request,
        service: TheService,
        user: Caller,
        retry_key: RetryKey,
        wait: Wait,
        omit: Omit,
    ) -> Response:
        omitted = parse_omit(omit, kind.name)
        async with receive_submission(request, service, user, kind, retry_key) as body:
            omitted |= parse_omit([body.fields.pop("omit", "")], kind.name)
            job = await submissions.submit(service, user, kind, body, retry_key)
        headers = {"Location": job_path(job), **VARIES}
        if wait is not None:
            # The job is accepted whatever happens now, and the caller must hear so.
            with suppress(ServiceError):
                return await answer_after(request, service, user, job, wait, omitted, 202, headers)
        return job_response(job, 202, headers)

    description, model = inspect.getdoc(kind) or "", request_model(kind.name)
    title = f"{kind.name.title()}Request"
    if isinstance(kind, UploadKind):
        description += _WAYS.format(kind.matrix)
        body = openapi.matrix_body(title, kind.matrix, model, kind.examples, _FROM_JOB)
    else:
        body = openapi.json_body(title, model, kind.examples)
    router.post(
        f"/{kind.route}",
        name=kind.verb,
        description=description,
        openapi_extra=body,
        **openapi.SUBMITS,
    )(submit)


for _kind in KINDS.values():
    _add_route(_kind)
