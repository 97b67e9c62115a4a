"""White coordinates for X. The volume problem does not change with the basis, so it is solved here.

An offset is the weight of one more coordinate, which is 1 in every sample. An unmixing matrix W is
then one row and one column larger, and its last row, which picks out that 1, never moves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.kernels.linalg import adjoint, log_det, log_product, log_volume, row_norms
from minvol.options import Options
from minvol.prepare.channels import ChannelStats
from minvol.prepare.rank import channel_notes, count_directions


@dataclass(frozen=True, eq=False)
class Whitening:
    """Z = whitener (X - origin) has Z Z^H = n I, and X = dewhitener Z + origin."""

    channels: ChannelStats
    whitener: Array  # k x d
    dewhitener: Array  # d x k
    origin: Array
    has_offset: bool
    full_rank: int  # of the data, whatever rank was asked for
    notes: tuple[str, ...]

    @property
    def k(self) -> int:
        return len(self.whitener)

    @property
    def size(self) -> int:
        """The number of coordinates, and the order of W."""
        return self.k + self.has_offset

    @property
    def n(self) -> int:
        return int(self.channels.X.shape[1])

    def coordinates(self, samples: Array) -> Array:
        Z = np.empty((self.size, samples.shape[1]), self.whitener.dtype)
        np.matmul(self.whitener, samples - self.origin[:, None], out=Z[: self.k])
        Z[self.k :] = 1
        return Z

    def read(self, columns: slice | Array) -> Array:
        return self.channels.X.read(columns)

    def unmixer(self, W: Array) -> Array:
        """These rows of W as they apply to X - b."""
        return np.asarray(W[:, : self.k] @ self.whitener)

    def dictionary(self, W: Array) -> Array:
        return np.asarray(self.dewhitener @ np.linalg.inv(W[: self.k, : self.k]))

    def offset(self, W: Array) -> Array:
        if not self.has_offset:
            return self.origin
        return np.asarray(self.origin - self.dictionary(W) @ W[: self.k, self.k])

    def embed(self, unmixer: Array, b: Array) -> Array:
        """The W for which S = unmixer (X - b). Without an offset, b is left out."""
        W = np.eye(self.size, dtype=self.whitener.dtype)
        W[: self.k, : self.k] = unmixer @ self.dewhitener
        if self.has_offset:
            W[: self.k, self.k] = unmixer @ (self.origin - b)
        return W

    def objective(self, W: Array, l1: Array) -> float:
        """log det(A^H A) / 2 once the rows of S, now of these l1 norms, are scaled to norm 1."""
        return self._log_volume - log_det(W) + log_product(l1[: self.k])

    def gains(self, W: Array) -> Array:
        """How much each of these rows of W magnifies an error in the scaled channels."""
        return row_norms(self.unmixer(W) * self.channels.spread)

    @cached_property
    def _log_volume(self) -> float:
        return log_volume(self.dewhitener)


def whitenings_to_try(channels: ChannelStats, options: Options) -> list[Whitening]:
    """Without an offset first, then with one, as far as the options allow."""
    if options.offset != "auto":
        whitenings = [whiten(channels, options, options.offset == "fit")]
    else:
        whitenings = [whiten(channels, options, False), whiten(channels, options, True)]
        if whitenings[1].full_rank < min(whitenings[0].full_rank, whitenings[0].n - 1):
            del whitenings[0]  # one of its directions is the constant itself
        elif whitenings[1].k > whitenings[0].k:
            del whitenings[0]  # the offset is so large that the rest is lost beside it
        elif whitenings[1].k < whitenings[0].k:
            del whitenings[1]
    first = whitenings[0]
    if first.k < 2:
        raise InputError(
            f"X has rank {first.k}: its channels are flat or copies of one signal, so there "
            "is nothing to unmix. Give two or more independent channels.",
            "X",
        )
    if first.n <= first.size:
        raise InputError(
            f"{first.k} components and an offset need more than {first.size} samples: "
            "with fewer, any A fits. Add samples.",
            "X",
        )
    return whitenings


def whiten(channels: ChannelStats, options: Options, has_offset: bool) -> Whitening:
    # A flat channel's level can only be an offset, unless offsets are ruled out.
    is_centred = has_offset | (channels.flat & (options.offset != "none"))
    origin = np.where(is_centred, channels.mean, 0)
    shift = (channels.mean - origin) / channels.spread
    factor = np.column_stack([channels.factor, shift])
    live = ~channels.flat | (shift != 0)
    vectors = np.zeros((len(factor), min(live.sum(), factor.shape[1])), factor.dtype)
    vectors[live], values, _ = np.linalg.svd(factor[live], full_matrices=False)
    rank, computable = count_directions(channels, vectors, values) if live.any() else (0, 0)

    asked, d = options.atoms, len(factor)
    k = min(asked, computable) if asked and asked <= d else rank
    notes = channel_notes(channels, rank)
    if k < (asked or d) <= d:
        notes.append(
            f"The rank was lowered from {asked or d} to {k}: beyond that, X holds only "
            "rounding error. An average reference, a flat or duplicated channel, or fewer "
            "sources than channels does this."
        )
    scale = channels.spread
    if k < rank:
        # Scaled by its spread, a dead channel's noise would outrank a source. So choose the
        # directions with each channel scaled by the part of it that the others do not predict.
        weights = np.where(live, row_norms(vectors[:, :rank] / values[:rank]), 1)
        weights = np.maximum(weights / weights.max(), 1e-8)
        kept = weights[:, None] * vectors[:, :rank] * values[:rank]
        vectors, values, _ = np.linalg.svd(kept, full_matrices=False)
        scale = scale / weights
    vectors, values = vectors[:, :k] * live[:, None], values[:k]
    whitener = adjoint(vectors / values) / scale
    dewhitener = scale[:, None] * vectors * values
    return Whitening(channels, whitener, dewhitener, origin, has_offset, rank, tuple(notes))
