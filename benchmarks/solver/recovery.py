"""How often A is recovered: on the paper's grid, on awkward data, and from mixed speech."""

from argparse import Namespace
from contextlib import suppress
from functools import partial
from itertools import product
from typing import get_args

import numpy as np

import minvol
from benchmarks.recordings import SPEECH_FORMS, random_mixing, speech_sources
from benchmarks.solver.speed import fastica
from benchmarks.solver.table import header, row, timed
from minvol.diagnostics.diagnose import local_status
from minvol.scoring import RECOVERED_BELOW
from minvol.simulation import Distribution
from tests.support.scores import separation_db

solve = partial(minvol.factorize, diagnostics="none")  # the verdict does not change the answer


def grid(args: Namespace) -> None:
    header("The paper's grid", "Field", "Method", "Recovered", "Where S is sharp", "Mean time, s")
    for field, method in (("real", "auto"), ("complex", "auto"), ("real", "ladmm")):
        outcomes = []
        for n, p, trial in product(range(100, 1001, 100), range(1, 10), range(args.trials)):
            seed = ((args.seed * 1000 + trial) * 10 + p) * 10_000 + n
            sim = minvol.simulate(20, n, p / 10, field=field, seed=seed)
            fit, seconds = timed(partial(solve, sim.X, method=method))
            recovered = minvol.recovery_error(sim.A, fit.A) < RECOVERED_BELOW
            outcomes.append((recovered, local_status(sim.S) == "certified", seconds))
        recovered, sharp, seconds = np.transpose(outcomes)
        both = f"{recovered @ sharp:.0f} of {sharp.sum():.0f}"
        row(
            field,
            method,
            f"{recovered.mean():.1%} of {len(outcomes)}",
            both,
            f"{seconds.mean():.3f}",
        )


def dense(args: Namespace) -> None:
    """Where L-ADMM creeps, and so could be taken for having converged."""
    columns = "Work", "S is sharp", "Of those, recovered", "Said not converged", "Worst error"
    header('Dense sources, with `method="ladmm"`', *columns)
    for k, n, p in ((2, 3000, 0.9), (3, 300, 0.8), (3, 5000, 0.9), (4, 60, 0.5), (5, 3000, 0.85)):
        seeds = range(args.seed * 1000, args.seed * 1000 + 4 * args.trials)
        sims = [minvol.simulate(k, n, p, seed=seed) for seed in seeds]
        sharp = [sim for sim in sims if local_status(sim.S) == "certified"]
        fits = [solve(sim.X, method="ladmm") for sim in sharp]
        errors = [minvol.recovery_error(sim.A, fit.A) for sim, fit in zip(sharp, fits, strict=True)]
        row(
            f"{k} x {n:,}, p = {p}",
            f"{len(sharp)} of {len(sims)}",
            sum(error < RECOVERED_BELOW for error in errors),
            sum(fit.status != "converged" for fit in fits),
            f"{max(errors, default=0):.0e}",
        )


def tiny(args: Namespace) -> None:
    """Where the volume has many local minima. Seeds 0 and 1 were tuned on."""
    columns = "Work", "S is sharp", "Converged at a higher volume", "Said not converged"
    header('Few samples, with `method="ladmm"`', *columns)
    rng, outcomes, drawn = np.random.default_rng(args.seed), [], 100 * args.trials
    for _ in range(drawn):
        k, n, p = int(rng.integers(2, 7)), int(20 * 6 ** rng.random()), rng.uniform(0.2, 0.6)
        with suppress(minvol.InputError):  # a source may come out all zero
            sim = minvol.simulate(k, n, p, seed=int(rng.integers(2**31)))
            if local_status(sim.S) == "certified":
                fit = solve(sim.X, method="ladmm")
                is_short = _log_volume(fit.A, fit.S) > _log_volume(sim.A, sim.S) + 1e-6
                outcomes.append((is_short and fit.status == "converged", fit.status != "converged"))
    row("2 to 6 x 20 to 120", f"{len(outcomes)} of {drawn}", *np.sum(outcomes, axis=0))


def _log_volume(A, S):
    return np.linalg.slogdet(A * np.abs(S).sum(axis=1))[1]


def _outliers(X, rng):
    X[:, rng.choice(X.shape[1], 10, replace=False)] = rng.normal(0, 100 * X.std(), (len(X), 10))
    return X


_UNITS = np.geomspace(1e-4, 1e4, 20)[:, None]
# What simulate is given, what is then done to X, and the units to take out of A again.
_AWKWARD = {
    **{name: ({"distribution": name}, None, 1) for name in get_args(Distribution)},
    "condition number 1e6": ({"condition_number": 1e6}, None, 1),
    "X times 1e-13": ({}, lambda X, rng: X * 1e-13, 1),
    "X times 1e13": ({}, lambda X, rng: X * 1e13, 1),
    "units 1e8 apart": ({}, lambda X, rng: X * _UNITS, _UNITS),
    "an offset": ({}, lambda X, rng: X + rng.normal(0, X.std(), (len(X), 1)), 1),
    "ten outliers at 100 times": ({}, _outliers, 1),
    "a fifth of the samples zero": ({}, lambda X, rng: X * (rng.random(X.shape[1]) > 0.2), 1),
    "float32": ({}, lambda X, rng: X.astype(np.float32), 1),
}


def awkward(args: Namespace) -> None:
    header("20 x 1,000, p = 0.3", "Data", "Recovered", "Worst error", "FastICA's median error")
    for name, (arguments, change, units) in _AWKWARD.items():
        errors = []
        for seed in range(args.seed, args.seed + 2 * args.trials):
            sim = minvol.simulate(seed=seed, **arguments)
            X = change(sim.X, np.random.default_rng([seed, 1])) if change else sim.X
            found = solve(X).A, np.linalg.pinv(fastica(X) * np.ravel(units)) * units
            errors.append([minvol.recovery_error(sim.A, A / units) for A in found])
        ours, theirs = np.transpose(errors)
        recovered = f"{np.sum(ours < RECOVERED_BELOW)} of {len(ours)}"
        row(name, recovered, f"{ours.max():.0e}", f"{np.median(theirs):.2f}")


def speech(args: Namespace) -> None:
    if args.data is None:
        print("\nSpeech was left out: give --data FOLDER.")
        return
    header("Five mixed speakers", "Form", "Ours, dB", "FastICA, dB")
    for form in SPEECH_FORMS:
        S = speech_sources(args.data, form)
        A = random_mixing(S, args.seed)
        peer = "" if np.iscomplexobj(S) else f"{separation_db(fastica(A @ S), A, S):.1f}"
        row(form, f"{separation_db(solve(A @ S).W, A, S):.1f}", peer)
