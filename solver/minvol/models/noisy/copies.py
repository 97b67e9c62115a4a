"""Sources that are nearly copies of each other, because W magnifies one direction of noise."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.mixture import Mixtures
from minvol.model import Model
from minvol.models.laws import racing_count
from minvol.models.noisy.point import Noisy
from minvol.models.samples import Samples

_COPIES = 0.89
# Nats a source, times the squared likeness. Beside a real source that varies in two directions, a
# spare atom gains up to 0.03. Without this, shuffled EEG lost its eye in 3 fits of 6.
_OWED = 0.05


def owed(point: Noisy) -> float:
    """What this fit must gain over one without noise, for how alike its sources are."""
    return _OWED * point.k * _likeness(point.estimate.A, point.posterior.Z) ** 2


def parted(model: Model, samples: Samples) -> Model:
    """With just enough signal in its weakest directions that no two sources are copies.

    Where noise hides a direction, the likelihood may leave it hardly any. The refits are not
    parted, so the error bars allow for the move. Without this, about one in 300 of the population's
    answers holds copies.
    """
    if model.density is None or not model.noise.any():
        return model
    space, Z = samples.space, samples.draw(racing_count(0))
    sizes = np.sqrt(Mixtures.of(model.density).power)
    if _likeness(white := space.whitener @ (model.A * sizes), Z) < _COPIES:
        return model
    U, values, Vh = np.linalg.svd(white, full_matrices=False)
    for least in values[0] * np.geomspace(0.03, 1, 25):
        if _likeness(A := U * np.maximum(values, least) @ Vh, Z) < _COPIES:
            break
    A /= sizes
    return replace(model, A=space.dewhitener @ A, W=np.linalg.pinv(A) @ space.whitener)


def _likeness(A: Array, Z: Array) -> float:
    """The largest correlation between two of the sources that these atoms find in Z."""
    return float(np.abs(np.triu(np.corrcoef(np.linalg.pinv(A) @ Z), 1)).max())
