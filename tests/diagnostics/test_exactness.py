"""Answers that a solver could return, most of them wrong, judged without trusting the solver."""

from itertools import combinations

import numpy as np
import pytest
from scipy.signal import resample

from tests.diagnostics.oracles import assess_as_answer, sparse_codes


def through(X, samples):
    """The answer whose row j is zero on `samples[j]`, and on whatever they span."""
    S = np.array([np.linalg.svd(X[:, chosen])[0][:, -1].conj() for chosen in samples]) @ X
    return np.where(np.abs(S) < 1e-11 * np.abs(S).mean(), 0, S)


def exact_rows(diagnostics):
    return [j for j, row in enumerate(diagnostics.components) if row.evidence == "exact"]


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize(
    ("k", "n", "p"), [(2, 30, 0.4), (3, 40, 0.7), (20, 200, 0.8), (30, 600, 0.02)]
)
def test_the_truth_is_exact(k, n, p, field):
    assert assess_as_answer(sparse_codes(k, n, p, field=field)).verdict == "exact"


def test_a_rare_source_among_many_samples_is_exact():
    S = sparse_codes(3, 200_000, 0.4)
    S[2, 12:] = 0
    S[2, :12] = np.random.default_rng(0).standard_normal(12)
    assert assess_as_answer(S).verdict == "exact"


def test_a_wrong_row_with_many_zeros_is_not_exact():
    S = sparse_codes(6, 400, 0.3)
    both = np.flatnonzero((S[0] != 0) & (S[1] != 0))[0]
    S[0] -= S[0, both] / S[1, both] * S[1]
    S[0, both] = 0
    assert np.count_nonzero(S[0] == 0) > 150
    assert exact_rows(assess_as_answer(S)) == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("k", [2, 3, 8])
@pytest.mark.parametrize("copies", ["repeated", "negated", "proportional", "a few proportional"])
def test_copies_of_noise_pin_nothing(k, copies):
    rng = np.random.default_rng(k)
    G = rng.standard_normal((k, 120))
    more = {
        "repeated": [G, G, G],
        "negated": [-G],
        "proportional": [G * rng.uniform(1, 9, 120) for _ in range(5)],
        "a few proportional": [3 * G[:, : k * (k - 1)]],
    }[copies]
    X = np.hstack([G, *more, np.zeros((k, 50))])
    S = through(X, np.arange(k * (k - 1)).reshape(k, k - 1))
    assert np.count_nonzero(S == 0, axis=1).min() >= 50 + 2 * (k - 1)
    assert assess_as_answer(S).verdict == "unidentified"


@pytest.mark.parametrize("k", [2, 5])
def test_copies_do_not_spoil_the_truth(k):
    S = sparse_codes(k, 150, 0.3)
    assert assess_as_answer(np.hstack([S, S, 2.5 * S, 0 * S])).verdict == "exact"


def test_filled_gaps_in_noise_pin_nothing():
    X = np.random.default_rng(0).standard_normal((3, 900))
    for start in (100, 400, 700):
        X[:, start : start + 20] = np.linspace(X[:, start], X[:, start + 19], 20).T
    S = through(X, [[100, 119], [400, 419], [700, 719]])
    assert np.count_nonzero(S == 0, axis=1).min() == 20
    assert exact_rows(assess_as_answer(S)) == []


def test_dependent_neighbours_in_noise_pin_nothing():
    rng = np.random.default_rng(0)
    knots, weights = rng.standard_normal((5, 60)), rng.uniform(size=(59, 6))
    X = (knots[:, :-1, None] * weights + knots[:, 1:, None] * (1 - weights)).reshape(5, -1)
    S = through(X, [[60 * j, 60 * j + 1, 60 * j + 24, 60 * j + 25] for j in range(5)])
    assert np.count_nonzero(S == 0, axis=1).min() == 12
    assert exact_rows(assess_as_answer(S)) == []


def test_oversampled_noise_pins_nothing():
    X = resample(np.random.default_rng(0).standard_normal((12, 60)), 3000, axis=1)
    S = through(X, [np.arange(200 * j, 200 * j + 40) for j in range(12)])
    assert np.count_nonzero(S == 0, axis=1).min() > 20
    assert exact_rows(assess_as_answer(S)) == []


def test_an_oversampled_truth_is_still_identified():
    S = sparse_codes(5, 200, 0.3)
    times = np.sort(np.random.default_rng(0).uniform(0, 199, 1500))
    stretched = np.array([np.interp(times, np.arange(200), row) for row in S])
    assert assess_as_answer(stretched).verdict in {"exact", "stable"}


@pytest.mark.parametrize("gains", [False, True])
@pytest.mark.parametrize("k", [2, 4, 12])
def test_mixtures_of_discrete_rows_are_not_exact(k, gains):
    S = sparse_codes(k, 600, 0.8, "rademacher")
    if gains:  # which hide the repeated values, but not the repeated ratios
        S *= np.random.default_rng(0).uniform(1, 2, 600)
    diagnostics = assess_as_answer(np.vstack([S[::2] + S[1::2], S[::2] - S[1::2]]))
    assert exact_rows(diagnostics) == []


@pytest.mark.parametrize("counts", [(25, 6, 5), (30, 14, 2)])
def test_an_axis_is_no_evidence_where_another_direction_is_common(counts):
    # Two on/off sources with a gain, in the basis of "both on" and "the first alone".
    directions = np.repeat([[1, 0, 1], [0, 1, -1]], counts, axis=1)
    S = directions * np.random.default_rng(0).uniform(0.5, 2, sum(counts))
    assert exact_rows(assess_as_answer(S)) == []


@pytest.mark.parametrize("seed", range(4))
def test_chance_planes_among_discrete_samples_are_not_exact(seed):
    rng = np.random.default_rng(seed)
    X = rng.choice([-5, -4, -3, -2, -1, 1, 2, 3, 4, 5], (4, 24)) * rng.uniform(1, 2, 24)
    fours = np.array(list(combinations(range(24), 4)))
    planes = fours[np.abs(np.linalg.det(X.T[fours])) < 1e-9]
    S = through(X, planes[rng.choice(len(planes), 4, replace=False)])
    assert np.count_nonzero(S == 0, axis=1).min() >= 4
    assert exact_rows(assess_as_answer(S)) == []
    S[3] = X[3]
    assert exact_rows(assess_as_answer(S)) == []


def test_one_discrete_source_among_continuous_ones_has_no_rival():
    S = sparse_codes(4, 400, 0.3)
    S[0] = np.sign(S[0])
    assert assess_as_answer(S).verdict == "exact"


def test_rare_coincidences_of_fine_integers_are_no_rival():
    assert assess_as_answer(np.round(3000 * sparse_codes(5, 3000, 0.3))).verdict == "exact"


@pytest.mark.parametrize("k", [2, 3, 10])
@pytest.mark.parametrize("step", [0.5, 0.1, 0.01])
def test_the_zeros_of_quantised_noise_are_coincidences(k, step):
    X = np.round(np.random.default_rng(k).standard_normal((k, 20_000)) / step)
    assert assess_as_answer(X).verdict == "unidentified"


@pytest.mark.parametrize("k", [2, 5])
def test_small_entries_of_noise_are_not_zeros(k):
    X = np.random.default_rng(k).standard_normal((k, 20_000))
    X[np.abs(X) < 8e-4] = 0
    assert assess_as_answer(X, precision=1e-3).verdict == "unidentified"


@pytest.mark.parametrize("k", [2, 3, 6])
def test_more_sources_than_channels_have_rivals(k):
    S = sparse_codes(k + 1, 1000, 0.2)
    atom = np.random.default_rng(0).standard_normal((k, 1))
    assert exact_rows(assess_as_answer(S[:k] + atom * S[k])) == []


def test_a_row_that_cancels_a_missed_offset_is_not_exact():
    S = sparse_codes(4, 300, 0.4)
    offset = np.array([[0.0], [0.3], [0.7], [0.9]])  # row 0 is clear of it by chance
    answer = S + offset
    answer[1] = 0.7 * S[1] - 0.3 * S[2]
    assert exact_rows(assess_as_answer(answer)) == [0]


def test_fractions_that_sum_to_one_are_exact():
    S = sparse_codes(5, 400, 0.4, "exponential")
    S = S[:, S.any(axis=0)]
    assert assess_as_answer(S / S.sum(axis=0)).verdict == "exact"


def test_a_learned_offset_takes_one_more_zero():
    S = np.random.default_rng(0).standard_normal((4, 40))
    for j in range(4):
        S[j, 10 * j : 10 * j + 4] = 0
    assert assess_as_answer(S).verdict == "exact"
    assert assess_as_answer(S, has_offset=True).verdict == "unidentified"
    S[np.arange(4), 10 * np.arange(4) + 4] = 0
    assert assess_as_answer(S, has_offset=True).verdict == "exact"


def test_coarse_rounding_or_a_residual_withholds_exact():
    S = sparse_codes(8, 1000, 0.3)
    assert assess_as_answer(S, precision=1e-6).verdict == "exact"
    assert assess_as_answer(S, precision=9e-4).verdict == "stable"
    assert assess_as_answer(S, residual=0.01).verdict == "stable"


def half_and_half(field):
    """An answer with two rows of the first half's dictionary, and one of the second's."""
    S = sparse_codes(3, 600, 0.5, field=field)
    change = np.random.default_rng(1).standard_normal((3, 3))
    X = np.hstack([S[:, :300], change @ S[:, 300:]])
    return np.vstack([X[:2], np.linalg.inv(change)[2] @ X])


@pytest.mark.parametrize("field", ["real", "complex"])
@pytest.mark.parametrize("precision", [1e-12, 1e-6])
def test_rows_of_a_dictionary_that_changes_are_not_trusted(field, precision):
    S = half_and_half(field)
    S += precision / 20 * np.abs(S).mean() * np.random.default_rng(2).standard_normal(S.shape)
    S[np.abs(S) < precision * np.abs(S).mean()] = 0
    assert np.count_nonzero(S == 0, axis=1).min() > 120
    found = assess_as_answer(S, precision=precision)
    assert found.verdict == "unidentified"
    assert "one side of the change" in found.summary


@pytest.mark.parametrize("k", [2, 3, 8])
@pytest.mark.parametrize("others", ["sparse", "silent", "dense"])
def test_a_source_that_is_active_for_long_is_exact(k, others):
    S = sparse_codes(k, 200 * k, 0.4)
    stretch = S[:, : 100 * k]
    active = len(S) if others == "dense" else 1
    stretch[:active] = np.random.default_rng(1).laplace(size=(active, 100 * k))
    if others == "silent":
        stretch[1] = 0
    assert assess_as_answer(S).verdict == "exact"


@pytest.mark.parametrize("counts", [(14, 9, 1), (14, 9, 0)])
def test_on_off_sources_with_a_gain_are_not_exact(counts):
    # "Both on" and "the first alone" pass for two sparser sources, if the second is rarely alone.
    directions = np.repeat([[1, 0, 1, 0], [0, 1, -1, 0]], (*counts, 4), axis=1)
    S = directions * np.random.default_rng(0).uniform(0.5, 2, directions.shape[1])
    assert exact_rows(assess_as_answer(S)) == []


def test_sources_so_rare_that_they_never_meet_are_exact():
    S = np.zeros((2, 300))
    S[0, :12], S[1, 100:112] = np.random.default_rng(0).standard_normal((2, 12))
    assert assess_as_answer(S).verdict == "exact"


def test_sums_of_samples_pin_nothing():
    G = np.random.default_rng(0).standard_normal((3, 12))
    X = np.hstack([G, G[:, 0:6:2] + G[:, 1:6:2]])
    S = through(X, [[0, 1], [2, 3], [4, 5]])
    assert np.count_nonzero(S == 0, axis=1).min() == 3
    assert exact_rows(assess_as_answer(S)) == []


@pytest.mark.parametrize("turn", [1, 40])
def test_dictionaries_that_take_turns_are_not_exact(turn):
    S = sparse_codes(3, 800, 0.4)
    other = np.arange(800) // turn % 3 == 0
    S[:, other] = np.random.default_rng(1).standard_normal((3, 3)) @ S[:, other]
    assert exact_rows(assess_as_answer(S)) == []
