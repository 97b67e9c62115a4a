"""A file's array of three axes, an image or trials, as a table; and the wavelengths beside it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from minvol.arrays import Array
from minvol.containers import unpack
from minvol_formats.grid import Grid
from minvol_formats.recording import Recording
from minvol_formats.table import Replacement, Table, Task, matrix_shape
from minvol_formats.variables import Variable


def cube_table(
    shape: tuple[int, ...],
    task: Task,
    load: Callable[[], Array],
    save: Callable[[Array, Path], object] | None = None,
) -> Table:
    """The array is held whole, so it is checked against the limits before it is loaded."""
    matrix_shape((shape[0], prod(shape[1:])), task)
    task.limits.check("unpacked_bytes", 8 * prod(shape), "Send fewer pixels or trials.")
    axis = task.options().channel_axis
    if axis is None and task.channels and shape.count(task.channels.count) == 1:
        axis = shape.index(task.channels.count)
    given = unpack(load(), channel_axis=axis)
    about = Recording(breaks=given.options.get("breaks") or ())
    if given.image_shape:
        about = Recording(image_shape=given.image_shape, channel_axis=axis and 2)

    def write(new: Replacement, target: Path) -> Sequence[str]:
        assert save
        save(given.as_channels(new.grid.load()), target)
        return ()

    return Table(Grid.of(given.matrix), write if save else None, layout="columns", about=about)


def with_wavelengths(
    table: Table, variables: Iterable[Variable], load: Callable[[Variable], Array]
) -> Table:
    """A vector of wavelengths beside the array names the rows or columns that it is as long as."""
    for variable in variables:
        if variable.is_spectral_axis and prod(variable.shape) in table.grid.shape:
            names = tuple(f"{value:.7g}" for value in np.ravel(load(variable)).tolist())
            rows, columns = (names if size == len(names) else None for size in table.grid.shape)
            return replace(table, row_names=rows, column_names=columns)
    return table
