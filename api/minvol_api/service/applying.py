"""Applying a finished fit to samples, and giving signals as a recording."""

import json
import re
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import orjson
from fastapi import Response
from starlette.concurrency import run_in_threadpool

from minvol import InputError, Model
from minvol_api.http.body import Body
from minvol_api.http.downloads import download_file
from minvol_api.http.receiving import SMALL_BYTES
from minvol_api.service import converting
from minvol_api.service.admission import merged
from minvol_api.service.intake import check_spool, is_quick
from minvol_api.service.results import load_result, require_result
from minvol_api.service.service import Service
from minvol_api.service.views import download_name
from minvol_formats import OPERATIONS, Applied, Written
from minvol_jobs.errors import WrongState
from minvol_jobs.job import ORIGINAL, Job
from minvol_jobs.storage.folder import disk_errors

_LONGEST_NOTES = 2000
_SAVED_AS = {"transform": "sources", "remove": "cleaned", "encode": "codes", "denoise": "denoised"}


def require_fit(job: Job) -> None:
    require_result(job)
    if not job.has_fit:
        raise WrongState(f"A {job.kind} has no fit to apply. Use a factorization's id.")


async def apply_to_body(
    service: Service, user: str, job: Job, operation: str, body: Body
) -> Response:
    """One of `OPERATIONS` on the samples in the body or, if it has none, on the job's own."""
    if (options := _options_alone(body, operation)) is not None:
        return await apply_own(service, user, job, operation, merged(options, body.fields))
    model = await run_in_threadpool(_load_model, service, job)
    is_linear = operation in ("transform", "remove") and model.W is not None  # and needs no Numba
    work = partial(
        converting.apply_to_file, service.settings, model, operation, body.path, body.fields
    )
    stem = (body.filename or "").replace("\\", "/").rpartition("/")[2].rpartition(".")[0]
    name = f"{stem[:100]}-{_SAVED_AS[operation]}".lstrip(".-")
    in_thread, sent = is_linear and is_quick(body), _own_name(body.filename, body.fields)
    return await _reply(service, user, work, body.size, name, in_thread, sent)


async def apply_own(
    service: Service, user: str, job: Job, operation: str, arguments: Mapping[str, Any]
) -> Response:
    """One of `OPERATIONS` on the job's own X, which its owner gets back as it was sent."""
    require_fit(job)
    OPERATIONS[operation].parse(**arguments)
    model = await run_in_threadpool(_load_model, service, job)
    stored, options = job.files.get(ORIGINAL) or job.files["X"], job.spec["options"]
    work = partial(
        converting.apply_to_stored,
        service.settings,
        model,
        operation,
        stored,
        options,
        job.input or {},
        {**arguments},
    )
    name = download_name(job, _SAVED_AS[operation], "").removesuffix(".")
    sent = (job.input or {}).get("filename")
    return await _reply(service, user, work, stored.size, name, sent=_own_name(sent, arguments))


async def export_signals(
    service: Service, user: str, job: Job, name: str, format: str, **keywords: Any
) -> Response:
    """One of the job's arrays as EDF or WAV, with the keywords of `write_signals`."""
    stored = job.files[name]
    work = partial(
        converting.write_stored_signals, service.settings, stored, format=format, **keywords
    )
    return await _reply(service, user, work, stored.size, download_name(job, name, "")[:-1])


async def export_source(
    service: Service, user: str, job: Job, component: int, rate: float | None
) -> Response:
    require_fit(job)
    stored = job.files["S"]
    if component >= (k := (stored.shape or ())[0]):
        raise InputError(f"There is no component {component}: use 0 to {k - 1}.", "component")
    work = partial(converting.write_stored_source, service.settings, stored, component, rate)
    stem = download_name(job, f"source-{component}", "")[:-1]
    return await _reply(service, user, work, stored.size // k, stem)


def _own_name(filename: str | None, arguments: Mapping[str, Any]) -> str:
    """The upload's name, if its suffix should stay."""
    return filename or "" if arguments.get("format") == "original" else ""


def _options_alone(body: Body, operation: str) -> dict[str, Any] | None:
    """The options in a body that has no samples: an empty one, or JSON with only options."""
    if not body.size:
        return None if body.has_file else {}
    if body.size < SMALL_BYTES // 4 and (text := body.path.read_bytes()).lstrip()[:1] == b"{":
        try:
            options: dict[str, Any] = orjson.loads(text)
        except orjson.JSONDecodeError:
            return None
        if options.keys() <= OPERATIONS[operation].model_fields.keys():
            return options
    return None


def _load_model(service: Service, job: Job) -> Model:
    names = [name for name in Model.ARRAYS if name in job.files]
    model = Model.assemble(*load_result(service, job, names))
    # Without names of their own, channels are known by their numbers in the file.
    return model if (job.input or {}).get("has_names") else replace(model, channel_names=None)


async def _reply(
    service: Service,
    user: str,
    write: Callable[[Path], Applied | Written],
    size: int,
    stem: str,
    in_thread: bool = False,
    sent: str = "",
) -> Response:
    """Have a file of about this size written, in the user's turn, and send it."""
    with ExitStack() as held:
        reserve = held.enter_context(service.spool.reservation(user))
        check_spool(service.settings, reserve(size))
        with disk_errors():
            folder = Path(tempfile.mkdtemp(dir=service.settings.folder("spool")))
        try:
            target = folder / "reply"
            written = await service.applying.run(user, partial(write, target), in_thread=in_thread)
            file = held.enter_context(target.open("rb"))
            reserve(length := target.stat().st_size)
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(shutil.rmtree, folder, ignore_errors=True)
        suffix, own = written.suffix, re.search(r"\.[A-Za-z0-9]{1,8}$", sent)
        if own and suffix == ".csv" and isinstance(written, Applied) and written.is_as_it_came:
            suffix = own[0]  # text goes by many
        name, headers = stem + suffix, _as_header(written.notes)
        return download_file(file, length, name, held.pop_all(), headers, written.media_type)


def _as_header(notes: Sequence[str]) -> dict[str, str]:
    text = json.dumps(" ".join(notes))[1:-1][:_LONGEST_NOTES].strip()
    return {"Minvol-Notes": text} if text else {}
