"""Verdicts on recordings that one A does not fit: is anything wrong trusted, is the cause named?"""

from functools import partial

import numpy as np

from benchmarks.solver.table import header, row
from benchmarks.verdicts.records import trials
from tests.support.misfits import FAULTS, solve


def run(fault, index, seed):
    fit, leaks = solve(fault, (3, 5, 8)[index % 3], 1000 * seed + index)
    trusted = np.array([component.identified for component in fit.diagnostics.components])
    is_named = any(word in fit.diagnostics.summary for word in FAULTS[fault])
    return [len(leaks), int(trusted.sum()), int(sum(leaks[trusted] > 0.2)), int(is_named)]


def misfit(args):
    columns = "Sources", "Trusted", "Trusted with a leak over 0.2", "Summary is right"
    header("Faulty recordings, k = 3, 5 and 8", "Recording", *columns)
    for fault in FAULTS:
        name = fault.__name__.replace("_", " ")
        records = trials(args, name, 6, partial(run, fault))
        *counts, named = np.sum(records, axis=0)
        row(name, *counts, f"{named} of {len(records)}")
