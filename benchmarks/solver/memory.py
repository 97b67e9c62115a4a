"""The peak memory of a process that solves, beside `estimate_memory`. It needs Linux."""

import json
import subprocess
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

import minvol
from benchmarks.solver.table import header, row

# Prints the bytes of X and S that it holds, its resident bytes before X, and their peak.
_PROGRAM = """
import json, re, sys, numpy, minvol
from minvol.prepare.columns import ArrayColumns
from minvol.factorization import fit_in_blocks

def status(name):
    return 1024 * int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])

options, in_blocks = json.loads(sys.argv[2])
minvol.warm_up()
idle, X = status("VmRSS"), numpy.load(sys.argv[1], mmap_mode="r" if in_blocks else None)
if in_blocks:
    fit_in_blocks(ArrayColumns(X), minvol.Options(**options))
    held = 0
else:
    held = X.nbytes + minvol.factorize(X, **options).S.nbytes
print(held, idle, status("VmHWM"))
"""

# d, n, k, the noise in dB, an offset, the type, the options, and whether S is taken in blocks.
CASES = [
    (10_000, 100, 5, 30, 0, "float64", {"rank": 5}, False),
    (256, 30_000, 256, None, 0, "float64", {}, False),
    (64, 200_000, 64, None, 0, "float64", {"method": "ladmm"}, False),
    (64, 1_000_000, 64, None, 0, "float64", {}, False),
    (64, 1_000_000, 64, 30, 0, "float32", {}, False),
    (64, 2_000_000, 64, 30, 0, "float32", {}, True),
    (2, 40_000_000, 2, 30, 1, "float64", {}, False),
    (2, 40_000_000, 2, 30, 1, "float64", {}, True),
]


def memory(args: Namespace) -> None:
    columns = "X and S, MB", "Working, MB", "Peak, MB", "Estimate, MB"
    header("Peak memory, with diagnostics", "Work", "Options", *columns)
    for d, n, k, snr_db, offset, dtype, options, in_blocks in CASES:
        with tempfile.TemporaryDirectory() as folder:
            X = minvol.simulate(k, n, d=d, snr_db=snr_db, seed=args.seed).X
            np.save(path := Path(folder, "X.npy"), (X + offset).astype(dtype))
            del X
            command = [sys.executable, "-c", _PROGRAM, path, json.dumps([options, in_blocks])]
            held, idle, peak = map(int, subprocess.check_output(command).split())
        bound = minvol.estimate_memory(d, n, False, minvol.Options(**options), in_blocks)
        work = f"{d:,} x {n:,}, {dtype}, " + (f"{snr_db} dB" if snr_db else "exact")
        named = [f"`{name}={value!r}`" for name, value in options.items()]
        sizes = (f"{size / 1e6:,.0f}" for size in (held, peak - idle - held, peak, bound))
        row(work, ", ".join(named + ["as a worker"] * in_blocks) or "default", *sizes)
