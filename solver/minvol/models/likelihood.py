"""Independent samples with sharp learned laws, and sensor noise where that is more likely."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import ClassVar

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.inference.mixture import Mixtures
from minvol.kernels.linalg import adjoint, unit_rows
from minvol.model import Model
from minvol.models.base import Fit, white_unmixer
from minvol.models.climb import RACE_STEPS, SHARPENING, Climb, most_likely
from minvol.models.gaussianity import mean_kurtosis
from minvol.models.laws import Laws, laws_of, racing_count
from minvol.models.noisy.lines import FEW_DIRECTIONS
from minvol.models.noisy.passes import finish
from minvol.models.noisy.point import Noisy, climb_from, first_noise, with_noise
from minvol.models.noisy.posterior import Posterior
from minvol.models.noisy.search import on_lines, on_loudest, race, search
from minvol.models.samples import Samples
from minvol.models.starts import fixed_point, with_offset
from minvol.models.unmixing import Unmixing
from minvol.progress import Criterion

_SHARP = Laws(blur=0)
_EVEN = Laws(blur=0.01)
_FAR_BEHIND = 0.25  # nats: a sum of two signs has 0.35 more entropy than one
_NARROWING = (1e-4, 1e-6, 1e-8, 1e-10, 0)  # at once, a law could hide a leak in a second peak
_MOST_ROUNDS = 6
_SINGLE_RESOLVES = 1e-4  # a peak's width, beside a source's root mean square
# In nats a source. Noise on every channel gains under 0.001 on EEG, which has no floor, and 0.003
# or more on simulations in which it changes the answer.
_NOISE_EARNS = 0.002
_NOISE_OWED = 0.005  # where more channels than sources have shown it already
_DECISIVE = 0.05  # nats a source, over the smooth laws
# With noise, a spare atom beside a source that varies in two directions gains up to 0.03, and makes
# two sources copies. Atoms that truly are closer than the noise gained 0.04 or more.
_COPIES, _COPIES_OWE = 0.9, 0.035


@dataclass(frozen=True)
class Likelihood:
    criterion: ClassVar[Criterion] = Criterion.LIKELIHOOD
    description: ClassVar[str] = "independent samples, each with a learned law"

    def search(self, samples: Samples, start: Model | None) -> Fit:
        k, Z = samples.k, samples.draw(racing_count(samples.k))
        first = _by_ica(samples, Z)
        starts = [first, *([white_unmixer(samples, start, samples.has_offset)] if start else [])]
        excess, error = mean_kurtosis(Z[:k])
        if abs(excess) < 3 * error and all(
            _SHARP.climb(samples, Z, W).likelihood < _by_chance(k, Z) / 2 for W in starts
        ):  # all is nearly Gaussian, so no search can help
            fit = Laws().finish(samples, Laws().climb(samples, Z, first), RACE_STEPS // 3)
            return replace(fit, is_decisive=True)
        noisy, clean = _race(samples, Z, with_cumulants(samples, Z, starts))
        is_decisive = _is_decisive(samples, Z, first, noisy, clean)
        fit = finish(samples, noisy) if noisy else _SHARP.finish(samples, clean)
        return replace(fit, is_decisive=is_decisive)

    def refine(self, samples: Samples, start: Model) -> Fit:
        if not start.noise.any():
            return _SHARP.refine(samples, start)
        return finish(samples, resumed(samples, start))


def _by_ica(samples: Samples, Z: Array, by_cumulants: bool = False) -> Array:
    W = fixed_point(Z := Z[: samples.k], samples.context, by_cumulants)
    return with_offset(W, Z) if samples.has_offset else W


def with_cumulants(samples: Samples, Z: Array, starts: list[Array]) -> list[Array]:
    """The starts that are not far behind that of the cumulants, which comes last.

    Sums of discrete sources have zeros, which lure the other starts and a sharp law too, since that
    resolves a peak at zero far more finely than any other. So they are compared under blur.
    Without that the population's error is 8% higher.
    """
    own = _by_ica(samples, Z, by_cumulants=True)
    least = _EVEN.climb(samples, Z, own).likelihood - _FAR_BEHIND
    return [*(W for W in starts if _EVEN.climb(samples, Z, W).likelihood > least), own]


def _by_chance(k: int, Z: Array) -> float:
    """A safe bound on what k atoms with their laws gain by fitting these samples' chance."""
    return float(k * (2 * k + 20) / Z.shape[1])


def _is_decisive(
    samples: Samples, Z: Array, start: Array, noisy: Climb[Noisy] | None, clean: Climb[Unmixing]
) -> bool:
    """Whether sharp laws gain more over smooth ones than fitting chance would give them."""
    k = samples.k
    least = (noisy or clean).likelihood - _by_chance(k, Z) - _DECISIVE * k * (not noisy)
    if clean.likelihood < least - _DECISIVE * k:
        return True
    return bool(Laws().climb(samples, Z, start).run(to_beat=least).likelihood < least)


def _race(
    samples: Samples, Z: Array, starts: list[Array]
) -> tuple[Climb[Noisy] | None, Climb[Unmixing]]:
    """The best climb with noise, if it beats the best without, and that one."""
    k, posterior = samples.k, Posterior(Z, samples.context.pool)

    def noisy_from(W: Array) -> Climb[Noisy]:
        return climb_from(samples, posterior, with_noise(W, samples, posterior.probe)).run(2)

    climbs = sorted((_SHARP.climb(samples, Z, W) for W in starts), key=lambda c: -c.likelihood)
    clean, atoms = climbs[0], [np.linalg.inv(climb.at.W[:, :k]) for climb in climbs]
    is_new = [not any(samples.are_alike(A, B) for B in atoms[:j]) for j, A in enumerate(atoms)]
    rivals = [noisy_from(climb.at.W) for climb in compress(climbs, is_new)]
    rivals += [climb_from(samples, posterior, at).run(2) for at in on_loudest(samples, posterior)]
    noisy = most_likely(*rivals)
    # Where k channels hold k sources, nothing but the sources' own laws shows noise.
    margin = k * (_NOISE_EARNS + 1 / Z.shape[1] if samples.floor is None else -_NOISE_OWED)
    for _ in range(_MOST_ROUNDS):
        clean.run(RACE_STEPS // 3, noisy.likelihood - margin)
        if laws_of(clean.at).finest.min() < _SINGLE_RESOLVES and not posterior.is_precise:
            posterior = Posterior(Z := samples.draw(racing_count(k), True), samples.context.pool)
            for blur in _NARROWING:
                clean = Laws(blur).climb(samples, Z, clean.at.W).run(RACE_STEPS // 3)
        elif clean.gain < SHARPENING * k or clean.likelihood < noisy.likelihood:
            break
    if clean.likelihood > noisy.likelihood:
        rivals.append(noisy_from(clean.at.W))
    noisy, have_met = race(rivals, samples, clean.likelihood + margin)
    to_beat = clean.run(to_beat=noisy.likelihood - margin).likelihood + margin
    is_few = k <= FEW_DIRECTIONS and not posterior.is_precise
    if noisy.likelihood > to_beat or is_few or (all(is_new) and not have_met):
        noisy = search(samples, noisy, to_beat)
    rows = unit_rows(np.linalg.pinv(noisy.at.estimate.A))
    if np.abs(np.triu(rows @ adjoint(rows), 1)).max() > _COPIES:
        to_beat += _COPIES_OWE * k
    A = noisy.at.estimate.A if noisy.likelihood > to_beat else np.linalg.inv(clean.at.W[:, :k])
    if is_few and (lined := on_lines(noisy.at, A, samples)):
        return lined, clean
    return noisy if noisy.likelihood > to_beat else None, clean


def resumed(samples: Samples, start: Model) -> Climb[Noisy]:
    """A climb from a model with noise, its laws included."""
    space, noise = samples.space, first_noise(samples)
    assert start.density is not None
    laws = Mixtures(np.array(np.hsplit(start.density, 3)))
    sizes = np.sqrt(laws.power)
    at = Estimate(
        A=space.whitener @ (start.A * sizes),
        b=space.whitener @ (start.b - space.origin),
        has_offset=samples.has_offset,
        noise=space.noise(start.noise, noise.is_learned),
        laws=laws.scaled(1 / sizes),
    )
    is_precise = np.min(start.noise / space.spread, where=space.live, initial=1) < _SINGLE_RESOLVES
    Z = samples.draw(racing_count(samples.k), bool(is_precise))
    return climb_from(samples, Posterior(Z, samples.context.pool), at)
