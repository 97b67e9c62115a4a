"""Print the tables of verdicts against known truth, and of their cost."""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

import minvol
from benchmarks.verdicts import cost, errors, exact, misfit, noise, real

TABLES = {
    table.__name__: table
    for table in (
        exact.exact,
        errors.errors,
        errors.wide,
        errors.ranks,
        misfit.misfit,
        noise.noise,
        real.hearts,
        real.blink,
        real.grades,
        real.voices,
        cost.cost,
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="+", choices=TABLES, default=list(TABLES))
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--trials", type=int, help="for each row, in place of each table's own number")
parser.add_argument("--records", type=Path, help="a folder of results, from which a run resumes")
parser.add_argument("--data", type=Path, help="holds speech_*.npy, eeg_*.edf and ecg_*.npy")
args = parser.parse_args()

minvol.warm_up()
with threadpool_limits(1):
    for name in args.only:
        if args.data is None and TABLES[name].__module__ == real.__name__:
            print(f"\nThe table of {name} was left out: give --data FOLDER.")
        else:
            TABLES[name](args)
