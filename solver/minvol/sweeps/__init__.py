"""The paper's Monte Carlo experiment: how often is A recovered, over a grid of k, n and p?"""

from minvol.sweeps.cells import Cell, Sweep, Trial, summarise
from minvol.sweeps.spec import Piece, Point, SweepOptions, SweepSpec

__all__ = ["Cell", "Piece", "Point", "Sweep", "SweepOptions", "SweepSpec", "Trial", "summarise"]
