"""The job that draws a problem with a known answer, solves it and scores the answer."""

import hashlib
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

import minvol
from minvol.errors import InputError
from minvol.prepare.validation import check_rate, check_shape
from minvol.scoring import NEAR_ORACLE, RECOVERED_BELOW, is_near_oracle
from minvol_jobs.kinds.base import ArgumentsKind, Cost, Json, Output, Size, Work
from minvol_jobs.kinds.factorization import FitResult, Fitting

_QUICK_ENTRIES = 1_000_000


class SimulationRequest(minvol.SimulationSpec):
    """A problem with a known answer, and how to solve it."""

    options: minvol.Options = Field(default_factory=lambda: minvol.Options.parse())


class SimulationResult(FitResult):
    kind: Literal["simulation"] = "simulation"
    recovery_error: float = Field(description="The distance of A from the true one.")
    recovered: bool = Field(description=f"Whether that is below {RECOVERED_BELOW}.")
    oracle_error: float | None = Field(
        None, description="With noise: the error of least squares that knows S."
    )
    near_oracle: bool | None = Field(
        None, description=f"With noise: whether the error is within {NEAR_ORACLE} times that."
    )
    simulation: Json = Field(description="The arguments that drew the problem.")


class SimulationKind(Fitting, ArgumentsKind[SimulationRequest, SimulationResult]):
    """Draw a problem with a known answer, factorize it, and score the answer."""

    name, route, verb = "simulation", "simulations", "simulate"
    Spec, Result = SimulationRequest, SimulationResult
    linked_only = ("X", "A_true", "S_true")
    examples: ClassVar[Json] = {
        "real": {"k": 3, "n": 100, "p": 0.3},  # /docs is slow to show a long result
        "complex, by L-ADMM alone": {
            "k": 3,
            "n": 100,
            "field": "complex",
            "options": {"method": "ladmm"},
        },
    }

    def cost(self, spec: SimulationRequest) -> Cost:
        k, n, d = spec.k, spec.n, spec.d or spec.k
        size = Size(d, n, np.dtype(complex if spec.field == "complex" else float))
        memory = minvol.estimate_memory(d, n, size.is_complex, spec.options) + size.bytes_of(
            (d + k) * n
        )
        result_bytes = size.bytes_of((d + 2 * k) * n + 3 * d * k)
        return Cost(size, max(k, spec.options.rank or 0), memory, result_bytes)

    def checked(self, spec: SimulationRequest) -> SimulationRequest:
        options = spec.options.model_copy(update={"rank": spec.rank_to_solve(spec.options)})
        # A tall X has rank k, however many channels it has.
        rank = options.rank or (spec.k if spec.snr_db is None and options.init is None else None)
        check_rate(options)
        check_shape(spec.d or spec.k, spec.n, options.model_copy(update={"rank": rank}))
        _check_no_silent_source(spec)
        return spec.model_copy(update={"options": options})

    def run(self, spec: SimulationRequest, work: Work) -> Output:
        arguments = spec.model_dump(mode="json", exclude={"options"})
        truth = minvol.simulate(**arguments)
        digest = hashlib.sha256(np.ascontiguousarray(truth.X).data).hexdigest()
        work = replace(work, input=work.input | {"sha256": digest})
        fitted = self.fit(truth.X, spec.options, work)
        error = minvol.recovery_error(truth.A, fitted.arrays["A"])
        score = {"recovery_error": error, "recovered": error < RECOVERED_BELOW}
        if spec.snr_db is not None:
            oracle = truth.oracle_error
            score |= {"oracle_error": oracle, "near_oracle": is_near_oracle(error, oracle)}
        return Output(
            SimulationResult(**fitted.describe(), **score, simulation=arguments),
            {**fitted.arrays, "X": truth.X, "A_true": truth.A, "S_true": truth.S},
            fitted.outcome | score,
            fitted.streamed,
        )


def _check_no_silent_source(spec: SimulationRequest) -> None:
    k, n, p = spec.k, spec.n, spec.p
    chance = 1 - (1 - (1 - p) ** n) ** k
    if chance > 1e-9 and (spec.d or k) * max(n, k * k) <= _QUICK_ENTRIES:
        minvol.simulate(**spec.model_dump(exclude={"options"}))  # raises if this seed has one
    elif chance > 0.99:
        raise InputError(
            f"With n = {n} and p = {p:g}, a row of S would be all zero. Raise n or p.", "p"
        )


KIND = SimulationKind()
