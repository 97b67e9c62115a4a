"""Which samples are fresh evidence. Zero, repeated, proportional and interpolated ones are not.

The exception is an axis: samples in which one source alone is active are proportional by nature,
and at k = 2 they are all the zeros there are. They count if they clearly outnumber the
proportional samples of every other direction, and no other direction is common: where the samples
take only a few directions, any of them could be an axis.
"""

from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import lengths
from minvol.exact.zeros.repeats import Repeats, find_repeats
from minvol.kernels.linalg import gaussian, middle, squared
from minvol.prepare.columns import Columns

_KEYS = 3
_SILENT_BELOW = 1e-9  # of a row's mean modulus: a sample this small throughout is a zero sample
_ON_AXIS = 0.9999  # a cosine; slight noise keeps a sample beside its axis
_COMMON_AXES = 0.1  # the share of samples on axes from which even a pair on one counts
_COMMON_DIRECTION = 0.2  # of the samples off the axes


class Fresh(NamedTuple):
    at: Array  # the samples' numbers, ascending
    S: Array  # those samples, with rows of similar size and a median length of 1
    has_zero: bool  # a zero sample was left out


def fresh_samples(
    S: Columns, at: Array, precision: float, rng: np.random.Generator, with_repeats: bool = False
) -> Fresh:
    """Those of the samples `at` that count. The rows of S have l1 norm 1."""
    k, n = S.shape
    around = np.unique(np.clip(np.concatenate([at - 1, at, at + 1]), 0, n - 1))
    samples = S.read(slice(None) if len(around) == n else around)
    keys, places = gaussian(rng, (_KEYS, k), samples), np.searchsorted(around, at)
    live = lengths(samples, 0)[places] > _SILENT_BELOW / n
    usable = live & ~_is_interpolated(keys[0] @ samples, min(3 * precision, 1e-5) + 1e-13)[places]
    usable = usable if usable.any() else live
    at, samples = at[usable], samples.take(places[usable], axis=1)
    if not len(at):
        return Fresh(at, samples, True)
    # Heavy tails set a row's l1 norm, and would leave its ordinary entries tiny.
    powers = squared(samples)
    scales = np.sqrt(powers @ (1 / powers.sum(axis=0)))
    samples *= 1 / np.maximum(scales, 1e-6 * scales.max())[:, None]
    norms, tolerance = lengths(samples, 0), min(max(30 * precision, 1e-7), 1e-4)
    if k == 2 and not np.iscomplexobj(samples):
        tolerance = min(tolerance, 0.02 / len(norms))  # on a circle they would meet by chance
    if not with_repeats and (found := find_repeats(abs(keys @ samples) / norms, norms, tolerance)):
        counted = _counted(found, np.abs(samples).max(axis=0) > _ON_AXIS * norms)
        at, samples = at[counted], samples.take(counted, axis=1)
    samples *= 1 / middle(norms)
    return Fresh(at, samples, not live.all())


def _counted(repeats: Repeats, on_axis: Array) -> Array:
    """One sample of each direction, and more of an axis as far as it outnumbers the others."""
    originals, directions, places, sizes = repeats
    is_axis = on_axis[originals[places == 0]]
    others = sizes[~is_axis].max(initial=1)
    are_common = sizes[is_axis].sum() >= _COMMON_AXES * sizes.sum()
    outnumbers = is_axis & (sizes >= (2 if others == 1 and are_common else 2 * others + 2))
    outnumbers &= others <= max(1, _COMMON_DIRECTION * sizes[~is_axis].sum())
    return np.sort(originals[(places == 0) | (outnumbers[directions] & (places % others == 0))])


def _is_interpolated(signal: Array, tolerance: float) -> Array:
    """Which samples lie midway between their neighbours, as in a gap that was filled in."""
    sizes, midway = np.abs(signal), np.zeros(len(signal), bool)
    midway[1:-1] = np.abs(np.diff(signal, 2)) <= tolerance * (sizes[:-2] + sizes[2:])
    return midway
