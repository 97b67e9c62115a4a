"""`match`: which components of two fits are the same."""

from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.containers.kinds import plain_name
from minvol.errors import InputError
from minvol.model import Model
from minvol.pairing import best_pairs


class Pair(NamedTuple):
    """Component `a` of one fit and `b` of the other, and the cosine between their atoms."""

    a: int
    b: int
    similarity: float


def match(fit_a: Model, fit_b: Model, least: float = 0.9) -> list[Pair]:
    """The pairs of components whose atoms are alike, the most alike first.

    Each component is in at most one pair. Atoms are compared whatever their sign or phase, on the
    channels that both fits name, with each channel scaled alike so that units play no part.

    Args:
        least: The lowest similarity of a pair, from 0 to 1. With 0, all that can be are paired.
    """
    if not 0 <= least <= 1:
        raise InputError(f"least is {least}, but a similarity is from 0 to 1.", "least")
    first, second = _on_shared_channels(fit_a, fit_b)
    scale = np.sqrt(np.abs(first).max(axis=1)) * np.sqrt(np.abs(second).max(axis=1))
    first, second = (A[scale > 0] / scale[scale > 0, None] for A in (first, second))
    first, second = (A / (np.linalg.norm(A, axis=0) + 1e-300) for A in (first, second))
    cosines = np.minimum(np.abs(first.conj().T @ second), 1)
    # A pair that will be dropped must not take a component from one that will be kept.
    rows, columns = best_pairs(cosines**2 * (cosines >= least))
    pairs = map(Pair, rows.tolist(), columns.tolist(), cosines[rows, columns].tolist())
    return sorted((pair for pair in pairs if pair.similarity >= least), key=lambda p: -p.similarity)


def _on_shared_channels(fit_a: Model, fit_b: Model) -> tuple[Array, Array]:
    names_a, names_b = fit_a.channel_names, fit_b.channel_names
    if not names_a or not names_b or names_a == names_b:
        if len(fit_a.A) != len(fit_b.A):
            raise InputError(
                f"The fits have {len(fit_a.A)} and {len(fit_b.A)} channels, and no names to match "
                "them by. Give channel_names to both."
            )
        return fit_a.A, fit_b.A
    in_a, in_b = ({plain_name(name): i for i, name in enumerate(x)} for x in (names_a, names_b))
    if len(shared := [name for name in in_a if name in in_b]) < 2:
        raise InputError("The fits have fewer than two channels of the same name to compare.")
    return fit_a.A[[in_a[name] for name in shared]], fit_b.A[[in_b[name] for name in shared]]
