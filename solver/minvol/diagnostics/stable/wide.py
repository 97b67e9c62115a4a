"""Misfits of a dictionary with more atoms than channels: too many atoms, too few, or a delay."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import Cause, Kind
from minvol.diagnostics.numerics import lengths
from minvol.diagnostics.report import MOST_LEAK
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.dependence import Dependence
from minvol.diagnostics.stable.reading import Reading
from minvol.kernels.linalg import squared
from minvol.model import Model
from minvol.progress import ProgressScope

_NEAR, _DUPLICATE = 0.97, 0.998  # squared cosines between white atoms
_FAR_LESS, _NEGLIGIBLE = 0.3, 0.08  # of the median atom's energy, or of its uses
_FOLLOWS = 0.5  # a correlation between the moduli of two codes
_CODED = 5000  # samples
_DELAYED = 0.02  # of a channel's power


def wide_causes(
    solved: Solved,
    answer: Reading,
    X: Array,
    waves: Array,
    chance: Array,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Iterator[Cause]:
    """`waves` are the sources before any transform, and `chance` is how far sampling moves each."""
    k, is_loose = len(chance), chance > MOST_LEAK**2
    if X.dtype.kind != "c":  # instant real mixtures are in phase at every frequency
        Y = np.linalg.svd(answer.W, full_matrices=False)[0].T @ waves
        white = Dependence.of(Y, 0 * Y[:, :1])
        # Clipping a mixture would shift its phases, if its sources differ when played backwards.
        if replace(white, scores=white.Y).through_a_filter()[1].sum(axis=1).max() > _DELAYED:
            yield Cause(Kind.ECHO, np.ones(k), "X")
            return
    is_vague = is_loose.mean() > 0.5  # then only a duplicate says anything about the count
    is_spare = _spare(solved.model, answer, X, None if is_vague else is_loose)
    if is_spare.any():
        is_spare |= _twins(answer, _NEAR)[is_spare].any(axis=0)  # each holds part of the source
        yield Cause(Kind.SPARE, 1.0 * is_spare, "X", {"rank": k - 1})
    elif not is_vague:  # with the right rank, one more atom is spare in its turn
        model = solved.estimator.wider(X, rng, progress)
        wider = Reading.of(model, X, solved.spread)
        new = np.setdiff1d(np.arange(k + 1), old := answer.partners(wider.A))[0]
        is_own = _energies(wider)[new] > _NEGLIGIBLE and not _twins(wider, _NEAR)[new].any()
        if is_own and not _spare(model, wider, X, np.zeros(k + 1, bool)).any():
            moves = 1.5 * answer.distance(wider.A[:, old]).leaks.sum(axis=1)
            yield Cause(Kind.RANK, moves, "X", {"rank": k + 1})


def _spare(model: Model, reading: Reading, X: Array, is_loose: Array | None) -> Array:
    """The atoms with no source of their own. A true one may be rare or slight, but seldom both."""
    is_duplicate = np.asarray(_twins(reading, _DUPLICATE).any(axis=1))
    if is_loose is None:
        return is_duplicate
    moduli = np.abs(model.transform(X[:, :: X.shape[1] // _CODED + 1]))
    uses, centred = np.count_nonzero(moduli, axis=1), moduli - moduli.mean(axis=1, keepdims=True)
    centred /= lengths(centred, 1)[:, None]
    follows = centred @ centred.T - np.eye(len(uses)) > _FOLLOWS
    is_slight = (_energies(reading) < _FAR_LESS) | (_twins(reading, _NEAR) | follows).any(axis=1)
    return np.asarray((is_loose | (uses < _FAR_LESS * np.median(uses))) & is_slight | is_duplicate)


def _energies(reading: Reading) -> Array:
    energies = squared(reading.W @ reading.A).sum(axis=0)
    return np.asarray(energies / np.median(energies))


def _twins(reading: Reading, least: float) -> Array:
    return np.asarray(reading.affinities(reading.A) - np.eye(len(reading.W)) > least)
