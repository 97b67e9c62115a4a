"""A fit that is applied to new samples does them no harm."""

import tracemalloc
from dataclasses import replace

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import butter, sosfiltfilt

from minvol import InputError, Model, factorize, simulate

SIM = simulate(6, 8000, snr_db=30)
OLD, NEW = np.hsplit(SIM.X, 2)


@pytest.fixture(scope="module")
def fit():
    return factorize(OLD, channel_names="abcdef", diagnostics="none")


def drift(shape, size):
    steps = np.random.default_rng(1).standard_normal(shape)
    return size * sosfiltfilt(butter(4, 0.004, output="sos"), np.cumsum(steps, axis=1))


@pytest.mark.parametrize("law", ["laplace", "exponential", "rademacher", "cauchy"])
def test_a_fits_own_exact_samples_lose_just_the_component_in_any_block(law):
    X = simulate(4, 3000, 0.4, law).X + 5
    fit = factorize(X, diagnostics="none")
    expected = X - np.outer(fit.A[:, 1], fit.S[1])
    for width in (3000, 300, 6, 1):
        for start in range(0, min(3000, 50 * width), width):
            at = slice(start, start + width)
            assert_allclose(fit.remove(X[:, at], 1), expected[:, at], atol=1e-8)


def test_new_samples_lose_just_the_component(fit):
    for X in (NEW, NEW[:, :3], 10 * NEW):
        assert_allclose(fit.remove(X, 0), X - np.outer(fit.A[:, 0], fit.transform(X)[0]))


@pytest.mark.parametrize("size", [3, 1000])
def test_each_stretch_keeps_its_level(fit, size):
    trials = np.stack(np.hsplit(NEW, 4))
    levels = size * np.random.default_rng(0).standard_normal((4, 6, 1))
    for apply in (lambda X: fit.remove(X, 0), fit.denoise):
        assert np.std(apply(trials + levels) - levels - apply(trials)) < 0.01 * NEW.std()


def test_drift_is_no_noise_and_no_component():
    sim = simulate(6, 8000)
    clean = sim.X + drift(sim.X.shape, 0.3)
    X = clean + 0.1 * np.random.default_rng(0).standard_normal(clean.shape)
    fit = factorize(X, rate=100, highpass=1, diagnostics="none")
    assert np.std(fit.denoise(X) - clean) < 0.095
    j = np.abs(np.linalg.solve(sim.A, fit.A[:, 0])).argmax()
    part = np.outer(sim.A[:, j], sim.S[j])
    assert np.std(fit.remove(X, 0) - (X - part)) < 0.25 * part.std()


def test_a_slow_event_goes_whole_while_drift_stays():
    A, S = simulate(3).A, 0.2 * np.random.default_rng(0).standard_normal((3, 6000))
    S[0] += np.convolve(np.arange(6000) % 400 == 200, 10 * np.hanning(40), "same")
    X = A @ S + drift(S.shape, 0.3)
    model = Model(A=A, W=np.linalg.inv(A), b=np.zeros(3), cutoff=0.01)
    left = model.remove(X, 0) - (X - np.outer(A[:, 0], S[0]))
    assert np.abs(left).max() < 0.1 * 10 * np.abs(A[:, 0]).max()


@pytest.mark.parametrize("loose", [[3], [1, 4]])
@pytest.mark.parametrize("laws", [True, False])
def test_a_loose_electrode_makes_no_other_channel_worse(fit, loose, laws):
    X, notes, good = NEW.copy(), [], np.delete(np.arange(6), loose)
    X[loose, 2000:] += 50 * NEW.std() * np.random.default_rng(0).standard_normal((len(loose), 2000))
    model = fit if laws else replace(fit, density=None)
    cleaned = np.hstack(list(model.in_blocks("remove", [X], components=0, notes=notes)))
    assert np.all(cleaned[good].std(axis=1) < 1.01 * X[good].std(axis=1))
    assert_allclose(cleaned[:, :2000], fit.remove(NEW, 0)[:, :2000])
    assert [note[9] for note in notes] == ["abcdef"[channel] for channel in loose]


@pytest.mark.parametrize(
    ("reference", "words"),
    [(range(6), "an average reference"), ([2], "'c' is flat"), ([0, 5], "'a' and 'f'")],
)
@pytest.mark.parametrize("rounding", [0, 1e-4])  # an EDF seldom has a code for 0
def test_another_reference_is_refused(fit, reference, words, rounding):
    with pytest.raises(InputError, match=words):
        fit.remove(NEW - NEW[list(reference)].mean(axis=0) + rounding, 0)


def test_denoise_refuses_to_take_the_signal_for_noise():
    sim = simulate(3, 4000, d=7, snr_db=25)
    fit, clean = factorize(sim.X[:, :2000], diagnostics="none"), sim.A @ sim.S
    for X in (1e6 * sim.X, sim.X[::-1], sim.X + drift(sim.X.shape, 0.3)):
        with pytest.raises(InputError, match="far more than its sensor noise"):
            fit.denoise(X)
    for apply in (fit.denoise, fit.encode, lambda X: fit.denoise(X, 1e-6 * fit.noise)):
        with pytest.raises(InputError, match="times weaker"):
            apply(1e-6 * sim.X)
    noise, brief = sim.X - clean, clean * (np.arange(4000) < 400)
    assert np.std(fit.denoise(clean + 9 * noise, 9 * fit.noise) - clean) < 9 * noise.std()
    for signal, more in ((clean, 0), (clean, 2), (3 * clean, 1), (brief, 1)):
        assert np.std(fit.denoise(signal + more * noise) - signal) < max(more, 1) * noise.std()


def test_the_answer_has_the_same_bits_however_the_fit_was_stored(fit):
    for order in "CF":
        arrays = {name: np.asarray(array, order=order) for name, array in fit.arrays().items()}
        stored = Model.assemble(fit.describe(), arrays)
        assert all(array.flags.c_contiguous for array in stored.arrays().values())
        assert np.array_equal(stored.encode(NEW + 9), fit.encode(NEW + 9))


def test_denoise_says_when_the_fit_has_no_noise_to_take():
    X, notes = simulate(3).X, []
    assert_allclose(*factorize(X).in_blocks("denoise", [X], notes=notes), X, atol=1e-12)
    assert "no sensor noise" in notes[0]


def test_a_fit_with_an_average_reference_takes_only_that():
    fit = factorize(OLD - OLD.mean(axis=0), diagnostics="none")
    assert fit.remove(NEW - NEW.mean(axis=0), 0).shape == NEW.shape
    with pytest.raises(InputError, match="The fit had an average reference"):
        fit.denoise(NEW)


def test_what_is_removed_in_two_steps_is_what_is_removed_in_one(fit):
    assert_allclose(fit.remove(fit.remove(NEW, 0), 1), fit.remove(NEW, [0, 1]), atol=1e-12)


@pytest.mark.parametrize("words", ["CTF compensation grade is 0", "MaxShield is off"])
def test_meg_that_was_recorded_otherwise_is_refused(words):
    raw = mne.io.RawArray(OLD[:, :500], mne.create_info(6, 100, "mag"), verbose=False)
    fit = factorize(raw, method="ladmm", max_iter=1, diagnostics="none")
    fit = Model.assemble(fit.describe(), fit.arrays())
    fit.remove(raw, 0)
    with raw.info._unlock():
        raw.info["maxshield"] = "MaxShield" in words
    for channel in raw.info["chs"]:
        channel["coil_type"] |= ("CTF" in words) * 3 << 16
    with pytest.raises(InputError, match=words):
        fit.transform(raw)


def test_a_fit_without_laws_does_not_pretend_to_denoise(fit):
    with pytest.raises(InputError, match="Factorize X again"):
        Model(A=fit.A, W=fit.W, b=fit.b).denoise(NEW)


@pytest.mark.parametrize("operation", ["transform", "remove", "encode", "denoise"])
@pytest.mark.parametrize("changes", [{}, {"cutoff": 0.05}, {"frame": 16}])
def test_the_answer_does_not_depend_on_the_blocks(fit, operation, changes, monkeypatch):
    model = replace(fit, **changes)

    def answer(blocks):
        return np.hstack(list(model.in_blocks(operation, blocks, [1, 2500, 4000], components=0)))

    whole = answer([NEW])
    monkeypatch.setattr("minvol.model._PIECE_ENTRIES", 3000)
    assert np.std(answer([NEW]) - whole) < 0.02 * whole.std()
    assert_allclose(answer(np.hsplit(NEW, [1, 7, 7, 2500, 2600])), answer([NEW]), atol=1e-12)


def test_a_long_stream_takes_little_memory(fit, monkeypatch):
    monkeypatch.setattr("minvol.model._PIECE_ENTRIES", 10_000)
    model, blocks = replace(fit, cutoff=0.01), (NEW.copy() for _ in range(30))
    model.remove(NEW, 0)
    tracemalloc.start()
    count = sum(run.shape[1] for run in model.in_blocks("remove", blocks, components=0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 120_000
    assert peak < 25 * NEW.nbytes
