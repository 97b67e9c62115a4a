"""The routes that give a result and its arrays."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from minvol import InputError
from minvol.options import Arguments
from minvol.sweeps import Sweep
from minvol_api.http.downloads import download, open_arrays
from minvol_api.http.problems import NotFound, documented
from minvol_api.http.streams import while_connected
from minvol_api.routes.dependencies import IN_TURN, OMIT_MEANING, ReadableJob, TheService
from minvol_api.routes.openapi import ARRAY_CONTENT, RESULT_CONTENT
from minvol_api.service import results
from minvol_api.service.applying import export_signals, export_source
from minvol_api.service.service import Service
from minvol_api.service.views import ANY_RESULT, download_name
from minvol_formats import ArrayFormat, array_chunks, result_chunks
from minvol_formats.writing import as_grid
from minvol_jobs.job import Job
from minvol_jobs.kinds.base import PiecewiseKind
from minvol_jobs.kinds.registry import KINDS

router = APIRouter(tags=["results"], dependencies=[IN_TURN])

Names = Sequence[str] | None
SIGNALS = ("X", "S", "S_true")  # the arrays whose columns are samples


class ResultExport(Arguments):
    format: Literal["json", "npz", "mat", "csv"] = Field(
        "json", description="npz and mat hold every array, whatever its size. csv is for a sweep."
    )
    omit: list[str] = Field([], description=OMIT_MEANING)


class ArrayExport(Arguments):
    format: Literal["npy", "csv", "json", "edf", "wav"] = Field(
        "npy", description="edf and wav are for signals, such as S. The others lose no digit."
    )
    rate: float | None = Field(None, gt=0, description="For edf and wav. By default the job's.")
    component: int | None = Field(
        None, ge=0, description="With S and wav: this source alone, at its own full scale."
    )
    labels: bool = Field(True, description="Whether a CSV has the channels' names, if any.")
    layout: Literal["columns", "rows"] = Field(
        "columns", description="rows gives an array of signals, such as S, with samples as rows."
    )


@router.get(
    "/jobs/{id}/result",
    response_model=ANY_RESULT,
    responses={200: {"content": RESULT_CONTENT}, **documented(404, 409, 429)},
)
def get_result(
    service: TheService, job: ReadableJob, export: Annotated[ResultExport, Query()]
) -> Response:
    """The result. In JSON an array of over 2 million entries is null, and a note gives its link."""
    omit = results.parse_omit(export.omit, job.kind, job.array_names)
    if export.format == "json":
        return results.result_response(service, job, omit)
    if job.is_gathered:
        if export.format != "csv":
            raise InputError(f"A {job.kind} has no arrays. Use format=json or csv.", "format")
        results.require_result(job)
        return get_cells(service, job, "csv")
    if export.format == "csv":
        raise InputError(
            "A CSV holds one array. Use /arrays/A?format=csv, or npz or mat.", "format"
        )
    description, _ = results.load_result(service, job)
    kept = {name: value for name, value in description.items() if name not in omit}
    with ExitStack() as held:
        stored = {name: job.files[name] for name in results.result_arrays(job, omit)}
        arrays = open_arrays(service.store, stored, held, as_text=False)
        chunks = result_chunks(export.format, arrays, kept | {"job": job.id})
        return download(chunks, download_name(job, "result", export.format), held.pop_all())


@router.get(
    "/jobs/{id}/cells",
    response_model=Sweep,
    responses={200: {"content": {"text/csv": {}}}, **documented(404, 429)},
)
def get_cells(
    service: TheService, job: ReadableJob, format: Literal["json", "csv"] = "json"
) -> Response:
    """The cells of a sweep that have finished so far. A cancelled sweep keeps them."""
    result, kind = results.result_so_far(service, job), KINDS[job.kind]
    if format == "json":
        cells = result.model_dump_json(include=set(Sweep.model_fields))
        return Response(cells, media_type="application/json")
    assert isinstance(kind, PiecewiseKind)
    return download(iter([kind.to_csv(result).encode()]), download_name(job, "cells", "csv"))


@router.get(
    "/jobs/{id}/arrays/{name}",
    response_class=Response,
    responses={200: {"content": ARRAY_CONTENT}, **documented(404, 409, 413, 429)},
)
async def get_array(
    request: Request,
    service: TheService,
    job: ReadableJob,
    name: str,
    export: Annotated[ArrayExport, Query()],
) -> Response:
    """One array, such as `A`, `S` or `X`. The job's `links` name all that it has."""
    if name not in job.array_names:
        results.require_result(job)
        raise NotFound(f"This job's arrays are: {', '.join(job.array_names) or 'none'}.")
    if export.component is not None:
        if (name, export.format) != ("S", "wav"):
            raise InputError("component is for S with format=wav.", "component")
        rate = export.rate or job.spec["options"].get("rate")
        async with while_connected(request):
            return await export_source(service, request.state.user, job, export.component, rate)
    if export.format != "edf" and export.format != "wav":
        return await run_in_threadpool(_array_reply, service, job, name, export, export.format)
    if name not in SIGNALS or job.is_stack:
        raise InputError(f"{name} is not made of signals. Use npy, csv or json.", "format")
    given: dict[str, Any] = {"rate": export.rate or job.spec["options"].get("rate")}
    if name == "X":
        given |= {"names": _labels(job, name)[0], "units": (job.input or {}).get("units")}
    else:
        given["names"] = _components((job.files[name].shape or ())[0])
    async with while_connected(request):
        return await export_signals(service, request.state.user, job, name, export.format, **given)


def _array_reply(
    service: Service, job: Job, name: str, export: ArrayExport, format: ArrayFormat
) -> Response:
    stored, filename = job.files[name], download_name(job, name, format)
    by_rows = export.layout == "rows" and name in SIGNALS
    if by_rows and job.is_stack:
        raise InputError("A batch's arrays come only with samples as columns.", "layout")
    if format == "npy" and not by_rows:
        length = {"Content-Length": str(stored.size)}
        return download(service.store.stream(stored), filename, headers=length)
    rows, columns = _labels(job, name) if export.labels else (None, None)
    with ExitStack() as held:
        array = open_arrays(service.store, {name: stored}, held)[name]
        if by_rows:
            if export.labels and name != "X":
                rows = _components(array.shape[0])
            array, rows, columns = as_grid(array).transposed(), None, rows
        return download(array_chunks(array, format, rows, columns), filename, held.pop_all())


def _components(k: int) -> list[str]:
    return [f"component {j}" for j in range(k)]


def _labels(job: Job, name: str) -> tuple[Names, Names]:
    """Of the rows and the columns of one of a job's arrays."""
    source = job.input or {}
    channels = source.get("channel_names")
    if not channels or "A" not in job.files:
        return (channels if name == "X" and source.get("has_names") else None), None
    components = _components((job.files["A"].shape or ())[1])
    by_name: dict[str, tuple[Names, Names]] = {
        "A": (channels, components),
        "W": (components, channels),
        "b": (channels, ["b"]),
        "noise": (channels, ["noise"]),
        "X": (channels if source.get("has_names") else None, None),
    }
    return by_name.get(name, (None, None))
