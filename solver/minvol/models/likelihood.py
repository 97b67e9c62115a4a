"""Independent samples with sharp learned laws, and sensor noise where that is more likely."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.inference.mixture import Mixtures
from minvol.model import Model
from minvol.models.base import Fit, white_unmixer
from minvol.models.climb import RACE_STEPS, SHARPENING, Climb, most_likely
from minvol.models.laws import Laws, laws_of, racing_count
from minvol.models.noisy.passes import finish
from minvol.models.noisy.point import Noisy, climb_from, first_noise, with_noise
from minvol.models.noisy.posterior import Posterior
from minvol.models.noisy.search import race, search
from minvol.models.samples import Samples
from minvol.models.starts import fixed_point
from minvol.models.unmixing import Unmixing
from minvol.progress import Criterion

_SHARP = Laws(blur=0)
_NARROWING = (1e-4, 1e-6, 1e-8, 1e-10, 0)  # at once, a law could hide a leak in a second peak
_MOST_ROUNDS = 6
_SINGLE_RESOLVES = 1e-4  # a peak's width, beside a source's root mean square
# In nats a source. Noise on every channel gains under 0.001 on EEG, which has no floor, and 0.003
# or more on simulations in which it changes the answer.
_NOISE_EARNS = 0.002
_NOISE_OWED = 0.005  # where more channels than sources have shown it already
_DECISIVE = 0.05  # nats a source, over the smooth laws
_FEW = 6  # sources, among which more starts are cheap


@dataclass(frozen=True)
class Likelihood:
    criterion: ClassVar[Criterion] = Criterion.LIKELIHOOD
    description: ClassVar[str] = "independent samples, each with a learned law"

    def search(self, samples: Samples, start: Model | None) -> Fit:
        best, clean = self.race(samples, start)
        if best is not None:
            return replace(finish(samples, best), is_decisive=True)
        smooth = Laws().climb(samples, clean.at.view.Z, clean.at.W)
        is_decisive = clean.likelihood - smooth.likelihood > _DECISIVE * samples.k
        return replace(_SHARP.finish(samples, clean), is_decisive=is_decisive)

    def refine(self, samples: Samples, start: Model) -> Fit:
        if not start.noise.any():
            return _SHARP.refine(samples, start)
        return finish(samples, resumed(samples, start))

    def race(
        self, samples: Samples, start: Model | None
    ) -> tuple[Climb[Noisy] | None, Climb[Unmixing]]:
        """The best climb with noise, if it beats the best without, and that one."""
        k, context = samples.k, samples.context
        posterior = Posterior(Z := samples.draw(racing_count(k)), context.pool)
        starts = [np.linalg.inv(fixed_point(Z[:k], context))]
        starts += [] if start is None else [white_unmixer(samples, start, samples.has_offset)]

        def noisy_from(W: Array) -> Climb[Noisy]:
            return climb_from(samples, posterior, with_noise(W, samples, posterior.probe)).run(2)

        clean = most_likely(*(_SHARP.climb(samples, Z, W) for W in starts))
        is_agreed = samples.are_alike(np.linalg.inv(starts[0]), np.linalg.inv(starts[-1][:, :k]))
        rivals = [noisy_from(W) for W in ([clean.at.W] if is_agreed else starts)]
        is_agreed &= len(starts) > 1
        noisy = most_likely(*rivals)
        # Where k channels hold k sources, nothing but the sources' own laws shows noise.
        margin = k * (_NOISE_EARNS + 1 / len(Z.T) if samples.floor is None else -_NOISE_OWED)
        for _ in range(_MOST_ROUNDS):
            clean.run(RACE_STEPS // 3, noisy.likelihood - margin)
            if laws_of(clean.at).finest.min() < _SINGLE_RESOLVES and not posterior.is_precise:
                posterior = Posterior(Z := samples.draw(racing_count(k), True), context.pool)
                for blur in _NARROWING:
                    clean = Laws(blur).climb(samples, Z, clean.at.W).run(RACE_STEPS // 3)
            elif clean.gain < SHARPENING * k or clean.likelihood < noisy.likelihood:
                break
        if clean.likelihood > noisy.likelihood:
            rivals.append(noisy_from(clean.at.W))
        noisy, have_met = race(rivals, samples, clean.likelihood + margin)
        to_beat = clean.run(to_beat=noisy.likelihood - margin).likelihood + margin
        if noisy.likelihood > to_beat or (k <= _FEW and not posterior.is_precise):
            noisy = search(samples, noisy, is_agreed or have_met, to_beat)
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
