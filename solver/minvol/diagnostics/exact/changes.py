"""Does the dictionary change within the data?

A row of one part's dictionary is then pinned by its zeros there, and has none in the rest. A source
that is simply active for long looks the same, so the samples that lack zeros are solved by
themselves: only after a change do they have exact zeros that S lacks.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import spread
from minvol.diagnostics.solved import Estimator
from minvol.errors import InputError
from minvol.prepare.ranges import ranges_of, samples_in
from minvol.progress import ProgressScope

_FEWEST_PER_ROW = 6  # samples; fewer cannot be solved, and are outliers
_MOST_PER_ROW = 200
_UNLIKELY = 5.0  # a stretch without zeros, that chance would give once in e^5 rows
_FEWEST_CANCELLED = 0.1  # of the samples, beyond those that any row can be fitted to


def confined_rows(
    S: Array,
    rows: Array,
    precision: float,
    estimator: Estimator,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Array:
    """Which of the marked `rows` hold in a part of the samples only. S is in the data's order."""
    k, active = len(S), S != 0
    if not rows.any():
        return rows
    densities, confined = active.mean(axis=1), np.zeros(k, bool)
    marked = np.flatnonzero(rows)
    runs = _long_runs(active[marked], densities[marked])
    trials = [(marked[runs.any(axis=1)], np.flatnonzero(runs[runs.sum(axis=1).argmax()]))]
    # Two dictionaries may also take turns sample by sample.
    trials.append((marked, np.flatnonzero(active[rows].all(axis=0))))
    for which, at in trials:
        if len(at) >= _FEWEST_PER_ROW * k and not confined.any() and not progress.report(0):
            samples = S[:, spread(at, _MOST_PER_ROW * k)]
            confined[which] = _has_other_zeros(samples, precision, estimator, rng, progress)
    return confined


def _long_runs(active: Array, densities: Array) -> Array:
    """Marks, in each row, the stretches without zeros that are too long for chance."""
    k, m = active.shape
    longest = np.minimum((np.log(m * (1 - densities) + 1) + _UNLIKELY) / -np.log(densities), m / 4)
    fenced = np.zeros((k, m + 1), bool)  # so that no stretch runs on into the next row
    fenced[:, :m] = active
    starts, stops = (stretches := ranges_of(np.flatnonzero(fenced))).T
    is_long = stops - starts > longest[starts // (m + 1)]
    runs = np.zeros(fenced.size, bool)
    runs[samples_in(stretches[is_long])] = True
    return runs.reshape(k, -1)[:, :m]


def _has_other_zeros(
    S: Array,
    precision: float,
    estimator: Estimator,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> bool:
    """Whether some mixture of the rows cancels exactly on many samples."""
    S = S[S.any(axis=1)]
    if len(S) < 2:
        return False
    try:
        W = estimator.find_zeros(S, precision, rng, progress)
    except InputError:  # these samples lack full rank
        return False
    cancelled = np.abs(W @ S) < max(3 * precision, 1e-9) * (np.abs(W) @ np.abs(S))
    return bool(cancelled.sum(axis=1).max() > 2 * len(S) + _FEWEST_CANCELLED * S.shape[1])
