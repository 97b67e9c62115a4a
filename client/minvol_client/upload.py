"""A matrix and its options as a form, streamed from memory or from a file."""

import json
import uuid
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from minvol import InputError
from minvol.arrays import Array, to_json
from minvol.validation import as_numeric
from minvol_formats import array_chunks

_FILE_CHUNK = 1 << 20


class Form:
    """A multipart body. It can be iterated again, for a retry."""

    def __init__(self, matrix: Any, options: Mapping[str, Any]) -> None:
        self._matrix: Path | Array = (
            Path(matrix) if isinstance(matrix, str | Path) else as_numeric(matrix)
        )
        boundary = uuid.uuid4().hex
        opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
        fields = "".join(
            f'{opening}"{quote(name)}"\r\n\r\n{_as_field(name, value)}\r\n'
            for name, value in options.items()
            if value is not None
        )
        if isinstance(self._matrix, Path):
            name, size = quote(self._matrix.name, safe=" "), self._matrix.stat().st_size
        else:
            name, size = "X.npy", len(next(self._content())) + self._matrix.nbytes
        self._start = f'{fields}{opening}"file"; filename="{name}"\r\n\r\n'.encode()
        self._end = f"\r\n--{boundary}--\r\n".encode()
        self.headers = {
            "Content-Type": f"multipart/form-data; boundary={boundary}",
            "Content-Length": str(len(self._start) + size + len(self._end)),
        }

    def __iter__(self) -> Iterator[bytes]:
        yield self._start
        yield from self._content()
        yield self._end

    def _content(self) -> Iterator[bytes]:
        if isinstance(self._matrix, Path):
            with self._matrix.open("rb") as file:
                yield from iter(partial(file.read, _FILE_CHUNK), b"")
        else:
            yield from array_chunks(self._matrix, "npy")


def _as_field(name: str, value: Any) -> str:
    if name == "init":
        return json.dumps(to_json(as_numeric(value, "init")))
    if name != "exclude" or isinstance(value, str):
        return str(value)
    channels = [value] if isinstance(value, int | np.integer) else list(value)
    if any(isinstance(channel, str) and "," in channel for channel in channels):
        raise InputError("Exclude a channel with a comma in its name by its number.", "exclude")
    return ",".join(c if isinstance(c, str) else f"index:{c}" for c in channels) or "none"
