"""Running a plan from start to finish: for a user's X, and for the diagnostics' parts of it."""

from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.descent import Descend
from minvol.exact.driver import Plan, run
from minvol.exact.iterate import Iterate
from minvol.exact.offset import without_needless_offset
from minvol.exact.problem import Problem
from minvol.exact.rotation import Rotate
from minvol.exact.snap import Snap
from minvol.exact.start import first_iterate
from minvol.options import Options
from minvol.prepare.columns import ArrayColumns
from minvol.progress import ProgressScope
from minvol.runtime.context import Context
from minvol.runtime.threads import open_pool

# The diagnostics solve parts of the data again, many times, and need only rough answers.
REFIT: Plan = (Rotate(), Descend(widths=(0.3,), settled=1e-4))
REFIT_VOLUME: Plan = (*REFIT, Descend(widths=(0.1, 0.03), settled=1e-4))
REFIT_TO_ZEROS: Plan = (*REFIT_VOLUME, Snap())


def solve(plan: Plan, problem: Problem, context: Context) -> Iterate:
    answer = run(plan, problem, first_iterate(problem), context)
    return without_needless_offset(problem, answer) if answer.is_exact else answer


def refit(
    Y: Array, rng: np.random.Generator, progress: ProgressScope, zero_below: float | None = None
) -> Array:
    """A rough k x k W that makes the k x m matrix W Y sparse, from a fresh start, with no offset.

    With `zero_below`, the relative rounding of Y, rows that have exact zeros are snapped to them.
    Raises `InputError` if Y does not have full rank.
    """
    options = Options(offset="none", rank=len(Y))
    with open_pool() as pool:
        context = Context(options, pool, rng, lambda report: progress.report(report.fraction))
        problem = Problem.of(ArrayColumns(Y), options, pool)
        if (rank := problem.whitenings[0].k) < len(Y):
            raise InputError(f"These samples have rank {rank}, not {len(Y)}.")
        if zero_below is not None:
            problem = replace(problem, zero=problem.zero.at_least(zero_below))
        answer = solve(REFIT if zero_below is None else REFIT_TO_ZEROS, problem, context)
    return answer.whitening.unmixer(answer.W)
