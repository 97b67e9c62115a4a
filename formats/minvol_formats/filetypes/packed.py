"""minvol's own way to send a recording that no single file holds, with all that is known of it.

It is a first line, then a `Recording` as one line of JSON, then the samples as a .npy.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO

import numpy as np

from minvol.arrays import Array
from minvol_formats.filetypes.numpy import checked_grid
from minvol_formats.format import Format
from minvol_formats.grid import Grid
from minvol_formats.messages import damage_refused
from minvol_formats.recording import BY_CHANNEL, Recording
from minvol_formats.table import Table, Task, as_names
from minvol_formats.writing import npy_chunks

_START = b"\0minvol recording\n"
_LONGEST_DESCRIPTION = 1 << 24


def packed_chunks(about: Recording, grid: Grid) -> Iterator[bytes]:
    """The first chunk is all but the samples, which are the channels and then the references."""
    chunks = npy_chunks(grid)
    yield _START + about.model_dump_json().encode() + b"\n" + next(chunks)
    yield from chunks


def read_packed(task: Task) -> Table:
    with damage_refused("recording"), task.path.open("rb") as file:
        file.seek(len(_START))
        about = Recording.model_validate_json(file.readline(_LONGEST_DESCRIPTION))
        origin = file.tell()

    @contextmanager
    def open_samples() -> Iterator[IO[bytes]]:
        with task.path.open("rb") as file:
            file.seek(origin)
            yield file

    grid = checked_grid(open_samples, task.path.stat().st_size - origin, task)
    d, n = grid.shape[0] - len(about.references), grid.shape[1]
    lost = sum(stop - start for start, stop in about.dropped)
    task.limits.check("entries", d * (n + lost))
    ends = [end for each in about.dropped for end in each]
    last = max([0, *ends, *about.breaks, *map(max, about.bad_ranges)])
    with damage_refused("recording"):
        if d < 1 or any(len(getattr(about, name) or range(d)) != d for name in BY_CHANNEL):
            raise ValueError("it describes other channels than it holds")
        if ends != sorted(ends) or last > n + lost:
            raise ValueError("it describes other samples than it holds")
    rows, none = np.arange(grid.shape[0]), np.zeros(n, bool)

    def reference(row: int) -> Array:
        return np.ravel(grid.without(rows != row, none).load())

    return Table(
        grid.without(rows >= d, none),
        row_names=as_names(about.channel_names or ()) if about.has_names else None,
        notes=about.notes,
        layout="columns",
        about=about,
        references=[(each, partial(reference, i)) for i, each in enumerate(about.references, d)],
    )


FORMATS = [Format("recording", [".npy"], "application/x-npy", _START, read_packed)]
