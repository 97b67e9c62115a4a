"""The routes of the web page. A link cannot carry a key, so the API's downloads are here again."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from minvol.errors import InputError
from minvol_api.http.problems import NotFound
from minvol_api.http.streams import while_connected
from minvol_api.page import jobs, listing, rendering, signing_in, submitting
from minvol_api.page.report.route import get_report
from minvol_api.page.signing_in import VisibleJob, Visitor
from minvol_api.routes import downloads, plots
from minvol_api.routes.dependencies import TheService
from minvol_api.service.applying import apply_own
from minvol_jobs.job import State
from minvol_plots import Format, PlotOptions

_links = APIRouter(prefix="/ui/jobs", route_class=rendering.PageRoute)
_last = APIRouter(route_class=rendering.PageRoute)


class _PlotQuery(PlotOptions):
    at: int = 0  # gives a running sweep's picture a new address as it fills in


@_links.get("/{id}/plots/{name}.{format}")
async def plot(
    request: Request,
    service: TheService,
    job: VisibleJob,
    name: str,
    format: Format,
    options: Annotated[_PlotQuery, Query()],
) -> Response:
    picture = await plots.get_plot(request, service, job, name, format, options)
    if job.state == State.SUCCEEDED:
        picture.headers.update({"Cache-Control": "private, max-age=3600", "Vary": "Cookie"})
    return picture


@_links.get("/{id}/report")
async def report(request: Request, service: TheService, job: VisibleJob) -> Response:
    return await get_report(request, service, job)


@_links.get("/{id}/cells")
def cells(service: TheService, job: VisibleJob, format: Literal["json", "csv"]) -> Response:
    return downloads.get_cells(service, job, format)


@_links.get("/{id}/result")
def result(
    service: TheService, job: VisibleJob, export: Annotated[downloads.ResultExport, Query()]
) -> Response:
    return downloads.get_result(service, job, export)


@_links.get("/{id}/arrays/{name}")
async def array(
    request: Request,
    service: TheService,
    job: VisibleJob,
    name: str,
    export: Annotated[downloads.ArrayExport, Query()],
) -> Response:
    return await downloads.get_array(request, service, job, name, export)


@_links.get("/{id}/recording/{operation}")
async def recording(
    request: Request,
    service: TheService,
    user: Visitor,
    job: VisibleJob,
    operation: Literal["remove", "denoise"],
    format: str = "original",
) -> Response:
    arguments = {"format": format}
    if operation == "remove":
        arguments["components"] = ",".join(filter(None, request.query_params.getlist("components")))
        if not arguments["components"]:
            raise InputError("Go back, and tick the components to remove.")
    async with while_connected(request):
        return await apply_own(service, user.name, job, operation, arguments)


@_last.get("/ui")
@_last.get("/ui/")
async def to_the_start() -> Response:
    return rendering.see_other("/")


@_last.get("/ui/{path:path}")
def no_such_page(_: Visitor) -> Response:
    raise NotFound("There is no such page.")


# In the order in which their paths are tried.
PARTS = (
    rendering.router,
    signing_in.router,
    listing.router,
    jobs.router,
    _links,
    submitting.router,
    _last,
)
router = APIRouter(include_in_schema=False)
for part in PARTS:
    router.include_router(part)
