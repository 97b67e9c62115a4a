"""A source model's fit as the answer: with its note, and with any exact sources kept exact."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.exact import plans
from minvol.exact.iterate import Iterate
from minvol.fit.engine import SHARP_SPECTRAL, Choice, choose
from minvol.fit.rank import noise_note
from minvol.fit.task import Solution, Task
from minvol.kernels.linalg import adjoint, unit_rows
from minvol.model import Model
from minvol.models.base import Fit
from minvol.models.likelihood import Likelihood
from minvol.models.noisy.copies import parted
from minvol.models.nonnegative import Nonnegative
from minvol.models.samples import Samples
from minvol.models.spectral import frame_of
from minvol.pairing import best_pairs
from minvol.prepare.whitening import Whitening


def by_best_model(task: Task, iterate: Iterate) -> Solution:
    """From the exact path's last iterate."""
    samples, options, fitted = task.samples(iterate), task.problem.options, task.fitted
    white, start = iterate.whitening, iterate.as_model()
    init = None if options.init is None else Model(A=options.init, W=None, b=white.origin)
    try:
        if fitted.frame:
            choice = Choice(Likelihood(), Likelihood().search(samples, start), "")
        else:
            choice = choose(samples, options.method, start, init)
    except np.linalg.LinAlgError:
        return task.solution(iterate)
    model = parted(choice.fit.model, samples)
    if fitted.frame and not model.noise.any() and options.method != "likelihood":
        model = _sharpened(model, replace(samples, X=fitted.waveforms, breaks=fitted.breaks))
    may_be_exact = iterate.exact_rows or (choice.fit.is_decisive and not model.noise.any())
    if may_be_exact and (exact := task.run(plans.POLISH, _iterate_at(model, white))).is_exact:
        return task.solution(exact)
    model = _with_exact_rows(model, iterate) if iterate.exact_rows else model
    return _solution(task, replace(iterate, model=model), choice)


def by_amounts(task: Task, fit: Fit, white: Whitening) -> Solution:
    iterate, full = _iterate_at(fit.model, white), white.full_rank
    if white.k == full and (exact := task.run(plans.POLISH, iterate)).is_exact:
        return task.solution(exact)
    notes = (noise_note(full, white.k),) * (task.problem.is_rank_open and white.k < full)
    why = "X is not negative, and its samples fill a cone as amounts do"
    answer = replace(iterate, model=fit.model, notes=notes)
    return _solution(task, answer, Choice(Nonnegative(), fit, why))


def _solution(task: Task, answer: Iterate, choice: Choice) -> Solution:
    source, notes = choice.source, answer.notes
    if task.problem.options.method == "auto" and choice.why:
        named = f"{source.description} (method {source.criterion})"
        notes += (f"The sources were fitted as {named}, since {choice.why}.",)
    converged = task.context.allows("likelihood")
    answer = replace(answer, converged=converged, criterion=source.criterion, notes=notes)
    return task.solution(answer, choice)


def _iterate_at(model: Model, white: Whitening) -> Iterate:
    assert model.W is not None
    return Iterate.at(white, white.embed(model.W, model.b))


def _sharpened(model: Model, waveforms: Samples) -> Model:
    """A fit of coefficients, moved to the spectral model's optimum. Each source keeps its law."""
    if not frame_of(waveforms):
        return model
    sharp = SHARP_SPECTRAL.refine(waveforms, model).model
    assert sharp.W is not None
    scales = np.vecdot(sharp.W.conj(), model.A.T)
    return replace(model, A=sharp.A * scales, W=sharp.W / scales[:, None])


def _with_exact_rows(model: Model, iterate: Iterate) -> Model:
    """The model with the iterate's exact sources in place of their likenesses, at their indices."""
    old, back = iterate.as_model(), iterate.whitening.dewhitener
    assert model.W is not None
    assert old.W is not None
    exact: Array = iterate.exact[: len(old.W)]
    cosines = unit_rows(old.W @ back) @ adjoint(unit_rows(model.W @ back))
    order = best_pairs(np.abs(cosines) ** 2 * (1 + 9 * exact[:, None]))[1]
    model = model.rearranged(order, np.where(exact, (old.W * model.A.T[order]).sum(axis=1), 1))
    assert model.W is not None
    W = np.where(exact[:, None], old.W, model.W)
    A = model.A @ np.linalg.inv(W @ model.A)
    b = model.b + A[:, exact] @ W[exact] @ (old.b - model.b)
    weights = np.abs(W[exact]) * iterate.whitening.channels.spread
    is_clean = (weights > 1e-3 * weights.max(axis=1, keepdims=True)).any(axis=0)
    return replace(model, A=A, W=W, b=b, noise=np.where(is_clean, 0, model.noise))
