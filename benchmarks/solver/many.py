"""Many small problems, beside a loop of FastICA."""

from argparse import Namespace

import numpy as np

import minvol
from benchmarks.solver.speed import fastica
from benchmarks.solver.table import header, race, row


def many(args: Namespace) -> None:
    """Errors are means over the problems."""
    columns = "Ours, s", "FastICA, s", "Ratio", "Our error", "FastICA's error", "Ratio"
    header("Many small problems", "Work", *columns)
    sims = [minvol.simulate(4, 500, snr_db=30, seed=args.seed + at) for at in range(args.problems)]
    stack = np.array([sim.X for sim in sims])
    minvol.factorize(stack[0], diagnostics="none")
    (atoms, ours), (peers, theirs) = race(
        [
            lambda: [fit.A for fit in minvol.factorize_each(stack, diagnostics="none")],
            lambda: [np.linalg.inv(fastica(X)) for X in stack],
        ],
        repeats=1,
    )
    our_error, their_error = (
        np.mean([minvol.recovery_error(sim.A, A) for sim, A in zip(sims, found, strict=True)])
        for found in (atoms, peers)
    )
    figures = ours, theirs, ours / theirs, our_error, their_error, our_error / their_error
    work = f'{args.problems:,} of 4 x 500, 30 dB, `diagnostics="none"`'
    row(work, *(f"{figure:.3g}" for figure in figures))
