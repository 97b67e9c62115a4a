"""Exact sparse factorization X = A S + b by minimum volume."""

from importlib.metadata import version

from minvol.errors import InputError, MinvolError
from minvol.options import Options
from minvol.progress import Progress
from minvol.result import Criterion, Factorization, Status, Trace
from minvol.scoring import recovery_error
from minvol.simulation import Simulation, SimulationSpec, simulate

__version__ = version("minvol")

__all__ = [
    "Criterion",
    "Factorization",
    "InputError",
    "MinvolError",
    "Options",
    "Progress",
    "Simulation",
    "SimulationSpec",
    "Status",
    "Trace",
    "recovery_error",
    "simulate",
]
