"""Limits, progress, determinism, errors, and the methods of a result."""

import inspect
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import minvol
from minvol import recovery_error, simulate
from minvol.estimator import MinVol
from tests.solver.checks import FIELDS, objective, residual, solve

NOISY = simulate(8, 3000, snr_db=20).X
X = simulate(4, 50).X


@pytest.mark.parametrize("method", ["auto", "ladmm"])
@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"max_iter": 2}, "iteration_limit"),
        ({"time_limit": 1e-9}, "time_limit"),
        ({"on_progress": lambda progress: progress.iteration >= 5}, "stopped"),
    ],
)
def test_a_solve_cut_short_says_so_and_still_factorizes(options, status, method):
    fit = solve(NOISY, method=method, diagnostics="standard", **options)
    assert fit.status == status
    assert residual(NOISY, fit) < 1e-12
    assert fit.trace.objective[-1] == pytest.approx(objective(fit.A, fit.S))


def test_progress_only_rises_and_an_exception_in_it_ends_the_solve():
    reports = []
    solve(NOISY, diagnostics="standard", on_progress=reports.append)
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert 0 < fractions[0] < fractions[-1] <= 1
    assert {"warm_start", "ladmm", "diagnostics"} <= {report.stage for report in reports}
    with pytest.raises(ZeroDivisionError):
        solve(NOISY, on_progress=lambda _: 1 / 0)


@pytest.mark.parametrize("method", ["auto", "ladmm"])
def test_any_checkpoint_resumes_to_the_same_answer(method):
    sim, checkpoints = simulate(10, 900), []
    solve(sim.X + 3, method=method, on_progress=lambda at: checkpoints.append(at.checkpoint()))
    for A in checkpoints[:: len(checkpoints) // 6]:
        assert recovery_error(sim.A, solve(sim.X + 3, method=method, init=A).A) < 1e-7


def test_a_good_init_skips_the_warm_start():
    sim = simulate()
    assert set(solve(sim.X, init=sim.A).trace.stage) == {"refine"}


@pytest.mark.parametrize("field", FIELDS)
def test_order_and_phase_depend_neither_on_the_seed_nor_on_the_threads(field):
    data = simulate(40, 5000, field=field).X
    with threadpool_limits(1):
        first = solve(data)
    with threadpool_limits(2):
        second, again = solve(data, seed=1), solve(data, seed=1)
    np.testing.assert_allclose(second.A, first.A, atol=1e-7)
    np.testing.assert_array_equal(second.S, again.S)


def test_overlapping_solves_give_blas_its_threads_back():
    with threadpool_limits(2), ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(solve, [NOISY] * 6)
        assert {lib["num_threads"] for lib in threadpool_info()} == {2}
    for other in others:
        np.testing.assert_array_equal(other.A, first.A)


def test_remove_subtracts_from_the_data_itself():
    data = simulate(3, 2000, d=6, snr_db=30).X + 2
    fit = solve(data, rank=3)
    np.testing.assert_array_equal(fit.remove(data, []), data)
    np.testing.assert_allclose(fit.remove(data, [1, 1]), data - np.outer(fit.A[:, 1], fit.S[1]))
    with pytest.raises(minvol.InputError, match="no component 3"):
        fit.remove(data, [3])
    with pytest.raises(minvol.InputError, match="transposed"):
        fit.transform(data.T)


@pytest.mark.parametrize(("field", "kind"), [("real", np.longdouble), ("complex", np.clongdouble)])
def test_long_doubles_are_solved_as_doubles(field, kind):
    data = simulate(3, 300, field=field).X
    fit = solve(data.astype(kind))
    np.testing.assert_array_equal(fit.A, solve(data).A)
    assert fit.denoise(data.astype(kind), noise=0.1).dtype == data.dtype


def test_a_result_survives_json():
    fit = solve(simulate(3, 200, field="complex").X, diagnostics="standard", channel_names="abc")
    description = json.loads(json.dumps(fit.describe(), allow_nan=False))
    assert minvol.Factorization.assemble(description, fit.arrays()).describe() == fit.describe()


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (X[:1], {}, "one channel"),
        (X.T, {}, r"transposed(?!.*rank)"),
        (X.T, {"ignore": "10:20"}, "transposed"),
        (X[:, :4], {}, "more than 4 samples"),
        (X[0], {}, "must be a matrix"),
        ([[1, 2, 3], [4, 5]], {}, "differ in length"),
        ([["a", "b", "c"]] * 2, {}, "must hold numbers"),
        (np.where(np.arange(50) == 7, np.nan, X), {}, "4 NaN .* row 0, column 7"),
        (np.where(np.arange(50) == 0, np.inf, X), {}, "4 NaN or infinite"),
        (np.ma.masked_greater(X, 1), {}, "masked"),
        (np.zeros((3, 50)), {}, "rank 0"),
        (np.outer([1, 2, 3], X[0]), {}, "rank 1"),
        (X * 1e300, {}, "units"),
        (NOISY[:4, :5], {"offset": "fit"}, "more than 5 samples"),
        (X, {"rank": 5, "method": "ladmm"}, "only 4 channels"),
        (X, {"metod": "auto"}, "Did you mean 'method'"),
        (X, {"tol": float("nan")}, "tol"),
        (X, {"init": np.eye(3)}, "init is 3 x 3"),
        (X, {"init": np.eye(4, 5)}, "Column 4 of init is 0"),
        (X, {"init": np.full((4, 4), np.nan)}, "init has 16 NaN .* Give a number"),
        (X, {"init": np.ones((4, 4))}, "independent columns"),
        (X, {"init": np.eye(4) * 1j}, "complex"),
    ],
)
def test_bad_input_is_named(data, options, words):
    with pytest.raises(minvol.InputError, match=words):
        minvol.factorize(data, **options)


@pytest.mark.parametrize(
    ("arguments", "field"), [({"n": 20}, "n"), ({"d": 1}, "d"), ({"p": 0}, "p"), ({"p": 1e-9}, "p")]
)
def test_an_impossible_simulation_names_its_argument(arguments, field):
    with pytest.raises(minvol.InputError) as caught:
        simulate(**arguments)
    assert caught.value.field == field


@parametrize_with_checks([MinVol(diagnostics="none")])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_the_estimator_takes_samples_as_rows():
    sim = simulate(5, 400)
    model = MinVol().fit(sim.X.T + 1)
    assert recovery_error(sim.A, model.mixing_) < 1e-9
    np.testing.assert_allclose(
        model.inverse_transform(model.transform(sim.X.T)), sim.X.T, atol=1e-9
    )


@pytest.mark.parametrize(
    ("function", "model"),
    [
        (minvol.factorize, minvol.Options),
        (minvol.simulate, minvol.SimulationSpec),
        (minvol.sweep, minvol.SweepSpec),
    ],
)
def test_the_keywords_are_those_of_the_model_and_each_reaches_it(function, model):
    keywords = inspect.signature(function).parameters
    others = {"X", "on_progress", "channel_names", "channel_axis", "workers", "misspelt"}
    assert set(keywords) - others == set(model.model_fields)
    assert model(**{name: keywords[name].default for name in model.model_fields}) == model()
    for name in model.model_fields:
        assert f"{name}:" in function.__doc__
        with pytest.raises(minvol.InputError) as caught:
            function(*[X] * ("X" in keywords), **{name: object()})
        assert caught.value.field.startswith(name)


def test_the_docs_list_every_option():
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    assert [name for name in minvol.Options.model_fields if f"| `{name}` |" not in page] == []
