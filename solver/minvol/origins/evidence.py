"""What ICLabel and a recording's own EOG and ECG say of each component."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from minvol.arrays import Array
from minvol.origins import excerpt, iclabel
from minvol.origins.choice import STRONG, Label, Origin
from minvol.origins.scalp import placed
from minvol.prepare.columns import Columns

_COLUMN = {origin: column for column, origin in enumerate(Origin)}
_FEWEST_SECONDS = 5
_MICROVOLTS = 10  # in a usual channel. X is scaled to it, since its unit may not be known
_ON_THE_SCALP = 0.3  # of an atom's peak, each channel being scaled to unit variance
_BEATING = 5  # kurtosis. Noise and rhythms have 3 or less, and an ECG 10 or more
_MAINS = (50, 60, 100)
_LEAST_CORRELATION = 0.5
_REFERENCE_BAND = (1, 40)  # Hz
_LAGS = (-0.02, -0.01, 0, 0.01, 0.02)  # seconds: a beat has another shape on the scalp


def weigh(
    A: Array,
    S: Columns,
    places: Array | None,
    references: Sequence[tuple[Origin, Columns, Array]],
    rate: float,
    left_out: Array,
    breaks: Sequence[int],
) -> list[Label]:
    """`references` are what each witnesses, its matrix, and its rows there."""
    k, n = S.shape
    chosen = excerpt.choose(n, k, rate, left_out, breaks)
    if sum(at.stop - at.start for at in chosen) < _FEWEST_SECONDS * rate:
        return []
    sources = excerpt.in_band([excerpt.read(S, at, left_out) for at in chosen], iclabel.BAND, rate)
    odds = np.zeros((k, len(Origin))) if places is None else _by_iclabel(A, places, sources, rate)
    for origin, signals, rows in references:
        own = [excerpt.read(signals, at, left_out)[rows] for at in chosen]
        own = [np.nan_to_num(each, posinf=0, neginf=0) for each in own]
        alike = _correlations(sources, excerpt.in_band(own, _REFERENCE_BAND, rate), origin, rate)
        is_alike = alike >= _LEAST_CORRELATION
        if origin == Origin.EYE:  # an EOG records the frontal brain too
            is_alike &= alike > odds[:, _COLUMN[Origin.BRAIN]]
        surest = np.maximum(alike, odds[:, _COLUMN[origin]])
        odds[is_alike] = np.outer(surest[is_alike], np.eye(len(Origin))[_COLUMN[origin]])
    return [
        (list(Origin)[row.argmax()], round(float(row.max()), 3)) if row.any() else (None, None)
        for row in odds
    ]


def _by_iclabel(A: Array, places: Array, sources: list[Array], rate: float) -> Array:
    electrodes, spread = placed(places), np.hstack(sources).std(axis=1)
    sizes = np.abs(A * spread)
    sizes /= np.maximum(np.linalg.norm(sizes, axis=1, keepdims=True), np.finfo(float).tiny)
    atoms = A[electrodes] - A[electrodes].mean(axis=0)
    is_seen = sizes[electrodes].max(axis=0) > _ON_THE_SCALP * sizes.max(axis=0)
    seen = np.flatnonzero(is_seen & atoms.any(axis=0))
    odds = np.zeros((A.shape[1], len(Origin)))
    if not len(seen):
        return odds
    # As in EEGLAB, a source has the size that it has on the scalp.
    gains = atoms.std(axis=0) * _MICROVOLTS / np.median(np.linalg.norm(atoms * spread, axis=1))
    sources = [(each[seen] * gains[seen, None]).astype("f4") for each in sources]
    odds[seen] = iclabel.probabilities(atoms[:, seen], places[electrodes], sources, rate)
    if odds[:, [_COLUMN[Origin.BRAIN], _COLUMN[Origin.EYE]]].max() < STRONG:
        return np.zeros_like(odds)  # it knows only EEG, and takes white noise for muscles
    # ICLabel calls a broad gradient a heart, and any source with some hum in it the mains.
    # Removing those took 40% of a recording's alpha, so they must show what defines them.
    for origin, shows in ((Origin.HEART, _beats), (Origin.LINE, _hums)):
        refuted = seen[~shows(sources, rate)]
        odds[refuted, _COLUMN[Origin.OTHER]] += odds[refuted, _COLUMN[origin]]
        odds[refuted, _COLUMN[origin]] = 0
    return np.minimum(odds, 1)


def _beats(sources: list[Array], rate: float) -> Array:
    """Whether most stretches of three seconds have spikes."""
    squares = (np.square(part) for part in excerpt.windows(sources, round(3 * rate)))
    kurtoses = [(each**2).mean(axis=2) / (each.mean(axis=2) ** 2 + 1e-30) for each in squares]
    return np.asarray(np.median(np.hstack(kurtoses), axis=1) > _BEATING)


def _hums(sources: list[Array], rate: float) -> Array:
    """Whether most of the power is at a frequency of the mains."""
    parts = excerpt.windows(sources, second := round(rate))
    terms = (fft.rfft(part * np.hanning(part.shape[2]), second) for part in parts)
    power = np.sum([(np.abs(each) ** 2).sum(axis=1) for each in terms], axis=0)
    is_mains = np.abs(np.arange(power.shape[1])[:, None] - _MAINS).min(axis=1) <= 1
    return np.asarray(power[:, is_mains].sum(axis=1) > power.sum(axis=1) / 2)


def _correlations(sources: list[Array], own: list[Array], origin: Origin, rate: float) -> Array:
    """Of each source with the mixture of these channels that is most like it."""
    S, R = np.hstack(sources), np.hstack(own)
    R = R / np.maximum(R.std(axis=1, keepdims=True), np.finfo(float).tiny)
    if origin == Origin.HEART:
        R = R[_beats([R], rate)]  # a lead that has come off shows the reference electrode
        R = np.vstack([np.roll(R, round(lag * rate), axis=1) for lag in _LAGS])
    explained = np.linalg.lstsq(R.T, S.T)[0].T @ R
    sizes = np.maximum(np.linalg.norm(S, axis=1), np.finfo(float).tiny)
    return np.asarray(np.minimum(np.linalg.norm(explained, axis=1) / sizes, 1))
