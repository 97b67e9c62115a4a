"""The routes that give a result and its arrays."""

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from minvol_api.dependencies import OwnJob, TheService
from minvol_api.problems import NotFound, documented
from minvol_api.results import require_result, result_response
from minvol_formats import MEDIA_TYPES

router = APIRouter(tags=["results"])


@router.get("/jobs/{id}/result", responses=documented(404, 409))
def get_result(service: TheService, job: OwnJob) -> Response:
    """The result. An array of more than 2 million entries is null, and a note gives its link."""
    return result_response(service, job)


@router.get(
    "/jobs/{id}/arrays/{name}",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPES["npy"]: {}}}, **documented(404, 409)},
)
def get_array(service: TheService, job: OwnJob, name: str) -> Response:
    """One array."""
    if name not in job.array_names:
        require_result(job)
        raise NotFound(f"This job's arrays are: {', '.join(job.array_names) or 'none'}.")
    stored = job.files[name]
    headers = {"Content-Length": str(stored.size)}
    return StreamingResponse(service.store.stream(stored), 200, headers, MEDIA_TYPES["npy"])
