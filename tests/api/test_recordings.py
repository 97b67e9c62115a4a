"""A recording goes in with its rate and names, and comes back cleaned as it came."""

import io

import edfio
import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

import minvol
from minvol_formats import load_result
from tests.support.server import npy

F = "/v1/factorizations"
TRUTH = minvol.simulate(k=3, n=2000, seed=2, condition_number=3)
NAMES = ["Fp1", "Cz", "O1"]
TRIGGER = np.arange(2000) // 100 % 2.0


def post(api, job, path, **request):
    reply = api.post(f"{job['links']['self']}/{path}", **request)
    assert reply.status_code == 200, reply.text
    return reply


def array_in(reply):
    return np.load(io.BytesIO(reply.content))


def fit_of(api, job):
    return load_result(io.BytesIO(api.get(job["links"]["result"] + "?format=npz").content))


@pytest.fixture(scope="module")
def api(server):
    return server.client(server.new_key())


@pytest.fixture(scope="module")
def edf():
    signals = [
        edfio.EdfSignal(
            20 * x, 100, label=name, physical_dimension="uV", physical_range=(-300, 300)
        )
        for x, name in zip(TRUTH.X, NAMES, strict=True)
    ]
    signals.insert(1, edfio.EdfSignal(TRIGGER, 100, label="Status"))
    file = io.BytesIO()
    notes, patient = [edfio.EdfAnnotation(3, None, "blink")], edfio.Patient(name="Lovelace")
    edfio.Edf(signals, patient=patient, annotations=notes).write(file)
    return file.getvalue()


@pytest.fixture(scope="module")
def job(api, edf):
    return api.run(F, files={"file": ("séance 7.edf", edf)})


def test_an_edf_keeps_its_rate_and_names(job):
    assert (job["result"]["rate"], job["result"]["channel_names"]) == (100, NAMES)
    assert job["result"]["left_out"] == []
    assert len(job["result"]["noise"]) == 3


def test_remove_gives_the_edf_back_with_or_without_a_body(api, job, edf):
    reply = post(api, job, "remove?components=0")
    assert reply.content == post(api, job, "remove?components=0", content=edf).content
    assert reply.content == post(api, job, "remove", json={"components": [0]}).content
    assert "filename*=UTF-8''s%C3%A9ance%207-cleaned.edf" in reply.headers["Content-Disposition"]
    cleaned = edfio.read_edf(reply.content)
    assert cleaned.labels == ("Fp1", "Status", "Cz", "O1")
    assert [note.text for note in cleaned.annotations] == ["blink"]
    assert_array_equal(cleaned.get_signal("Status").data, TRIGGER)
    expected = 1e6 * fit_of(api, job).remove(api.array(job, "X"), 0)
    assert_allclose([cleaned.get_signal(name).data for name in NAMES], expected, atol=0.01)


def test_a_reader_gets_the_fitted_channels_and_nothing_else_of_the_file(server, api, job):
    reader = server.client(server.new_key("colleague"))
    api.put(f"{job['links']['self']}/readers/colleague").raise_for_status()
    assert b"Lovelace" in post(api, job, "remove?components=0").content
    expected = fit_of(api, job).remove(api.array(job, "X"), 0)
    as_npy = array_in(post(reader, job, "remove?components=0&format=npy"))
    assert_allclose(as_npy, expected, atol=1e-9)
    cleaned = edfio.read_edf(post(reader, job, "remove?components=0").content)
    assert [signal.physical_dimension for signal in cleaned.signals] == ["uV"] * 3
    assert_allclose([signal.data for signal in cleaned.signals], 1e6 * expected, atol=0.01)
    for asked in ("", "?format=original&exclude=none", "?format=edf"):
        as_edf = post(reader, job, f"denoise{asked}").content
        assert edfio.read_edf(as_edf).labels == tuple(NAMES)
        assert b"Lovelace" not in as_edf
        assert b"blink" not in as_edf


def test_a_rerun_keeps_the_recording(api, edf):
    first = api.run(F, content=edf)
    again = api.run(F, params={"from_job": first["id"], "highpass": 1})
    api.delete(first["links"]["self"])
    assert edfio.read_edf(post(api, again, "denoise").content).num_signals == 4


def test_signals_come_as_edf_and_wav(api, job):
    S = api.array(job, "S")
    as_edf = edfio.read_edf(api.get(job["links"]["S"], params={"format": "edf"}).content)
    assert_allclose([signal.data for signal in as_edf.signals], S, atol=1e-3 * abs(S).max())
    heard, rate = soundfile.read(io.BytesIO(api.get(job["links"]["S"] + "?format=wav").content))
    assert rate == 100
    assert_allclose(heard.T / abs(heard).max(), S / abs(S).max(), atol=1e-3)
    assert api.get(job["links"]["A"], params={"format": "wav"}).status_code == 422
    lines = api.get(job["links"]["S"], params={"format": "csv", "layout": "rows"}).text.splitlines()
    assert lines[0] == '"component 0","component 1","component 2"'
    assert_array_equal(np.loadtxt(lines[1:], delimiter=","), S.T)


def test_a_wav_comes_back_as_a_wav(api):
    file = io.BytesIO()
    soundfile.write(file, TRUTH.X.T / 20, 8000, "PCM_24", format="WAV")
    job = api.run(F, content=file.getvalue())
    reply = post(api, job, "remove?components=0,1,2")
    with soundfile.SoundFile(io.BytesIO(reply.content)) as silence:
        assert (silence.samplerate, silence.subtype) == (8000, "PCM_24")
        assert_allclose(silence.read(), np.zeros((2000, 3)), atol=1e-3)


@pytest.mark.parametrize("by_rows", [False, True])
def test_each_operation_on_the_jobs_own_x_is_the_librarys(api, by_rows):
    X = minvol.simulate(k=3, n=2000, snr_db=25, seed=2, condition_number=3).X
    turn = np.transpose if by_rows else np.asarray
    job = api.run(F, content=npy(turn(X).copy()), params={"layout": "rows" if by_rows else ""})
    fit = fit_of(api, job)
    assert fit.noise.all()
    for path, expected in {
        "transform": fit.transform(X),
        "remove?components=1": fit.remove(X, 1),
        "encode": fit.encode(X),
        "denoise": fit.denoise(X),
        "denoise?noise=0.5": fit.denoise(X, noise=0.5),
    }.items():
        assert_allclose(turn(array_in(post(api, job, path))), expected, atol=1e-9, err_msg=path)


def test_a_fit_with_more_atoms_than_channels_has_no_w(api):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3, 4)) @ minvol.simulate(k=4, n=1500, p=0.1).S
    job = api.run(F, content=npy(X), params={"rank": 4, "diagnostics": "none"})
    assert (np.shape(job["result"]["A"]), job["result"]["W"]) == ((3, 4), None)
    assert "W" not in job["links"]
    expected = fit_of(api, job).transform(X[:, :50])
    assert_allclose(array_in(post(api, job, "transform", content=npy(X[:, :50]))), expected)
