"""The paper's conditions for a given S."""

from itertools import count

import numpy as np
from numpy.typing import ArrayLike

from minvol.arrays import Array
from minvol.diagnostics.effort import ON_REQUEST, STATUS_ONLY, THOROUGH
from minvol.diagnostics.report import Diagnosis, LocalStatus
from minvol.diagnostics.scattered.check import check_scattered
from minvol.diagnostics.sharp.check import measure_sharpness
from minvol.diagnostics.totals import add_up
from minvol.errors import InputError
from minvol.options import DiagnosticsLevel, Options
from minvol.prepare.columns import ArrayColumns, Columns
from minvol.prepare.validation import as_matrix
from minvol.progress import OnProgress, Progress, ProgressScope

_ZERO_BELOW = 1e-11  # so that S computed as inv(A) @ X keeps its zeros


def diagnose(
    S: ArrayLike,
    diagnostics: DiagnosticsLevel = "standard",
    seed: int = 0,
    on_progress: OnProgress | None = None,
) -> Diagnosis:
    """Whether S is a sharp local optimum of the volume problem, and sufficiently scattered.

    S is k x n with samples as columns. Its rows are scaled to l1 norm 1 first, and a witness
    refers to the scaled rows. An entry below 1e-11 of its row's mean modulus counts as zero.
    """
    options = Options.parse(diagnostics=diagnostics, seed=seed)
    if options.diagnostics == "none":
        raise InputError(
            "diagnostics is 'none', which leaves nothing to do. Use 'standard' or 'thorough'.",
            "diagnostics",
        )
    progress = _scope(on_progress)
    totals = add_up(_unit_rows(S), progress.part(0, 0.05))
    effort = THOROUGH if options.diagnostics == "thorough" else ON_REQUEST
    sharpness = measure_sharpness(totals, effort, progress.part(0.05, 0.4))
    rng = np.random.default_rng(options.seed)
    scattered = check_scattered(totals, sharpness, effort, rng, progress.part(0.4, 1))
    progress.report(1)
    return Diagnosis(local=sharpness.report(), scattered=scattered)


def local_status(S: ArrayLike, on_progress: OnProgress | None = None) -> LocalStatus:
    """`diagnose(S).local.status`, for a fraction of the work."""
    progress = _scope(on_progress)
    totals = add_up(_unit_rows(S), progress.part(0, 0.05))
    return measure_sharpness(totals, STATUS_ONLY, progress, until_refuted=True).status


def check_codes(S: ArrayLike) -> Array:
    """S as a matrix that `diagnose` accepts. Cheap enough for a server to call before queueing."""
    codes = as_matrix(S, "S")
    k, n = codes.shape
    if k < 2:
        raise InputError("S has one row, so there is nothing to tell apart. Give two or more.", "S")
    if n < k:
        raise InputError(
            f"S has {k} rows and only {n} samples, so its rows are dependent. "
            "It looks transposed: samples must be columns.",
            "S",
        )
    for j, row in enumerate(codes):
        if not row.any():
            raise InputError(f"Row {j} of S is all zero, so it has no scale. Leave it out.", "S")
    return codes


def _unit_rows(S: ArrayLike) -> Columns:
    given = check_codes(S)
    sources = given.astype(complex if np.iscomplexobj(given) else float, order="C")
    for row in sources:
        parts = row.view(float)
        parts /= np.abs(parts).max()  # keeps moduli and sums in range
        moduli = np.abs(row)
        row[moduli < _ZERO_BELOW * moduli.mean()] = 0
        row /= moduli.sum()
    return ArrayColumns(sources)


def _scope(on_progress: OnProgress | None) -> ProgressScope:
    if on_progress is None:
        return ProgressScope()
    reports = count()
    return ProgressScope(
        lambda fraction: on_progress(Progress("diagnostics", next(reports), fraction))
    )
