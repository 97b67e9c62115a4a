"""Print minvol's error over the best peer's on random problems. Seeds 0 to 3 were tuned on."""

import argparse
import json
from pathlib import Path

from threadpoolctl import threadpool_limits

import minvol
from benchmarks.population import trial
from benchmarks.population.problems import KINDS
from benchmarks.population.switches import SWITCHES, switched_off
from benchmarks.verdicts import errors
from benchmarks.verdicts.records import trials

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--kind", choices=KINDS, default="independent")
parser.add_argument("--seed", type=int, default=6)
parser.add_argument("--trials", type=int, default=300)
parser.add_argument("--most-atoms", type=int, default=64)
parser.add_argument("--options", type=json.loads, default={}, help="minvol's, as JSON")
parser.add_argument("--off", nargs="*", choices=SWITCHES, help="a column without each; all if none")
parser.add_argument("--no-peers", action="store_true", help="look only for crashes and verdicts")
parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' answers")
parser.add_argument("--records", type=Path, help="a folder that keeps each trial, to resume from")
args = parser.parse_args()


def run(index, seed):
    drawn = KINDS[args.kind](index, seed, args.most_atoms)
    return trial.run(*drawn, args.options, args.cache, not args.no_peers)


minvol.warm_up()
with threadpool_limits(1):
    records = trials(args, args.kind, args.trials, run)
    columns = {"minvol": records}
    for name in () if args.off is None else args.off or SWITCHES:
        with switched_off(name):
            columns[f"No {name}"] = trials(args, f"{args.kind} without {name}", args.trials, run)
trial.report(columns)
if checked := [record for record in records if "rows" in record]:
    errors.report("problems' verdicts", checked)
