"""The Python client."""

import hashlib
import logging
import os
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Any, Self

import numpy as np

from minvol import Factorization, InputError, MinvolError
from minvol.containers import Unpacked, unpack
from minvol.each import Outcome, as_matrices
from minvol.progress import Progress
from minvol_client.batch import Batch, as_name
from minvol_client.connection import Connection
from minvol_client.errors import Refused, ServerError
from minvol_client.job import Job
from minvol_client.jobs import JobMethods
from minvol_client.results import ResultMethods
from minvol_client.upload import Form, as_fields

_FACTORIZATIONS = "/v1/factorizations"

log = logging.getLogger("minvol_client")


class Client(JobMethods, ResultMethods):
    """A minvol server. `url` and `key` default to MINVOL_URL and MINVOL_API_KEY.

    Through an outage or a full queue, each request is tried again for `patience` seconds.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, patience: float = 30
    ) -> None:
        url = url or os.environ.get("MINVOL_URL") or "http://127.0.0.1:8000"
        key = key or os.environ.get("MINVOL_API_KEY", "")
        self._connection = Connection(url.strip(), key.strip(), patience)

    def __repr__(self) -> str:
        return f"Client({self._connection.url!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def factorize(
        self, X: Any, *, on_progress: Callable[[Progress], object] | None = None, **options: Any
    ) -> Factorization:
        """`minvol.factorize` on the server: `submit`, `wait` and `result`. Ctrl-C cancels."""

        def report(now: Job) -> None:
            if on_progress and (stage := now.progress["stage"]):
                iteration, fraction = now.progress["iteration"] or 0, now.progress["fraction"]
                on_progress(Progress(stage, iteration, fraction, now.progress["objective"]))

        job = self.submit(X, **options)
        self.wait(job, on_progress=report if on_progress else None, cancel_on_interrupt=True)
        return self.result(job)

    def submit(self, X: Any, *, idempotency_key: str | None = None, **options: Any) -> Job:
        """Queue a factorization.

        Args:
            X: The path of a file, or whatever `minvol.factorize` takes: an array of channels x
                samples, a DataFrame, trials x channels x samples, or MNE's `Raw` or `Epochs`.
                A list of those gets one fit.
            idempotency_key: Your own, so that running a script again makes no second job.
            options: Those of `minvol.factorize`, `channel_names` among them; those for files;
                and the job's `name`, `labels` and `webhook`.
        """
        form = Form(X, options)
        return self._post(_FACTORIZATIONS, idempotency_key, form.headers, content=form)

    def factorize_each(
        self,
        stack: Iterable[Any],
        *,
        on_progress: Callable[[float], object] | None = None,
        **options: Any,
    ) -> list[Outcome]:
        """`minvol.factorize_each` on the server, as one batch for each shape. Ctrl-C cancels."""
        matrices = as_matrices(stack)
        done: dict[int, Outcome] = {}
        alike: dict[object, dict[int, Unpacked]] = {}
        for place, X in enumerate(matrices):
            try:
                given = unpack(X)
            except InputError as error:
                done[place] = error
            else:
                key = given.matrix.shape, given.matrix.dtype, repr(_implied(given, options))
                alike.setdefault(key, {})[place] = given
        for group in alike.values():

            def report(now: Job, count: int = len(group)) -> None:
                if on_progress:
                    on_progress((len(done) + count * now.progress["fraction"]) / len(matrices))

            array = np.stack([given.matrix for given in group.values()])
            try:
                job = self.submit_each(array, **_implied(next(iter(group.values())), options))
            except Refused as error:  # such as a shape with too few samples
                if len(group) == len(matrices) or error.field not in ("X", "layout"):
                    raise
                done.update(dict.fromkeys(group, error))
            else:
                self.wait(job, on_progress=report, cancel_on_interrupt=True)
                done.update(zip(group, self.results(job), strict=True))
        return [done[place] for place in range(len(matrices))]

    def submit_each(self, stack: Any, *, idempotency_key: str | None = None, **options: Any) -> Job:
        """Queue a batch: a file or an array of matrices x channels x samples."""
        with tempfile.TemporaryDirectory() as folder:
            if not isinstance(stack, str | os.PathLike):
                np.save(path := Path(folder, "X.npy"), stack, allow_pickle=False)
                stack = path
            form = Form(stack, options)
            return self._post("/v1/batches", idempotency_key, form.headers, content=form)

    def submit_many(
        self,
        inputs: Mapping[str, Any] | Iterable[Any],
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Batch:
        """Queue a factorization of each input, with the options of `submit`.

        Each job is named by its key in a mapping, or else by its path or its place from 0. An
        input that cannot be used is logged and kept in `Batch.refused`, and the rest go on. A full
        queue is waited for. Each job's Idempotency-Key follows from `idempotency_key` and its name.
        """
        if isinstance(inputs, str | os.PathLike):
            raise InputError("submit_many takes a list of inputs. For one, use submit.", "inputs")
        named = inputs.items() if isinstance(inputs, Mapping) else map(_named, enumerate(inputs))
        batch = Batch({}, {}, self.as_completed)
        seed = idempotency_key or uuid.uuid4().hex
        for name, X in named:
            key = hashlib.sha256(repr((seed, name)).encode()).hexdigest()
            given = {"name": as_name(str(name))} | options
            try:
                batch.jobs[name] = self.submit_when_room(X, idempotency_key=key, **given)
            except (MinvolError, OSError) as error:
                if self.is_outage(error):
                    raise
                log.warning("%s was not submitted: %s", name, error)
                batch.refused[name] = error
        return batch

    def is_outage(self, error: Exception) -> bool:
        """Whether any other input would meet this error too. The server is asked how it is."""
        if isinstance(error, InputError) or not isinstance(error, ServerError):
            return False
        is_unavailable = error.status == HTTPStatus.SERVICE_UNAVAILABLE
        return not self._connection.answers("/readyz" if is_unavailable else "/v1/jobs?limit=1")

    def submit_when_room(self, X: Any, **options: Any) -> Job:
        """`submit`, which waits for as long as you have too many jobs queued."""
        while True:
            try:
                return self.submit(X, **options)
            except ServerError as error:
                if error.status != HTTPStatus.TOO_MANY_REQUESTS:
                    raise
            time.sleep(1)

    def rerun(
        self,
        job: Job | str | Iterable[Job | str],
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Job:
        """Queue a factorization of an earlier job's X, with no upload and new options.

        Several jobs get one fit together: their channels are matched by name.
        """
        jobs = [job] if isinstance(job, Job | str) else job
        ids = [each if isinstance(each, str) else each.id for each in jobs]
        fields = as_fields(options | {"from_job": ids})
        form = {name: (None, text) for name, text in fields.items()}  # `init` is too long for a URL
        return self._post(_FACTORIZATIONS, idempotency_key, {}, files=form)

    def submit_json(
        self, path: str, body: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> Job:
        """Queue a job that JSON describes, at `/v1/simulations` or `/v1/sweeps`."""
        return self._post(path, idempotency_key, {}, json=body)

    def _post(self, path: str, key: str | None, headers: Mapping[str, str], **body: Any) -> Job:
        headers = {**headers, "Idempotency-Key": key or uuid.uuid4().hex}
        return Job.model_validate(self._connection.json("POST", path, headers=headers, **body))


def _implied(given: Unpacked, options: dict[str, Any]) -> dict[str, Any]:
    return {"channel_names": given.channel_names} | given.with_options(options)


def _named(numbered: tuple[int, Any]) -> tuple[str, Any]:
    place, X = numbered
    return os.fspath(X) if isinstance(X, str | os.PathLike) else str(place), X
