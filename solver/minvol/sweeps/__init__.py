"""The paper's Monte Carlo experiment: how often is A recovered, over a grid of k, n and p?"""

from minvol.sweeps.axis import parse_axis
from minvol.sweeps.cells import Cell, Sweep, Trial, summarise
from minvol.sweeps.local import sweep
from minvol.sweeps.spec import Point, SweepOptions, SweepSpec
from minvol.sweeps.trials import run_piece, run_trial

__all__ = [
    "Cell",
    "Point",
    "Sweep",
    "SweepOptions",
    "SweepSpec",
    "Trial",
    "parse_axis",
    "run_piece",
    "run_trial",
    "summarise",
    "sweep",
]
