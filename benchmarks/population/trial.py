"""One problem through minvol and the peers, and the table of many."""

import time
import traceback

import numpy as np

import minvol
from benchmarks.scoreboard.recordings import ALIKE, most_alike
from benchmarks.solver.table import header, row
from benchmarks.tools import NONNEGATIVE_PEERS, Tool, fastica, picard
from tests.support.scores import truth_of

_SOLVED = 1e-3  # smaller errors count as this, so that exact answers do not decide the mean
_CLEARLY = 1.5


def peers_of(sim):
    if not np.iscomplexobj(sim.A) and min(sim.A.min(), sim.S.min()) >= 0:
        return NONNEGATIVE_PEERS
    if len(sim.A) < len(sim.S):
        return {"SPAMS": _spams}
    return {"FastICA": fastica} | ({} if np.iscomplexobj(sim.X) else {"Picard": picard})


def _spams(X, rank, rate):
    import spams

    samples = np.asfortranarray(X / np.linalg.norm(X, axis=0).mean())
    A = spams.trainDL(samples, K=rank, lambda1=0.15, iter=200, numThreads=1, verbose=False)
    return A + 1e-30, np.linalg.pinv(A)


def run(spec, sim, options, cache=None, with_peers=True):
    """The errors and CPU times, and each component's diagnostics beside the truth."""
    record, started = dict(spec), time.process_time()
    try:
        fit = minvol.factorize(sim.X, **{"rank": spec["k"]} | options)
    except Exception:
        return record | {"crash": traceback.format_exc()}
    record |= {"seconds": time.process_time() - started, "criterion": fit.criterion}
    record["error"] = minvol.recovery_error(sim.A, fit.A)
    if fit.W is not None and spec["d"] >= spec["k"]:
        # Under loud noise even the true unmixing gives rows that are alike.
        kept = np.delete(sim.X, fit.left_out, axis=1)
        found, true = (most_alike(W @ kept) for W in (fit.W, np.linalg.pinv(sim.A)))
        record["copies"] = bool(found > ALIKE and 1 - found < (1 - true) / 10)
    if fit.diagnostics:
        truth = zip(fit.diagnostics.components, *truth_of(fit, sim.A, sim.S), strict=True)
        record["rows"] = [
            {"true_error": error, "true_leak": leak} | component.model_dump(mode="json")
            for component, error, leak in truth
        ]
        if advice := fit.diagnostics.suggestions:
            changed = {"rank": spec["k"]} | options | advice[0].options | {"diagnostics": "none"}
            followed = minvol.factorize(sim.X, **changed)
            errors = (truth_of(each, sim.A, sim.S)[0].mean() for each in (fit, followed))
            record["advice_helps"] = bool(np.greater(*errors))
    answers = []
    for name, peer in peers_of(sim).items() if with_peers else ():
        try:
            answers.append(Tool(name, peer, cache)(sim.X, spec["k"]))
        except (ValueError, np.linalg.LinAlgError):
            continue
    if answers:
        record["peer_error"] = min(minvol.recovery_error(sim.A, found.A) for found in answers)
    return record


def report(columns):
    """`columns` maps a title to its records."""
    figures = {title: _figures(records) for title, records in columns.items()}
    header("The population", "Run", *next(iter(figures.values())))
    for title, line in figures.items():
        row(title, *line.values())


def _figures(records):
    solved = [record for record in records if "crash" not in record]
    errors = np.array([(r["error"], r["peer_error"]) for r in solved if "peer_error" in r])
    ratios = np.divide(*np.maximum(errors, _SOLVED).T) if len(errors) else np.array([np.nan])
    return {
        "Problems": len(records),
        "Error over the best peer's, geometric mean": f"{np.exp(np.log(ratios).mean()):.4f}",
        f"Over {_CLEARLY} times the peer's": f"{np.mean(ratios > _CLEARLY):.1%}",
        "Sources that are copies": sum(record.get("copies", False) for record in solved),
        "Crashes": len(records) - len(solved),
        "CPU seconds": f"{sum(record['seconds'] for record in solved):.1f}",
    }
