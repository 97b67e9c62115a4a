"""Static files, and what every route of the page does before and after."""

from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from jinja2 import Template

from minvol.errors import MinvolError
from minvol_api.http.problems import NotFound, Unauthorized, detail_of, status_of
from minvol_api.http.receiving import read_small
from minvol_api.page.templating import templates
from minvol_api.page.wording import without_curl
from minvol_jobs.errors import NoSuchJob, TooLarge

_STATIC = {file.name: file for file in (Path(__file__).parent / "static").iterdir()}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; media-src blob:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def page(request: Request, template: str | Template, status: int = 200, **values: Any) -> Response:
    frame = {"user": getattr(request.state, "user", None), "path": request.url.path}
    return HTMLResponse(templates.get_template(template).render(frame | values), status)


def see_other(path: str) -> Response:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


async def read_form(request: Request) -> dict[str, str]:
    """A form without a file."""
    body = await read_small(request)
    pairs = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
    return {name: value.strip() for name, value in pairs}


class PageRoute(APIRoute):
    """Refuses another site's forms, shows errors as pages, and locks the reply down."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            response = await _answer(request, handle)
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


async def _answer(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    if request.method == "POST" and not _is_same_origin(request):
        return _trouble(request, 403, "This form was not sent from minvol's own page.")
    try:
        return await handle(request)
    except Unauthorized:
        is_post = request.method == "POST"
        status = 200 if request.url.path == "/" and not is_post else 401
        values = await _way_back(request) | {"has_ended": is_post}
        return page(request, "sign_in.html", status, error=None, **values)
    except (NoSuchJob, FileNotFoundError):  # the latter if it was deleted a moment ago
        return _trouble(request, 404, "There is no such job among yours. It may have been deleted.")
    except MinvolError as error:
        return _trouble(request, status_of(error), without_curl(detail_of(error)))
    except RequestValidationError:
        return _trouble(request, 404, "There is no such page.")


async def _way_back(request: Request) -> dict[str, Any]:
    """Where signing in leads: to the same page, with its form filled in as it was. A form that has
    no page of its own is `resent`."""
    path, query, form = request.url.path, request.url.query, {}
    with suppress(TooLarge):
        if request.method == "POST" and "urlencoded" in request.headers.get("content-type", ""):
            form = await read_form(request)
    is_resent = request.method == "POST" and path.endswith(("/cancel", "/readers", "/naming"))
    query = urlencode(form) if form and not is_resent else query
    return {"after": f"{path}?{query}".removesuffix("?"), "resent": form if is_resent else None}


def _is_same_origin(request: Request) -> bool:
    """SameSite cookies are not enough: another port or a sibling host is the same site."""
    if site := request.headers.get("sec-fetch-site"):  # sent over HTTPS and to localhost
        return site == "same-origin"
    origin = request.headers.get("origin", "")
    return origin.partition("://")[2] == request.headers.get("host")


def _trouble(request: Request, status: int, message: str) -> Response:
    return page(request, "trouble.html", status, title=HTTPStatus(status).phrase, message=message)


router = APIRouter(route_class=PageRoute)


@router.get("/ui/static/{name}")
async def static_file(name: str) -> Response:
    if name not in _STATIC:
        raise NotFound("There is no such file.")
    return FileResponse(_STATIC[name], headers={"Cache-Control": "max-age=300"})
