"""Print the scoreboard: real data with a known answer, for minvol and its peers."""

import argparse
import json
from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.scoreboard import recordings, spectra
from benchmarks.solver.table import header, row
from benchmarks.tools import NONNEGATIVE_PEERS, PEERS, Tool, ours

ROWS = {figures.__name__: figures for figures in recordings.ROWS + spectra.ROWS}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, required=True, help="the folder of public data")
parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS))
parser.add_argument("--peers", nargs="*", choices=PEERS, default=["FastICA", "Picard", "SOBI"])
parser.add_argument("--options", type=json.loads, default={}, help="minvol's, as JSON")
parser.add_argument("--seed", type=int, default=0, help="of the planted sources and the mixtures")
parser.add_argument("--raw", action="store_true", help="give the EEG with offsets and drift")
parser.add_argument("--cache", type=Path, help="a folder that keeps the peers' answers")
args = parser.parse_args()

data = recordings.Data(args.data, args.seed, args.cache, args.raw)
tables = [
    ("Real data with a known answer", recordings, {name: PEERS[name] for name in args.peers}),
    ("Spectra", spectra, NONNEGATIVE_PEERS if args.peers else {}),
]
for heading, module, peers in tables:
    tools = [Tool("minvol", partial(ours, **args.options))]
    tools += [Tool(name, peer, args.cache) for name, peer in peers.items()]
    if chosen := [ROWS[name] for name in args.only if ROWS[name] in module.ROWS]:
        header(heading, "Row", *(tool.name for tool in tools))
    with threadpool_limits(1):
        for figures in chosen:
            columns = [figures(tool, data) for tool in tools]
            for title in columns[0]:
                row(title, *(column[title] for column in columns))
