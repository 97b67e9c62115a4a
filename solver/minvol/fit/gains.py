"""One gain for all the sources of a sample, such as the contrast of an image patch.

Such sources are not independent, and their learned laws mostly describe the gain. So `denoise`
reads each sample's gain from its size, and gives the sources one sparse law at that gain. It is
the Gaussian scale mixture of Portilla, Strela, Wainwright and Simoncelli (2003), with sparse parts.
"""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.kernels.linalg import gaussian, squared
from minvol.model import Model
from minvol.prepare.columns import Columns

_OCTAVES = np.arange(-4, 3)
FEWEST_SOURCES = 16  # fewer do not show a sample's gain
_SAMPLES = 2000
_IN_SAMPLE = 1.1  # the learned laws have seen these samples, and will do worse on others
_SHARED = 1  # octaves squared: the covariance of the gains that two halves of the sources show


def swell_together(S: Array) -> bool:
    """Whether two halves of these sources, (k, m), show much the same gain in each sample."""
    power = _powers(S)
    return bool(np.cov(_octaves(power[::2]), _octaves(power[1::2]))[0, 1] >= _SHARED)


def shared_gains(model: Model, X: Columns, sources: Columns) -> Array | None:
    """`Model.gains`, if the sources swell together and it does well on X with added noise."""
    if sources.shape[0] < FEWEST_SOURCES or not swell_together(S := sources.spaced(_SAMPLES)):
        return None
    rng, octaves = np.random.default_rng(0), np.rint(_octaves(_powers(S)))
    counts = (octaves == _OCTAVES[:, None]).sum(axis=1) + 1
    gains, clean = np.array([2.0**_OCTAVES, counts / counts.sum()]), X.spaced(_SAMPLES)
    noise = np.abs(clean - model.b[:, None]).mean(axis=1, keepdims=True) + 1e-300
    noisy = clean + noise * gaussian(rng, clean.shape, clean)

    def error(model: Model) -> float:
        return float(squared((model.denoise(noisy, noise[:, 0]) - clean) / noise).sum())

    return gains if error(replace(model, gains=gains)) < _IN_SAMPLE * error(model) else None


def _powers(S: Array) -> Array:
    power = squared(S / (np.abs(S).max(axis=1, keepdims=True) + 1e-300))
    return np.asarray(power / (power.mean(axis=1, keepdims=True) + 1e-300))


def _octaves(power: Array) -> Array:
    """Each sample's gain, from the squares of sources whose mean square is 1."""
    octaves = np.log2(power.mean(axis=0) + 1e-300) / 2
    return np.asarray(np.clip(octaves, _OCTAVES[0], _OCTAVES[-1]))
