"""Making a reply's file from what a job has stored. These run in a helper process."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from minvol import Model
from minvol_api.service.admission import file_limits
from minvol_api.service.plots import StoredMatrix
from minvol_formats import (
    Applied,
    FileOptions,
    Grid,
    Part,
    Recording,
    Written,
    apply,
    npy_chunks,
    npy_grid,
    write_joined,
    write_signals,
    write_sound,
)
from minvol_jobs.kinds.base import Json
from minvol_jobs.settings import Settings
from minvol_jobs.storage import Stored, open_store
from minvol_jobs.storage.folder import FolderStore, disk_errors, require_room

# What takes the place of each format, for a reader of a shared job.
_PLAIN_FORMATS = {
    **dict.fromkeys(("edf", "bdf", "fif", "set", "set v7.3"), "edf"),
    **dict.fromkeys(("wav", "flac", "ogg"), "wav"),
    **dict.fromkeys(("text", "xlsx"), "csv"),
}


def apply_to_file(
    settings: Settings, model: Model, operation: str, path: Path, arguments: Json, target: Path
) -> Applied:
    with disk_errors():
        return apply(model, operation, path, arguments, target, file_limits(settings))


def apply_to_stored(
    settings: Settings,
    model: Model,
    operation: str,
    stored: Stored,
    job_options: Mapping[str, Any],
    job_input: Json,
    arguments: Json,
    target: Path,
) -> Applied:
    """`stored` is the file that the job was sent, or else its X, which goes back to its layout."""
    path, about, notes = _fetch(settings, stored, target.with_name("stored")), None, []
    if stored.shape is None:
        as_read = {name: job_options.get(name) for name in FileOptions.model_fields}
    else:
        names = model.channel_names and list(model.channel_names)
        layout = job_options.get("layout") or "columns"
        as_read = {"layout": layout, "channel_names": names, "exclude": "none"}
        if layout == "rows":
            path = _transposed(path)
        about, asked = Recording.of(job_input), arguments.get("format")
        plain = _PLAIN_FORMATS.get(job_input.get("format", ""))
        is_wanted = asked == "original" or (not asked and plain != "csv")
        if plain and is_wanted and operation in ("remove", "denoise"):
            arguments = arguments | {"format": plain}
            notes.append("This is a new file: only the job's owner gets the one that was sent.")
    as_read["breaks"] = job_options.get("breaks")
    given = {name: value for name, value in as_read.items() if value is not None} | arguments
    with disk_errors():
        done = apply(model, operation, path, given, target, file_limits(settings), about=about)
    return replace(
        done, notes=(*notes, *done.notes), is_as_it_came=done.is_as_it_came and not about
    )


def join_stored(
    settings: Settings, jobs: Sequence[tuple[str, Json, Mapping[str, Stored]]], target: Path
) -> None:
    """Write the recordings of jobs as one. Each job comes as its name, its input and its files."""
    parts = []
    for index, (name, described, files) in enumerate(jobs):
        paths = {
            key: _fetch(settings, files[key], target.with_name(f"{key}-{index}"))
            for key in files.keys() & {"X", "references"}
        }
        X = npy_grid(partial(_opened, paths.pop("X")))
        beside = {key: np.load(path, mmap_mode="r") for key, path in paths.items()}
        parts.append(Part(name, Recording.of(described), X, **beside))
    with disk_errors():
        write_joined(parts, target)


def write_stored_signals(
    settings: Settings, stored: Stored, target: Path, format: str, **keywords: Any
) -> Written:
    path = _fetch(settings, stored, target.with_name("stored"))
    with disk_errors():
        return write_signals(npy_grid(partial(_opened, path)), target, format, **keywords)


def write_stored_source(
    settings: Settings, stored: Stored, j: int, rate: float | None, target: Path
) -> Written:
    """One row of S as a sound. Only that row is fetched."""
    S = StoredMatrix(open_store(settings), stored)
    row = Grid.of_samples((1, S.shape[1]), stored.dtype, lambda start, stop: S[[j], start:stop])
    with disk_errors():
        return write_sound(row, target, rate)


def _opened(path: Path) -> IO[bytes]:
    return path.open("rb")


def _transposed(path: Path) -> Path:
    with disk_errors(), (turned := path.with_name("turned")).open("wb") as file:
        file.writelines(npy_chunks(npy_grid(partial(_opened, path)).transposed()))
    return turned


def _fetch(settings: Settings, stored: Stored, path: Path) -> Path:
    """The part as a file of its own, which deleting the job leaves whole."""
    store = open_store(settings)
    if isinstance(store, FolderStore):
        with suppress(OSError):  # another file system
            if (file := store.root / stored.key).stat().st_size == stored.size:
                path.hardlink_to(file)
                return path
    require_room(path.parent, stored.size)
    chunks = store.stream(stored)
    with disk_errors(), path.open("wb") as copy:
        copy.writelines(chunks)
    return path
