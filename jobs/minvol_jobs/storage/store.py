"""Arrays in a folder or a bucket.

A stored file is one or more `.npy` or JSON parts, end to end, and the job's row says where each
lies. So a result costs one write and one flush, however many arrays it has.
"""

import io
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import IO, Any, Literal, Self

import numpy as np
from numpy.lib import format as npy

from minvol.arrays import Array
from minvol_formats import Grid, write_npy
from minvol_formats.stacks import Stack
from minvol_jobs.settings import MiB

CHUNK_BYTES = MiB
Chunk = bytes | memoryview
Part = Array | Grid | Stack | bytes
Header = tuple[tuple[int, ...], Literal["C", "F"], np.dtype[Any]]


@dataclass(frozen=True)
class Stored:
    """Where one part lies. An array has a shape and a type; its bytes are a whole `.npy`."""

    key: str
    offset: int
    size: int
    shape: tuple[int, ...] | None = None
    dtype: str | None = None

    @property
    def entries(self) -> int:
        return math.prod(self.shape or ())

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def from_json(cls, place: dict[str, Any]) -> Self:
        shape = place["shape"] and tuple(place["shape"])
        return cls(place["key"], place["offset"], place["size"], shape, place["dtype"])


class Store(ABC):
    """A write is whole and durable when it returns. Failures raise `Unavailable`."""

    mark: str | None = None  # once paired with a database, the key of the file that shows it

    @abstractmethod
    def put(self, key: str, chunks: Iterable[Chunk]) -> None: ...

    @abstractmethod
    def draft(self, key: str, size: int) -> AbstractContextManager[IO[bytes]]:
        """A seekable file of about this size, which is stored if the block ends well."""

    @abstractmethod
    def put_file(self, key: str, path: Path) -> None:
        """Store a finished file, which may be moved."""

    @abstractmethod
    def stream(self, stored: Stored) -> Iterator[bytes]:
        """The part's bytes. A missing file raises `MissingFile` before the first chunk."""

    @abstractmethod
    def open(self, stored: Stored) -> IO[bytes]:
        """A local file that holds the part, positioned at its start."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Missing keys are no error."""

    @abstractmethod
    def keys(self, prefix: str) -> Iterator[tuple[str, float]]:
        """Each key under the prefix, with when it was written."""

    @abstractmethod
    def check(self) -> None:
        """Raise `Unavailable` unless a write would work."""

    def read(self, stored: Stored) -> bytes:
        return b"".join(self.stream(stored))

    def read_array(self, stored: Stored) -> Array:
        """The array, read-only. A large one is a memory map."""
        if stored.size <= CHUNK_BYTES:
            return _view(self.read(stored))
        with self.open(stored) as file:
            shape, order, dtype = read_header(file)
            return np.memmap(file, dtype, "r", file.tell(), shape, order)

    def read_slice(self, stored: Stored, at: slice) -> Array:
        """`array[at]` of an array in C order, without fetching the rest."""
        (length, *rest), dtype = stored.shape or (), np.dtype(stored.dtype)
        step = math.prod(rest) * dtype.itemsize
        start = stored.offset + stored.size - (length - at.start) * step
        raw = self.read(Stored(stored.key, start, (at.stop - at.start) * step))
        return np.frombuffer(raw, dtype).reshape(-1, *rest)

    def read_parts(self, parts: Mapping[str, Stored]) -> dict[str, Array | bytes]:
        """Parts into memory, with one request for those that lie close together in a file."""
        found: dict[str, Array | bytes] = {}
        for key, group in groupby(parts.items(), lambda item: item[1].key):
            named = dict(group)
            start = min(stored.offset for stored in named.values())
            span = max(stored.offset + stored.size for stored in named.values()) - start
            is_dense = span <= sum(stored.size for stored in named.values()) + CHUNK_BYTES
            whole = self.read(Stored(key, start, span)) if is_dense else None
            for name, stored in named.items():
                at = stored.offset - start
                raw = self.read(stored) if whole is None else whole[at : at + stored.size]
                found[name] = raw if stored.shape is None else _view(raw)
        return found

    def put_parts(self, key: str, parts: Mapping[str, Part]) -> dict[str, Stored]:
        """A `Grid` or a `Stack` is computed as it is written, and is never in memory whole."""
        places: dict[str, Stored] = {}
        with self.draft(key, sum(map(_size, parts.values()))) as file:
            for name, part in parts.items():
                file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))  # keeps memory maps aligned
                offset = file.tell()
                if isinstance(part, Grid):
                    write_npy(file, part)
                elif isinstance(part, bytes):
                    file.write(part)
                else:
                    stack = part if isinstance(part, Stack) else Stack.of(part)
                    file.writelines(stack.npy_chunks())
                layout = () if isinstance(part, bytes) else (part.shape, part.dtype.name)
                places[name] = Stored(key, offset, file.seek(0, io.SEEK_END) - offset, *layout)
        return places

    def put_npy(self, key: str, path: Path) -> Stored:
        with path.open("rb") as file:
            shape, _, dtype = read_header(file)
        stored = Stored(key, 0, path.stat().st_size, shape, dtype.name)
        self.put_file(key, path)
        return stored


def _size(part: Part) -> int:
    return len(part) if isinstance(part, bytes) else math.prod(part.shape) * part.dtype.itemsize


def read_header(file: IO[bytes]) -> Header:
    """Of the `.npy` that starts here. The file is left at its entries."""
    length = file.read(2 if npy.read_magic(file) == (1, 0) else 4)
    return _parsed(length, file.read(int.from_bytes(length, "little")))


@lru_cache(256)  # NumPy compiles a header as Python, which takes longer than reading a small array
def _parsed(length: bytes, text: bytes) -> Header:
    read = npy.read_array_header_1_0 if len(length) == 2 else npy.read_array_header_2_0
    shape, is_fortran, dtype = read(io.BytesIO(length + text))
    return shape, "F" if is_fortran else "C", dtype


def _view(raw: bytes) -> Array:
    file = io.BytesIO(raw)
    shape, order, dtype = read_header(file)
    return np.frombuffer(raw, dtype, math.prod(shape), file.tell()).reshape(shape, order=order)
