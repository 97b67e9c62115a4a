"""A function of each sample, from one .npy file to another, with neither in memory whole."""

from collections.abc import Callable
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from minvol.arrays import Array

BLOCK_ENTRIES = 1 << 20


def map_samples(
    source: Path, target: IO[bytes], function: Callable[[Array], Array], by_rows: bool
) -> None:
    """`function` maps samples as columns to as many others. `by_rows` writes those as rows."""
    stored = np.load(source, mmap_mode="r")  # for its header: mapped pages would count as memory
    (d, n), size = stored.shape, stored.dtype.itemsize
    step = max(1, BLOCK_ENTRIES // d)

    def entries(first: int, count: int) -> Array:
        file.seek(stored.offset + first * size)
        return np.frombuffer(file.read(count * size), stored.dtype)

    with source.open("rb") as file:
        for start in range(0, n, step):
            count = min(step, n - start)
            if stored.flags.f_contiguous:
                samples = entries(start * d, count * d).reshape(count, d).T
            else:
                samples = np.stack([entries(row * n + start, count) for row in range(d)])
            mapped = function(samples)
            if not start:
                shape = (n, len(mapped)) if by_rows else (len(mapped), n)
                header = {"descr": mapped.dtype.str, "fortran_order": False, "shape": shape}
                npy.write_array_header_1_0(target, header)
                origin = target.tell()
            if by_rows:
                target.write(mapped.T.tobytes())
                continue
            for row, values in enumerate(mapped):
                target.seek(origin + (row * n + start) * mapped.itemsize)
                target.write(values.tobytes())
    target.flush()
