"""Running a factorization, a simulation or a diagnosis."""

import hashlib
from dataclasses import replace

import numpy as np

import minvol
from minvol.arrays import Array
from minvol.scoring import RECOVERED_BELOW
from minvol_formats import versions
from minvol_jobs.job import Json
from minvol_worker.work import Outcome, Work

VERSIONS = versions()


def run_factorization(work: Work) -> Outcome:
    return _factorize(work, work.arrays["X"], work.input or {})


def run_simulation(work: Work) -> Outcome:
    arguments = {name: value for name, value in work.spec.items() if name != "options"}
    truth = minvol.simulate(**arguments)
    digest = hashlib.sha256(np.ascontiguousarray(truth.X).data).hexdigest()
    outcome = _factorize(work, truth.X, (work.input or {}) | {"sha256": digest})
    error = minvol.recovery_error(truth.A, outcome.arrays["A"])
    score = {"recovery_error": error, "recovered": error < RECOVERED_BELOW}
    return Outcome(
        score | outcome.result | {"simulation": arguments},
        outcome.arrays | {"X": truth.X, "A_true": truth.A, "S_true": truth.S},
        outcome.headline | score,
    )


def run_diagnosis(work: Work) -> Outcome:
    options = work.spec["options"]
    diagnosis = minvol.diagnose(
        work.arrays["S"],
        diagnostics=options["diagnostics"],
        seed=options["seed"],
        on_progress=work.on_progress,
    )
    source = work.input or {}
    notes = {"notes": source.get("notes", [])}
    return Outcome(
        diagnosis.model_dump(mode="json") | notes | _provenance(work, source),
        headline={"local": diagnosis.local.status, "scattered": diagnosis.scattered.status},
    )


def _factorize(work: Work, X: Array, source: Json) -> Outcome:
    given = work.spec["options"]
    options = {name: given[name] for name in minvol.Options.model_fields if name in given}
    own_limit = (options.get("time_limit") or np.inf) - work.seconds_spent
    options["time_limit"] = max(1e-3, min(own_limit, work.seconds_left))
    options["init"] = work.arrays.get("init") if work.resume_from is None else work.resume_from
    names = source.get("channel_names")
    fit = minvol.factorize(X, on_progress=work.on_progress, channel_names=names, **options)

    notes = [*source.get("notes", ()), *fit.notes]
    if work.resume_from is not None:
        notes.append(
            f"The solve was interrupted, and resumed from a checkpoint taken after "
            f"{work.seconds_spent:.1f} s. The trace starts there."
        )
    if fit.status == minvol.Status.TIME_LIMIT and work.seconds_left < own_limit:
        notes.append("The solve reached the server's time limit (MINVOL_MAX_JOB_SECONDS).")
    fit = replace(fit, notes=tuple(notes))
    headline = {"status": fit.status, "verdict": fit.diagnostics and fit.diagnostics.verdict}
    return Outcome(fit.describe() | _provenance(work, source), fit.arrays(), headline)


def _provenance(work: Work, source: Json) -> Json:
    options = work.spec["options"]
    return {"versions": VERSIONS, "options": options, "seed": options["seed"], "input": source}
