"""Samples that are not signal are left out and named, and signal stays."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minvol import InputError, Options, factorize, recovery_error, simulate
from minvol.fit.preprocess import preprocess
from minvol.prepare.columns import ArrayColumns
from minvol.prepare.selection import Selection
from minvol.runtime.threads import open_pool
from minvol.screening.tails import tail_breaks
from tests.support import bad_samples


def screen(X, names=None, **options):
    with open_pool() as pool:
        fitted = preprocess(ArrayColumns(X), Options.parse(**options), names, pool)
    return fitted.kept.left_out, " ".join(fitted.notes)


@pytest.mark.parametrize("shape", [{"k": 6}, {"k": 4, "d": 9}, {"k": 5, "field": "complex"}])
@pytest.mark.parametrize("fault", bad_samples.FAULTS)
def test_a_tenth_of_bad_samples_is_found(fault, shape):
    X = simulate(n=2000, snr_db=30, **shape).X
    bad = fault(X, 0.1, np.random.default_rng(0))
    left_out, _ = screen(X, rank=shape["k"])
    assert np.isin(bad, left_out).mean() > 0.9
    assert len(np.setdiff1d(left_out, bad)) < 20


@pytest.mark.parametrize("snr_db", [None, 30])
@pytest.mark.parametrize("law", ["laplace", "cauchy", "exponential", "rademacher"])
@pytest.mark.parametrize(("k", "p"), [(2, 0.3), (5, 0.02), (4, 1), (12, 0.1)])
def test_clean_data_keeps_its_samples(k, p, law, snr_db):
    assert len(screen(simulate(k, 2000, p, law, snr_db=snr_db).X)[0]) < 2


def test_sources_that_barely_show_in_the_quiet_samples_stay():
    assert not len(screen(simulate(2, 3000, 0.1, field="complex", seed=7, snr_db=30).X)[0])


def test_blinks_and_broad_beats_stay_where_a_glitch_goes():
    rng, t = np.random.default_rng(0), np.arange(6000)
    S = rng.laplace(size=(6, 6000))
    S[0] += 80 * np.exp(-(((t % 700 - 350) / 15) ** 2))
    for j in range(1, 6):
        S[j] += 40 * np.exp(-(((t % 230 - 100 - j) / 4) ** 2))
    X = rng.standard_normal((6, 6)) @ S
    assert not len(screen(X)[0])
    X[:, 1234] += 5000 * rng.standard_normal(6)
    assert_array_equal(screen(X)[0], [1234])


def test_silence_steps_and_unmixed_channels_are_no_fault():
    sim = simulate(3, 3000, 0.05)
    bursts = sim.A @ np.repeat(sim.S[:, :100] + simulate(3, 100).S, 30, axis=1)
    coarse = np.round(np.cumsum(np.random.default_rng(0).standard_normal((3, 3000)), axis=1) / 3)
    noise = 0.01 * np.random.default_rng(0).standard_normal(sim.S.shape)
    for X in (bursts, coarse, sim.S, sim.S + noise, np.abs(sim.A) @ np.abs(sim.S)):
        assert len(screen(X)[0]) < 3


def test_notes_name_the_samples_and_the_channels():
    X = simulate(4, 2000, snr_db=40).X
    X[1, 300:500], X[:, 0] = 0.25, 0
    X[:, [900, 1700]] += 200 * np.random.default_rng(0).standard_normal((4, 2))
    X[3] = np.minimum(X[3], np.sort(X[3])[-12])
    left_out, notes = screen(X, "abcd", ignore=[[10, 20]])
    assert {0, *range(10, 20), *range(300, 500), 900, 1700} < set(left_out)
    for words in (
        "Every channel is zero on sample 0,",
        "Channel 'b' is stuck at one value on samples 300 to 499,",
        "Channel 'd' is saturated on samples",
    ):
        assert words in notes


def test_a_channel_that_is_mostly_stuck_is_named_and_nothing_goes():
    X = simulate(4, 1000, snr_db=40).X
    X[2, 300:] = 0.5
    left_out, notes = screen(X)
    assert not len(left_out)
    assert "Channel 2 is stuck at one value on samples 300 to 999. They are too many" in notes


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_faults_are_found_across_the_blocks_of_a_long_recording_in_any_units(scale):
    X = simulate(8, 60_000, snr_db=30).X
    X[5, 14_900:15_100] = X[5, 14_900]
    X[:, 40_001] = 1e9
    assert_array_equal(screen(X * scale)[0], [*range(14_900, 15_100), 40_001])


@pytest.mark.parametrize("fill", [-9999, 1e37, 1e300])
def test_a_fill_value_is_left_out_before_it_can_ring_through_the_filter(fill):
    X = simulate(4, 2000, snr_db=30).X
    X[2, 700] = fill
    assert_array_equal(screen(X, highpass=1, rate=100)[0], [700])


def test_a_fit_is_as_good_as_on_clean_data_and_gives_sources_for_every_sample():
    sim = simulate(4, 2000, snr_db=40)
    X = sim.X.copy()
    bad = bad_samples.glitches(X, 0.002, np.random.default_rng(0), size=300)
    fit = factorize(X, diagnostics="none")
    assert_array_equal(fit.left_out, bad)
    assert "glitches or loud noise on samples" in fit.notes[0]
    clean = recovery_error(sim.A, factorize(sim.X, diagnostics="none").A)
    assert recovery_error(sim.A, fit.A) < 2 * clean
    assert_allclose(fit.S, fit.W @ (X - fit.b[:, None]), atol=1e-12)
    assert_allclose(np.abs(fit.S).sum(axis=1), 1)


def test_a_glitch_adds_no_component_to_exact_data():
    sim = simulate(3, 500, d=6)
    sim.X[:, 77] += 100 * np.random.default_rng(0).standard_normal(6)
    fit = factorize(sim.X)
    assert recovery_error(sim.A, fit.A) < 1e-9
    assert (fit.diagnostics.verdict, fit.left_out.tolist()) == ("exact", [77])
    assert np.mean(fit.S == 0) > 0.6


@pytest.mark.parametrize("options", [{"outliers": "keep"}, {"method": "ladmm"}])
def test_only_what_is_ignored_goes_if_all_is_to_be_fitted(options):
    X = simulate(4, 500).X
    X[1, 100:200] = 3
    assert_array_equal(screen(X, ignore="5:8,7:9", **options)[0], [5, 6, 7, 8])


@pytest.mark.parametrize(
    "given", ["1:3, 7:9", "[[1, 3], [7, 9]]", [(1, 3), (7, 9)], np.array([[1, 3], [7, 9]])]
)
def test_the_forms_of_ignore(given):
    assert Options.parse(ignore=given).ignore == [(1, 3), (7, 9)]


@pytest.mark.parametrize(
    "given", ["5", "9:3", "a:b", "[[1, 2],]", [1, 2], [[-1, 4]], [[0.5, 3]], [[0, 101]], [[0, 98]]]
)
def test_a_bad_ignore_is_refused(given):
    with pytest.raises(InputError, match="ignore") as refusal:
        factorize(simulate(3, 100).X, ignore=given)
    assert refusal.value.field == "ignore"


def test_a_selection_reads_as_the_matrix_without_those_columns():
    X, left_out = np.arange(200.0).reshape(2, 100), np.r_[0, 5:60, 99]
    kept, plain = Selection(ArrayColumns(X), left_out), np.delete(X, left_out, axis=1)
    for at in (slice(None), slice(2, 7), slice(10, 500), slice(1, None, 9), np.array([0, 4, 42])):
        assert_array_equal(kept.read(at), plain[:, at])


def test_a_heavy_tail_has_no_break_and_a_second_population_has():
    rng = np.random.default_rng(0)
    assert not tail_breaks(np.abs(rng.standard_cauchy(5000)) / 3, np.ones(5000))
    values = np.abs(np.r_[rng.standard_normal(4800), 30 + 5 * rng.standard_normal(200)])
    assert 3 < tail_breaks(values, np.ones(5000))[0] < 15


def test_dropouts_to_zero_are_left_out_unless_the_sources_explain_them():
    sim = simulate(5, 3000, snr_db=40, condition_number=3)
    lost = np.random.default_rng(0).random(3000) < 0.1
    fit = factorize(sim.X * ~lost, diagnostics="none")
    np.testing.assert_array_equal(fit.left_out, np.flatnonzero(lost))
    assert recovery_error(sim.A, fit.A) < 2.5 * sim.oracle_error
    assert not len(factorize(sim.A @ sim.S, diagnostics="none").left_out)


@pytest.mark.parametrize("shape", [{"k": 12}, {"k": 5, "d": 10}])
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(
    "fault", [bad_samples.glitches_all_alike, bad_samples.spikes_in_any_channel]
)
def test_a_few_glitches_along_lines_go_whatever_the_rank(fault, shape, seed):
    X = simulate(n=2000, snr_db=30, seed=seed, **shape).X
    bad = fault(X, 0.01, np.random.default_rng(seed))
    assert np.isin(bad, screen(X)[0]).mean() > 0.9


@pytest.mark.parametrize("noise", [0, 0.02])
def test_a_rare_loud_source_and_a_burst_of_a_few_stay(noise):
    sim, rng = simulate(12, 3000), np.random.default_rng(0)
    rare, burst = sim.S.copy(), sim.S.copy()
    rare[0] = 30 * rng.laplace(size=3000) * (rng.random(3000) < 0.02)
    burst[:3, 500:700] = 20 * rng.standard_normal((3, 200))
    for S in (rare, burst):
        assert not len(screen(sim.A @ S + noise * rng.standard_normal(S.shape))[0])


def test_counts_of_zero_are_no_dropouts():
    rng = np.random.default_rng(0)
    X = rng.poisson(rng.random((8, 3)) @ (9 * np.abs(simulate(3, 2000).S)))
    assert len(screen(X)[0]) < 5


def test_a_dropout_is_left_out_however_long():
    X = simulate(k=4, n=2000, p=1, snr_db=30).X
    X[:, 300:1500] = 3
    assert_array_equal(screen(X)[0], np.arange(300, 1500))
