"""Whether the slowest part of a recording is drift, which no source model should have to fit."""

from contextlib import suppress

import numpy as np

from minvol.fit.halves import Halves
from minvol.kernels.linalg import adjoint, squared
from minvol.models.gaussianity import is_gaussian
from minvol.models.laws import Laws
from minvol.models.samples import Samples
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.highpass import Highpassed

_CYCLES = 100  # what is slower than so many in a recording has too few to be told apart
_CUTOFFS = (1e-3, 5e-3)  # cycles a sample
_BLOCKS, _PER_BLOCK = 100, 32
_SLOW = 0.06  # of the variance in some direction; twice that if X may not be a recording at all
_EXCERPT = 10_000  # samples
_WHITE = 0.3  # a correlation of neighbours
_SEPARATED = 0.1  # a leak


def drift_cutoff(samples: Samples, rate: float | None) -> float | None:
    """The high-pass, in cycles a sample, that takes the drift out. It is 1 Hz where that can be.

    A slow source is no drift. The filter would leave only noise in its place, and the first and
    the second half of the recording agree on it.
    """
    n, cutoff = samples.n, float(np.clip(_CYCLES / samples.n, *_CUTOFFS))
    cutoff = 1 / rate if rate and 100 <= rate <= n / 10 else cutoff
    if n * cutoff < 4 * (len(samples.breaks) + 1) or _slow_share(
        samples, round(1 / cutoff)
    ) < _SLOW * (1 if rate else 2):
        return None
    with suppress(np.linalg.LinAlgError), samples.context.on_trial():
        if _leaves_mere_noise(samples, cutoff):
            return None if Halves.of(samples, 2).trial(Laws()).leak < _SEPARATED else cutoff
    return cutoff


def _slow_share(samples: Samples, length: int) -> float:
    """The most variance that any white direction keeps in the means of blocks this long."""
    starts = np.linspace(0, samples.n - length, min(_BLOCKS, samples.n // length), dtype=int)
    places = np.unique(np.linspace(0, length - 1, _PER_BLOCK * (1 + samples.k // 16), dtype=int))
    Z = samples.white((starts[:, None] + places).ravel()).reshape(-1, len(starts), len(places))
    means = Z.mean(axis=2) - Z.mean(axis=(1, 2))[:, None]
    chance = (1 + np.sqrt(len(Z) / len(starts))) ** 2 / len(places)
    lasting = means[:, 1:] @ adjoint(means[:, :-1])
    # What lasts from one block to the next is surely drift. What does not may be a long event.
    both = (means @ adjoint(means) + 1.5 * (lasting + adjoint(lasting))) / 4
    return float(np.linalg.eigvalsh(both / len(starts))[-1] - chance / 2)


def _leaves_mere_noise(samples: Samples, cutoff: float) -> bool:
    """Whether the direction from which the filter takes most is then white and Gaussian."""
    m = min(samples.n, _EXCERPT)
    Z = ArrayColumns(samples.white(np.arange(m), precise=True)[: samples.k])
    copy = Highpassed(Z, cutoff, samples.breaks[samples.breaks < m], samples.context.pool.pulse)
    middle = copy.read(slice(m // 4, m - m // 4))  # the filter rings at the ends
    left = np.linalg.eigh(middle @ adjoint(middle))[1][:, 0].conj() @ middle
    is_white = abs(np.vdot(left[1:], left[:-1])) < _WHITE * squared(left).sum()
    return bool(is_white and is_gaussian(left[None])[0])
