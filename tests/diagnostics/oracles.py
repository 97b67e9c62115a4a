"""Slow, plain answers that share no code with the diagnostics."""

from itertools import combinations

import numpy as np
from scipy.optimize import linprog

import minvol
from minvol.diagnostics.assess import assess
from minvol.diagnostics.solved import Solved
from minvol.fit.refit import Refitter
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.selection import Selection
from minvol.progress import ProgressScope


def unit_rows(S):
    return S / np.abs(S).sum(axis=1, keepdims=True)


def sparse_codes(k, n, p, distribution="laplace", field="real", seed=0):
    """A simulated S, drawn again until it has full rank."""
    while True:
        try:
            S = minvol.simulate(k, n, p, distribution, field, seed).S
            if np.linalg.matrix_rank(S) == k:
                return S
        except minvol.InputError:
            pass
        seed += 1000


def assess_as_answer(S, has_offset=False, precision=1e-12, level="standard", **changes):
    """The diagnostics of an S that a solver might have returned, right or wrong."""
    k, X = len(S), ArrayColumns(unit_rows(S))
    facts = {"residual": 1e-16, "status": "converged", "criterion": "volume"} | changes
    model = minvol.Model(A=np.eye(k, dtype=X.dtype), W=np.eye(k, dtype=X.dtype), b=np.zeros(k))
    solved = Solved(
        model=model,
        estimator=Refitter(model, None, has_offset, bool((S == 0).any())),
        options=minvol.Options(),
        X=X,
        S=X,
        waveforms=X,
        kept=Selection(X, np.zeros(0, int)),
        spread=X.X.std(axis=1),
        singular_values=np.ones(k),
        energy_shares=np.full(k, 1 / k),
        has_offset=has_offset,
        precision=np.full(k, precision),
        **facts,
    )
    return assess(solved, level, 0, ProgressScope())


def margins_by_linear_program(S, sides=32):
    """Each row's margin. In the complex field, a lower bound from a polygon inside the disc,
    which overstates 1 - margin by a factor of at most 1 / cos(pi / sides)."""
    S = unit_rows(S) * S.shape[1]
    corners = np.exp(2j * np.pi * np.arange(sides) / sides) if np.iscomplexobj(S) else [1, -1]
    margins = []
    for j, row in enumerate(S):
        others = np.delete(S, j, axis=0)
        on_zeros, pull = others[:, row == 0], others @ np.sign(row).conj()
        m = on_zeros.shape[1]
        if m == 0 or np.linalg.matrix_rank(on_zeros) < len(others):
            margins.append(-np.inf)
            continue
        # g is a sum of corners with weights that total at most t for each sample.
        equal = np.hstack([*(corner * on_zeros for corner in corners), np.zeros((len(others), 1))])
        program = linprog(
            np.eye(equal.shape[1])[-1],
            A_ub=np.hstack([np.tile(np.eye(m), len(corners)), -np.ones((m, 1))]),
            b_ub=np.zeros(m),
            A_eq=np.vstack([equal.real, equal.imag]),
            b_eq=-np.concatenate([pull.real, pull.imag]),
        )
        margins.append(1 - program.fun)
    return np.array(margins)


def radii_by_brute_force(S):
    """For a real S, the radius, and the largest off the axes.

    Every vertex of |w S|_1 <= 1 is normal to k - 1 samples.
    """
    S, k = unit_rows(S), len(S)
    subsets = S.T[np.array(list(combinations(range(S.shape[1]), k - 1)))]
    _, values, right = np.linalg.svd(subsets)
    normals = right[values[:, -1] > 1e-12, -1]
    radii = 1 / np.abs(normals @ S).sum(axis=1)
    off_axis = np.sort(np.abs(normals), axis=1)[:, -2] > 1e-9
    return radii.max(), radii[off_axis].max(initial=0)
