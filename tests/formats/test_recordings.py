"""EEG and MEG recordings, judged by what edfio and MNE write and read."""

import os
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Thread

import edfio
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minvol import InputError
from minvol_formats import FactorizeOptions, LimitError, Limits, grid, load, write_signals
from tests.formats.writers import mat, saved

pytestmark = pytest.mark.filterwarnings("ignore:This filename")
mne.set_log_level("warning")

RANDOM = np.random.default_rng(0)
VOLTS = RANDOM.uniform(-1e-4, 1e-4, (3, 400))
TRIGGER = np.where(np.arange(400) % 90 == 5, 3.0, 0)
NAMES = ("Fp1", "Cz", "Oz")
REAL = sorted((Path(__file__).resolve().parents[3] / "shared" / "recordings").glob("mne_*"))


@contextmanager
def never_opening(path):
    """The file is a pipe meanwhile, which tells of any reader, be it Python or a library in C."""
    content, readers = path.read_bytes(), []
    path.unlink()
    os.mkfifo(path)
    waiting = Thread(target=lambda: readers.append(path.open("wb").close()), daemon=True)
    waiting.start()
    yield
    waiting.join(0.05)
    was_opened = bool(readers)
    if not was_opened:
        path.read_bytes()
    path.unlink()
    path.write_bytes(content)
    assert not was_opened


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch, request):
    if "real" not in request.node.name:
        monkeypatch.setattr(grid, "TILE_ENTRIES", 450)


def edf(kind="Edf"):
    signal = getattr(edfio, f"{kind}Signal")
    signals = [
        signal(
            VOLTS[0] * 1e6, 100, label="Fp1", physical_dimension="uV", physical_range=(-200, 200)
        ),
        signal(TRIGGER, 100, label="Status"),
        signal(
            VOLTS[1] * 1e3, 100, label="Cz", physical_dimension="mV", physical_range=(-0.2, 0.2)
        ),
        signal(np.arange(8.0), 2, label="SpO2"),
        signal(
            VOLTS[2] * 1e6, 100, label="Oz", physical_dimension="uV", physical_range=(-200, 200)
        ),
    ]
    return saved(
        getattr(edfio, kind)(signals, annotations=[edfio.EdfAnnotation(1.5, 1, "blink")]).write
    )


def raw(samples=VOLTS):
    info = mne.create_info(
        [*NAMES, "STI 014", "EOG", "T7"], 100, [*["eeg"] * 3, "stim", "eog", "eeg"]
    )
    others = np.resize(TRIGGER, samples.shape[1]), samples[0] * 2, samples[1] * 3
    recording = mne.io.RawArray(np.vstack([samples, *others]), info, first_samp=30)
    recording.info["bads"] = ["T7"]
    recording.info["chs"][0]["loc"][:3] = -0.03, 0.08, 0.01
    return recording.set_annotations(mne.Annotations([1.5], [1], ["blink"]))


def fif(tmp_path):
    return raw().save(tmp_path / "a_raw.fif", overwrite=True)[0].read_bytes()


def eeglab(data=VOLTS * 1e6, nested=False):
    fields = [(name, object) for name in ("labels", "X", "Y", "Z")]
    places = [(85.0, 0.0, 0.0), (0.0, 0.0, 85.0), (0.0, 85.0, 0.0)]
    locations = np.array([(n, *place) for n, place in zip(NAMES, places, strict=True)], fields)
    events = np.array([("blink", 151.0), ("end", 300.0)], [("type", object), ("latency", object)])
    content = {"nbchan": 3.0, "trials": 1.0, "pnts": 400.0, "srate": 100.0, "xmin": 0.0}
    content |= {"data": data, "chanlocs": locations, "event": events}
    return mat({"EEG": content} if nested else content, do_compression=nested)


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf_gives_its_signals_in_volts(parse, kind):
    reading = parse(edf(kind), layout="rows")  # a recording knows its layout
    assert_allclose(reading.matrix(), VOLTS, atol=4e-9)
    source = reading.source
    assert (source.channel_names, source.rate, source.units) == (NAMES, 100, ("V",) * 3)
    for left_out in ("'Status'", "'SpO2'", "annotations"):
        assert left_out in " ".join(source.notes)


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf_comes_back_byte_for_byte(rewrite, kind):
    path, notes = rewrite(edf(kind), lambda X: X)
    assert (path.read_bytes(), notes) == (edf(kind), "")


@pytest.mark.parametrize("kind", ["Edf", "Bdf"])
def test_edf_widens_a_range_rather_than_clip(rewrite, kind):
    path, notes = rewrite(edf(kind), lambda X: X * [[-7], [0.5]], exclude="Oz")
    read = getattr(edfio, f"read_{kind.lower()}")
    old, new = read(edf(kind)), read(path)
    assert "'Fp1'" in notes and "Cz" not in notes  # noqa: PT018
    assert (new.labels, new.annotations) == (old.labels, old.annotations)
    assert_allclose(new.signals[0].data, -7 * old.signals[0].data, atol=0.011)
    assert_allclose(new.signals[2].data, 0.5 * old.signals[2].data, atol=4e-6)
    for untouched in (1, 3, 4):
        assert_array_equal(new.signals[untouched].data, old.signals[untouched].data)


@pytest.mark.parametrize(
    ("rate", "n", "scale", "padding"),
    [
        (160, 401, 1e-13, 0),
        (256, 512, 1e9, 0),
        (256, 401, 1, 3),
        (44_100, 1000, 1e-3, 323),
        (600.615, 300, 30, 252),
    ],
)
def test_signals_as_edf(tmp_path, rate, n, scale, padding):
    S = scale * RANDOM.laplace(size=(3, n)) * [[1], [0], [1]]
    notes = write_signals(S, tmp_path / "S.edf", "edf", rate, ["a", "b", "c"]).notes
    found = mne.io.read_raw_edf(tmp_path / "S.edf")
    assert found.info["sfreq"] == pytest.approx(rate, rel=1e-7)
    assert_allclose(found.get_data()[[0, 2], :n], S[[0, 2]], atol=scale * 2e-4)
    assert_allclose(found.get_data()[1], 0, atol=2e-5)
    assert found.n_times == n + padding
    assert ("Repeated the last sample" in " ".join(notes)) == bool(padding)


def test_fif_gives_its_good_data_channels(parse, tmp_path):
    reading = parse(fif(tmp_path))
    assert_array_equal(reading.matrix(), VOLTS.astype(np.float32), strict=True)
    assert (reading.source.channel_names, reading.source.rate) == (NAMES, 100)
    assert reading.source.positions == (pytest.approx((-0.03, 0.08, 0.01)), None, None)
    assert parse(fif(tmp_path), exclude="none").source.shape == (6, 400)


@pytest.mark.parametrize("suffix", [".fif", ".edf"])
def test_samples_annotated_as_bad_are_ignored(parse, tmp_path, suffix):
    recording, path = raw(), tmp_path / f"c_raw{suffix}"
    recording.set_annotations(mne.Annotations([0.5, 2.25], [1, 0.5], ["blink", "BAD_move"]))
    (recording.save if suffix == ".fif" else recording.crop().export)(path)
    options = parse(path.read_bytes(), FactorizeOptions).options
    assert (list(options.ignore), options.rate) == ([(225, 275)], 100)


def test_fif_comes_back(rewrite, tmp_path):
    path, _ = rewrite(fif(tmp_path), lambda X: -X)
    old, new = mne.io.read_raw_fif(tmp_path / "a_raw.fif"), mne.io.read_raw_fif(path)
    assert_array_equal(new.get_data(), old.get_data() * np.repeat([[-1], [1]], 3, axis=0))
    assert (new.ch_names, new.first_samp, new.info["bads"]) == (old.ch_names, 30, ["T7"])
    assert list(new.annotations) == list(old.annotations)


def test_a_split_fif_is_for_the_command_alone(parse, tmp_path, monkeypatch):
    monkeypatch.setattr(grid, "TILE_ENTRIES", 1 << 19)
    long = np.tile(VOLTS, 120)
    first, second = raw(long).save(tmp_path / "b_raw.fif", split_size="2MB", buffer_size_sec=20)
    with never_opening(second), pytest.raises(InputError, match="another file"):
        parse(first.read_bytes())
    assert_allclose(load(first), long, rtol=1e-6)


@pytest.mark.parametrize("nested", [False, True])
def test_eeglab(parse, rewrite, nested):
    reading = parse(eeglab(nested=nested))
    assert_allclose(reading.matrix(), VOLTS)
    assert (reading.source.format, reading.source.channel_names) == ("set", NAMES)
    assert_allclose(reading.source.positions[2], [-0.095, 0, 0])
    path, _ = rewrite(eeglab(nested=nested), lambda X: -X, exclude="Cz")
    new = mne.io.read_raw_eeglab(path, preload=True)
    assert_allclose(new.get_data(), VOLTS * [[-1], [1], [-1]])
    assert list(new.annotations.description) == ["blink", "end"]


def test_eeglabs_epochs_are_joined(parse):
    epochs = (VOLTS * 1e6).reshape(3, 4, 100).transpose(0, 2, 1)
    assert_allclose(parse(eeglab(epochs)).matrix(), VOLTS)


@pytest.mark.parametrize("nested", [False, True])
def test_a_set_with_an_fdt_is_for_the_command_alone(parse, tmp_path, nested):
    (VOLTS.T * 1e6).astype("<f4").tofile(tmp_path / "samples.fdt")
    with never_opening(tmp_path / "samples.fdt"), pytest.raises(InputError, match="another file"):
        parse(eeglab(str(tmp_path / "samples.fdt"), nested))
    assert_allclose(load(tmp_path / "upload"), VOLTS, rtol=1e-6)


def test_brainvision_is_for_the_command_alone(parse, tmp_path):
    (VOLTS.T * 1e6).astype("<f4").tofile(tmp_path / "a.eeg")
    (tmp_path / "a.vmrk").write_text("Brain Vision Data Exchange Marker File, Version 1.0\n")
    header = (
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=a.eeg\n"
        "MarkerFile=a.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\nNumberOfChannels=3\n"
        "SamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n[Channel Infos]\n"
        "Ch1=Fp1,,1\nCh2=Cz,,1\nCh3=Oz,,1\n"
    )
    (tmp_path / "a.vhdr").write_text(header)
    assert_allclose(load(tmp_path / "a.vhdr"), VOLTS, rtol=1e-6)
    with (
        never_opening(tmp_path / "a.eeg"),
        pytest.raises(InputError, match=r"BrainVision.*command"),
    ):
        parse(header)


@pytest.mark.parametrize("make", [lambda _: edf(), lambda _: edf("Bdf"), fif, lambda _: eeglab()])
@pytest.mark.filterwarnings("ignore")
def test_limits_and_damage(parse, tmp_path, make):
    content = make(tmp_path)
    with pytest.raises(LimitError, match="entries"):
        parse(content, limits=Limits(entries=1000))
    with pytest.raises(InputError, match="cut short"):
        parse(content[:300])
    random = np.random.default_rng(0)
    for _ in range(25):
        damaged = bytearray(content)
        for place in random.integers(1500, size=3):
            damaged[place] = random.choice([*b"0 -\0\xff9"])
        with suppress(InputError):
            assert np.isfinite(parse(bytes(damaged)).matrix()).all()


@pytest.mark.parametrize("path", [p for p in REAL if "uneven" not in p.name], ids=lambda p: p.name)
@pytest.mark.filterwarnings("ignore")
def test_real_recordings_agree_with_mne(parse, rewrite, path):
    reading, truth = parse(path.read_bytes()), mne.io.read_raw(path)
    names = list(reading.source.channel_names)
    assert not {"Status", "DIG DTRIG", "UPPT001", "BG1-2908"} & set(names)
    expected = truth.get_data(names)
    assert_allclose(reading.matrix(), expected, atol=1e-7 * np.abs(expected).max())
    levels, others = expected.mean(axis=1, keepdims=True), sorted({*truth.ch_names} - {*names})
    again = mne.io.read_raw(rewrite(path.read_bytes(), lambda X: 2 * levels - X)[0])
    assert np.std(again.get_data(names) - (2 * levels - expected)) < 0.02 * np.std(
        expected - levels
    )
    assert again.ch_names == truth.ch_names
    for name in others:
        assert_allclose(again.get_data([name]), truth.get_data([name]), rtol=1e-7)
