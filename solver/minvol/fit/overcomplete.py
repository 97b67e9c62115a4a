"""More atoms than channels: the same likelihood, from an annealed start."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.offset import is_far_from_zero
from minvol.exact.problem import Problem
from minvol.fit.gains import FEWEST_SOURCES, swell_together
from minvol.fit.problem import samples_of
from minvol.inference.pursuit import least_squares_atoms
from minvol.kernels.linalg import log_volume, row_norms, squared
from minvol.model import Model
from minvol.models.noisy.passes import finish
from minvol.models.noisy.point import Noisy
from minvol.models.noisy.wide import QUIET, Found, search_wide
from minvol.models.samples import Samples
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.whitening import Whitening
from minvol.result import Criterion
from minvol.runtime.context import Context

_PROBE = 1000  # samples
_FEWEST_PER_ATOM = 20
_MOST_ENTRIES = 1 << 23
_OFFSET_EARNS = 0.05  # nats an atom; a one-sided source gains a little from a spurious offset
_ROUNDINGS = 30  # times X's relative rounding: the largest residual of an exact answer
_MOST_ROUNDING = 1e-5  # coarser rounding, as to 16 bits, counts as noise


@dataclass(frozen=True)
class Overcomplete:
    """Fit `rank` atoms, and finish by least squares if X turns out to have little noise or none."""

    samples_per_atom: int = 100
    fewest_samples: int = 4000
    heeds_gain: bool = True  # one that the sources share

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        k, init, whitenings = problem.options.atoms, problem.options.init, problem.whitenings
        assert k is not None
        count = max(self.samples_per_atom * k, self.fewest_samples)

        def search(white: Whitening) -> tuple[tuple[bool, float], Found, Samples, Whitening]:
            samples, given = samples_of(problem, white, context), None
            if init is not None:
                given = samples.space.estimate(Model(A=init, W=None, b=white.origin), False).A
            found = search_wide(samples, count, given)
            volume = log_volume(white.dewhitener) * (2 if white.whitener.dtype.kind == "c" else 1)
            merit = found.best.likelihood - volume - _OFFSET_EARNS * k * white.has_offset
            # A climb ends once it is quiet, far short of the likelihood that it would reach.
            return (found.best.at.noise_share < QUIET, merit), found, samples, white

        # A source that is mostly 0 has a mean below its deviation, so more is surely an offset.
        is_offset = squared(whitenings[-1].whitener @ whitenings[-1].origin).sum() > k
        first, *others = whitenings[-1:] if is_offset else whitenings
        searches = [search(first)]
        if is_far_from_zero(whitenings[-1]) and not searches[0][1].is_on_lines:
            searches += map(search, others)
        _, (best, _, is_held), samples, white = max(searches, key=lambda each: each[0])
        iterate = replace(Iterate.at(white, np.eye(white.size)), criterion=Criterion.LIKELIHOOD)
        if best.at.noise_share < QUIET and (
            model := _by_least_squares(problem, best.at, samples, count)
        ):
            criterion = Criterion.LIKELIHOOD if model.noise.any() else Criterion.SPARSITY
            return replace(iterate, model=model, converged=not context.halted, criterion=criterion)
        found = samples.space.model(best.at.estimate)
        may_swell = self.heeds_gain and k >= FEWEST_SOURCES
        if may_swell and swell_together(found.transform(problem.X.spaced(_PROBE))):
            return self._on_loud_samples(problem, iterate, found.b, context)
        found = found if is_held else finish(samples, best).model
        return replace(iterate, model=found, converged=context.allows("likelihood"))

    def _on_loud_samples(
        self, problem: Problem, iterate: Iterate, b: Array, context: Context
    ) -> Iterate:
        """Fit samples that are drawn by their power, as squared error would weigh them.

        The likelihood weighs all samples alike. Where most are faint, as a picture's patches are,
        it would spend most atoms on what hardly shows in X.
        """
        samples = problem.X.spaced(_MOST_ENTRIES // len(b))
        power = squared((samples - b[:, None]) / problem.channels.spread[:, None]).sum(axis=0)
        fewest = min(len(power), _FEWEST_PER_ATOM * (problem.options.atoms or 0))
        always = min(power.mean(), np.sort(power)[-fewest])
        is_loud = power >= always * context.rng.random(len(power))
        loud = Problem.of(ArrayColumns(samples[:, is_loud]), problem.options, context.pool)
        answer = replace(self, heeds_gain=False)(loud, iterate, context)
        model = answer.as_model().more_often_zero(1 - power.mean() / power[is_loud].mean())
        return replace(iterate, model=model, converged=answer.converged, criterion=answer.criterion)


def _by_least_squares(problem: Problem, point: Noisy, given: Samples, count: int) -> Model | None:
    """The model that the posterior's supports lead to, if it leaves less than the noise did."""
    at, space, samples = point.estimate, given.space, problem.X.spaced(2 * count)
    assert at.noise is not None
    assert at.laws is not None
    model = space.model(at)
    guess, Z = model.encode(samples, noise=2 * model.noise), space.coordinates(samples)
    A, b, residual = least_squares_atoms(at.A, at.b, at.has_offset, Z, guess)
    if not residual**2 < 4 * point.noise_share:
        return None
    rounding = _ROUNDINGS * problem.zero.tolerances[-1] * row_norms(space.loadings).max()
    if residual < min(rounding, _MOST_ROUNDING):
        laws = at.laws.with_zeros_of(max(_ROUNDINGS * residual, 1e-12))
        return space.model(replace(at, A=A, b=b, noise=None, laws=laws))
    noise = replace(at.noise, variances=at.noise.variances * residual**2 / point.noise_share)
    return space.model(replace(at, A=A, b=b, noise=noise))
