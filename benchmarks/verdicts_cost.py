"""What the standard diagnostics cost beside the solve, timed within the same call.

python benchmarks/verdicts_cost.py

The allowance is 3 times the solve plus 0.25 s.
"""

import time

import numpy as np

import minvol

CASES = [
    {"k": 2, "n": 200},
    {"k": 4, "n": 1000},
    {"k": 4, "n": 40_000, "p": 0.9},
    {"k": 4, "n": 40_000, "snr_db": 10},
    {"k": 20, "n": 1000},
    {"k": 20, "n": 1000, "p": 0.7},
    {"k": 20, "n": 1000, "field": "complex"},
    {"k": 20, "n": 4000, "snr_db": 30},
    {"k": 32, "n": 5000, "field": "complex"},
    {"k": 64, "n": 10_000},
    {"k": 64, "n": 20_000, "snr_db": 30},
    {"k": 100, "n": 5000, "p": 0.1},
    {"k": 100, "n": 40_000},
    {"k": 100, "n": 40_000, "p": 0.05},
    {"k": 100, "n": 40_000, "distribution": "rademacher"},
    {"k": 100, "n": 40_000, "field": "complex"},
]


def timed(X):
    """The seconds of the solve, of the diagnostics and of their longest silence, and the fit."""
    marks = []

    def mark(progress):
        if progress.stage == "diagnostics":
            marks.append(time.perf_counter())

    start = time.perf_counter()
    fit = minvol.factorize(X, on_progress=mark)
    marks.append(time.perf_counter())
    return marks[0] - start, marks[-1] - marks[0], np.diff(marks).max(), fit


def time_cases():
    print("| Data | Verdict | Solve | Diagnostics | Of the allowance | Longest silence |")
    print("|---" * 6 + "|")
    for case in CASES:
        X = minvol.simulate(**case).X
        runs = [timed(X) for _ in range(5 if X.size < 100_000 else 1)]
        solve, checks, silence = np.median([run[:3] for run in runs], axis=0)
        details = [f"{name} = {value}" for name, value in list(case.items())[2:]]
        name = ", ".join([f"{case['k']} x {case['n']:,}", *details])
        print(
            f"| {name} | {runs[0][3].diagnostics.verdict} | {solve:.3f} s | {checks:.3f} s "
            f"| {checks / (3 * solve + 0.25):.0%} | {silence:.3f} s |",
            flush=True,
        )


if __name__ == "__main__":
    minvol.warm_up()
    time_cases()
