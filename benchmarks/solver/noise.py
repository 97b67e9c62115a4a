"""Noisy data beside FastICA, extended Picard and the oracle that knows S."""

from argparse import Namespace
from dataclasses import replace
from functools import partial

import numpy as np

import minvol
from benchmarks.solver.table import header, row
from benchmarks.tools import Tool, fastica, picard
from tests.support.scores import separation_db

solve = partial(minvol.factorize, diagnostics="none")
_SEEDS = 5
_WORK = {
    "40 dB": {"snr_db": 40},
    "30 dB": {},
    "20 dB": {"snr_db": 20},
    "10 dB": {"snr_db": 10},
    "30 dB, exponential": {"distribution": "exponential"},
    "30 dB, p = 0.6": {"p": 0.6},
    "30 dB, n = 500": {"n": 500},
    "30 dB, Rademacher, p = 0.7": {"distribution": "rademacher", "p": 0.7},
    "30 dB, noise levels 10 times apart": {"snr_db": None},
    "30 dB, uniform, p = 1": {"distribution": "uniform", "p": 1},
}


def peers(args: Namespace) -> None:
    columns = "Ours", "FastICA", "Picard", "Oracle", "Over the better peer", "At worst"
    header(f"Noisy data: the error at 20 x 4,000, median of {_SEEDS}", "Work", *columns)
    for work, arguments in _WORK.items():
        errors = []
        for seed in range(args.seed, args.seed + _SEEDS):
            sim = _simulate(seed, **arguments)
            found = solve(sim.X).A, *(Tool("", peer)(sim.X).A for peer in (fastica, picard))
            errors.append([*(minvol.recovery_error(sim.A, A) for A in found), sim.oracle_error])
        ratios = [ours / min(ica, picard) for ours, ica, picard, _ in errors]
        figures = *np.median(errors, axis=0), np.median(ratios), max(ratios)
        row(work, *(f"{figure:.2g}" for figure in figures))


def oracle(args: Namespace) -> None:
    levels = (10, 20, 30, 40)
    title = f"Noisy data: our error over the oracle's, median of {_SEEDS}"
    header(title, "A", *(f"{level} dB" for level in levels))
    for field, d in (("real", 20), ("real", 30), ("complex", 20), ("complex", 30)):
        ratios = [
            [
                minvol.recovery_error(sim.A, solve(sim.X).A) / sim.oracle_error
                for seed in range(args.seed, args.seed + _SEEDS)
                for sim in [_simulate(seed, field=field, d=d, snr_db=level)]
            ]
            for level in levels
        ]
        row(f"{field}, {d} x 20", *(f"{ratio:.2f}" for ratio in np.median(ratios, axis=1)))
    sims = [
        minvol.simulate(4, 2000, 1, "rademacher", "complex", args.seed + i, snr_db=30)
        for i in range(10)
    ]
    least, median = np.quantile([separation_db(solve(s.X).W, s.A, s.S) for s in sims], (0, 0.5))
    print(f"\nFour QPSK sources at 30 dB, ten times: {median:.0f} dB apart, {least:.0f} at least.")


def _simulate(seed, **arguments) -> minvol.Simulation:
    arguments = {"k": 20, "n": 4000, "snr_db": 30, "seed": seed} | arguments
    sim = minvol.simulate(**arguments)
    if arguments["snr_db"] is not None:
        return sim
    levels = np.geomspace(1, 10, len(sim.X))[:, None]
    levels *= sim.X.std() * 10**-1.5 / np.sqrt(np.mean(levels**2))
    return replace(sim, X=sim.X + levels * np.random.default_rng(seed).normal(size=sim.X.shape))
