"""Solving parts of X again for the diagnostics, by the estimator that gave the answer."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.problem import Problem
from minvol.exact.solve import REFIT_VOLUME, refit, solve
from minvol.fit.engine import Choice
from minvol.fit.overcomplete import Overcomplete
from minvol.fit.problem import samples_of
from minvol.kernels.linalg import gaussian, row_norms
from minvol.model import Model
from minvol.models.base import Fit, SourceModel, fit_of, white_unmixer
from minvol.models.laws import Laws, racing_count
from minvol.models.likelihood import Likelihood
from minvol.models.noisy import passes
from minvol.models.noisy.point import climb_from, resumed, with_noise
from minvol.models.noisy.posterior import Posterior
from minvol.models.samples import Samples
from minvol.models.spectral import Spectral
from minvol.options import Options
from minvol.prepare.columns import ArrayColumns
from minvol.progress import ProgressScope
from minvol.runtime.context import Context
from minvol.runtime.threads import open_pool

# Samples an atom, in a half. With noise, a failed search makes one to three of them zeros.
_AMPLE, _PLENTY, _ZEROS = 10, 75, (0.8, 3.5)
_SLIGHT_NOISE = 3e-4  # of a channel's spread: more atoms than channels need some noise


@dataclass(frozen=True, eq=False)
class Refitter:
    """The `Estimator` that the diagnostics are given, which describes each method."""

    answer: Model
    source: SourceModel | None  # None if the volume or exact zeros gave the answer, or it is wide
    has_offset: bool
    has_zeros: bool  # some source is exact

    def again(
        self, X: Array, breaks: Array, rng: np.random.Generator, progress: ProgressScope
    ) -> Fit:
        d, k = self.answer.A.shape
        with self._opened(X, k, rng, progress) as (problem, samples):
            samples = replace(samples, breaks=breaks)
            if self.source and self._is_beyond_chance(X.shape[1]):
                fit = self.source.refine(samples, self.answer)
            elif self.source:
                fit = self.source.search(samples, None)
            elif k <= d and not self.has_zeros:  # the volume's bias would be the same in each half
                fit = Likelihood().search(samples, self.answer)
            else:
                fit = _with_errors(_by_stages(problem, samples), samples)
        return fit if k >= d or len(samples.space.whitener) > k else _across_the_span(fit, X)

    def wider(self, X: Array, rng: np.random.Generator, progress: ProgressScope) -> Model:
        with self._opened(X, self.answer.A.shape[1] + 1, rng, progress) as (problem, samples):
            return _by_stages(problem, samples)

    def with_noise(self, X: Array, rng: np.random.Generator, progress: ProgressScope) -> Model:
        with self._opened(X, self.answer.A.shape[1], rng, progress) as (_, samples):
            posterior = Posterior(samples.draw(racing_count(0)), samples.context.pool)
            start = with_noise(white_unmixer(samples, self.answer, True), samples, posterior.probe)
            return samples.space.model(climb_from(samples, posterior, start).run().at.estimate)

    def find_zeros(
        self, S: Array, precision: float, rng: np.random.Generator, progress: ProgressScope
    ) -> Array:
        return refit(S, rng, progress, precision)

    def _is_beyond_chance(self, samples: int) -> bool:
        """Otherwise a climb from the answer would stay on the zeros that it has lined up."""
        model, each = self.answer, float(samples / self.answer.A.shape[1])
        if model.density is None or not model.noise.any() or each >= _PLENTY:
            return each >= _AMPLE
        return each >= _AMPLE and not _ZEROS[0] < np.median(model.density[:, 0]) * each < _ZEROS[1]

    @contextmanager
    def _opened(
        self, X: Array, rank: int, rng: np.random.Generator, progress: ProgressScope
    ) -> Iterator[tuple[Problem, Samples]]:
        if X.shape[1] <= 2 * rank:
            raise InputError("These samples are too few.")
        init = self.answer.A if self.answer.W is None and rank == self.answer.A.shape[1] else None
        method = "nonnegative" if self.answer.is_nonnegative else "auto"
        offset = "fit" if self.has_offset else "none"
        options = Options.parse(method=method, offset=offset, rank=rank, init=init)
        with open_pool() as pool:
            context = Context(options, pool, rng, lambda report: progress.report(report.fraction))
            problem = Problem.of(ArrayColumns(X), options, pool)
            samples = samples_of(problem, problem.whitenings[0], context)
            if samples.k < rank:
                raise InputError("These samples miss a direction.")
            try:
                yield problem, samples
            except np.linalg.LinAlgError:
                raise InputError("These samples miss a direction.") from None


def is_crowded(choice: Choice | None) -> bool:
    is_blurred = choice is not None and choice.source in (Laws(), Spectral())
    return bool(is_blurred and choice and choice.trial and choice.trial.halves.whole.is_ordered)


def _by_stages(problem: Problem, samples: Samples) -> Model:
    plan = (Overcomplete(),) if problem.is_wide else REFIT_VOLUME
    return solve(plan, problem, samples.context).as_model()


def _with_errors(model: Model, samples: Samples) -> Fit:
    """The errors that the likelihood would expect, at a model that it did not give."""
    if model.W is not None:
        Z, W = samples.draw(racing_count(samples.k)), white_unmixer(samples, model, True)
        near = fit_of(samples, Laws(blur=0).climb(samples, Z, W).at)
    else:
        noise = model.noise if model.noise.any() else _SLIGHT_NOISE * samples.space.spread
        at = resumed(samples, replace(model, noise=noise)).at
        near = passes.fit_of(samples, at, at.estimate)
    peaks = np.abs(model.A).argmax(axis=0), np.arange(samples.k)
    return Fit(model, lambda *asked: near.errors(*asked) * (model.A[peaks] / near.model.A[peaks]))


def _across_the_span(fit: Fit, X: Array) -> Fit:
    """Across their span, the atoms are a regression of the channels on the sources."""
    A, W, centred = fit.model.A, fit.model.W, X - fit.model.b[:, None]
    assert W is not None
    rest = centred - A @ (Y := W @ centred)
    peaks = np.abs(rest).max(axis=1, keepdims=True) + 1e-300
    left = row_norms(rest / peaks)[:, None] * peaks / row_norms(Y) / np.sqrt(len(X.T))

    def errors(count: int, rng: np.random.Generator) -> Array:
        across = left * gaussian(rng, (count, *A.shape), A)
        return np.asarray(fit.errors(count, rng) + across - A @ (W @ across))

    return replace(fit, errors=errors)
