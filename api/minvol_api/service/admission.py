"""Holding a job's cost to the limits, and reading a request, in a form for a helper process.

A helper loads this module, so it imports nothing of the web or the database.
"""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import create_model

from minvol.errors import InputError
from minvol.options import Arguments
from minvol_formats import Limits, Source, read
from minvol_jobs import limits
from minvol_jobs.errors import TooLarge
from minvol_jobs.kinds.base import Cost, JobKind, Size, UploadKind
from minvol_jobs.kinds.registry import KINDS
from minvol_jobs.metadata import Metadata
from minvol_jobs.settings import Settings
from minvol_jobs.storage.folder import disk_errors

AnyKind = JobKind[Any, Any]
_QUICK_ENTRIES = 1_000_000
_BARE = ("npy", "recording")  # formats with nothing but what a job keeps anyway
_MOST_MARKS = 200_000  # each is kept in the job's row


@dataclass(frozen=True)
class Upload:
    path: Path  # channels x samples as a clean `.npy`, beside the file that was sent
    spec: Any
    metadata: Metadata
    source: Source
    is_extract: bool  # the file that was sent could not be made again from the matrix
    beside: Mapping[str, Path]  # the arrays that go with it, such as the references


@cache
def request_model(kind_name: str) -> type[Any]:
    """The kind's spec, with a job's name, labels and webhook beside it."""
    spec = KINDS[kind_name].Spec
    return create_model(spec.__name__, __base__=(Metadata, spec), __doc__=spec.__doc__)


def parse_request(kind: AnyKind, arguments: Mapping[str, Any]) -> tuple[Any, Metadata]:
    """The arguments of a submission as a `kind.Spec`, and the rest."""
    return split_request(kind, request_model(kind.name).parse(**arguments))


def split_request(kind: AnyKind, request: Arguments) -> tuple[Any, Metadata]:
    spec, metadata = (
        model.model_construct(**{name: getattr(request, name) for name in model.model_fields})
        for model in (kind.Spec, Metadata)
    )
    return spec, metadata


def file_limits(settings: Settings) -> Limits:
    return Limits(
        entries=settings.max_entries,
        text_bytes=int(settings.max_text_bytes),
        unpacked_bytes=int(settings.max_unpacked_bytes),
        nesting=settings.max_nesting,
    )


@dataclass(frozen=True)
class Admission:
    kind: AnyKind
    settings: Settings
    worker_memory: int

    def check(self, cost: Cost, field: str) -> Cost:
        """`field` is the argument to blame for the size."""
        if cost.trials > (limit := self.settings.max_sweep_trials):
            raise TooLarge(
                f"{cost.trials:,} trials are past the limit of {limit:,} trials in all "
                "(MINVOL_MAX_SWEEP_TRIALS). Use fewer, or split the sweep.",
                "trials",
            )
        limits.check_stack(self.settings, cost.size.count, field)
        limits.check_dimensions(self.settings, cost.size.d, cost.size.n, cost.components, field)
        limits.check_memory(cost.memory, self.worker_memory, field)
        return cost

    def matrix(self, d: int, n: int, is_complex: bool, spec: Any) -> Cost:
        assert isinstance(self.kind, UploadKind)
        size = Size(d, n, np.dtype(complex if is_complex else float))
        return self.check(self.kind.cost(spec, size), "file")

    def arguments(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """From a query or a form, where a matrix is written as JSON."""
        if not isinstance(fields.get("init"), str):
            return dict(fields)
        return {**fields, "init": self._parse_json(fields["init"].encode(), "init")}

    def read_matrix(self, path: Path, fields: Mapping[str, Any]) -> Upload:
        kind = self.kind
        assert isinstance(kind, UploadKind)

        def admit(d: int, n: int, is_complex: bool, spec: Any) -> None:
            self.matrix(d, n, is_complex, spec)

        model, allowed = request_model(kind.name), file_limits(self.settings)
        arguments = self.arguments(fields)
        reading = read(path, model, arguments, name=kind.matrix, limits=allowed, admit=admit)
        source = reading.source
        if len(source.dropped) + len(source.breaks) + len(source.bad_ranges) > _MOST_MARKS:
            raise TooLarge(
                f"The file has over {_MOST_MARKS:,} gaps, breaks and bad ranges. Exclude the "
                "channels with most gaps, or factorize it with the minvol command.",
                "file",
            )
        if not reading.is_verbatim:
            with disk_errors():
                reading.save(path := path.with_name("clean.npy"))
        spec, metadata = split_request(kind, reading.options)
        if math.prod(source.shape) <= _QUICK_ENTRIES:
            kind.check(spec, lambda: np.load(path, mmap_mode="r"))
        is_whole = reading.grid.stored_shape == reading.table.grid.stored_shape
        is_whole &= not reading.table.layout  # as an array of three axes has
        is_plain = (form := reading.format.name) == "json" or (form in _BARE and is_whole)
        beside: dict[str, Path] = {}
        for name, array in reading.beside().items() if kind.keeps_original else ():
            with disk_errors():
                np.save(beside.setdefault(name, path.with_name(f"{name}.npy")), array)
        return Upload(path, spec, metadata, source, not is_plain, beside)

    def read_object(self, path: Path) -> dict[str, Any]:
        """The arguments in a JSON body. An empty one has none."""
        size = path.stat().st_size if path.exists() else 0
        file_limits(self.settings).check("text_bytes", size, "Send only the arguments, as JSON.")
        document = self._parse_json(path.read_bytes(), "The body") if size else {}
        if not isinstance(document, dict):
            raise InputError('The body must be a JSON object, such as {"k": 20, "n": 1000}.')
        return document

    def read_arguments(self, path: Path, fields: Mapping[str, str]) -> tuple[Any, Metadata]:
        return parse_request(self.kind, merged(self.read_object(path), fields))

    def _parse_json(self, text: bytes, what: str) -> Any:
        depth, allowed = 0, file_limits(self.settings)
        for token in re.finditer(rb'"(?:[^"\\]|\\.)*+"?|[\[\]{}]', text):
            depth += (token[0] in b"[{") - (token[0] in b"]}")
            allowed.check("nesting", depth, "Send plain arguments.")
        try:
            return orjson.loads(text.removeprefix(b"\xef\xbb\xbf"))
        except orjson.JSONDecodeError as error:
            field = "init" if what == "init" else None
            raise InputError(f"{what} is not valid JSON: {error}.", field) from None


def merged(document: Mapping[str, Any], fields: Mapping[str, Any]) -> dict[str, Any]:
    for name in document.keys() & fields.keys():
        raise InputError(f"{name[:60]!r} is in the JSON and beside it. Give it once.", name)
    return {**document, **fields}
