"""Error bars, groups and misfits of whole solves, against the truth that made the data."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter, sosfilt
from scipy.stats import zscore

import minvol
from tests.support import misfits
from tests.support.scores import truth_of


@pytest.mark.parametrize(
    ("law", "p", "field", "d"),
    [
        ("laplace", 0.3, "real", None),
        ("exponential", 0.3, "real", 9),
        ("uniform", 1, "real", None),
        ("gaussian", 0.2, "complex", None),
    ],
)
def test_error_bars_cover_the_truth_and_are_not_much_wider(law, p, field, d):
    sim = minvol.simulate(6, 2000, p, law, field, d=d, snr_db=30, condition_number=3)
    fit = minvol.factorize(sim.X, rank=6)
    errors, leaks = truth_of(fit, sim.A, sim.S)
    bars, bounds = np.array([(c.error, c.leak) for c in fit.diagnostics.components]).T
    assert fit.diagnostics.verdict == "stable"
    assert min(np.sum(errors <= bars), np.sum(leaks <= bounds)) >= 5
    assert np.median(bars / errors) < 4


def test_error_bars_of_the_volume_criterion_allow_for_its_bias():
    sim = minvol.simulate(4, 3000, 0.4, "exponential", snr_db=20, condition_number=3)
    fit = minvol.factorize(sim.X, method="ladmm")
    errors, leaks = truth_of(fit, sim.A, sim.S)
    trusted = [component.identified for component in fit.diagnostics.components]
    assert all(errors <= [component.error for component in fit.diagnostics.components])
    assert any(trusted)
    assert all(leaks[trusted] < 0.2)


def test_error_bars_of_an_exact_answer_cover_its_rounding():
    sim = minvol.simulate(8, 500, 0.3)
    fit = minvol.factorize(sim.X.astype(np.float32))
    bars = np.array([component.error for component in fit.diagnostics.components])
    assert (truth_of(fit, sim.A, sim.S)[0] <= bars).all()
    assert bars.max() < 1e-4


@pytest.mark.parametrize(
    "fault",
    [
        *("echoing", "channel_late", "joined", "drifting", "moved", "cables_swapped", "bridged"),
        *("saturating", "rank_too_low", "with_a_clock"),
    ],
)
def test_a_misfit_is_named_and_nothing_wrong_is_trusted(fault):
    fault = getattr(misfits, fault)
    fit, leaks = misfits.solve(fault, 4, seed=0, n=3000)
    assert any(word in fit.diagnostics.summary for word in misfits.FAULTS[fault])
    assert all(leaks[[c.identified for c in fit.diagnostics.components]] < 0.2)


def test_bridged_electrodes_are_no_source():
    X = np.random.default_rng(0).standard_normal((5, 5)) @ np.random.default_rng(1).normal(
        size=(5, 600)
    )
    X[:2, 200:500] = X[:2, 200:500].mean(axis=0)
    found = minvol.factorize(X).diagnostics
    assert found.verdict == "unidentified"
    assert "channels 0 and 1" in found.summary


def test_sources_that_share_their_beats_are_trusted_together():
    rng = np.random.default_rng(0)
    beats = (rng.random((3, 4000)) < 0.02) * rng.laplace(size=(3, 4000))
    S = np.array([lfilter(rng.standard_normal(8), 1, beats[j]) for j in (0, 0, 1, 1, 2)])
    A = minvol.simulate(5, 100, condition_number=3).A
    fit = minvol.factorize(A @ S + 0.002 * rng.standard_normal(S.shape))
    owners = np.array([0, 0, 1, 1, 2])[(np.abs(fit.W @ A) * S.std(axis=1)).argmax(axis=1)]
    found = fit.diagnostics
    assert sorted(owners[list(group)].tolist() for group in found.groups) == [[0, 0], [1, 1]]
    assert [c.evidence for c in found.components] == [
        "stable" if owner == 2 else "grouped" for owner in owners
    ]
    assert found.verdict == "partial"
    assert "together" in found.summary


def test_a_faint_trace_in_a_weak_source_does_not_cost_a_loud_one_its_verdict():
    rng = np.random.default_rng(0)
    S = rng.standard_normal((5, 8000))
    S[0] = 10 * lfilter(np.hanning(9), 1, (rng.random(8000) < 0.01) * rng.laplace(size=8000))
    S[0] += 0.1 * rng.standard_normal(8000)
    S[1] += 0.35 * np.gradient(S[0]) / np.gradient(S[0]).std()
    found = minvol.factorize(minvol.simulate(5, 100, condition_number=2).A @ S).diagnostics
    assert found.components[0].identified


def test_noise_that_is_not_white_is_no_echo():
    rng = np.random.default_rng(0)

    def band(low, high):
        sections = butter(4, (low, high), "bandpass", fs=128, output="sos")
        return zscore(sosfilt(sections, rng.standard_normal(15_000)))

    bands = (2, 5), (8, 12), (15, 25), (30, 50)
    S = np.array([band(*edges) * np.exp(0.8 * band(0.2, 1.5)) for edges in bands])
    A = minvol.simulate(4, 100, condition_number=4).A
    found = minvol.factorize(A @ S + 0.3 * np.array([band(1, 20) for _ in A])).diagnostics
    assert "echo" not in found.summary
    assert found.verdict != "unidentified"


def test_noise_that_the_fit_cannot_measure_still_counts_against_it():
    leaks, components = [], []
    for seed in range(4):
        sim = minvol.simulate(
            4, 3319, 0.53, "rademacher", "real", seed, snr_db=10, condition_number=10
        )
        fit = minvol.factorize(sim.X)
        leaks += list(truth_of(fit, sim.A, sim.S)[1])
        components += fit.diagnostics.components
    assert max(leaks) > 0.2
    assert all(leak < 0.2 or not c.identified for c, leak in zip(components, leaks, strict=True))


def test_two_sources_that_noise_leaves_in_one_direction_are_not_trusted_as_one():
    sim = minvol.simulate(2, 3000, 0.3, snr_db=20)
    noise = sim.X - sim.A @ sim.S
    found = minvol.factorize(np.array([[1, 1], [1, 1.03]]) @ sim.S + noise).diagnostics
    assert found.verdict == "unidentified"


def test_mains_hum_costs_the_other_sources_nothing():
    sim = minvol.simulate(5, 3000, 0.2, condition_number=3)
    S = np.vstack([sim.S[:4], 3 * np.sin(2 * np.pi * 50 / 256 * np.arange(3000))])
    noise = 0.005 * np.random.default_rng(0).standard_normal(S.shape)
    assert minvol.factorize(sim.A @ S + noise).diagnostics.verdict == "stable"


def test_diagnostics_stored_by_the_first_release_load():
    stored = minvol.factorize(minvol.simulate(3, 100).X).diagnostics.model_dump(mode="json")
    del stored["groups"]
    for component in stored["components"]:
        del component["error"], component["leak"], component["reason"]
    found = minvol.Diagnostics.model_validate(stored)
    assert (found.groups, found.components[0].error, found.verdict) == ((), None, "exact")


@pytest.mark.parametrize(("rank", "words"), [(8, "too low"), (9, "Stable"), (11, "too high")])
def test_more_atoms_than_channels_are_judged_and_counted(rank, words):
    sim = minvol.simulate(9, 2000, 0.12, d=6, snr_db=30)
    fit = minvol.factorize(sim.X, rank=rank)
    found, true = (A / np.linalg.norm(A, axis=0) for A in (fit.A, sim.A))
    errors = np.sqrt(np.abs(2 - 2 * np.abs(found.T @ true).max(axis=1)))
    assert words in fit.diagnostics.summary
    assert errors[[c.identified for c in fit.diagnostics.components]].max() < 0.15


@pytest.mark.parametrize(("lag", "words"), [(0, "Stable"), (2, "delay")])
def test_three_tunes_in_two_channels_are_stable_unless_they_are_delayed(lag, words):
    rng, times = np.random.default_rng(0), np.arange(8192).reshape(16, -1)
    pitches, levels = rng.uniform(0.1, 2.5, (3, 6, 16, 1)), rng.exponential(size=(3, 6, 16, 1))
    S = (levels * np.sin(pitches * times) * np.hanning(512)).sum(axis=1).reshape(3, -1)
    later = np.array([np.roll(S[j], lag * (j - 1)) for j in range(3)])
    angles = np.radians([20, 75, 130])
    X = np.array([np.cos(angles) @ S, np.sin(angles) @ later])
    summary = minvol.factorize(X, rank=3, domain="time-frequency").diagnostics.summary
    assert words in summary
    assert "rank" not in summary or lag
