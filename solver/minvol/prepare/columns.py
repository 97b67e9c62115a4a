"""The samples of X as a fit reads them: a few at a time, wherever they are kept."""

import mmap
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from minvol.arrays import Array

_PROBE_SAMPLES = 256
_RESIDENT_BYTES = 1 << 25
_RESIDENT_STRETCHES = 2  # of that size


class Columns(ABC):
    """A d x n matrix that is read in blocks of samples, and never as a whole.

    A selection, a filtered copy or a transform of X is a subclass that wraps other `Columns`.
    Threads read at the same time, so `read` must not change any state.
    """

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """(d, n)."""

    @abstractmethod
    def read(self, at: slice | Array) -> Array:
        """These samples as a new C-ordered array of float64 or complex128.

        `at` is a slice, perhaps with a step, or an ascending array of indices.
        """

    @abstractmethod
    def stored(self) -> Array:
        """A few hundred samples as they were recorded, whose type and digits show the rounding.

        A filter or a transform hides those, so it returns its source's.
        """

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that X was recorded in."""
        return self.stored().dtype

    def spaced(self, count: int = _PROBE_SAMPLES) -> Array:
        """At most `count` evenly spaced samples."""
        return self.read(slice(None, None, -(-self.shape[1] // count)))


@dataclass(frozen=True, eq=False)
class ArrayColumns(Columns):
    """An array of any numeric type and order, in memory or mapped from a file.

    The pages of a large read-only map are let go as they are passed, or the whole file would come
    to count as this process's memory.
    """

    X: Array

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1]

    def read(self, at: slice | Array) -> Array:
        return self._copy(at, complex if self.X.dtype.kind == "c" else float)

    def stored(self) -> Array:
        return self._probe

    @cached_property
    def _probe(self) -> Array:
        return self._copy(slice(None, None, -(-self.X.shape[1] // _PROBE_SAMPLES)), self.X.dtype)

    @cached_property
    def _map(self) -> mmap.mmap | None:
        owner: object = self.X
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            return owner if len(owner) > _RESIDENT_BYTES and memoryview(owner).readonly else None
        return None

    @cached_property
    def _touched(self) -> set[int]:
        """The stretches read since pages were last let go. A race only moves that moment."""
        return set()

    def _copy(self, at: slice | Array, dtype: DTypeLike) -> Array:
        if self._map is None and self.X.flags.c_contiguous and not isinstance(at, slice):
            return np.asarray(self.X.take(at, axis=1), dtype)  # indexing would transpose twice
        if self._map is None:
            return np.array(self.X[:, at], dtype, order="C")
        d, n = self.shape
        wanted = np.arange(*at.indices(n)) if isinstance(at, slice) else at
        stretch = max(1, _RESIDENT_BYTES // (d * self.X.itemsize))
        samples, start = np.empty((d, len(wanted)), dtype), 0
        for part in np.split(wanted, np.flatnonzero(np.diff(wanted // stretch)) + 1):
            is_run = len(part) > 0 and bool(np.all(np.diff(part) == 1))
            values = self.X[:, part[0] : part[-1] + 1] if is_run else self.X[:, part]
            samples[:, start : start + len(part)], start = values, start + len(part)
            self._touched.update((part[:1] // stretch).tolist())
            if len(self._touched) > _RESIDENT_STRETCHES:
                self._touched.clear()
                self._map.madvise(mmap.MADV_DONTNEED)
        return samples
