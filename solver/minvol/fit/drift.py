"""Whether the slowest part of a recording is drift, which no source model should have to fit."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from minvol.errors import InputError
from minvol.exact.problem import Problem
from minvol.fit.halves import Halves
from minvol.fit.problem import samples_of
from minvol.kernels.linalg import adjoint
from minvol.models.laws import Laws
from minvol.models.samples import Samples
from minvol.prepare.highpass import Highpassed

_CYCLES = 100  # what is slower than so many in a recording has too few to be told apart
_CUTOFFS = (1e-3, 5e-3)  # cycles a sample
_BLOCKS, _PER_BLOCK = 100, 32
_SLOW = 0.2  # of the variance in some direction
_SEPARATED = 0.03  # a leak


def drift_cutoff(problem: Problem, samples: Samples) -> float | None:
    """The high-pass, in cycles a sample, that takes the drift out. It is 1 Hz where that can be.

    Slow sources are no drift: the first and the second half of the recording agree on them.
    """
    rate, n, context = problem.options.rate, samples.n, samples.context
    is_in_hertz = rate is not None and 100 <= rate <= n / 10
    cutoff = 1 / rate if rate and is_in_hertz else float(np.clip(_CYCLES / n, *_CUTOFFS))
    if (
        n * cutoff < 4 * (len(samples.breaks) + 1)
        or _slow_share(samples, round(1 / cutoff)) < _SLOW
    ):
        return None
    with suppress(InputError, np.linalg.LinAlgError), context.on_trial():
        if (leak := Halves.of(samples, 2).trial(Laws()).leak) < _SEPARATED:
            copy = Highpassed(samples.X, cutoff, samples.breaks, context.pool.pulse)
            rest = Problem.of(copy, problem.options, context.pool)
            steady = replace(samples_of(rest, rest.whitenings[0], context), breaks=samples.breaks)
            if leak < Halves.of(steady, 2).trial(Laws()).leak:
                return None
    return cutoff


def _slow_share(samples: Samples, length: int) -> float:
    """The most variance that any white direction keeps in the means of blocks this long."""
    starts = np.linspace(0, samples.n - length, min(_BLOCKS, samples.n // length), dtype=int)
    places = np.unique(np.linspace(0, length - 1, _PER_BLOCK * (1 + samples.k // 16), dtype=int))
    Z = samples.white((starts[:, None] + places).ravel()).reshape(-1, len(starts), len(places))
    means = Z.mean(axis=2) - Z.mean(axis=(1, 2))[:, None]
    chance = (1 + np.sqrt(len(Z) / len(starts))) ** 2 / len(places)
    return float(np.linalg.eigvalsh(means @ adjoint(means) / len(starts))[-1] - chance)
