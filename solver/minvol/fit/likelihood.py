"""From the volume's answer to the most likely one, where X has few exact zeros or none."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.driver import Stage
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.inference.estimate import Noise
from minvol.kernels.linalg import adjoint, log_volume, unit_rows
from minvol.likelihood.ascent import Ascent
from minvol.likelihood.climber import RACE_STEPS, Climber
from minvol.likelihood.order import without_idle_atoms
from minvol.likelihood.passes import hold_more, read_all
from minvol.likelihood.search import search
from minvol.model import Model
from minvol.models.floor import Floor
from minvol.models.space import Space
from minvol.options import Options
from minvol.prepare.whitening import Whitening, whiten
from minvol.result import Criterion
from minvol.runtime.context import Context

_OFFSET_EARNS = 0.01  # nats a source, beyond chance
_RESOLVED = 0.06  # of a discrete value
_DISCRETE = 0.3  # a share of the samples. Sparser mixtures have fewer zeros than their sources
_HAZE = 3  # times the usual blur
_PROBE_ENTRIES = 1 << 20
_VERY_SPARSE = 0.25  # a mean modulus over a root mean square; it is 0.71 for a Laplacian
_MOST_RISE = 0.002  # of the objective, for each atom. Speech gave 0.00002, and tones 0.008


@dataclass(frozen=True)
class Likelihood:
    """Maximum likelihood, with a learned law for each source and, if it shows, sensor noise."""

    polish: Stage | None = None  # for when the laws' peaks turn out to be as narrow as rounding
    # The starts are compared on so many samples. With fewer, fitting chance favours a wrong one.
    samples_per_atom: int = 100
    fewest_samples: int = 5000

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white = iterate.whitening
        space, noise = _coordinates(problem, white)
        first = space.turned(np.eye(len(space.whitener), white.k))
        start = first.estimate(iterate.as_model(), white.has_offset)
        count = max(self.samples_per_atom * white.k, self.fewest_samples)
        count = white.n if white.n < 1.5 * count else count
        atoms = np.pad(start.A, ((0, len(space.whitener) - white.k), (0, 0)))
        blurred = atoms[:, iterate.exact[: white.k]] if iterate.exact_rows else None
        climber = Climber(white, space, context, blurred)
        is_tall = white.k < white.full_rank
        best = search(climber, count, start, noise, is_tall)
        if _has_sharp_points(best):
            hazy = replace(climber, blurred=_HAZE * np.eye(len(space.whitener)))
            start = replace(start, A=best.estimate.A[: white.k])
            A = search(hazy, count, start, noise, is_tall).estimate.A
            if A.shape == best.estimate.A.shape and not climber.are_alike(A, best.estimate.A):
                at = replace(best.estimate, A=A, laws=None)
                best = climber.climb(Ascent(best.posterior, at), RACE_STEPS)
        if self.polish and best.posterior.is_precise:
            found = space.model(best.estimate)
            assert found.W is not None
            exact = self.polish(problem, Iterate.at(white, white.embed(found.W, found.b)), context)
            if exact.is_exact:
                return exact
        if problem.is_rank_open and not iterate.exact_rows:
            with context.on_trial():
                best = without_idle_atoms(best, climber)
            if best.estimate.k < white.k:
                iterate = replace(iterate, notes=(noise_note(white.k, best.estimate.k),))
        answer = finish(problem, iterate, best, climber)
        if best.estimate.noise is None and _is_misled(problem, iterate, answer):
            return replace(iterate, converged=answer.converged)
        return answer


def finish(problem: Problem, iterate: Iterate, best: Ascent, climber: Climber) -> Iterate:
    """The iterate with the model that this climb leads to, on all of X."""
    best = hold_more(best, climber)
    if problem.options.offset == "auto" and not best.estimate.has_offset:
        best = _with_any_offset(best, climber)
    climber.record(best.estimate, best.posterior.probe, best.distance)
    model = climber.space.model(read_all(best, climber))
    return replace(
        iterate,
        model=_with_exact_rows(model, iterate) if iterate.exact_rows else model,
        converged=climber.context.allows("likelihood"),
        criterion=Criterion.LIKELIHOOD,
    )


def _has_sharp_points(ascent: Ascent) -> bool:
    """Whether the sources are discrete, in less noise than their laws can resolve.

    Only zeros are resolved further, so mixtures, which have more zeros, may seem the more likely.
    """
    laws, is_quiet = ascent.estimate.laws, np.median(ascent.moments.tau) < _RESOLVED**2
    assert laws is not None
    return bool(is_quiet and not ascent.posterior.is_precise and laws.points.mean() > _DISCRETE)


def _is_misled(problem: Problem, start: Iterate, answer: Iterate) -> bool:
    """Whether the likelihood has made very sparse sources clearly less so.

    It weighs their many faint samples most, and those can depend on one another, as the skirts of
    tones do. The volume weighs the loud ones, which hold the signal.
    """
    samples, k = problem.X.spaced(_PROBE_ENTRIES // problem.X.shape[0] + 1), start.whitening.k
    models = start.as_model(), answer.as_model()
    before, after = (np.abs(model.transform(samples)) for model in models)
    peakedness = np.median(before.mean(axis=1) / np.sqrt((before**2).mean(axis=1)))
    rise = log_volume(models[1].A * after.mean(axis=1)) - log_volume(
        models[0].A * before.mean(axis=1)
    )
    return bool(peakedness < _VERY_SPARSE and rise > _MOST_RISE * k)


def noise_note(before: int, after: int) -> str:
    return (
        f"The rank was lowered from {before} to {after}: beyond that, X holds only Gaussian sensor "
        f"noise. Give rank={before} to keep every direction."
    )


def _coordinates(problem: Problem, white: Whitening) -> tuple[Space, Noise]:
    """Where to climb, with the k strongest directions first, and a first shape for the noise."""
    if white.k >= white.full_rank:
        space = Space.of(white)
        return space, space.even_noise()
    full = whiten(problem.channels, Options(offset=problem.options.offset), white.has_offset)
    floor = Floor.of(Space.of(full)).under(white.k)
    # With many more channels than sources, the covariance alone gives the span and the noise.
    keeps_all = full.k <= min(2 * white.k + 4, white.n / 10)
    space = floor.space if keeps_all else floor.space.turned(np.eye(full.k, white.k))
    return space, Noise(space.loadings, floor.variances, is_learned=keeps_all)


def _with_any_offset(ascent: Ascent, climber: Climber) -> Ascent:
    """With b learned, if the sources' zeros are clearly not at X = 0 though the mean hides it."""
    at, pull = ascent.estimate, ascent.moments.ES[:, -1]
    needed = ascent.chance + _OFFSET_EARNS * at.k
    if not at.noise or np.vdot(pull, np.linalg.lstsq(ascent.moments.EE, pull)[0]).real < needed:
        return ascent
    needed += ascent.likelihood
    shifted = Ascent(ascent.posterior, replace(at, has_offset=True))
    return shifted if climber.climb(shifted, RACE_STEPS, needed).likelihood > needed else ascent


def _with_exact_rows(model: Model, iterate: Iterate) -> Model:
    """The model with the iterate's exact sources in place of their likenesses, at their indices."""
    from scipy.optimize import linear_sum_assignment

    old, back = iterate.as_model(), iterate.whitening.dewhitener
    assert model.W is not None
    assert old.W is not None
    exact: Array = iterate.exact[: len(old.W)]
    cosines = unit_rows(old.W @ back) @ adjoint(unit_rows(model.W @ back))
    order = linear_sum_assignment(np.abs(cosines) ** 2 * (1 + 9 * exact[:, None]), maximize=True)[1]
    model = model.rearranged(order, np.where(exact, (old.W * model.A.T[order]).sum(axis=1), 1))
    assert model.W is not None
    W = np.where(exact[:, None], old.W, model.W)
    A = model.A @ np.linalg.inv(W @ model.A)
    b = model.b + A[:, exact] @ W[exact] @ (old.b - model.b)
    weights = np.abs(W[exact]) * iterate.whitening.channels.spread
    is_clean = (weights > 1e-3 * weights.max(axis=1, keepdims=True)).any(axis=0)
    return replace(model, A=A, W=W, b=b, noise=np.where(is_clean, 0, model.noise))
