"""Fewer sources than channels: leaving out the directions that hold only sensor noise.

A direction that is no larger than the noise may still hide a source, as when A is ill-conditioned.
So a lower rank is only a guess until what it drops is seen to be Gaussian, and one more atom is
seen to explain nothing more.
"""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.conditions import count_sparse_rows
from minvol.exact.driver import Plan, run
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.exact.start import first_iterate
from minvol.fit.likelihood import noise_note
from minvol.inference.estimate import Noise
from minvol.kernels.linalg import row_norms, squared
from minvol.likelihood.ascent import Ascent
from minvol.likelihood.climber import RACE_STEPS, Climber
from minvol.likelihood.order import clear_break, needs_another_atom
from minvol.models.floor import Floor, find_floor
from minvol.models.space import Space
from minvol.prepare.whitening import whitenings_to_try
from minvol.runtime.context import Context

_PROBE_ENTRIES = 1 << 20
_SAMPLES_PER_ATOM = 15  # with fewer, one more atom gains by chance as much as a source would
_MANY = 5  # directions of noise
_DEVIATIONS = 4.5
_SPARSE = 0.5  # a share of zeros. Twelve sources in nine directions showed at most 0.45
_DENSE = 0.1
_CLEARLY = 5
_LEAST_KURTOSIS = 0.15  # an excess, relative to a Gaussian's fourth moment


@dataclass(frozen=True)
class DropNoise:
    """Run the plan at the rank that stands above a floor of noise, and keep it if that holds."""

    plan: Plan

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white = problem.whitenings[-1]
        found = find_floor(Space.of(white), white.n) if problem.is_rank_open else None
        if not found or not 2 <= found[1] <= white.n / _SAMPLES_PER_ATOM:
            return iterate
        floor, above = found
        samples = problem.X.spaced(max(_PROBE_ENTRIES // problem.X.shape[0], 10 * white.k))
        is_hiding = count_sparse_rows(problem, iterate, context) > above + 1
        if is_hiding or not _is_gaussian(floor, above, samples):
            return iterate
        # Among many channels, one direction of the atoms' span may well lie under the noise.
        for k in range(above, above + 1 + (white.k - above >= _MANY)):
            options = problem.options.model_copy(update={"rank": k, "init": None})
            whitenings = whitenings_to_try(problem.channels, options)
            fewer = replace(problem, options=options, whitenings=whitenings)
            with context.on_trial():
                answer = run(self.plan, fewer, first_iterate(fewer), context)
                is_found = answer.model and _is_complete(answer, floor, context)
            if is_found and context.allows("likelihood"):  # a test that was cut short shows nothing
                return replace(answer, is_final=True, notes=(*answer.notes, noise_note(white.k, k)))
        return iterate


def _is_complete(answer: Iterate, floor: Floor, context: Context) -> bool:
    """Whether the answer's sources are all that there are above this floor."""
    model, k = answer.as_model(), answer.whitening.k
    space = replace(floor.space.turned(np.eye(len(floor.shares), k)), origin=model.b)
    climber = Climber(answer.whitening, space, context)
    at = replace(space.estimate(model, False), noise=Noise(space.loadings, floor.variances, False))
    ascent = climber.climb(Ascent(climber.draw(max(100 * k, 5000)), at), RACE_STEPS)
    # Only zeros show a hidden source. Without them, the spectrum must break off and not fade.
    signal, laws = np.maximum(1 / floor.shares[:k] - 1, 1e-9), ascent.estimate.laws
    assert laws is not None
    are_found = np.median(ascent.moments.negentropy) > 5 * ascent.chance
    is_sparse = are_found and laws.spike.mean() > _SPARSE
    gap = max(np.median(signal[:-1] / signal[1:]), clear_break(len(floor.shares) - k))
    if laws.spike.mean() < _DENSE and signal[-1] > _CLEARLY * gap:
        return True  # dense sources that depend on one another, as a heart's do, can use any atom
    can_tell = is_sparse or signal[-1] > gap
    return bool(can_tell) and not needs_another_atom(ascent, climber)


def _is_gaussian(floor: Floor, k: int, samples: Array) -> bool:
    """Whether each channel's part beyond the first k directions has a Gaussian's fourth moment."""
    space = floor.space
    left = (space.dewhitener / space.spread[:, None])[:, k:] @ space.coordinates(samples)[k:]
    left = left[row_norms(left) > 0]
    power = squared(left - left.mean(axis=1, keepdims=True))
    kurtosis = (power**2).mean(axis=1) / power.mean(axis=1) ** 2
    excess = kurtosis / (2 if left.dtype.kind == "c" else 3) - 1
    chance = _DEVIATIONS * np.sqrt(24 / samples.shape[1]) / 3
    return bool(np.abs(excess).max() < _LEAST_KURTOSIS + chance)
