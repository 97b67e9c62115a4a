"""Each kernel against plain NumPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minvol.kernels.linalg import single
from minvol.kernels.projection import project_rows
from minvol.kernels.reweighting import reweight, solve_rows
from minvol.kernels.smoothing import l1_norms, pair_norms, smooth_sign
from minvol.kernels.snapping import ROW, conjugate_directions, step_toward_zero
from minvol.kernels.zeros import clear_zeros, signs_and_norms
from tests.solver.checks import FIELDS, normal

both_fields = pytest.mark.parametrize("field", FIELDS)


def project_by_sorting(row, radius):
    moduli = np.abs(row)
    descending = np.sort(moduli)[::-1]
    threshold = max(0, np.max((np.cumsum(descending) - radius) / np.arange(1, len(row) + 1)))
    return np.sign(row) * np.maximum(moduli - threshold, 0)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    field=st.sampled_from(FIELDS),
    n=st.integers(1, 70),
    radius=st.floats(1e-3, 200),
    guess=st.floats(0, 20),
    ties=st.booleans(),
)
def test_projection_matches_sorting_from_any_guess(seed, field, n, radius, guess, ties):
    Y, U = normal(np.random.default_rng(seed), (2, 3, n), field)
    if ties:
        Y, U = Y.round(), U.round()
    S = np.array([project_by_sorting(row, radius) for row in Y + U])
    updated = U.copy()
    change = single(np.ones_like(Y))
    l1, gaps, zeros = project_rows(Y - 1, updated, change, radius, np.full(3, guess))
    np.testing.assert_allclose(updated, U + Y - S, atol=1e-12)
    np.testing.assert_allclose(change, Y - S, atol=1e-6)
    np.testing.assert_allclose(l1, np.abs(Y).sum(axis=1))
    np.testing.assert_allclose(gaps, np.sum(np.abs(Y - S) ** 2, axis=1), atol=1e-12)
    assert ties or zeros.tolist() == np.sum(S == 0, axis=1).tolist()


@both_fields
def test_smooth_sign(field):
    rng = np.random.default_rng(0)
    Y, weights = normal(rng, (3, 1301), field), rng.random(1301)
    sign, r = single(Y), np.sqrt(np.abs(Y) ** 2 + 0.09)
    loss, _ = smooth_sign(single(Y), np.float32(0.3), sign)
    np.testing.assert_allclose(sign, Y / r, atol=1e-6)
    np.testing.assert_allclose(loss, r.sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(l1_norms(Y, weights), np.abs(Y) @ weights)


def test_pair_norms():
    Y = np.random.default_rng(0).standard_normal((4, 203))
    sums, differences = (np.abs(Y[:, None] + sign * Y).sum(axis=2) for sign in (1, -1))
    expected = np.triu(sums, 1) + np.tril(differences, -1)
    np.testing.assert_allclose(pair_norms(single(Y)), expected, rtol=1e-5)


@both_fields
def test_step_toward_zero(field):
    rng = np.random.default_rng(0)
    (Y, V), weights = normal(rng, (2, 3, 101), field), rng.random(101)
    state, limits = np.zeros(3, ROW), rng.random(3) + 0.3
    state["threshold"], state["mass"] = limits, 100
    mask, small = np.abs(Y) <= limits[:, None], single(V)
    step_toward_zero(Y, small, weights, state)
    np.testing.assert_array_equal(small, single(Y * mask))
    np.testing.assert_allclose(state["count"], mask.sum(axis=1))
    np.testing.assert_allclose(state["l1"], np.abs(Y) @ weights)

    moved, small = Y.copy(), single(V)
    step_toward_zero(moved, small, weights, state)
    for row, y, v, inside in zip(state, Y, V, mask, strict=True):
        best, rest, *_ = np.linalg.lstsq(v[inside].view(float)[:, None], -y[inside].view(float))
        expected = [best[0], np.sqrt(rest[0] / inside.sum())]
        np.testing.assert_allclose([row["step"], row["spread"]], expected, atol=1e-7)
    np.testing.assert_allclose(moved, Y + state["step"][:, None] * V, atol=1e-7)
    assert np.all(state["threshold"] < limits)
    np.testing.assert_array_equal(small != 0, np.abs(moved) <= state["threshold"][:, None])


@both_fields
def test_conjugate_directions(field):
    gradients, anchors, earlier, directions = normal(np.random.default_rng(0), (4, 30, 5), field)
    anchors /= np.linalg.norm(anchors, axis=1, keepdims=True)
    projected = gradients - np.vecdot(anchors, gradients)[:, None] * anchors
    momentum = np.vecdot(projected, projected - earlier).real / np.vecdot(earlier, earlier).real
    expected = np.clip(momentum, 0, 1)[:, None] * directions - projected
    conjugate_directions(gradients, anchors, earlier, directions)
    np.testing.assert_allclose([earlier, directions], [projected, expected])


@both_fields
def test_clear_zeros(field):
    rng = np.random.default_rng(0)
    Y, levels, sizes = normal(rng, (3, 101), field), rng.random(3), rng.random(101)
    Y[:, 0] = 0
    expected, sign = Y * (np.abs(Y) > np.outer(levels, sizes)), np.empty_like(Y)
    clear_zeros(Y, levels, sizes)
    np.testing.assert_array_equal(Y, expected)
    assert not np.signbit(Y[Y == 0].real).any()
    sums = signs_and_norms(Y, sign)
    np.testing.assert_allclose(sign, np.sign(expected))
    np.testing.assert_allclose(sums, np.sum([Y == 0, np.abs(Y), np.abs(Y) ** 2], axis=2))


@both_fields
def test_reweight(field):
    Y, weights = normal(np.random.default_rng(0), (3, 101), field), np.empty((3, 101))
    reweight(Y, 0.5, 2.0, 0.7, weights)
    odds = 0.7 / (1 + 2.0 * np.abs(Y) ** 2 / 8) ** 8
    slab = 1.3 / np.sqrt(np.abs(Y) ** 2 + 0.25 + 0.005)
    np.testing.assert_allclose(weights, (odds / 0.25 + slab) / (odds + 1))


@both_fields
def test_solve_rows(field):
    rng = np.random.default_rng(0)
    W, Z, noise = (normal(rng, shape, field) for shape in ((5, 5), (2, 5, 40), (2, 5)))
    rows, covariances, expected = np.array([3, 1]), Z @ Z.conj().mT, W.copy()
    for j, C, draw in zip(rows, covariances, noise, strict=True):
        L = np.linalg.cholesky(C)
        half = np.linalg.solve(L, np.linalg.inv(expected)[:, j])
        row = np.linalg.solve(L.conj().T, half + np.linalg.norm(half) * draw).conj()
        expected[j] = row / np.linalg.norm(row)
    atoms = np.linalg.inv(W).T.copy()
    solve_rows(covariances[:, *np.tril_indices(5)].copy(order="C"), rows, noise, W, atoms)
    np.testing.assert_allclose(W, expected)
    np.testing.assert_allclose(atoms.T, np.linalg.inv(expected))


def test_a_second_process_compiles_nothing_and_gets_the_same_bits(tmp_path):
    program = """
import hashlib
import re
import minvol
from minvol.kernels.jit import KERNELS
print(minvol.kernels_cached())
minvol.warm_up()
warm = sum(len(kernel.signatures) for kernel in KERNELS)
answers = hashlib.sha256()
for field in ("real", "complex"):
    for arguments in ({"p": 0.8, "n": 100}, {"snr_db": 20, "n": 3000}):
        fit = minvol.factorize(minvol.simulate(6, field=field, **arguments).X + 1)
        answers.update(fit.A.tobytes() + fit.S.tobytes())
assert sum(len(kernel.signatures) for kernel in KERNELS) == warm, "warm_up left a kernel out"
for kernel in KERNELS:
    for code in kernel.inspect_llvm().values() if kernel.stats.cache_misses else ():
        # Whether arrays overlap does not depend on where they lie. Their distance does.
        checked = re.findall(r"(?ms)^vector.memcheck(.*?)^vector.body(.*?)^$", code)
        loops = [loop for check, loop in checked if "diff.check" in check]
        assert not re.search("= f(add|mul|div)", "".join(loops)), f"{kernel} heeds addresses"
print(any(kernel.stats.cache_misses for kernel in KERNELS), answers.hexdigest())
"""

    def run(program=program, **settings):
        empty_at_first = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)} | settings
        command = [sys.executable, "-c", program]
        return subprocess.check_output(command, env=empty_at_first, text=True).split()

    was_cached, compiled, answers = run()
    assert (was_cached, compiled) == ("False", "True")
    assert run() == ["True", "False", answers]
    ask = "import minvol; print(minvol.kernels_cached())"
    assert run(ask, NUMBA_CPU_NAME="generic") == ["False"]
