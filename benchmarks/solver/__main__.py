"""Print the solver's tables. The peers come with the `bench` extra."""

import argparse
import warnings
from pathlib import Path

from threadpoolctl import threadpool_info, threadpool_limits

import minvol
from benchmarks.solver import (
    default_call,
    many,
    memory,
    noise,
    overcomplete,
    recovery,
    scale,
    speed,
)

TABLES = {
    table.__name__: table
    for table in (
        noise.peers,
        noise.oracle,
        default_call.default,
        default_call.large,
        default_call.threads,
        speed.exact,
        speed.long,
        many.many,
        recovery.grid,
        recovery.dense,
        recovery.tiny,
        recovery.awkward,
        recovery.speech,
        overcomplete.wide,
        overcomplete.voices,
        overcomplete.patches,
        scale.scale,
        memory.memory,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
parser.add_argument("--threads", type=int, default=1, help="for minvol and the peers alike")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--trials", type=int, default=10, help="for each cell of the grid")
parser.add_argument("--problems", type=int, default=1000, help="for the table `many`")
parser.add_argument("--data", "--speech", type=Path, help="holds speech_*.npy and eeg_*.edf")
args = parser.parse_args()

warnings.filterwarnings("ignore", module="sklearn")
minvol.warm_up()
speed.fastica(minvol.simulate().X)
with threadpool_limits(args.threads):
    blas = next(lib for lib in threadpool_info() if lib["user_api"] == "blas")
    print(f"{args.threads} thread(s), {blas['internal_api']} for {blas.get('architecture')}")
    for name in args.only:
        TABLES[name](args)
