"""Quick looks at a recording for faults that have a name. Y is (k, m), with rows of unit power."""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.numerics import TINY, lengths, spread
from minvol.kernels.linalg import adjoint, squared

_STRETCHES = 32
_STRAIGHT = 0.9999  # a correlation with time
_MOST_STEPS = 12
_LASTING = 16  # samples
_STEP_FROM = 25  # times the usual squared change of level
_SILENT = 1e-3  # of a source's usual power
_FAINT = 0.03  # the same, for a mixture that was sought out
_NEGLIGIBLE = 0.03  # of a source's largest weight


def ramps(X: Array, times: Array) -> Array:
    """The channels that are straight lines in time, or climb steadily and start again."""
    centred, line = X - X.mean(axis=1, keepdims=True), times - times.mean()
    centred /= np.maximum(np.abs(centred).max(axis=1, keepdims=True), TINY**2)
    is_line = abs(centred @ line) > _STRAIGHT * lengths(centred, 1) * lengths(line, 0)
    at = spread(np.arange(1, len(times)), 200)
    slopes = (centred[:, at] - centred[:, at - 1]).real / (times[at] - times[at - 1])
    usual = np.median(slopes, axis=1, keepdims=True)
    return np.flatnonzero(is_line | ((abs(slopes - usual) < 0.01 * abs(usual)).mean(axis=1) > 0.8))


def level_steps(Y: Array) -> tuple[Array, Array]:
    """The samples at which the level jumps and stays, and (k, steps): by how much."""
    moves, m = squared(np.diff(Y)).sum(axis=0), Y.shape[1]
    at = np.append(1 + np.argsort(-moves)[:_MOST_STEPS], np.arange(1, 16) * m // 16 + 1)
    around = Y.real[:, (at[:, None] + np.arange(-_LASTING, _LASTING)).clip(0, m - 1)]
    jumps = np.diff(np.median(around.reshape(len(Y), -1, 2, _LASTING), axis=3))[:, :, 0]
    sizes = squared(jumps).sum(axis=0)
    # A step is the move that stands out beside it, and is about as large as the lasting change.
    is_step = (sizes > _STEP_FROM * np.median(sizes[_MOST_STEPS:])) & (
        abs(sizes / moves[at - 1].clip(TINY) - 1) < 0.5
    )
    is_step &= ~np.tril(abs(at - at[:, None]) < _LASTING, -1).any(axis=1)
    return at[is_step], jumps[:, is_step]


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
        is_dense = (
            np.median(np.abs(pieces[j, powers[j] >= powers[j].mean()] - np.median(Y[j].real))) > 0.3
        )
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


def _stretches(Y: Array, count: int) -> Array:
    return Y[:, : Y.shape[1] // count * count].reshape(len(Y), count, -1)
