from .diagnostics.diagnose import diagnose as diagnose
from .diagnostics.report import Diagnosis as Diagnosis
from .diagnostics.report import Diagnostics as Diagnostics
from .diagnostics.report import Verdict as Verdict
from .each import factorize_each as factorize_each
from .errors import InputError as InputError
from .errors import MinvolError as MinvolError
from .factorization import factorize as factorize
from .matching import match as match
from .model import Model as Model
from .options import Options as Options
from .progress import Progress as Progress
from .result import Criterion as Criterion
from .result import Factorization as Factorization
from .result import Status as Status
from .result import Trace as Trace
from .runtime.memory import estimate_memory as estimate_memory
from .scoring import recovery_error as recovery_error
from .simulation import Simulation as Simulation
from .simulation import SimulationSpec as SimulationSpec
from .simulation import simulate as simulate
from .sweeps import Sweep as Sweep
from .sweeps import SweepSpec as SweepSpec
from .sweeps import sweep as sweep
from .warmup import kernels_cached as kernels_cached
from .warmup import warm_up as warm_up

__version__: str
