"""What a plan can ask of a solve, with `When`."""

import numpy as np

from minvol.exact.exact_rows import is_discrete
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import unit_rows
from minvol.models.gaussianity import is_gaussian, mean_kurtosis
from minvol.runtime.context import Context

_AMPLE = 20  # samples an atom: with fewer, fitting alone makes a source look sparse
_PEAKED = 0.5  # a median over a mean modulus; it is 0.69 for a Laplacian and 0.85 for a Gaussian
_MOST = 0.7
_PROBE_ENTRIES = 1 << 18
_LEAST_KURTOSIS = 0.3  # an excess. A Gaussian source with a tenth of zeros has 0.33


def has_more_samples(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """Whether the subsample leaves some of X out."""
    return problem.subsample_size(iterate.whitening) < iterate.whitening.n


def has_no_exact_row(problem: Problem, iterate: Iterate, context: Context) -> bool:
    return not iterate.exact_rows


def is_mostly_exact(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """A trigger channel or a bridge gives a noisy recording a few exact rows."""
    return 2 * iterate.exact_rows >= iterate.whitening.k


def has_discrete_rows(problem: Problem, iterate: Iterate, context: Context) -> bool:
    """Whether two exact rows take only a few values, as a sum and a difference of sources would."""
    if iterate.exact_rows < 2 or not (test := problem.exactness_test(iterate.whitening, context)):
        return False
    W = unit_rows(test.subsample.inward(iterate.W))[iterate.exact]
    return bool(is_discrete(test.subsample, W, test.floors(W)).sum() > 1)


def may_have_zeros(problem: Problem, iterate: Iterate, context: Context) -> bool:
    return not is_plainly_noisy(problem, iterate, context)


def is_worth_a_search(problem: Problem, iterate: Iterate, context: Context) -> bool:
    return may_have_zeros(problem, iterate, context) and not _is_plainly_gaussian(problem, iterate)


def _is_plainly_gaussian(problem: Problem, iterate: Iterate) -> bool:
    """Whether the samples rule out zeros: in the rows so far and, by Mardia's kurtosis, in any."""
    white, k = iterate.whitening, iterate.whitening.k
    Z = white.coordinates(problem.X.spaced(_PROBE_ENTRIES // k))[:k]
    excess, error = mean_kurtosis(Z)
    if iterate.exact_rows or abs(excess) > min(3 * error, _LEAST_KURTOSIS - 3 * error):
        return False
    return bool(is_gaussian(iterate.W[:k, :k] @ Z).all())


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
