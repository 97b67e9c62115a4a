"""Do the zeros of S explain every linear dependence among its samples?

The leverage test is a proof only if they do. A surrogate of S has the same zeros and random
nonzeros, and so shows what dependences to expect.
"""

import numpy as np
from scipy.linalg import qr

from minvol.arrays import Array
from minvol.diagnostics.numerics import lengths, spread
from minvol.kernels.linalg import adjoint, gaussian, inverse_choleskys
from minvol.progress import ProgressScope

_WINDOWS = 8
_WIDEST_WINDOW = 64
_CLEARLY_FULL = 2e-12  # an eigenvalue, above the square of any tolerance
_ENTRIES = 40_000  # ratios, over all bases
_MOST_BASES = 6
_MOST_ROWS = 24
_MOST_SAMPLES = 150
_FINEST = 1e-11
_MOST_TO_ADD = 200  # samples
_RATIOS_PER_ROW = 2
_DECISIVE = 9.0  # a log likelihood ratio, for sources that are active independently


def independent_stride(
    S: Array, precision: float, rng: np.random.Generator, progress: ProgressScope
) -> int:
    """How far apart samples must be for their zeros alone to explain their rank.

    Neighbours in oversampled or smoothed data are linearly dependent, so a stretch of them lies
    in a hyperplane whatever the sources are.
    """
    width, m, stride = min(len(S), _WIDEST_WINDOW), S.shape[1], 1
    tolerance = float(np.clip(precision, 1e-12, 1e-6))
    while stride * width <= m and not progress.report(0):
        starts = np.unique(np.linspace(0, m - stride * width, _WINDOWS).astype(int))
        windows = S.T[starts[:, None] + stride * np.arange(width)]
        windows /= lengths(windows, 2)[:, :, None]
        grams = windows @ adjoint(windows) - _CLEARLY_FULL * np.eye(width)
        if 4 * np.sum(~inverse_choleskys(grams)[1]) < len(starts) + 1:  # quicker than their ranks
            break
        ranks = (np.linalg.svd(windows, compute_uv=False) > tolerance).sum(axis=1)
        lacking = ranks < width
        if 4 * lacking.sum() > len(starts):
            expected = np.linalg.svd(_surrogate(windows, rng), compute_uv=False)
            lacking = ranks < (expected > 1e-4).sum(axis=1)
        if 4 * lacking.sum() < len(starts) + 1:
            break
        stride *= 2
    return stride


def has_stray_hyperplanes(S: Array, precision: float, rng: np.random.Generator) -> bool:
    """Whether hyperplanes other than the rows of S hold more samples than they should.

    Among discrete samples many do, whatever the basis, so a search can return a full set of them.
    In a basis of k samples, each zero and each repeated ratio between two rows is one.
    """
    k, m = S.shape
    width = min(m, k + _MOST_SAMPLES)
    pairs = np.triu_indices(min(k, _MOST_ROWS), 1)
    tolerance, excess, by_chance = max(precision, _FINEST), 0, 0.0
    for _ in range(int(np.clip(_ENTRIES // (len(pairs[0]) * width), 1, _MOST_BASES))):
        points = S[:, spread(rng.permutation(m), width)]
        points /= lengths(points, 0)
        triangle, order = qr(points * rng.uniform(0.1, 1, width), mode="r", pivoting=True)
        if width < k or abs(triangle[k - 1, k - 1]) < 1e-4:  # these samples miss a rare source
            continue
        points = points[:, order]
        found, chances = _coincidences(points, pairs, tolerance)
        excess += found and max(0, found - _coincidences(_surrogate(points, rng), pairs, 1e-9)[0])
        by_chance += chances * tolerance
    return bool(excess > by_chance + 5 * np.sqrt(by_chance) + (by_chance > 1e-3))


def is_sum_of_others(S: Array, precision: float, rng: np.random.Generator) -> Array:
    """Which samples are the sum, difference or mean of two others, up to sign.

    Three such samples lie in a plane whatever the sources are. That matters only among a few.
    """
    m, found = S.shape[1], np.zeros(S.shape[1], bool)
    if not 2 < len(S) < _MOST_ROWS // 2 or m > _MOST_TO_ADD:
        return found
    key, (first, second) = gaussian(rng, (len(S),), S) @ S, np.triu_indices(m, 1)
    order, tolerance = np.argsort(np.abs(key)), max(10 * precision, _FINEST)
    sizes = np.abs(key[order])
    for a, b in ((1, 1), (1, -1), (0.5, 0.5)):
        sums = np.abs(a * key[first] + b * key[second])
        third = np.minimum(np.searchsorted(sizes, sums * (1 - tolerance)), m - 1)
        hits = np.flatnonzero(np.abs(sizes[third] - sums) < tolerance * sums)
        i, j, t = first[hits], second[hits], order[third[hits]]
        gap = lengths(np.abs(a * S[:, i] + b * S[:, j]) - np.abs(S[:, t]), 0)
        found[np.max([i, j, t], axis=0)[gap < tolerance * lengths(S[:, t], 0)]] = True
    return found


def could_be_on_off(S: Array, densities: Array, n: int) -> bool:
    """Whether denser on/off sources, with a gain in each sample, might have given the same X.

    Ratios between active sources rule that out by not repeating, beyond the k - 1 that only set
    the atoms' scales. With too few of those, one of these atoms could be the sum of two true ones,
    and only the pattern of zeros in all n samples can speak against it.
    """
    k = len(S)
    if np.count_nonzero(S) - S.any(axis=0).sum() >= _RATIOS_PER_ROW * (k - 1):
        return False
    shares = np.clip([np.add.outer(densities, densities), np.tile(densities, (k, 1))], 1e-300, 1)
    merged, alone = -shares * np.log(shares) - (1 - shares) * np.log(1 - shares + 1e-300)
    costs = n * (merged - alone)  # of describing the denser source
    return bool(costs[~np.eye(k, dtype=bool)].min() < _DECISIVE)


def _surrogate(S: Array, rng: np.random.Generator) -> Array:
    return np.asarray((S != 0) * gaussian(rng, S.shape, S))


def _coincidences(points: Array, pairs: tuple[Array, ...], tolerance: float) -> tuple[int, int]:
    """The hyperplanes met in the basis of the first k points, and the chances to meet one."""
    k = len(points)
    T = np.linalg.solve(points[:, :k], points[:, k:])[:_MOST_ROWS]
    T[np.abs(T) < tolerance * lengths(T, 0)] = np.nan
    with np.errstate(invalid="ignore"):
        ratios = np.sort(np.abs(T[pairs[0]] / T[pairs[1]]), axis=1)
    repeats = np.diff(ratios, axis=1) < tolerance * ratios[:, 1:]
    chances = (np.isfinite(ratios).sum(axis=1) ** 2).sum() // 2 + T.size * k
    return int(np.isnan(T).sum() + repeats.sum()), int(chances)
