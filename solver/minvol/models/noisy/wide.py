"""The search for more atoms than there are directions, where ICA has no start to offer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minvol.arrays import Array
from minvol.inference.estimate import Estimate
from minvol.models.climb import RACE_STEPS, Climb, most_likely
from minvol.models.noisy.annealing import annealed
from minvol.models.noisy.enumerated import PARTS
from minvol.models.noisy.lines import FEW_DIRECTIONS, Directions, Lines
from minvol.models.noisy.point import Noisy, climb_from
from minvol.models.noisy.posterior import Posterior
from minvol.models.noisy.shear import unsheared
from minvol.models.noisy.split import best_exactly
from minvol.models.samples import Samples

_FIRST_NOISE, _LOUD_NOISE = 0.05, 0.2  # of the variance in the weakest direction
# A share of noise below which samples with unusually many sources, which one variance for each
# source cannot allow for, cause more error than the noise does.
QUIET = 4e-4
_LOADS = (0.22, 0.12)
_ANNEALING_STEPS = 100
_WELL_USED = 0.7  # of the median negentropy. A stray atom had at most 0.65 in simulations
_LINE_TRIES = 3
_LINE_SAMPLES = 30_000
_LAW_STEPS = 6


class Found(NamedTuple):
    best: Climb[Noisy]
    is_on_lines: bool  # through X = 0, so there is no offset
    is_held: bool  # on them, since the likelihood would lead the atoms off


def search_wide(samples: Samples, count: int, init: Array | None) -> Found:
    """The most likely k atoms on `count` samples.

    The starts are `init`, (r, k); the lines, if r is small; and annealing, while an atom looks
    stray. A few atoms are then judged exactly. Without the lines the population's error is 8%
    higher.
    """
    k, context, blank = samples.k, samples.context, _blank(samples)
    posterior = Posterior(samples.draw(count), context.pool)
    starts = [] if init is None else [init]
    if has_lines := len(blank.A) <= FEW_DIRECTIONS and not context.halted:
        seen = Directions.of(posterior.Z)
        tries = [
            Lines.strongest(seen, k, context) for _ in range(_LINE_TRIES) if not context.halted
        ]
        lines = max(tries, key=lambda lines: lines.likelihood(seen))
        starts.append(lines.sized(posterior.probe))

    def climb(at: Estimate) -> Climb[Noisy]:
        return until_quiet(climb_from(samples, posterior, replace(blank, A=at.A, b=at.b)))

    climbs = [climb(replace(blank, A=A)) for A in starts]
    for load in _LOADS:
        if climbs and (context.halted or _is_well_used(most_likely(*climbs).at)):
            break
        climbs.append(climb(annealed(blank, posterior.Z, load, _ANNEALING_STEPS, context)))
    best = unsheared(most_likely(*climbs), climb, samples)
    if not has_lines or context.halted:
        return Found(best, False, False)
    if k in PARTS and best.at.noise_share > QUIET:
        loud = replace(blank, noise=samples.space.even_noise().with_top(_LOUD_NOISE))
        tried = [best.at.estimate, *(replace(loud, A=A) for A in starts)]
        tried += [annealed(loud, posterior.Z, load, _ANNEALING_STEPS, context) for load in _LOADS]
        if (rival := best_exactly(tried, posterior.Z, samples)).likelihood > best.likelihood:
            return Found(rival, lines.are_clear(seen), False)
    held = _held(best.at, lines, samples)
    return Found(climb_from(samples, posterior, held) if held else best, bool(held), bool(held))


def _blank(samples: Samples) -> Estimate:
    r, dtype = len(samples.space.whitener), samples.space.whitener.dtype
    A, b = np.zeros((r, samples.k), dtype), np.zeros(r, dtype)
    return Estimate(A, b, samples.has_offset, samples.space.even_noise().with_top(_FIRST_NOISE))


def until_quiet(climb: Climb[Noisy]) -> Climb[Noisy]:
    for _ in range(RACE_STEPS):
        if climb.run(1).at.noise_share < QUIET:
            break
    return climb


def _is_well_used(point: Noisy) -> bool:
    negentropy = point.moments.negentropy
    return bool(negentropy.min() > max(_WELL_USED * np.median(negentropy), 10 * point.chance))


def _held(best: Noisy, lines: Lines, samples: Samples) -> Estimate | None:
    """The laws and noise of `best` around the lines, if those are clear and it has left them.

    With few directions its posterior is crude, and it takes sources that swell together amiss.
    Without this the population's error is 3% higher.
    """
    at = best.estimate
    seen = Directions.of(samples.draw(_LINE_SAMPLES) - at.b[:, None])
    lines = max(lines.fitted(seen), Lines.near(at.A, seen), key=lambda each: each.likelihood(seen))
    if lines.agree_with(at.A, seen) or not lines.are_clear(seen):
        return None
    at, sites = replace(at, A=lines.sized(best.posterior.probe), laws=None), None
    for _ in range(_LAW_STEPS):
        at, _, sites = best.posterior.evaluate(at, sites)
    return at
