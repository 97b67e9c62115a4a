"""Whether anything can say what a fit's components are. This is cheap where nothing can."""

from collections.abc import Sequence

import numpy as np

from minvol.arrays import Array
from minvol.containers.kinds import UNKNOWN, kinds_of
from minvol.containers.sensors import Sensors
from minvol.options import Options
from minvol.origins.choice import Label, Origin
from minvol.origins.scalp import FEWEST_ELECTRODES, placed, standard_places
from minvol.prepare.columns import ArrayColumns, Columns

_LOWEST_RATE = 64
_REFERENCES = {Origin.EYE: "eog", Origin.HEART: "ecg"}


def label(
    A: Array,
    X: Columns,
    S: Columns,
    names: Sequence[str] | None,
    sensors: Sensors,
    left_out: Array,
    options: Options,
) -> list[Label]:
    """Each component's origin and its probability, or an empty list where X is not EEG."""
    if (rate := options.rate or 0) < _LOWEST_RATE or A.dtype.kind == "c":
        return []
    kinds = np.array(sensors.kinds or (kinds_of(names) if names else [UNKNOWN] * len(A)))
    places = _places(names, kinds, sensors.positions)
    references: list[tuple[Origin, Columns, Array]] = []
    for origin, kind in _REFERENCES.items():
        beside = np.flatnonzero([each == kind for each in sensors.reference_kinds])
        if len(beside) and sensors.references is not None:
            references.append((origin, ArrayColumns(sensors.references), beside))
        # Twelve leads of ECG are the recording, not a witness to it.
        if 0 < len(fitted := np.flatnonzero(kinds == kind)) < len(A) / 2:
            references.append((origin, X, fitted))
    if places is None and not references:
        return []
    from minvol.origins.evidence import weigh  # which loads SciPy's filters

    return weigh(A, S, places, references, rate, left_out, options.breaks or ())


def _places(names: Sequence[str] | None, kinds: Array, positions: Array | None) -> Array | None:
    """As in EEGLAB, on whose maps ICLabel learned: about the head's centre, with Fpz and Oz at 92
    degrees from Cz. Names go first, since programs differ on the axes of positions."""
    if (standard := standard_places(names)) is not None:
        around = np.hypot(standard[:, 0], standard[:, 1])
        down = np.arctan2(around, standard[:, 2]) * 92 / 72  # MNE's sphere has them at 72
        across = standard[:, :2] / np.maximum(around, 1e-12)[:, None]
        places = np.column_stack([across * np.sin(down)[:, None], np.cos(down)])
        places[~np.isin(kinds, ["eeg", UNKNOWN])] = np.nan
    elif positions is not None:
        places = np.where((kinds == "eeg")[:, None], positions, np.nan)
    else:
        return None
    if len(known := places[placed(places)]) < FEWEST_ELECTRODES:
        return None
    sphere = np.linalg.lstsq(np.c_[2 * known, np.ones(len(known))], np.square(known).sum(axis=1))[0]
    centred = np.full_like(places, np.nan)
    centred[placed(places)] = known - sphere[:3]
    return centred
