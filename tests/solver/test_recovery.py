"""The answer against the truth that made the data."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import minvol
from minvol import recovery_error, simulate
from minvol.simulation import Distribution
from tests.solver.checks import FIELDS, normal, objective, residual, solve

both_fields = pytest.mark.parametrize("field", FIELDS)
seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)


@both_fields
@pytest.mark.parametrize("distribution", get_args(Distribution))
def test_every_distribution_comes_back_with_its_exact_zeros(distribution, field):
    sim = simulate(distribution=distribution, field=field, seed=1)
    fit = solve(sim.X)
    assert recovery_error(sim.A, fit.A) < 1e-9
    assert {row.tobytes() for row in fit.S == 0} == {row.tobytes() for row in sim.S == 0}
    assert (fit.status, fit.notes, fit.b.any()) == ("converged", (), False)


@both_fields
@pytest.mark.parametrize(
    "arguments",
    [
        {"d": 35},
        {"condition_number": 1e6},
        {"k": 2},
        {"k": 3, "p": 0.01},
        {"k": 40, "n": 5000, "p": 0.05},
        {"k": 40, "n": 4000, "distribution": "cauchy"},
        {"k": 3, "p": 0.1, "distribution": "rademacher"},
        {"k": 10, "n": 20_000, "p": 0.95},
    ],
    ids=str,
)
def test_awkward_simulations(arguments, field):
    sim = simulate(field=field, **arguments)
    fit = solve(sim.X)
    assert recovery_error(sim.A, fit.A) < 1e-8
    assert not fit.b.any()


@pytest.mark.parametrize(
    "scale", [1e-200, 1e-13, 1e13, 1e200, np.geomspace(1e-4, 1e4, 20)[:, None]]
)
def test_units_do_not_matter(scale):
    sim = simulate()
    fit = solve(sim.X * scale, diagnostics="standard")
    assert recovery_error(sim.A, fit.A / scale) < 1e-9
    assert fit.diagnostics.verdict == "exact"


@pytest.mark.parametrize("method", ["auto", "ladmm"])
@pytest.mark.parametrize("offset", [0, 2])
def test_sources_of_zeros_and_ones(offset, method):
    sim = simulate()
    fit = solve(sim.A @ (sim.S != 0) + offset, method=method)
    assert recovery_error(sim.A, fit.A) < 1e-7
    np.testing.assert_allclose(fit.b, offset, rtol=1e-6)


@both_fields
@pytest.mark.parametrize("seed", range(10))
def test_two_discrete_sources_are_not_left_halfway(seed, field):
    sim = simulate(2, distribution="rademacher", field=field, seed=seed)
    fit = solve(sim.X)
    assert recovery_error(sim.A, fit.A) < 1e-8
    assert not fit.b.any()


def test_outliers_and_zero_samples():
    sim, rng = simulate(), np.random.default_rng(0)
    sim.X[:, :10] = rng.normal(0, 100 * sim.X.std(), (20, 10))
    sim.X[:, 10:210] = 0
    assert recovery_error(sim.A, solve(sim.X).A) < 1e-9


def test_a_source_that_a_sample_of_the_data_would_miss():
    sim = simulate(5, 200_000)
    sim.S[0, 12:] = 0
    sim.S[0, :12] = np.arange(1, 13)
    assert recovery_error(sim.A, solve(sim.A @ sim.S).A) < 1e-9


@both_fields
def test_zeros_give_away_an_answer_that_does_not_minimise_the_volume(field):
    sim = simulate(n=500, p=0.8, field=field)
    fit, by_volume = solve(sim.X), solve(sim.X, method="ladmm")
    assert recovery_error(sim.A, fit.A) < 1e-9
    assert objective(by_volume.A, by_volume.S) < objective(sim.A, sim.S) - 1e-3
    assert (fit.criterion, by_volume.criterion) == ("sparsity", "volume")
    assert solve(simulate(field=field).X).criterion == "volume"


def test_sparse_rows_are_exact_among_dense_ones():
    sim = simulate(10, 4000)
    sim.S[6:] = np.random.default_rng(0).standard_normal((4, 4000))
    fit = solve(sim.A @ sim.S)
    assert {row.tobytes() for row in sim.S[:6] == 0} < {row.tobytes() for row in fit.S == 0}
    assert fit.status == "converged"


@pytest.mark.parametrize("copies", [1, 3])
def test_noise_gets_no_zeros_even_when_its_samples_repeat(copies):
    fit = solve(np.tile(np.random.default_rng(0).standard_normal((6, 150)), copies))
    assert fit.criterion == "likelihood"
    assert np.count_nonzero(fit.S == 0) == 0


@both_fields
@pytest.mark.parametrize(("n", "p"), [(1000, 0.3), (300, 0.3), (1000, 0.6)])
def test_ladmm_alone_converges_to_the_truth(n, p, field):
    sim = simulate(n=n, p=p, field=field)
    fit = solve(sim.X, method="ladmm")
    assert recovery_error(sim.A, fit.A) < 1e-6
    assert set(fit.trace.stage) == {"warm_start", "ladmm"}
    assert fit.trace.stage[-1] == "ladmm"
    assert max(fit.trace.primal_residual[-1], fit.trace.dual_residual[-1]) < 1e-9
    assert fit.status == "converged"


def test_no_row_of_a_noisy_volume_can_be_improved_by_a_linear_program():
    X = simulate(5, 1500, snr_db=20).X
    S = solve(X, method="ladmm").S
    for j in range(5):
        # By duality, the least l1 norm of row j plus any mixture of the others.
        others = np.delete(S, j, axis=0) * 1500
        least = -linprog(-S[j], A_eq=others, b_eq=np.zeros(4), bounds=(-1, 1)).fun
        assert 1 - 5e-5 < least <= 1 + 1e-9


@seeded
@given(st.integers(0, 2**32), st.sampled_from(FIELDS), st.integers(2, 8), st.booleans())
def test_a_change_of_basis_carries_over_to_the_answer(seed, field, k, noisy):
    X = simulate(k, 600, field=field, seed=seed, snr_db=40 if noisy else None, condition_number=2).X
    basis = normal(np.random.default_rng([seed, 1]), (k, k), field)
    method = "ladmm" if noisy else "auto"  # the likelihood's noise belongs to the channels
    moved_back = np.linalg.solve(basis, solve(basis @ X, method=method).A)
    assert recovery_error(solve(X, method=method).A, moved_back) < (5e-3 if noisy else 1e-9)


@seeded
@given(
    seed=st.integers(0, 2**32),
    field=st.sampled_from(FIELDS),
    shape=st.tuples(st.integers(2, 6), st.integers(0, 3), st.sampled_from([12, 60, 2000])),
    p=st.sampled_from([0.6, 1.0]),
    offset=st.sampled_from([0, 1]),
    method=st.sampled_from(["auto", "ladmm"]),
)
def test_the_factors_multiply_back_to_the_data(seed, field, shape, p, offset, method):
    k, spare, n = shape
    X = simulate(k, n, p, field=field, seed=seed, d=k + spare).X + offset
    fit = solve(X, method=method)
    assert residual(X, fit) < 1e-6
    np.testing.assert_allclose(fit.transform(X), fit.S, atol=1e-6)
    np.testing.assert_allclose(fit.W @ fit.A, np.eye(len(fit.W)), atol=1e-8)
    assert fit.trace.objective[-1] == pytest.approx(objective(fit.A, fit.S), abs=1e-6)


def test_recovery_error_resolves_tiny_errors_through_order_scale_and_phase():
    A = np.eye(3)
    other = np.array([[1, 0, 0], [3e-12, 1, 0], [0, 0, 1]])[:, [2, 0, 1]] * [2j, -1e-200, 5]
    assert recovery_error(A, other) == pytest.approx(3e-12, rel=1e-3)
    assert recovery_error(A, A[:, :2]) == 1
    with pytest.raises(minvol.InputError, match="channels"):
        recovery_error(A, A[:2, :2])


@both_fields
def test_simulate_gives_what_was_asked(field):
    sim = simulate(6, 20_000, 0.2, field=field, d=9, snr_db=25, condition_number=50)
    clean = sim.A @ sim.S
    assert np.mean(sim.S != 0) == pytest.approx(0.2, abs=0.005)
    assert np.linalg.cond(sim.A) == pytest.approx(50)
    ratio = np.linalg.norm(clean) / np.linalg.norm(sim.X - clean)
    assert 20 * np.log10(ratio) == pytest.approx(25, abs=0.1)
    assert (sim.X.shape, np.iscomplexobj(sim.S)) == ((9, 20_000), field == "complex")


@pytest.mark.parametrize(
    "arguments",
    [
        {"k": 3, "n": 5000, "p": 0.9, "seed": 364885035594065},
        {"k": 2, "n": 3000, "p": 0.9},
        {"k": 20, "n": 100, "p": 0.2, "seed": 720100},
        {"k": 5, "n": 3000, "p": 0.85},
        {"k": 3, "n": 1000, "p": 0.85, "field": "complex"},
        {"k": 10, "n": 600, "distribution": "cauchy", "seed": 364885035594066},
    ],
    ids=str,
)
def test_ladmm_does_not_settle_short_of_a_sharp_optimum(arguments):
    sim = simulate(**arguments)
    assert minvol.diagnose(sim.S).local.status == "certified"
    fit = solve(sim.X, method="ladmm")
    assert recovery_error(sim.A, fit.A) < 1e-7
    assert set(fit.trace.stage) == {"warm_start", "ladmm"}
    assert max(fit.trace.primal_residual[-1], fit.trace.dual_residual[-1]) < 1e-9
    assert solve(sim.X, method="ladmm", max_iter=30).status == "iteration_limit"


@pytest.mark.parametrize("seed", range(3))
def test_ladmm_ends_soon_where_no_optimum_is_sharp(seed):
    fit = solve(simulate(6, 60, 0.8, seed=seed).X, method="ladmm")
    assert fit.status == "converged"
    assert len(fit.trace) < 2000
