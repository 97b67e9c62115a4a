"""Streaming a request's body to a file."""

import asyncio
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

import anyio
from python_multipart.multipart import parse_options_header
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from minvol_api.http.body import Body
from minvol_api.http.multipart import FORM_BYTES, FormParser
from minvol_api.http.problems import MalformedRequest, Stalled
from minvol_api.http.streams import while_connected
from minvol_formats import START_BYTES
from minvol_jobs.errors import TooLarge
from minvol_jobs.settings import MiB
from minvol_jobs.storage.folder import disk_errors

SMALL_BYTES = MiB // 4  # a body of this declared length is taken whole before it is judged
_IDLE_SECONDS = 120


@asynccontextmanager
async def receive(
    request: Request, spool: Path, check: Callable[[Body], None], is_kept: bool
) -> AsyncIterator[Body]:
    """The whole body on disk, for a block that is cancelled if the caller goes. It may be empty.

    `check` runs in a thread, and refuses the body by raising: before any of a large one is read,
    at its first chunk, as it grows, and at its end.
    """
    content_type, parameters = parse_options_header(request.headers.get("content-type"))
    is_form, length = content_type.lower() == b"multipart/form-data", _length(request)
    with disk_errors():
        folder = Path(tempfile.mkdtemp(dir=spool))
    declared = max(0, (length or 0) - (FORM_BYTES if is_form else 0))
    body = Body(folder, is_form, declared, is_kept=is_kept)
    try:
        body.add_fields(request.query_params.multi_items())
        form = FormParser(body, parameters.get(b"boundary")) if is_form else None

        def write(data: bytes, is_last: bool) -> None:
            (form or body).write(data)
            if form and is_last:
                form.finish()
            body.is_whole = is_last
            check(body)

        await _stream_to(write, request, length, body)
        async with while_connected(request):
            yield body
    finally:
        remove = partial(shutil.rmtree, folder, ignore_errors=True)
        if body.size > MiB:
            with anyio.CancelScope(shield=True):
                # The loop's own executor, which a shutdown waits for.
                await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, remove))
        else:
            remove()


def _length(request: Request) -> int | None:
    """None for a body that comes in chunks, which mark its end themselves."""
    if "transfer-encoding" in request.headers:
        return None
    if "content-length" not in request.headers and request.scope["http_version"] == "1.0":
        raise MalformedRequest("HTTP/1.0 needs Content-Length, or a body would be lost unseen.")
    return int(request.headers.get("content-length", 0))


async def _stream_to(
    write: Callable[[bytes, bool], None], request: Request, length: int | None, body: Body
) -> None:
    chunks, pending, received = request.stream(), [b""], 0
    is_small, written = length is not None and length <= SMALL_BYTES, 0
    while True:
        if not is_small and (body.size < START_BYTES or received - written >= MiB):
            await run_in_threadpool(write, b"".join(pending), False)
            pending, written = [], received
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise Stalled(f"No data came for {_IDLE_SECONDS} s. Send it again.") from None
        if chunk is None:
            break
        pending.append(chunk)
        received += len(chunk)
    if length not in (None, received):
        raise MalformedRequest(f"{received:,} bytes of {length:,} came. Send the body again.")
    await run_in_threadpool(write, b"".join(pending), True)


async def read_small(request: Request, most: int = 64 * 1024) -> bytes:
    """A body that holds no file."""
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > most:
            raise TooLarge(f"The body is past the limit of {most // 1024} KiB for this request.")
    return body
