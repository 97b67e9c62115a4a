"""The source models and the choice among them, on signals whose sources are known."""

import numpy as np
import pytest
from scipy import signal

import minvol
from minvol import InputError, recovery_error, simulate
from minvol.models.laws import LearnedLaws
from minvol.models.spectral import Spectral, Variances
from minvol.models.unmixing import Unmixing, View
from minvol.runtime.threads import open_pool
from tests.solver.checks import FIELDS, normal, solve

both_fields = pytest.mark.parametrize("field", FIELDS)


def rhythms(seed, k=5, n=8000, field="real"):
    """Gaussian sources, which only their spectra tell apart."""
    rng = np.random.default_rng(seed)
    S = np.array(
        [
            signal.lfilter([1], [1, -1.8 * np.cos(angle), 0.81], normal(rng, (n,), field))
            for angle in np.linspace(0.3, 2.5, k)
        ]
    )
    return simulate(k, n, field=field, seed=seed, condition_number=3).A, S / S.std(1)[:, None]


def bursts(seed, k=4, n=16_000):
    """Tones that come and go, over a faint hiss of their own."""
    rng, t = np.random.default_rng(seed), np.arange(n)
    centres, pitches = rng.uniform(0, n, (k, 40, 1)), rng.uniform(0.05, 1.5, (k, 40, 1))
    S = (np.exp(-(((t - centres) / 150) ** 2)) * np.sin(pitches * t + centres)).sum(axis=1)
    return simulate(k, n, seed=seed, condition_number=5).A, S + 1e-4 * rng.normal(size=S.shape)


@both_fields
@pytest.mark.parametrize("model", ["laws", "spectral", "tiles"])
def test_the_gradient_is_the_slope_of_the_likelihood(field, model):
    rng, k, shape = np.random.default_rng(0), 3, (8, 2 - (field == "complex"), 250)
    Z = normal(rng, (k, np.prod(shape)), field) * rng.exponential(size=(k, np.prod(shape)))
    Z = Z.astype("c8" if field == "complex" else "f4")
    tuning, counts = Spectral(freedom=2.0 if model == "tiles" else 1e4), np.ones(8, "f4")
    density = LearnedLaws(0.2, k) if model == "laws" else Variances(tuning, counts, shape)
    with open_pool() as pool:
        view = View(Z, pool, Z.shape[1], Z @ Z.conj().T / Z.shape[1])
        at = Unmixing(view, np.eye(k) + 0.2 * normal(rng, (k, k), field), density)
        for _ in range(200):  # what the density learns must have settled
            at = at.moved(0 * at.W)
        step = 0.02 * at.gradient / np.linalg.norm(at.gradient)
        slope = (at.moved(step).likelihood - at.moved(-step).likelihood) / 2
    expected = np.vdot(at.gradient, step).real * (2 if field == "complex" else 1)
    assert slope == pytest.approx(expected, rel=0.05)


@both_fields
def test_gaussian_rhythms_are_parted_with_no_option_and_no_rate(field):
    A, S = rhythms(0, field=field)
    fit = solve(A @ S)
    assert fit.criterion == "spectral"
    assert "method spectral" in fit.notes[-1]
    assert recovery_error(A, fit.A) < 0.06
    assert recovery_error(A, solve(A @ S, method="likelihood").A) > 0.3


@pytest.mark.parametrize(("noise", "most"), [(0, 1e-3), (0.02, 0.01)])
def test_bursts_are_parted_sharply_and_sensor_noise_does_not_bias_them(noise, most):
    A, S = bursts(0)
    X = A @ S + noise * np.random.default_rng(1).normal(size=S.shape)
    fit = solve(X, method="spectral")
    assert recovery_error(A, fit.A) < most
    assert np.median(fit.noise) == pytest.approx(noise, rel=0.15)


def test_samples_in_no_order_go_to_the_likelihood():
    sim = simulate(5, 3000, snr_db=30)
    fit = solve(sim.X)
    assert fit.criterion == "likelihood"
    np.testing.assert_array_equal(fit.A, solve(sim.X, method="likelihood").A)


def test_a_short_recording_falls_to_the_likelihood_unless_the_method_was_named():
    A, S = rhythms(0, n=60)
    assert solve(A @ S).criterion == "likelihood"
    with pytest.raises(InputError, match="too short"):
        solve(A @ S, method="spectral")


@pytest.mark.parametrize("kind", ["rhythms", "sparse"])
def test_drift_and_offsets_need_no_option_and_are_left_alone(kind):
    sim, rng = simulate(5, 8000, snr_db=40, condition_number=3), np.random.default_rng(2)
    A, S = rhythms(1) if kind == "rhythms" else (sim.A, sim.S)
    steady = A @ S if kind == "rhythms" else sim.X
    drift = (
        500 * rng.normal(size=(5, 1)) + np.cumsum(np.cumsum(rng.normal(size=S.shape), 1), 1) / 2e4
    )
    fit = solve(steady + drift)
    assert recovery_error(A, fit.A) < 0.06
    assert solve(steady + drift, offset="none", max_iter=5).cutoff is None
    removed = steady + drift - fit.remove(steady + drift, 0)
    assert np.abs(removed.reshape(5, 4, -1).mean(axis=2)).max() < 0.05


def test_slow_sources_are_not_taken_for_drift():
    t, rng = np.linspace(0, 8, 4000), np.random.default_rng(0)
    S = np.array([np.sin(4 * t), np.sign(np.sin(7 * t)), signal.sawtooth(2 * np.pi * t)])
    A = np.array([[1, 0.5, 1.5], [1, 2, 1], [1, 1, 2]])
    fit = solve(A @ S + 0.02 * rng.normal(size=S.shape))
    assert fit.cutoff is None
    assert recovery_error(A, fit.A) < 0.15


def test_no_frame_crosses_a_break():
    A, S = rhythms(3)
    trials = (A @ S).reshape(5, 40, 200).swapaxes(0, 1)
    fit = minvol.factorize(trials, method="spectral", diagnostics="none")
    shuffled = minvol.factorize(trials * np.resize([1, -1], (40, 1, 1)), method="spectral")
    assert recovery_error(A, fit.A) < 0.08
    assert recovery_error(fit.A, shuffled.A) < 0.01


def test_a_spectral_fit_takes_a_lower_rank_bad_samples_and_a_stop():
    A, S = rhythms(4, k=3)
    rng = np.random.default_rng(4)
    tall = rng.normal(size=(9, 3)) @ A
    X = tall @ S + 0.01 * rng.normal(size=(9, 8000))
    X[:, 100:8000:400] += 100 * rng.normal(size=(9, 20))
    fit = solve(X)
    assert (fit.criterion, fit.A.shape, len(fit.left_out)) == ("spectral", (9, 3), 20)
    assert recovery_error(tall, fit.A) < 0.05
    stopped = solve(X, method="spectral", on_progress=lambda report: report.stage == "likelihood")
    assert stopped.status == "stopped"
    assert "rank" in stopped.notes[-1]


def test_a_source_that_varies_in_two_directions_gives_no_copies():
    rng = np.random.default_rng(0)
    S = rng.normal(size=(6, 6000))
    S[:2] = 0.15 * S[:2] + [[1], [0.3]] * rng.laplace(size=(2, 6000)) * (rng.random(6000) < 0.1)
    fit = solve(rng.normal(size=(6, 6)) @ S)
    assert np.abs(np.triu(np.corrcoef(fit.S), 1)).max() < 0.5


@pytest.mark.parametrize(("k", "d"), [(3, 6), (5, 5), (4, 12)])
def test_a_copied_channel_does_not_change_the_number_of_components(k, d):
    sim = simulate(k, 3000, d=d, snr_db=30, condition_number=3)
    fit = solve(np.vstack([sim.X, -3 * sim.X[1]]))
    assert fit.A.shape == (d + 1, k)
    assert recovery_error(sim.A, fit.A[:d]) < 2.5 * sim.oracle_error


@pytest.mark.parametrize("options", [{}, {"method": "ladmm"}, {"method": "likelihood"}], ids=str)
@pytest.mark.parametrize("snr_db", [None, 30])
def test_init_keeps_its_order(options, snr_db):
    sim = simulate(6, 2000, snr_db=snr_db, condition_number=3)
    init = sim.A + 0.03 * np.random.default_rng(0).normal(size=sim.A.shape)
    found = solve(sim.X, init=init, **options).A
    assert np.abs(np.linalg.solve(sim.A, found)).argmax(axis=0).tolist() == list(range(6))
