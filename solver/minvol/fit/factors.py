"""From a plan's answer to the sources of X, with the components in their order, scale and phase."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.kernels.linalg import adjoint, log_volume, row_norms, squared, unit_rows
from minvol.kernels.zeros import clear_zeros, signs_and_norms
from minvol.model import Model
from minvol.pairing import best_pairs
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.threads import BlockPool


@dataclass(frozen=True, eq=False)
class Sources(Columns):
    """The k x n sources that a model finds in X, computed whenever they are read."""

    X: Columns
    model: Model
    zero: ZeroLevel
    levels: Array  # for each source, its zero level on a sample of size 1; 0 if it is not exact

    @property
    def shape(self) -> tuple[int, int]:
        return self.model.A.shape[1], self.X.shape[1]

    def read(self, at: slice | Array) -> Array:
        return self.of(self.X.read(at))

    def stored(self) -> Array:
        return self.spaced()

    def of(self, samples: Array) -> Array:
        """The sources of these samples of X, with their zeros exact."""
        model = self.model
        if model.W is None:
            return np.asarray(model.transform(samples))
        Y = model.W @ (samples - model.b[:, None] if model.b.any() else samples)
        if self.levels.any():
            clear_zeros(Y, self.levels, self.zero.sizes(samples))
        return np.asarray(Y)


@dataclass(frozen=True, eq=False)
class Factors:
    model: Model
    sources: Columns
    S: Array  # all of `sources` or, if they are not held, none of their samples
    objective: float
    residual: float  # |X - A S - b| / |X - b| in the Frobenius norm, if it was asked for
    precision: Array  # each source's zero level, relative to its mean modulus
    energy_shares: Array  # of each component, with every channel at unit variance
    is_exact: Array
    levels: Array  # as in `Sources`
    subgradients: Array | None  # `Totals.subgradients`, if some source is exact
    # For each source, how hard its nonzeros pull it toward the others, over its share of zeros.
    dual_ratio: Array


def build_factors(
    answer: Iterate,
    X: Columns,
    zero: ZeroLevel,
    pool: BlockPool,
    with_residual: bool,
    hold: bool,
    init: Array | None = None,
) -> Factors:
    """Apply the answer to X, which need not be the columns that it was fitted to, in one pass.

    The components come in the order of their energies, or of the atoms of `init` if it has k.
    """
    model, spread = answer.as_model(), answer.whitening.channels.spread
    k, n, unit = model.A.shape[1], X.shape[1], spread.max()
    model = model.rearranged(np.arange(k), _leading_phases(model.A))
    gains = np.zeros(k) if model.W is None else row_norms(model.W * spread)
    levels = gains * (answer.tolerances[:k] if answer.exact_rows else 0)
    unscaled, S = Sources(X, model, zero, levels), np.empty((k, n if hold else 0), model.A.dtype)

    def measure(at: slice) -> Array:
        samples, totals = X.read(at), np.zeros((k, 4 + k), S.dtype)
        Y = unscaled.of(samples)
        sign = np.empty_like(Y)
        totals[:, :3] = signs_and_norms(Y, sign).T
        if hold:
            S[:, at] = Y
        # A square A leaves only rounding, which one block shows.
        if with_residual and (k != len(spread) or not at.start):
            samples -= model.b[:, None]
            samples *= 1 / unit
            left = (model.A / unit) @ Y
            left -= samples
            totals[:2, 3] = np.vdot(left, left), np.vdot(samples, samples)
        if levels.any():
            totals[:, 4:] = sign @ adjoint(Y)
        return totals

    totals = pool.sum_columns(measure, X.shape)
    zeros, l1, l2, (left, whole, *_) = totals[:, :4].T.real
    l1 = np.where(l1 > 0, l1, 1)  # an overcomplete dictionary may leave an atom unused
    subgradient = totals[:, 4:] / l1 * (1 - np.eye(k))
    energies = squared(model.A / spread[:, None] * np.sqrt(l2)).sum(axis=0)  # free of any units
    order = np.argsort(-energies, kind="stable")
    if init is not None and init.shape[1] == k:
        order = _partners(*(answer.whitening.whitener @ A for A in (init, model.A)))
    model, levels = model.rearranged(order, 1 / l1[order]), (levels / l1)[order]
    leading = (_leading_rows(model.A), np.arange(k))
    model.A[leading] = np.abs(model.A[leading])

    def arrange(at: slice) -> None:
        np.multiply(S[order, at], (1 / l1[order])[:, None], out=S[:, at])

    pool.over_columns(arrange, S.shape)
    typical = np.where(levels > 0, levels, zero.tolerances[-1] * (gains / l1)[order])
    if model.density is None:
        moments = zeros[order] / n, (l2 / l1**2)[order] / n, levels * zero.typical_size
        model = replace(model, density=_spike_and_slab(1 / n, *moments, S.dtype.kind == "c"))
    return Factors(
        model=model,
        sources=ArrayColumns(S) if hold else Sources(X, model, zero, levels),
        S=S,
        objective=log_volume(model.A),
        residual=float(np.sqrt(left / whole)) if with_residual else 0.0,
        precision=2 * typical * zero.typical_size * n,
        energy_shares=energies[order] / energies.sum(),
        is_exact=levels > 0,
        levels=levels,
        subgradients=-subgradient[np.ix_(order, order)] if levels.any() else None,
        dual_ratio=(row_norms(subgradient) * n / np.maximum(zeros - k, 1e-9))[order],
    )


def _partners(first: Array, second: Array) -> Array:
    """For each white atom of the first, the one of the second that it has become."""
    first, second = (
        unit_rows(A.T / (np.abs(A).max(axis=0)[:, None] + 1e-300)) for A in (first, second)
    )
    return best_pairs(squared(first @ adjoint(second)))[1]


def _spike_and_slab(
    modulus: float, zeros: Array, power: Array, width: Array, is_complex: bool
) -> Array:
    """A `Model.density` for sources of this mean modulus, share of zeros and mean square.

    The zeros are `width` wide. The nonzeros are two Gaussians that match both moments.
    """
    active = np.maximum(1 - zeros, 1e-300)
    mean = modulus / active / (np.sqrt(np.pi) / 2 if is_complex else np.sqrt(2 / np.pi))
    narrow = mean / 2  # these are deviations
    wide = mean + np.maximum(power / active - mean**2, 0) / narrow
    share = narrow / (wide - narrow)
    weights, means = [zeros, active * (1 - share), active * share], [0 * zeros] * 3
    return np.column_stack([*weights, *means, width**2, narrow**2, wide**2])


def _leading_rows(A: Array) -> Array:
    """Where each atom is largest. Entries that tie up to rounding give the first."""
    moduli = np.abs(A)
    return np.asarray(np.argmax(moduli >= (1 - 1e-10) * moduli.max(axis=0), axis=0))


def _leading_phases(A: Array) -> Array:
    leading = A[_leading_rows(A), np.arange(A.shape[1])]
    return np.asarray(leading / np.abs(leading))
