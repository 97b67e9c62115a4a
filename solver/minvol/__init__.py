"""Exact sparse factorization X = A S + b by minimum volume."""

from importlib.metadata import version

from minvol.diagnostics.diagnose import diagnose
from minvol.diagnostics.report import Diagnosis, Diagnostics, Verdict
from minvol.errors import InputError, MinvolError
from minvol.factorization import factorize
from minvol.kernels.jit import kernels_cached
from minvol.options import Options
from minvol.progress import Progress
from minvol.resources import estimate_memory, warm_up
from minvol.result import Criterion, Factorization, Status, Trace
from minvol.scoring import recovery_error
from minvol.simulation import Simulation, SimulationSpec, simulate

__version__ = version("minvol")

__all__ = [
    "Criterion",
    "Diagnosis",
    "Diagnostics",
    "Factorization",
    "InputError",
    "MinvolError",
    "Options",
    "Progress",
    "Simulation",
    "SimulationSpec",
    "Status",
    "Trace",
    "Verdict",
    "diagnose",
    "estimate_memory",
    "factorize",
    "kernels_cached",
    "recovery_error",
    "simulate",
    "warm_up",
]
