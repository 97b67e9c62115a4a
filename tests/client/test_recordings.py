"""What was read reaches the fit whole: here, on a server, in a rerun and with other recordings."""

import io
import json
import signal
import subprocess
import sys
from pathlib import Path

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import minvol
from minvol import InputError, recovery_error
from minvol_formats import load_result
from tests.formats.writers import edf_plus

TRUTH = minvol.simulate(k=3, n=2000, p=0.3, seed=4, snr_db=40, condition_number=3)
NAMES = ["EEG Fp1", "EEG Cz", "EEG O1"]
HEART = np.sin(np.arange(2000) / 7.0) ** 15
QUICK = {"diagnostics": "none", "outliers": "keep"}
FLAGS = ("--diagnostics", "none", "--outliers", "keep")


def paused(order=(0, 1, 2), levels=((9,), (-7,), (4,))):
    """Ten seconds, a pause of fifty, and ten more at new levels, of which one is marked as bad."""
    X = TRUTH.X + np.array(levels) * (np.arange(2000) >= 1000)
    names = [*(NAMES[i] for i in order), "ECG ECG1"]
    said = {12: b"+62\x151\x14BAD_move\x14\0"}
    return edf_plus(np.vstack([X[list(order)], HEART]), names, [*range(10), *range(60, 70)], said)


def test_a_paused_recording_with_an_ecg(minvol_anywhere):
    Path("a.edf").write_bytes(paused())
    minvol_anywhere("factorize", "a.edf", "-o", "fit.npz", *FLAGS)
    fit = load_result("fit.npz")
    assert recovery_error(TRUTH.A, fit.A) < 0.05
    assert_array_equal(fit.left_out, range(1200, 1300))
    minvol_anywhere("remove", "a.edf", "--fit", "fit.npz", "--components", "0", "-o", "b.edf")
    old, new = edfio.read_edf("a.edf"), edfio.read_edf("b.edf")
    assert_array_equal(new.signals[3].digital, old.signals[3].digital)
    removed = np.array([a.data - b.data for a, b in zip(old.signals, new.signals, strict=True)])
    assert removed[:3].std() > 0.05
    assert_allclose(removed.reshape(4, 2, -1).mean(axis=2), 0, atol=0.05)


def test_samples_count_in_the_file_when_some_are_dropped(minvol_anywhere):
    frame = pd.DataFrame(TRUTH.X.T, columns=list("abc"))
    frame.loc[10:59, "b"] = np.nan
    frame.to_csv("a.csv", index=False)
    given = "--missing", "drop", "--ignore", "100:110,1990:2000"
    minvol_anywhere("factorize", "a.csv", "-o", "fit.npz", *given, *FLAGS)
    fit = load_result("fit.npz")
    assert_array_equal(fit.left_out, np.r_[100:110, 1990:2000])
    assert_array_equal(fit.dropped, range(10, 60))
    assert_array_equal(fit.unused_columns, np.r_[50:60, 1940:1950])


def test_several_files_get_one_fit(minvol_anywhere):
    Path("a.edf").write_bytes(paused())
    Path("b.edf").write_bytes(paused((2, 0, 1), ((1,), (8,), (-5,))))
    minvol_anywhere("factorize", "a.edf", "b.edf", "--together", "-o", "fit.npz", *FLAGS)
    assert_is_of_both(load_result("fit.npz"))


def assert_is_of_both(fit):
    assert (list(fit.channel_names), fit.S.shape, fit.rate) == (NAMES, (3, 4000), 100)
    assert recovery_error(TRUTH.A, fit.A) < 0.05
    assert_array_equal(fit.left_out, np.r_[1200:1300, 3200:3300])


def test_jobs_run_again_alone_or_together(client, server, tmp_path):
    (a := tmp_path / "a.edf").write_bytes(paused())
    (b := tmp_path / "b.edf").write_bytes(paused((2, 0, 1)))
    first, second = (client.submit(path, **QUICK) for path in (a, b))
    again = client.wait(client.rerun(first, **QUICK))
    assert_array_equal(client.result(again).left_out, range(1200, 1300))
    assert client.result_json(again, omit="S")["options"]["breaks"] == [1000]
    both = client.wait(client.rerun([first, second], **QUICK))
    assert_is_of_both(client.result(both))
    assert_allclose(client.array(both, "references"), 1e-6 * np.tile(HEART, (1, 2)), atol=1e-9)
    assert_is_of_both(client.factorize([a, b], **QUICK))

    with server.client(server.new_key("reader-of-references")) as reader:
        client.share(again, "reader-of-references")
        assert reader.get(f"/v1/jobs/{again.id}/arrays/X").status_code == 200
        assert reader.get(f"/v1/jobs/{again.id}/arrays/references").status_code == 404
        asked = f"/v1/factorizations?from_job={again.id},{both.id}"
        assert reader.post(asked).status_code == 403
    with pytest.raises(InputError, match="only one of them has 'EEG O1'"):
        client.rerun([first, client.submit(b, exclude="O1", **QUICK)])


def test_the_client_sends_all_that_is_known_of_a_recording(client, tmp_path):
    info = mne.create_info(["Fp1", "Cz", "O1", "EOG"], 100, ["eeg"] * 3 + ["eog"])
    raw = mne.io.RawArray(1e-6 * np.vstack([TRUTH.X, HEART]), info, verbose="error")
    raw.set_annotations(mne.Annotations([3, 8], [1, 0], ["BAD_move", "EDGE boundary"]))
    raw.info["chs"][0]["loc"][:3] = -0.03, 0.08, 0.01
    raw.save(tmp_path / "a_raw.fif.gz", verbose="error")  # which a server does not read
    for given in (tmp_path / "a_raw.fif.gz", raw):
        job = client.wait(client.rerun(client.submit(given, **QUICK), **QUICK))
        fit = client.result(job)
        assert_array_equal(fit.left_out, range(300, 400))
        assert_allclose(fit.positions[0], [-0.03, 0.08, 0.01], rtol=1e-6)
        assert (job.input["breaks"], job.input["references"][0]["kind"]) == ([800], "eog")


def test_text_keeps_its_suffix(client, server, key, tmp_path):
    np.savetxt(tmp_path / "a.dat", TRUTH.X.T)
    job = client.wait(client.submit(tmp_path / "a.dat", **QUICK))
    with server.client(key) as api:
        for form, name in (("original", "a-cleaned.dat"), ("csv", "a-cleaned.csv")):
            reply = api.post(f"/v1/jobs/{job.id}/remove?components=0&format={form}")
            assert name in reply.headers["Content-Disposition"]
            separator = "," if form == "csv" else None
            assert np.loadtxt(io.StringIO(reply.text), delimiter=separator).shape == (2000, 3)


def test_no_output_replaces_an_input(minvol_here, monkeypatch):
    soundfile.write("source_1.wav", TRUTH.X.T / 20, 8000)
    content = Path("source_1.wav").read_bytes()
    refusal = minvol_here("factorize", "source_1.wav", "--sources", ".", code=2)
    assert "would replace the input" in refusal.output
    command = [sys.executable, "-m", "minvol_cli", "remove", "-", "--fit", "fit.npz"]
    with Path("source_1.wav").open("rb") as stdin:
        given = "--components", "0", "-o", "source_1.wav"
        done = subprocess.run([*command, *given], stdin=stdin, capture_output=True, text=True)
    assert "would replace the input" in done.stderr
    assert Path("source_1.wav").read_bytes() == content


@pytest.mark.parametrize("how", ["full disk", "SIGTERM"])
def test_a_file_is_written_whole_or_not_at_all(minvol_here, how):
    soundfile.write("a.flac", TRUTH.X.T / 20, 8000)
    minvol_here("factorize", "a.flac", "-o", "fit.npz", *FLAGS)
    Path("b.flac").write_text("earlier")
    harm = {
        "full disk": "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (2000, 2000))",
        "SIGTERM": "import os; os.fsync = lambda _: os.kill(os.getpid(), 15)",
    }[how]
    script = f"import sys; sys.dont_write_bytecode = True; {harm}; import minvol_cli.__main__"
    given = "remove", "a.flac", "--fit", "fit.npz", "--components", "0", "-o", "b.flac"
    done = subprocess.run([sys.executable, "-c", script, *given], capture_output=True, text=True)
    assert done.returncode == (-signal.SIGTERM if how == "SIGTERM" else 1), done.stderr
    assert (sorted(map(str, Path().iterdir())), done.stdout) == (
        ["a.flac", "b.flac", "fit.npz"],
        "",
    )
    assert Path("b.flac").read_text() == "earlier"


def test_a_fit_of_meg_refuses_a_recording_with_other_shielding(minvol_anywhere):
    raw = mne.io.RawArray(1e-12 * TRUTH.X, mne.create_info(3, 100, "mag"), verbose="error")
    raw.save("a_raw.fif", verbose="error")
    with raw.info._unlock():
        raw.info["maxshield"] = True
    raw.save("b_raw.fif", verbose="error")
    minvol_anywhere("factorize", "a_raw.fif", "-o", "fit.npz", *FLAGS)
    given = "--fit", "fit.npz", "--components", "0", "-o", "c_raw.fif"
    assert "MaxShield" in minvol_anywhere("remove", "b_raw.fif", *given, code=2).output
    assert not Path("c_raw.fif").exists()
    both = "a_raw.fif", "b_raw.fif", "--together"
    assert "MaxShield" in minvol_anywhere("factorize", *both, code=2).output


def test_a_batch_notices_a_change_in_any_file_of_a_recording(minvol_remote):
    def state():
        done = minvol_remote("factorize", "a.vhdr", "-o", "fits", "--json", *FLAGS)
        return json.loads(done.stdout)[0]["state"]

    Path("a.vhdr").write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=3\n"
        "SamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
        "Ch1=Fp1,,1\nCh2=Cz,,1\nCh3=Oz,,1\n"
    )
    markers = "Brain Vision Data Exchange Marker File, Version 1.0\n[Marker Infos]\n"
    Path("a.vmrk").write_text(markers)
    TRUTH.X.T.astype("<f4").tofile("a.eeg")
    assert [state(), state()] == ["solved", "skipped"]
    (2 * TRUTH.X.T).astype("<f4").tofile("a.eeg")
    assert state() == "solved"
    Path("a.vmrk").write_text(markers + "Mk1=Bad Interval,UserDefined,101,50,0\n")
    assert state() == "solved"
    assert_array_equal(load_result("fits/a.npz").left_out, range(100, 150))
