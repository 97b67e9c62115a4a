"""From a finished solve to its diagnostics."""

import numpy as np

from minvol.arrays import Array
from minvol.diagnostics import summary
from minvol.diagnostics.causes import Cause, Kind
from minvol.diagnostics.effort import AFTER_A_SOLVE, THOROUGH, Effort
from minvol.diagnostics.exact.check import Exactness, check_exactness
from minvol.diagnostics.numerics import lengths
from minvol.diagnostics.report import Component, Diagnostics, Evidence, Verdict
from minvol.diagnostics.scattered.check import check_scattered
from minvol.diagnostics.scattered.cone import check_cone
from minvol.diagnostics.sharp.check import measure_sharpness
from minvol.diagnostics.solved import Solved
from minvol.diagnostics.stable.check import Stability, check_stability
from minvol.diagnostics.stable.reading import unit_atoms
from minvol.diagnostics.totals import Totals, add_up
from minvol.kernels.linalg import adjoint, squared
from minvol.options import DiagnosticsLevel
from minvol.prepare.sampling import in_stretches
from minvol.progress import ProgressScope
from minvol.scoring import RECOVERED_BELOW

_DISCRETE_DENSITY = 0.42  # the sum of two dense sources of random sign has at least 0.5
_ROUNDING_BOUND = 5  # times the usual error that rounding leaves


def assess(
    solved: Solved, level: DiagnosticsLevel, seed: int, progress: ProgressScope
) -> Diagnostics:
    """Whether the answer can be trusted. Once asked to stop, no further check starts."""
    rng, (k, n) = np.random.default_rng(seed), solved.S.shape
    effort = THOROUGH if level == "thorough" else AFTER_A_SOLVE
    totals = add_up(solved.S, progress.part(0, 0.1), solved.subgradients)
    exactness, stability = _test_sources(solved, totals, effort, rng, progress.part(0.1, 0.7))
    was_cut_short = progress.stopped
    # The paper's conditions are about a square A and the zeros of S, or else the volume's optimum.
    is_relevant = totals.zeros.max() >= k or solved.criterion == "volume" or effort is THOROUGH
    is_relevant &= solved.model.W is not None and solved.criterion != "nonnegative"
    paper = progress.part(0.7, 1) if is_relevant else ProgressScope(lambda _: True)
    sharpness = measure_sharpness(totals, effort, paper.part(0, 0.7), as_solved=True)
    scattered = check_scattered(totals, sharpness, effort, rng, paper.part(0.7, 1))
    if solved.criterion == "nonnegative":
        scattered = check_cone(solved.S.spaced(5000), solved.model.A).scattered
    standings = _standings(solved, exactness, stability)
    components = [
        Component(
            identified=evidence in (Evidence.EXACT, Evidence.STABLE),
            density=1 - totals.zeros[j] / n,
            margin=margin,
            stability=_figure(stability.agreement[j]),
            energy_share=solved.energy_shares[j],
            evidence=evidence,
            error=_figure(error),
            leak=_figure(leak),
            reason=reason,
            quality=1.0 if exactness.pinned[j] and leak < 1 else stability.quality[j],
        )
        for j, (margin, (evidence, error, leak, reason)) in enumerate(
            zip(sharpness.margins(), standings, strict=True)
        )
    ]
    groups = [[int(j) for j in g if components[j].evidence == "grouped"] for g in stability.groups]
    groups = [group for group in groups if group]
    verdict = _verdict(components)
    remarks = _remarks(solved, verdict, exactness, stability, was_cut_short)
    advice = summary.suggest(verdict, stability.causes, solved.status, solved.options)
    atoms = unit_atoms(solved.model.A)
    spectrum = np.linalg.svd(atoms, compute_uv=False)
    return Diagnostics(
        verdict=verdict,
        summary=summary.summarise(
            verdict, components, groups, remarks, bool(advice), solved.status
        ),
        components=tuple(components),
        groups=tuple(map(tuple, groups)),
        suggestions=tuple(advice),
        local=sharpness.report(),
        scattered=scattered,
        rank=k,
        singular_values=solved.singular_values,
        condition_number=spectrum[0] / max(spectrum[-1], 1e-17 * spectrum[0]),
        coherence=min(1.0, np.abs(np.triu(adjoint(atoms) @ atoms, 1)).max()),
        residual=solved.residual,
        samples_per_k_log_k=n / (k * np.log(max(k, 2))),
    )


def _test_sources(
    solved: Solved,
    totals: Totals,
    effort: Effort,
    rng: np.random.Generator,
    progress: ProgressScope,
) -> tuple[Exactness, Stability]:
    (d, k), n = solved.model.A.shape, solved.S.shape[1]
    most = len(in_stretches(n, max(d, k), k, 1, effort.scale))
    exactness, is_thorough = Exactness.none(k), effort is THOROUGH
    # For an easy problem a few samples are enough. Codes have zeros whatever the data is.
    few = max(2500, 50 * k)
    sizes = [few, most] if most > 2 * few and not is_thorough else [most]
    for size in sizes if solved.model.W is not None else ():
        exactness = check_exactness(solved, totals, size, rng, progress.part(0, 0.2))
        is_exact = exactness.pinned.all() and _is_accurate(solved, exactness)
        if progress.stopped or (is_exact and not is_thorough):
            return exactness, Stability.unchecked(k)
    # Discrete sources repeat samples by nature, the sparsest most often, so repeats must count.
    # Not where a source is dense, since mixtures of dense discrete sources reproduce as well.
    is_discrete = exactness.tied.any() and (exactness.tied | exactness.pinned).all()
    with_repeats = bool(is_discrete and n - totals.zeros.min() < _DISCRETE_DENSITY * n)
    part = progress.part(0.2, 1)
    return exactness, check_stability(solved, effort.scale, with_repeats, rng, part)


def _is_accurate(solved: Solved, exactness: Exactness) -> bool:
    return max(exactness.error, solved.residual) < RECOVERED_BELOW


def _standings(
    solved: Solved, exactness: Exactness, stability: Stability
) -> list[tuple[Evidence, float, float, str]]:
    """For each component: its evidence, the error of its atom, its leak, and the reason."""
    # Zeros that pin a source down only roughly are still better evidence than agreement is.
    by_zeros = Evidence.EXACT if _is_accurate(solved, exactness) else Evidence.STABLE
    errors, standings = stability.errors, []
    if exactness.pinned.all() and solved.residual < RECOVERED_BELOW:
        errors = _rounding_errors(solved, exactness)
    is_decided = exactness.pinned | exactness.confined  # by zeros, which breaks up a group
    groups = zip(stability.groups, stability.shared, strict=True)
    shared = {j: how for group, how in groups if not is_decided[group].any() for j in group}
    for j, evidence in enumerate(stability.evidence):
        cause, error, leak = stability.blame.get(j), errors[j], stability.leaks[j]
        if exactness.confined[j]:
            evidence, cause = Evidence.MISFIT, Cause(Kind.CHANGE, exactness.confined)
        elif exactness.pinned[j] and (
            exactness.pinned.all() or not cause or cause.kind != Kind.WIRING
        ):
            leak = max(_ROUNDING_BOUND * exactness.errors[j], 1e-12)
            standings.append((by_zeros, error, leak, "pinned down by its zeros"))
            continue
        if evidence == Evidence.GROUPED and j not in shared:
            evidence = Evidence.NOT_DISTINCT
        if cause:
            standings.append((evidence, np.nan, np.nan, cause.reason))
        elif evidence == Evidence.GROUPED:
            how = "shares its activity with" if shared[j] else "not told apart from"
            standings.append((evidence, error, leak, f"{how} its group"))
        elif evidence == Evidence.STABLE:
            standings.append((evidence, error, leak, "the same on separate halves of the data"))
        else:
            standings.append((evidence, error, leak, summary.FAILURES[evidence]))
    return standings


def _rounding_errors(solved: Solved, exactness: Exactness) -> Array:
    """Of the atoms: each takes on a part of the others, as its source leaks into theirs."""
    A = solved.model.A
    sizes = lengths(A / np.abs(A).max(), 0)
    spread = np.sqrt(squared(exactness.errors * sizes).mean()) / sizes
    return np.asarray(_ROUNDING_BOUND * spread + solved.residual + 1e-12)


def _verdict(components: list[Component]) -> Verdict:
    found = {component.evidence for component in components}
    if found <= {Evidence.EXACT, Evidence.STABLE}:
        return Verdict.STABLE if Evidence.STABLE in found else Verdict.EXACT
    is_useful = found & {Evidence.EXACT, Evidence.STABLE, Evidence.GROUPED}
    return Verdict.PARTIAL if is_useful else Verdict.UNIDENTIFIED


def _remarks(
    solved: Solved,
    verdict: Verdict,
    exactness: Exactness,
    stability: Stability,
    was_cut_short: bool,
) -> list[str]:
    moduli = np.abs(solved.model.A)
    present = moduli > RECOVERED_BELOW * moduli.max(axis=1, keepdims=True)
    unmixed = np.flatnonzero(present[present.sum(axis=1) == 1].any(axis=0))
    has_zeros = exactness.pinned | exactness.confined
    warnings = [summary.A_CHANNEL] * bool(has_zeros[unmixed].any())
    if verdict == Verdict.EXACT:
        return warnings or [summary.exact_remark(exactness.error, solved.criterion)]
    if was_cut_short:
        return [summary.CUT_SHORT]
    causes = [Cause(Kind.CHANGE, exactness.confined)] * bool(exactness.confined.any())
    remarks = list(dict.fromkeys(cause.sentence for cause in causes + stability.causes))
    remarks[1:1] = warnings
    remarks += [summary.TIES] * bool(exactness.tied.any())
    return remarks + [summary.COARSE] * bool(exactness.pinned.all())


def _figure(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
