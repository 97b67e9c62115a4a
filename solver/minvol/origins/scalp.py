"""Where the electrodes are, by their names or their positions."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np

from minvol.arrays import Array

FEWEST_ELECTRODES = 8  # that make a map
_FEWEST_ROWS = 3  # F1 to F10 alone are more likely ten forces
_OLD_NAMES = {"t3": "t7", "t4": "t8", "t5": "p7", "t6": "p8"}
# "EEG Fp1-REF" and "Fp1." are Fp1. "Fp1-F7" is a difference, which has no one place.
_NAME = re.compile(
    r"(?:eeg[ _.-]*)?(?P<row>af[fp]?|[fcptoi]{1,3})(?P<column>\d{1,2}h?|z)"
    r"(?:[ _:-]+(?:ref\d?|le|re|avg?|ar|c[lp]?[ez]|fcz|[am][12]{1,2}|a1a2))?[. ]*"
)


def standard_places(names: Sequence[str] | None) -> Array | None:
    """(d, 3): the electrodes of the 10-05 system that have these names, on a sphere, and NaN for
    the other channels. None unless the cap is of that system."""
    found = [_NAME.fullmatch(name.strip().lower()) for name in names or ()]
    alike = [name for name in found if name]
    if len(alike) < FEWEST_ELECTRODES or len({name["row"] for name in alike}) < _FEWEST_ROWS:
        return None
    known, nowhere = _ten_five(), np.full(3, np.nan)
    bare = [name["row"] + name["column"] if name else "" for name in found]
    places = np.array([known.get(name, nowhere) for name in bare])
    # A cap that is numbered in strips has a C3 too, somewhere else, and also a C30.
    return places if len(placed(places)) >= max(FEWEST_ELECTRODES, len(alike) / 2) else None


def placed(places: Array) -> Array:
    """The channels that have a place, and of those that share one the first."""
    known = np.flatnonzero(np.isfinite(places).all(axis=1) & places.any(axis=1))
    return np.sort(known[np.unique(places[known].round(4), axis=0, return_index=True)[1]])


@cache
def _ten_five() -> dict[str, Array]:
    """Oostenveld and Praamstra's (2001) system, by lower-case name."""
    import mne

    positions = mne.channels.make_standard_montage("spherical_1005").get_positions()["ch_pos"]
    places = {name.lower(): place for name, place in positions.items()}
    return places | {old: places[new] for old, new in _OLD_NAMES.items()}
