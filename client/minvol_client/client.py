"""The Python client."""

import os
import tempfile
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, Self
from urllib.parse import quote

import httpx
import numpy as np
from numpy.typing import ArrayLike

from minvol import Factorization, InputError, MinvolError
from minvol.arrays import Array
from minvol.progress import Progress
from minvol_client.connection import Connection
from minvol_client.errors import ServerError
from minvol_client.job import Job
from minvol_client.upload import Form
from minvol_formats import load_result

OnProgress = Callable[[Job], object]


class Client:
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
        self,
        X: ArrayLike | Path,
        *,
        on_progress: Callable[[Progress], object] | None = None,
        channel_names: Sequence[str] | None = None,
        **options: Any,
    ) -> Factorization:
        """`minvol.factorize` on the server, for an array or a file. Ctrl-C cancels the job."""

        def report(now: Job) -> None:
            if on_progress and (stage := now.progress["stage"]):
                iteration, fraction = now.progress["iteration"] or 0, now.progress["fraction"]
                on_progress(Progress(stage, iteration, fraction, now.progress["objective"]))

        job = self.submit(X, **options)
        names = None if channel_names is None else tuple(map(str, channel_names))
        channels = (job.input or {})["shape"][0]
        if names is not None and len(names) != channels:
            self.delete(job)
            raise InputError(f"{len(names)} names came for {channels} channels.", "channel_names")
        self.wait(job, on_progress=report if on_progress else None, cancel_on_interrupt=True)
        fit = self.result(job)
        return replace(fit, channel_names=names) if names else fit

    def submit(
        self, X: ArrayLike | Path, *, idempotency_key: str | None = None, **options: Any
    ) -> Job:
        """Queue a factorization. Give your own `idempotency_key` to be safe across runs too."""
        form = Form(X, options)
        return self._post("/v1/factorizations", idempotency_key, form.headers, content=form)

    def submit_json(
        self, path: str, body: Mapping[str, Any], *, idempotency_key: str | None = None
    ) -> Job:
        """Queue a job that JSON describes, at `/v1/simulations` or `/v1/sweeps`."""
        return self._post(path, idempotency_key, {}, json=body)

    def job(self, job: Job | str) -> Job:
        """The job as it is now. Every method takes a job or its id."""
        return Job.model_validate(self._connection.json("GET", _path(job)))

    def wait(
        self,
        job: Job | str,
        *,
        timeout: float | None = None,
        on_progress: OnProgress | None = None,
        cancel_on_interrupt: bool = False,
    ) -> Job:
        """The job once it has succeeded. After a `TimeoutError` it is still on the server."""
        started = time.monotonic()
        try:
            while True:
                job = self._look_at(job)
                if on_progress:
                    on_progress(job)
                if job.has_ended:
                    job.raise_unless_succeeded()
                    return job
                waited = time.monotonic() - started
                if timeout is not None and waited >= timeout:
                    raise TimeoutError(f"Job {job.id} is still {job.state} after {timeout:g} s.")
                time.sleep(min(0.02 + waited / 20, 0.5 if on_progress else 2))
        except KeyboardInterrupt:
            if cancel_on_interrupt:
                with suppress(MinvolError):
                    self.cancel(job)
            raise

    def cancel(self, job: Job | str) -> Job:
        return Job.model_validate(self._connection.json("POST", f"{_path(job)}/cancel"))

    def delete(self, job: Job | str) -> None:
        """Remove the job and its data from the server."""
        self._connection.request("DELETE", _path(job), httpx.Response.read)

    def result(self, job: Job | str) -> Factorization:
        """Of a factorization or a simulation that has succeeded."""
        with tempfile.TemporaryFile() as file:
            self.download(job, file)
            return load_result(file)

    def result_json(self, job: Job | str) -> dict[str, Any]:
        """Of any kind of job."""
        return dict(self._connection.json("GET", f"{_path(job)}/result"))

    def array(self, job: Job | str, name: str) -> Array:
        """One array, such as a simulation's `A_true`."""
        with tempfile.TemporaryFile() as file:
            self._fetch(f"{_path(job)}/arrays/{quote(name, safe='')}", file)
            return np.asarray(np.load(file))

    def download(self, job: Job | str, file: IO[bytes], format: str = "npz") -> None:
        """Replace the content of an open file with the result, as `npz` or `mat`."""
        self._fetch(f"{_path(job)}/result", file, format=format)

    def _look_at(self, job: Job | str) -> Job:
        try:
            return self.job(job)
        except ServerError as error:
            if error.status is not None and error.status < 500:
                raise
            known = job if isinstance(job, str) else job.id
            raise ServerError(
                f"{error} Job {known} is not lost: ask later.", error.status
            ) from None

    def _fetch(self, path: str, file: IO[bytes], **query: str) -> None:
        def save(response: httpx.Response) -> None:
            file.seek(0)
            file.truncate()  # of what an attempt that broke off left
            file.writelines(response.iter_bytes())
            file.seek(0)

        self._connection.request("GET", path, save, params=query)

    def _post(self, path: str, key: str | None, headers: Mapping[str, str], **body: Any) -> Job:
        headers = {**headers, "Idempotency-Key": key or uuid.uuid4().hex}
        return Job.model_validate(self._connection.json("POST", path, headers=headers, **body))


def _path(job: Job | str) -> str:
    return f"/v1/jobs/{quote(job if isinstance(job, str) else job.id, safe='')}"
