"""The client's methods that fetch what a job made."""

import json
import os
import tempfile
from collections.abc import Iterable
from typing import IO, Any, Literal
from urllib.parse import quote

import httpx
import numpy as np

from minvol import Factorization, Model
from minvol.arrays import Array
from minvol.each import Outcome
from minvol_client.connection import Connection
from minvol_client.job import Job, job_path
from minvol_client.upload import Form, as_fields
from minvol_formats import load_model, load_result
from minvol_formats.stacks import load_batch

Operation = Literal["transform", "remove", "encode", "denoise"]

_IN_MEMORY_BYTES = 1 << 24


class ResultMethods:
    """Every method takes a job that has succeeded, or its id."""

    _connection: Connection

    def result(self, job: Job | str) -> Factorization:
        """Of a factorization or a simulation."""
        with _scratch() as file:
            self.download(job, file)
            return load_result(file)

    def results(self, job: Job | str) -> list[Outcome]:
        """Of a batch: each matrix's fit, or its error."""
        with _scratch() as file:
            self.download(job, file)
            return load_batch(file)

    def entries(self, job: Job | str) -> list[dict[str, Any]]:
        """Of a batch: each matrix's `error`, `status` and `diagnostics`, with no arrays."""
        return list(self.result_json(job, omit=["A", "S", "W"])["fits"])

    def model(self, job: Job | str) -> Model:
        """The fit without S: a small download that applies to arrays, DataFrames and MNE's data."""
        with _scratch() as file:
            self.download(job, file, omit=["S"])
            return load_model(file)

    def result_json(self, job: Job | str, *, omit: Iterable[str] | str = ()) -> dict[str, Any]:
        """Of any kind of job, less the fields in `omit`."""
        query = as_fields({"omit": omit})
        return dict(self._connection.json("GET", f"{job_path(job)}/result", params=query))

    def array(self, job: Job | str, name: str) -> Array:
        """One array, such as a simulation's `A_true`."""
        with _scratch() as file:
            self._fetch("GET", f"{job_path(job)}/arrays/{quote(name, safe='')}", file)
            return np.asarray(np.load(file))

    def download(
        self,
        job: Job | str,
        file: IO[bytes],
        format: str = "npz",
        *,
        omit: Iterable[str] | str = (),
    ) -> None:
        """Replace the content of an open file with the result, as `npz` or `mat`."""
        query = as_fields({"format": format, "omit": omit})
        self._fetch("GET", f"{job_path(job)}/result", file, params=query)

    def plot(self, job: Job | str, name: str, format: str = "png", **options: Any) -> bytes:
        """One of the job's plots, such as `atoms`, as `png` or `svg`."""
        path = f"{job_path(job)}/plots/{quote(f'{name}.{format}', safe='')}"
        return self._connection.request("GET", path, httpx.Response.read, params=as_fields(options))

    def report(self, job: Job | str) -> str:
        """The job's report, as the text of one HTML file."""
        return self._connection.request(
            "GET", f"{job_path(job)}/report", httpx.Response.read
        ).decode()

    def apply(
        self,
        job: Job | str,
        operation: Operation,
        file: IO[bytes],
        X: Array | os.PathLike[str] | str | None = None,
        **options: Any,
    ) -> str:
        """Have the server apply the fit to X, or else to the job's own X, into an open file.

        The options are those of the route, such as `components` and `format`. Returns the notes
        on how X was read.
        """
        path = f"{job_path(job)}/{quote(operation, safe='')}"
        if X is None:
            headers = self._fetch("POST", path, file, params=as_fields(options))
        else:
            if getattr(X, "ndim", 2) == 3 and options.get("channel_axis") is None:
                options["channel_axis"] = self.model(job).channel_axis
            form = Form(X, options)
            headers = self._fetch("POST", path, file, headers=form.headers, content=form)
        return str(json.loads(f'"{headers.get("Minvol-Notes", "")}"'))

    def _fetch(self, method: str, path: str, file: IO[bytes], **request: Any) -> httpx.Headers:
        def save(response: httpx.Response) -> httpx.Headers:
            file.seek(0)
            file.truncate()  # of what an attempt that broke off left
            for chunk in response.iter_bytes():
                file.write(chunk)
            file.seek(0)
            return response.headers

        return self._connection.request(method, path, save, **request)


def _scratch() -> IO[bytes]:
    return tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)
