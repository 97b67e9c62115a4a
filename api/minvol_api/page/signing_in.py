"""Trading a key for a cookie. Only the page takes the cookie: /v1 never does."""

import re
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from minvol_api.http.problems import Unauthorized
from minvol_api.page.rendering import PageRoute, page, read_form, see_other
from minvol_api.routes.dependencies import TheService
from minvol_api.service.service import Service
from minvol_jobs.auth.keys import User, hash_key
from minvol_jobs.auth.sessions import SESSION_SECONDS, Sessions
from minvol_jobs.job import Job

router = APIRouter(route_class=PageRoute)


def _cookie_name(service: Service) -> str:
    """Two servers on one host share a browser's cookies."""
    return f"minvol_{service.database.deployment[:8]}"


def _visitor(request: Request, service: TheService) -> User:
    token = request.cookies.get(_cookie_name(service))
    key_hash = Sessions(service.database).key_hash(token) if token else None
    user = service.user_of(key_hash) if key_hash else None
    if user is None:
        raise Unauthorized("Sign in first.")
    request.state.user = user.name
    return user


Visitor = Annotated[User, Depends(_visitor)]


def _own_job(service: TheService, user: Visitor, id: str) -> Job:
    return service.records.get(user, id)


def _visible_job(service: TheService, user: Visitor, id: str) -> Job:
    return service.records.get(user, id, may_read=True)


OwnJob = Annotated[Job, Depends(_own_job)]
VisibleJob = Annotated[Job, Depends(_visible_job)]  # to its readers too


@router.post("/ui/sign-in")
def sign_in(
    request: Request, service: TheService, form: Annotated[dict[str, str], Depends(read_form)]
) -> Response:
    after = form.get("after", "")
    if not re.fullmatch(
        r"(/|/ui(/[\w.]+)+)(\?[\w.%+=&~*-]*)?", after, re.ASCII
    ):  # never another site
        after = "/"
    key_hash = hash_key(form.get("key", ""))
    own = ("key", "after", "resend")
    resent = {name: form[name] for name in form if name not in own} if "resend" in form else None
    if service.user_of(key_hash) is None:
        error = "This key is unknown or revoked. Ask the administrator for one."
        values = {"after": after, "resent": resent, "error": error, "has_ended": False}
        return page(request, "sign_in.html", 401, **values)
    response = see_other(after)
    if resent is not None:
        response.status_code = HTTPStatus.TEMPORARY_REDIRECT  # which repeats this POST there
    response.set_cookie(
        _cookie_name(service),
        Sessions(service.database).open(key_hash),
        max_age=SESSION_SECONDS,
        secure=request.headers.get("origin", "").startswith("https:"),  # true behind any proxy
        httponly=True,
        samesite="lax",
    )
    return response


@router.get("/ui/sign-in")
async def back_to_the_start() -> Response:
    """For whoever returns to the address of a failed attempt."""
    return see_other("/")


@router.post("/ui/sign-out")
def sign_out(request: Request, service: TheService) -> Response:
    Sessions(service.database).close(request.cookies.get(_cookie_name(service), ""))
    response = see_other("/")
    response.delete_cookie(_cookie_name(service))
    return response
