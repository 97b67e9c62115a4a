"""From a recording to a cleaned one: in the command, and through the client."""

import json
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose

import minvol
from minvol_formats import load, load_result

TRUTH = minvol.simulate(k=4, n=1000, p=0.3, seed=1, condition_number=3)
NAMES, RATE = ["Fp1", "Fp2", "Cz", "Oz"], 100


def without(fit_A, j):
    """The true X less the true component that the fit numbers j."""
    cosines = np.abs(fit_A[:, j] @ TRUTH.A) / np.linalg.norm(TRUTH.A, axis=0)
    rest = np.arange(4) != cosines.argmax()
    return TRUTH.A[:, rest] @ TRUTH.S[rest]


def write_edf(path):
    signals = [edfio.EdfSignal(x, RATE, label=name) for name, x in zip(NAMES, TRUTH.X, strict=True)]
    edfio.Edf(signals, annotations=[edfio.EdfAnnotation(2, None, "go")]).write(path)


def write_brainvision(X):
    channels = "".join(f"Ch{i}={name},,1,V\n" for i, name in enumerate(NAMES, 1))
    Path("run.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=run.eeg\n"
        "MarkerFile=run.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=4\n"
        "SamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        f"[Channel Infos]\n{channels}"
    )
    Path("run.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
    X.T.astype("<f4").tofile("run.eeg")


def test_an_edf_comes_back_less_a_component(minvol_anywhere):
    write_edf("eeg.edf")
    report = minvol_anywhere("factorize", "eeg.edf", "-o", "fit.npz", "--ignore", "0:10").stdout
    assert "at 100 Hz" in report
    fit = load_result("fit.npz")
    assert set(range(10)) <= set(fit.left_out)
    minvol_anywhere("remove", "eeg.edf", "--fit", "fit.npz", "--components", 1, "-o", "clean.edf")
    clean = edfio.read_edf("clean.edf")
    assert (list(clean.labels), clean.annotations[0].text) == (NAMES, "go")
    assert_allclose([signal.data for signal in clean.signals], without(fit.A, 1), atol=0.01)


def test_a_jobs_fit_applies_to_its_own_recording_or_to_a_file(minvol_remote):
    write_edf("eeg.edf")
    job = json.loads(minvol_remote("factorize", "eeg.edf", "--json").stdout)["job"]
    flags = ["--job", job, "--components", 0, "--components", 2, "-o"]
    minvol_remote("remove", *flags, "own.edf")
    minvol_remote("remove", "eeg.edf", *flags, "given.edf")
    assert_allclose(load("own.edf"), load("given.edf"))
    assert np.linalg.norm(load("own.edf")) < 0.9 * np.linalg.norm(load("eeg.edf"))


@pytest.mark.parametrize("operation", ["transform", "encode", "denoise"])
def test_each_operation_is_the_librarys(minvol_here, operation):
    X = minvol.simulate(k=3, n=1000, snr_db=30).X
    np.save("X.npy", X)
    minvol_here("factorize", "X.npy", "-o", "fit.npz", "--diagnostics", "none")
    noise = {} if operation == "transform" else {"noise": 0.2}
    flags = [f"--{name}={value}" for name, value in noise.items()]
    minvol_here(operation, "X.npy", "--fit", "fit.npz", "-o", "out.npy", *flags)
    assert_allclose(np.load("out.npy"), getattr(load_result("fit.npz"), operation)(X, **noise))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("X.npy --components 0 -o X.npy --fit fit.npz", "would replace the input"),
        ("X.npy --components 9 -o out.npy --fit fit.npz", "no component 9"),
        ("X.npy --components 0 -o out.wav --fit fit.npz", "Give --rate"),
        ("X.npy --components 0 -o out.doc --fit fit.npz", "does not write"),
        ("X.npy --components 0 -o out.npy --fit gone.npz", "Cannot read gone.npz"),
        ("X.npy --components 0 -o out.npy --fit X.npy", "result"),
        ("X.npy --components 0 -o out.npy", "--fit FILE.npz or --job"),
        ("--components 0 -o out.npy --fit fit.npz", "Give the FILE"),
    ],
)
def test_a_refusal_leaves_the_files_as_they_were(minvol_here, flags, message):
    np.save("X.npy", TRUTH.X)
    minvol_here("factorize", "X.npy", "-o", "fit.npz")
    Path("out.npy").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in minvol_here("remove", *flags.split(), code=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_more_atoms_than_channels(minvol_anywhere):
    np.save("X.npy", minvol.simulate(k=4, d=3, n=600, p=0.2, snr_db=30).X)
    flags = ["--rank", 4, "--diagnostics", "none", "--json", "-o", "fit.npz"]
    result = json.loads(minvol_anywhere("factorize", "X.npy", *flags).stdout)
    assert (result["W"], np.shape(result["A"])) == (None, (3, 4))
    minvol_anywhere("encode", "X.npy", "--fit", "fit.npz", "-o", "codes.npy")
    assert_allclose(np.load("codes.npy"), load_result("fit.npz").encode(np.load("X.npy")))
    assert np.mean(np.load("codes.npy") == 0) > 0.5


def test_each_source_is_a_wav(minvol_here):
    np.save("X.npy", TRUTH.X)
    assert "Give --rate" in minvol_here("factorize", "X.npy", "--sources", "wav", code=2).stderr
    minvol_here("factorize", "X.npy", "--rate", 8000, "--sources", "wav")
    sounds, rates = zip(*(soundfile.read(f"wav/source_{j}.wav") for j in range(4)), strict=True)
    assert set(rates) == {8000}
    assert np.abs(np.corrcoef(TRUTH.S, sounds)[:4, 4:]).max(axis=1).min() > 0.9999
    assert 0.5 < np.abs(sounds).max(axis=1).min() <= np.abs(sounds).max() < 1


def test_a_recording_of_several_files(minvol_anywhere):
    write_brainvision(TRUTH.X)
    minvol_anywhere("factorize", "run.vhdr", "-o", "fit.npz")
    fit = load_result("fit.npz")
    assert (fit.channel_names, fit.rate) == (tuple(NAMES), RATE)
    minvol_anywhere("remove", "run.vhdr", "--fit", "fit.npz", "--components", 0, "-o", "clean.fif")
    assert_allclose(load("clean.fif"), without(fit.A, 0), atol=1e-4)


def test_a_change_in_a_recordings_other_file_is_seen(minvol_remote):
    for scale, state in ((1, "solved"), (1, "skipped"), (2, "solved")):
        write_brainvision(scale * TRUTH.X)
        [row] = json.loads(minvol_remote("factorize", "run.vhdr", "-o", "fits", "--json").stdout)
        assert row["state"] == state


def raw():
    places = {name: (0.01 * i, 0.05, 0.05) for i, name in enumerate(NAMES)}
    info = mne.create_info([*NAMES, "STI"], RATE, ["eeg"] * 4 + ["stim"])
    recording = mne.io.RawArray(np.vstack([TRUTH.X, np.arange(1000) % 100 == 0]), info)
    recording.set_montage(mne.channels.make_dig_montage(places, coord_frame="head"))
    return recording.set_annotations(mne.Annotations([1], [0.5], ["BAD_move"]))


CONTAINERS = {
    "DataFrame": lambda: pd.DataFrame(TRUTH.X, NAMES),
    "trials": lambda: TRUTH.X.reshape(4, 10, 100).swapaxes(0, 1),
    "Raw": raw,
    "Epochs": lambda: mne.make_fixed_length_epochs(raw(), 1, preload=True),
}


@pytest.mark.parametrize("kind", CONTAINERS)
def test_the_client_takes_what_the_library_does(client, kind):
    X = CONTAINERS[kind]()
    remote, local = client.factorize(X), minvol.factorize(X)
    for field in ("channel_names", "rate"):
        assert getattr(remote, field) == getattr(local, field)
    assert [note for note in remote.notes if "annotated" not in note] == list(local.notes)
    assert remote.arrays().keys() == local.arrays().keys()
    for name, array in local.arrays().items():
        assert_allclose(getattr(remote, name), array, atol=1e-9)
    assert type(remote.remove(X, 0)) is type(X)
