"""What a component is said to be."""

import subprocess
import sys

import mne
import numpy as np
import pytest
from scipy.signal import lfilter

import minvol
from examples.practice_eeg import PLACES, RATE
from minvol.containers.sensors import Sensors
from minvol.origins import excerpt, iclabel
from minvol.origins.choice import strongly
from minvol.origins.labelling import label
from minvol.origins.scalp import placed, standard_places
from minvol.prepare.columns import ArrayColumns
from tests.origins.eeg import NAMES, blinks_left, parts

TIME = np.arange(40 * RATE) / RATE
BEATS = np.exp(-(((TIME % 0.85 - 0.4) / 0.015) ** 2))
NUMBERED = [f"E{number}" for number in range(len(NAMES))]


def planted():
    """The true factors of a blink, alpha, a heart, and a slow rhythm with the map of a heart."""
    rng, (x, y) = np.random.default_rng(0), np.array(list(PLACES.values())).T
    slow, other, alpha = lfilter([1], [1, -0.9], rng.standard_normal((3, len(TIME))))
    alpha += lfilter([1], [1, -1.96 * np.cos(2 * np.pi * 10 / RATE), 0.96], alpha) / 4
    blinks = parts()[1]
    A = np.c_[blinks.max(axis=1) / blinks.max(), np.exp(-2 * x**2 - 2 * (y + 0.7) ** 2), x, x - y]
    return A, np.array([blinks[0] + other, alpha, 30 * BEATS + other[::-1], slow])


def labels(A, S, names=NAMES, sensors=None, left_out=(), **options):
    options = minvol.Options.parse(**{"rate": RATE} | options)
    X, S, left_out = ArrayColumns(A @ S), ArrayColumns(S), np.array(left_out, int)
    return label(A, X, S, names, sensors or Sensors(), left_out, options)


@pytest.mark.filterwarnings("ignore:The provided")
@pytest.mark.parametrize(("rate", "is_epoched"), [(128, False), (250, True)])
def test_the_probabilities_are_those_of_mne_icalabel(rate, is_epoched, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    from mne_icalabel.iclabel import iclabel_label_components

    A, S = planted()
    A, S = A - A.mean(axis=0), S[:, : 18 * rate] / 20
    info = mne.create_info(NAMES, rate, "eeg").set_montage("easycap-M1")
    ica = minvol.Model(A=A, W=np.linalg.pinv(A), b=np.zeros(len(A))).to_mne(info)
    ica.pca_components_, ica.unmixing_matrix_ = np.linalg.pinv(A), np.eye(4)  # all that it reads
    stretches = np.hsplit(S, 9 if is_epoched else 1)
    X = 1e-6 * A @ np.array(stretches)
    recording = mne.EpochsArray(X, info) if is_epoched else mne.io.RawArray(X[0], info)
    theirs = iclabel_label_components(recording, ica, inplace=False, backend="onnx")
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    assert np.allclose(iclabel.probabilities(A, places, stretches, rate), theirs, atol=0.02)


def test_a_blink_is_found_and_removed_by_its_origin():
    X = sum(parts())
    raw = mne.io.RawArray(1e-6 * X, mne.create_info(NAMES, RATE, "eeg"))
    fit = minvol.factorize(raw)
    blink = fit.diagnostics.components[np.abs(fit.A[0]).argmax()]
    assert (blink.origin, blink.origin_probability > 0.8) == ("eye", True)
    saved = minvol.Model.assemble(fit.describe(), fit.arrays())
    assert blinks_left(1e6 * saved.remove(raw, "eye").get_data()) < 0.05
    assert fit.check_components(["line", 2]) == [2]
    with pytest.raises(minvol.InputError, match="or origins: brain"):
        fit.remove(raw, ["eyes"])
    with pytest.raises(minvol.InputError, match="has no origins"):
        minvol.Model(A=fit.A, W=fit.W, b=fit.b).remove(X, "eye")


def test_units_the_reference_drift_and_glitches_change_nothing():
    A, S = planted()
    found = labels(A, S)
    assert (strongly(found, ["eye"]), found[1][0]) == ([0], "brain")
    spoilt = S + 500 + 20 * TIME
    spoilt[:, 1000:1005] = spoilt[:, 3000:3200] = 1e6
    left_out = np.r_[1000:1005, 3000:3200]
    names = [f"EEG {name.upper()}-REF" for name in NAMES]
    again = labels(1e-6 * (A - A[9]), spoilt, names, left_out=left_out)
    assert [origin for origin, _ in again[:2]] == ["eye", "brain"]
    assert np.allclose([p for _, p in again[:2]], [p for _, p in found[:2]], atol=0.05)


def test_a_source_with_only_some_beats_or_hum_is_not_removed(monkeypatch):
    A, S = planted()
    S[1] = np.sin(2 * np.pi * 50 * TIME)
    S[3] += 2 * np.sin(2 * np.pi * 50 * TIME) + 16 * BEATS
    for column, origin, only in ((3, "heart", [2]), (4, "line", [1])):
        said = np.eye(7)[[2, column, column, column]]
        monkeypatch.setattr(iclabel, "probabilities", lambda *_, said=said: said)
        assert strongly(labels(A, S), [origin]) == only


def test_noise_under_the_names_of_a_cap_has_no_origins():
    noise = np.random.default_rng(0).standard_normal((19, len(TIME)))
    assert labels(np.eye(19), noise) == [(None, None)] * 19


def test_the_recordings_own_channels_tell_where_names_do_not():
    A, S = planted()
    noise = np.random.default_rng(1).standard_normal(len(TIME))
    beside = np.array([S[0] + noise, np.roll(BEATS, 1)])
    expected = ["eye", None, "heart", None]
    sensors = Sensors(references=beside, reference_kinds=["eog", "ecg"])
    assert [origin for origin, _ in labels(A, S, NUMBERED, sensors)] == expected
    assert strongly(labels(A, S, NAMES, sensors), ["heart"]) == [2]
    fitted = labels(np.vstack([A, np.eye(4)[[0, 2]]]), S, [*NUMBERED, "VEOG", "EKG"])
    assert [origin for origin, _ in fitted] == expected
    off = Sensors(references=S[[3]], reference_kinds=["ecg"])
    assert labels(A, S, NUMBERED, off) == [(None, None)] * 4


def test_positions_serve_for_eeg_alone():
    A, S = planted()
    info = mne.create_info(NAMES, RATE, "eeg").set_montage("easycap-M1")
    places = np.array([channel["loc"][:3] for channel in info["chs"]])
    assert strongly(labels(A, S, NUMBERED, Sensors(["eeg"] * 19, places)), ["eye"]) == [0]
    for kind, names in (("mag", NUMBERED), ("ecog", NAMES)):
        assert labels(A, S, names, Sensors([kind] * 19, places)) == []
    assert labels(A, S, rate=None) == labels(A, S, rate=10) == labels(A, S[:, :300]) == []


def test_which_names_are_those_of_a_cap():
    assert len(placed(standard_places([*(f"{name}." for name in NAMES), "T3", "Resp"]))) == 19
    strips = mne.channels.make_standard_montage("biosemi256").ch_names
    pairs = [f"{name}-F7" for name in NAMES]
    for names in (strips, pairs, [f"F{number}" for number in range(1, 11)], NAMES[:7], None):
        assert standard_places(names) is None


def test_a_long_recording_is_read_in_part_and_never_across_a_break():
    chosen = excerpt.choose(10**7, 64, 250, np.arange(5000, 9000), [20_000])
    assert sum(at.stop - at.start for at in chosen) <= 330 * 250
    assert chosen[-1].stop > 0.85 * 10**7
    assert not any(at.start < edge < at.stop for at in chosen for edge in (5000, 9000, 20_000))


def test_other_data_loads_nothing_for_origins():
    code = """
import sys, numpy as np
from minvol import Options
from minvol.containers.sensors import Sensors
from minvol.origins.labelling import label
names = [f"C{number}" for number in range(20)]
assert label(np.eye(20), None, None, names, Sensors(), None, Options(rate=100)) == []
assert not {"mne", "onnxruntime", "mne_icalabel", "scipy.signal"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
