"""A job's result: in memory, or as JSON, alone or inside the job."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import ExitStack
from itertools import chain
from typing import Any

import numpy as np
import orjson
from fastapi import Response

from minvol.arrays import Array
from minvol.errors import InputError
from minvol_api.http.downloads import open_arrays
from minvol_api.http.problems import NotFound
from minvol_api.http.streams import Stream
from minvol_api.service.service import Service
from minvol_api.service.views import JobView, job_path
from minvol_formats import array_chunks
from minvol_jobs.errors import WrongState
from minvol_jobs.job import RESULT, Job, Json, State
from minvol_jobs.kinds.base import PiecewiseKind
from minvol_jobs.kinds.registry import KINDS

MOST_INLINE_ENTRIES = 2_000_000
_WHOLE_ENTRIES = 30_000  # a larger matrix is encoded piecewise, as the reply is sent
_JSON = "application/json"


def require_result(job: Job) -> None:
    if job.state == State.FAILED and job.error:
        raise WrongState(f"The job failed, so it has no result. {job.error['message']}")
    if job.state == State.CANCELLED:
        raise WrongState("The job was cancelled, so it has no result.")
    if job.state != State.SUCCEEDED:
        raise WrongState(f"The job is still {job.state}. GET it with Prefer: wait=60 to wait.")


def result_so_far(service: Service, job: Job) -> Any:
    """Of a job that runs in pieces, from those that have finished: its kind's `Result`."""
    kind = KINDS[job.kind]
    if not isinstance(kind, PiecewiseKind):
        raise NotFound(f"Only a sweep has cells, and this job is a {job.kind}.")
    return kind.gather(kind.from_stored(job.spec, {}), service.records.piece_results(job))


def result_arrays(job: Job, omit: Collection[str] = ()) -> list[str]:
    return [name for name in job.array_names if name not in (*KINDS[job.kind].inputs, *omit)]


def parse_omit(
    given: Iterable[str], kind_name: str, arrays: Collection[str] = ()
) -> frozenset[str]:
    """The names in `omit`, each of which the result of such a job can have."""
    kind = KINDS[kind_name]
    known = dict.fromkeys([*kind.Result.model_fields, *kind.linked_only, *arrays, "result"])
    names = frozenset(name.strip() for name in ",".join(given).split(",")) - {""}
    for name in names - known.keys():
        raise InputError(f"A result has no {name[:60]!r}. Use {', '.join(known)}.", "omit")
    return names


def load_result(
    service: Service, job: Job, names: Iterable[str] = ()
) -> tuple[Json, dict[str, Array]]:
    """Everything in the result but its arrays, and the named arrays, in memory."""
    require_result(job)
    if job.is_gathered:
        return result_so_far(service, job).model_dump(mode="json"), {}
    parts = service.store.read_parts({name: job.files[name] for name in (RESULT, *names)})
    description = parts.pop(RESULT)
    assert isinstance(description, bytes)
    return orjson.loads(description), {name: np.asarray(part) for name, part in parts.items()}


def result_response(
    service: Service,
    job: Job,
    omit: Collection[str] = (),
    inside: JobView | None = None,
    headers: Mapping[str, str] | None = None,
) -> Response:
    kind = KINDS[job.kind]
    stored = {name: job.files[name] for name in result_arrays(job, (*kind.linked_only, *omit))}
    inline = {name: part for name, part in stored.items() if part.entries <= MOST_INLINE_ENTRIES}
    large = {name: part for name, part in inline.items() if part.entries > _WHOLE_ENTRIES}
    result, arrays = load_result(service, job, [name for name in inline if name not in large])
    result |= {name: _plain(array) for name, array in arrays.items()}
    for name, field in kind.Result.model_fields.items():
        if not field.is_required():
            result.setdefault(name, field.default)
    for name in stored.keys() - inline:
        result[name] = None
        result.setdefault("notes", []).append(
            f"{name} has {stored[name].entries:,} entries, too many for JSON. "
            f"Get it from {job_path(job)}/arrays/{name}"
        )
    shown = {name: value for name, value in result.items() if name not in (*omit, *large)}

    start = inside.model_dump_json().encode()[:-1] + b',"result":' if inside else b""
    start += orjson.dumps(shown, option=orjson.OPT_SERIALIZE_NUMPY)[:-1]
    end = b"}}" if inside else b"}"
    if not large:
        return Response(start + end, 200, headers, _JSON)
    with ExitStack() as held:
        encoded = [
            chain([b',"%s":' % name.encode()], array_chunks(array, "json"))
            for name, array in open_arrays(service.store, large, held).items()
        ]
        if not shown:
            start += b'"kind":"%s"' % job.kind.encode()
        return Stream(chain([start], *encoded, [end]), _JSON, headers, held.pop_all())


def _plain(array: Array) -> object:
    if np.iscomplexobj(array):
        return {"real": _plain(array.real), "imag": _plain(array.imag)}
    return np.ascontiguousarray(array, np.int64 if array.dtype.kind in "iu" else np.float64)
