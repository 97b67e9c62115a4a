"""The search for exact zeros that the volume problem does not lead to.

With many nonzeros or few samples the true A is not even a local minimum of the volume, but its
zeros still give it away. Model an entry as a narrow Gaussian spike at zero or a wide Laplacian
slab. A step reweights the samples by that model and draws each row from the Gaussian that results.
Drawing, where least squares would take the mode, lets a row wander out of the many shallow minima
until it falls into its own. A round narrows the spike, keeps the rows that come out exact, and
leaves the others to wander on. The spike and slab are Mitchell and Beauchamp's (1988), and the
update of one row at a time is Ono's iterative projection (AuxIVA, 2011).
"""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.exact.conditions import is_plainly_noisy
from minvol.exact.exact_rows import with_exact_rows
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.exact.snap import zero_small_entries
from minvol.exact.zeros.exactness import ExactnessTest
from minvol.kernels.linalg import gaussian, unit_rows
from minvol.kernels.reweighting import reweight, solve_rows
from minvol.prepare.sampling import clip_and_whiten
from minvol.runtime.context import Context

# The spike's width over a round, for unit rows. It is wider in the plane, to hold as many entries.
_REAL_WIDTHS = np.geomspace(0.1, 0.02, 40)
_COMPLEX_WIDTHS = np.geomspace(0.3, 0.06, 40)
_OPENING = np.geomspace(4, 1, 15)  # the first round comes down from further up
_QUENCH = np.geomspace(0.5, 5e-4, 7)
_ODDS = (0.036, 0.02, 0.07)  # of spike to slab, at unit width; rounds take turns
SCARCE = 30  # samples an atom, below which the volume seldom leads to the truth


@dataclass(frozen=True)
class Search:
    """Look for more exact rows on the subsample. Its budgets count multiplications, not seconds."""

    most_work: float = 1e8  # of one step, which costs n k^3; ten times this if samples are scarce
    first_patience: float = 3e9  # to spend in vain before any row is exact: about a second
    patience: float = 1.2e10  # and after the latest, since one exact row makes more likely

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        white, data = iterate.whitening, problem.subsample(iterate.whitening, context)
        allowed = self.most_work * (10 if white.n < SCARCE * white.size else 1)
        if data is None or _step_work(data.Z, white.size) > allowed:
            return iterate
        if (data := clip_and_whiten(data, context, longest=0.1)) is None:
            return iterate
        test = ExactnessTest(data, problem.zero, context.pool)
        brief = is_plainly_noisy(problem, iterate, context)
        W, tolerances = self._rounds(test, iterate, brief, context)
        return with_exact_rows(iterate, test, W, tolerances * iterate.free)

    def _rounds(
        self, test: ExactnessTest, iterate: Iterate, brief: bool, context: Context
    ) -> tuple[Array, Array]:
        """W and its rows' tolerances. A `brief` search ends if its first round finds no row."""
        data, k, W = test.subsample, iterate.whitening.k, test.subsample.inward(iterate.W)
        sampler = _Sampler(data.Z, context.rng)
        widths = _COMPLEX_WIDTHS if W.dtype.kind == "c" else _REAL_WIDTHS
        walker, tolerances = unit_rows(W), iterate.tolerances.copy()
        rounds = idle_rounds = 0
        while len(free := np.flatnonzero(tolerances[:k] == 0)) and context.allows("refine"):
            work = idle_rounds * len(widths) * _step_work(data.Z, len(free))
            if tolerances.any():
                if work > self.patience or idle_rounds > 4 + k * k // 2:
                    break
            elif work > self.first_patience or idle_rounds > (0 if brief else 2 + k // 2):
                break
            odds = _ODDS[rounds % len(_ODDS)]
            opening = widths[0] * _OPENING[: len(_OPENING) * (rounds % 8 == 0)]
            sampler.walk(walker, free, np.concatenate([opening, widths]), odds)
            trial, floors = walker.copy(), test.floors(walker)
            closing = np.maximum(widths[-1] * _QUENCH, np.median(floors[free]))
            sampler.settle(trial, free, closing, odds)
            candidates = zero_small_entries(data.Z, trial, free, 1e-6, floors)
            rounds, idle_rounds = rounds + 1, idle_rounds + 1
            if (found := test.tolerances(trial, candidates)).any():
                tolerances += found
                walker[found > 0] = trial[found > 0]
                W, idle_rounds = trial, 0
            data.record(context, "refine", trial, data.l1(trial, context.pool))
        return W, tolerances


def _step_work(Z: Array, rows: int) -> float:
    """The multiplications of one step, with an allowance for what a step costs at any size."""
    k, m = Z.shape
    real = rows * (k * k * m / 2 + 8 * k**3 + 40 * m) + 3 * k * k * m + 3e5
    return float(real * (2 if Z.dtype.kind == "c" else 1))


class _Sampler:
    """Moves some rows of W in place, one step for each width."""

    def __init__(self, Z: Array, rng: np.random.Generator) -> None:
        self._Z, self._rng = Z, rng
        # With every sample's outer product at hand, all rows' covariances are one matrix product.
        lower, upper = np.tril_indices(len(Z))
        self._products = np.ascontiguousarray((Z[lower] * Z[upper].conj()).T).view(float)

    def walk(self, W: Array, rows: Array, widths: Array, odds: float) -> None:
        noise = gaussian(self._rng, (len(widths) * len(rows), len(W)), W)
        self._run(W, rows, widths, odds, noise / np.sqrt(self._Z.shape[1]))

    def settle(self, W: Array, rows: Array, widths: Array, odds: float) -> None:
        self._run(W, rows, widths, odds, np.zeros((len(widths) * len(rows), len(W)), W.dtype))

    def _run(self, W: Array, rows: Array, widths: Array, odds: float, noise: Array) -> None:
        atoms = np.linalg.inv(W).T.copy()
        weights = np.empty((len(rows), self._Z.shape[1]))
        dimensions = 2 if W.dtype.kind == "c" else 1
        for width, draw in zip(widths, noise.reshape(len(widths), len(rows), -1), strict=True):
            sharpness = dimensions / (2 * width**2)
            reweight(W[rows] @ self._Z, width, sharpness, odds / width**dimensions, weights)
            solve_rows((weights @ self._products).view(W.dtype), rows, draw, W, atoms)
