"""Receiving a body, and refusing it as soon as it is known to be past a limit or the quota."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from starlette.requests import Request

from minvol_api.http.body import Body
from minvol_api.http.receiving import SMALL_BYTES, receive
from minvol_api.service.admission import AnyKind, file_limits, request_model
from minvol_api.service.service import Service
from minvol_formats import START_BYTES, FileOptions, check_start, recognise
from minvol_jobs import webhooks
from minvol_jobs.auth.keys import User
from minvol_jobs.errors import TooLarge
from minvol_jobs.kinds.base import UploadKind
from minvol_jobs.limits import size
from minvol_jobs.settings import MiB, Settings
from minvol_jobs.storage.folder import FolderStore

_QUICK_TEXT_BYTES = MiB // 2  # parsed in a few milliseconds
_QUICK_NPY_BYTES = 32 * MiB


def is_quick(body: Body) -> bool:
    """Whether the body is safe to parse in the API's own process, and soon done."""
    form = recognise(body.path)
    most = _QUICK_NPY_BYTES if form.name == "npy" else _QUICK_TEXT_BYTES if form.is_text else 0
    return body.size <= most


@asynccontextmanager
async def receive_submission(
    request: Request, service: Service, user: User, kind: AnyKind, retry_key: str | None = None
) -> AsyncIterator[Body]:
    """A body that will be stored. It counts against the quota from its first byte."""

    def check_room(spooled: int) -> None:
        service.records.check_room(user, retry_key, spooled)

    def check_header(body: Body, start: bytes) -> None:
        webhooks.check_url(service.settings, body.fields.get("webhook"))
        admission, limits = service.admission_now(kind), file_limits(service.settings)

        def admit(d: int, n: int, is_complex: bool, spec: Any) -> None:
            check_room(body.declared + admission.matrix(d, n, is_complex, spec).result_bytes)

        has_all_options = issubclass(kind.Spec, FileOptions) and not body.is_form
        model = request_model(kind.name) if has_all_options else None
        fields = {name: value for name, value in body.fields.items() if name != "omit"}
        if "from_job" not in fields:
            check_start(start, body.declared, limits, model, admission.arguments(fields), admit)

    is_kept = isinstance(kind, UploadKind) and isinstance(service.store, FolderStore)
    async with _receive(request, service, user, check_room, check_header, is_kept) as body:
        yield body


@asynccontextmanager
async def receive_samples(request: Request, service: Service, user: User) -> AsyncIterator[Body]:
    """A body that will not be stored, and so is welcome from a user whose quota is full."""

    def check_room(spooled: int) -> None:
        check_spool(service.settings, spooled)

    def check_header(body: Body, start: bytes) -> None:
        check_start(start, body.declared, file_limits(service.settings))

    async with _receive(request, service, user, check_room, check_header) as body:
        yield body


def check_spool(settings: Settings, spooled: int) -> None:
    """Hold the files that pass through to as much as a user may store, or as one body needs."""
    if spooled > (most := max(settings.max_stored_bytes, 2 * settings.max_binary_bytes)):
        raise TooLarge(
            f"You have {size(spooled)} of files on their way, past the limit of {size(most)} "
            "(MINVOL_MAX_STORED_BYTES). Send or fetch one after another."
        )


@asynccontextmanager
async def _receive(
    request: Request,
    service: Service,
    user: User,
    check_room: Callable[[int], None],
    check_header: Callable[[Body, bytes], None],
    is_kept: bool = False,
) -> AsyncIterator[Body]:
    settings, counted = service.settings, SMALL_BYTES
    is_text: bool | None = None
    says_text = request.headers.get("content-type", "").startswith(("application/json", "text/csv"))

    def check(body: Body) -> None:
        nonlocal counted, is_text
        expected, has_started = max(body.size, body.declared), False
        if is_text is None and body.size >= START_BYTES:
            is_text, has_started = recognise(body.path).is_text, True
        _check_size(settings, expected, is_text if is_text is not None else says_text or None)
        if has_started and not body.is_whole:
            with body.path.open("rb") as file:
                check_header(body, file.read(SMALL_BYTES))
        if expected > counted * 17 // 16:  # spares a body of unknown length a query for each MiB
            check_room(reserve(counted := expected))

    with service.spool.reservation(user.name) as reserve:
        async with receive(request, settings.folder("spool"), check, is_kept) as body:
            yield body


def _check_size(settings: Settings, count: int, is_text: bool | None) -> None:
    if is_text and count > settings.max_text_bytes:
        raise TooLarge(
            f"The body is past the limit of {size(settings.max_text_bytes)} for text "
            "(MINVOL_MAX_TEXT_BYTES). Send the matrix as .npy or .mat.",
            "file",
        )
    if count > settings.max_binary_bytes and (is_text is False or count > settings.max_text_bytes):
        raise TooLarge(
            f"The body is past the limit of {size(settings.max_binary_bytes)} "
            "(MINVOL_MAX_BINARY_BYTES). Send fewer samples, or float32.",
            "file",
        )
