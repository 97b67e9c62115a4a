"""Fits that are made on a filtered or a transformed copy of X."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, sosfiltfilt

from minvol import Factorization, InputError, factorize, recovery_error, simulate
from minvol.prepare import chunks
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.highpass import Highpassed
from minvol.prepare.time_frequency import Spectra, Waveforms


@pytest.fixture(params=["whole", "in chunks"])
def X(request, monkeypatch):
    if request.param == "in chunks":
        monkeypatch.setattr(chunks, "_WHOLE_ENTRIES", 0)
        monkeypatch.setattr(chunks, "_CHUNK_ENTRIES", 200)
    real, imag = np.random.default_rng(0).standard_normal((2, 2, 1001))
    return 5 + real + 1j * imag


def tunes(k, n=16_384, seed=0):
    """Sources that sound a few tones at a time, over a faint hiss: dense in samples."""
    rng, t = np.random.default_rng(seed), np.arange(512)
    pitches, phases = rng.uniform(0, 3, (2, k, n // 512, 4, 1))
    notes = rng.laplace(size=pitches.shape) * np.sin(pitches * t + phases) * np.hanning(512)
    return notes.sum(axis=2).reshape(k, n) + 1e-3 * rng.standard_normal((k, n))


@pytest.mark.parametrize("breaks", [[], [100, 101, 105, 650]])
def test_the_filter_is_scipys_wherever_it_is_read(X, breaks):
    sections, parts = butter(4, 1, "highpass", fs=100, output="sos"), np.hsplit(X, breaks)
    expected = np.hstack([sosfiltfilt(sections, x, padlen=min(15, len(x.T) - 1)) for x in parts])
    filtered = Highpassed(ArrayColumns(X), 0.01, np.array(breaks, int), pulse=lambda: None)
    for at in (slice(None), slice(95, 310), slice(3, None, 77), np.array([0, 500, 1000])):
        assert_allclose(filtered.read(at), expected[:, at], atol=1e-11)


def test_the_transform_is_the_mdct_and_is_undone(X):
    spectra = Spectra(ArrayColumns(X), np.full(2, 5.0), 16)
    t, f = np.arange(32)[:, None] + 0.5, np.arange(16) + 0.5
    basis = np.sin(np.pi * t / 32) * np.cos(np.pi / 16 * (t - 8) * f) / np.sqrt(8)
    assert_allclose(spectra.read(slice(96, 112)), (X[:, 80:112] - 5) @ basis, atol=1e-12)
    assert_allclose(Waveforms(spectra, 1001, 16).read(slice(None)), X - 5, atol=1e-12)


def test_highpass_sees_through_drift_and_what_is_ignored_does_not_ring():
    sim, rng = simulate(4, 4000, snr_db=40), np.random.default_rng(0)
    X = sim.X + 1000 + 30 * np.sin(np.arange(4000) * rng.uniform(1e-3, 4e-3, (4, 1)))
    X[:, 2000:2002] = 1e12
    fit = factorize(X, rate=100, highpass=0.5, ignore=[[2000, 2002]], diagnostics="none")
    assert recovery_error(sim.A, fit.A) < 0.03
    assert (fit.rate, fit.left_out.tolist()) == (100, [2000, 2001])
    assert_allclose(fit.S, fit.W @ (X - fit.b[:, None]), atol=1e-12)
    assert_allclose(fit.remove(X, [0])[:, :2000].mean(axis=1), X[:, :2000].mean(axis=1), rtol=0.05)


def test_a_filter_does_not_hide_how_x_was_rounded():
    X = (simulate(3, 2000, d=4).X + 3000).astype(np.float32)
    fit = factorize(X, rate=100, highpass=1, method="ladmm", max_iter=5, diagnostics="none")
    assert fit.A.shape == (4, 3)


@pytest.mark.parametrize(
    ("options", "field"), [({"highpass": 1}, "rate"), ({"highpass": 50, "rate": 100}, "highpass")]
)
def test_an_impossible_filter_is_refused(options, field):
    with pytest.raises(InputError) as refusal:
        factorize(simulate(3, 100).X, **options)
    assert refusal.value.field == field


@pytest.mark.parametrize("field", ["real", "complex"])
def test_sounds_are_parted_in_time_and_frequency(field):
    A = simulate(3, field=field).A
    X = A @ tunes(3) + 7
    fit = factorize(X, domain="time-frequency", diagnostics="none")
    assert recovery_error(A, fit.A) < 3e-4
    assert_allclose(fit.S, fit.W @ (X - fit.b[:, None]), atol=1e-12)
    assert_allclose(fit.b, 7, atol=0.05)


@pytest.mark.parametrize("method", ["spectral", "likelihood"])
def test_a_method_that_is_named_is_the_criterion_in_time_and_frequency(method):
    X = simulate(2).A @ tunes(2, 4096)
    fit = factorize(X, method=method, domain="time-frequency", diagnostics="none")
    assert fit.criterion == method


def test_a_saved_time_frequency_fit_denoises_in_that_domain():
    A = simulate(3).A
    clean = A @ tunes(3)
    X = clean + 0.2 * clean.std() * np.random.default_rng(1).standard_normal(clean.shape)
    fit = factorize(X, domain="time-frequency", diagnostics="none")
    fit = Factorization.assemble(fit.describe(), fit.arrays())
    assert recovery_error(A, fit.A) < 0.05
    assert np.linalg.norm(fit.denoise(X) - clean) < 0.7 * np.linalg.norm(X - clean)
    assert np.linalg.norm(fit.A @ fit.encode(X) - clean) < 0.75 * np.linalg.norm(X - clean)
