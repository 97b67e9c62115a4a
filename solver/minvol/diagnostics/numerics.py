"""Small array helpers that the checks share."""

import numpy as np

from minvol.arrays import Array

TINY = 1e-150  # a floor for divisors whose square is still a normal number


def apply(matrices: Array, vectors: Array) -> Array:
    """Each matrix of a stack times its own vector."""
    return np.asarray((matrices @ vectors[:, :, None])[:, :, 0])


def lengths(M: Array, axis: int) -> Array:
    """Euclidean lengths, kept above 0 so that they can divide."""
    M = np.moveaxis(M, axis, -1)
    parts = (M.real, M.imag) if np.iscomplexobj(M) else (M,)
    power = sum(np.einsum("...i,...i->...", part, part) for part in parts)
    return np.asarray(np.maximum(np.sqrt(power), TINY))


def gaussian(rng: np.random.Generator, shape: tuple[int, ...], like: Array) -> Array:
    """Standard normal entries in the field of `like`."""
    real = rng.standard_normal(shape)
    return real + 1j * rng.standard_normal(shape) if np.iscomplexobj(like) else real


def spread(indices: Array, count: int) -> Array:
    """At most `count` of the indices, evenly spaced."""
    if len(indices) <= count:
        return indices
    return np.asarray(indices[np.arange(count) * len(indices) // count])


def gather(samples: Array, chosen: list[Array], without: Array) -> Array:
    """For each row in `without`, its chosen samples less that row: rows x samples x (k - 1).

    `samples` is k x n. Shorter lists are padded with zero samples.
    """
    k = len(samples)
    stack = np.zeros((len(chosen), max(k - 1, *map(len, chosen)), k - 1), samples.dtype)
    for block, indices, j in zip(stack, chosen, without, strict=True):
        taken = samples.take(indices, axis=1).T
        block[: len(indices), :j] = taken[:, :j]
        block[: len(indices), j:] = taken[:, j + 1 :]
    return stack
