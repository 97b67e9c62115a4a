"""An operation on X's samples, applied to a file a block at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.grid import Grid, Tile
from minvol_formats.selection import Selection
from minvol_formats.table import Replacement


@dataclass(frozen=True)
class Operation:
    """`run` maps the runs of X's samples, each d x m, to runs of as many columns in all."""

    run: Callable[[Iterable[Array]], Iterable[Array]]
    is_complex: bool = False  # even where X is real


def mapped(selection: Selection, operation: Operation, rows: int) -> Grid:
    """The answer, worked out afresh on each pass over it."""
    dtype = np.result_type(selection.kept.dtype, complex if operation.is_complex else float)

    def tiles() -> Iterator[Tile]:
        done, blocks = 0, (X for _, _, X in _blocks(selection) if X.size)
        for answer in _checked(operation.run(blocks), dtype):
            yield slice(done, done + answer.shape[1]), slice(0, rows), answer.T
            done += answer.shape[1]

    return Grid((selection.kept.shape[1], rows), dtype, tiles, column_major=True)


def replaced(selection: Selection, operation: Operation, history: str = "") -> Replacement:
    """The whole table with the answer in the place of X. Single precision stays single."""
    channels, stored = ~selection.excluded, selection.whole.dtype
    precision = np.result_type(stored, np.float32) if stored.kind in "fc" else np.dtype(float)
    dtype = np.result_type(precision, 1j if operation.is_complex else 1.0)

    def blocks() -> Iterator[Array]:
        waiting: deque[tuple[Array, Array]] = deque()  # read, and not yet answered

        def feed() -> Iterator[Array]:
            for whole, present, X in _blocks(selection):
                waiting.append((whole, present))
                if X.size:
                    yield X

        ready: list[Array] = []
        width = 0
        for answer in _checked(operation.run(feed()), dtype):
            ready.append(answer)
            width += answer.shape[1]
            while waiting and (count := int(np.count_nonzero(waiting[0][1]))) <= width:
                whole, present = waiting.popleft()
                joined = np.hstack(ready) if ready[1:] else ready[0]
                block, ready, width = joined[:, :count], [joined[:, count:]], width - count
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


def _checked(answers: Iterable[Array], dtype: np.dtype[Any]) -> Iterator[Array]:
    rest = iter(answers)
    while True:
        with np.errstate(all="ignore"):
            if (answer := next(rest, None)) is None:
                return
            values = np.asarray(answer, dtype)
        if not np.isfinite(values).all():
            raise InputError("The samples are so large that the answer overflows. Check the units.")
        yield values
