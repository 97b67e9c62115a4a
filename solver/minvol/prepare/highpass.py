"""A high-pass filter with no delay, for an X of any length."""

from collections.abc import Callable

import numpy as np

from minvol.arrays import Array
from minvol.kernels.recursion import by_samples, highpass
from minvol.prepare.chunks import Chunked
from minvol.prepare.columns import Columns

_PADDING = 15  # samples mirrored at each end, as in SciPy's `sosfiltfilt`


class Highpassed(Chunked):
    """X through a Butterworth filter of order 4, forwards and then backwards: `sosfiltfilt`.

    The filter's state is noted where it enters each chunk from either side, so that any chunk can
    be computed again by itself. That takes two passes, during which `pulse` is called.
    """

    def __init__(self, X: Columns, cutoff: float, rate: float, pulse: Callable[[], object]) -> None:
        n = X.shape[1]
        super().__init__(X, n)
        self._sections = _butterworth(cutoff / rate)
        first, padding = X.read(slice(1)), min(_PADDING, n - 1)
        # Taking away a level first leaves a flat channel exactly 0.
        self._level, self._type = first.view(float).ravel(), first.dtype
        head, tail = self._given(slice(padding + 1)), self._given(slice(n - padding - 1, n))
        self._forwards: dict[int, Array] = {}
        self._backwards: dict[int, Array] = {}

        state = self._filter(-head[:0:-1])
        for chunk in self.chunks:
            pulse()
            self._forwards[chunk.start] = state
            state = self._filter(self._given(chunk), state)
        self._filter(beyond := 2 * tail[-1] - tail[-2::-1], state)
        state = self._filter(beyond, is_backwards=True)
        for chunk in self.chunks[:0:-1]:
            pulse()
            self._backwards[chunk.start] = state
            _, state = self._both_ways(chunk)
        self._backwards[0] = state

    def compute(self, start: int, stop: int) -> Array:
        return self._both_ways(slice(start, stop))[0].view(self._type).T

    def _both_ways(self, chunk: slice) -> tuple[Array, Array]:
        self._filter(samples := self._given(chunk), self._forwards[chunk.start])
        return samples, self._filter(samples, self._backwards[chunk.start], is_backwards=True)

    def _given(self, at: slice) -> Array:
        """Samples as rows. A complex channel is two real ones, side by side."""
        block = self.X.read(at)
        if block.dtype.kind == "c":
            return np.asarray(block.T.copy().view(float) - self._level)
        return by_samples(block, self._level)

    def _filter(
        self, samples: Array, state: Array | None = None, is_backwards: bool = False
    ) -> Array:
        """In place. Returns the state after them. With no state, the first has always held."""
        if state is None:
            held = self._sections[0, 0] * samples[-1 if is_backwards else 0]
            state = np.outer([-1, 1, 0, 0], held)
        highpass(samples, self._sections, state := state.copy(), is_backwards)
        return state


def _butterworth(cutoff: float) -> Array:
    """The kernel's two sections, by the bilinear transform. `cutoff` is in cycles a sample."""
    warped = np.tan(np.pi * cutoff)
    damping = 2 * warped * np.cos([np.pi / 8, 3 * np.pi / 8])
    gain = 1 / (1 + damping + warped**2)
    return np.column_stack([gain, 2 * (warped**2 - 1) * gain, (1 - damping + warped**2) * gain])
