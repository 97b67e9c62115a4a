"""Which rows of S are pinned down by their zeros.

Any k - 1 samples can be made the zeros of a row, so a row passes only if its zeros span k - 1
dimensions and still do with any one of them removed. If the nonzeros of the true S are in general
position, every minimal dependent set of samples spans a coordinate subspace, so only true rows
pass. `samples`, `ties`, `changes` and `general_position` guard that "if".
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.exact.changes import confined_rows
from minvol.diagnostics.exact.general_position import (
    could_be_on_off,
    has_stray_hyperplanes,
    independent_stride,
    is_sum_of_others,
)
from minvol.diagnostics.exact.pinning import pinning_errors
from minvol.diagnostics.exact.ties import have_ties
from minvol.diagnostics.samples import fresh_samples
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.totals import Totals
from minvol.exact.zeros.chance import beats_chance, log_hyperplanes
from minvol.progress import ProgressScope
from minvol.runtime.threads import one_blas_thread

_SEARCHED = 9.0  # a solve tries about e^9 hyperplanes for zeros as fine as float64's
_FINE = 1e-8
_ROUGHEST = 1e-3  # the largest error of a row that still counts as pinned
_FIRM = 0.5  # with every leverage below this, any two zeros can be spared


@dataclass(frozen=True)
class Exactness:
    errors: Array  # what rounding leaves in each pinned row, relative to its size; else infinity
    tied: Array  # the zeros would pin it, but a mixture of rows has or could have such zeros too
    confined: Array  # to a part of the data, while another dictionary fits the rest

    @classmethod
    def none(cls, k: int) -> "Exactness":
        return cls(np.full(k, np.inf), np.zeros(k, bool), np.zeros(k, bool))

    @property
    def pinned(self) -> Array:
        return self.errors < _ROUGHEST

    @property
    def error(self) -> float:
        """That of the pinned rows together."""
        return float(np.linalg.norm(self.errors[self.pinned]))


@one_blas_thread()  # its matrices are small, and SciPy has a BLAS of its own
def check_exactness(
    solved: Solved, totals: Totals, most: int, rng: np.random.Generator, progress: ProgressScope
) -> Exactness:
    """Test the rows on about `most` samples. What those pin down, all the samples do too."""
    (k, n), precision, has_offset = solved.S.shape, solved.precision, solved.has_offset
    coarsest = float(precision.max())
    if totals.zeros.max() < k or progress.report(0):
        return Exactness.none(k)
    _, S, has_zero = fresh_samples(solved.S, totals.draw(most, rng), coarsest, rng)
    sums = np.flatnonzero(is_sum_of_others(S, coarsest, rng))
    if has_offset:  # the offset is one more row, of ones, and b itself is one more sample
        S = np.pad(S, ((0, 1), (0, int(has_zero))))
        S[k] = 1
    candidates = np.flatnonzero(_beat_chance(S[:k], len(S) - 1, precision))
    if not len(candidates):
        return Exactness.none(k)
    errors = pinning_errors(S, candidates, precision, 1, progress.part(0, 0.5))
    found = np.isfinite(errors)
    tied = have_ties(S[:k], found, precision, has_offset, progress.part(0.5, 0.7))
    tied |= found & could_be_on_off(S[:k], 1 - totals.zeros / n, n)
    confined = confined_rows(
        S[:k], found & ~tied, coarsest, solved.estimator, rng, progress.part(0.7, 0.8)
    )
    errors[tied | confined] = np.inf
    passed = np.flatnonzero(np.isfinite(errors))
    if len(passed):
        stride = independent_stride(S, coarsest, rng, progress)
        # A row with few zeros to spare could be a coincidence among discrete samples. That can be
        # ruled out only when all rows are known, and with them the dependences to be expected.
        if stride > 1 or len(passed) < k or len(sums) or has_stray_hyperplanes(S, coarsest, rng):
            S = np.delete(S, sums, axis=1)[:, ::stride]
            errors = pinning_errors(S, passed, precision, _FIRM, progress.part(0.8, 1))
    return Exactness.none(k) if progress.report(1) else Exactness(errors, tied, confined)


def _beat_chance(S: Array, free: int, precision: Array) -> Array:
    """Whether each row has more zeros than `free` parameters and small entries could give it."""
    m, moduli = S.shape[1], np.abs(S)
    zeros, levels = (moduli == 0).sum(axis=1), precision * moduli.sum(axis=1) / max(m, 1)
    # Entries just above the level show how many fell below it by chance.
    near = ((moduli <= 5 * levels[:, None]).sum(axis=1) - zeros - 1) / 4
    hyperplanes = log_hyperplanes(m, free)
    tries = np.where(precision < _FINE, min(hyperplanes, _SEARCHED), hyperplanes)
    return np.asarray(
        beats_chance(zeros - free, np.maximum(near, m * precision), tries) & (zeros < m)
    )
