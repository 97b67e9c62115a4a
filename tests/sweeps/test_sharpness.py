"""The quick proofs, against a linear program and against the general check."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import minvol
from minvol.sweeps import sharpness


def least_margin(S):
    """1 - the least |g|_inf on a row's zeros that cancels its pull, for the worst row."""
    S, margins = S / np.abs(S).sum(axis=1, keepdims=True), []
    for j, row in enumerate(S):
        others = np.delete(S, j, axis=0)
        B, pull = others[:, row == 0], others @ np.sign(row)
        if B.shape[1] < len(B) or np.linalg.matrix_rank(B) < len(B):
            return -np.inf
        # The largest multiple of the pull that a g within [-1, 1] cancels.
        bounds = [(-1, 1)] * B.shape[1] + [(0, 1e6)]
        cost = np.r_[np.zeros(B.shape[1]), -1]
        best = linprog(cost, A_eq=np.c_[B, pull], b_eq=np.zeros(len(B)), bounds=bounds)
        margins.append(1 - 1 / max(-best.fun, 1e-9))
    return min(margins)


@pytest.mark.parametrize(
    ("field", "distribution"),
    [("real", "laplace"), ("real", "rademacher"), ("real", "cauchy"), ("complex", "gaussian")],
)
def test_the_quick_proofs_are_sound_and_decide_most_trials(monkeypatch, field, distribution):
    monkeypatch.setattr(sharpness, "local_status", lambda *_: None)
    found = []
    for seed, (n, p) in enumerate(itertools.product([25, 40, 70, 200], [0.3, 0.5, 0.7, 0.9])):
        truth = minvol.simulate(4, n, p, distribution, field, seed)
        fit = minvol.factorize(truth.X, method="ladmm", diagnostics="none", max_iter=200)
        found.append(status := sharpness.truth_status(truth.S, fit.W @ truth.A))
        if status and field == "real":
            assert (status == "certified") == (least_margin(truth.S) > 1e-7)
        assert status in (None, minvol.diagnose(truth.S).local.status)
    assert {"certified", "refuted"} <= set(found)
    assert found.count(None) <= 5


def test_a_flat_optimum_is_not_certified():
    """Row 1 is zero on all the zeros of row 0 and has no pull on it, so g = 0 cancels that."""
    S = np.array([[1, 1, 1, 1, 0, 0], [1, -1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1]], float)
    assert sharpness.truth_status(S, np.eye(3)) == "refuted"
