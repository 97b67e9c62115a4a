"""Choosing the samples for a stage: all of them, or a few with the long ones clipped.

Zeros survive both leaving samples out and rescaling them, so the search for an exact answer can use
a small, well-conditioned subsample however large or heavy-tailed X is.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, column_norms, middle, squared
from minvol.prepare.columns import Columns
from minvol.prepare.subsample import Subsample
from minvol.prepare.whitening import Whitening
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.context import Context
from minvol.runtime.threads import BlockPool

_CLIPPING_PASSES = 20
_JUDGED_ENTRIES = 1 << 22
_MOST_SHRINK = 1e-8
_OFF_CENTRE = 0.25
_NEGLIGIBLE = 1e-24  # of the mean squared length
_FAIR_POWER = 0.25  # in a sample's weakest direction, where all the data has 1


def all_samples(whitening: Whitening, pool: BlockPool) -> Subsample:
    """Every sample as it is: what the volume problem is solved on."""
    Z = np.empty((whitening.size, whitening.n), whitening.whitener.dtype)

    def fill(columns: slice) -> None:
        Z[:, columns] = whitening.coordinates(whitening.read(columns))

    pool.over_columns(fill, whitening.channels.X.shape)
    ones = np.ones(whitening.n)
    return Subsample(whitening, Z, np.eye(whitening.size), ones, ones, ones, is_whole=True)


def weighted_samples(
    whitening: Whitening, zero: ZeroLevel, count: int, context: Context
) -> Subsample | None:
    """About `count` samples, each scaled by how many it stands for: X's volume problem in small."""
    data = _draw(whitening, zero, count, context)
    return _rescaled(data, data.weights, context)[0]


def draw_subsample(
    whitening: Whitening, zero: ZeroLevel, count: int, context: Context
) -> Subsample | None:
    """About `count` nonzero samples, with the long ones clipped. None if they miss a direction."""
    data = _draw(whitening, zero, count, context)
    return clip_and_whiten(data, context, 2.5) if data.Z.shape[1] >= whitening.size else None


def fair_draw(
    X: Columns, white: Callable[[Array], Array], count: int, context: Context, rare: int
) -> tuple[Array, Array]:
    """The numbers of `count` random samples from all over X, and how many each stands for.

    If they miss a direction of the `white` coordinates, the `rare` longest samples join them: a
    rare source shows in few samples, which whitening makes the longest.
    """
    (d, n), chosen = X.shape, one_from_each(count, X.shape[1], context.rng)

    def gram(at: slice) -> Array:
        return np.asarray((Z := white(X.read(chosen[at]))) @ adjoint(Z))

    if (
        count < n
        and np.linalg.eigvalsh(context.pool.sum_columns(gram, (d, count)))[0] < _FAIR_POWER * count
    ):
        chosen = np.union1d(chosen, longest := _longest(X, white, rare, context.pool))
        return chosen, np.where(np.isin(chosen, longest), 1, n / count)
    return chosen, np.full(count, n / count)


def one_from_each(count: int, n: int, rng: np.random.Generator) -> Array:
    """The number of a random sample in each of `count` equal stretches of n."""
    edges = np.arange(count + 1) * n // count
    return edges[:-1] if count == n else rng.integers(edges[:-1], edges[1:])


def in_stretches(n: int, rows: int, k: int, stretches: int, scale: int = 1) -> Array:
    """The numbers of enough samples to judge k sources by, in stretches spread over n."""
    most = min(scale, 4) * max(20_000, 400 * k)
    most = min(most, max(min(scale, 2) * _JUDGED_ENTRIES // rows, 8 * k, 1000))
    if n <= most:
        return np.arange(n)
    starts = np.linspace(0, n - most // stretches, stretches, dtype=int)
    return np.add.outer(starts, np.arange(most // stretches)).ravel()


def _longest(X: Columns, white: Callable[[Array], Array], count: int, pool: BlockPool) -> Array:
    """The numbers of the `count` samples that are longest in white coordinates."""

    def lengths(at: slice) -> Array:
        Z = white(X.read(at))
        return np.column_stack([squared(Z).sum(axis=0), np.arange(at.start, at.stop)])

    def keep(pairs: Array) -> Array:
        return pairs[np.argpartition(pairs[:, 0], -count)[-count:]]

    def merge(first: Array, second: Array) -> Array:
        both = np.vstack([first, second])
        return keep(both) if len(both) > 2 * count else both

    return keep(pool.reduce_columns(lengths, merge, X.shape))[:, 1].astype(int)


def _draw(whitening: Whitening, zero: ZeroLevel, count: int, context: Context) -> Subsample:
    """Its memory does not grow with n."""
    X = whitening.channels.X
    chosen, weights = fair_draw(X, whitening.coordinates, count, context, count // 3)
    Z = np.empty((whitening.size, len(chosen)), whitening.whitener.dtype)
    sizes, lengths = np.empty((2, len(chosen)))
    is_recorded = np.empty(len(chosen), bool)

    def read(at: slice) -> None:
        samples = whitening.read(chosen[at])
        Z[:, at] = block = whitening.coordinates(samples)
        sizes[at], lengths[at] = zero.sizes(samples), squared(block).sum(axis=0)
        is_recorded[at] = samples.any(axis=0)

    context.pool.over_columns(read, (len(whitening.origin), len(chosen)))
    kept = lengths > _NEGLIGIBLE * whitening.size
    is_whole = len(chosen) == whitening.n
    if whitening.has_offset and squared(whitening.whitener @ whitening.origin).sum() > _OFF_CENTRE:
        kept &= is_recorded  # padding with zeros does not follow an offset
        is_whole &= bool(is_recorded.all())
    if not kept.all():
        Z, sizes, weights = np.compress(kept, Z, axis=1), sizes[kept], weights[kept]
    ones = np.ones(len(sizes))
    return Subsample(whitening, Z, np.eye(whitening.size), weights, ones, sizes, is_whole)


def clip_and_whiten(data: Subsample, context: Context, longest: float) -> Subsample | None:
    """Shorten samples to `longest` times the typical length and whiten, until both hold at once.

    They never do if a source is rare: its samples stay long however they shrink, until their other
    sources are lost in rounding. One pass has to do then.
    """
    first = None
    for _ in range(_CLIPPING_PASSES):
        lengths = column_norms(data.Z)
        shrink = np.minimum(1, longest * middle(lengths) / lengths)
        clipped, condition = _rescaled(data, shrink, context)
        first = first or clipped
        if clipped is None or clipped.shrink.min() < _MOST_SHRINK * middle(clipped.shrink):
            break
        if shrink.min() > 0.7 or condition < 2.5:
            return clipped
        data = clipped
    return first


def _rescaled(data: Subsample, shrink: Array, context: Context) -> tuple[Subsample | None, float]:
    """Scale the samples and whiten again. Also gives the condition number that this undid."""
    gram = _gram(data.Z, shrink, context) / len(shrink)
    power = gram.trace().real / len(gram)
    values, vectors = np.linalg.eigh(gram / power)
    if values[0] < 1e-14 * values[-1]:
        return None, np.inf
    whitener, shrink = adjoint(vectors / np.sqrt(values)), shrink / np.sqrt(power)
    Z = np.empty_like(data.Z)

    def whiten(at: slice) -> None:
        np.multiply(whitener @ data.Z[:, at], shrink[at], out=Z[:, at])

    context.pool.over_columns(whiten, Z.shape)
    rescaled = replace(
        data,
        Z=Z,
        basis=whitener @ data.basis,
        weights=data.weights / shrink,
        shrink=data.shrink * shrink,
        sizes=data.sizes * shrink,
    )
    return rescaled, float(values[-1] / values[0])


def _gram(Z: Array, scales: Array, context: Context) -> Array:
    def gram_of(at: slice) -> Array:
        block = Z[:, at] * scales[at]
        return np.asarray(block @ adjoint(block))

    return context.pool.sum_columns(gram_of, Z.shape)
