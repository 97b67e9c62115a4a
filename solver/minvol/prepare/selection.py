"""X without some of its samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.prepare.columns import ArrayColumns, Columns


@dataclass(frozen=True, eq=False)
class Selection(Columns):
    """The samples of X that are not left out, joined."""

    X: Columns
    left_out: Array  # sorted sample numbers

    @property
    def shape(self) -> tuple[int, int]:
        return self.X.shape[0], self.X.shape[1] - len(self.left_out)

    def read(self, at: slice | Array) -> Array:
        wanted = self.numbers(at)
        if not len(wanted) or wanted[-1] - wanted[0] >= 2 * len(wanted):
            return self.X.read(wanted)
        block = self.X.read(slice(wanted[0], wanted[-1] + 1))
        return block if block.shape[1] == len(wanted) else block.take(wanted - wanted[0], axis=1)

    def stored(self) -> Array:
        return self._probe

    def numbers(self, at: slice | Array) -> Array:
        """The numbers that these samples have in X."""
        wanted = np.arange(*at.indices(self.shape[1])) if isinstance(at, slice) else at
        return np.asarray(wanted + np.searchsorted(self._kept_before, wanted, side="right"))

    def renumbered(self, breaks: Sequence[int]) -> Array:
        """These breaks of X as breaks between the samples that are kept."""
        places = np.unique(np.array(breaks, int) - np.searchsorted(self.left_out, breaks))
        return np.asarray(places[(places > 0) & (places < self.shape[1])])

    @cached_property
    def _kept_before(self) -> Array:
        return self.left_out - np.arange(len(self.left_out))

    @cached_property
    def _probe(self) -> Array:
        is_recorded = isinstance(self.X, ArrayColumns)  # if so, junk must not hide its rounding
        return self.spaced().astype(self.X.dtype) if is_recorded else self.X.stored()
