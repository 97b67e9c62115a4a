"""A quick, approximate solve, for checks that need many."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from minvol.arrays import Array
from minvol.attempt import Attempt
from minvol.errors import InputError
from minvol.monitor import Monitor, Run
from minvol.options import Options
from minvol.prepare.channels import survey
from minvol.prepare.frame import build_frames
from minvol.prepare.zero_level import ZeroLevel
from minvol.strategy import NARROW, WIDTHS
from minvol.threads import open_team


def unmix(
    Y: Array,
    rng: np.random.Generator,
    tick: Callable[[float], bool] | None = None,
    zero_below: float | None = None,
) -> Array:
    """A k x k W that makes the rows of W Y sparse, from a fresh start and with no offset.

    `tick` hears the share done at every iteration, and returns False to stop. With `zero_below`,
    the relative rounding of Y, rows that have exact zeros are snapped to them. Raises `InputError`
    if Y does not have full rank.
    """
    options = Options(offset="none", rank=len(Y))
    with open_team() as team:
        run = Run(
            Monitor(options, tick and (lambda progress: not tick(progress.fraction))), team, rng
        )
        channels = survey(Y, team)
        (frame,) = build_frames(channels, options)
        if frame.k < len(Y):
            raise InputError(f"These samples have rank {frame.k}, not {len(Y)}.")
        zero = ZeroLevel.of(channels)
        if zero_below is not None and zero_below > zero.tolerances[-1]:
            zero = replace(zero, tolerances=(zero.tolerances[0], zero_below))
        attempt = Attempt(frame, zero, run)
        attempt.rotate()
        attempt.descend(WIDTHS[:1], whole=True, settled=1e-4)
        if zero_below is not None:
            attempt.descend(WIDTHS[1:], whole=True, settled=1e-4)
            attempt.snap(NARROW)
    return frame.unmixer(attempt.W)
