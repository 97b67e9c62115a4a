"""Solving parts of X again for the diagnostics, by the estimator that gave the answer."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.driver import Plan
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.exact.solve import REFIT, REFIT_VOLUME, refit, solve
from minvol.fit.likelihood import Likelihood
from minvol.fit.plans import OVERCOMPLETE
from minvol.likelihood.ascent import Ascent
from minvol.likelihood.climber import RACE_STEPS, Climber
from minvol.likelihood.starts import with_noise
from minvol.likelihood.uncertainty import perturbations
from minvol.model import Model
from minvol.models.space import Space
from minvol.options import Options
from minvol.prepare.columns import ArrayColumns
from minvol.progress import ProgressScope
from minvol.result import Criterion
from minvol.runtime.context import Context
from minvol.runtime.threads import open_pool

_AMPLE = 10  # samples an atom


@dataclass(frozen=True, eq=False)
class Refitter:
    """The `Estimator` that the diagnostics are given, which describes each method."""

    answer: Model
    criterion: Criterion
    has_offset: bool
    has_zeros: bool  # some source is exact

    def refit(
        self, X: Array, rank: int | None, rng: np.random.Generator, progress: ProgressScope
    ) -> Model:
        if (rank or 0) > len(X):
            init = self.answer.A if rank == self.answer.A.shape[1] else None
            return _fit(OVERCOMPLETE, X, self._options(rank, init), rng, progress)
        if self.criterion != Criterion.LIKELIHOOD:
            return _fit(REFIT_VOLUME, X, self._options(rank), rng, progress)
        # The likelihood races the answer against a fresh start, and keeps the more likely.
        # On few samples it would stay wherever the answer had fitted their chance.
        k = self.answer.A.shape[1]
        init = self.answer.A if rank == k and X.shape[1] >= _AMPLE * k else None
        plan: Plan = (Likelihood(),) if init is not None else (*REFIT, Likelihood())
        return _fit(plan, X, self._options(rank, init), rng, progress)

    def unbiased(self, X: Array, rng: np.random.Generator, progress: ProgressScope) -> Model | None:
        if self.has_zeros or self.answer.W is None or self.answer.noise.any():
            return None
        if self.criterion == Criterion.LIKELIHOOD:
            plan = (_WithNoise(self.answer),)
            return _fit(plan, X, self._options(self.answer.A.shape[1]), rng, progress)
        likelihood = replace(self, criterion=Criterion.LIKELIHOOD)
        return likelihood.refit(X, self.answer.A.shape[1], rng, progress)

    def perturbations(self, X: Array, model: Model, count: int, rng: np.random.Generator) -> Array:
        with open_pool() as pool:
            return perturbations(X, model, self.has_offset, count, rng, pool)

    def find_zeros(
        self, S: Array, precision: float, rng: np.random.Generator, progress: ProgressScope
    ) -> Array:
        return refit(S, rng, progress, precision)

    def _options(self, rank: int | None, init: Array | None = None) -> Options:
        return Options.parse(offset="fit" if self.has_offset else "none", rank=rank, init=init)


@dataclass(frozen=True)
class _WithNoise:
    """The climb from an answer without noise, once every channel is given some."""

    answer: Model

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        space = Space.of(iterate.whitening)
        climber = Climber(iterate.whitening, space, context)
        posterior = climber.draw(5000)
        at = space.estimate(self.answer, iterate.whitening.has_offset)
        at = with_noise(at, posterior.probe, space.even_noise())
        best = climber.climb(Ascent(posterior, at), RACE_STEPS)
        return replace(iterate, model=space.model(best.estimate))


def _fit(
    plan: Plan,
    X: Array,
    options: Options,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> Model:
    if X.shape[1] <= 2 * (options.rank or 1):
        raise InputError("These samples are too few.")
    with open_pool() as pool:
        context = Context(options, pool, rng, lambda report: progress.report(report.fraction))
        problem = Problem.of(ArrayColumns(X), options, pool)
        return solve(plan, problem, context).as_model()
