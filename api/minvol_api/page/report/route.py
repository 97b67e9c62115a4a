"""The route that gives a job's report."""

from functools import partial

from fastapi import APIRouter, Request, Response

from minvol.origins.choice import suggested
from minvol_api.http.problems import documented
from minvol_api.http.streams import while_connected
from minvol_api.page.report.document import Part, body_of, document
from minvol_api.page.report.findings import Findings
from minvol_api.page.templating import title
from minvol_api.routes.dependencies import ReadableJob, TheService
from minvol_api.routes.plots import INERT
from minvol_api.service.applying import require_fit
from minvol_api.service.plots import stored_result
from minvol_jobs.job import Job
from minvol_jobs.settings import Settings

router = APIRouter(tags=["results"])


@router.get(
    "/jobs/{id}/report",
    response_class=Response,
    responses={200: {"content": {"text/html": {}}}, **documented(404, 409, 429)},
)
async def get_report(request: Request, service: TheService, job: ReadableJob) -> Response:
    """One HTML file that needs no server: the components to remove, and before and after."""
    require_fit(job)
    async with while_connected(request):
        write = partial(_report, service.settings, job)
        text = await service.plotting.run(request.state.user, write)
    return Response(text, headers=INERT, media_type="text/html")


def _report(settings: Settings, job: Job) -> str:
    with stored_result(settings, job) as (fit, description, X):
        findings = Findings.of(fit, description, suggested(fit.diagnostics))
        part = Part(title(job), findings, body_of(fit, findings, X, is_done=False))
    return document(part.name, [part], is_done=False)
