"""The paper's condition for non-negative amounts, and what the blur of the faces costs the atoms.

The smallest cone is the true one if the samples are sufficiently scattered in it: as shares, their
hull must hold the ball that touches every face (Fu, Huang and Sidiropoulos, 2018). A fitted cone
touches its samples whatever they are, so they must also come up to each face in numbers. The same
holds with the channels in place of the samples.
"""

from typing import Literal, NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.report import Scattered, ScatteredStatus
from minvol.models.cone import REACHED, reach_of

_DIRECTIONS = 400
_HELD = 0.9  # of the ball's radius: a sample of a filled cone falls a little short
_GUESSED = 0.3  # of the way from the purest sample to its atom, by which the atom may be off


class ConeCheck(NamedTuple):
    doubt: Literal["unreached", "unscattered"] | None
    scattered: Scattered  # its radius is the ball's over that of the hull
    errors: Array  # (k,), of unit atoms: what more samples would not take away


def check_cone(S: Array, A: Array) -> ConeCheck:
    """S, (k, m), holds some samples' sources, with the negative entries that noise gives them."""
    sizes = np.linalg.norm(A := A / np.abs(A).max(), axis=0)
    means = np.abs(S).mean(axis=1)
    shares, channels = _shares(S / means[:, None]), _shares((A / A.sum(axis=0)).T)
    by_channels = reach_of(shares) < REACHED <= reach_of(channels) and len(A) > 2 * len(S)
    points = channels if by_channels else shares
    radius = 1 / max(_held(points), 1e-9)
    status = ScatteredStatus.REFUTED if radius * _HELD > 1 else ScatteredStatus.NOT_REFUTED
    scattered = Scattered(status=status, radius_lower=radius, radius_upper=None, witness=None)

    # Each face is as uncertain as it is blurred, and each edge is a guess beyond the purest sample.
    below, units = np.minimum(shares, 0), A / sizes
    blurs = np.sqrt((below**2).sum(axis=1) / np.maximum(np.count_nonzero(below, axis=1), 1))
    weights, cosines = sizes * means / (sizes * means).max(), units.T @ units
    errors = np.sqrt(np.maximum(1 - cosines**2, 0) @ (blurs * weights) ** 2) / weights
    mixed = weights[:, None] * shares
    nearest = (cosines @ mixed / np.sqrt((mixed * (cosines @ mixed)).sum(axis=0))).max(axis=1)
    errors += _GUESSED * np.sqrt(2 * np.maximum(1 - nearest, 0)) * (not by_channels)
    if reach_of(points) < REACHED:
        return ConeCheck("unreached", scattered, errors)
    return ConeCheck("unscattered" if radius * _HELD > 1 else None, scattered, errors)


def _shares(Y: Array) -> Array:
    """Of the columns that are bright enough to have them."""
    totals = np.abs(Y).sum(axis=0)
    is_bright = totals > 0.1 * np.quantile(totals, 0.9)
    return np.asarray(Y[:, is_bright] / totals[is_bright])


def _held(shares: Array) -> float:
    """How far the hull reaches from the middle, over the ball's radius, in its worst direction."""
    k, inside = len(shares), np.maximum(shares, 0)
    directions = np.vstack([np.eye(k), np.random.default_rng(0).standard_normal((_DIRECTIONS, k))])
    directions -= directions.mean(axis=1, keepdims=True)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    inside /= inside.sum(axis=0) + 1e-300
    return float((directions @ inside).max(axis=1).min() * np.sqrt(k * (k - 1)))
