"""The descent: the engine's climb, with the smoothed l1 loss.

    minimise  sum_j mean_i sqrt(|y_ji|^2 + width^2) - log|det W|,   Y = W Z

As the width falls this is the volume problem, and mean |y| is near 1 at a minimum.
"""

from dataclasses import dataclass, replace

import numpy as np

from minvol.arrays import Array
from minvol.exact.iterate import Iterate
from minvol.exact.problem import Problem
from minvol.kernels.linalg import single
from minvol.models.climb import MOST_STEPS, Climb
from minvol.models.densities import SmoothedL1
from minvol.models.unmixing import Unmixing, View
from minvol.runtime.context import Context


@dataclass(frozen=True)
class Descend:
    """Move the free rows to a minimum of the smoothed volume problem, at each width in turn."""

    widths: tuple[float, ...]  # as shares of a source's mean modulus
    settled: float = 0.0  # a width is left early when a step gains less than this for each row
    on_subsample: bool = False

    def __call__(self, problem: Problem, iterate: Iterate, context: Context) -> Iterate:
        data = problem.subsample(iterate.whitening, context) if self.on_subsample else None
        data = data or problem.all_samples(iterate.whitening, context)
        W, free, m = data.inward(iterate.W), iterate.free, data.Z.shape[1]
        means = np.abs(W @ data.Z[:, :: m // 4096 + 1]).mean(axis=1)
        W /= np.maximum(means, 1e-3 * np.linalg.norm(W, axis=1))[:, None]
        # The climb sees the present sources. Those that may not move come last, as an offset's do.
        basis, l1 = np.vstack([W[free], W[~free]]), np.zeros(len(W))
        if iterate.exact_rows:
            l1 = data.l1(W, context.pool)
        view, lowest = View(single(basis) @ data.single, context.pool, m), iterate.lowest_objective

        def record(at: Unmixing, distance: float) -> None:
            W[free], l1[free] = at.W @ basis, np.concatenate([seen.l1 for seen in at.densities])
            data.record(context, "warm_start", W, l1, 0.0, np.sqrt(distance))

        rows: Array = np.eye(free.sum(), len(W), dtype=W.dtype)
        # Wide smoothing would undo a start that is known to be good.
        for width in self.widths[-1:] if iterate.resumed else self.widths:
            if not context.allows("warm_start"):
                break
            climb = Climb(Unmixing(view, rows, SmoothedL1(width, data.weights)), context, record)
            for _ in range(MOST_STEPS):
                is_done = climb.run(1).is_settled or climb.gain < self.settled * len(rows)
                if is_done or not context.allows("warm_start"):
                    break
            rows = climb.at.W
            if data.is_whole and l1[free].all():
                lowest = min(lowest, data.objective(W, l1))
        return replace(iterate, W=data.outward(W), lowest_objective=lowest)
