"""From a finished solve to its diagnostics."""

from dataclasses import dataclass

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics.effort import Effort, Pace, Tick
from minvol.diagnostics.local import measure_sharpness
from minvol.diagnostics.numerics import adjoint
from minvol.diagnostics.report import Component, Diagnostics, Verdict
from minvol.diagnostics.scattered import check_scattered
from minvol.options import DiagnosticsLevel


@dataclass(frozen=True)
class Solved:
    """What the checks need to know of a solve."""

    A: Array  # d x k
    S: Array  # k x n, with rows of l1 norm 1 and, where the solver found zeros, exact ones
    singular_values: Array
    residual: float  # relative
    status: str
    criterion: str
    has_offset: bool  # b was learned, so each row had one more free parameter
    precision: float  # the rounding error of the entries of a row of S, relative to their size


def assess(solved: Solved, level: DiagnosticsLevel, seed: int, tick: Tick) -> Diagnostics:
    """Whether the answer can be trusted. Once `tick` returns False, no further check starts."""
    S, effort, pace, rng = solved.S, Effort.of(level), Pace(tick), np.random.default_rng(seed)
    k, n = S.shape
    sharpness = measure_sharpness(S, effort, pace.part(0, 0.5), as_solved=True)
    scattered = check_scattered(S, sharpness, effort, rng, pace.part(0.5, 1))
    atoms, shares = _atoms_and_shares(solved.A, S)
    spectrum = np.linalg.svd(atoms, compute_uv=False)
    components = [
        Component(
            identified=False,
            density=np.count_nonzero(row) / n,
            margin=margin,
            stability=None,
            energy_share=share,
        )
        for row, margin, share in zip(S, sharpness.margins(), shares, strict=True)
    ]
    return Diagnostics(
        verdict=Verdict.UNIDENTIFIED,
        summary="No component was tested for exactness or stability, so none is vouched for.",
        components=tuple(components),
        local=sharpness.report(),
        scattered=scattered,
        rank=k,
        singular_values=solved.singular_values,
        condition_number=spectrum[0] / max(spectrum[-1], 1e-17 * spectrum[0]),
        coherence=min(1.0, np.abs(np.triu(adjoint(atoms) @ atoms, 1)).max()),
        residual=solved.residual,
        samples_per_k_log_k=n / (k * np.log(k)),
    )


def _atoms_and_shares(A: Array, S: Array) -> tuple[Array, Array]:
    """The atoms at length 1, and each component's share of the energy."""
    peaks = np.abs(A).max(axis=0)
    scaled = A / peaks  # squaring the user's units could leave float64's range
    norms = np.linalg.norm(scaled, axis=0)
    energies = (peaks / peaks.max() * norms * [np.linalg.norm(row) for row in S]) ** 2
    return scaled / norms, energies / energies.sum()
