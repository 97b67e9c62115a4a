"""Where a solve begins: at the caller's `init`, or at nothing in particular."""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.errors import InputError
from minvol.exact.driver import Plan, run
from minvol.exact.iterate import Iterate
from minvol.exact.offset import better, lead, may_have_offset, sides
from minvol.exact.problem import Problem
from minvol.kernels.linalg import unit_rows
from minvol.prepare.whitening import Whitening
from minvol.runtime.context import Context


def first_iterate(problem: Problem) -> Iterate:
    """With a rival that has an offset, if X may have one."""
    init = problem.options.init
    first, *others = (Iterate.at(white, _unmixing(white, init)) for white in problem.whitenings)
    in_doubt = others and may_have_offset(others[0].whitening)
    return replace(first, rival=others[0]) if in_doubt else first


@dataclass(frozen=True)
class Start:
    """Run the `fresh` plan, unless an `init` does better after the `given` one.

    An `init` may be a poor guess or a half-made checkpoint, so it has to beat the usual start.
    """

    fresh: Plan
    given: Plan = ()

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        if problem.options.init is None:
            return run(self.fresh, problem, iterate, context)
        given = run(self.given, problem, iterate, context)
        fresh = run(self.fresh, problem, given, context)
        if fresh.is_exact:
            return fresh
        best = {side.whitening: side for side in sides(fresh)}
        for side in sides(given):
            other = best.get(side.whitening, side)
            best[side.whitening] = better(replace(side, resumed=True), other, problem, context)
        return lead(problem, *best.values())


def _unmixing(whitening: Whitening, A: Array | None) -> Array:
    """The W of this A, with any offset at the mean."""
    k, W = whitening.k, np.eye(whitening.size, dtype=whitening.whitener.dtype)
    if A is not None and A.dtype.kind == "c" and W.dtype.kind != "c":
        raise InputError("init is complex, but X is real. Give a real init.", "init")
    if A is None or A.shape[1] > len(A):
        return W
    atoms = whitening.whitener @ (A / np.maximum(np.abs(A).max(axis=0), 1e-300))
    atoms /= np.maximum(np.abs(atoms).max(axis=0), 1e-300)
    if atoms.shape[1] != k or np.linalg.matrix_rank(atoms) < k:
        raise InputError(f"init must have {k} independent columns, within the span of X.", "init")
    W[:k, :k] = unit_rows(np.linalg.inv(atoms))
    return W
