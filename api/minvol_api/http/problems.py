"""Errors as RFC 9457 problem documents. None echoes more than a few words of the request."""

import json
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from minvol.errors import InputError, MinvolError
from minvol_formats import LimitError
from minvol_formats.messages import SAVE_AGAIN
from minvol_jobs import errors
from minvol_jobs.errors import describe
from minvol_jobs.logs import log

MEDIA_TYPE = "application/problem+json"
_LONGEST_DETAIL = 700
_SETTING_OF_LIMIT = {
    "entries": "MINVOL_MAX_ENTRIES",
    "text_bytes": "MINVOL_MAX_TEXT_BYTES",
    "unpacked_bytes": "MINVOL_MAX_UNPACKED_BYTES",
    "nesting": "MINVOL_MAX_NESTING",
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, and what to do about it.")
    field: str | None = Field(None, description="The option at fault, or the one that settles it.")


class Unauthorized(errors.ServiceError):
    """No key, or one that is unknown or revoked."""


class NotFound(errors.ServiceError):
    """The job is there, but has no such array or plot."""


class MalformedRequest(errors.ServiceError):
    """The body cannot be taken apart."""


class TooMany(errors.ServiceError):
    """The user has too many requests under way."""


class Stalled(errors.ServiceError):
    """The body stopped arriving."""


_STATUS: dict[type[Exception], int] = {
    MalformedRequest: 400,
    Unauthorized: 401,
    NotFound: 404,
    errors.NotOwner: 403,
    errors.NoSuchJob: 404,
    errors.MissingFile: 404,
    Stalled: 408,
    errors.WrongState: 409,
    errors.TooLarge: 413,
    LimitError: 413,
    InputError: 422,
    errors.KeyReused: 422,
    errors.QueueFull: 429,
    TooMany: 429,
    errors.Unavailable: 503,
    errors.DiskFull: 507,
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    500: {"Connection": "close"},  # which uvicorn does, and the next request should know
    503: {"Retry-After": "2"},
}
_MEANING = {
    400: "The body is malformed",
    401: "The key is missing, unknown or revoked",
    403: "The job is shared with you to read only",
    404: "There is no such job among yours",
    408: "The body stopped arriving",
    409: "The job's state does not allow this",
    413: "The request is past a limit, which `detail` names",
    422: "The data or an option cannot be used",
    429: "You have too many jobs queued, or requests under way",
    503: "The database or the array store is down, or a helper process died",
    507: "The server's disk is full",
}
WITH_BODY = (400, 408, 413, 422, 429, 507)


def status_of(error: Exception) -> int:
    return next((_STATUS[kind] for kind in type(error).__mro__ if kind in _STATUS), 500)


def detail_of(error: MinvolError) -> str:
    setting = _SETTING_OF_LIMIT.get(error.limit) if isinstance(error, LimitError) else None
    return f"{error} The setting is {setting}." if setting else str(error)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _MEANING[status], "content": content} for status in statuses}


def problem(status: int, detail: str, field: str | None = None, **more: Any) -> Response:
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[: _LONGEST_DETAIL - 200]} ... {detail[-190:]}"
    title = HTTPStatus(status).phrase
    body = {"type": "about:blank", "title": title, "status": status, "detail": detail}
    body |= {"field": field[:60] if field else None, **more}
    return Response(json.dumps(body), status, _HEADERS.get(status), MEDIA_TYPE)


async def _on_error(request: Request, error: Exception) -> Response:
    if isinstance(error, errors.Unavailable):
        log.warning("request refused", cause=describe(error))
    if isinstance(error, MinvolError):
        detail = detail_of(error)
        if SAVE_AGAIN in detail and request.headers.get("user-agent", "").startswith("curl/"):
            detail += " With curl, use --data-binary and not -d."
        return problem(status_of(error), detail, getattr(error, "field", None))
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"][1:]))[:60]
        if fault["type"] == "extra_forbidden":
            return problem(422, f"Unknown option {field!r}. /docs lists this route's.", field)
        return problem(422, f"{field}: {fault['msg']}", field)
    if isinstance(error, HTTPException):
        hint = (
            ". /docs lists the routes."
            if error.detail == HTTPStatus(error.status_code).phrase
            else ""
        )
        response = problem(error.status_code, f"{error.detail}{hint}")
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ClientDisconnect):
        return problem(400, "The connection closed before the body ended.")
    return problem(500, "minvol failed. The server's log has the details.")


def handle_errors(app: FastAPI) -> None:
    for kind in (MinvolError, RequestValidationError, HTTPException, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _on_error)
