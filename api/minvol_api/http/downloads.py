"""Stored arrays as files to download, streamed so that none is in memory whole."""

import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import IO
from urllib.parse import quote

import numpy as np

from minvol.arrays import Array
from minvol_api.http.streams import Stream
from minvol_formats import MEDIA_TYPES, Grid
from minvol_jobs.storage import Store, Stored
from minvol_jobs.storage.store import read_header

_TILE_BYTES = 1 << 16  # about what a slow reader keeps in memory, beside its encoding
_CHUNK_BYTES = 1 << 20


def open_arrays(
    store: Store, parts: Mapping[str, Stored], held: ExitStack, as_text: bool = True
) -> dict[str, Array | Grid]:
    """Open arrays before a reply starts, so that deleting the job cannot cut it short.

    Small tiles suit text, which is slow to make, and large ones a copy.
    """
    tile_bytes = _TILE_BYTES if as_text else _CHUNK_BYTES
    small = store.read_parts({name: at for name, at in parts.items() if at.size <= tile_bytes})

    def opened(name: str, stored: Stored) -> Array | Grid:
        if name in small:
            return np.asarray(small[name])
        if len(stored.shape or ()) != 2:
            return np.asarray(store.read_array(stored))  # orjson takes no subclass
        return _grid_in(held.enter_context(store.open(stored)), tile_bytes)

    return {name: opened(name, stored) for name, stored in parts.items()}


def _grid_in(file: IO[bytes], tile_bytes: int) -> Grid:
    """The matrix whose `.npy` starts where this file stands."""
    shape, order, dtype = read_header(file)
    column_major = order == "F"
    start, step = file.tell(), tile_bytes // dtype.itemsize
    height, width = reversed(shape) if column_major else shape

    def tiles() -> Iterator[tuple[slice, slice, Array]]:
        for top in range(0, height, rows := max(1, step // width)):
            for left in range(0, width, step):
                tile = min(rows, height - top), min(step, width - left)
                at = start + (top * width + left) * dtype.itemsize
                raw = os.pread(file.fileno(), math.prod(tile) * dtype.itemsize, at)
                values = np.frombuffer(raw, dtype).reshape(tile)
                yield slice(top, top + tile[0]), slice(left, left + tile[1]), values

    return Grid((height, width), dtype, tiles, column_major)


def download(
    chunks: Iterator[bytes],
    filename: str,
    held: ExitStack | None = None,
    headers: Mapping[str, str] | None = None,
    media_type: str | None = None,
) -> Stream:
    """A reply that saves under this name, whose suffix tells its type unless that is given."""
    plain = re.sub(r"[^\w.() -]", "_", filename, flags=re.ASCII)
    disposition = f'attachment; filename="{plain}"'
    if plain != filename:  # RFC 6266
        printable = "".join(c if c.isprintable() and c not in "/\\" else "_" for c in filename)
        disposition += f"; filename*=UTF-8''{quote(printable)}"
    media_type = media_type or MEDIA_TYPES[filename.rpartition(".")[2]]
    return Stream(chunks, media_type, {"Content-Disposition": disposition, **(headers or {})}, held)


def download_file(
    file: IO[bytes],
    size: int,
    filename: str,
    held: ExitStack,
    headers: Mapping[str, str],
    media_type: str,
) -> Stream:
    """The next `size` bytes of a file that `held` will close."""
    chunks = (file.read(min(_CHUNK_BYTES, left)) for left in range(size, 0, -_CHUNK_BYTES))
    length = {"Content-Length": str(size), **headers}
    return download(chunks, filename, held, length, media_type)
