"""Quick looks at a recording for faults that have a name. Y is (k, m), with rows of unit power."""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, lengths, spread
from minvol.kernels.linalg import adjoint, squared

_STRETCHES = 32
_SLOW_FROM = 0.03  # of a source's power, beyond chance
_STRAIGHT = 0.9999  # a correlation with time
_STEP_FROM = 25  # times the usual squared change of level
_MOST_STEPS = 12
_SILENT = 1e-3  # of a source's usual power
_FAINT = 0.03  # the same, for a mixture that was sought out
_NEGLIGIBLE = 0.03  # of a source's largest weight
_CLIPPED_FROM = 0.002  # of the samples
_MOST_MISSING = 6
_ROUNDING = 1e-4  # of the channels' spread


def ramps(X: Array, times: Array) -> Array:
    """The channels that are straight lines in time, or climb steadily and start again."""
    centred, line = X - X.mean(axis=1, keepdims=True), times - times.mean()
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), TINY**2)
    is_line = abs(centred @ line) > _STRAIGHT * lengths(centred, 1) * lengths(line, 0)
    at = spread(np.arange(1, len(times)), 200)
    slopes = (centred[:, at] - centred[:, at - 1]).real / (times[at] - times[at - 1])
    usual = np.median(slopes, axis=1, keepdims=True)
    return np.flatnonzero(is_line | ((abs(slopes - usual) < 0.01 * abs(usual)).mean(axis=1) > 0.8))


def slow_rows(Y: Array) -> Array:
    """Which sources have a level that wanders."""
    count = min(_STRETCHES, Y.shape[1] // 8)
    chance = (count + 6 * np.sqrt(2 * count)) / Y.shape[1]
    return np.asarray(_stretches(Y, count).mean(axis=2).var(axis=1) > _SLOW_FROM + chance)


def level_steps(Y: Array) -> Array:
    """The samples at which the level of these rows jumps, and stays."""
    m, width = Y.shape[1], max(8, Y.shape[1] // 128)
    sums, at = np.cumsum(np.pad(Y, ((0, 0), (1, 0))), axis=1), np.arange(3 * width, m - 3 * width)
    if not len(at):
        return at
    near, far = (
        squared((sums[:, at + w] + sums[:, at - w] - 2 * sums[:, at]) / w).sum(axis=0)
        for w in (width, 3 * width)
    )
    # A spike fades in the wider window, and a steep slope grows in it.
    is_step = (near > _STEP_FROM * np.median(near)) & (far > near / 2) & (far < 2 * near)
    heights, steps = near * is_step, list[int]()
    while heights.any() and len(steps) < _MOST_STEPS:
        steps.append(at[heights.argmax()])
        heights[np.abs(at - steps[-1]) <= 3 * width] = 0
    return np.sort(np.array(steps, int))


def wiring_faults(Y: Array, W: Array) -> dict[int, tuple[Array, Array]]:
    """Rows that fall silent and are only a channel or a difference of a few: those, and when.

    A row from k on is no source, but a mixture of them that falls silent.
    """
    k, mixture = len(Y), _most_silent(Y)
    Y, W = np.vstack([Y, mixture @ Y]), np.vstack([W, mixture @ W])
    pieces = _stretches(Y, min(2 * _STRETCHES, Y.shape[1] // 16))
    powers = pieces.var(axis=2)
    is_silent = powers < _SILENT * np.minimum(powers.mean(axis=0), 1)
    is_silent[k:] = powers[k:] < _FAINT * np.minimum(powers.mean(axis=0), 1)
    found = {}
    for j in np.flatnonzero(is_silent.any(axis=1)):
        sizes, when = np.abs(W[j]), np.flatnonzero(is_silent[j])
        channels = np.flatnonzero(sizes > _NEGLIGIBLE * sizes.max())
        cancels = len(channels) == 1 or abs(W[j].sum()) < _NEGLIGIBLE * sizes.sum()
        # A sparse source is silent now and then: not just once, nor active throughout elsewhere.
        is_dense = np.median(np.abs(pieces[j, powers[j] >= powers[j].mean()])) > 0.3
        is_once = 2 < len(when) == when[-1] - when[0] + 1
        if cancels and (is_dense or is_once) and len(channels) <= (W.shape[1] + 1) // 2:
            ends = np.array([when[0] - 1, when[-1] + 2]) * pieces.shape[2]
            found[int(j)] = channels, ends.clip(0, Y.shape[1] - 1)
    return found


def _most_silent(Y: Array) -> Array:
    """(1, k) or (0, k): the mixture that is faintest in some stretch, beside any other there."""
    k, m = Y.shape
    pieces = _stretches(Y, max(1, min(_STRETCHES // 2, m // (8 * k)))).swapaxes(0, 1)
    pieces = pieces - pieces.mean(axis=2, keepdims=True)
    values, vectors = np.linalg.eigh(pieces @ adjoint(pieces))
    values = np.abs(values) + 1e-6 * pieces.shape[2]  # rounding, in single precision
    gaps = values[:, 0] / values[:, 1]
    mixture = adjoint(vectors[gaps.argmin(), :, :1])
    size = (mixture @ Y).std()
    return np.asarray(mixture / size if gaps.min() < _FAINT < size else mixture[:0])


def clipped(X: Array) -> Array:
    """(d, m): where a channel sits at its own extreme, if it does so often and that is not 0."""
    at_rail = np.zeros(X.shape, bool)
    for part in (X.real, X.imag) if X.dtype.kind == "c" else (X,):
        for values in (part, -part):
            top = values.max(axis=1, keepdims=True)
            is_top = values == top
            counts = is_top.sum(axis=1)
            for c in np.flatnonzero(counts >= max(5, _CLIPPED_FROM * X.shape[1])):
                below = values[c][~is_top[c]]
                # Discrete values pile up at every level, and most often nearer the middle.
                if top[c] and len(below) and counts[c] > 3 * (below == below.max()).sum():
                    at_rail[c] |= is_top[c]
    return at_rail


def leading_residuals(residual: Array, rounding: float, rng: np.random.Generator) -> Array:
    """The strongest directions of a (d, m) residual above `rounding`, the weakest first.

    Its channels are in units of their spread. By a randomised SVD (Halko, Martinsson and Tropp).
    """
    residual = residual - residual.mean(axis=1, keepdims=True)
    basis = residual @ rng.standard_normal(
        (residual.shape[1], min(len(residual), 2 * _MOST_MISSING))
    )
    basis = np.linalg.qr(residual @ adjoint(adjoint(np.linalg.qr(basis)[0]) @ residual))[0]
    rows = adjoint(basis) @ residual
    values, vectors = np.linalg.eigh(rows @ adjoint(rows) / rows.shape[1])
    kept = np.flatnonzero(values > max(rounding, _ROUNDING) ** 2)[-_MOST_MISSING:]
    return np.asarray(adjoint(vectors[:, kept] / np.sqrt(values[kept])) @ rows)


def _stretches(Y: Array, count: int) -> Array:
    return Y[:, : Y.shape[1] // count * count].reshape(len(Y), count, -1)
