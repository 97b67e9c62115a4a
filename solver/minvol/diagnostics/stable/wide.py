"""Misfits of a dictionary with more atoms than channels: too many atoms, too few, or a delay."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.causes import Cause, condemned
from minvol.diagnostics.numerics import lengths
from minvol.diagnostics.report import MOST_LEAK
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.dependence import Dependence
from minvol.diagnostics.stable.replicates import Reading
from minvol.kernels.linalg import squared
from minvol.model import Model
from minvol.progress import ProgressScope

_NEAR = 0.97  # a squared cosine between white atoms
_DUPLICATE = 0.998
_FAR_LESS = 0.3  # of the median atom's energy, or of its uses
_NEGLIGIBLE = 0.08
_FOLLOWS = 0.5  # a correlation between the moduli of two codes
_CODED = 5000  # samples
_DELAYED = 0.02  # of a channel's power


def delay_causes(answer: Reading, X: Array) -> list[Cause]:
    """No filter isolates a source, but instant real mixtures are in phase at every frequency."""
    if X.dtype.kind == "c":
        return []
    Y = np.linalg.svd(answer.W, full_matrices=False)[0].T @ answer.sources(X)
    channels = Dependence.of(Y, 0 * Y[:, :1])
    # Clipping a mixture would shift its phases, if its sources differ when played backwards.
    delayed = replace(channels, scores=channels.Y).through_a_filter().delayed
    is_delayed = delayed.sum(axis=1).max() > _DELAYED
    return [condemned("echo", np.ones(len(answer.W), bool))] if is_delayed else []


def atom_count_causes(
    solved: Solved,
    answer: Reading,
    X: Array,
    chance: Array,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> list[Cause]:
    """`chance` is (k,): the squared distance by which sampling may move each white atom."""
    k, is_loose = len(chance), chance > MOST_LEAK**2
    if np.median(chance) > MOST_LEAK**2:  # no count of atoms would be the cure
        is_twin = np.asarray(_twins(answer, _DUPLICATE).any(axis=1))
        return [condemned("spare", is_twin)] if is_twin.any() else []
    if (is_spare := _spare(solved.model, answer, X, is_loose)).any():
        is_spare |= _twins(answer, _NEAR)[is_spare].any(axis=0)  # each holds part of the source
        return [condemned("spare", is_spare)]
    # With the right rank, one more atom is spare in its turn. Otherwise it finds a source.
    model = solved.estimator.refit(X, k + 1, rng, progress)
    wider = Reading.of(model, X, solved.spread)
    new = np.setdiff1d(np.arange(k + 1), answer.partners(wider.A)[1])[0]
    energies = squared(wider.white).sum(axis=0)
    is_own = (
        energies[new] > _NEGLIGIBLE * np.median(energies) and not _twins(wider, _NEAR)[new].any()
    )
    if not is_own or _spare(model, wider, X, np.zeros(k + 1, bool)).any():
        return []
    distance = answer.distance(wider.A)
    return [Cause("rank", distance.leaks, distance.atoms, is_plain=True)]


def _spare(model: Model, reading: Reading, X: Array, is_loose: Array) -> Array:
    """The atoms with no source of their own. A true one may be rare or slight, but seldom both."""
    moduli = np.abs(model.transform(X[:, :: X.shape[1] // _CODED + 1]))
    uses, energies = np.count_nonzero(moduli, axis=1), squared(reading.white).sum(axis=0)
    centred = moduli - moduli.mean(axis=1, keepdims=True)
    centred /= lengths(centred, 1)[:, None]
    follows = np.triu(centred @ centred.T, 1) > _FOLLOWS
    is_slight = energies < _FAR_LESS * np.median(energies)
    is_slight |= (_twins(reading, _NEAR) | follows | follows.T).any(axis=1)
    is_doubtful = is_loose | (uses < _FAR_LESS * np.median(uses))
    return np.asarray((is_doubtful & is_slight) | _twins(reading, _DUPLICATE).any(axis=1))


def _twins(reading: Reading, least: float) -> Array:
    affinities = reading.affinities(reading.A)
    return np.asarray(affinities - np.eye(len(affinities)) > least)
