import numpy as np
import pytest

import minvol
from minvol.diagnostics.diagnose import local_status
from tests.diagnostics.oracles import (
    assess_as_answer,
    margins_by_linear_program,
    sparse_codes,
    unit_rows,
)

LAWS = ["laplace", "gaussian", "uniform", "rademacher", "exponential", "chi", "cauchy"]


@pytest.mark.parametrize("law", LAWS)
def test_status_and_margin_agree_with_a_linear_program(law):
    rng, seen = np.random.default_rng(LAWS.index(law)), set()
    for seed in range(14):
        k = int(rng.integers(2, 8))
        S = sparse_codes(k, int(k * rng.uniform(3, 14)), rng.uniform(0.08, 0.7), law, seed=seed)
        truth, local = margins_by_linear_program(S).min(), minvol.diagnose(S).local
        assert local.status == ("certified" if truth > 1e-7 else "refuted")
        assert local_status(S) == local.status
        assert local.margin is None or local.margin <= truth + 1e-9
        assert local.status == "refuted" or local.margin >= truth - 0.021
        seen.add(local.status)
    assert len(seen) == 2


def test_complex_status_and_margin_agree_with_a_linear_program():
    seen = set()
    for seed in range(8):
        S = sparse_codes(3, 24, 0.2 + 0.07 * seed, field="complex", seed=seed)
        at_least = margins_by_linear_program(S).min()
        at_most = 1 - (1 - at_least) * np.cos(np.pi / 32)
        local = minvol.diagnose(S, "thorough").local
        assert local.status == ("certified" if at_least > 0 else "refuted")
        assert local.margin is None or local.margin <= at_most
        assert local.status == "refuted" or local.margin >= at_least - 2e-6
        seen.add(local.status)
    assert len(seen) == 2


@pytest.mark.parametrize("law", ["laplace", "cauchy", "exponential"])
def test_the_quick_margin_of_every_component_is_a_lower_bound(law):
    S = sparse_codes(10, 200, 0.3, law)
    margins = np.array([component.margin for component in assess_as_answer(S).components])
    truth = margins_by_linear_program(S)
    assert (margins <= truth + 1e-9).all()
    assert ((margins > 0) == (truth > 0)).all()


def test_a_flat_direction_is_not_sharp():
    # Adding a little of row 1 to row 0 saves on the first sample what it costs on the second.
    assert local_status([[1.0, 0, 5], [-1, 1, 0]]) == "refuted"
    assert local_status([[1.0, 0, 5], [-1, 1.00001, 0]]) == "certified"


def test_zeros_that_do_not_span_refute():
    S = sparse_codes(4, 200, 0.3)
    S[1] = np.random.default_rng(0).standard_normal(200) * (S[0] != 0)
    diagnosis = minvol.diagnose(S)
    assert (diagnosis.local.status, diagnosis.local.margin) == ("refuted", None)
    assert diagnosis.scattered.status == "refuted"


def test_a_dense_matrix_is_refuted_but_an_inexact_solve_is_unknown():
    S = np.random.default_rng(0).laplace(size=(6, 300))
    assert minvol.diagnose(S).local.status == "refuted"
    assert assess_as_answer(S).local.status == "unknown"


def test_rounding_dust_counts_as_zero():
    sim = minvol.simulate(8, 400, 0.3)
    assert minvol.diagnose(np.linalg.solve(sim.A, sim.X)).local.status == "certified"


@pytest.mark.parametrize("field", ["real", "complex"])
def test_row_scales_do_not_matter(field):
    S = sparse_codes(6, 300, 0.3, field=field)
    scaled = S * np.geomspace(1e-300, 1e300, 6)[:, None]
    margins = [minvol.diagnose(codes).local.margin for codes in (unit_rows(S), scaled)]
    assert margins[0] == pytest.approx(margins[1], abs=1e-6)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_the_papers_grid_is_decided(field):
    statuses = {
        (n, p): local_status(sparse_codes(20, n, p, field=field))
        for n in (100, 400, 1000)
        for p in (0.1, 0.3, 0.5, 0.7, 0.9)
    }
    assert "unknown" not in statuses.values()
    assert (statuses[1000, 0.3], statuses[1000, 0.9]) == ("certified", "refuted")
