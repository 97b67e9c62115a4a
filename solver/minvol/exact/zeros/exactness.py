"""Which rows are exactly sparse: those with more zeros than chance or fitting could give.

This decides what the solver keeps. The verdict applies the same tests more strictly.
"""

from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.exact.zeros.chance import beats_chance, log_hyperplanes
from minvol.exact.zeros.leverage import pin
from minvol.exact.zeros.repeats import find_repeats
from minvol.kernels.linalg import gaussian, middle, single, squared, unit_rows
from minvol.prepare.subsample import Subsample
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.threads import BlockPool

_COARSEST = 1e-3  # of a row's mean modulus. Above this, rounding is treated as noise
_NEAR = 4.0
_FAIR = 0.3
_MOST_LEVERAGE = 1 - 1e-7
_RESOLUTION = 1e-6


class ExactnessTest:
    """Tests rows of a W that applies to one subsample."""

    def __init__(self, subsample: Subsample, zero: ZeroLevel, pool: BlockPool) -> None:
        self.subsample, self._zero, self._pool = subsample, zero, pool
        self._size = middle(subsample.sizes)

    def floors(self, W: Array) -> Array:
        """The level at which a typical entry of each row, scaled to unit length, is zero."""
        gains = self._gains(unit_rows(W)) * self._size
        coarse = self._zero.tolerances[-1] * gains
        return np.where(coarse < _COARSEST, coarse, self._zero.tolerances[0] * gains)

    def tolerances(self, W: Array, rows: Array, shortcut: bool = False) -> Array:
        """For each of `rows` that is exact, the tolerance of its zero level; 0 for every other row.

        Leverages cost k^3 a row. With `shortcut`, for a W whose other rows are all exact, rows
        with zeros to spare skip them. Beside rough rows, a mixture of two sources would pass it.
        """
        if not len(rows):
            return np.zeros(len(W))
        tolerances, zeros = self.zeros(W, rows)
        passed = np.flatnonzero(tolerances)
        doubtful = np.ones(len(passed), bool)
        if shortcut and len(passed) == len(rows):
            doubtful = ~self._have_plenty(unit_rows(W), passed, zeros)
        for group in (doubtful, ~doubtful):
            for j, is_zero in zip(passed[group], zeros[group], strict=True):
                tolerances[j] *= self._pins_down(W[j], is_zero)
            if tolerances[rows].all():  # the shortcut leans on every other row
                break
        return tolerances

    def zeros(self, W: Array, rows: Array, finest: float = 0.0) -> tuple[Array, Array]:
        """The tolerances of the rows with too many zeros for chance, and where those zeros are."""
        evidence, gains = self._evidence, self._gains(W[rows])
        subsample, chosen, moduli = self.subsample, W[rows], np.empty((len(rows), len(evidence)))
        self._pool.over_columns(
            lambda at: np.divide(
                np.abs(chosen @ subsample.Z[:, at]), subsample.sizes[at], out=moduli[:, at]
            ),
            subsample.Z.shape,
        )
        if not evidence.all():
            moduli = moduli[:, evidence]
        means = moduli.mean(axis=1)
        tolerances, zeros = np.zeros(len(W)), np.zeros(moduli.shape, bool)
        log_tries = log_hyperplanes(moduli.shape[1], len(W) - 1) / 2  # no search sees them all
        for tolerance in self._zero.tolerances:
            if tolerances[rows].all():
                break
            levels = np.maximum(tolerance * gains, finest * means)
            inside = moduli <= levels[:, None]
            counts = np.count_nonzero(inside, axis=1)
            near = np.count_nonzero(moduli <= _NEAR * levels[:, None], axis=1) - counts
            chance = np.maximum(near, moduli.shape[1] * levels / means)
            if subsample.whitening.channels.rounding.is_coarse:
                # Any mixture of whole numbers has zeros, about as many as it has of the next value.
                sizes = (subsample.sizes / subsample.shrink)[evidence]
                values = np.where(inside, np.inf, moduli * sizes)
                chance = np.maximum(chance, np.sum(values < 1.001 * values.min(1)[:, None], axis=1))
            fresh = (
                (tolerances[rows] == 0) & (levels < _COARSEST * means) & (near <= 2 + counts / 50)
            )
            fresh &= beats_chance(counts - (len(W) - 1), chance, log_tries)
            tolerances[rows[fresh]], zeros[fresh] = (levels / gains)[fresh], inside[fresh]
        return tolerances, zeros[tolerances[rows] > 0]

    def _gains(self, rows: Array) -> Array:
        return self.subsample.whitening.gains(rows @ self.subsample.basis)

    @cached_property
    def _evidence(self) -> Array:
        """The samples that count: no repeats, and a direction only as often as it stands out."""
        Z = self.subsample.Z
        probes = np.abs(gaussian(np.random.default_rng(0), (2, len(Z)), Z) @ Z)
        norms, evidence = probes.sum(axis=0), np.ones(Z.shape[1], bool)
        tolerance = min(1e-6, 100 * self._zero.tolerances[-1])
        if found := find_repeats(
            np.arctan2(*probes)[None], norms / self.subsample.shrink, tolerance
        ):
            # An answer has k directions that are meant to recur, so those do not set what is usual.
            others = np.sort(found.sizes)[: -len(Z)]
            usual = int(others[(len(others) - 1) // 2]) if len(others) else 1
            evidence[:] = False
            evidence[found.originals[found.places % usual == 0]] = True
        return evidence

    def _have_plenty(self, W: Array, passed: Array, zeros: Array) -> Array:
        """Whether every other row has a fair share of its energy, on several samples, at the zeros.

        A row that holds a trace of a second source has no zeros where that source is active.
        """
        columns = np.flatnonzero(self._evidence)[: 20 * len(W) + 500]
        marks = zeros[:, : len(columns)].astype(np.float32)
        energy = squared(single(W) @ self.subsample.single[:, columns])
        totals = np.maximum(energy.sum(axis=1), len(columns) / 2)  # these may miss a rare source
        zero_counts = marks.sum(axis=1, keepdims=True)
        is_fair = marks @ energy.T > _FAIR * totals * zero_counts / len(columns)
        is_fair &= marks @ (1e-4 * totals / len(columns) < energy.T).astype(np.float32) >= 4
        is_fair[np.arange(len(passed)), passed] = True
        return np.asarray(is_fair.all(axis=1) & (zero_counts[:, 0] >= 4 * len(W)))

    def _pins_down(self, row: Array, is_zero: Array) -> bool:
        where = np.flatnonzero(self._evidence)[is_zero]
        # More samples only lower a leverage, so a few that pass settle it.
        few = where[:: max(1, len(where) // (4 * len(row)))]
        for chosen in (few, where)[: 1 + (len(few) < len(where))]:
            samples = unit_rows(self.subsample.Z.T[chosen])[None]
            if pin(samples, unit_rows(row[None]), _MOST_LEVERAGE, _RESOLUTION).passed[0]:
                return True
        return False
