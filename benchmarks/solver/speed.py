"""Time and error beside FastICA, AuxIVA and Picard."""

import warnings
from argparse import Namespace
from functools import partial

import numpy as np

import minvol
from benchmarks.recordings import image_patches
from benchmarks.solver.table import header, race, row

solve = partial(minvol.factorize, diagnostics="none")


def exact(args: Namespace) -> None:
    header("Exact data", "Work", "Peer", "Ours, s", "Peer, s", "Ratio", "Our error", "Peer's error")
    for k, n, repeats in ((20, 1000, 15), (64, 10_000, 3), (100, 40_000, 1)):
        sims = [minvol.simulate(k, n, seed=args.seed + trial) for trial in range(3)]
        _compare(
            f"real, {k} x {n:,}", "FastICA", [(s, partial(fastica, s.X)) for s in sims], repeats
        )
    sim = minvol.simulate(32, 5000, field="complex", seed=args.seed)
    steps = _auxiva_steps(sim)
    _compare(
        "complex, 32 x 5,000", f"AuxIVA, {steps} steps", [(sim, partial(_auxiva, sim.X, steps))], 1
    )


def _compare(work, peer, entries, repeats) -> None:
    ours, theirs, errors = [], [], []
    for sim, run_peer in entries:
        (fit, mine), (W, other) = race([partial(solve, sim.X), run_peer], repeats)
        ours.append(mine)
        theirs.append(other)
        errors.append([minvol.recovery_error(sim.A, A) for A in (fit.A, np.linalg.inv(W))])
    mine, other = np.mean(ours), np.mean(theirs)
    worst = (f"{error:.0e}" for error in np.max(errors, axis=0))
    row(work, peer, f"{mine:.3g}", f"{other:.3g}", f"{mine / other:.2g}", *worst)


def inexact(args: Namespace) -> None:
    header(
        "Inexact data, beside Picard",
        *("Work", "Ours, s", "Picard, s", "Ratio", "Objective less Picard's", "Status"),
        *("Our error", "With ladmm", "Picard's error"),
    )
    sim = minvol.simulate(64, 20_000, snr_db=30, seed=args.seed)
    for work, X, A in (
        ("image patches, 64 x 20,000", image_patches(args.seed), None),
        ("64 x 20,000 at 30 dB", sim.X, sim.A),
    ):
        (fit, mine), (W, other) = race([partial(solve, X), partial(_picard, X)], 1)
        lead = _objective(fit.A, fit.S) - _objective(np.linalg.inv(W), W @ X)
        errors = [""] * 3
        if A is not None:
            answers = fit.A, solve(X, method="ladmm").A, np.linalg.inv(W)
            errors = [f"{minvol.recovery_error(A, found):.3f}" for found in answers]
        times = f"{mine:.3g}", f"{other:.3g}", f"{mine / other:.2g}"
        row(work, *times, f"{lead:.3f}", fit.status, *errors)


def _objective(A: np.ndarray, S: np.ndarray) -> float:
    return np.linalg.slogdet(A * np.abs(S).sum(axis=1))[1]


def fastica(X: np.ndarray) -> np.ndarray:
    from sklearn.decomposition import FastICA

    return FastICA(random_state=0).fit(X.T).components_


def _picard(X: np.ndarray) -> np.ndarray:
    from picard import picard

    with warnings.catch_warnings(action="ignore"):
        whitener, W, _ = picard(X, ortho=False, random_state=0)
    return W @ whitener


def _auxiva(X: np.ndarray, steps: int, start: np.ndarray | None = None) -> np.ndarray:
    from pyroomacoustics.bss import auxiva

    frames = X.T[:, None, :]
    return auxiva(frames, n_iter=steps, proj_back=False, W0=start, return_filters=True)[1][0]


def _auxiva_steps(sim: minvol.Simulation) -> int:
    """The fewest steps, in tens, that bring AuxIVA to 1e-9."""
    W = None
    for steps in range(10, 1001, 10):
        W = _auxiva(sim.X, 10, None if W is None else W[None])
        if minvol.recovery_error(sim.A, np.linalg.inv(W)) <= 1e-9:
            return steps
    raise RuntimeError("AuxIVA did not reach 1e-9 in 1,000 steps")
