"""Drawing a plot of a stored result, in a helper process."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import orjson

from minvol.arrays import Array
from minvol_jobs.errors import NoSuchJob
from minvol_jobs.job import RESULT, Job, Json
from minvol_jobs.kinds.registry import KINDS
from minvol_jobs.settings import Settings
from minvol_jobs.storage import Store, Stored, open_store
from minvol_jobs.storage.store import read_header
from minvol_plots import Format, Name, render

_LONG = ("X", "S", "S_true")
_LONGEST_HEADER = 4096


def draw_stored(settings: Settings, job: Job, name: Name, format: Format, options: Json) -> bytes:
    with stored_result(settings, job, whole_S=name == "sources") as (drawable, _, X):
        return render(drawable, name, format, X=X, **options)


@contextmanager
def stored_result(
    settings: Settings, job: Job, whole_S: bool = False
) -> Iterator[tuple[Any, Json, Any]]:
    """What a job's plots are drawn from, its description, and its X if it has one."""
    store = open_store(settings)
    long = {key: StoredMatrix(store, job.files[key]) for key in _LONG if key in job.files}
    small = [RESULT, *(key for key in job.array_names if key not in long)]
    try:
        arrays: dict[str, Any] = store.read_parts({key: job.files[key] for key in small})
        arrays |= long
        if whole_S:
            arrays["S"] = store.read_array(job.files["S"])
        description = orjson.loads(arrays.pop(RESULT))
        yield KINDS[job.kind].drawable(description, arrays), description, arrays.get("X")
    except FileNotFoundError:  # deleted meanwhile
        raise NoSuchJob from None


class StoredMatrix:
    """A stored `.npy` of which `[rows, start:stop]` fetches just that: it may be gigabytes, in a
    bucket, and a page asks for a card of each source."""

    def __init__(self, store: Store, stored: Stored) -> None:
        self.store, self.stored, self.shape = store, stored, stored.shape or ()

    @cached_property
    def _layout(self) -> tuple[bool, np.dtype[Any], int]:
        size = min(self.stored.size, _LONGEST_HEADER)
        head = io.BytesIO(self.store.read(replace(self.stored, size=size)))
        _, order, dtype = read_header(head)
        return order == "F", dtype, self.stored.offset + head.tell()

    def _entries(self, first: int, count: int) -> Array:
        _, dtype, start = self._layout
        part = Stored(self.stored.key, start + first * dtype.itemsize, count * dtype.itemsize)
        return np.frombuffer(self.store.read(part), dtype)

    def __getitem__(self, index: tuple[Any, slice]) -> Array:
        height, width = self.shape
        rows, (start, stop, _) = np.arange(height)[index[0]], index[1].indices(width)
        if self._layout[0]:
            columns = self._entries(start * height, (stop - start) * height)
            return np.asarray(columns.reshape(-1, height).T[rows])
        pieces = [self._entries(row * width + start, stop - start) for row in rows.flat]
        return np.array(pieces).reshape(*rows.shape, -1)
