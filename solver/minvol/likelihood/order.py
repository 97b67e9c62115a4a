"""Whether the number of atoms is right: atoms that are idle, and sources that the noise hides."""

from dataclasses import replace

import numpy as np

from minvol.kernels.linalg import adjoint
from minvol.likelihood.annealing import annealed
from minvol.likelihood.ascent import Ascent
from minvol.likelihood.climber import RACE_STEPS, Climber

_SAME = 0.005  # nats a source; two climbs to one optimum end about this far apart
_FAIR_START = 6  # steps, in which its laws catch up with those of the settled climb
_LOAD = 0.25
_ANNEALING_STEPS = 50


def clear_break(dropped: int) -> float:
    """How many times the noise the weakest signal must be, to drop so many directions under it.

    The least singular values of an ordinary square A are themselves a few times apart.
    """
    return max(2, 40 / dropped)


def without_idle_atoms(ascent: Ascent, climber: Climber) -> Ascent:
    """The climb without the atoms whose sources are Gaussian and no larger than their noise.

    They stay unless the others stand above the noise in every direction of their span. Otherwise
    A is ill-conditioned, and an idle atom may only have failed to find its source.
    """
    at, moments = ascent.estimate, ascent.moments
    if at.noise is None or at.laws is None:
        return ascent
    used = (moments.negentropy > ascent.chance) | (at.laws.power > 2 * moments.tau)
    if used.all() or used.sum() < 2:
        return ascent
    A = at.A[:, used] * np.sqrt(at.laws.power[used])
    weakest = np.linalg.eigvalsh(adjoint(A) @ np.linalg.solve(at.noise.covariance, A))[0]
    if weakest < clear_break(len(A) - used.sum()):
        return ascent
    laws = replace(at.laws, parts=at.laws.parts[:, used])
    fewer = Ascent(ascent.posterior, replace(at, A=at.A[:, used], laws=laws))
    least = ascent.likelihood - ascent.chance * np.sum(~used) - _SAME * at.k
    return fewer if climber.climb(fewer, RACE_STEPS).likelihood > least else ascent


def needs_another_atom(ascent: Ascent, climber: Climber) -> bool:
    """Whether one more atom, annealed with all the others, makes the samples more likely."""
    at, posterior = ascent.estimate, ascent.posterior
    needed = ascent.likelihood + 2 * ascent.chance  # every other atom and law moves too
    wider = replace(at, A=np.pad(at.A, ((0, 0), (0, 1))))
    start = annealed(wider, posterior.Z, _LOAD, _ANNEALING_STEPS, climber.context)
    rival = climber.climb(Ascent(posterior, start), _FAIR_START)
    return climber.climb(rival, RACE_STEPS, needed).likelihood > needed
