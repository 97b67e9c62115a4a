"""The way of a solve: exact where X allows, and otherwise by the source model that suits it."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact import plans
from minvol.exact.conditions import count_sparse_rows, has_discrete_rows, is_mostly_inexact
from minvol.exact.driver import run
from minvol.exact.iterate import Iterate
from minvol.exact.offset import is_far_from_zero, without_needless_offset
from minvol.exact.problem import Problem
from minvol.exact.solve import solve
from minvol.exact.start import first_iterate
from minvol.fit import rank
from minvol.fit.amounts import count_amounts, fit_amounts
from minvol.fit.drift import drift_cutoff
from minvol.fit.engine import SHARP_SPECTRAL, Choice, choose
from minvol.fit.overcomplete import Overcomplete
from minvol.fit.preprocess import Preprocessed, preprocess
from minvol.fit.problem import samples_of
from minvol.kernels.linalg import adjoint, unit_rows
from minvol.model import Model
from minvol.models.base import Fit, white_unmixer
from minvol.models.laws import racing_count
from minvol.models.likelihood import Likelihood, not_behind
from minvol.models.nonnegative import Nonnegative
from minvol.models.samples import Samples
from minvol.models.spectral import frame_of
from minvol.models.starts import by_ica
from minvol.options import Options
from minvol.pairing import best_pairs
from minvol.prepare.columns import Columns
from minvol.prepare.signs import is_nonnegative
from minvol.prepare.whitening import Whitening, whitenings_to_try
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.context import Context


@dataclass(frozen=True, eq=False)
class Solution:
    fitted: Preprocessed
    zero: ZeroLevel
    answer: Iterate
    choice: Choice | None = None  # if a source model gave the answer


def solve_for(
    X: Columns,
    options: Options,
    names: tuple[str, ...] | None,
    context: Context,
    cutoff: float | None = None,
) -> Solution:
    if options.method == "nonnegative":
        options = options.model_copy(update={"offset": "none"})
    fitted = preprocess(X, options, names, context.pool, cutoff)
    problem = Problem.of(fitted.informative, fitted.options, context.pool, names)
    if problem.is_wide or options.method == "ladmm":
        plan = (Overcomplete(),) if problem.is_wide else plans.LADMM
        return Solution(fitted, problem.zero, solve(plan, problem, context))
    if fitted.cutoff == 0 and is_nonnegative(X.spaced()):  # amounts differ in level by nature
        joined = preprocess(X, options.model_copy(update={"breaks": None}), names, context.pool)
        whole = Problem.of(joined.informative, joined.options, context.pool, names)
        count = None if joined.frame else count_amounts(whole, context)
        if count and (amounts := fit_amounts(whole, count, context)):
            return _as_amounts(*amounts, whole, joined, context)
    count = count_amounts(problem, context) if fitted.cutoff is None and not fitted.frame else None
    # Above a floor of noise nothing is exact, and a look among all the directions is slow.
    is_noisy = count and problem.is_rank_open and count < problem.whitenings[0].k - 2
    if count and is_noisy and (amounts := fit_amounts(problem, count, context)):
        return _as_amounts(*amounts, problem, fitted, context)
    iterate = _first_look(problem, context)
    if found := _past_false_zeros(problem, iterate, fitted, context):
        return found
    if iterate.is_exact or (context.halted and options.method != "nonnegative"):
        return Solution(fitted, problem.zero, without_needless_offset(problem, iterate))
    if count and not is_noisy and (amounts := fit_amounts(problem, count, context)):
        return _as_amounts(*amounts, problem, fitted, context)
    samples = _samples(problem, iterate, fitted, context)
    is_recording = not iterate.exact_rows and not fitted.frame and samples.is_ordered
    may_drift = is_recording and not fitted.cutoff and options.offset != "none"
    if may_drift and (cutoff := drift_cutoff(samples, options.rate)):
        return solve_for(X, options, names, context, cutoff)
    if found := _above_the_floor(problem, iterate, fitted, context):
        return found
    # A recording that is exact shows it at once. Other data may yield to a long search.
    iterate = run(plans.SETTLE if is_recording else plans.SEARCH, problem, iterate, context)
    if found := _past_false_zeros(problem, iterate, fitted, context):
        return found
    if iterate.is_exact or context.halted:
        answer = without_needless_offset(problem, iterate) if iterate.is_exact else iterate
        return Solution(fitted, problem.zero, answer)
    found = _most_likely(problem, iterate, fitted, context)
    if not found.answer.is_exact and not is_mostly_inexact(problem, iterate, context):
        return Solution(fitted, problem.zero, iterate)
    return _without_idle_atoms(found, problem, context) or found


def _past_false_zeros(
    problem: Problem, iterate: Iterate, fitted: Preprocessed, context: Context
) -> Solution | None:
    """The most likely solution, if the exact rows are mere sums of discrete sources."""
    is_free = problem.options.method != "nonnegative" and not context.halted
    if not is_free or not has_discrete_rows(problem, iterate, context):
        return None
    samples = samples_of(problem, white := iterate.whitening, context)
    k, exact = samples.k, white_unmixer(samples, iterate.as_model(), white.has_offset)
    Z = samples.white(np.arange(0, samples.n, samples.n // racing_count(k) + 1))  # silent ones too
    rival = by_ica(samples, Z, adaptive=True)
    if not_behind(rival, [exact], samples, Z) or len(samples.distinct([exact, rival])) < 2:
        return None
    W = white.embed(rival[:, :k] @ samples.space.whitener[:k], white.origin)
    W[:k, k:] = rival[:, k:]
    return _most_likely(problem, Iterate.at(white, W), fitted, context)


def _above_the_floor(
    problem: Problem, iterate: Iterate, fitted: Preprocessed, context: Context
) -> Solution | None:
    """The solution at a lower rank, if the other directions hold only sensor noise."""
    if not problem.is_rank_open or iterate.exact_rows:
        return None
    for k, floor in rank.proposed_ranks(problem, count_sparse_rows(problem, iterate, context)):
        with context.on_trial():
            found = _at_rank(k, problem, fitted, context)
            is_found = rank.is_complete(problem, found.answer.as_model(), floor, context)
        if is_found and context.allows("likelihood"):  # a test that was cut short shows nothing
            return found
    return None


def _without_idle_atoms(found: Solution, problem: Problem, context: Context) -> Solution | None:
    if not problem.is_rank_open or not found.choice or found.answer.exact_rows:
        return None
    with context.on_trial():
        samples = _samples(problem, found.answer, found.fitted, context)
        fewer = rank.without_idle_atoms(found.choice.fit.model, samples)
        if fewer and context.allows("likelihood"):
            return _at_rank(fewer.A.shape[1], problem, found.fitted, context, fewer.A)
    return None


def _first_look(problem: Problem, context: Context) -> Iterate:
    iterate = first_iterate(problem)
    if problem.options.method != "spectral":
        return run(plans.FIRST_LOOK, problem, iterate, context)
    shifted = iterate.rival
    return (
        shifted if shifted and is_far_from_zero(shifted.whitening) else replace(iterate, rival=None)
    )


def _as_amounts(
    fit: Fit, white: Whitening, problem: Problem, fitted: Preprocessed, context: Context
) -> Solution:
    source, model, full = Nonnegative(), fit.model, white.full_rank
    assert model.W is not None
    iterate = Iterate.at(white, white.embed(model.W, model.b))
    if white.k == full and (exact := run(plans.POLISH, problem, iterate, context)).is_exact:
        return Solution(fitted, problem.zero, exact)
    notes = [rank.noise_note(full, white.k)] * (problem.is_rank_open and white.k < full)
    choice = Choice(source, fit, "X is not negative, and its samples fill a cone as amounts do")
    notes += [_note_on(choice)] * (problem.options.method == "auto")
    answer = replace(iterate, model=model, converged=context.allows("likelihood"))
    answer = replace(answer, criterion=source.criterion, notes=tuple(notes))
    return Solution(fitted, problem.zero, answer, choice)


def _note_on(choice: Choice) -> str:
    named = f"{choice.source.description} (method {choice.source.criterion})"
    return f"The sources were fitted as {named}{f', since {choice.why}' if choice.why else ''}."


def _at_rank(
    k: int, problem: Problem, fitted: Preprocessed, context: Context, init: Array | None = None
) -> Solution:
    options = problem.options.model_copy(update={"rank": k, "init": init})
    fewer = replace(
        problem, options=options, whitenings=whitenings_to_try(problem.channels, options)
    )
    iterate = run(plans.SETTLE, fewer, _first_look(fewer, context), context)
    found = _most_likely(fewer, iterate, fitted, context)
    notes = (rank.noise_note(problem.whitenings[-1].k, k), *found.answer.notes)
    return replace(found, answer=replace(found.answer, notes=notes))


def _samples(problem: Problem, iterate: Iterate, fitted: Preprocessed, context: Context) -> Samples:
    samples = samples_of(problem, iterate.whitening, context)
    samples = replace(
        samples, may_shift=problem.options.offset == "auto" and not samples.has_offset
    )
    if iterate.exact_rows:
        exact = iterate.exact[: iterate.whitening.k]
        samples = replace(
            samples, dithered=samples.space.estimate(iterate.as_model(), False).A[:, exact]
        )
    return samples if fitted.frame else replace(samples, breaks=fitted.breaks)


def _most_likely(
    problem: Problem, iterate: Iterate, fitted: Preprocessed, context: Context
) -> Solution:
    samples, options, white = (
        _samples(problem, iterate, fitted, context),
        problem.options,
        iterate.whitening,
    )
    start, init = iterate.as_model(), None
    if options.init is not None:
        init = Model(A=options.init, W=None, b=white.origin)
    try:
        if fitted.frame:
            choice = Choice(Likelihood(), Likelihood().search(samples, start), "")
        else:
            choice = choose(samples, options.method, start, init)
    except np.linalg.LinAlgError:
        return Solution(fitted, problem.zero, iterate)
    model = choice.fit.model
    if fitted.frame and not model.noise.any() and options.method != "likelihood":
        model = _sharpened(model, replace(samples, X=fitted.waveforms, breaks=fitted.breaks))
    assert model.W is not None
    if iterate.exact_rows or (choice.fit.is_decisive and not model.noise.any()):  # it may be exact
        exact = run(
            plans.POLISH, problem, Iterate.at(white, white.embed(model.W, model.b)), context
        )
        if exact.is_exact:
            return Solution(fitted, problem.zero, without_needless_offset(problem, exact))
    notes = iterate.notes
    if options.method == "auto" and not fitted.frame:
        notes += (_note_on(choice),)
    answer = replace(
        iterate,
        model=_with_exact_rows(model, iterate) if iterate.exact_rows else model,
        converged=context.allows("likelihood"),
        criterion=choice.source.criterion,
        notes=notes,
    )
    return Solution(fitted, problem.zero, answer, choice)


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
