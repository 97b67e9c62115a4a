"""Verdicts against known truth, on simulated instances that crowd the edge of recovery.

python benchmarks/verdicts.py [--instances 5000] [--records FILE]

With --records, each result is appended to FILE and a second run goes on where the first ended.
The exit status is 1 if a wrong answer was called exact, or too few right ones were.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path
from typing import get_args

import numpy as np

import minvol
from minvol.scoring import RECOVERED_BELOW
from minvol.simulation import Distribution

RANKS = {2: 12, 3: 14, 4: 14, 5: 12, 6: 12, 8: 12, 10: 9, 12: 6, 16: 4, 20: 4, 32: 1}
VARIANTS = {"plain": 6, "offset": 1, "tall": 1, "float32": 1, "ladmm": 1}
VERDICTS = ("exact", "stable", "partial", "unidentified")
WRONG_ROW_FROM = 0.1  # the share of a source's amplitude that belongs to other sources


def pick(rng, weights):
    chances = np.array(list(weights.values())) / sum(weights.values())
    return list(weights)[rng.choice(len(weights), p=chances)]


def draw(index, seed):
    """A row needs k zeros and a few nonzeros. Most instances have 1 to 6 times the n for that."""
    rng = np.random.default_rng([seed, index])
    k, p = pick(rng, RANKS), rng.uniform(0.05, 0.95)
    low, high = (1, 6) if rng.random() < 0.8 else (6, 40)
    n = int(max((k + 2) / (1 - p), 4 / p) * low * (high / low) ** rng.random())
    spec = {
        "k": k,
        "n": min(n, 4000),
        "p": round(p, 3),
        "distribution": str(rng.choice(get_args(Distribution))),
        "field": "complex" if rng.random() < 0.35 else "real",
    }
    variant = pick(rng, VARIANTS)
    while True:
        spec["seed"] = int(rng.integers(2**31))
        try:
            sim = minvol.simulate(**spec, d=k + 3 if variant == "tall" else None)
        except minvol.InputError:  # a row came out all zero
            continue
        if np.linalg.matrix_rank(sim.S) == k:
            break
    X = sim.X
    if variant == "offset":
        X = X + rng.standard_normal((k, 1))
    if variant == "float32":
        X = X.astype(np.complex64 if np.iscomplexobj(X) else np.float32)
    return spec | {"variant": variant}, sim, X


def run(index, seed):
    spec, sim, X = draw(index, seed)
    fit = minvol.factorize(X, method="ladmm" if spec["variant"] == "ladmm" else "auto")
    found = fit.diagnostics
    shares = np.sort(np.abs(fit.W @ sim.A) * np.linalg.norm(sim.S, axis=1), axis=1)
    leaks = np.linalg.norm(shares[:, :-1], axis=1) / np.linalg.norm(shares, axis=1)
    return spec | {
        "index": index,
        "verdict": found.verdict.value,
        "error": minvol.recovery_error(sim.A, fit.A),
        "rows": [[c.evidence.value, leak] for c, leak in zip(found.components, leaks, strict=True)],
    }


def report(records):
    """Print the tables, and return whether the verdicts met their targets."""
    right = [r for r in records if r["error"] < RECOVERED_BELOW]
    wrong = [r for r in records if r["error"] >= RECOVERED_BELOW]
    continuous = [r for r in right if r["distribution"] != "rademacher"]
    groups = {
        "right, continuous": continuous,
        "of those, k = 2": [r for r in continuous if r["k"] == 2],
        "right, Rademacher": [r for r in right if r["distribution"] == "rademacher"],
        "wrong": wrong,
    }
    print(f"{len(records)} instances\n\n| Answer | Count | {' | '.join(VERDICTS)} |")
    print("|---" * 6 + "|")
    for name, group in groups.items():
        counts = Counter(r["verdict"] for r in group)
        print(f"| {name} | {len(group)} | {' | '.join(str(counts[v]) for v in VERDICTS)} |")

    false_exact = [r["index"] for r in wrong if r["verdict"] == "exact"]
    share = np.mean([r["verdict"] == "exact" for r in continuous])
    print(f"\nexact on a wrong answer: {len(false_exact)} {false_exact or ''}")
    print(f"exact on right, continuous answers: {share:.1%}")
    stable = [r for r in wrong if r["verdict"] == "stable"]
    if stable:
        errors = [r["error"] / np.sqrt(r["k"]) for r in stable]
        print(f"error per atom of the wrong, stable answers: {quantiles(errors)}")
    for evidence in ("exact", "stable"):
        leaks = [leak for r in wrong for kind, leak in r["rows"] if kind == evidence]
        if leaks:
            many = sum(leak > WRONG_ROW_FROM for leak in leaks)
            print(
                f"leak into the {len(leaks)} {evidence} rows of wrong answers: {quantiles(leaks)}; "
                f"{many} above {WRONG_ROW_FROM}"
            )
    return not false_exact and share >= 0.95


def quantiles(values):
    return "median {:.2g}, 90th percentile {:.2g}, largest {:.2g}".format(
        *np.quantile(values, [0.5, 0.9, 1])
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--instances", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--records", type=Path)
    arguments = parser.parse_args()
    path, records = arguments.records, []
    if path and path.exists():
        records = [json.loads(line) for line in path.read_text().splitlines()]
    for index in range(len(records), arguments.instances):
        records.append(run(index, arguments.seed))
        if path:
            with path.open("a") as file:
                file.write(json.dumps(records[-1]) + "\n")
    sys.exit(0 if report(records) else 1)


if __name__ == "__main__":
    main()
