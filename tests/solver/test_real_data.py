"""Rank, precision and offsets, as recordings have them."""

from pathlib import Path

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from minvol import recovery_error, simulate
from tests.solver.checks import FIELDS, normal, residual, solve

RECORDINGS = Path(__file__).parents[3] / "shared" / "data"

STORED = {
    "float64": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "float32, then float64 in uV": lambda X: X.astype(np.float32).astype(float) * 1e6,
    "float32 as text": lambda X: X.astype(np.float32).astype(str).astype(float),
    "five digits": lambda X: np.char.mod("%.5g", X).astype(float),
    "five digits in float32": lambda X: np.char.mod("%.5g", X).astype(np.float32),
    "float32, then a gain": lambda X: X.astype(np.float32).astype(float) * 1.2345,
    "0.1 uV": lambda X: (X * 1e6).round(1) * 1e-6,
    "int16": lambda X: (X * 1e7).round().astype(np.int16),
    "0.1 uV with an offset": lambda X: (X + np.linspace(-5e-5, 9e-5, len(X))[:, None]).round(7),
}


@pytest.mark.parametrize("store", STORED.values(), ids=STORED)
def test_an_average_reference_costs_one_direction_however_it_is_stored(store):
    X = simulate(16, 2000, snr_db=30).X
    X *= 20e-6 / X.std()
    fit = solve(store(X - X.mean(axis=0)))
    assert fit.A.shape == (16, 15)
    assert "rank was lowered from 16 to 15" in fit.notes[0]
    assert solve(store(X), max_iter=1).A.shape == (16, 16)


def test_a_weak_direction_in_float64_is_kept():
    sim = simulate(6, 500)
    left, values, right = np.linalg.svd(sim.A)
    A = left * np.append(values[:-1], 1e-8) @ right
    assert recovery_error(A, solve(A @ sim.S).A) < 1e-5


@pytest.mark.parametrize(
    "name", ["calibration_mne_brainvision", "meg_mne_kit", "megeeg_mne_evoked_mixed_units"]
)
def test_recordings_keep_their_full_rank(name):
    if not RECORDINGS.is_dir():
        pytest.skip("the recordings are not beside the checkout")
    X = np.load(RECORDINGS / f"{name}.npy")
    fit = solve(X, max_iter=3)
    assert fit.A.shape == (len(X), len(X))
    np.testing.assert_allclose(
        (fit.A @ fit.S + fit.b[:, None] - X) / X.std(1)[:, None], 0, atol=1e-7
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("leads", [range(8), [2, 3, 7]], ids=str)
def test_a_heart_in_no_order_is_not_taken_for_close_atoms_under_noise(leads, seed):
    if not RECORDINGS.is_dir():
        pytest.skip("the recordings are not beside the checkout")
    X = np.loadtxt(RECORDINGS / "foetal_ecg_daisy.dat").T[1:][list(leads)]
    X = sosfiltfilt(butter(4, 1, "highpass", fs=250, output="sos"), X)
    S = solve(np.random.default_rng(seed).permutation(X, axis=1)).S
    assert np.abs(np.triu(np.corrcoef(S), 1)).max() < 0.5


def test_flat_and_duplicated_channels_are_named_and_keep_their_places():
    sim = simulate(5, 500)
    X = np.vstack([sim.X[:2], (7 + sim.X[0]) - sim.X[0], sim.X[2:], sim.X[1], np.zeros(500)])
    A = np.vstack([sim.A[:2], np.zeros(5), sim.A[2:], sim.A[1], np.zeros(5)])
    fit = solve(X)
    assert recovery_error(A, fit.A) < 1e-9
    np.testing.assert_allclose(fit.b, [0, 0, 7, 0, 0, 0, 0, 0], rtol=1e-14)
    for words in ("Channel 2 is flat", "Channel 7 is flat", "Channel 6 duplicates channel 1"):
        assert words in " ".join(fit.notes)
    assert "Channel 'c' is flat" in solve(X, channel_names="abcdefgh").notes[0]


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_single_precision_data_is_exact_to_its_own_precision(dtype):
    sim = simulate(field="real" if dtype is np.float32 else "complex")
    fit = solve(sim.X.astype(dtype))
    assert recovery_error(sim.A, fit.A) < 1e-6
    assert np.mean(fit.S == 0) == pytest.approx(np.mean(sim.S == 0), abs=1e-3)


@pytest.mark.parametrize("pattern", ["%.6f", "%.8g"])
def test_printed_data_is_exact_to_its_digits(pattern):
    sim = simulate()
    fit = solve(np.char.mod(pattern, sim.X).astype(float))
    assert recovery_error(sim.A, fit.A) < 1e-5
    assert np.mean(fit.S == 0) == pytest.approx(np.mean(sim.S == 0), abs=1e-3)


def test_the_same_numbers_give_the_same_bits_in_any_type_and_order():
    sim = simulate(6, 800, condition_number=3)
    X = (sim.X * 30_000 / np.abs(sim.X).max()).round()
    fit = solve(X.astype(np.int16))
    assert recovery_error(sim.A, fit.A) < 1e-3
    for same in (X, np.asfortranarray(X), X.astype(">f8"), X.tolist()):
        np.testing.assert_array_equal(solve(same).A, fit.A)


@pytest.mark.parametrize("field", FIELDS)
@pytest.mark.parametrize("size", [1e-4, 1, 1e4])
@pytest.mark.parametrize("arguments", [{}, {"d": 25}, {"distribution": "exponential"}], ids=str)
def test_an_offset_is_recovered_exactly(arguments, size, field):
    sim = simulate(field=field, **arguments)
    b = size * normal(np.random.default_rng(1), (len(sim.X),), field)
    fit = solve(sim.X + b[:, None])
    assert recovery_error(sim.A, fit.A) < 1e-9
    np.testing.assert_allclose(fit.b, b, atol=1e-9)
    assert any("offset" in note for note in fit.notes)


def test_padding_with_zeros_does_not_hide_an_offset():
    sim = simulate()
    X = np.hstack([sim.X + 2, np.zeros((20, 250))])
    assert recovery_error(sim.A, solve(X).A) < 1e-9


def test_whole_numbers_are_not_taken_for_rounded_ones():
    assert solve(np.arange(10.0) ** np.arange(1, 5)[:, None], offset="none").A.shape == (4, 4)


@pytest.mark.parametrize("method", ["auto", "ladmm"])
def test_centring_is_undone(method):
    sim = simulate()
    mean = sim.X.mean(axis=1)
    np.testing.assert_allclose(solve(sim.X - mean[:, None], method=method).b, -mean, atol=1e-7)


@pytest.mark.parametrize("distribution", ["laplace", "exponential"])
def test_noisy_data_gets_an_offset_only_if_it_has_one(distribution):
    sim = simulate(8, 3000, distribution=distribution, snr_db=30, condition_number=3)
    assert not solve(sim.X).b.any()
    np.testing.assert_allclose(solve(sim.X + 0.5).b, 0.5, atol=0.03)


def test_the_offset_option_is_obeyed():
    X = simulate(4, 500, snr_db=30).X
    assert not solve(X + 5, offset="none").b.any()
    assert solve(X, offset="fit").b.all()


def test_a_given_rank_projects_noise_away_and_cannot_exceed_the_data():
    sim = simulate(4, 3000, d=10, snr_db=40, condition_number=3)
    fit = solve(sim.X, rank=4)
    assert recovery_error(sim.A, fit.A) < 0.01
    assert residual(sim.X, fit) < 0.02
    assert "from 6 to 4" in solve(sim.A @ sim.S, rank=6).notes[0]


def test_a_dead_channel_does_not_displace_a_source_from_a_given_rank():
    sim = simulate(5, 5000, d=12)
    A = sim.A * np.where(np.arange(12) < 3, 1e-3, 1)[:, None]
    X = A @ sim.S + 0.03 * np.random.default_rng(1).standard_normal((12, 5000))
    units = np.geomspace(1e-6, 1e3, 12)[:, None]
    assert recovery_error(A, solve(X * units, rank=5).A / units) < 0.01


def test_an_offset_beside_the_atoms_does_not_displace_a_source_from_a_given_rank():
    sim = simulate(4, 5000, d=10, snr_db=30, condition_number=2)
    b = 5 * np.linalg.svd(sim.A)[0][:, -1]
    fit = solve(sim.X + b[:, None], rank=4)
    assert recovery_error(sim.A, fit.A) < 0.02
    np.testing.assert_allclose(fit.b, b, atol=0.01)
