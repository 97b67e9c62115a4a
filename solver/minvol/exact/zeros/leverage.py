"""The leverage test: do a row's zeros determine it, and still with any one of them removed?

Any k - 1 samples can be made the zeros of a row, so counting them is not enough.
"""

from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, inverse_choleskys, squared_norms

_SINGULAR_FROM = 1e13  # a bound on the condition number of the samples' Gram matrix


class Pins(NamedTuple):
    """An entry for each row."""

    passed: Array
    gains: Array  # how much the row magnifies noise in the samples
    bases: Array  # (rows, m, k): the samples in orthonormal coordinates
    doubts: Array  # the share of a leverage that rounding could hide


def pin(samples: Array, normals: Array, limit: float, resolution: float) -> Pins:
    """A row passes if its samples span the plane normal to it, with every leverage below `limit`.

    `samples` is (rows, m, k), of vectors that are 0 or of length 1, each accurate to `resolution`.
    `normals` is (rows, k), of length 1, with `samples[j] @ normals[j] = 0`.
    """
    grams = adjoint(samples) @ samples
    grams += normals[:, :, None] * normals.conj()[:, None, :]
    roots, is_definite = inverse_choleskys(grams)
    spreads = squared_norms(roots)  # the trace of the inverse, to which the normal adds 1
    conditions = spreads * np.sqrt(squared_norms(grams))
    bases, doubts = samples @ adjoint(roots), resolution**2 * conditions
    leverages = np.vecdot(bases, bases).real.max(axis=1, initial=0)
    passed = is_definite & (conditions < _SINGULAR_FROM) & (leverages < limit - doubts)
    return Pins(passed, np.sqrt(np.maximum(spreads - 1, 0)), bases, doubts)
