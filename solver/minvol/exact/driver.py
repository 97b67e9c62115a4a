"""What a stage is, and the loop that takes an iterate through a plan of them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.runtime.context import Context

Stage = Callable[[Problem, Iterate, Context], Iterate]
Plan = tuple[Stage, ...]
Condition = Callable[[Problem, Iterate, Context], bool]


def run(plan: Plan, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
    """Apply the stages in turn, until every row is exact or the solve halts.

    A stage that breaks down, in a singular matrix or in values that are not finite, is undone.
    """
    for stage in plan:
        if iterate.is_exact or context.halted:
            break
        try:
            moved = stage(problem, iterate, context)
        except np.linalg.LinAlgError:
            continue
        arrays = moved.model.arrays().values() if moved.model else [moved.W]
        if all(np.isfinite(array).all() for array in arrays):
            iterate = moved
    return iterate


@dataclass(frozen=True)
class When:
    """Run the plan only if the condition holds."""

    condition: Condition
    plan: Plan

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        holds = self.condition(problem, iterate, context)
        return run(self.plan, problem, iterate, context) if holds else iterate
