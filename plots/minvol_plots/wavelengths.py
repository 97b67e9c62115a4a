"""Where the channels lie along a spectrum. Free of Matplotlib, so that the page can agree."""

import re

import numpy as np

from minvol import Model
from minvol.arrays import Array

_FEWEST = 8  # channels that make a line
_NAME = re.compile(r"(?:x|wl|nm)?[ _]?(-?\d+(?:[.,]\d+)?)[ _]?(nm|[uµμ]m|cm-1|ev|ppm)?", re.I)


def wavelengths(model: Model) -> tuple[Array, str] | None:
    """Each channel's place and the name of that axis, if the atoms are spectra."""
    d, found = len(model.A), [_NAME.fullmatch(name) for name in model.channel_names or ()]
    if d < _FEWEST or np.iscomplexobj(model.A):
        return None
    if found and len(parts := [match for match in found if match]) == d:
        places, unit = np.array([float(part[1].replace(",", ".")) for part in parts]), parts[0][2]
        are_numbers = not unit and places[0] < _FEWEST and not np.any(places % 1)  # 0, 1, 3, ...
        if not are_numbers and len(set(places)) == d:
            return places, unit or "wavelength"
    is_spectrum = model.image_shape or (model.is_nonnegative and d >= 2 * _FEWEST and not found)
    return (np.arange(d), "channel") if is_spectrum else None
