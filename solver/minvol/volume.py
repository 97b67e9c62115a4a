"""Finishing an attempt on the volume problem itself."""

import numpy as np

from minvol.attempt import Attempt
from minvol.ladmm import ladmm
from minvol.monitor import Run
from minvol.options import Options

_WIDTHS = (0.1, 0.03)


def minimise_volume(attempt: Attempt, options: Options, run: Run) -> bool:
    """Run L-ADMM on the rows that are not exact. Returns whether it converged."""
    if run.monitor.halted:
        return False
    attempt.descend(_WIDTHS[-1:], whole=True)
    view, free = attempt.whole, attempt.free
    outcome = ladmm(view, attempt.W, free, _WIDTHS[-1], options.tol, run)
    attempt.W = outcome.W
    if outcome.converged and (judge := attempt.judge()):
        accuracy = min(100 * outcome.residual, 1e-6)
        attempt.units += judge.zeros(judge.view.inward(attempt.W), np.flatnonzero(free), accuracy)[
            0
        ]
    return outcome.converged
