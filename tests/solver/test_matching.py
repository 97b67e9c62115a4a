"""The components of two fits are paired by their atoms."""

from itertools import permutations

import numpy as np
import pytest

import minvol
from minvol import InputError, Model
from minvol.pairing import best_pairs

A = np.random.default_rng(0).standard_normal((12, 5))
NAMES = [f"E{i}" for i in range(12)]


def model(A, names=None):
    return Model(A=A, W=None, b=np.zeros(len(A)), channel_names=names and tuple(names))


def test_two_runs_are_paired_as_their_true_sources_are():
    sim = minvol.simulate(5, 4000, d=8, snr_db=30)
    halves = np.hsplit(sim.X, 2)
    first, second = (minvol.factorize(X, diagnostics="none") for X in halves)
    pairs = minvol.match(first, second)
    assert len(pairs) == 5
    for a, b, similarity in pairs:
        assert similarity > 0.99
        assert abs(np.corrcoef(first.transform(halves[1])[a], second.S[b])[0, 1]) > 0.99


def test_order_phase_units_and_spelling_play_no_part_and_a_stranger_has_no_partner():
    units = np.c_[[1e-13] * 8 + [1e-5] * 4]
    other = A[:, [3, 0, 4, 1]] * [1j, -2, 1, 3]
    other[:8, 2] *= -1  # only in the channels with the small numbers
    renamed = [f"EEG {name.lower()}-Ref" for name in NAMES]
    pairs = minvol.match(model(units * A, NAMES), model((units * other)[:0:-1], renamed[:0:-1]))
    assert sorted(pair[:2] for pair in pairs) == [(0, 1), (1, 3), (3, 0)]
    assert len(minvol.match(model(A), model(other), least=0)) == 4


@pytest.mark.parametrize("other", [model(A[:5]), model(A, "abcdefghijkl")])
def test_fits_of_other_channels_are_refused(other):
    with pytest.raises(InputError, match="channels"):
        minvol.match(model(A, NAMES), other)


@pytest.mark.parametrize("shape", [(3, 3), (2, 4), (4, 2)], ids=str)
def test_the_pairs_are_the_best_of_all(shape):
    for likeness in np.random.default_rng(0).random((30, *shape)):
        wide = likeness if shape[0] <= shape[1] else likeness.T
        sums = [wide[:, order].trace() for order in permutations(range(max(shape)))]
        assert likeness[best_pairs(likeness)].sum() == pytest.approx(max(sums))
