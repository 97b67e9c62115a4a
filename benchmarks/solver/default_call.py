"""The default call, with its diagnostics and its choice of model, beside Picard."""

from argparse import Namespace

import numpy as np
from threadpoolctl import threadpool_limits

import minvol
from benchmarks.recordings import eeg_run
from benchmarks.solver.table import header, row, timed
from benchmarks.tools import Tool, picard

_SEEDS = 5
_SIZES = ((4, 500), (20, 4000), (64, 20_000))


def default(args: Namespace) -> None:
    """Times are summed over the seeds, which draw the problem or, for real data, our start."""
    columns = "Work", "Ours, s", "Picard, s", "Ratio", "Slowest seed over the median"
    header(f"The default call beside Picard, over {_SEEDS} seeds", *columns)
    seeds = range(args.seed, args.seed + _SEEDS)
    for k, n in _SIZES:
        _row(f"{k} x {n:,}", [minvol.simulate(k, n, snr_db=30, seed=seed).X for seed in seeds])
    noises = [np.random.default_rng(seed).standard_normal((20, 4000)) for seed in seeds]
    _row("Pure noise, 20 x 4,000", noises)
    if args.data:
        runs = eeg_run(args.data, 3), eeg_run(args.data, 4)
        _row("EEG, 64 x 20,000", [runs[seed % 2] for seed in seeds], rate=160)
        _row("Genes", [np.load(args.data / "genes_staph.npz")["X"].astype(float)] * _SEEDS, rank=40)


def large(args: Namespace) -> None:
    header("Many channels", "Work", "Ours, s", "Picard, s", "Ratio", "Slowest seed over the median")
    seeds = range(args.seed, args.seed + min(args.trials, _SEEDS))
    _row("300 x 20,000", [minvol.simulate(300, 20_000, snr_db=30, seed=seed).X for seed in seeds])


def threads(args: Namespace) -> None:
    header("Threads", "Work", "1 thread, s", "2 threads, s", "Gain")
    for k, n in ((64, 20_000), (64, 200_000)):
        X, seconds = minvol.simulate(k, n, snr_db=30, seed=args.seed).X, []
        for count in (1, 2):
            with threadpool_limits(count):
                seconds.append(timed(lambda X=X: minvol.factorize(X))[1])
        row(
            f"{k} x {n:,} at 30 dB",
            *(f"{figure:.3g}" for figure in (*seconds, np.divide(*seconds))),
        )


def _row(work, matrices, **options) -> None:
    """Picard's start is fixed, so it is timed once for a matrix that comes again."""
    ours, theirs, known = [], [], {}
    for seed, X in enumerate(matrices):
        ours.append(timed(lambda X=X, seed=seed: minvol.factorize(X, seed=seed, **options))[1])
        if id(X) not in known:
            known[id(X)] = Tool("Picard", picard)(X, options.get("rank")).seconds
        theirs.append(known[id(X)])
    figures = sum(ours), sum(theirs), sum(ours) / sum(theirs), max(ours) / np.median(ours)
    row(work, *(f"{figure:.3g}" for figure in figures))
