"""The job that factorizes each matrix of a stack, a few matrices to a piece."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

import minvol
from minvol.arrays import Array
from minvol.diagnostics.report import Diagnostics
from minvol.each import Outcome, attempt
from minvol.result import Status
from minvol_formats import stacks
from minvol_formats.stacks import Stack, StackOptions
from minvol_jobs.kinds.base import Cost, JobResult, Json, Output, Piece, Size, StackKind, Work
from minvol_jobs.kinds.factorization import EXAMPLE_S

_PIECE_ENTRIES = 100_000  # from a fraction of a second to a few seconds of work
_LEAST_PIECES = 16  # so that a small batch spreads too
_BYTES_PER_COMPONENT = 600  # of a fit's entry in the result


class BatchFit(BaseModel):
    """One matrix's `error`, or else its fit as in a factorization's result, less the arrays."""

    model_config = ConfigDict(extra="allow")

    error: Json | None = Field(description="`code`, `message` and `field`, as in a failed job.")
    shapes: dict[str, list[int]] | None = Field(
        None, description="How much of its place in each array is this fit's."
    )
    status: Status | None = None
    notes: list[str] | None = None
    diagnostics: Diagnostics | None = None


class BatchResult(JobResult):
    """Each array of a fit, such as `A`, has a first axis for the matrices, and is filled out with
    null where a matrix failed or has fewer components than another."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["batch"] = "batch"
    fits: list[BatchFit]
    A: object = Field(None, description="The atoms, m x d x k.")
    S: object = Field(None, description="The sources, m x k x n.")
    W: object = Field(None, description="m x k x d.")
    b: object = Field(None, description="m x d.")
    noise: object = None
    density: object = None
    gains: object = None
    left_out: object = None


class _PieceResult(BaseModel):
    fits: list[Json]


class BatchKind(StackKind[StackOptions, BatchResult]):
    """Factorize each matrix of a 3-D array by itself. Its first axis counts the matrices."""

    name, route, verb, matrix = "batch", "batches", "factorize_each", "X"
    Spec, Result = StackOptions, BatchResult
    examples: ClassVar[Json] = {
        "two matrices": {
            "X": [(np.array([[2, 1], [1, last]]) @ EXAMPLE_S).round(4).tolist() for last in (3, 4)]
        }
    }

    def cost(self, spec: StackOptions, size: Size) -> Cost:
        d, n, m, k = size.d, size.n, size.count, spec.atoms or size.d
        pieces = min(m, max(_LEAST_PIECES, math.ceil(m * d * n / _PIECE_ENTRIES)))
        arrays, entry = size.bytes_of(k * (n + 2 * d)), _BYTES_PER_COMPONENT * (k + 2)
        held = math.ceil(m / pieces) * (2 * arrays + size.bytes_of(d * n))
        memory = minvol.estimate_memory(d, n, size.is_complex, spec) + held + 10 * m * entry
        return Cost(size, k, memory, m * (arrays + entry), pieces)

    def run(self, spec: StackOptions, work: Work) -> Output:
        X = work.arrays["X"]
        options = spec.for_solver()
        if (limit := min(spec.time_limit or math.inf, work.seconds_left / len(X))) < math.inf:
            options["time_limit"] = max(1e-3, limit)
        fits = [attempt(matrix, **options, on_progress=work.on_progress) for matrix in X]
        described = _PieceResult(fits=[stacks.describe_fit(fit) for fit in fits])
        return Output(described, stacks.stack_fits(fits))

    def join(self, spec: StackOptions, work: Work, pieces: Sequence[Piece]) -> Output:
        entries: list[Json] = []
        for piece in pieces:
            failed = [{"error": piece.error}] * piece.count
            entries += failed if piece.error else piece.describe()["fits"]
        names = dict.fromkeys(name for piece in pieces for name in piece.layouts)
        joined = {name: _joined(name, pieces) for name in names}
        return Output(self._result(spec, work, entries), outcome=tally(entries), stacked=joined)

    def of_fits(self, spec: StackOptions, work: Work, fits: Sequence[Outcome]) -> Output:
        """The same result, for fits that were made outside the service."""
        entries = [stacks.describe_fit(fit) for fit in fits]
        return Output(self._result(spec, work, entries), stacks.stack_fits(fits), tally(entries))

    def _result(self, spec: StackOptions, work: Work, entries: list[Json]) -> BatchResult:
        return BatchResult.model_validate({"fits": entries, **work.provenance(spec)})


def standing(entry: Json) -> str:
    """One word for a matrix: its verdict, if it has one."""
    return "failed" if entry["error"] else (entry["diagnostics"] or {}).get("verdict", "unchecked")


def tally(entries: Sequence[Json]) -> Json:
    counts = Counter(map(standing, entries))
    failed = counts.pop("failed", 0)
    return {"fitted": len(entries) - failed, "failed": failed, "verdicts": dict(counts)}


def _joined(name: str, pieces: Sequence[Piece]) -> Stack:
    layouts = [piece.layouts[name] for piece in pieces if name in piece.layouts]
    (_, *shape), dtype = stacks.common_layout(layouts)

    def blocks() -> Iterator[Array]:
        for piece in pieces:
            block = stacks.blank((piece.count, *shape), dtype)
            if name in piece.layouts:
                part = piece.array(name)
                block[stacks.corner(part.shape)] = part
            yield block

    return Stack((sum(piece.count for piece in pieces), *shape), dtype, blocks)


KIND = BatchKind()
