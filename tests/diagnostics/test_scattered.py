from collections import Counter

import numpy as np
import pytest

import minvol
from tests.diagnostics.oracles import radii_by_brute_force, sparse_codes, unit_rows


def check_witness(S, scattered):
    w = scattered.witness
    assert np.abs(w.conj() @ unit_rows(S)).sum() < np.linalg.norm(w)
    radius = np.linalg.norm(w) / np.abs(w.conj() @ unit_rows(S)).sum()
    assert scattered.radius_lower == pytest.approx(radius)


@pytest.mark.parametrize(("k", "largest_n"), [(2, 40), (3, 40), (4, 44)])
def test_status_and_bounds_agree_with_brute_force(k, largest_n):
    rng, seen = np.random.default_rng(k), Counter()
    for seed in range(45):
        law = str(rng.choice(["laplace", "uniform", "rademacher", "chi", "cauchy"]))
        S = sparse_codes(
            k, int(rng.integers(8, largest_n)), rng.uniform(0.05, 2 / (k + 1)), law, seed=seed
        )
        radius, off_axis = radii_by_brute_force(S)
        found = minvol.diagnose(S).scattered
        assert radius * (1 - 1e-8) <= found.radius_lower <= radius * (1 + 1e-12)
        assert radius * (1 - 1e-12) <= found.radius_upper <= radius * (1 + 1e-8)
        if radius > 1 + 1e-9:
            assert found.status == "refuted"
            check_witness(S, found)
        else:
            assert found.status == ("proved" if off_axis < 1 - 1e-9 else "not_refuted")
            assert found.witness is None
        seen[found.status] += 1
    assert min(seen["proved"], seen["refuted"]) >= 5


def test_a_tie_off_the_axes_is_not_a_proof():
    # (4, 3) / 5 has |w S|_1 = 1, as the axes do: the ball fits, but touches in a third place.
    S = np.array([[0.75, 0, 0.25], [0, 2 / 3, -1 / 3]])
    assert radii_by_brute_force(S) == pytest.approx((1, 1))
    found = minvol.diagnose(S, "thorough").scattered
    assert found.status == "not_refuted"
    assert found.radius_upper == pytest.approx(1)


@pytest.mark.parametrize("k", [4, 20])
def test_dense_rademacher_is_refuted(k):
    S = sparse_codes(k, 5000, 0.7, "rademacher")
    found = minvol.diagnose(S).scattered
    assert found.status == "refuted"
    assert found.radius_lower > np.sqrt(2) / (2 - 0.7) - 0.01
    check_witness(S, found)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_one_bad_pair_among_many_rows_is_found(field):
    S = sparse_codes(30, 3000, 0.2, field=field)
    shared = np.random.default_rng(0).random(3000) < 0.45
    S[17, shared] = S[4, shared] * (1j if field == "complex" else -1)
    found = minvol.diagnose(S).scattered
    assert found.status == "refuted"
    check_witness(S, found)


@pytest.mark.parametrize("field", ["real", "complex"])
def test_a_row_that_is_not_sharp_gives_a_witness(field):
    blurred = sparse_codes(12, 500, 0.3, field=field)
    blurred[3] += 1e-3 * blurred[5]
    for S in (blurred, sparse_codes(12, 100, 0.7, field=field)):
        diagnosis = minvol.diagnose(S)
        assert (diagnosis.local.status, diagnosis.scattered.status) == ("refuted", "refuted")
        check_witness(S, diagnosis.scattered)


@pytest.mark.parametrize("peak", [1e-310, 1.7e308])
def test_complex_codes_at_the_ends_of_the_range(peak):
    S = sparse_codes(2, 100, 0.3, field="complex")
    S[0, 0] = 9 + 9j
    found = minvol.diagnose((S.view(float) / 9 * peak).view(complex))
    assert found.scattered.status == "proved"
    assert found.local.margin == pytest.approx(minvol.diagnose(S).local.margin)


def test_dependent_rows_are_refuted_with_no_upper_bound():
    S = sparse_codes(3, 60, 0.3)
    S[2] = S[0] - S[1]
    found = minvol.diagnose(S).scattered
    assert (found.status, found.radius_upper) == ("refuted", None)
    assert np.abs(found.witness @ unit_rows(S)).sum() < 1e-9


@pytest.mark.parametrize(
    ("k", "field", "level"),
    [
        (4, "real", "standard"),
        (2, "complex", "standard"),
        (6, "real", "thorough"),
        (3, "complex", "thorough"),
    ],
)
def test_the_reach_of_the_proof(k, field, level):
    fit = minvol.factorize(minvol.simulate(k, 600, 0.25, field=field).X, diagnostics=level)
    assert fit.diagnostics.scattered.status == "proved"
    assert fit.diagnostics.scattered.radius_upper == pytest.approx(1, abs=2e-9)


def test_complex_bounds_agree_with_a_fine_grid():
    angle, phase = np.meshgrid(np.linspace(0, np.pi / 2, 150), np.linspace(0, 2 * np.pi, 300))
    grid = np.column_stack([np.cos(angle).ravel(), (np.sin(angle) * np.exp(1j * phase)).ravel()])
    seen = set()
    for seed in range(10):
        S = sparse_codes(2, 14, 0.4 + 0.04 * seed, field="complex", seed=seed)
        radius = 1 / np.abs(grid @ unit_rows(S)).sum(axis=1).min()
        found = minvol.diagnose(S).scattered
        assert radius <= found.radius_upper * (1 + 1e-12)
        assert found.radius_lower == pytest.approx(radius, rel=0.01)
        assert found.status == "refuted" or radius < 1 + 1e-9
        seen.add(found.status)
    assert seen == {"proved", "refuted"}


def test_beyond_the_proof_there_is_a_bound_but_no_claim():
    S = sparse_codes(6, 16, 0.2)
    assert minvol.diagnose(S).scattered.radius_upper >= radii_by_brute_force(S)[0]
    found = minvol.diagnose(sparse_codes(20, 1000, 0.3)).scattered
    assert (found.status, found.radius_lower, found.witness) == ("not_refuted", 1, None)
    assert 1 < found.radius_upper < 4
