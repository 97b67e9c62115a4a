"""A search for a w with |w S|_1 < |w|_2, which refutes the sufficiently scattered condition.

Here w is a row that multiplies S as it stands. The rows of S have l1 norm 1.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Effort
from minvol.diagnostics.numerics import TINY, lengths
from minvol.diagnostics.totals import blocks
from minvol.kernels.linalg import adjoint, gaussian, row_norms, single
from minvol.models.densities import SmoothedL1
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.progress import ProgressScope

_SIGN = SmoothedL1(1e-12)
_STARTS = 8  # of each kind
_STEPS = 24
_POLISH_STEPS = 30
_OFF_AXIS = 0.95  # a unit vector with a larger entry has slid to an axis, where the radius is 1


def radii(W: Array, S: Columns) -> Array:
    """|w|_2 / |w S|_1 for each row of W."""
    norms = np.zeros(len(W))
    for block in blocks(S, rows=len(W)):
        norms += np.abs(W @ block).sum(axis=1)
    # Rounding in the sum must not make a radius look larger than it is.
    return np.asarray(lengths(W, 1) / (norms + 1e-15 * np.abs(W).sum(axis=1) + TINY))


def search_witness(
    S: Columns,
    hints: Array,
    descents: Array,
    effort: Effort,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> tuple[Array, float]:
    """The w with the largest radius found, and that. `hints` are starts, `descents` leave axes."""
    (k, n), most = S.shape, effort.scale * max(2000, 60 * S.shape[0])
    at = np.sort(rng.choice(n, most, replace=False)) if n > most else slice(None)
    samples, count = S.read(at) * max(1, n / most), _STARTS * min(effort.scale, 8)
    beside, narrow = _beside_axes(S, descents, count), single(samples)
    W = np.concatenate([beside, hints, _pairs(narrow, count), gaussian(rng, (count, k), samples)])
    W /= lengths(W, 1)[:, None]
    W = np.concatenate(
        [W, _descend(W, narrow, _STEPS * min(effort.scale, 4), progress.part(0, 0.7))]
    )
    found = radii(W, ArrayColumns(samples))
    promising = np.where(np.abs(W).max(axis=1) < _OFF_AXIS, found, 0)
    best = [*W[: len(beside)], *W[np.argsort(-found)[:count]]]
    for start in np.argsort(-promising)[: min(effort.scale, 4)]:
        if promising[start] > 0.93 and not progress.report(0.8):
            best += [W[start], _polish(W[start], samples, progress)]
    if progress.stopped:
        return W[0], 0.0
    found = radii(np.array(best), S)
    return best[found.argmax()], float(found.max())


def _beside_axes(S: Columns, descents: Array, count: int) -> Array:
    """The best point along the descent from each of a few axes."""
    k = len(descents)
    rows = np.flatnonzero(descents.any(axis=1))[:count]
    if not len(rows):
        return descents[rows]
    distances = 4.0 ** np.arange(-12, 1)
    steps = descents[rows] / lengths(descents[rows], 1)[:, None]
    lines = np.eye(k)[rows, None, :] + distances[:, None] * steps[:, None, :]
    best = radii(lines.reshape(-1, k), S).reshape(len(rows), -1).argmax(axis=1)
    return np.asarray(lines[np.arange(len(rows)), best])


def _pairs(S: Array, count: int) -> Array:
    """Sums of two axes, for the pairs of rows that promise to cancel most."""
    roots = np.sqrt(np.abs(S))
    signed = S / (roots + 1e-20)
    agreement = signed @ adjoint(signed)
    first, second = np.triu_indices(len(S), 1)
    best = np.argsort(-(roots @ roots.T + np.abs(agreement))[first, second])[:count]
    first, second = first[best], second[best]
    W = np.zeros((len(best), len(S)), S.dtype)
    W[np.arange(len(best)), first] = 1
    phases = np.sign(agreement[first, second])
    W[np.arange(len(best)), second] = np.where(phases == 0, 1, -phases)
    return W


def _descend(W: Array, S: Array, steps: int, progress: ProgressScope) -> Array:
    """Normalised subgradient steps on the sphere, with momentum. Returns each start's best."""
    W, SH = single(W), adjoint(S)
    best, least, velocity = W.copy(), np.full(len(W), np.inf), np.zeros_like(W)
    for step, length in enumerate(np.geomspace(0.25, 0.02, steps).tolist()):
        if progress.report(step / steps):
            break
        gradient = _SIGN.score(W @ S).score @ SH
        norms = np.vecdot(W, gradient).real
        np.copyto(best, W, where=(norms < least)[:, None])
        least = np.minimum(least, norms)
        gradient -= norms[:, None] * W
        gradient *= (length / (row_norms(gradient) + 1e-12))[:, None]
        velocity = 0.5 * velocity - gradient
        W += velocity
        W /= row_norms(W)[:, None]
    return best


def _polish(w: Array, S: Array, progress: ProgressScope) -> Array:
    """Reweighted least squares: each step minimises a quadratic that lies above |w S|_1."""
    for floor in np.geomspace(3e-2, 1e-6, _POLISH_STEPS):
        if progress.report(0):
            break
        moduli = np.abs(w @ S)
        gram = (S / (moduli + floor * moduli.mean() + TINY)) @ adjoint(S)
        w = np.linalg.eigh(gram)[1][:, 0].conj()
    return w
