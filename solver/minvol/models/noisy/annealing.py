"""Atoms of any number from a random start, by EM under noise that is added and then cooled.

Where some direction is mostly noise, or the atoms outnumber the directions, learned laws turn
Gaussian and hide a missing source. So here every source has one fixed sparse law, and every atom
one length. Spare atoms keep any source from being missed, and the least used are dropped as it
cools (Sulam, You and Zhu, 2022).
"""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.axis import Axis
from minvol.inference.cavity import Cavity
from minvol.inference.estimate import Estimate
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import (
    adjoint,
    column_norms,
    gaussian,
    inverse,
    single,
    squared,
    unit_columns,
    unit_rows,
)
from minvol.runtime.context import Context

# With these, each atom of 20 wide problems, from 16 x 24 to 32 x 64, was found at the first try.
_HOT, _COOL = 0.15, 0.025  # the variance of the white noise that is added
_OVERRELAXED = 1.3  # from about 1.7 the sites cannot follow the atoms
_DAMPING = 0.7
_LONGEST = 2  # times the upper quartile
_SPARE = 0.3
_THINNING = (0.5, 0.9)  # the part of the steps in which the spare atoms go
_REPEATS = 0.9  # a cosine between atoms
_PART_EVERY = 6


def annealed(at: Estimate, Z: Array, load: float, steps: int, context: Context) -> Estimate:
    """`at`, which has noise, with new atoms for the samples Z, (r, m).

    The law expects a sample to hold `load` times r active sources.
    """
    assert at.noise is not None
    (r, m), noise = Z.shape, at.noise.covariance
    Z = _shortened(single(Z - at.b[:, None]))
    length = np.sqrt(max(r - np.trace(noise).real, 1) / at.k)
    p, v = min(load * r / at.k, load), np.ones(at.k + 1 + round(_SPARE * at.k))
    law = np.array([[1 - p, 0.6 * p, 0.4 * p], [0, 0, 0], [0, 0.25 / p, 2.1 / p]])
    A, M = gaussian(context.rng, (r, len(v)), Z), np.zeros((len(v), m), Z.dtype)
    reach = 4 * column_norms(Z).max() / length
    for step, heat in enumerate(np.geomspace(_HOT, _COOL, steps)):
        context.pulse()
        if context.halted:
            break
        A, laws = length * unit_columns(A), Mixtures(np.repeat(law[:, None], len(v), axis=1))
        cavity = Cavity.of(A, (1 - heat) * noise + heat * np.eye(r), v)
        R, tau = M + single(cavity.filters) @ (Z - single(A) @ M), cavity.tau
        axis = Axis.covering(2 * np.sqrt(tau), reach, Z.dtype.kind == "c")
        scores, information, *_ = laws.fit(axis, axis.count(R), tau, 0)[1]
        table, kept, v = cavity.next_sites(axis, scores, information, laws.power, _DAMPING, Z.dtype)
        M, S = table.plus(R, M, kept), axis.function(axis.knots - tau[:, None] * scores, Z.dtype)(R)
        SS, doubt = S @ adjoint(S) / m, np.maximum(tau * (1 - tau * information), 1e-6)
        A = A + _OVERRELAXED * (Z @ adjoint(S) / m @ inverse(SS + np.diag(doubt)) - A)
        if step < _THINNING[0] * steps:
            if step % _PART_EVERY == _PART_EVERY - 1:
                _part_repeats(A, M, Z - single(A) @ S, context.rng)
        elif extra := len(v) - at.k:
            # What a source holds that the others do not is small for a repeat or a mixture too.
            use = 1 / inverse(SS + 1e-6 * np.eye(len(v))).diagonal().real
            going = int(np.ceil(extra / max(1, _THINNING[1] * steps - step) - 0.5))
            used = np.sort(np.argsort(use)[going:])
            A, M, v = A[:, used], M[used], v[used]
    return replace(at, A=length * unit_columns(A[:, : at.k]), laws=None)


def _shortened(Z: Array) -> Array:
    """The samples with the long ones shortened, at the same power: the law has no heavy tail."""
    lengths = column_norms(Z) + 1e-30
    usual = np.quantile(lengths[lengths > 1e-6 * lengths.max()], 0.75)
    Z = Z * np.minimum(1, _LONGEST * usual / lengths)
    return np.asarray(Z * np.sqrt(np.sum(lengths**2) / squared(Z).sum()))


def _part_repeats(A: Array, M: Array, residual: Array, rng: np.random.Generator) -> None:
    """Move each atom that repeats an earlier one to a sample that is badly explained, in place."""
    atoms = unit_rows(A.T)
    repeats = np.flatnonzero((np.abs(np.triu(atoms @ adjoint(atoms), 1)) > _REPEATS).any(axis=0))
    worst = np.argsort(-squared(residual).sum(axis=0))[: 20 + len(repeats)]
    chosen = residual[:, np.resize(rng.permutation(worst), len(repeats))]
    A[:, repeats], M[repeats] = chosen + 1e-6 * A[:, repeats], 0  # a residual may be 0
