"""The job that factorizes a matrix."""

import math
from collections.abc import Iterator
from dataclasses import replace
from math import sin
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

import minvol
from minvol.arrays import Array, Matrix, Vector
from minvol.containers import Unpacked
from minvol.containers.sensors import Sensors
from minvol.diagnostics.report import Diagnostics
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.progress import OnProgress, Progress
from minvol.result import Criterion, Factorization, Status
from minvol_formats import FactorizeOptions, Grid, Recording
from minvol_jobs.kinds.base import Arrays, Cost, JobResult, Json, Output, Size, UploadKind, Work

_BLOCK_ENTRIES = 1 << 20
_HELD_BYTES = 160_000_000
_HALFWAY_REPEATS = 200
_SERVER_LIMIT = "MINVOL_MAX_JOB_SECONDS"


class TraceColumns(BaseModel):
    """One entry for each iteration."""

    stage: list[str]
    objective: list[float | None]
    primal_residual: list[float | None]
    dual_residual: list[float | None]
    seconds: list[float]


class FitResult(JobResult):
    """X = A S + b. An array is null if the fit has none, or if it is too large for JSON."""

    model_config = ConfigDict(extra="allow")  # a fit's arrays are an open set

    status: Status
    criterion: Criterion
    notes: list[str]
    channel_names: list[str] | None = None
    rate: float | None = Field(None, description="Samples a second.")
    highpass: float | None = Field(None, description="In Hz, of the copy that was fitted.")
    cutoff: float | None = Field(None, description="Of the fit's high-pass, in cycles a sample.")
    frame: int | None = Field(None, description="The samples in a frame of a time-frequency fit.")
    is_nonnegative: bool = Field(False, description="Whether the sources are amounts.")
    image_shape: tuple[int, int] | None = Field(None, description="Of an image: S has it by rows.")
    channel_axis: int | None = Field(None, description="Of an image: 0 or 2.")
    acquisition: dict[str, str] | None = Field(None, description="Settings that new X must share.")
    diagnostics: Diagnostics | None = None
    trace: TraceColumns | None = None
    A: Matrix | None = Field(None, description="The atoms, d x k.")
    S: Matrix | None = Field(None, description="The sources, k x n.")
    W: Matrix | None = Field(None, description="k x d, with S = W (X - b). Null for k > d.")
    b: Vector | None = Field(None, description="Each channel's offset.")
    noise: list[float] | None = Field(None, description="Each channel's level of sensor noise.")
    density: Matrix | None = Field(None, description="Each source's learned law, as in Python.")
    gains: Matrix | None = Field(None, description="That the sources share, as in Python.")
    positions: list[list[float | None]] | None = Field(
        None, description="Of each sensor, in metres in MNE's head frame; null where unknown."
    )
    left_out: list[int] | None = Field(None, description="The samples that the fit did not use.")
    dropped: list[int] | None = Field(None, description="The file's samples that S lacks.")


class FactorizationResult(FitResult):
    kind: Literal["factorization"] = "factorization"


class Fitting:
    """What the kinds whose result is a fit have in common."""

    def checkpoint(self, progress: Progress) -> Arrays | None:
        return {"A": progress.checkpoint()} if progress.checkpoint else None

    def plots(self, options: Json) -> tuple[str, ...]:
        from minvol_plots import factorization_plots

        return factorization_plots(has_diagnostics=options["diagnostics"] != "none")

    def drawable(self, description: Json, arrays: Arrays) -> Factorization:
        return Factorization.assemble(description, arrays)

    def fit(self, X: Array, options: minvol.Options, work: Work) -> Output:
        """X is d x n. The result is a `FitResult`."""
        from minvol.factorization import fit_in_blocks  # which loads Numba

        given = {name: getattr(options, name) for name in minvol.Options.model_fields}
        own_limit = (options.time_limit or math.inf) - work.seconds_spent
        if (limit := min(own_limit, work.seconds_left)) < math.inf:
            given["time_limit"] = max(1e-3, limit)
        resumed = work.resume_from["A"] if work.resume_from else None
        about = Recording.of(work.input)
        names, given = about.channel_names, given | about.for_solver(options, X.shape[1])
        places = np.array([each or [np.nan] * 3 for each in about.positions or ()])
        beside = work.arrays.get("references"), [each.kind for each in about.references]
        sensors = Sensors(about.kinds, places if len(places) else None, *beside)
        on_progress, sources = _advancing(work.on_progress), None
        is_held = _held_bytes(options, Size(len(X), X.shape[1], X.dtype)) or not work.may_stream
        if is_held and resumed is None:
            known: Any = Unpacked(X, sensors=lambda: sensors)
            fit = minvol.factorize(known, **given, on_progress=on_progress, channel_names=names)
        else:
            settled = minvol.Options.parse(**given)
            fit, sources = fit_in_blocks(ArrayColumns(X), settled, on_progress, names, resumed)
            fit = fit.labelled(ArrayColumns(X), sources, settled, sensors)
        if is_held and sources is not None:
            fit, sources = replace(fit, S=sources.read(slice(None))), None
        fit = replace(fit, positions=sensors.positions, **about.for_fit(fit.left_out))
        arrays, streamed = fit.arrays(), {}
        if sources is not None:
            streamed["S"] = _as_grid(sources)
            del arrays["S"]

        fit = replace(fit, notes=(*about.notes, *about.notes_on(options), *fit.notes))
        described = fit.describe() | work.provenance(options)
        if work.resume_from:
            described["notes"].append(
                f"The solve was interrupted, and resumed from a checkpoint taken after "
                f"{work.seconds_spent:.1f} s. The trace starts there."
            )
        if fit.status == Status.TIME_LIMIT and work.seconds_left < own_limit:
            _blame_the_server(described)
        verdict = fit.diagnostics and fit.diagnostics.verdict
        outcome = {"status": fit.status, "verdict": verdict}
        return Output(FitResult(**described), arrays, outcome, streamed)


def _held_bytes(options: minvol.Options, size: Size) -> int:
    """Of an S that is small enough to keep, which spares computing it for each pass; or else 0."""
    needed = size.bytes_of((options.atoms or size.d) * size.n)
    return needed if needed <= _HELD_BYTES else 0


def _advancing(on_progress: OnProgress) -> OnProgress:
    """A long pass over X repeats the latest report each second, and is progress all the same."""
    latest, repeats = None, 0

    def report(progress: Progress) -> bool | None:
        nonlocal latest, repeats
        latest, repeats = progress, repeats + (progress is latest)
        gained = (1 - progress.fraction) * repeats / (repeats + _HALFWAY_REPEATS)
        return on_progress(replace(progress, fraction=progress.fraction + gained))

    return report


def _as_grid(sources: Columns) -> Grid:
    (k, n), dtype = sources.shape, sources.read(slice(1)).dtype
    step = max(1, _BLOCK_ENTRIES // k)

    def tiles() -> Iterator[tuple[slice, slice, Array]]:
        for start in range(0, n, step):
            at = slice(start, min(start + step, n))
            yield at, slice(0, k), sources.read(at).T

    return Grid((n, k), dtype, tiles, column_major=True)


def _blame_the_server(described: Json) -> None:
    """The library's advice is to raise `time_limit`, which would change nothing."""
    described["notes"].append(f"The solve reached the server's time limit ({_SERVER_LIMIT}).")
    if diagnostics := described["diagnostics"]:
        advice = f"use fewer samples, or ask the administrator to raise {_SERVER_LIMIT}"
        diagnostics["summary"] = diagnostics["summary"].replace("raise time_limit", advice)


# Two sparse sources that overlap at times and repeat no value, as an exact verdict needs.
EXAMPLE_S = [
    [round(sin(i * i), 4) if i % 5 < 2 else 0 for i in range(start, start + 60)]
    for start in (0, 101)
]
_X = [
    [round(a * s + b * t, 4) for s, t in zip(*EXAMPLE_S, strict=True)] for a, b in ((2, 1), (1, 3))
]


class FactorizationKind(Fitting, UploadKind[FactorizeOptions, FactorizationResult]):
    """Factorize a matrix X as A S + b, with S sparse."""

    name, route, verb, matrix = "factorization", "factorizations", "factorize", "X"
    Spec, Result = FactorizeOptions, FactorizationResult
    keeps_original = True
    examples: ClassVar[Json] = {
        "real": {"X": _X},
        "complex": {"X": {"real": _X, "imag": EXAMPLE_S}, "offset": "none"},
    }

    def cost(self, spec: FactorizeOptions, size: Size) -> Cost:
        d, n = size.d, size.n
        k = spec.atoms or d
        memory = minvol.estimate_memory(d, n, size.is_complex, spec, in_blocks=True)
        return Cost(size, k, memory + _held_bytes(spec, size), size.bytes_of(k * (n + 2 * d)))

    def run(self, spec: FactorizeOptions, work: Work) -> Output:
        output = self.fit(work.arrays["X"], spec, work)
        return replace(output, result=FactorizationResult(**output.describe()))


KIND = FactorizationKind()
