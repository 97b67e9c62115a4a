"""A matrix and its options as a form, streamed from memory or from a file."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from minvol import InputError
from minvol.arrays import Array, to_json
from minvol.containers import Unpacked, unpack
from minvol.prepare.validation import as_numeric
from minvol_formats import (
    Grid,
    Recording,
    array_chunks,
    for_joined,
    join,
    joined_name,
    packed_chunks,
    read_parts,
    read_whole,
)
from minvol_formats.filetypes.fif import OWN_SUFFIXES
from minvol_formats.recording import Reference, as_places

_FILE_CHUNK = 1 << 20
_MAY_SPAN_FILES = (*OWN_SUFFIXES, ".set", ".fif")
_FILENAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})


@dataclass(frozen=True)
class Upload:
    name: str
    size: int
    chunks: Callable[[], Iterator[bytes]]
    options: Mapping[str, Any] = field(default_factory=dict)


class Form:
    """A multipart body. It can be iterated again, for a retry."""

    def __init__(self, X: Any, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        paths = paths_in(X)
        self._file = _from_paths(paths, given) if paths else _from_memory(X, given)
        boundary = uuid.uuid4().hex
        opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
        fields = "".join(
            f'{opening}"{quote(name)}"\r\n\r\n{text}\r\n'
            for name, text in as_fields(self._file.options).items()
        )
        filename = self._file.name.translate(_FILENAME_ESCAPES)  # UTF-8, as a browser sends it
        start = f'{fields}{opening}"file"; filename="{filename}"\r\n\r\n'
        self._start, self._end = start.encode(errors="replace"), f"\r\n--{boundary}--\r\n".encode()
        self.headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(len(self._start) + self._file.size + len(self._end)),
        }

    def __iter__(self) -> Iterator[bytes]:
        yield self._start
        yield from self._file.chunks()
        yield self._end


def paths_in(X: Any) -> list[Path]:
    """X as a list of paths, if it is one path or several."""
    items = X if isinstance(X, list | tuple) else [X]
    return list(map(Path, items)) if all(isinstance(x, str | os.PathLike) for x in items) else []


def as_fields(options: Mapping[str, Any]) -> dict[str, str]:
    """Options as the text of a form or a query. Those that are None or empty are left out."""
    texts = {name: _as_text(name, value) for name, value in options.items() if value is not None}
    return {name: text for name, text in texts.items() if text}


def packed_if_spanning(path: Path) -> Upload | None:
    """The whole recording, if it spans several files: a server opens only the one it is sent."""
    if not path.name.lower().endswith(_MAY_SPAN_FILES) or not path.exists():
        return None
    if not (table := read_whole(path)).companions:
        return None
    names = table.row_names
    about = table.about.but(channel_names=names, has_names=bool(names), notes=table.notes)
    return _packed(about, table.grid, path.name)


def _from_paths(paths: list[Path], options: dict[str, Any]) -> Upload:
    path, names = paths[0], [each.name for each in paths]
    if paths[1:]:
        together = _packed(*join(read_parts(paths, names, options)), joined_name(names))
        return replace(together, options=for_joined(options))
    if not options.get("variable") and (packed := packed_if_spanning(path)):
        return replace(packed, options=options)

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(partial(file.read, _FILE_CHUNK), b"")

    path.open("rb").close()  # fail now, not in the middle of a request
    return Upload(path.name, path.stat().st_size, chunks, options)


def _from_memory(X: Any, options: dict[str, Any]) -> Upload:
    given = unpack(X, channel_axis=options.get("channel_axis"))
    if given.channel_names or options.get("channel_names") is not None:
        # As in the library, every channel that came out of the container is fitted.
        others = _as_text("exclude", options.get("exclude", ()))
        options = options | {"exclude": "none" if others == "none" else f"none,{others}"}
    if any(given.options.values()):
        return replace(_packed(*_described(given), "X.npy"), options=options)
    array = given.as_channels(given.matrix) if given.image_shape else given.matrix
    upload = _matrix(partial(array_chunks, array, "npy"), array, "X.npy")
    return replace(upload, options={"channel_names": given.channel_names} | options)


def _described(given: Unpacked) -> tuple[Recording, Grid]:
    """What a container knows goes with its samples, so that a rerun knows it too."""
    sensors = given.sensors()
    about = Recording(
        channel_names=given.channel_names,
        has_names=bool(given.channel_names),
        kinds=tuple(sensors.kinds) if sensors.kinds else None,
        positions=as_places(given.positions),
        references=tuple(Reference(name=kind, kind=kind) for kind in sensors.reference_kinds),
        acquisition=given.acquisition,
        rate=given.options.get("rate"),
        breaks=given.options.get("breaks") or (),
        bad_ranges=given.options.get("ignore") or (),
        notes=given.notes,
    )
    if sensors.references is None:
        return about, Grid.of(given.matrix)
    return about, Grid.of(np.vstack([given.matrix, sensors.references]))


def _packed(about: Recording, grid: Grid, name: str) -> Upload:
    return _matrix(partial(packed_chunks, about, grid), grid, name)


def _matrix(chunks: Callable[[], Iterator[bytes]], matrix: Array | Grid, name: str) -> Upload:
    """The first chunk is all but the matrix's entries."""
    return Upload(name, len(next(chunks())) + prod(matrix.shape) * matrix.dtype.itemsize, chunks)


def _as_text(name: str, value: Any) -> str:
    if name == "init":
        return json.dumps(to_json(as_numeric(value, "init")))
    if name == "channel_names":
        return json.dumps([str(channel) for channel in value])
    if isinstance(value, str):
        return value
    if isinstance(value, Mapping):
        return json.dumps({str(key): str(text) for key, text in value.items()}) if value else ""
    if name == "exclude":
        channels = [value] if isinstance(value, int | np.integer) else list(value)
        if any(isinstance(channel, str) and "," in channel for channel in channels):
            raise InputError("Exclude a channel with a comma in its name by its number.", name)
        return ",".join(c if isinstance(c, str) else f"index:{c}" for c in channels) or "none"
    if not np.iterable(value):
        return str(value)
    return ",".join(
        ":".join(map(str, item)) if name == "ignore" and np.iterable(item) else str(item)
        for item in value
    )
