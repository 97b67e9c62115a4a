"""Finding the most likely estimate with noise: climbs from a list of starts, all treated alike."""

from dataclasses import replace

import numpy as np

from minvol.inference.estimate import Estimate
from minvol.kernels.linalg import squared, unit_columns, unit_rows
from minvol.models.climb import Climb, most_likely
from minvol.models.noisy.annealing import annealed
from minvol.models.noisy.point import Noisy, climb_from, with_noise
from minvol.models.noisy.posterior import Posterior
from minvol.models.noisy.shear import unsheared
from minvol.models.samples import Samples
from minvol.models.starts import successive_projection

_HIDES_A_SOURCE = 0.05  # the share of noise in a direction from which ICA may miss a source
_ALL_FOUND = 0.8  # of the median negentropy; an atom that had missed its source had at most 0.65
_RESOLVED = 0.03  # the share of a source's power, as the posterior sees it, that may be noise
_SPARSE = 0.5  # a share of zeros
_LOADS = (0.25, 0.1, 0.35, 0.15)  # the share of active sources that each annealing assumes
_ANNEALING_STEPS = 60
_DOMINANT = 0.1  # of the power in its direction
_SAME_OPTIMUM = 0.998  # a cosine


def search(samples: Samples, best: Climb[Noisy], to_beat: float) -> Climb[Noisy]:
    """Where the noise may hide a source, anneal until two climbs agree. Then free leaning atoms.

    Without annealing the population's error is 1% higher.
    """
    at, posterior = best.at.estimate, best.at.posterior
    for load in _LOADS if posterior.samples >= 5 * at.k and all(doubts(best.at)) else ():
        start = annealed(at, posterior.Z, load, _ANNEALING_STEPS, samples.context)
        rival = climb_from(samples, posterior, start).run(2)
        best, is_agreed = race([best, rival], samples, to_beat)
        if is_agreed or samples.context.halted:
            break

    def climb(at: Estimate) -> Climb[Noisy]:
        return climb_from(samples, posterior, at).run(to_beat=best.likelihood)

    return unsheared(best, climb, samples)


def race(climbs: list[Climb[Noisy]], samples: Samples, to_beat: float) -> tuple[Climb[Noisy], bool]:
    """The best of these once each has had its chance, and whether another came to its atoms."""

    def is_at_best(climb: Climb[Noisy], cosine: float = 0.95) -> bool:
        return samples.are_alike(climb.at.estimate.A, best.at.estimate.A, cosine)

    best, *others = sorted(climbs, key=lambda climb: -climb.likelihood)
    best.run(to_beat=to_beat)
    for other in others:
        if not is_at_best(other, _SAME_OPTIMUM):
            best = most_likely(best, other.run(to_beat=max(best.likelihood, to_beat)))
    return best, sum(map(is_at_best, climbs)) > 1


def on_loudest(samples: Samples, posterior: Posterior) -> list[Estimate]:
    """Where one sample holds much of a direction's power, it is that atom, whatever the noise.

    They are found by successive projection. Without this the population's error is 2% higher.
    """
    Z, k = posterior.Z, samples.k
    if squared(Z[:k]).sum(axis=0).max() < _DOMINANT * posterior.samples:
        return []
    A = unit_columns(Z[:, successive_projection(Z[:k])].astype(np.result_type(Z, float)))
    return [replace(with_noise(unit_rows(np.linalg.inv(A[:k])), samples, posterior.probe), A=A)]


def doubts(at: Noisy) -> tuple[bool, bool]:
    """Whether the noise could hide a source, and whether some atom seems to have missed its own."""
    zeros, negentropy = at.laws.spike, at.moments.negentropy
    is_resolved = np.all(at.moments.tau < _RESOLVED * at.laws.power)
    if is_resolved and zeros.min() > max(_ALL_FOUND * zeros.max(), _SPARSE / 2):
        return False, False  # a mixture of two sources would have fewer zeros than the others
    may_hide = np.linalg.eigvalsh(at.noise.covariance[: at.k, : at.k])[-1] > _HIDES_A_SOURCE
    return bool(may_hide), bool(negentropy.min() < _ALL_FOUND * np.median(negentropy))
