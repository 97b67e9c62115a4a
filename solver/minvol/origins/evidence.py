"""What ICLabel and a recording's own EOG and ECG say of each component."""

from collections.abc import Sequence

import numpy as np
from scipy import fft
from scipy.signal import find_peaks

from minvol.arrays import Array
from minvol.origins import excerpt, iclabel
from minvol.origins.choice import STRONG, Label, Origin
from minvol.origins.scalp import placed
from minvol.prepare.columns import Columns

_COLUMN = {origin: column for column, origin in enumerate(Origin)}
_FEWEST_SECONDS = 5
_MICROVOLTS = 10  # in a usual channel. X is scaled to it, since its unit may not be known
_ON_THE_SCALP = 0.3  # of an atom's peak, each channel being scaled to unit variance
_BEAT = (-0.2, 0.4)  # seconds around its peak, from the P wave to the T wave
_SPIKE, _FEWEST_BEATS = 3, 5  # standard deviations; beats that make an average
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
    # ICLabel is as sure of a source with some beats or hum in it as of one with nothing else.
    # Removing such a heart took 40% of a recording's alpha.
    for origin, purity in ((Origin.HEART, _beating), (Origin.LINE, _humming)):
        excess = np.maximum(odds[seen, _COLUMN[origin]] - purity(sources, rate), 0)
        odds[seen, _COLUMN[origin]] -= excess
        odds[seen, _COLUMN[Origin.OTHER]] += excess
    return np.minimum(odds, 1)


def _beating(sources: list[Array], rate: float) -> Array:
    """Each source's correlation with a train of its own average beat."""
    around, correlations = np.arange(*np.rint(np.multiply(_BEAT, rate)).astype(int)), []
    for source in np.hstack(sources):
        upright = source * np.sign(np.quantile(source, [0.005, 0.995]).sum())
        peaks = find_peaks(upright, _SPIKE * source.std(), distance=-2 * around[0])[0]
        total = source.take(peaks[:, None] + around, mode="clip").sum(axis=0)
        energy = total @ total / len(peaks) if len(peaks) >= _FEWEST_BEATS else 0
        correlations.append(np.sqrt(energy / (source @ source or 1)))
    return np.array(correlations)


def _humming(sources: list[Array], rate: float) -> Array:
    """Each source's correlation with its own part at the frequencies of the mains."""
    parts = excerpt.windows(sources, second := round(rate))
    terms = (fft.rfft(part * np.hanning(part.shape[2]), second) for part in parts)
    power = np.sum([(np.abs(each) ** 2).sum(axis=1) for each in terms], axis=0)
    is_mains = np.abs(np.arange(power.shape[1])[:, None] - _MAINS).min(axis=1) <= 1
    return np.asarray(np.sqrt(power[:, is_mains].sum(axis=1) / power.sum(axis=1)))


def _correlations(sources: list[Array], own: list[Array], origin: Origin, rate: float) -> Array:
    """Of each source with the mixture of these channels that is most like it."""
    S, R = np.hstack(sources), np.hstack(own)
    R = R / np.maximum(R.std(axis=1, keepdims=True), np.finfo(float).tiny)
    if origin == Origin.HEART:
        R = R[_beating([R], rate) > _LEAST_CORRELATION]  # a loose lead shows only the reference
        R = np.vstack([np.roll(R, round(lag * rate), axis=1) for lag in _LAGS])
    explained = np.linalg.lstsq(R.T, S.T)[0].T @ R
    sizes = np.maximum(np.linalg.norm(S, axis=1), np.finfo(float).tiny)
    return np.asarray(np.minimum(np.linalg.norm(explained, axis=1) / sizes, 1))
