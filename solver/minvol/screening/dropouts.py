"""Samples that are zero in every channel, because nothing was recorded there."""

from collections.abc import Iterator

import numpy as np

from minvol.exact.zeros.repeats import find_repeats
from minvol.kernels.linalg import gaussian
from minvol.prepare.columns import Columns
from minvol.prepare.ranges import ranges_of
from minvol.runtime.threads import BlockPool
from minvol.screening.screening import Fault

_PROBE = 2048  # samples
_COMMON = 0.01  # fewer zeros do no harm
_PARALLEL = 1e-6


def zero_samples(X: Columns, pool: BlockPool) -> Iterator[Fault]:
    if not _has_dropouts(X):
        yield from _padding(X)
        return
    parts = pool.over_columns(lambda at: at.start + np.flatnonzero(~X.read(at).any(0)), X.shape)
    yield Fault("zero", np.concatenate(parts))


def _has_dropouts(X: Columns) -> bool:
    """Sources that often rest together also sound alone, on a line. Noise does neither."""
    if np.mean(~X.stored().any(axis=0)) < _COMMON or X.stored().real.min() >= 0:  # as counts are
        return False
    samples = X.spaced(_PROBE)
    samples = samples[:, samples.any(axis=0)]
    samples /= np.abs(samples).max(axis=1, keepdims=True, initial=1e-300)
    keys = np.abs(gaussian(np.random.default_rng(0), (3, len(samples)), samples) @ samples)
    norms = keys.sum(axis=0)
    return len(norms) > 1 and find_repeats(keys / norms, norms, _PARALLEL) is None


def _padding(X: Columns) -> Iterator[Fault]:
    """Zeros in every channel at either end of X, if it is not seen at zero in between."""
    n = X.shape[1]
    if X.read(np.array([0, n - 1])).any(axis=0).all():
        return
    reach = min(n, _PROBE)
    looked_at = np.unique(np.r_[:reach, n - reach : n])
    zeros = looked_at[~X.read(looked_at).any(axis=0)]
    if all(start == 0 or stop == n for start, stop in ranges_of(zeros)):
        yield Fault("zero", zeros)
