"""Error bars and leaks against known truth, on noisy simulations of every kind."""

from functools import partial
from typing import get_args

import numpy as np

import minvol
from benchmarks.solver.table import header, row
from benchmarks.verdicts.records import trials
from minvol.simulation import Distribution
from tests.support.scores import truth_of


def draw(index, seed):
    rng = np.random.default_rng([seed, index])
    k = int(rng.choice([2, 3, 4, 5, 6, 8, 10, 14, 20]))
    spec = {
        "k": k,
        "n": int(np.exp(rng.uniform(np.log(max(200, 25 * k)), np.log(6000)))),
        "p": 1.0 if rng.random() < 0.1 else round(rng.uniform(0.05, 0.8), 2),
        "distribution": str(rng.choice(get_args(Distribution))),
        "field": "complex" if rng.random() < 0.25 else "real",
        "snr_db": int(rng.choice([10, 20, 30, 40, 60])),
        "condition_number": [None, 2, 10, 100][rng.choice(4, p=[0.35, 0.3, 0.25, 0.1])],
        "d": k + int(rng.integers(1, 6)) if rng.random() < 0.15 else None,
        "seed": int(rng.integers(2**31)),
    }
    return spec, minvol.simulate(**spec)


def draw_wide(index, seed):
    rng = np.random.default_rng([seed, index])
    d, k = [(2, 3), (3, 4), (4, 6), (6, 9), (8, 12), (10, 15)][index % 6]
    spec = {
        "k": k,
        "n": int(rng.integers(1500, 4000)),
        "p": round(rng.uniform(0.08, 0.2), 2),
        "distribution": str(rng.choice(["laplace", "gaussian", "uniform", "exponential"])),
        "field": "complex" if rng.random() < 0.2 else "real",
        "snr_db": int(rng.choice([20, 30, 40])),
        "d": d,
        "seed": int(rng.integers(2**31)),
    }
    return spec, minvol.simulate(**spec)


def run(draw, index, seed, extra_atoms=0):
    spec, sim = draw(index, seed)
    fit = minvol.factorize(sim.X, rank=spec["k"] + extra_atoms)
    rows = [
        {"true_error": error, "true_leak": leak} | component.model_dump(mode="json")
        for component, error, leak in zip(
            fit.diagnostics.components, *truth_of(fit, sim.A, sim.S), strict=True
        )
    ]
    return spec | {"rows": rows, "summary": fit.diagnostics.summary}


def share(name, marks):
    row(name, f"{len(marks):,}", f"{np.mean(marks):.2%}")


def report(title, records):
    """An accurate component has an error below 0.02 and a leak below 0.05."""
    rows = [r for record in records for r in record["rows"]]
    barred = [r for r in rows if r["error"] is not None]
    trusted = [r for r in rows if r["identified"]]
    header(f"{len(records):,} {title}", "Figure", "Of", "Measured")
    share("Atoms that have an error bar", [r["error"] is not None for r in rows])
    share("Error bars that cover the truth", [r["true_error"] <= r["error"] for r in barred])
    covered = [r["true_error"] <= r["error"] for r in barred if r["identified"]]
    share("The same, for trusted components", covered)
    width = np.median([r["error"] / max(r["true_error"], 1e-300) for r in barred])
    row("Median of error bar over true error", f"{len(barred):,}", f"{width:.2f}")
    if leaks := [(r["true_leak"], r["leak"]) for r in trusted if r["leak"] is not None]:
        share("Trusted sources that leak over 0.2", [true > 0.2 for true, _ in leaks])
        share("Trusted sources within their `leak`", [true <= bound for true, bound in leaks])
    else:
        share("Trusted atoms with an error over 0.2", [r["true_error"] > 0.2 for r in trusted])
    accurate = [r for r in rows if r["true_error"] < 0.02 and r["true_leak"] < 0.05]
    share("Accurate components that are trusted", [r["identified"] for r in accurate])
    if graded := [r for r in rows if r["true_leak"]]:
        gaps = [abs(r["quality"] - np.sqrt(1 - r["true_leak"] ** 2)) for r in graded]
        share("`quality` within 0.1 of the correlation with the truth", np.less(gaps, 0.1))
    if helped := [record["advice_helps"] for record in records if "advice_helps" in record]:
        share("First suggestions that lower the error", helped)


def errors(args):
    report("problems with noise", trials(args, "errors", 1000, partial(run, draw)))


def wide(args):
    records = trials(args, "wide", 60, partial(run, draw_wide))
    report("problems with more atoms than channels", records)


def ranks(args):
    """For 4 x 6 and larger, so that one atom fewer is still more atoms than channels."""
    columns = "Problems", 'Says "too low"', 'Says "too high"', "Trusted", "With an error over 0.2"
    header("More atoms than channels, by the rank that is asked for", "Rank", *columns)

    def larger(index, seed):
        return draw_wide(6 * (index // 4) + 2 + index % 4, seed)

    for name, extra in {"one too few": -1, "right": 0, "one too many": 1}.items():
        records = trials(args, f"rank {name}", 12, partial(run, larger, extra_atoms=extra))
        named = (sum(words in r["summary"] for r in records) for words in ("too low", "too high"))
        trusted = [r["true_error"] for record in records for r in record["rows"] if r["identified"]]
        row(name, len(records), *named, len(trusted), sum(error > 0.2 for error in trusted))
