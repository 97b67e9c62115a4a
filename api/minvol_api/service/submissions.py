"""Turning a request of any kind into a queued job, for the routes and the page alike."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from starlette.concurrency import run_in_threadpool

from minvol.errors import InputError
from minvol.options import Arguments
from minvol_api.http.body import Body
from minvol_api.http.receiving import SMALL_BYTES
from minvol_api.service.admission import Admission, AnyKind, Upload, merged, parse_request
from minvol_api.service.converting import join_stored
from minvol_api.service.intake import is_quick
from minvol_api.service.service import Input, Service
from minvol_api.service.stacks import admit_stack
from minvol_formats import (
    FileOptions,
    Recording,
    as_list,
    check_shape,
    for_joined,
    joined_name,
    settled,
)
from minvol_jobs.auth.keys import User
from minvol_jobs.errors import NoSuchJob, WrongState
from minvol_jobs.job import ORIGINAL, Job, NewJob
from minvol_jobs.kinds.base import ArgumentsKind, Size, StackKind, UploadKind
from minvol_jobs.metadata import Metadata

_MOST_JOINED = 100


async def submit(
    service: Service, user: User, kind: AnyKind, body: Body, retry_key: str | None = None
) -> Job:
    """Queue the job that a request's body and fields ask for."""
    if isinstance(kind, UploadKind):
        return await submit_upload(service, user, kind, body, retry_key)
    for name in body.fields.keys() - Metadata.model_fields.keys():
        raise InputError(f"This route takes JSON only. Put {name[:60]!r} in a JSON body.", name)
    read = partial((await service.admission(kind)).read_arguments, body.path, body.fields)
    spec, metadata = await service.parsing.run(user.name, read, in_thread=body.size <= SMALL_BYTES)
    return await run_in_threadpool(submit_arguments, service, user, kind, spec, metadata, retry_key)


async def submit_upload(
    service: Service, user: User, kind: AnyKind, body: Body, retry_key: str | None = None
) -> Job:
    """Queue a job whose matrix is in the body, or is that of the job in the field `from_job`."""
    assert isinstance(kind, UploadKind)
    admission, fields = await service.admission(kind), dict(body.fields)
    if earlier := fields.pop("from_job", None):
        if body.size and (body.size > SMALL_BYTES or body.path.read_bytes().lstrip()[:1] != b"{"):
            raise InputError("from_job takes that job's matrix, so send none.", "from_job")
        given = merged(admission.read_object(body.path), admission.arguments(fields))
        if len(ids := as_list(earlier)) < 2:
            rerun = partial(submit_rerun, service, user, kind, earlier, given, retry_key)
            return await run_in_threadpool(rerun)
        return await _submit_together(service, user, kind, ids, given, body, retry_key)
    if not body.size:
        raise InputError(
            "No matrix came. Send a file as the body or in the form field `file`, "
            f'or JSON {{"{kind.matrix}": rows}}.',
            "file",
        )
    if isinstance(kind, StackKind):
        return await _submit_stack(service, user, admission, body, retry_key)
    read = partial(admission.read_matrix, body.path, fields)
    upload = await service.parsing.run(user.name, read, in_thread=is_quick(body))
    return await _queue(service, user, kind, upload, body.path, body.filename, retry_key)


async def _submit_together(
    service: Service,
    user: User,
    kind: UploadKind[Any, Any],
    ids: list[str],
    arguments: Mapping[str, Any],
    body: Body,
    retry_key: str | None,
) -> Job:
    """Queue one fit for the recordings of several jobs, each as it was read."""
    if not kind.keeps_original or len(ids) > _MOST_JOINED or len(set(ids)) < len(ids):
        raise InputError(
            f"Only a factorization joins jobs: at most {_MOST_JOINED}, each once.", "from_job"
        )
    for name in FileOptions.model_fields.keys() & arguments.keys():
        raise InputError(f"from_job takes each matrix as it was read, so leave out {name}.", name)
    jobs = [await run_in_threadpool(service.records.get, user, each) for each in ids]
    if not all(len(getattr(job.files.get("X"), "shape", ())) == 2 for job in jobs):
        raise WrongState("Not all of those jobs have a stored X.", "from_job")
    admission, matrices = await service.admission(kind), [job.files["X"] for job in jobs]
    (d, *_), lengths = zip(*(matrix.shape or () for matrix in matrices), strict=True)
    cost = admission.matrix(d, sum(lengths), False, parse_request(kind, arguments)[0])
    names = [job.name or (job.input or {}).get("filename") or job.id for job in jobs]
    parts = [(name, _as_read(job), job.files) for name, job in zip(names, jobs, strict=True)]
    path = body.path.with_name("joined")
    with service.spool.reservation(user.name) as reserve:
        size = reserve(sum(matrix.size for matrix in matrices)) + cost.result_bytes
        await run_in_threadpool(service.records.check_room, user, retry_key, size)
        await service.parsing.run(user.name, partial(join_stored, service.settings, parts, path))
        read = partial(admission.read_matrix, path, for_joined(arguments))
        upload = await service.parsing.run(user.name, read)
        return await _queue(service, user, kind, upload, path, joined_name(names), retry_key)


def _as_read(job: Job) -> dict[str, Any]:
    """The job's input, with the rate that it was given: that is of the data, not of one solve."""
    options, described = job.spec["options"], dict(job.input or {})
    if "bad_ranges" not in described:  # format 2 kept them only as `ignore`, with a note
        notes = described.get("notes", [])
        described["notes"] = [note for note in notes if not note.endswith("annotated as bad.")]
        described["bad_ranges"] = options.get("ignore") or [] if described["notes"] != notes else []
    return described | {"rate": options.get("rate") or described.get("rate")}


async def _queue(
    service: Service,
    user: User,
    kind: UploadKind[Any, Any],
    upload: Upload,
    sent: Path,
    filename: str | None,
    retry_key: str | None,
) -> Job:
    cost = kind.cost(upload.spec, Size(*upload.source.shape, np.dtype(upload.source.dtype)))
    source = upload.source.model_dump(mode="json") | {"filename": filename}
    spec, arrays = kind.to_stored(upload.spec)
    new = NewJob(kind.name, spec, cost.memory, cost.result_bytes, source, metadata=upload.metadata)
    inputs: dict[str, Input] = {kind.matrix: upload.path, **upload.beside, **arrays}
    if kind.keeps_original and upload.is_extract:
        inputs[ORIGINAL] = sent
    return await run_in_threadpool(service.submit, user, new, inputs, retry_key)


async def _submit_stack(
    service: Service, user: User, admission: Admission, body: Body, retry_key: str | None
) -> Job:
    kind, read = admission.kind, partial(admit_stack, admission, body.path, body.fields)
    assert isinstance(kind, StackKind)
    path, spec, metadata, source = await service.parsing.run(user.name, read)
    cost = kind.cost(spec, Size.of(source["shape"], source["dtype"]))
    stored, arrays = kind.to_stored(spec)
    source |= {"filename": body.filename}
    new = NewJob(kind.name, stored, cost.memory, cost.result_bytes, source, cost.pieces, metadata)
    inputs: dict[str, Input] = {kind.matrix: path, **arrays}
    return await run_in_threadpool(service.submit, user, new, inputs, retry_key)


def submit_rerun(
    service: Service,
    user: User,
    kind: AnyKind,
    job_id: str,
    arguments: Mapping[str, Any],
    retry_key: str | None = None,
) -> Job:
    """Queue a job on the matrix of an earlier one, as it was read then. It is not stored again."""
    assert isinstance(kind, UploadKind)
    earlier = _source_of_rerun(service, user, job_id, retry_key)
    if (matrix := earlier.files.get(kind.matrix)) is None:
        raise WrongState(f"That {earlier.kind} has no stored {kind.matrix}.", "from_job")
    if earlier.is_stack != isinstance(kind, StackKind):
        raise WrongState(f"A {kind.name} cannot take the X of a {earlier.kind}.", "from_job")
    options = earlier.spec["options"]
    kept = {name: options[name] for name in FileOptions.model_fields if name in options}
    kept.setdefault("layout", "columns")
    described = _as_read(earlier)
    spec, metadata = parse_request(kind, {**kept, **arguments})
    spec = settled(spec, Recording.of(described))
    as_read = FileOptions.parse(**kept)
    for name in FileOptions.model_fields.keys() & arguments.keys():
        if getattr(spec, name) != getattr(as_read, name):
            raise InputError(
                f"from_job takes the matrix as it was read. To change {name}, send the file again.",
                name,
            )
    size = Size.of(shape := list(matrix.shape or ()), matrix.dtype)
    check_shape(spec, Recording.of(described), size.d, size.n)
    cost = service.admission_now(kind).check(kind.cost(spec, size), "from_job")
    stored, arrays = kind.to_stored(spec)
    others = (ORIGINAL, "references") if kind.keeps_original else ()
    names = tuple(name for name in (kind.matrix, *others) if name in earlier.files)
    inputs: dict[str, Input] = dict(arrays)
    if earlier.owner != user.name:  # an administrator's copy, which outlives the owner's
        inputs, names = inputs | {name: earlier.files[name] for name in names}, ()
    new = NewJob(
        kind.name,
        stored,
        cost.memory,
        cost.result_bytes,
        described | {"shape": shape, "dtype": matrix.dtype},
        cost.pieces,
        metadata=metadata,
        from_job=job_id,
        shared=names,
    )
    return service.submit(user, new, inputs, retry_key)


def _source_of_rerun(service: Service, user: User, job_id: str, retry_key: str | None) -> Job:
    try:
        return service.records.get(user, job_id)
    except NoSuchJob:  # but the job that this very request made before has the same matrix
        made = service.records.made_with(user, retry_key) if retry_key else None
        if made is None or made.from_job != job_id:
            raise
        return made


def submit_arguments(
    service: Service,
    user: User,
    kind: AnyKind,
    spec: Arguments,
    metadata: Metadata | None = None,
    retry_key: str | None = None,
) -> Job:
    """Queue a job that needs no matrix. `spec` is a `kind.Spec`."""
    assert isinstance(kind, ArgumentsKind)
    cost = service.admission_now(kind).check(kind.cost(spec), "n")
    drawn = {"shape": [cost.size.d, cost.size.n], "dtype": cost.size.dtype.name}
    stored, arrays = kind.to_stored(kind.checked(spec))
    source, metadata = None if cost.pieces else drawn, metadata or Metadata.parse()
    new = NewJob(kind.name, stored, cost.memory, cost.result_bytes, source, cost.pieces, metadata)
    return service.submit(user, new, arrays, retry_key)
