"""A few sources, of which two may hide as one beside a direction that is mostly noise."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.kernels.linalg import log_det, unit_columns, unit_rows
from minvol.models.climb import Climb
from minvol.models.noisy.copies import owed
from minvol.models.noisy.enumerated import Enumerated
from minvol.models.noisy.point import Noisy, beneath, climb_from, with_noise
from minvol.models.noisy.search import doubts, race
from minvol.models.samples import Samples
from minvol.models.unmixing import Unmixing

_LOUD = 0.8  # the share of noise in the weakest direction, at the start
_APART = 0.4  # in that direction: the two halves of an atom that is split
_SPLITS = 2
_UNSEEN = 2.2  # mimics among shuffled recordings gained 2.1 times at most, and most true atoms more
_FAIR_START = 10  # steps
_IDLE = 0.05  # nats of negentropy
_PLAINER = 2  # nats a source, which laws of more parts gain by chance


def rejudged(
    noisy: Climb[Noisy],
    clean: Climb[Unmixing],
    is_noisy: bool,
    guesses: list[Array],
    samples: Samples,
) -> Climb[Noisy] | None:
    """A climb that is more likely than the better of these two, if the noise leaves that in doubt.

    `guesses` are ICA's unmixings. Their atoms share a weak direction evenly, and so are near the
    truth where two atoms are close. Without this the population's error is 10% higher.
    """
    k, posterior = samples.k, noisy.at.posterior
    best = noisy.at.estimate if is_noisy else with_noise(clean.at.W, samples, posterior.probe)
    atoms = [np.linalg.inv(W[:, :k]) for W in samples.distinct(guesses)]
    is_agreed = all(samples.are_alike(best.A, A) for A in atoms)
    is_clear = is_agreed and noisy.at.moments.negentropy.min() > _IDLE
    if is_clear or not any(doubts(noisy.at)) or samples.is_ordered:
        return None
    Z = posterior.Z
    rival = best_exactly([best, *_under_loud_noise(best, atoms, Z, samples)], Z, samples)
    found = rival.at.estimate
    if not samples.are_alike(found.A, best.A):  # laws of more parts may do better there
        richer = climb_from(samples, posterior, found.lawless()).run()
        if richer.likelihood > max(rival.likelihood, clean.likelihood + owed(richer.at)):
            rival = richer
    # Close atoms also mimic sources that swell together, as real ones do. If the atoms are truly
    # close, they gain all the dependence that the clean fit leaves, and ranks show only a part.
    shared = _UNSEEN * _shared_loudness(clean.at.W @ clean.at.view.Z)
    needed = max(noisy.likelihood, clean.likelihood + shared)
    return rival if rival.likelihood > needed - _PLAINER * k / posterior.samples else None


def best_exactly(starts: list[Estimate], Z: Array, samples: Samples) -> Climb[Noisy]:
    """The most likely of the climbs from these starts, under the exact posterior."""
    exact = Enumerated(Z, samples.context.pool)
    climbs = [climb_from(samples, exact, at.lawless()).run(_FAIR_START) for at in starts]
    return race(climbs, samples, -np.inf)[0]


def _under_loud_noise(
    at: Estimate, guesses: list[Array], Z: Array, samples: Samples
) -> list[Estimate]:
    """Starts in which a direction is mostly noise: ICA's atoms, and those of `at` with one split.

    The atom nearest to that direction takes half of one whose source is loud when its own is, as
    in Ueda and others' split-and-merge EM (2000).
    """
    at, k = at.lawless(), at.k
    assert at.noise is not None
    noise = samples.space.even_noise().with_top(_LOUD) if at.noise.is_learned else at.noise
    weak = np.pad(np.linalg.eigh(noise.covariance[:k, :k])[1][:, -1], (0, len(Z) - k))
    idle = np.argmax(np.abs(unit_rows(at.A.T) @ weak.conj()))
    links = np.corrcoef(np.abs(np.linalg.pinv(at.A) @ (Z - at.b[:, None])))[idle]
    atoms = [beneath(noise, unit_columns(A)) for A in guesses]
    for j in [j for j in np.argsort(-links) if j != idle][:_SPLITS]:
        atoms.append(A := at.A - np.outer(weak, weak.conj() @ at.A))
        A[:, [idle, j]] = (A[:, [j]] + np.outer(weak, [_APART, -_APART])) / 2**0.5
    return [replace(at, A=A, noise=noise) for A in atoms]


def _shared_loudness(Y: Array) -> float:
    """A lower bound on the mutual information of the rows of Y, in nats, from their moduli's ranks.

    Of all laws with Gaussian margins and given correlations, the Gaussian has the least.
    """
    from scipy.special import ndtri  # slow to import

    (k, m), ranks = Y.shape, np.abs(Y).argsort().argsort()
    scores = ndtri((np.arange(m) + 0.5) / m)[ranks]
    return float(max(0, -log_det(np.corrcoef(scores)) / 2 - k * k / (2 * m)))
