"""How far a fit is from the truth."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def truth_of(fit, A, S):
    """For each component, its atom's distance from its true partner, and its source's leak."""
    found, true = fit.A / np.linalg.norm(fit.A, axis=0), A / np.linalg.norm(A, axis=0)
    cosines = true.conj().T @ found
    turned = true[:, :, None] * np.where(cosines == 0, 1, np.sign(cosines))
    distances = np.linalg.norm(found[:, None] - turned, axis=0).T  # a cosine resolves only 1e-8
    # The root keeps a right atom from giving up its partner to a wrong one.
    errors, (mine, theirs) = np.full(len(distances), 2**0.5), linear_sum_assignment(distances**0.5)
    errors[mine] = distances[mine, theirs]
    if fit.W is None:
        return errors, 0 * errors
    shares = np.sort(np.abs(fit.W @ A) * np.linalg.norm(S, axis=1), axis=1)
    return errors, np.linalg.norm(shares[:, :-1], axis=1) / np.linalg.norm(shares, axis=1)


def separation_db(W: np.ndarray, A: np.ndarray, S: np.ndarray) -> float:
    """The mean over the rows of W of the strongest source's energy against all the others'."""
    energy = np.sort(np.abs(W @ A) ** 2 * np.sum(np.abs(S) ** 2, axis=1), axis=1)
    return float(np.mean(10 * np.log10(energy[:, -1] / (energy[:, :-1].sum(axis=1) + 1e-300))))
