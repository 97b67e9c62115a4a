"""Exact sparse codes for more atoms than directions, and the atoms that make them exact.

The posterior says which sources a sample probably holds. Least squares on those then leaves no
residual if the guess was right, which fewer atoms than directions cannot do by chance.
"""

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import adjoint, column_norms, squared, unit_rows

_REWEIGHTINGS = np.geomspace(0.1, 1e-4, 14)  # the smoothing, relative to a sample's largest code
_ZERO = 10  # times the tolerance
_MOST_SUPPORT = 0.75  # of the directions
_SAMPLES_PER_ATOM = 8
_MOST_ALTERNATIONS = 150
_FITTED = 1e4  # times the usual squared residual
_GAINING, _PATIENCE = 0.8, 4  # the squared residual must fall to this share within so many steps


def exact_codes(A: Array, Z: Array, guess: Array, tolerance: float) -> Array:
    """Codes, (k, m), with A S = Z and few nonzeros, from a guess at them.

    A residual below `tolerance`, relative to a sample, is rounding. A sample that the guess does
    not solve goes through reweighted least squares (FOCUSS, by Gorodnitsky and Rao, 1997). If that
    finds no sparse code either, it gets as many atoms as it has directions.
    """
    (r, k), left = A.shape, np.arange(Z.shape[1])
    S, outer = np.zeros(guess.shape, A.dtype), np.einsum("ak,bk->kab", A, A.conj()).reshape(k, -1)
    levels = tolerance * column_norms(Z)
    # Between close atoms the posterior can mistake which one a sample lies on.
    alone = _on_largest(A, Z, unit_rows(adjoint(A)) @ Z, 1)
    guess = np.where(squared(Z - A @ alone).sum(axis=0) <= levels**2, alone, guess)
    for smoothing in _REWEIGHTINGS:
        codes = _on_largest(A, Z[:, left], guess, r - 1)
        solved = squared(Z[:, left] - A @ codes).sum(axis=0) <= levels[left] ** 2
        S[:, left[solved]] = (codes * (np.abs(codes) > _ZERO * levels[left]))[:, solved]
        left, guess = left[~solved], guess[:, ~solved]
        if not len(left):
            return S
        power = squared(guess)
        weights = (power / (power.max(axis=0) + 1e-300) + smoothing**2) ** 0.8
        duals = np.linalg.solve((weights.T @ outer).reshape(-1, r, r), Z.T[left, :, None])
        guess = weights * (adjoint(A) @ duals[..., 0].T)
    S[:, left] = _on_largest(A, Z[:, left], guess, r)
    return S


def least_squares_atoms(
    A: Array, b: Array, has_offset: bool, Z: Array, guess: Array
) -> tuple[Array, Array, float]:
    """Alternating least squares, with each sample on the support of its guessed code.

    Samples whose guess was wrong lose their weight as the others' residuals fall. Returns A, b,
    and the worst atom's typical residual in each direction that the fit leaves free; infinity if
    the codes are too dense.
    """
    (r, k), counts = A.shape, np.count_nonzero(guess, axis=0)
    size = min(int(np.quantile(counts, 0.7)) + 1, int(_MOST_SUPPORT * r))
    chosen = (counts > 0) & (counts <= size)
    if chosen.sum() < max(_SAMPLES_PER_ATOM * k, 0.1 * len(counts)):
        return A, b, np.inf
    Z, S, residuals = Z[:, chosen], guess[:, chosen], [np.inf] * _PATIENCE
    free = r - counts[chosen]
    loudest = np.argsort(-np.abs(S), axis=1)[:, : max(4, int(counts[chosen].sum() / (3 * k)))]
    while len(residuals) < _MOST_ALTERNATIONS:
        S = _on_largest(A, centred := Z - b[:, None], S, size)
        E = centred - A @ S
        errors = squared(E).sum(axis=0) / free
        residuals.append(np.quantile(errors[loudest], 0.25, axis=1).max())
        if not residuals[-1] < _GAINING * residuals[-1 - _PATIENCE]:
            break
        regressors = np.vstack([S, np.full(S.shape[1], has_offset)])
        weighted = adjoint(regressors / (1 + (errors / (4 * residuals[-1] + 1e-100)) ** 2))
        # A sample sees only the part of an atom's error that lies off its own support.
        step = (
            max(1, 0.9 * (r - 1) / free.mean())
            * E
            @ weighted
            @ np.linalg.pinv(regressors @ weighted)
        )
        A, b = A + step[:, :k], b + step[:, k]
    fitted = [at[errors[at] <= _FITTED * residuals[-1]] for at in loudest]
    return _upright(A, S, fitted), b, float(np.sqrt(residuals[-1]))


def _upright(A: Array, S: Array, samples: list[Array]) -> Array:
    """An atom that leans on another fits too, if that one's code holds a fixed share of its own.

    `samples` lists, for each atom, some that it is loud in.
    """
    shares = np.eye(len(S), dtype=A.dtype)
    for j, at in enumerate(samples):
        if len(at := at[S[j, at] != 0]):
            shares[:, j] = np.sort(S[:, at] / S[j, at], axis=1)[:, len(at) // 2]
    return np.asarray(A @ shares)


def _on_largest(A: Array, Z: Array, guess: Array, size: int) -> Array:
    """Least-squares codes, on up to `size` atoms: the largest nonzeros in each sample's guess."""
    support = np.argpartition(-np.abs(guess.T), size - 1, axis=1)[:, :size]
    is_used = np.take_along_axis(guess.T, support, axis=1) != 0
    atoms, S = A.T[support] * is_used[..., None], np.zeros(guess.shape[::-1], A.dtype)
    gram = atoms.conj() @ atoms.mT + 1e-13 * np.eye(size)
    codes = np.zeros((len(S), size, 1), A.dtype)
    for _ in range(2):  # the second pass makes up for what the normal equations lose
        codes += np.linalg.solve(gram, atoms.conj() @ (Z.T[:, :, None] - atoms.mT @ codes))
    np.put_along_axis(S, support, codes[..., 0], axis=1)
    return S.T
