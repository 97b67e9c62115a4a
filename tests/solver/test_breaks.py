"""Recordings in stretches: trials, pauses and several recordings in one fit."""

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from minvol import InputError, Model, Options, factorize, recovery_error, simulate
from minvol.containers import unpack
from minvol.fit.preprocess import preprocess
from minvol.prepare.columns import ArrayColumns
from minvol.runtime.threads import open_pool


def as_trials(X, count):
    return np.stack(np.hsplit(X, count))


def as_raw(X, rate=100):
    return mne.io.RawArray(X, mne.create_info(list("abcdef"[: len(X)]), rate, "eeg"), verbose=False)


@pytest.mark.parametrize("count", [2, 20])
@pytest.mark.parametrize("options", [{}, {"rate": 100, "highpass": 0.5}])
def test_each_stretch_may_have_its_own_level(count, options):
    sim = simulate(4, 4000, snr_db=40)
    trials = as_trials(sim.X, count) + 30 * np.random.default_rng(0).normal(size=(count, 4, 1))
    fit = factorize(trials, diagnostics="none", **options)
    assert recovery_error(sim.A, fit.A) < 0.05
    assert_allclose(fit.S, fit.W @ (np.hstack(trials) - fit.b[:, None]), atol=1e-12)


@pytest.mark.parametrize("offset", [0, 7])
@pytest.mark.parametrize("burst", [0, 3])
def test_exact_trials_stay_exact_though_bursts_move_their_means(offset, burst):
    sim = simulate(4, 4000)
    S = sim.S / sim.S.std()
    S[0, 200:400] += burst
    fit = factorize(as_trials(sim.A @ S + offset, 20), diagnostics="none")
    assert recovery_error(sim.A, fit.A) < 1e-9
    assert fit.cutoff is None


def test_breaks_are_renumbered_among_the_samples_that_are_kept():
    X = ArrayColumns(simulate(3, 1000).X)
    options = Options.parse(breaks="5,300,410,420,1000", ignore="0:10,400:500")
    with open_pool() as pool:
        fitted = preprocess(X, options, None, pool, cutoff=0.01)
    assert (fitted.breaks.tolist(), fitted.cutoff) == ([290, 390], 0.01)


@pytest.mark.parametrize("breaks", [[-1], [1.5], "1:2", 5, [101], [True]])
def test_impossible_breaks_are_refused(breaks):
    with pytest.raises(InputError) as refusal:
        factorize(simulate(3, 100).X, breaks=breaks)
    assert refusal.value.field == "breaks"


def test_an_old_fit_gets_its_cutoff_from_its_highpass():
    arrays = {"A": np.eye(2), "W": np.eye(2), "b": np.zeros(2)}
    assert Model.assemble({"highpass": 2, "rate": 100}, arrays).cutoff == 0.02


def test_a_raws_joins_and_bad_ranges_are_counted_over_all_recordings():
    X = simulate(3, 900).X
    whole = mne.concatenate_raws([as_raw(X[:, :301]), as_raw(X[:, 301:])], verbose=False)
    marked = as_raw(X).set_annotations(mne.Annotations([1, 4.495], [1, 3], ["BAD", "boundary"]))
    options = unpack([whole.crop(1), marked]).options
    assert options == {"rate": 100, "ignore": [[900, 1000]], "breaks": [201, 800, 1250]}


def test_several_recordings_share_one_fit():
    sim = simulate(4, 3000, snr_db=40)
    first, second = sim.X[:, :1000], sim.X[:, 1000:] + np.c_[[50, -20, 0, 9]]
    frames = [pd.DataFrame(X, list("abcd")) for X in (first, second)]
    raws = [as_raw(first), as_raw(second).reorder_channels(list("dcba"))]
    fit = factorize([first, second], diagnostics="none")
    assert recovery_error(sim.A, fit.A) < 0.03
    for recordings in ([frames[0], frames[1][::-1]], raws):
        assert_allclose(factorize(recordings, diagnostics="none").A, fit.A, rtol=1e-6)
    assert [part.shape for part in fit.transform([first, second])] == [(4, 1000), (4, 2000)]


def test_a_channel_that_is_bad_in_one_recording_is_left_out_of_all():
    raws = [as_raw(simulate(4, 100).X) for _ in range(2)]
    raws[1].info["bads"] = ["b"]
    assert unpack(raws).channel_names == ("a", "c", "d")


def test_lists_of_rows_are_still_a_matrix():
    X = simulate(3, 50).X
    assert unpack(X.tolist()).matrix.shape == unpack(list(X)).matrix.shape == (3, 50)


def test_recordings_that_do_not_go_together_are_refused():
    X = simulate(3, 50).X
    with pytest.raises(InputError, match="Recording 1 has 2 channels"):
        factorize([X, X[:2]])
    with pytest.raises(InputError, match="100 and 200 samples a second"):
        factorize([as_raw(X), as_raw(X, 200)])


@pytest.mark.parametrize("seed", range(4))
def test_a_step_between_exact_stretches_is_no_atom(seed):
    sim = simulate(3, 2000, seed=seed + 4, condition_number=3)
    X = sim.X + np.c_[[9, -7, 4]] * (np.arange(2000) >= 1000)
    assert recovery_error(sim.A, factorize(X, breaks=[1000], diagnostics="none").A) < 0.03
