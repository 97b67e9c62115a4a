"""X as the solver reads it: its channels' means and spreads, and their joint factor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint, row_norms
from minvol.prepare.columns import Columns
from minvol.prepare.rounding import Rounding, measure_rounding
from minvol.prepare.validation import check_finite
from minvol.runtime.threads import BlockPool

_GRAM_CONDITION = 1e10  # past this a Gram matrix has lost the small directions to rounding
_FLAT = 1e-11  # of a channel's level: what a filter's arithmetic leaves of a constant
_LEAST_REACH = 1e-307  # its reciprocal is finite
_RANGE = 1e250  # leaves room for sums over samples, and for W's reciprocal units


@dataclass(frozen=True, eq=False)
class ChannelStats:
    """With Z = (X - mean) / spread, factor factor^H = Z Z^H / n. A flat channel's row is 0."""

    X: Columns
    mean: Array
    spread: Array  # the standard deviation; for a flat channel, its size
    flat: Array
    factor: Array
    rounding: Rounding
    names: Sequence[str] | None

    def singular_values(self, b: Array) -> Array:
        """Those of X - b."""
        factor = np.column_stack([self.spread[:, None] * self.factor, self.mean - b])
        return np.asarray(np.linalg.svd(factor, compute_uv=False) * np.sqrt(self.X.shape[1]))

    def label(self, channel: int) -> str:
        name = str(channel) if self.names is None else self.names[channel]
        return name if name.isdigit() else repr(name)


def channel_stats(X: Columns, pool: BlockPool, names: Sequence[str] | None = None) -> ChannelStats:
    """One pass over X, and another if its channels are nearly dependent.

    The factor is d x min(d, n), so time and memory follow the smaller side.
    """
    (d, n), first = X.shape, X.read(slice(1))
    if n <= d:
        mean, reach, root = _centred(X.read(slice(None)), first)
    else:
        _, mean, reach, gram = pool.reduce_columns(
            lambda at: _moments(X.read(at), first), _merged, X.shape
        )
    mean, flat = first[:, 0] + mean, _flat_channels(X, reach, np.abs(first[:, 0]))
    reach = np.where(flat, np.where(first[:, 0] == 0, 1, np.abs(first[:, 0])), reach)

    def rotated_gram(at: slice) -> Array:
        block = X.read(at)
        block -= mean[:, None]
        block = rotation @ block
        return np.asarray(block @ adjoint(block))

    if n > d:
        scales, vectors, values = _eigen(gram * np.outer(~flat, ~flat))
        root = scales[:, None] * vectors * np.sqrt(values)
        # Each flat channel has a zero of its own.
        if values[flat.sum() % d] * _GRAM_CONDITION <= values[-1]:
            # Rounding has blurred the small directions. Taken apart from the large, they are sharp.
            rotation = adjoint(vectors) * (~flat / (reach * scales))
            sizes, inner, values = _eigen(pool.sum_columns(rotated_gram, X.shape))
            root = (scales[:, None] * vectors * sizes) @ (inner * np.sqrt(values))
    norms = np.where(flat, np.sqrt(n), row_norms(root))
    spread = reach * norms / np.sqrt(n)
    rounding = measure_rounding(X.stored(), spread, mean)
    return ChannelStats(X, mean, spread, flat, root * (~flat / norms)[:, None], rounding, names)


class _Moments(NamedTuple):
    """Of some samples, less the first sample of X."""

    samples: int
    mean: Array
    reach: Array  # each channel's largest value: a scale at which its squares are safe
    gram: Array  # about the mean, with each channel over its reach


@np.errstate(invalid="ignore", over="ignore")  # what is not finite shows in the reach
def _centred(block: Array, first: Array) -> tuple[Array, Array, Array]:
    """The mean and the reach of `block - first`, and the block, centred and scaled in place."""
    block -= first
    parts = block.view(float)
    reach = np.maximum(np.maximum(parts.max(axis=1), -parts.min(axis=1)), _LEAST_REACH)
    mean = block.sum(axis=1) / block.shape[1]
    block -= mean[:, None]
    block *= (1 / reach)[:, None]
    return mean, reach, block


@np.errstate(invalid="ignore", over="ignore")
def _moments(block: Array, first: Array) -> _Moments:
    mean, reach, block = _centred(block, first)
    return _Moments(block.shape[1], mean, reach, block @ adjoint(block))


@np.errstate(invalid="ignore", over="ignore")
def _merged(a: _Moments, b: _Moments) -> _Moments:
    """By the pairwise update of Chan, Golub and LeVeque (1979)."""
    samples, reach = a.samples + b.samples, np.maximum(a.reach, b.reach)
    step = (b.mean - a.mean) / reach
    gram = np.outer(step, step.conj() * (a.samples * b.samples / samples))
    for part in (a, b):
        gram += part.gram * np.outer(part.reach / reach, part.reach / reach)
    return _Moments(samples, a.mean + (b.mean - a.mean) * (b.samples / samples), reach, gram)


def _eigen(gram: Array) -> tuple[Array, Array, Array]:
    """The roots of the diagonal, and the eigenvectors and values once that is scaled to 1."""
    scales = np.sqrt(gram.diagonal().real)
    scales[scales == 0] = 1
    values, vectors = np.linalg.eigh(gram / np.outer(scales, scales))
    return scales, vectors, np.maximum(values, 0)


def flat_below(X: Columns) -> float:
    """The share of its level within which a channel counts as constant."""
    return max(_FLAT, 4 * float(np.finfo(X.dtype).eps)) if X.dtype.kind in "fc" else _FLAT


def _flat_channels(X: Columns, reach: Array, size: Array) -> Array:
    """Which channels are constant. Refuses values that are not finite, or too large or small."""
    if not np.isfinite(reach).all():
        check_finite(X)
    flat = reach <= np.maximum(flat_below(X) * size, _LEAST_REACH)
    scale = np.where(flat, np.where(size > 0, size, 1), reach)
    outside = ~((scale > 1 / _RANGE) & (np.maximum(scale, size) < _RANGE))
    if outside.any():
        raise InputError(
            f"The values of channel {outside.argmax()} are outside {1 / _RANGE:g} to {_RANGE:g}, "
            "too near the ends of float64. Change their units.",
            "X",
        )
    return np.asarray(flat)
