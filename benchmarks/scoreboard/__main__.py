"""Print the scoreboard: real data with a known answer, for minvol and its peers."""

import argparse
import json
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.scoreboard import recordings
from benchmarks.solver.table import header, row
from benchmarks.tools import PEERS, Tool, ours

ROWS = {figures.__name__: figures for figures in recordings.ROWS}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
parser.add_argument("--peers", nargs="*", choices=PEERS, default=["FastICA", "Picard", "SOBI"])
parser.add_argument("--options", type=json.loads, default={}, help="minvol's, as JSON")
parser.add_argument("--seed", type=int, default=0, help="of the planted sources and the mixtures")
parser.add_argument("--raw", action="store_true", help="give the EEG with offsets and drift")
parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' answers")
args = parser.parse_args()

tools = [Tool("minvol", partial(ours, **args.options))]
tools += [Tool(name, PEERS[name], args.cache) for name in args.peers]
data = recordings.Data(args.data, args.seed, args.cache, args.raw)
header("Real data with a known answer", "Row", *(tool.name for tool in tools))
with threadpool_limits(1):
    for name in args.only:
        columns = [ROWS[name](tool, data) for tool in tools]
        for title in columns[0]:
            row(title, *(column[title] for column in columns))
