"""Each stage by itself, and the driver that runs them."""

from dataclasses import replace

import numpy as np
import pytest

from minvol import Options, recovery_error, simulate
from minvol.exact.conditions import is_plainly_noisy, is_worth_a_search
from minvol.exact.descent import Descend
from minvol.exact.driver import When, run
from minvol.exact.ladmm import Ladmm
from minvol.exact.offset import ChooseOffset, OnRival, SmallOffset
from minvol.exact.plans import LADMM
from minvol.exact.problem import Problem
from minvol.exact.rotation import Rotate
from minvol.exact.search import Search
from minvol.exact.snap import Snap
from minvol.exact.solve import refit
from minvol.exact.start import Start, first_iterate
from minvol.kernels.linalg import single
from minvol.models.densities import SmoothedL1
from minvol.prepare.columns import ArrayColumns
from minvol.progress import ProgressScope
from minvol.runtime.context import Context
from minvol.runtime.threads import open_pool
from tests.solver.checks import FIELDS, normal

both_fields = pytest.mark.parametrize("field", FIELDS)


def apply(X, *stages, on_progress=None, **options):
    """The iterate after these stages. None of them may write to the one that it is given."""
    settings = Options(**options)
    with open_pool() as pool:
        context = Context(settings, pool, np.random.default_rng(0), on_progress)
        problem = Problem.of(ArrayColumns(X), settings, pool)
        iterate = first_iterate(problem)
        for stage in stages:
            iterate.W.flags.writeable = iterate.tolerances.flags.writeable = False
            iterate = run((stage,), problem, iterate, context)
        return iterate


def error(sim, iterate):
    return recovery_error(sim.A, iterate.as_model().A)


def near(sim, distance=0.02):
    k, field = len(sim.S), "complex" if np.iscomplexobj(sim.A) else "real"
    return sim.A @ (np.eye(k) + distance * normal(np.random.default_rng(0), (k, k), field))


@both_fields
def test_rotate_comes_near_the_truth_from_nothing(field):
    sim = simulate(6, 3000, field=field, condition_number=2)
    assert error(sim, apply(sim.X)) > 1
    assert error(sim, apply(sim.X, Rotate())) < 0.25


@both_fields
def test_descend_ends_where_the_smoothed_loss_is_stationary(field):
    sim = simulate(5, 1000, field=field, snr_db=20)
    iterate = apply(sim.X, Descend(widths=(0.3,), settled=0), init=near(sim, 0.2))
    Y = iterate.as_model().transform(sim.X)
    moments = (Y / np.sqrt(np.abs(Y) ** 2 + 0.09)) @ Y.conj().T / 1000
    np.testing.assert_allclose(moments, np.eye(5), atol=3e-3)


@both_fields
def test_snap_makes_sparse_sources_exact_and_leaves_a_dense_one(field):
    sim = simulate(6, 1000, field=field)
    sim.S[5] = normal(np.random.default_rng(0), (1000,), field)
    X = sim.A @ sim.S
    iterate = apply(X, Snap(threshold=0.5), init=near(sim))
    assert iterate.exact.tolist() == [True] * 5 + [False]
    Y = iterate.as_model().transform(X)[:5]
    np.testing.assert_array_equal(np.abs(Y) < 1e-10, sim.S[:5] == 0)


def test_snap_does_not_take_a_mixture_of_two_sources_for_exact_beside_rough_rows():
    for seed in range(20):
        sim = simulate(5, 1200, 0.6, distribution="chi", condition_number=2, seed=seed)
        iterate = apply(sim.X, Rotate(), Snap(threshold=0.5))
        leaks = np.sort(np.abs(iterate.as_model().W[iterate.exact] @ sim.A))
        assert np.all(leaks[:, -2] < 1e-6 * leaks[:, -1])


@pytest.mark.parametrize(
    ("law", "p", "expected"),
    [("gaussian", 1, False), ("gaussian", 0.85, True), ("uniform", 0.6, True)],
)
def test_only_gaussian_data_is_not_worth_a_search(law, p, expected):
    sim = simulate(10, 5000, p, distribution=law)
    note = When(is_worth_a_search, (lambda _, iterate, __: replace(iterate, notes=("worth",)),))
    assert bool(apply(sim.X, Rotate(), note).notes) == expected


def test_search_finds_zeros_that_the_descent_does_not():
    sim = simulate(8, 200, p=0.8)
    start = Rotate(), Descend(widths=(0.3, 0.03), settled=1e-5), Snap()
    assert error(sim, apply(sim.X, *start)) > 0.1
    assert error(sim, apply(sim.X, *start, Search())) < 1e-9


@both_fields
def test_ladmm_converges_from_nearby_and_marks_the_zeros(field):
    sim = simulate(6, 600, field=field)
    iterate = apply(sim.X, Ladmm(), init=near(sim))
    assert error(sim, iterate) < 1e-7
    assert (iterate.converged, iterate.is_exact, iterate.criterion) == (True, True, "volume")


@pytest.mark.parametrize(
    ("k", "n", "p", "seed"),
    [(4, 40, 0.28, 2543), (5, 34, 0.34, 9126), (6, 35, 0.20858555, 1899495525)],
)
def test_ladmm_leaves_a_local_minimum_for_a_sharp_optimum(k, n, p, seed):
    sim = simulate(k, n, p, seed=seed)
    assert error(sim, apply(sim.X, *LADMM[:-1], Ladmm(), method="ladmm")) > 1e-4
    assert error(sim, apply(sim.X, *LADMM, method="ladmm")) < 1e-7


def test_start_keeps_an_init_only_if_it_beats_the_fresh_plan():
    sim, start = simulate(6, 1000), Start(fresh=(Rotate(),))
    kept, beaten = (apply(sim.X, start, init=A) for A in (sim.A, np.eye(6)))
    assert (kept.resumed, beaten.resumed) == (True, False)
    assert error(sim, kept) < 1e-12 < error(sim, beaten) < 0.5


def test_a_rival_takes_over_with_more_exact_rows():
    sim = simulate(6, 1000)
    iterate = apply(sim.X + 1, OnRival((Rotate(), Snap(0.5))))
    assert iterate.is_exact
    np.testing.assert_allclose(iterate.as_model().b, 1)


def test_an_offset_too_small_to_show_in_the_mean_is_found():
    sim = simulate(6, 1000)
    assert not apply(sim.X + 1e-4, Snap(), init=sim.A).exact_rows
    iterate = apply(sim.X + 1e-4, SmallOffset(Snap()), init=sim.A)
    np.testing.assert_allclose(iterate.as_model().b, 1e-4)


@pytest.mark.parametrize("offset", [0, 1])
def test_one_sided_sources_in_noise_do_not_pass_for_an_offset(offset):
    sim = simulate(5, 3000, distribution="exponential", snr_db=30, condition_number=2)
    fit_rival = OnRival((Rotate(), Descend(widths=(0.3, 0.03), settled=1e-5)))
    iterate = apply(sim.X + offset, fit_rival, ChooseOffset())
    np.testing.assert_allclose(iterate.as_model().b, offset, atol=0.03)
    assert error(sim, iterate) < 0.05


@pytest.mark.parametrize(("p", "expected"), [(0.2, ("noisy",)), (1, ())])
def test_when_asks_its_condition(p, expected):
    sim = simulate(5, 1000, p, snr_db=40, condition_number=2)
    note = When(is_plainly_noisy, (lambda _, iterate, __: replace(iterate, notes=("noisy",)),))
    assert apply(sim.X, note, init=sim.A).notes == expected


def test_the_driver_undoes_a_stage_that_breaks_down_and_goes_on():
    def not_finite(problem, iterate, context):
        return replace(iterate, W=iterate.W * np.nan)

    def singular(problem, iterate, context):
        return replace(iterate, W=np.linalg.inv(0 * iterate.W))

    sim = simulate(4, 500)
    assert error(sim, apply(sim.X, not_finite, singular, Snap(), init=near(sim))) < 1e-9


def test_the_driver_runs_no_stage_once_the_answer_is_exact_or_the_solve_is_halted():
    sim = simulate(4, 500)
    assert apply(sim.X, Snap(), pytest.fail, init=sim.A).is_exact
    assert not apply(sim.X, Rotate(), pytest.fail, on_progress=lambda _: True).is_exact


@both_fields
def test_the_smoothed_loss_agrees_with_its_score_and_curvature(field):
    Y, h, density = normal(np.random.default_rng(0), (50, 1), field), 1e-2, SmoothedL1(0.5)
    directions = [1, 1j] if field == "complex" else [1]
    here = density.score(single(Y))
    slope = bend = 0
    for u in directions:
        ahead, behind = (single(Y + step) for step in (h * u, -h * u))
        rise = [density.score(ahead[[j]]).loss - density.score(behind[[j]]).loss for j in range(50)]
        slope = slope + u * np.array(rise) / (2 * h)
        change = density.score(ahead).score - density.score(behind).score
        bend = bend + (change / (2 * h * u)).real / len(directions)
    np.testing.assert_allclose(here.score[:, 0], slope, atol=1e-3)
    np.testing.assert_allclose(here.curvature(), bend, atol=1e-3)
    np.testing.assert_allclose(density.contrast(single(Y))[1], bend[:, 0], atol=1e-3)


def test_refit_reaches_the_zeros_and_reports_its_progress():
    sim, shares = simulate(5, 800), []
    W = refit(sim.X, np.random.default_rng(0), ProgressScope(shares.append), zero_below=1e-13)
    assert recovery_error(sim.A, np.linalg.inv(W)) < 1e-9
    assert 0 < shares[0] < shares[-1] < 1
