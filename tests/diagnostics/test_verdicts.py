"""Verdicts of whole solves, against the truth that made the data."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import butter, sosfilt

import minvol
from minvol.diagnostics.stable.dependence import Dependence
from tests.diagnostics.oracles import assess_as_answer
from tests.support.scores import truth_of

RECORDINGS = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize("k", [2, 3, 20])
def test_a_right_answer_is_exact(k, field):
    sim = minvol.simulate(k, 50 * k, 0.3, field=field)
    fit = minvol.factorize(sim.X)
    assert minvol.recovery_error(sim.A, fit.A) < 1e-9
    assert (fit.diagnostics.verdict, fit.diagnostics.local.status) == ("exact", "certified")
    assert all(component.identified for component in fit.diagnostics.components)


def test_float32_is_exact_and_says_how_accurate():
    sim = minvol.simulate(20, 1000, 0.3)
    fit = minvol.factorize(sim.X.astype(np.float32))
    assert fit.diagnostics.verdict == "exact"
    stated = float(fit.diagnostics.summary.split()[-1].rstrip("."))
    assert stated / 5 < minvol.recovery_error(sim.A, fit.A) < stated * 5


def test_only_right_answers_are_exact_at_the_edge_of_recovery():
    outcomes = set()
    for seed in range(24):
        law = ["laplace", "rademacher", "exponential"][seed % 3]
        sim = minvol.simulate(5, 40, 0.35 + 0.01 * seed, law, seed=seed)
        fit = minvol.factorize(sim.X, method="ladmm")
        is_right = minvol.recovery_error(sim.A, fit.A) < 1e-5
        assert is_right or fit.diagnostics.verdict != "exact"
        outcomes.add((is_right, fit.diagnostics.verdict == "exact"))
    assert outcomes >= {(True, True), (False, False)}


NOISES = {
    "plain": lambda rng, G: G,
    "complex": lambda rng, G: G + 1j * rng.standard_normal(G.shape),
    "real, in a complex basis": lambda rng, G: G * np.exp(1j * np.arange(len(G)))[:, None],
    "repeated": lambda rng, G: np.tile(G[:, :200], 5),
    "proportional": lambda rng, G: np.tile(G[:, :200], 5) * rng.laplace(size=1000),
    "zero samples": lambda rng, G: G * (rng.random(1000) < 0.5),
    "low-passed": lambda rng, G: sosfilt(butter(4, 0.02, output="sos"), G),
    "drifting": lambda rng, G: G.cumsum(axis=1),
    "heavy-tailed": lambda rng, G: G / np.sqrt(rng.chisquare(2, 1000)),
}


@pytest.mark.parametrize("noise", NOISES)
def test_noise_is_unidentified(noise):
    for k in (2, 5):
        rng = np.random.default_rng(k)
        X = rng.standard_normal((k, k)) @ NOISES[noise](rng, rng.standard_normal((k, 1000)))
        diagnostics = minvol.factorize(X).diagnostics
        assert diagnostics.verdict == "unidentified"
        assert not any(component.identified for component in diagnostics.components)


@pytest.mark.parametrize(("snr_db", "field"), [(20, "real"), (60, "real"), (30, "complex")])
def test_noisy_sparse_sources_are_stable(snr_db, field):
    sim = minvol.simulate(8, 2000, 0.3, field=field, snr_db=snr_db, condition_number=2)
    diagnostics = minvol.factorize(sim.X).diagnostics
    assert diagnostics.verdict == "stable"
    assert max(component.leak for component in diagnostics.components) < 0.1


@pytest.mark.parametrize("snr_db", [30, 60, 90])
def test_two_sources_with_little_noise_are_stable(snr_db):
    sim = minvol.simulate(2, 8000, 0.3, snr_db=snr_db, condition_number=2)
    assert minvol.factorize(sim.X.astype(np.float32)).diagnostics.verdict == "stable"


def test_one_huge_sample_among_few_leaves_finite_figures():
    S = np.random.default_rng(124).standard_normal((9, 40))
    S[:, 0] *= 1e9
    found = assess_as_answer(S)
    assert found.verdict == "unidentified"
    json.dumps(found.model_dump(mode="json"), allow_nan=False)


@pytest.mark.filterwarnings("error")
def test_a_constant_source_overflows_nothing():
    Y = np.vstack([np.random.default_rng(0).laplace(size=(2, 2000)), np.ones(2000)])
    for shares in Dependence.of(Y, np.zeros((3, 3))).through_a_filter():
        assert np.all(shares[~np.eye(3, dtype=bool)] < 0.01)


def test_rare_spikes_in_noise_are_stable():
    sim = minvol.simulate(3, 5000, 0.01, snr_db=20, condition_number=2)
    assert minvol.factorize(sim.X).diagnostics.verdict == "stable"


@pytest.mark.parametrize("k", [3, 4, 8])
def test_sparse_discrete_sources_are_stable(k):
    sim = minvol.simulate(k, 2000, 0.3, "rademacher", seed=3)
    fit = minvol.factorize(sim.X)
    assert minvol.recovery_error(sim.A, fit.A) < 1e-9
    assert fit.diagnostics.verdict == "stable"


@pytest.mark.parametrize("p", [0.7, 0.9, 1])
def test_mixtures_of_dense_discrete_sources_are_not_stable(p):
    S = minvol.simulate(4, 2000, p, "rademacher").S
    mixtures = np.vstack([S[::2] + S[1::2], S[::2] - S[1::2]])
    assert assess_as_answer(mixtures).verdict == "unidentified"


def test_zeros_that_were_in_the_channels_come_with_a_warning():
    sim = minvol.simulate(4, 1000, 0.3)
    clipped = np.maximum(sim.A @ np.random.default_rng(0).standard_normal((4, 1000)), 0)
    assert "missing or clipped" in minvol.factorize(clipped).diagnostics.summary
    assert "missing or clipped" not in minvol.factorize(sim.X).diagnostics.summary


@pytest.mark.parametrize("noise", [0, 0.03])
@pytest.mark.parametrize("gaussians", [1, 4])
def test_only_the_sparse_sources_are_identified(gaussians, noise):
    rng, sim = np.random.default_rng(0), minvol.simulate(6 + gaussians, 3000, 0.3)
    S = np.vstack([sim.S[:6], rng.standard_normal((gaussians, 3000))])
    fit = minvol.factorize(sim.A @ (S + noise * rng.standard_normal(S.shape)))
    identified = [component.identified for component in fit.diagnostics.components]
    leading = (np.abs(fit.W @ sim.A) * S.std(axis=1)).argmax(axis=1)
    assert fit.diagnostics.verdict == "partial"
    assert sorted(leading[identified]) == list(range(6))


def test_sources_that_share_an_envelope_are_not_told_apart():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        S = minvol.simulate(5, 3000, 0.3, seed=seed).S
        S[3:] = rng.standard_normal((2, 3000)) * rng.exponential(size=3000)
        diagnostics = assess_as_answer(S + 0.02 * rng.standard_normal(S.shape))
        assert [c.identified for c in diagnostics.components] == [True] * 3 + [False] * 2


def test_a_row_that_fresh_solves_do_not_find_is_not_stable():
    S = minvol.simulate(4, 3000, 0.2).S + 0.01 * np.random.default_rng(0).laplace(size=(4, 3000))
    S[0] += 0.7 * S[1]
    identified = [component.identified for component in assess_as_answer(S).components]
    assert (identified[0], identified[2:]) == (False, [True, True])


def test_zeros_that_a_failed_search_has_lined_up_are_not_trusted():
    sim = minvol.simulate(
        32, 951, 0.32, "rademacher", seed=1949525318, snr_db=20, condition_number=10
    )
    fit = minvol.factorize(sim.X, rank=32)
    is_trusted = [c.identified for c in fit.diagnostics.components]
    assert np.all(truth_of(fit, sim.A, sim.S)[1][is_trusted] < 0.2)


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the speech recordings are not here")
def test_a_speech_mixture_is_stable():
    clips = [np.load(path).ravel() for path in sorted(RECORDINGS.glob("speech_*.npy"))]
    S = np.array([clip[:44_800] for clip in clips if len(clip) >= 44_800])
    X = np.random.default_rng(0).standard_normal((5, 5)) @ S
    assert minvol.factorize(X).diagnostics.verdict in {"stable", "exact"}


@pytest.mark.parametrize("scale", [1e-150, 1, 1e150])
def test_the_plain_figures(scale):
    fit = minvol.factorize(scale * minvol.simulate(6, 500, 0.3, d=9).X)
    found, A = fit.diagnostics, fit.A / scale
    atoms = A / np.linalg.norm(A, axis=0)
    energies = ((A / (A @ fit.S).std(axis=1)[:, None]) ** 2).sum(axis=0) * (fit.S**2).sum(axis=1)
    assert found.rank == 6
    assert found.condition_number == pytest.approx(np.linalg.cond(atoms))
    assert found.coherence == pytest.approx(np.abs(atoms.T @ atoms - np.eye(6)).max())
    assert found.samples_per_k_log_k == pytest.approx(500 / (6 * np.log(6)))
    assert [c.energy_share for c in found.components] == pytest.approx(energies / energies.sum())
    assert [c.density for c in found.components] == pytest.approx((fit.S != 0).mean(axis=1))
    json.dumps(found.model_dump(mode="json"), allow_nan=False)


def test_shares_and_order_do_not_depend_on_the_units():
    X = minvol.simulate(5, 400, 0.3).X
    plain, mixed = (minvol.factorize(u * X) for u in (1, np.geomspace(1e-13, 1e3, 5)[:, None]))
    assert np.abs(mixed.S) == pytest.approx(np.abs(plain.S), abs=1e-9)
    shares = [[c.energy_share for c in fit.diagnostics.components] for fit in (plain, mixed)]
    assert shares[1] == pytest.approx(shares[0])


def test_thorough_measures_stability_even_when_exact():
    X = minvol.simulate(10, 1000, 0.3).X
    assert minvol.factorize(X).diagnostics.components[0].stability is None
    found = minvol.factorize(X, diagnostics="thorough").diagnostics
    assert found.verdict == "exact"
    assert min(component.stability for component in found.components) > 0.99


def test_an_answer_that_fits_the_chance_of_few_samples_is_not_trusted():
    sim = minvol.simulate(32, 137, 0.74, d=35, seed=728809858)
    assert not any(c.identified for c in minvol.factorize(sim.X).diagnostics.components)


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recording is not here")
def test_the_foetus_is_trusted_with_no_option():
    fit = minvol.factorize(np.loadtxt(RECORDINGS / "foetal_ecg_daisy.dat").T[1:], rate=250)
    power = np.diff(fit.S) ** 2
    j = np.argmax([np.corrcoef(row[:-112], row[112:])[0, 1] for row in power])  # 134 beats a minute
    assert fit.diagnostics.components[j].evidence in ("stable", "grouped")


@pytest.mark.parametrize("snr_db", [30, 40, 60])
def test_sources_that_share_a_few_directions_above_the_noise_are_seldom_trusted(snr_db):
    sims = [minvol.simulate(6, 2000, snr_db=snr_db, condition_number=1e8, seed=i) for i in range(4)]
    assert sum(minvol.factorize(sim.X).diagnostics.verdict == "unidentified" for sim in sims) >= 3


def test_a_hundred_samples_are_tested_for_a_misfit():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        A, S = rng.standard_normal((5, 2)), 1.0 * (rng.random((2, 100)) < 0.76)
        fit = minvol.factorize(A @ S + 0.003 * rng.standard_normal((5, 100)))
        assert fit.diagnostics.verdict != "stable" or minvol.recovery_error(A, fit.A) < 0.05
