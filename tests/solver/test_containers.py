"""DataFrames, trials and MNE's objects go in, and come back as they came."""

import subprocess
import sys

import mne
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from minvol import InputError, Model, factorize, recovery_error, simulate
from minvol.estimator import MinVol

SIM = simulate(4, 1200)
NAMES = ["Fp1", "Cz", "O2", "T7"]


@pytest.fixture(scope="module")
def fit():
    return factorize(pd.DataFrame(SIM.X, index=NAMES), diagnostics="none")


@pytest.fixture
def raw():
    info = mne.create_info([*NAMES, "Pz", "EOG", "STI"], 100, ["eeg"] * 5 + ["eog", "stim"])
    info["bads"] = ["Pz"]
    data = np.vstack([SIM.X, np.ones(1200), SIM.S[2], np.arange(1200) % 100 == 0])
    raw = mne.io.RawArray(data, info, first_samp=50, verbose="error")
    raw.set_annotations(mne.Annotations([2, 5], [1, 1], ["BAD_move", "task"]))
    return raw.set_montage("biosemi64")


def test_a_dataframe_is_matched_by_name_and_comes_back_as_it_came(fit):
    table = pd.DataFrame(SIM.X.T, columns=NAMES).assign(time=np.arange(1200))
    given = table[["time", *NAMES[::-1]]].convert_dtypes().T
    cleaned = fit.remove(given, [0])
    assert fit.channel_names == tuple(NAMES)
    assert cleaned.index.equals(given.index)
    assert_allclose(cleaned.loc[NAMES], fit.remove(SIM.X, [0]))
    assert_array_equal(cleaned.loc["time"], np.arange(1200))
    assert_allclose(fit.transform(given).to_numpy(), fit.S, atol=1e-15)
    assert isinstance(fit.denoise(pd.DataFrame(SIM.X)), pd.DataFrame)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (pd.DataFrame(SIM.X, index=["Fp1", "Cz", "O2", "x"]), "lacks the fit's channel 'T7'"),
        (pd.DataFrame(SIM.X[[0, 1, 2, 3, 3]], index=[*NAMES, "Cz"]), "More than one channel"),
        (pd.DataFrame(SIM.X.T, columns=NAMES), "transposed"),
        (pd.DataFrame(SIM.X, index=NAMES).convert_dtypes().mask(lambda x: x > 3), "NaN"),
    ],
)
def test_a_dataframe_that_cannot_be_matched_is_refused(fit, frame, words):
    with pytest.raises(InputError, match=words):
        fit.remove(frame, [0])


def test_names_match_in_any_case(fit):
    shouted = pd.DataFrame(SIM.X, index=[name.upper() for name in NAMES])[::-1]
    assert_allclose(fit.remove(shouted, [0])[::-1], fit.remove(SIM.X, [0]), atol=1e-12)


@pytest.mark.parametrize("rank", [None, 3])
@pytest.mark.parametrize("index", [None, pd.date_range("2024", periods=1200, freq="s")])
def test_a_table_with_a_column_for_each_channel_is_never_solved_transposed(index, rank):
    with pytest.raises(InputError, match=r"Pass X\.T"):
        factorize(pd.DataFrame(SIM.X.T, index, NAMES), rank=rank)


def test_trials_are_joined_and_come_back_as_trials(fit):
    trials = np.stack(np.hsplit(SIM.X, 6))
    assert recovery_error(SIM.A, factorize(trials, diagnostics="none").A) < 1e-9
    assert_allclose(np.hstack(fit.remove(trials, 1)), fit.remove(SIM.X, 1))
    assert_allclose(np.hstack(fit.encode(trials)), fit.encode(SIM.X))


def test_a_raw_gives_its_good_data_channels_its_rate_and_its_bad_stretches(raw):
    fit = factorize(raw, diagnostics="none")
    assert (fit.channel_names, fit.rate, fit.positions.shape) == (tuple(NAMES), 100, (4, 3))
    assert_array_equal(fit.left_out, np.arange(200, 300))
    assert "'Pz', 'EOG', 'STI'" in fit.notes[0]
    assert not len(factorize(raw, ignore=[], diagnostics="none").left_out)


def test_an_ecg_that_a_reader_took_for_eeg_is_not_fitted(raw):
    raw.rename_channels({"Pz": "ECG ECG1"}).info["bads"] = []
    assert factorize(raw, diagnostics="none").channel_names == tuple(NAMES)


def test_a_raw_and_its_epochs_come_back_with_the_rest_untouched(fit, raw):
    before = raw.reorder_channels(raw.ch_names[::-1]).get_data()
    cleaned, sources = fit.remove(raw, [0]), fit.transform(raw)
    assert_array_equal(raw.get_data(), before)
    assert_allclose(cleaned.get_data(NAMES), fit.remove(SIM.X, [0]))
    assert_array_equal(cleaned.get_data()[:3], before[:3])
    assert_allclose(sources.get_data(), fit.S, atol=1e-15)
    assert cleaned.annotations == sources.annotations == raw.annotations

    epochs = mne.make_fixed_length_epochs(raw, 2, verbose="error")
    expected = fit.remove(epochs.get_data(NAMES, verbose="error"), [0])
    assert_allclose(fit.remove(epochs, [0]).get_data(NAMES), expected)
    assert_array_equal(fit.transform(epochs).events, epochs.events)


def test_an_evoked_is_fitted_and_comes_back_as_an_evoked(fit, raw):
    evoked = mne.EvokedArray(raw.get_data(), raw.info, tmin=-0.2, nave=7, verbose="error")
    cleaned, sources = fit.remove(evoked, [0]), fit.transform(evoked)
    assert_allclose(cleaned.data, np.vstack([fit.remove(SIM.X, [0]), raw.get_data()[4:]]))
    assert_array_equal(evoked.data[:4], SIM.X)
    assert_allclose(sources.data, fit.S, atol=1e-15)
    assert (sources.tmin, sources.nave, cleaned.nave) == (-0.2, 7, 7)
    assert recovery_error(SIM.A, factorize(evoked, diagnostics="none").A) < 1e-9


def test_mne_finds_draws_saves_and_applies_the_components(fit, raw, tmp_path):
    ica = fit.to_mne(raw.info)
    found, _ = ica.find_bads_eog(raw, measure="correlation", threshold=0.9, verbose="error")
    assert [recovery_error(SIM.A[:, [2]], fit.A[:, [j]]) < 1e-9 for j in found] == [True]
    assert len(ica.plot_components(show=False, res=8).axes) == 4
    ica.save(tmp_path / "a-ica.fif", verbose="error")
    ica = mne.preprocessing.read_ica(tmp_path / "a-ica.fif", verbose="error")
    applied = ica.apply(raw.copy(), exclude=found, verbose="error")
    assert_allclose(applied.get_data(), fit.remove(raw, found).get_data(), atol=1e-10)


def test_mne_applies_an_oblique_w_with_an_offset_in_mixed_units():
    rng, units = np.random.default_rng(0), np.array([1e-13, 1e-13, 1e-5, 1e-5, 1e-5])[:, None]
    A, B = rng.standard_normal((2, 5, 2))
    W, names = np.linalg.solve(B.T @ A, B.T) / units.T, tuple("abcde")
    model = Model(A=A * units, W=W, b=3 * units[:, 0], channel_names=names)
    info = mne.create_info(list(names), 100, ["mag"] * 2 + ["eeg"] * 3)
    raw = mne.io.RawArray(units * rng.standard_normal((5, 50)), info, verbose="error")
    ica = model.to_mne(raw.reorder_channels(list("edcba")).info)
    applied = ica.apply(raw.copy(), exclude=[1], verbose="error")
    assert_allclose(applied.get_data(), model.remove(raw, [1]).get_data(), rtol=1e-5)
    assert_allclose(ica.get_sources(raw).get_data(), model.transform(raw).get_data(), rtol=1e-8)
    assert recovery_error(A[2:], ica.get_components()[2::-1]) < 1e-9


def test_mne_is_refused_what_it_cannot_hold(fit, raw):
    with pytest.raises(InputError, match="more atoms than channels"):
        Model(A=np.ones((4, 5)), W=None, b=np.zeros(4)).to_mne(raw.info)
    with pytest.raises(InputError, match="lacks the fit's channel 'Cz'"):
        fit.to_mne(raw.drop_channels("Cz").info)


def test_the_estimator_takes_n_components_and_refuses_a_mask():
    X = simulate(3, 500, d=5).X.T
    with pytest.warns(ConvergenceWarning, match="Raise max_iter"):
        assert MinVol(n_components=2, diagnostics="none", max_iter=5).fit(X).mixing_.shape == (5, 2)
    with pytest.raises(InputError, match="masked"):
        MinVol().fit(np.ma.masked_greater(X, 3))


def test_neither_library_is_imported_for_an_array():
    code = "import sys, minvol.containers as c; c.unpack([[1]]); "
    code += "print({'mne', 'pandas'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_sources_keep_the_selection_of_their_epochs(fit, raw):
    epochs = mne.make_fixed_length_epochs(raw, 1, preload=True, verbose="error")[[0, 5, 7]]
    sources = fit.transform(epochs)
    assert_array_equal(sources.selection, epochs.selection)
    assert sources.drop_log == epochs.drop_log


def test_iclabel_sees_the_sources_as_large_as_it_sees_mnes(monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    from mne_icalabel.iclabel.features import _compute_ica_activations

    X = 1e-5 * simulate(4, 2000, d=30, snr_db=30).X
    raw = mne.io.RawArray(X, mne.create_info(30, 100, "eeg"), verbose="error")
    fit = factorize(raw, rank=4, diagnostics="none")
    seen = _compute_ica_activations(raw, fit.to_mne(raw.info))
    assert np.all(np.diag(np.corrcoef(seen, fit.S), 4) > 0.999)
    assert_allclose(seen.std(axis=1), 1e6 * X.std(), rtol=0.2)


def test_a_rank_far_above_the_channels_is_refused_at_once():
    with pytest.raises(InputError, match="at most 32 atoms"):
        factorize(SIM.X, rank=200, time_limit=1)
