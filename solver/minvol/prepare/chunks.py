"""Columns that are computed from others, a chunk of neighbouring samples at a time."""

from abc import abstractmethod
from functools import lru_cache

import numpy as np

from minvol.arrays import Array
from minvol.prepare.columns import Columns

_WHOLE_ENTRIES = 1 << 23  # up to 64 MB is computed once and kept
_CHUNK_ENTRIES = 1 << 17
_KEPT_ENTRIES = 1 << 22  # room for the chunks that some dozens of threads are reading
_MOST_CHUNKS = 4096  # so that what is kept for each does not grow with n


class Chunked(Columns):
    """A subclass says how to compute samples `start` to `stop`, which are multiples of `step`."""

    def __init__(self, X: Columns, n: int, step: int = 1) -> None:
        d = X.shape[0]
        width = n if d * n <= _WHOLE_ENTRIES else max(_CHUNK_ENTRIES // d, n // _MOST_CHUNKS)
        self.X, self._n, self._width = X, n, step * -(-max(width, 1) // step)
        self._chunk = lru_cache(max(4, _KEPT_ENTRIES // (d * self._width)))(self._compute_chunk)

    @abstractmethod
    def compute(self, start: int, stop: int) -> Array:
        """One chunk, (d, stop - start). The last one stops at n."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self._n

    @property
    def chunks(self) -> list[slice]:
        return [slice(at, min(at + self._width, self._n)) for at in range(0, self._n, self._width)]

    def read(self, at: slice | Array) -> Array:
        wanted = np.arange(*at.indices(self._n)) if isinstance(at, slice) else at
        samples = np.empty((self.shape[0], len(wanted)), np.result_type(self.dtype, float))
        starts = np.flatnonzero(np.diff(wanted // self._width, prepend=-1))
        for start, stop in zip(starts, [*starts[1:], len(wanted)], strict=False):
            number, first = divmod(int(wanted[start]), self._width)
            within = wanted[start:stop] - number * self._width
            is_run = isinstance(at, slice) and at.step in (None, 1)
            picked = slice(first, first + len(within)) if is_run else within
            samples[:, start:stop] = self._chunk(number)[:, picked]
        return samples

    def stored(self) -> Array:
        return self.X.stored()

    def _compute_chunk(self, number: int) -> Array:
        return self.compute(number * self._width, min((number + 1) * self._width, self._n))
