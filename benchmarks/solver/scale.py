"""How time and memory grow, what a second thread gives, and what a new process pays."""

import subprocess
import sys
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import minvol
from benchmarks.solver.table import header, race, row

_PEAK = """
import resource, sys, numpy, minvol
minvol.factorize(numpy.load(sys.argv[1]))
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024)  # Linux counts KiB
"""
_START = """
import time
started = time.perf_counter()
import minvol
cached = minvol.kernels_cached()
minvol.factorize(minvol.simulate().X)
print(f"{time.perf_counter() - started:.2f} s,", "from the cache" if cached else "compiling")
"""


def _solve(X: np.ndarray, threads: int) -> np.ndarray:
    with threadpool_limits(threads):
        return minvol.factorize(X, diagnostics="none").A


def _multiply(M: np.ndarray, threads: int) -> None:
    with threadpool_limits(threads):
        M @ (M + 1)


def scale(args: Namespace) -> None:
    header("Size and threads", "Work", "1 thread, s", "2 threads, s", "Gain", "Error")
    for k, n, snr_db in (
        (64, 100_000, None),
        (64, 1_000_000, None),
        (100, 40_000, None),
        (256, 200_000, None),
        (64, 200_000, 30),
    ):
        sim = minvol.simulate(k, n, snr_db=snr_db, seed=args.seed)
        calls = [partial(_solve, sim.X, threads) for threads in (1, 2)]
        (A, one), (_, two) = race(calls, 5 if k * n < 1e7 else 3)
        work = f"{k} x {n:,}" + (f" at {snr_db} dB" if snr_db else "")
        error = minvol.recovery_error(sim.A, A)
        row(work, f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}", f"{error:.0e}")
    square = np.ones((2000, 2000))
    (_, one), (_, two) = race([partial(_multiply, square, threads) for threads in (1, 2)], 5)
    row("a bare matrix product", f"{one:.3g}", f"{two:.3g}", f"{one / two:.2f}", "")
    print(f"\nA new process imports minvol and solves 20 x 1,000 in {_python(_START)}.")


def memory(args: Namespace) -> None:
    header("Peak memory of a process, with diagnostics", "Work", "X, MB", "Peak, MB", "Bound, MB")
    for snr_db in (None, 30):
        X = minvol.simulate(64, 1_000_000, snr_db=snr_db, seed=args.seed).X
        with tempfile.TemporaryDirectory() as folder:
            np.save(path := Path(folder, "X.npy"), X)
            peak = int(_python(_PEAK, path))
        work = "64 x 1,000,000" + (f" at {snr_db} dB" if snr_db else "")
        row(work, *(f"{size / 1e6:,.0f}" for size in (X.nbytes, peak, 6 * X.nbytes + 4e8)))


def _python(program: str, *arguments: Path) -> str:
    return subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).strip()
