"""Noisy data through the default call, against the truth and the oracle that knows S."""

import json

import numpy as np
import pytest
from scipy.signal import lfilter

import minvol
from minvol import recovery_error, simulate
from minvol.models.noisy import passes
from tests.solver.checks import FIELDS, normal, objective, solve
from tests.support.scores import separation_db


@pytest.mark.parametrize(
    "arguments",
    [
        {"k": 12, "n": 3000, "snr_db": 30},
        {"k": 12, "n": 3000, "snr_db": 12, "seed": 3},
        {"snr_db": 20, "field": "complex"},
        {"snr_db": 15, "d": 9},
        {"snr_db": 30, "d": 25, "field": "complex"},
        {"snr_db": 30, "distribution": "exponential"},
        {"snr_db": 30, "distribution": "rademacher", "p": 0.7},
        {"snr_db": 90},
        {"snr_db": 130},
    ],
    ids=str,
)
def test_the_error_is_near_the_oracles(arguments):
    sim = simulate(**{"k": 6, "n": 2000} | arguments)
    fit = solve(sim.X, rank=len(sim.S))
    assert recovery_error(sim.A, fit.A) < 2.5 * sim.oracle_error
    assert (fit.criterion, fit.status, fit.trace.stage[-1]) == (
        "likelihood",
        "converged",
        "likelihood",
    )
    assert fit.trace.objective[-1] == pytest.approx(objective(fit.A, fit.S), abs=1e-6)
    assert not fit.b.any()
    np.testing.assert_allclose(fit.W @ fit.A, np.eye(len(sim.S)), atol=1e-8)


@pytest.mark.parametrize(
    ("k", "n", "p", "distribution", "snr_db", "seed", "condition"),
    [
        (2, 900, 0.1, "laplace", 40, 300, 30),  # the best start is behind at first
        (3, 600, 0.05, "gaussian", 30, 245, 30),  # whitening makes a line of the noise
        (2, 900, 0.05, "exponential", 30, 250, 30),  # and the posterior prefers that
        (3, 3300, 0.5, "laplace", 10, 8, 3),  # the noise shows only faintly
        (6, 2000, 0.7, "rademacher", 30, 3, None),  # the first two starts fail
        (6, 344, 0.42, "chi", 40, 718553995, 2),  # a law makes room for a leak
        (20, 1090, 0.51, "rademacher", 40, 1614243141, 2),  # a sum and a difference
        (4, 2000, 1, "rademacher", 45, 0, None),  # mixtures have sharper zeros
        (6, 3038, 0.66, "cauchy", 60, 559774003, None),  # only the loudest samples are clear
        (8, 1223, 0.45, "chi", 40, 40920092, 10),  # the zeros are far from the mean
        (3, 4664, 0.23, "rademacher", 10, 948721783, 2),  # the loudest samples are sums
    ],
)
def test_false_optima_are_left_behind(k, n, p, distribution, snr_db, seed, condition):
    sim = simulate(k, n, p, distribution, seed=seed, snr_db=snr_db, condition_number=condition)
    assert recovery_error(sim.A, solve(sim.X).A) < 0.05


@pytest.mark.parametrize(
    ("arguments", "most"),
    [
        ({"k": 6, "p": 0.75, "distribution": "uniform", "snr_db": 40}, 0.05),  # nearly Gaussian
        ({"k": 8, "p": 0.7, "distribution": "chi", "field": "complex", "snr_db": 40}, 0.05),
        ({"k": 3, "p": 1, "distribution": "rademacher", "snr_db": 60}, 0.01),  # sums have zeros
        ({"k": 5, "p": 1, "distribution": "rademacher"}, 0.01),  # even exact ones
        ({"k": 6, "p": 0.7, "distribution": "rademacher"}, 1e-10),  # more than the sources have
    ],
    ids=str,
)
def test_awkward_laws_are_separated_on_most_seeds(arguments, most):
    sims = [simulate(n=1500, seed=seed, condition_number=4, **arguments) for seed in range(6)]
    assert sum(recovery_error(sim.A, solve(sim.X).A) < most for sim in sims) >= 5


@pytest.mark.parametrize("field", FIELDS)
def test_two_atoms_that_the_noise_blurs_are_not_taken_for_one(field):
    arguments = {"field": field, "snr_db": 30, "condition_number": 100}
    sims = [simulate(2, 2500, 0.2, seed=seed, **arguments) for seed in range(6)]
    assert sum(recovery_error(sim.A, solve(sim.X).A) < 0.05 for sim in sims) >= 5


def most_alike(S):
    return np.abs(np.triu(np.corrcoef(S), 1)).max()


@pytest.mark.parametrize("law", ["laplace", "exponential"])
def test_sources_are_not_copies_even_where_the_true_unmixing_gives_them(law):
    arguments = {"distribution": law, "snr_db": 30, "condition_number": 1e3}
    sims = [simulate(6, 2000, seed=seed, **arguments) for seed in range(4)]
    assert min(most_alike(np.linalg.solve(sim.A, sim.X)) for sim in sims) > 0.9
    assert max(most_alike(solve(sim.X).S) for sim in sims) < 0.9


def test_one_source_beside_noise_is_not_split_in_two():
    for seed in range(6):
        sim, rng = simulate(3, 1500, seed=seed, condition_number=3), np.random.default_rng(seed)
        X = sim.A[:, :2] @ sim.S[:2] + 0.03 * rng.standard_normal(sim.X.shape)
        found = np.abs(np.corrcoef(sim.S[:2], solve(X, rank=3).S)[:2, 2:])
        assert found.max(axis=1).min() > 0.95


def test_silent_samples_speak_for_sparse_discrete_sources():
    for seed in range(4):
        sim = simulate(2, 450, 0.1, "rademacher", seed=seed)
        assert recovery_error(sim.A, solve(sim.X).A) < 1e-10


def test_each_channels_noise_is_learned_in_its_own_units():
    sim, rng = simulate(8, 6000, condition_number=3), np.random.default_rng(0)
    levels, units = np.geomspace(0.005, 0.05, 8), np.geomspace(1e-100, 1e100, 8)
    fit = solve((sim.X + levels[:, None] * rng.standard_normal(sim.X.shape)) * units[:, None])
    np.testing.assert_allclose((fit.noise / units)[3:], levels[3:], rtol=0.2)
    assert recovery_error(sim.A, fit.A / units[:, None]) < 0.015


def test_sources_that_are_flatter_than_a_gaussian_are_separated():
    qpsk = simulate(4, 2000, 1, "rademacher", "complex", snr_db=30)
    assert separation_db(solve(qpsk.X).W, qpsk.A, qpsk.S) > 30
    uniform = simulate(5, 3000, 1, "uniform", snr_db=40)
    assert recovery_error(uniform.A, solve(uniform.X).A) < 0.05


@pytest.mark.parametrize(("field", "noise"), [("real", 1e-3), ("real", 0.03), ("complex", 0.01)])
def test_a_rare_source_keeps_its_atom(field, noise):
    for seed in range(4):
        sim = simulate(4, 30_000, field=field, seed=seed, condition_number=2)
        rng, sim.S[0] = np.random.default_rng(seed), 0
        sim.S[0, rng.choice(30_000, 20, replace=False)] = 100 * normal(rng, (20,), field)
        X = sim.A @ sim.S + noise * normal(rng, sim.X.shape, field)
        oracle_error = recovery_error(sim.A, X @ np.linalg.pinv(sim.S))
        assert recovery_error(sim.A, solve(X).A) < 4 * oracle_error


def test_smooth_laws_do_not_split_a_recordings_rare_source():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        swell = np.repeat(rng.exponential(0.4, (4, 200)), 50, axis=1)
        S = swell * lfilter([1], [1, -0.9], rng.standard_normal(swell.shape))
        S[0], bursts = 0, np.add.outer(rng.choice(9990, 4), np.arange(5))
        S[0, bursts] = 100 * rng.standard_normal(bursts.shape)
        A = rng.standard_normal((4, 4))
        assert recovery_error(A, solve(A @ S, method="likelihood").A) < 0.15


@pytest.mark.parametrize("seed", [0, 2])
def test_without_noise_more_samples_count_than_the_starts_are_compared_on(seed):
    sim = simulate(4, 80_000, 1, seed=seed, condition_number=3)
    held = recovery_error(sim.A, solve(sim.X[:, ::16]).A)
    assert recovery_error(sim.A, solve(sim.X).A) < 0.6 * held


@pytest.mark.parametrize("arguments", [{}, {"field": "complex"}], ids=str)
def test_the_samples_that_are_not_held_count_too(monkeypatch, arguments):
    sim = simulate(**{"k": 4, "n": 80_000, "snr_db": 30, "condition_number": 3} | arguments)
    whole = recovery_error(sim.A, solve(sim.X).A)
    monkeypatch.setattr(passes, "_HELD_ENTRIES", 1)
    assert recovery_error(sim.A, solve(sim.X).A) < 1.7 * whole


def test_a_trigger_channel_stays_exact_beside_noisy_sources():
    sim, rng = simulate(6, 3000, snr_db=30), np.random.default_rng(0)
    trigger = rng.exponential(size=3000) * (rng.random(3000) < 0.2)
    fit = solve(np.vstack([sim.X, trigger]))
    (exact,) = np.flatnonzero((fit.S == 0).any(axis=1))
    np.testing.assert_array_equal(fit.S[exact] == 0, trigger == 0)
    assert recovery_error(sim.A, np.delete(fit.A[:6], exact, axis=1)) < 2.5 * sim.oracle_error


@pytest.mark.parametrize(("k", "d", "p"), [(7, 30, 0.3), (3, 5, 0.3), (7, 8, 0.3), (4, 12, 1)])
def test_directions_of_noise_are_dropped_with_a_note(k, d, p):
    sim = simulate(k, 3000, p, d=d, snr_db=30)
    fit = solve(sim.X)
    assert fit.A.shape == (d, k)
    assert f"from {d} to {k}" in fit.notes[0]
    assert np.median(fit.noise) == pytest.approx(np.std(sim.X - sim.A @ sim.S), rel=0.1)


@pytest.mark.parametrize(("k", "condition"), [(8, 1e3), (6, 1e6), (10, 1e6)])
def test_sources_under_the_noise_keep_their_number(k, condition):
    assert solve(simulate(k, 3000, snr_db=30, condition_number=condition).X).A.shape == (k, k)


def test_a_smooth_spectrum_is_not_taken_for_a_floor():
    sparse = simulate(12, 1500, 0.3, "uniform", seed=243, snr_db=60, condition_number=3)
    dense = simulate(20, 900, 0.8, "rademacher", seed=111, snr_db=40)
    assert [solve(sim.X).A.shape[1] for sim in (sparse, dense)] == [12, 20]


def test_a_strong_gaussian_source_stays_and_so_does_pure_noise():
    sim, rng = simulate(5, 3000, d=14), np.random.default_rng(0)
    sim.S[0] = rng.standard_normal(3000)
    noise = 0.05 * rng.standard_normal(sim.X.shape)
    assert solve(sim.A @ sim.S + noise).A.shape == (14, 5)
    assert solve(noise[:6]).A.shape == (6, 6)
    assert solve(sim.A @ sim.S + noise, rank=14, max_iter=20).A.shape == (14, 14)


@pytest.mark.parametrize("seed", range(3))
def test_spectra_without_a_baseline_get_no_offset(seed):
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 600)
    centres, widths = rng.uniform(0.05, 0.95, (4, 4, 1)), rng.uniform(0.01, 0.05, (4, 4, 1))
    S = np.exp(-0.5 * ((x - centres) / widths) ** 2).sum(axis=1)
    X = rng.random((30, 4)) @ S + 0.003 * rng.standard_normal((30, 600))
    assert not solve(X).b.any()
    assert solve(X + 0.5 * rng.random((30, 1))).b.any()


def test_an_offset_that_the_mean_hides_is_found_at_the_zeros():
    sim = simulate(6, 3000, snr_db=50, condition_number=2)
    np.testing.assert_allclose(solve(sim.X + 0.005).b, 0.005, atol=3e-4)


@pytest.mark.parametrize("field", FIELDS)
def test_encode_finds_the_zeros_and_denoise_beats_the_plain_product(field):
    sim = simulate(8, 4000, 0.2, field=field, snr_db=25, condition_number=3)
    fit, new, clean = solve(sim.X[:, :2000]), sim.X[:, 2000:], (sim.A @ sim.S)[:, 2000:]
    codes = fit.encode(new)
    order = np.abs(np.linalg.solve(sim.A, fit.A)).argmax(axis=0)
    assert np.mean((codes == 0) == (sim.S[order, 2000:] == 0)) > 0.97
    assert np.linalg.norm(fit.denoise(new) - clean) < 0.7 * np.linalg.norm(new - clean)
    np.testing.assert_allclose(fit.encode(new[:, 5:6]), codes[:, 5:6], atol=1e-12)
    saved = minvol.Model.assemble(json.loads(json.dumps(fit.describe())), fit.arrays())
    np.testing.assert_array_equal(saved.encode(new), codes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_exact_fit_encodes_exactly_and_denoises_when_told_the_noise(dtype):
    sim, rng = simulate(6, 2000, 0.2, condition_number=3), np.random.default_rng(0)
    fit = solve(X := sim.X.astype(dtype))
    assert not fit.noise.any()
    assert np.mean((fit.encode(X) == 0) == (fit.S == 0)) > 0.999
    noise = 0.02 * rng.standard_normal(X.shape)
    assert np.linalg.norm(fit.denoise(X + noise, noise=0.02) - X) < 0.7 * np.linalg.norm(noise)
    for wrong in (-1, np.nan, [0.1, 0.2], "loud"):
        with pytest.raises(minvol.InputError, match="noise must be"):
            fit.denoise(X, noise=wrong)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("n", [6, 12, 200])
def test_degenerate_samples_give_a_finite_answer(field, n):
    rng = np.random.default_rng(n)
    X = normal(rng, (4, n), field)
    for spoilt in (X, np.sign(X), X**5, X * (rng.random(n) < 0.6) + 1e-9 * X[::-1], 1e200 * X):
        fit = solve(spoilt, outliers="keep")
        assert fit.status == "converged"
        assert np.isfinite(fit.denoise(spoilt)).all()


def test_a_poor_init_and_a_stop_do_no_harm():
    sim = simulate(6, 2000, snr_db=30)
    fit = solve(sim.X, init=np.eye(6) + 1)
    assert recovery_error(sim.A, fit.A) < 2.5 * sim.oracle_error
    stopped = solve(sim.X, on_progress=lambda report: report.stage == "likelihood")
    assert stopped.status == "stopped"
    assert recovery_error(sim.A, stopped.A) < 0.3


def test_a_noisy_sweep_is_judged_beside_the_oracle():
    (cell,) = minvol.sweep(
        k=4, n=1000, p=0.3, trials=2, snr_db=30, options={"method": "auto"}
    ).cells
    assert (cell.recovered, cell.near_oracle) == (0, 2)
    assert cell.median_oracle_error < cell.median_error < 3 * cell.median_oracle_error


@pytest.mark.parametrize("arguments", [{"k": 12, "snr_db": 15}, {"k": 7, "d": 30, "snr_db": 20}])
def test_no_checkpoint_changes_the_rank(arguments):
    sim, offered = simulate(n=3000, **arguments), {}

    def keep(progress):
        if progress.checkpoint:
            A = progress.checkpoint()
            offered[A.shape] = A

    assert solve(sim.X, on_progress=keep).A.shape == sim.A.shape
    assert {solve(sim.X, init=A).A.shape for A in offered.values()} == {sim.A.shape}


def test_the_zeros_of_coarse_whole_numbers_are_not_the_sources():
    sim = simulate(5, 3000, snr_db=25, seed=1)
    assert recovery_error(sim.A, solve(np.rint(4 * sim.X).astype("i2")).A) < 0.1


def test_long_padding_is_left_out():
    sim = simulate(5, 1500, snr_db=25, seed=3)
    assert recovery_error(sim.A, solve(np.pad(sim.X, ((0, 0), (0, 3000)))).A) < 0.05
