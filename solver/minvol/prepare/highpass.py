"""A high-pass filter with no delay, for an X of any length."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from minvol.arrays import Array
from minvol.kernels.recursion import by_samples, highpass
from minvol.prepare.chunks import Chunked
from minvol.prepare.columns import Columns
from minvol.prepare.stretches import stretches

_PADDING = 15  # samples mirrored at each end, as in SciPy's `sosfiltfilt`


class Highpassed(Chunked):
    """Each stretch of X through a Butterworth filter of order 4, both ways: `sosfiltfilt`.

    `cutoff` is in cycles a sample. The filter's state is noted where it enters each piece of a
    chunk from either side, so that any chunk can be computed again by itself. That takes two
    passes, during which `pulse` is called.
    """

    def __init__(
        self, X: Columns, cutoff: float, breaks: Array, pulse: Callable[[], object]
    ) -> None:
        super().__init__(X, n := X.shape[1])
        self._sections, self._type = _butterworth(cutoff), X.read(slice(1)).dtype
        self._edges = np.union1d([*breaks, n], [chunk.start for chunk in self.chunks])
        self._levels: dict[int, Array] = {}
        self._forwards: dict[int, Array] = {}
        self._backwards: dict[int, Array] = {}
        for start, stop in stretches(breaks, n):
            self._note_states(start, stop, pulse)

    def compute(self, start: int, stop: int) -> Array:
        parts = [self._both_ways(piece)[0] for piece in self._pieces(start, stop)]
        return (np.vstack(parts) if len(parts) > 1 else parts[0]).view(self._type).T

    def _note_states(self, start: int, stop: int, pulse: Callable[[], object]) -> None:
        # Taking away a level first leaves a flat channel exactly 0.
        level = self.X.read(slice(start, start + 1)).view(float).ravel()
        ends, pieces = min(_PADDING + 1, stop - start), self._pieces(start, stop)
        head, tail = (self._given(slice(at, at + ends), level) for at in (start, stop - ends))
        state = self._filter(-head[:0:-1])
        for piece in pieces:
            pulse()
            self._levels[piece.start], self._forwards[piece.start] = level, state
            state = self._filter(self._given(piece, level), state)
        self._filter(beyond := 2 * tail[-1] - tail[-2::-1], state)
        state = self._filter(beyond, is_backwards=True)
        for piece in pieces[:0:-1]:
            pulse()
            self._backwards[piece.start] = state
            _, state = self._both_ways(piece)
        self._backwards[start] = state

    def _pieces(self, start: int, stop: int) -> list[slice]:
        first, last = np.searchsorted(self._edges, [start, stop])
        return [slice(*ends) for ends in pairwise(self._edges[first : last + 1].tolist())]

    def _both_ways(self, piece: slice) -> tuple[Array, Array]:
        samples = self._given(piece, self._levels[piece.start])
        self._filter(samples, self._forwards[piece.start])
        return samples, self._filter(samples, self._backwards[piece.start], is_backwards=True)

    def _given(self, at: slice, level: Array) -> Array:
        """Samples as rows. A complex channel is two real ones, side by side."""
        block = self.X.read(at)
        if block.dtype.kind == "c":
            return np.asarray(block.T.copy().view(float) - level)
        return by_samples(block, level)

    def _filter(
        self, samples: Array, state: Array | None = None, is_backwards: bool = False
    ) -> Array:
        """In place. Returns the state after them. With no state, the first has always held."""
        if state is None:
            held = (samples[-1:] if is_backwards else samples[:1]).sum(axis=0)
            state = np.outer([-1, 1, 0, 0], self._sections[0, 0] * held)
        highpass(samples, self._sections, state := state.copy(), is_backwards)
        return state


def _butterworth(cutoff: float) -> Array:
    """The kernel's two sections, by the bilinear transform. `cutoff` is in cycles a sample."""
    warped = np.tan(np.pi * cutoff)
    damping = 2 * warped * np.cos([np.pi / 8, 3 * np.pi / 8])
    gain = 1 / (1 + damping + warped**2)
    return np.column_stack([gain, 2 * (warped**2 - 1) * gain, (1 - damping + warped**2) * gain])
