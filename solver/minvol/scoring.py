"""How far a dictionary is from the truth."""

import numpy as np
from numpy.typing import ArrayLike

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.pairing import best_pairs
from minvol.prepare.validation import as_matrix

RECOVERED_BELOW = 1e-5
NEAR_ORACLE = 5  # times the oracle's error. The likelihood's is 1.2 to 4 times it on sparse sources
_MOST_ERROR = 0.7  # one atom that is missed altogether gives about 1


def recovery_error(A_true: ArrayLike, A: ArrayLike) -> float:
    """The Frobenius distance between unit atoms, after matching their order and sign or phase.

    An atom that has no partner, because the two differ in rank, is at distance 1.
    """
    truth, found = _unit_columns(A_true, "A_true"), _unit_columns(A, "A")
    if len(truth) != len(found):
        raise InputError(f"A_true has {len(truth)} channels, but A has {len(found)}.", "A")
    cosines = found.conj().T @ truth
    mine, theirs = best_pairs(np.abs(cosines))
    phases = np.exp(1j * np.angle(cosines[mine, theirs]))
    distance = np.linalg.norm(found[:, mine] * phases - truth[:, theirs])
    return float(np.sqrt(distance**2 + abs(truth.shape[1] - found.shape[1])))


def is_near_oracle(error: float, oracle_error: float) -> bool:
    """Whether a recovery error is about as small as the noise allows, with no atom missed."""
    return error < max(RECOVERED_BELOW, min(NEAR_ORACLE * oracle_error, _MOST_ERROR))


def _unit_columns(A: ArrayLike, name: str) -> Array:
    atoms = as_matrix(A, name).astype(complex)
    peaks = np.abs(atoms).max(axis=0)
    if not peaks.all():
        raise InputError(f"{name} has an all-zero column, which has no direction.", name)
    atoms /= peaks  # squaring tiny or huge units would leave float64's range
    return np.asarray(atoms / np.linalg.norm(atoms, axis=0))
