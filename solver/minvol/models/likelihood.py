"""Independent samples with sharp learned laws, and sensor noise where that is more likely."""

from dataclasses import dataclass, replace
from typing import ClassVar

from minvol.arrays import Array
from minvol.model import Model
from minvol.models.base import Fit, white_unmixer
from minvol.models.climb import RACE_STEPS, SHARPENING, Climb, most_likely
from minvol.models.gaussianity import mean_kurtosis
from minvol.models.laws import Laws, laws_of, racing_count
from minvol.models.noisy.copies import owed
from minvol.models.noisy.enumerated import PARTS, posterior_of
from minvol.models.noisy.passes import finish
from minvol.models.noisy.point import SINGLE_RESOLVES, Noisy, climb_from, resumed, with_noise
from minvol.models.noisy.posterior import Posterior
from minvol.models.noisy.search import on_loudest, race, search
from minvol.models.noisy.split import rejudged
from minvol.models.samples import Samples
from minvol.models.starts import by_ica
from minvol.models.unmixing import Unmixing
from minvol.progress import Criterion

_SHARP = Laws(blur=0)
_EVEN = Laws(blur=0.01)
_FAR_BEHIND = 0.25  # nats: a sum of two signs has 0.35 more entropy than one
_NARROWING = (1e-4, 1e-6, 1e-8, 1e-10, 0)  # at once, a law could hide a leak in a second peak
_MOST_ROUNDS = 6
# In nats a source. Noise on every channel gains under 0.001 on EEG, which has no floor, and 0.003
# or more on simulations in which it changes the answer.
_NOISE_EARNS = 0.002
_NOISE_OWED = 0.005  # where more channels than sources have shown it already
_DECISIVE = 0.05  # nats a source, over the smooth laws


@dataclass(frozen=True)
class Likelihood:
    criterion: ClassVar[Criterion] = Criterion.LIKELIHOOD
    description: ClassVar[str] = "independent samples, each with a learned law"

    def search(self, samples: Samples, start: Model | None) -> Fit:
        k, Z = samples.k, samples.draw(racing_count(samples.k))
        chance, (excess, error) = k * (2 * k + 20) / Z.shape[1], mean_kurtosis(Z[:k])
        guesses = [robust := by_ica(samples, Z)]
        starts = [robust, *([white_unmixer(samples, start, samples.has_offset)] if start else [])]
        # Heavy tails on which two methods agree are neither flat nor sums, and need no third.
        if excess < 3 * error or len(samples.distinct(starts)) == len(starts):
            guesses.append(adaptive := by_ica(samples, Z, adaptive=True))
            starts = [*not_behind(adaptive, starts, samples, Z), adaptive]
        climbs = sorted((_SHARP.climb(samples, Z, W) for W in starts), key=lambda c: -c.likelihood)
        if abs(excess) < 3 * error and climbs[0].likelihood < chance / 2:  # no search can help
            fit = Laws().finish(samples, Laws().climb(samples, Z, robust), RACE_STEPS // 3)
            return replace(fit, is_decisive=True)

        noisy, clean = _race(samples, Z, climbs, guesses)
        # Smooth laws know no noise, and otherwise must lose by more than chance.
        least = (noisy or clean).likelihood - chance - _DECISIVE * k * (not noisy)
        is_decisive = bool(noisy and noisy.likelihood > clean.likelihood + k / Z.shape[1]) or (
            Laws().climb(samples, Z, robust).run(to_beat=least).likelihood < least
        )
        fit = finish(samples, noisy) if noisy else _SHARP.finish(samples, clean)
        return replace(fit, is_decisive=is_decisive)

    def refine(self, samples: Samples, start: Model) -> Fit:
        if not start.noise.any():
            return _SHARP.refine(samples, start)
        return finish(samples, resumed(samples, start, posterior_of(start)))


def not_behind(rival: Array, starts: list[Array], samples: Samples, Z: Array) -> list[Array]:
    """The unmixings that are not far less likely than the rival, under a little blur.

    Sums of discrete sources have zeros, which lure a sharp law, since that resolves a peak at zero
    far more finely than any other. Without this the population's error is 7% higher.
    """
    least = _EVEN.climb(samples, Z, rival).likelihood - _FAR_BEHIND
    return [W for W in starts if _EVEN.climb(samples, Z, W).likelihood > least]


def _race(
    samples: Samples, Z: Array, climbs: list[Climb[Unmixing]], guesses: list[Array]
) -> tuple[Climb[Noisy] | None, Climb[Unmixing]]:
    """The best climb with noise, if it beats the best without, and that one."""
    k, clean, posterior = samples.k, climbs[0], Posterior(Z, samples.context.pool)

    def noisy_from(W: Array) -> Climb[Noisy]:
        return climb_from(samples, posterior, with_noise(W, samples, posterior.probe)).run(2)

    distinct = samples.distinct([climb.at.W for climb in climbs])
    rivals = [noisy_from(W) for W in distinct]
    rivals += [climb_from(samples, posterior, at).run(2) for at in on_loudest(samples, posterior)]
    noisy = most_likely(*rivals)
    # Where k channels hold k sources, nothing but the sources' own laws shows noise.
    margin = k * (_NOISE_EARNS + 1 / Z.shape[1] if samples.floor is None else -_NOISE_OWED)
    for _ in range(_MOST_ROUNDS):
        clean.run(RACE_STEPS // 3, noisy.likelihood - margin)
        if laws_of(clean.at).finest.min() < SINGLE_RESOLVES and not posterior.is_precise:
            posterior = Posterior(Z := samples.draw(racing_count(k), True), samples.context.pool)
            for blur in _NARROWING:
                clean = Laws(blur).climb(samples, Z, clean.at.W).run(RACE_STEPS // 3)
        elif clean.gain < SHARPENING * k or clean.likelihood < noisy.likelihood:
            break
    if clean.likelihood > noisy.likelihood:
        rivals.append(noisy_from(clean.at.W))
    noisy, have_met = race(rivals, samples, clean.likelihood + margin)
    to_beat = clean.run(to_beat=noisy.likelihood - margin).likelihood + margin
    is_few = k in PARTS and not posterior.is_precise
    if noisy.likelihood > to_beat or is_few or (len(distinct) == len(climbs) and not have_met):
        noisy = search(samples, noisy, to_beat)
    is_noisy = noisy.likelihood > to_beat + owed(noisy.at)
    if is_few and (found := rejudged(noisy, clean, is_noisy, guesses, samples)):
        return found, clean
    return noisy if is_noisy else None, clean
