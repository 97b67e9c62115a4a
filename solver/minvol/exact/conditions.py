"""What a plan can ask of a solve, with `When`."""

import numpy as np

from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.runtime.context import Context

_AMPLE = 20  # samples an atom: with fewer, fitting alone makes a source look sparse
_PEAKED = 0.5  # a median over a mean modulus; it is 0.69 for a Laplacian and 0.85 for a Gaussian
_MOST = 0.7


def has_more_samples(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """Whether the subsample leaves some of X out."""
    return problem.subsample_size(iterate.whitening) < iterate.whitening.n


def has_no_exact_row(problem: Problem, iterate: Iterate, context: Context) -> bool:
    return not iterate.exact_rows


def is_mostly_inexact(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """A trigger channel or a bridge gives a noisy recording a few exact rows."""
    return 2 * iterate.exact_rows < iterate.whitening.k


def has_long_samples(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """Whether a rare or heavy-tailed source has samples that the subsample cut to a tenth."""
    data = problem.subsample(iterate.whitening, context)
    return data is None or bool(data.shrink.min() < 0.1 * np.median(data.shrink))


def may_have_zeros(problem: Problem, iterate: Iterate, context: Context) -> bool:
    return not is_plainly_noisy(problem, iterate, context)


def is_plainly_noisy(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """Whether no row has snapped, though most are clearly sparse."""
    most = _MOST * len(iterate.W)
    return not iterate.exact_rows and count_sparse_rows(problem, iterate, context) > most


def count_sparse_rows(problem: Problem, iterate: Iterate, context: Context) -> int:
    """How many are clearly so. None is, unless the subsample is ample."""
    data, count = problem.subsample(iterate.whitening, context), _AMPLE * len(iterate.W)
    if data is None or data.Z.shape[1] < count:
        return 0
    moduli = np.abs(data.inward(iterate.W) @ data.Z[:, :count])
    return int(np.sum(np.median(moduli, axis=1) < _PEAKED * moduli.mean(axis=1)))
