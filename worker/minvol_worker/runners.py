"""The table of what runs each kind of job."""

from minvol_jobs.job import Kind
from minvol_worker.solving import run_diagnosis, run_factorization, run_simulation
from minvol_worker.sweeps import run_sweep_piece
from minvol_worker.work import Runner

RUNNERS: dict[Kind, Runner] = {
    Kind.FACTORIZATION: run_factorization,
    Kind.SIMULATION: run_simulation,
    Kind.DIAGNOSIS: run_diagnosis,
    Kind.SWEEP: run_sweep_piece,
}
