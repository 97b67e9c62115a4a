"""Is a trial's true S a sharp local optimum? `local_status`, after two quick proofs.

On a small trial the general check costs a tenth of the solve. Either proof may fail, and then
nothing follows from it.
"""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.diagnose import local_status
from minvol.diagnostics.report import LocalStatus
from minvol.kernels.linalg import adjoint
from minvol.progress import OnProgress

_MOST_WORK = 1e8  # k^3 n, for a Gram matrix a row
_CLEARLY = 1e-4  # anything closer is left to the general check
_SPANS_ABOVE = 1e-7  # of a Gram matrix's trace, for its least eigenvalue
_CLIP, _MOST_CLIPS = 0.9, 20


def truth_status(S: Array, mixtures: Array, on_progress: OnProgress | None = None) -> LocalStatus:
    """`mixtures @ S` are the sources that the solve found. They only ever save time."""
    k, n = S.shape
    if k**3 * n <= _MOST_WORK:
        norms = np.abs(S).sum(axis=1)
        codes = S / norms[:, None]
        if _is_beaten(codes, mixtures * norms):
            return LocalStatus.REFUTED
        if _has_multipliers(codes):
            return LocalStatus.CERTIFIED
    return local_status(S, on_progress)


def _is_beaten(S: Array, mixtures: Array) -> bool:
    """Row j is sharp only if e_j minimises |h S|_1 among all h with h_j = 1.

    That problem is convex, so a better h refutes it from however far away.
    """
    largest = np.abs(mixtures).max(axis=1)
    return bool(np.any(np.abs(mixtures @ S).sum(axis=1) < (1 - _CLEARLY) * largest))


def _has_multipliers(S: Array) -> bool:
    """Whether each row has a g on its zeros, of modulus below 1, that cancels its nonzeros' pull.

    Alternates between clipping g and the least correction that cancels the pull again.
    """
    k, S_H = len(S), adjoint(S)
    lengths = np.linalg.norm(S, axis=0)
    weights = (S == 0) / np.where(lengths > 0, lengths, np.inf)
    grams = np.stack([(S * row) @ S_H for row in weights])
    traces, rows, others = np.einsum("jii->j", grams).real, np.arange(k), 1 - np.eye(k)
    grams[rows, rows, rows] = traces  # row j is absent from its own zeros
    floors = _SPANS_ABOVE * traces
    try:
        np.linalg.cholesky(grams - floors[:, None, None] * np.eye(k))
    except np.linalg.LinAlgError:
        return False
    inverses = np.linalg.inv(grams)
    pulls = -(np.sign(S) @ S_H)
    g = np.zeros_like(S)
    for _ in range(_MOST_CLIPS):
        left = (pulls[rows] - g @ S_H) * others[rows]
        g += weights * ((left[:, None] @ inverses)[:, 0] @ S)
        # Cancelling what rounding has left would move no entry of g by more than this.
        slack = np.linalg.norm((pulls[rows] - g @ S_H) * others[rows], axis=1) / floors[rows]
        moduli = np.abs(g)
        still = ~(moduli.max(axis=1) + slack < 1 - _CLEARLY)
        if not still.any():
            return True
        rows, weights, inverses = rows[still], weights[still], inverses[still]
        g = g[still] * (_CLIP / np.maximum(moduli[still], _CLIP))
    return False
