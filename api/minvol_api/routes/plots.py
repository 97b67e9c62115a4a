"""The route that gives a job's plots."""

from functools import partial
from typing import Annotated, cast, get_args

from fastapi import APIRouter, Path, Query, Request, Response
from starlette.concurrency import run_in_threadpool

from minvol_api.http.problems import NotFound, documented
from minvol_api.http.streams import while_connected
from minvol_api.routes.dependencies import ReadableJob, TheService
from minvol_api.service.plots import draw_stored
from minvol_api.service.results import require_result, result_so_far
from minvol_api.service.views import plots_of
from minvol_plots import MEDIA_TYPES, Format, Name, PlotOptions, render

router = APIRouter(tags=["results"])

# A report, or an SVG opened by itself, is a document, which must be able to run nothing.
INERT = {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'"}


@router.get(
    "/jobs/{id}/plots/{name}.{format}",
    response_class=Response,
    responses={
        200: {"content": {kind: {} for kind in MEDIA_TYPES.values()}},
        **documented(404, 409, 429),
    },
)
async def get_plot(
    request: Request,
    service: TheService,
    job: ReadableJob,
    name: Annotated[str, Path(json_schema_extra={"enum": list(get_args(Name))})],
    format: Format,
    options: Annotated[PlotOptions, Query()],
) -> Response:
    """One plot. A sweep has `phase`, which shows the cells that have finished so far."""
    plot = cast(Name, name)
    if plot not in plots_of(job):
        raise NotFound(f"This job's plots are: {', '.join(plots_of(job)) or 'none'}.")
    given = options.model_dump(include=set(PlotOptions.model_fields))
    if job.is_gathered:
        cells = await run_in_threadpool(result_so_far, service, job)
        draw = partial(render, cells, plot, format, **given)
    else:
        require_result(job)
        draw = partial(draw_stored, service.settings, job, plot, format, given)
    async with while_connected(request):
        picture = await service.plotting.run(request.state.user, draw)
    return Response(picture, headers=INERT, media_type=MEDIA_TYPES[format])
