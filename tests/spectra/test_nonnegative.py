"""The non-negative model: what it finds, when it is chosen, and what it is given to encode."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from scipy.optimize import nnls

import minvol
from minvol.diagnostics.scattered.cone import check_cone
from minvol.models.cone import OneSided
from tests.support.spectra import bands, degrees, expression, peaks, shares, with_noise


def solve(X, **options):
    return minvol.factorize(X, **{"diagnostics": "none"} | options)


def test_the_law_is_a_density_and_its_score_is_the_slope_of_its_loss():
    y = np.linspace(-2, 25, 2701)
    law = OneSided(np.full((1, 1), 0.1), zeros=0.3)
    losses = np.array([law.score(np.full((1, 1), value)).loss for value in y])
    assert np.trapezoid(np.exp(-losses), y) == pytest.approx(1, abs=1e-4)
    scores = law.score(y[None]).score[0]
    np.testing.assert_allclose(np.gradient(losses, y)[1:], scores[1:], atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_shares_with_no_pure_sample_give_their_number_and_their_atoms(seed):
    rng = np.random.default_rng(seed)
    A, S = bands(40, 4, rng, 0.3), shares(4, 3000, rng, largest=0.75)
    fit = solve(with_noise(A @ S, 45, rng))
    assert (fit.criterion, fit.A.shape[1], fit.b.any()) == ("nonnegative", 4, False)
    assert degrees(A, fit.A) < 0.5 < 2 < degrees(A, A @ S[:, S.argmax(axis=1)])


@pytest.mark.parametrize("seed", range(3))
def test_a_chromatogram_gives_its_number_of_peaks(seed):
    rng = np.random.default_rng(seed)
    A = bands(100, 4, rng, 0.05)
    fit = solve(with_noise(A @ peaks(4, 200, rng), 40, rng))
    assert fit.A.shape[1] == 4
    assert degrees(A, fit.A) < 2.5


@pytest.mark.parametrize("seed", range(3))
def test_counts_keep_their_dark_and_bright_pixels(seed):
    rng = np.random.default_rng(seed)
    A, S = bands(24, 3, rng, 0.02), rng.exponential(200, (3, 2000)) * (rng.random((3, 2000)) < 0.5)
    S[:, [7, 700, 1400]] *= 50
    X = rng.poisson(A @ S)
    X[5, 300] = 3 * X.max()  # a cosmic ray
    fit = solve(X.astype(np.uint32))
    assert (fit.A.shape[1], list(fit.left_out)) == (3, [300])
    assert degrees(A, fit.A) < 0.5


def test_mixtures_of_a_design_are_found_by_the_zeros_of_their_atoms():
    """No sample is near a face, but some channels lack a source."""
    rng = np.random.default_rng(0)
    A = rng.permutation([(a, b, 5 - a - b) for a in range(6) for b in range(6 - a)]) / 5
    X = with_noise(A @ (0.5 + rng.gamma(2, size=(3, 1000))), 40, rng)
    assert degrees(A, solve(X, rank=3).A) < 1


def test_tissues_are_found_whether_genes_are_samples_or_channels():
    rng = np.random.default_rng(0)
    mixtures, genes = shares(3, 20, rng, 2).T, expression(3, 2000, rng)
    X = mixtures @ genes * rng.lognormal(0, 0.05, (20, 2000))
    assert degrees(mixtures, solve(X, rank=3).A) < 3
    assert degrees(genes.T, solve(X.T, rank=3).A) < 5


@pytest.mark.parametrize("distribution", ["laplace", "gaussian"])
@pytest.mark.parametrize("d", [4, 9])
def test_a_recording_on_an_offset_is_not_amounts(distribution, d):
    sim = minvol.simulate(4, 1500, 0.3, distribution, d=d, snr_db=30, condition_number=3)
    fit = solve(sim.X + np.linspace(20, 30, d)[:, None] * sim.X.std(), rank=4)
    assert fit.criterion == "likelihood"
    assert minvol.recovery_error(sim.A, fit.A) < 0.05


def test_a_wrong_rank_or_several_runs_do_not_hide_that_they_are_amounts():
    rng = np.random.default_rng(0)
    A, S = bands(30, 3, rng, 0.1), shares(3, 600, rng, 0.5)
    X = with_noise(A @ S, 35, rng)
    assert {solve(X, rank=rank).criterion for rank in (2, 5)} == {"nonnegative"}
    assert degrees(A, solve([X[:, S[0] > 0.4], X[:, S[0] <= 0.4]]).A) < 1


def test_signed_atoms_of_amounts_keep_their_signs():
    rng = np.random.default_rng(0)
    A, S = rng.random((12, 3)), rng.exponential(size=(3, 1500)) * (rng.random((3, 1500)) < 0.4)
    A[0, 0] = -0.3
    fit = solve(with_noise(A @ S, 35, rng), rank=3)
    assert fit.criterion == "likelihood"
    assert degrees(A, fit.A) < 0.5


@pytest.mark.parametrize("method", ["auto", "nonnegative"])
def test_exactly_sparse_amounts_stay_exact(method):
    rng = np.random.default_rng(0)
    A, S = rng.random((9, 5)), rng.exponential(size=(5, 600)) * (rng.random((5, 600)) < 0.5)
    fit = minvol.factorize(A @ S, method=method)
    assert fit.diagnostics.verdict == "exact"
    assert minvol.recovery_error(A, fit.A) < 1e-9


@pytest.mark.parametrize("unit", [1e-120, 1, 1e120])
def test_the_codes_are_the_closest_amounts_also_after_saving(unit):
    rng = np.random.default_rng(0)
    A = bands(30, 3, rng)
    X = unit * with_noise(A @ shares(3, 400, rng, 0.2), 25, rng)
    fit = solve(X, rank=3)
    assert degrees(A, fit.A) < 1
    assert fit.S.min() < 0 <= fit.A.min()
    saved = minvol.Model.assemble(fit.describe(), fit.arrays())
    assert np.array_equal(saved.encode(X), codes := fit.encode(X))
    assert codes.min() == 0
    closest = np.array([nnls(fit.A / unit, x / unit)[0] for x in X.T]).T
    np.testing.assert_allclose(saved.encode(X, noise=unit), closest, atol=1e-12)
    assert replace(saved, is_nonnegative=False).encode(X).min() < 0


@pytest.mark.parametrize(
    ("change", "options"),
    [(lambda X: X - X.mean(), {}), (lambda X: X + 0j, {}), (abs, {"offset": "fit"})],
)
def test_what_is_not_amounts_is_refused_by_name(change, options):
    with pytest.raises(minvol.InputError, match="nonnegative") as refusal:
        solve(change(np.random.default_rng(0).random((4, 200))), method="nonnegative", **options)
    assert refusal.value.field == "method"


def test_the_condition_needs_samples_on_every_face_and_all_around():
    rng = np.random.default_rng(0)
    A, middles = bands(30, 3, rng, 0.5), np.array([*permutations([0.52, 0.48, 0])]).T
    assert check_cone(shares(3, 2000, rng, largest=0.9), A).doubt is None
    assert check_cone(shares(3, 2000, rng, 4), A).doubt == "unreached"
    check = check_cone(np.tile(middles, 50), A)
    assert (check.doubt, check.scattered.status) == ("unscattered", "refuted")


def test_slow_noise_that_keeps_to_one_quadrant_is_not_amounts():
    rng = np.random.default_rng(2)
    X = rng.standard_normal((2, 2)) @ rng.standard_normal((2, 1000)).cumsum(axis=1)
    assert np.mean(X > 0) > 0.95
    assert solve(X).criterion != "nonnegative"


@pytest.mark.filterwarnings("error")
def test_a_dead_band_changes_no_verdict():
    rng = np.random.default_rng(0)
    A, S = 0.1 + np.eye(3), rng.exponential(200, (3, 2000)) * (rng.random((3, 2000)) < 0.5)
    X = with_noise(A @ S, 40, rng)
    whole, dead = (minvol.factorize(Y, method="nonnegative") for Y in (X, np.vstack([X, 0 * X[0]])))
    assert dead.diagnostics.verdict == whole.diagnostics.verdict == "stable"


@pytest.mark.filterwarnings("error")
def test_samples_that_are_mostly_one_point_are_refused_as_amounts():
    X = np.random.default_rng(0).random((4, 2000))
    X[:, np.arange(2000) % 10 > 0] = 3
    with pytest.raises(minvol.InputError, match="span fewer than 4 directions"):
        solve(X, method="nonnegative")
