"""In spectra and counts a sample may be bright or dark. Only its shape can be at fault."""

from collections.abc import Callable

import numpy as np

from minvol.arrays import Array
from minvol.prepare.columns import Columns
from minvol.prepare.signs import is_nonnegative, reaches_zero

_COMPARED = 1000  # samples
_ODD = 2  # times the distance from which nine in ten are nearer to another


def odd_shapes(X: Columns, suspects: Array) -> Callable[[Array], Array]:
    """Of sample numbers, picks those that are neither all 0 nor shaped like a good sample.

    For X of any other kind, it picks them all.
    """
    good = np.setdiff1d(np.arange(0, X.shape[1], X.shape[1] // _COMPARED + 1), suspects)
    if len(good) < 20 or not (is_nonnegative(probe := X.read(good)) and reaches_zero(probe)):
        return lambda numbers: numbers
    probe /= (size := np.abs(probe).max())
    lengths = np.linalg.norm(probe, axis=0)
    middle = np.median(lengths[lengths > 0])
    shapes = probe[:, lengths >= middle] / lengths[lengths >= middle]
    alike = shapes.T @ shapes - 2 * np.eye(shapes.shape[1])
    least = 1 - _ODD**2 * (1 - np.quantile(alike.max(axis=0), 0.1))

    def is_odd(numbers: Array) -> Array:
        samples = X.read(numbers) / size
        length = np.linalg.norm(samples, axis=0)
        return np.asarray((shapes.T @ samples).max(axis=0) < least * length)

    def odd(numbers: Array) -> Array:
        blocks = np.array_split(numbers, len(numbers) // _COMPARED + 1)
        return np.concatenate([block[is_odd(block)] for block in blocks])

    return odd
