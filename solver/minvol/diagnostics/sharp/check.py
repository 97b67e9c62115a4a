"""Is S a sharp local optimum of the volume problem?

Row j is sharp if some g, equal to the phase of s_j on its support and of modulus below 1
elsewhere, is orthogonal to every other row, and those rows have full rank on the zeros of s_j.
Its margin is 1 minus the least such modulus. The rows of S have l1 norm 1 throughout.
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import AFTER_A_SOLVE, Effort
from minvol.diagnostics.report import Local, LocalStatus
from minvol.diagnostics.sharp.least_squares import least_squares_margins
from minvol.diagnostics.sharp.margins import FLAT_BELOW, bound_margins, step_work
from minvol.diagnostics.totals import Totals, blocks
from minvol.kernels.linalg import adjoint
from minvol.prepare.columns import Columns
from minvol.progress import ProgressScope

_BUDGET = 2e9  # in the units of `step_work`
_BUDGET_IN_STEPS = 20  # more, for a large S: this many steps on one row
_USUAL_STEPS = 15
_BATCH_ENTRIES = 1 << 18
_ROW_ENTRIES = 1 << 22  # a row with a larger problem is not tightened; twice this for a large S
_VECTORS = 6  # the working vectors of that problem weigh as much as this many more rows of S
_DESCENTS = 8  # of the rows with too few zeros, those to find a descent for


@dataclass(frozen=True)
class Sharpness:
    lower: Array  # a bound on each row's margin, or -inf
    refuted: Array
    descents: Array  # the row e_j + t descents[j] has the least slope found, for a small t > 0

    @property
    def status(self) -> LocalStatus:
        if self.refuted.any():
            return LocalStatus.REFUTED
        return LocalStatus.CERTIFIED if self.lower.min() > FLAT_BELOW / 2 else LocalStatus.UNKNOWN

    def margins(self) -> list[float | None]:
        return [float(bound) if np.isfinite(bound) else None for bound in self.lower]

    def report(self) -> Local:
        least = self.lower.min()
        return Local(status=self.status, margin=float(least) if np.isfinite(least) else None)


def measure_sharpness(
    totals: Totals,
    effort: Effort,
    progress: ProgressScope,
    *,
    as_solved: bool = False,
    until_refuted: bool = False,
) -> Sharpness:
    """Bound each row's margin.

    With `as_solved`, a row with too few zeros to be sharp is left unknown: on inexact data the
    solver stops within its tolerance of the optimum, where the zeros have not yet formed.
    """
    S, zeros, (k, n) = totals.S, totals.zeros, totals.S.shape
    found = Sharpness(np.full(k, -np.inf), np.zeros(k, bool), np.zeros_like(totals.gram))
    few = zeros < k - 1
    if progress.report(0):  # the totals may be partial
        return found
    if not as_solved:
        found.refuted[few] = True  # some change keeps all their zeros, and it or its opposite helps
    if (as_solved and few.all()) or (until_refuted and few.any()):
        return found

    subgradients = totals.subgradients(progress.part(0, 0.1))
    if progress.stopped:  # they are partial
        return found
    for j in np.flatnonzero(found.refuted)[:_DESCENTS]:
        found.descents[j] = _along_zeros(S, j, subgradients[j])
    if few.all():
        return found
    found.lower[:], upper, descents = least_squares_margins(
        totals, subgradients, progress.part(0.1, 0.6)
    )
    refuted = ~few & (upper <= FLAT_BELOW)
    found.refuted[refuted], found.descents[refuted] = True, descents[refuted]
    if until_refuted and refuted.any():
        return found

    good_enough = effort.tighten_below
    if (
        _USUAL_STEPS * step_work((k, zeros.max(), k), np.iscomplexobj(subgradients))
        > effort.scale * _BUDGET
    ):
        # Too dear for every row, and the least margin gains nothing from a few.
        good_enough = min(good_enough, AFTER_A_SOLVE.tighten_below)
    fits = zeros * (k + _VECTORS) <= np.clip(k * n // 3, _ROW_ENTRIES, 2 * _ROW_ENTRIES)
    pending = np.flatnonzero(~few & ~refuted & fits & (found.lower < good_enough))
    pending = pending[np.argsort(upper[pending], kind="stable")]
    _tighten(found, S, subgradients, pending, effort, progress.part(0.6, 1), until_refuted)
    return found


def _tighten(
    found: Sharpness,
    S: Columns,
    subgradients: Array,
    pending: Array,
    effort: Effort,
    progress: ProgressScope,
    until_refuted: bool,
) -> None:
    """Improve the bounds of the pending rows, a batch at a time, while the budget lasts."""
    (k, n), is_complex = S.shape, np.iscomplexobj(subgradients)
    budget = total = effort.scale * _BUDGET + _BUDGET_IN_STEPS * step_work((1, n, k), is_complex)
    size = max(1, _BATCH_ENTRIES // (k * n))
    for start in range(0, len(pending), size):
        # Once a row is refuted the status is known, and the other margins are worth less.
        reserve = total - effort.scale * _BUDGET if found.refuted.any() else 0
        if budget <= reserve or progress.report(max(1 - budget / total, start / len(pending))):
            break
        rows = pending[start : start + size]
        B = _on_zeros(S, rows)
        q = subgradients[rows][np.arange(k) != rows[:, None]].reshape(len(rows), k - 1)
        bounds = bound_margins(B, q, effort.margin_gap, budget, progress, until_refuted)
        budget -= bounds.work
        found.lower[rows] = np.fmax(found.lower[rows], bounds.lower)
        found.refuted[rows] = bounds.upper <= FLAT_BELOW
        for j, descent in zip(rows, bounds.descent, strict=True):
            found.descents[j] = np.insert(descent, j, 0)
        if until_refuted and found.refuted.any():
            break


def _on_zeros(S: Columns, rows: Array) -> Array:
    """For each of `rows`, the other rows on its zeros: (rows, samples, k - 1), padded with 0."""
    parts = [[np.delete(block.T[block[j] == 0], j, 1) for j in rows] for block in blocks(S)]
    samples, k = [np.concatenate(pieces) for pieces in zip(*parts, strict=True)], S.shape[0]
    stack = np.zeros((len(rows), max(k - 1, *map(len, samples)), k - 1), samples[0].dtype)
    for padded, chosen in zip(stack, samples, strict=True):
        padded[: len(chosen)] = chosen
    return stack


def _along_zeros(S: Columns, j: int, subgradient: Array) -> Array:
    """The part of the subgradient that keeps the zeros of row j."""
    basis, _ = np.linalg.qr(np.hstack([block[:, block[j] == 0] for block in blocks(S)]).conj())
    return np.asarray(subgradient - basis @ (adjoint(basis) @ subgradient))
