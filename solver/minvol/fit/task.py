"""What every step of a solve is given, and what the last one gives back."""

from dataclasses import dataclass, replace
from typing import Self

from minvol.exact.driver import Plan, run
from minvol.exact.iterate import Iterate
from minvol.exact.offset import without_needless_offset
from minvol.exact.problem import Problem
from minvol.fit.engine import Choice
from minvol.fit.preprocess import Preprocessed, preprocess
from minvol.fit.problem import samples_of
from minvol.models.samples import Samples
from minvol.options import Options
from minvol.prepare.columns import Columns
from minvol.prepare.zero_level import ZeroLevel
from minvol.runtime.context import Context


@dataclass(frozen=True, eq=False)
class Solution:
    fitted: Preprocessed
    zero: ZeroLevel
    answer: Iterate
    choice: Choice | None  # if a source model gave the answer


@dataclass(frozen=True, eq=False)
class Task:
    fitted: Preprocessed
    problem: Problem
    context: Context

    @classmethod
    def of(
        cls,
        X: Columns,
        options: Options,
        names: tuple[str, ...] | None,
        context: Context,
        cutoff: float | None = None,
    ) -> Self:
        fitted = preprocess(X, options, names, context.pool, cutoff)
        problem = Problem.of(fitted.informative, fitted.options, context.pool, names)
        return cls(fitted, problem, context)

    def run(self, plan: Plan, iterate: Iterate) -> Iterate:
        return run(plan, self.problem, iterate, self.context)

    def samples(self, iterate: Iterate) -> Samples:
        """For a source model, in the iterate's coordinates."""
        samples = samples_of(self.problem, white := iterate.whitening, self.context)
        may_shift = self.problem.options.offset == "auto" and not samples.has_offset
        samples = replace(samples, may_shift=may_shift)
        if iterate.exact_rows:
            atoms = samples.space.estimate(iterate.as_model(), False).A
            samples = replace(samples, dithered=atoms[:, iterate.exact[: white.k]])
        return samples if self.fitted.frame else replace(samples, breaks=self.fitted.breaks)

    def solution(self, answer: Iterate, choice: Choice | None = None) -> Solution:
        if answer.is_exact and not choice:
            answer = without_needless_offset(self.problem, answer)
        return Solution(self.fitted, self.problem.zero, answer, choice)
