"""The knots on which sources are counted, and on which functions of them are tabulated."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from minvol.arrays import Array
from minvol.kernels.tables import KNOTS_PER_OCTAVE, histograms, look_up

_UNIT_IN_DEVIATIONS = 6  # rounded down to a power of two, so 2.7 to 5.3 knots a deviation
_MOST_OCTAVES = 60


@dataclass(frozen=True, eq=False)
class Axis:
    """One axis for each of k sources: even up to its unit, and logarithmic beyond."""

    units: Array  # (k,)
    octaves: int
    is_complex: bool  # then the knots are moduli

    @classmethod
    def covering(cls, finest: Array, reach: Array | float, is_complex: bool) -> Self:
        """An axis that resolves a Gaussian of deviation `finest`, and goes out to `reach`."""
        wanted = np.maximum(_UNIT_IN_DEVIATIONS * finest, 2.0**-_MOST_OCTAVES * reach)
        units = 2.0 ** np.floor(np.log2(wanted))
        return cls(units, int(np.log2(1 + np.max(reach / units))) + 1, is_complex)

    @cached_property
    def knots(self) -> Array:
        """(k, knots)."""
        return np.asarray(self.units[:, None] * _unit_knots(self.octaves, self.is_complex))

    @cached_property
    def gaps(self) -> Array:
        """The distance from each knot to its neighbours."""
        return np.asarray(self.units[:, None] * _unit_gaps(self.octaves, self.is_complex))

    def count(self, R: Array) -> Array:
        """The histogram of each row of R, on the knots."""
        return histograms(R, self.units, self.knots.shape[1])

    def function(self, values: Array, dtype: np.dtype[Any]) -> "Table":
        """The function with these values at the knots. If complex, it keeps a sample's phase."""
        if self.is_complex:
            values = values / np.maximum(self.knots, 1e-300)
            values[:, 0] = values[:, 1]
        return Table(self.units, values.astype(np.finfo(dtype).dtype))

    def interpolate(self, values: Array, R: Array) -> Array:
        """The real function with these values at the knots, at R."""
        if not self.is_complex:
            return self.function(values, R.dtype)(R)
        return Table(self.units, np.hstack([values[:, :0:-1], values]))(np.abs(R))


@dataclass(frozen=True, eq=False)
class Table:
    """A function of each of k sources."""

    units: Array
    values: Array

    def __call__(self, R: Array) -> Array:
        """f(R), for a C-ordered R of shape (k, m)."""
        return self.plus(R, R, np.zeros(len(R)))

    def plus(self, R: Array, M: Array, shares: Array) -> Array:
        """f(R) + shares * M, with one share for each row."""
        return look_up(R, self.units, self.values, M, shares.astype(self.values.dtype))


@cache
def _unit_knots(octaves: int, is_complex: bool) -> Array:
    octave, step = np.divmod(np.arange(octaves * KNOTS_PER_OCTAVE + 1), KNOTS_PER_OCTAVE)
    knots = 2.0**octave * (1 + step / KNOTS_PER_OCTAVE) - 1
    return knots if is_complex else np.concatenate([-knots[:0:-1], knots])


@cache
def _unit_gaps(octaves: int, is_complex: bool) -> Array:
    return np.asarray(np.gradient(_unit_knots(octaves, is_complex)))
