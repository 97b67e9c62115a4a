"""A function of X's samples, applied to a file a block at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid, Tile
from minvol_formats.selection import Selection
from minvol_formats.table import Replacement

Function = Callable[[Array], Array]  # from d x m samples to m columns


def answers(blocks: Iterable[Array], function: Function, frame: int | None) -> Iterator[Array]:
    """`function` of the joined blocks, in runs of columns.

    With a `frame`, a sample's answer depends on the frames that overlap it, so the function is
    given runs that start at a multiple of the frame and reach two frames past what is kept.
    """
    if not frame:
        yield from map(function, blocks)
        return
    held, lead, margin = np.empty((0, 0)), 0, 2 * frame
    for block in blocks:
        held = np.hstack([held, block]) if held.size else block
        if (stop := held.shape[1] // frame * frame - margin) > 4 * margin:
            yield function(held)[:, lead:stop]
            held, lead = held[:, stop - margin :], margin
    yield function(held)[:, lead:]


def mapped(selection: Selection, function: Function, frame: int | None = None) -> Grid:
    """`function(X)`, worked out afresh on each pass over it."""
    probe = _probe(selection, function, frame)

    def tiles() -> Iterator[Tile]:
        done, blocks = 0, (X for _, _, X in _blocks(selection) if X.size)
        for answer in answers(blocks, _checked(function, probe.dtype), frame):
            yield slice(done, done + answer.shape[1]), slice(0, len(probe)), answer.T
            done += answer.shape[1]

    return Grid((selection.kept.shape[1], len(probe)), probe.dtype, tiles, column_major=True)


def replaced(
    selection: Selection, function: Function, frame: int | None = None, history: str = ""
) -> Replacement:
    """The whole table with `function(X)` in the place of X. Single precision stays single."""
    channels, stored = ~selection.excluded, selection.whole.dtype
    precision = np.result_type(stored, np.float32) if stored.kind in "fc" else np.dtype(float)
    is_complex = np.iscomplexobj(_probe(selection, function, frame))
    dtype = np.result_type(precision, 1j if is_complex else 1.0)

    def blocks() -> Iterator[Array]:
        waiting: deque[tuple[Array, Array]] = deque()  # read, and not yet answered

        def feed() -> Iterator[Array]:
            for whole, present, X in _blocks(selection):
                waiting.append((whole, present))
                if X.size:
                    yield X

        ready = np.empty((0, 0))
        for answer in answers(feed(), _checked(function, dtype), frame):
            ready = np.hstack([ready, answer]) if ready.size else answer
            while waiting and (count := np.count_nonzero(waiting[0][1])) <= ready.shape[1]:
                whole, present = waiting.popleft()
                block, ready = ready[:, :count], ready[:, count:]
                if block.shape != whole.shape:
                    values, block = block, whole.astype(dtype)
                    block[np.ix_(channels, present)] = values
                yield block
        yield from (whole.astype(dtype) for whole, _ in waiting)  # dropped to their last sample

    by_rows = selection.layout == "rows"
    return Replacement(blocks, dtype, channels, ~selection.dropped, by_rows, history)


def _blocks(selection: Selection) -> Iterator[tuple[Array, Array, Array]]:
    """Runs of samples: with every channel, as a mask of those in X, and as X has them."""
    start = 0
    for whole in selection.whole.column_blocks():
        present = ~selection.dropped[start : start + whole.shape[1]]
        start += whole.shape[1]
        X = whole[~selection.excluded] if selection.excluded.any() else whole
        yield whole, present, X if present.all() else X[:, present]


def _probe(selection: Selection, function: Function, frame: int | None) -> Array:
    """An answer to go by, and any refusal before a byte is written."""
    return function(np.zeros((selection.kept.shape[0], frame or 1), selection.kept.dtype))


def _checked(function: Function, dtype: np.dtype[Any]) -> Function:
    def checked(samples: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.asarray(function(samples), dtype)
        if not np.isfinite(values).all():
            raise InputError("The samples are so large that the answer overflows. Check the units.")
        return values

    return checked
