"""The way of a solve: exact where X allows, and otherwise by the source model that suits it."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.exact import plans
from minvol.exact.conditions import count_sparse_rows, has_discrete_rows, is_mostly_exact
from minvol.exact.iterate import Iterate
from minvol.exact.offset import is_far_from_zero
from minvol.exact.solve import solve
from minvol.exact.start import first_iterate
from minvol.fit import rank
from minvol.fit.amounts import count_amounts, fit_amounts
from minvol.fit.drift import drift_cutoff
from minvol.fit.inexact import by_amounts, by_best_model
from minvol.fit.overcomplete import Overcomplete
from minvol.fit.problem import samples_of
from minvol.fit.task import Solution, Task
from minvol.models.base import white_unmixer
from minvol.models.laws import racing_count
from minvol.models.likelihood import not_behind
from minvol.models.starts import by_ica
from minvol.options import Options
from minvol.prepare.columns import Columns
from minvol.prepare.signs import is_nonnegative
from minvol.prepare.whitening import whitenings_to_try
from minvol.runtime.context import Context


def solve_for(
    X: Columns,
    options: Options,
    names: tuple[str, ...] | None,
    context: Context,
    cutoff: float | None = None,
) -> Solution:
    if options.method == "nonnegative":
        options = options.model_copy(update={"offset": "none"})
    task = Task.of(X, options, names, context, cutoff)
    problem, fitted = task.problem, task.fitted
    if problem.is_wide or options.method == "ladmm":
        plan = (Overcomplete(),) if problem.is_wide else plans.LADMM
        return task.solution(solve(plan, problem, context))
    if fitted.cutoff == 0 and is_nonnegative(X.spaced()):  # amounts differ in level by nature
        joined = Task.of(X, options.model_copy(update={"breaks": None}), names, context)
        if found := _as_amounts(joined, _count_amounts(joined)):
            return found

    # Above a floor of noise nothing is exact, and a look among all the directions is slow.
    count = _count_amounts(task)
    is_noisy = count and problem.is_rank_open and count < problem.whitenings[0].k - 2
    if is_noisy and (found := _as_amounts(task, count)):
        return found
    iterate = _first_look(task)
    if iterate.is_exact or (context.halted and options.method != "nonnegative"):
        return _past_false_zeros(task, iterate) or task.solution(iterate)
    if not is_noisy and (found := _as_amounts(task, count)):
        return found

    samples = task.samples(iterate)
    is_recording = not iterate.exact_rows and not fitted.frame and samples.is_ordered
    may_drift = is_recording and not fitted.cutoff and options.offset != "none"
    if may_drift and (cutoff := drift_cutoff(samples, options.rate)):
        return solve_for(X, options, names, context, cutoff)
    if found := _above_the_floor(task, iterate):
        return found

    # A recording that is exact shows it at once. Other data may yield to a long search.
    iterate = iterate if is_recording else task.run(plans.SEARCH, iterate)
    if found := _past_false_zeros(task, iterate):
        return found
    if iterate.is_exact or context.halted:
        return task.solution(iterate)
    found = by_best_model(task, iterate)
    if is_mostly_exact(problem, iterate, context) and not found.answer.is_exact:
        return task.solution(iterate)
    return _without_idle_atoms(task, found) or found


def _count_amounts(task: Task) -> int | None:
    is_as_given = task.fitted.cutoff is None and not task.fitted.frame
    return count_amounts(task.problem, task.context) if is_as_given else None


def _as_amounts(task: Task, count: int | None) -> Solution | None:
    found = fit_amounts(task.problem, count, task.context) if count else None
    return by_amounts(task, *found) if found else None


def _first_look(task: Task) -> Iterate:
    iterate = first_iterate(task.problem)
    if task.problem.options.method != "spectral":
        return task.run(plans.FIRST_LOOK, iterate)
    if iterate.rival and is_far_from_zero(iterate.rival.whitening):
        return iterate.rival
    return replace(iterate, rival=None)


def _past_false_zeros(task: Task, iterate: Iterate) -> Solution | None:
    """The most likely solution, if the exact rows are mere sums of discrete sources.

    Without this the population's error is 5% higher.
    """
    problem, context = task.problem, task.context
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
    return by_best_model(task, Iterate.at(white, W))


def _above_the_floor(task: Task, iterate: Iterate) -> Solution | None:
    """The solution at a lower rank, if the other directions hold only sensor noise.

    Without this the population's error is 60% higher, when no rank is given.
    """
    problem, context = task.problem, task.context
    if not problem.is_rank_open or iterate.exact_rows:
        return None
    for k, floor in rank.proposed_ranks(problem, count_sparse_rows(problem, iterate, context)):
        with context.on_trial():
            found = _at_rank(task, k)
            is_found = rank.is_complete(problem, found.answer.as_model(), floor, context)
        if is_found and context.allows("likelihood"):  # a test that was cut short shows nothing
            return found
    return None


def _without_idle_atoms(task: Task, found: Solution) -> Solution | None:
    """The solution without the atoms whose sources are mere noise, if there are any.

    Without this the population's error is 4% higher, when no rank is given.
    """
    if not task.problem.is_rank_open or not found.choice or found.answer.exact_rows:
        return None
    with task.context.on_trial():
        fewer = rank.without_idle_atoms(found.choice.fit.model, task.samples(found.answer))
        if fewer and task.context.allows("likelihood"):
            return _at_rank(task, fewer.A.shape[1], fewer.A)
    return None


def _at_rank(task: Task, k: int, init: Array | None = None) -> Solution:
    options = task.problem.options.model_copy(update={"rank": k, "init": init})
    whitenings = whitenings_to_try(task.problem.channels, options)
    fewer = replace(task, problem=replace(task.problem, options=options, whitenings=whitenings))
    found = by_best_model(fewer, _first_look(fewer))
    notes = (rank.noise_note(task.problem.whitenings[-1].k, k), *found.answer.notes)
    return replace(found, answer=replace(found.answer, notes=notes))
