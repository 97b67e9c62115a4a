"""Grades, suggestions, and the cases in which one test of the verdict used to be wrong."""

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import minvol
from minvol.models.gaussianity import is_gaussian
from tests.support import misfits, spectra
from tests.support.scores import truth_of


@pytest.mark.parametrize(
    ("fault", "option"),
    [("moved", "ignore"), ("bridged", "ignore"), ("rank_too_low", "rank")],
)
def test_the_first_suggestion_cures_a_misfit(fault, option):
    rng, sim = np.random.default_rng(1), minvol.simulate(5, 3000, 0.2, condition_number=4)
    X, _, options = getattr(misfits, fault)(rng, sim.A, sim.S)
    X = X if fault == "bridged" else misfits.noisy(rng, X)
    before = minvol.factorize(X, **options).diagnostics
    after = minvol.factorize(X, **options | before.suggestions[0].options).diagnostics
    assert before.verdict != "stable"
    assert list(before.suggestions[0].options) == [option]
    assert (after.verdict, after.suggestions) == ("stable", ())


def test_what_is_set_already_is_not_suggested():
    X = minvol.simulate(3, 1000, 0.3, snr_db=20, condition_number=3).X
    assert minvol.factorize(X, method="ladmm").diagnostics.suggestions[0].options == {
        "method": "auto"
    }
    found = minvol.factorize(np.random.default_rng(0).standard_normal((3, 1000))).diagnostics
    assert found.suggestions == ()
    assert "no option is likely to help" in found.summary


def test_quality_follows_the_correlation_with_the_truth():
    sim = minvol.simulate(12, 2000, 0.3, condition_number=3)
    noise = np.random.default_rng(0).standard_normal(sim.S.shape)
    S = np.vstack([sim.S[:4] + 0.02 * noise[:4], noise[4:]])
    fit = minvol.factorize(sim.A @ S)
    true = np.abs(np.corrcoef(fit.S, S)[:12, 12:]).max(axis=1)
    quality, order = np.array([c.quality for c in fit.diagnostics.components]), np.argsort(-true)
    assert quality[order[:4]].min() > 0.97
    assert quality[order[4:]].mean() == pytest.approx(true[order[4:]].mean(), abs=0.15)


@pytest.mark.parametrize("levels", [(-1, 1), (-3, -1, 1, 3)])
def test_radio_symbols_are_stable(levels):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        S = [1, 1j] @ rng.choice(levels, (3, 2, 1000))
        A, noise = ([1, 1j] @ rng.standard_normal((8, 2, n)) for n in (3, 1000))
        assert minvol.factorize(A @ S + 0.05 * noise).diagnostics.verdict == "stable"


def test_gaussian_rhythms_are_told_apart_by_their_spectra():
    rng = np.random.default_rng(0)
    bands = (butter(2, (low, low + 0.15), "bandpass", output="sos") for low in (0.05, 0.3, 0.6))
    S = np.array([sosfilt(band, rng.standard_normal(4000)) for band in bands])
    fit = minvol.factorize(rng.standard_normal((3, 3)) @ S)
    assert (fit.criterion, fit.diagnostics.verdict) == ("spectral", "stable")


def test_of_close_atoms_those_that_noise_has_turned_are_not_trusted_and_most_others_are():
    is_trusted, is_turned = np.zeros((2, 30, 2), bool)
    for seed in range(30):
        sim = minvol.simulate(
            2, 900, 0.05, "exponential", seed=seed, snr_db=25, condition_number=30
        )
        fit = minvol.factorize(sim.X)
        is_trusted[seed] = [component.identified for component in fit.diagnostics.components]
        is_turned[seed] = truth_of(fit, sim.A, sim.S)[0] > 0.2
    assert is_turned.any()
    assert not is_trusted[is_turned].any()
    assert is_trusted[~is_turned].mean() > 0.85


def test_spectra_with_no_pure_sample_are_trusted_within_their_bounds():
    rng = np.random.default_rng(0)
    A, S = spectra.bands(60, 3, rng, 0.05), spectra.shares(3, 3000, rng, largest=0.8)
    fit = minvol.factorize(spectra.with_noise(A @ S, 40, rng))
    bars = [component.error for component in fit.diagnostics.components]
    assert (fit.criterion, fit.diagnostics.verdict) == ("nonnegative", "stable")
    assert all(truth_of(fit, A, S)[0] <= bars)


def test_gaussianity_is_more_than_a_fourth_moment():
    rng = np.random.default_rng(0)
    assert is_gaussian(rng.standard_normal((50, 2000)), slack=0).all()
    assert not is_gaussian(rng.choice([-1.0, 0, 0, 0, 0, 1], (5, 2000))).any()  # its kurtosis is 3
