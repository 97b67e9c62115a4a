"""A matrix and its options as a form, streamed from memory or from a file."""

import json
import logging
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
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
from minvol_formats import FileOptions, Grid, Limits, Reading, array_chunks, read
from minvol_formats.filetypes.fif import OWN_SUFFIXES

_FILE_CHUNK = 1 << 20
_MAY_SPAN_FILES = (*OWN_SUFFIXES, ".set", ".fif")
_FILENAME_ESCAPES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "\\\\"})

log = logging.getLogger("minvol_client")


@dataclass(frozen=True)
class _File:
    name: str
    size: int
    chunks: Callable[[], Iterator[bytes]]
    options: Mapping[str, Any] = field(default_factory=dict)


class Form:
    """A multipart body. It can be iterated again, for a retry."""

    def __init__(self, X: Any, options: Mapping[str, Any]) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        is_path = isinstance(X, str | os.PathLike)
        self._file = _from_path(Path(X), given) if is_path else _from_memory(X, given)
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


def as_fields(options: Mapping[str, Any]) -> dict[str, str]:
    """Options as the text of a form or a query. Those that are None or empty are left out."""
    texts = {name: _as_text(name, value) for name, value in options.items() if value is not None}
    return {name: text for name, text in texts.items() if text}


def read_if_spanning(path: Path, options: Mapping[str, Any]) -> Reading[FileOptions] | None:
    """The recording, if it spans several files: a server opens only the one that it is sent."""
    if not path.name.lower().endswith(_MAY_SPAN_FILES) or not path.exists():
        return None
    for_files = {name: options[name] for name in FileOptions.model_fields if name in options}
    reading = read(path, FileOptions, for_files, limits=Limits.for_own_files())
    return reading if reading.has_companions else None


def _from_path(path: Path, options: dict[str, Any]) -> _File:
    if reading := read_if_spanning(path, options):
        source = reading.source
        for note in source.notes:
            log.warning("%s: %s", path.name, note)
        rest = {name: options[name] for name in options.keys() - FileOptions.model_fields}
        known = {"channel_names": source.channel_names, "rate": source.rate, "exclude": "none"}
        return _npy(reading.grid, path.name, known | rest)

    def chunks() -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(partial(file.read, _FILE_CHUNK), b"")

    path.open("rb").close()  # fail now, not in the middle of a request
    return _File(path.name, path.stat().st_size, chunks, options)


def _from_memory(X: Any, options: dict[str, Any]) -> _File:
    given = X if isinstance(X, Unpacked) else unpack(X)
    named = {"channel_names": given.channel_names} | given.with_options(options)
    return _npy(given.matrix, "X.npy", named)


def _npy(matrix: Array | Grid, name: str, options: Mapping[str, Any]) -> _File:
    chunks = partial(array_chunks, matrix, "npy")
    size = len(next(chunks())) + prod(matrix.shape) * matrix.dtype.itemsize
    return _File(name, size, chunks, options)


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
