"""Pauses, epochs, bad ranges and missing ends, counted in the file's samples."""

import edfio
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal

from minvol import InputError
from minvol.containers.marks import marked
from minvol_formats import FactorizeOptions, Part, load, write_joined
from tests.formats.writers import edf_plus, saved

X = np.random.default_rng(0).uniform(-0.5, 0.5, (3, 6000))
NAMES = ["Fp1", "Cz", "Oz"]


def test_a_paused_edf_has_a_break_and_its_annotations_go_by_the_clock(parse):
    said = {
        0: b"+0.5\x14Augen ge\xf6ffnet\x14\0+1\x150.25\x14two\nlines\x14bad blink\x14\0",
        3: b"+30\x1521.5\x14BAD_move\x14\0",
    }
    content = edf_plus(X[:, :400], NAMES, [0.25, 1.25, 50.25, 51.25], said)
    options = parse(content, FactorizeOptions).options
    assert (options.breaks, options.ignore) == ([200], [(75, 100), (200, 325)])
    steady = edf_plus(X[:, :400], NAMES, [0, 1.0004, 2, 3])
    assert parse(steady).source.breaks == ()


def test_annotations_mean_the_same_in_every_format():
    events = [("Comment/BAD_x", 1, 3), ("EDGE", 5, 5), ("phrase boundary", 6, 6)]
    events += [("boundary", 6.5, 99), ("BAD_ACQ_SKIP", 10, 12), ("New Segment/", 0, 1)]
    assert marked(events, 20) == {"breaks": (5, 7, 10, 12), "bad_ranges": ((1, 3), (10, 12))}


def test_decimal_commas_in_an_edfs_ranges(parse, rewrite):
    content = edf_plus(X[:, :200], NAMES, [0, 1])
    commas = content[:256] + content[256:1280].replace(b".", b",") + content[1280:]
    assert commas != content
    assert_allclose(parse(commas).matrix(), 1e-6 * X[:, :200], atol=1e-10)
    written = edfio.read_edf(rewrite(commas, lambda X: X)[0])  # which knows no commas
    assert_allclose([signal.data for signal in written.signals], X[:, :200], atol=1e-4)
    with pytest.raises(InputError, match=r"damaged.* copy it again\.$"):
        parse(content.replace(b"-0.5    ", b"low     "))


def test_a_tables_clock_shows_its_breaks(parse):
    for later in (np.arange(100) / 50, 60 + np.arange(100) / 50):
        frame = pd.DataFrame(
            {"Time (s)": [*np.arange(200) / 50, *later], "a": X[0, :300], "b": X[1, :300]}
        )
        source = parse(frame.to_csv(index=False)).source
        assert (source.rate, source.breaks) == (50, (200,))
        frame.iloc[[0, 70], 0] = np.nan
        source = parse(frame.to_csv(index=False)).source
        assert (source.rate, source.breaks, source.shape) == (50, (200,), (2, 300))


def sound(samples, container, subtype):
    return saved(soundfile.write, samples.T, 8000, subtype, format=container)


def cut_short(name, tmp_path):
    """The file, what it held, and how many samples of that are at least whole."""
    if name == "edf":
        return edf_plus(X, NAMES, range(60))[:-2000], 1e-6 * X, 5700
    if name == "fif":
        raw = mne.io.RawArray(X, mne.create_info(NAMES, 100, "eeg"), verbose="error")
        return raw.save(tmp_path / "a_raw.fif", verbose="error")[0].read_bytes()[:-2000], X, 5800
    if name == "64 channels":
        return (
            sound(np.tile(X[:2], (32, 1)), "WAVEX", "PCM_16")[:-2000],
            np.tile(X[:2], (32, 1)),
            5984,
        )
    return sound(X, name, "PCM_16")[:-2000], X, 3800 if name == "FLAC" else 5666


@pytest.mark.parametrize("name", ["edf", "fif", "WAV", "RF64", "64 channels", "FLAC"])
@pytest.mark.filterwarnings("ignore:This filename")
def test_a_file_that_is_cut_short_gives_what_is_whole(parse, rewrite, tmp_path, name):
    content, truth, least = cut_short(name, tmp_path)
    reading = parse(content)
    n, slack = reading.source.shape[1], 1e-4 * abs(truth).max()
    assert least <= n < 6000
    assert_allclose(reading.matrix(), truth[:, :n], atol=slack)
    assert "cut short" in reading.source.notes[0]
    path, _ = rewrite(content, lambda X: -X)
    again = (
        mne.io.read_raw(path).get_data() if name in ("edf", "fif") else soundfile.read(path)[0].T
    )
    assert_allclose(again, -truth[:, :n], atol=slack)
    assert "cut short" not in " ".join(parse(path.read_bytes()).source.notes)
    if name == "edf":
        assert edfio.read_edf(path).num_data_records == 57


def test_an_ogg_that_is_chained_or_cut_short(parse):
    tones = np.sin(np.outer([0.1, 0.2], np.arange(40_000))) / 2
    first, second = sound(tones[:, :8000], "OGG", "VORBIS"), sound(-tones, "OGG", "VORBIS")
    reading = parse(first + second)
    assert (reading.source.breaks, reading.source.notes) == ((8000,), ())
    assert_allclose(reading.matrix(), np.hstack([tones[:, :8000], -tones]), atol=0.1)
    reading = parse(second[:-200])
    assert "cut short" in reading.source.notes[0]
    assert_allclose(reading.matrix(), -tones[:, : reading.source.shape[1]], atol=0.1)
    with pytest.raises(InputError, match="other rates or channels"):
        parse(first + sound(tones[:1], "OGG", "VORBIS"))


def test_an_rf64_need_not_count_its_samples(parse):
    content = bytearray(sound(X, "RF64", "PCM_24"))
    count = content.index(b"ds64") + 24
    content[count : count + 8] = bytes(8)
    reading = parse(bytes(content))
    assert_allclose(reading.matrix(), X, atol=1e-6)
    assert reading.source.notes == ()


@pytest.fixture
def part(parse):
    def part(name, content, **options):
        reading = parse(content, **options)
        grid = type(reading.grid).of(reading.matrix())
        return Part(name, reading.source, grid, **reading.beside())

    return part


def test_recordings_are_joined_by_name(parse, part, tmp_path):
    first = pd.DataFrame(X[:, :100].T, columns=NAMES).assign(ECG=X[0, 100:200], EOG=X[1, 100:200])
    first.loc[10:14, "Cz"] = np.nan
    said = {1: b"+1\x150.5\x14BAD\x14\0"}
    second = edf_plus(1e6 * X[[2, 0, 1, 1], :200], ["OZ", "Fp1.", "Cz", "ECG"], [0, 1], said)
    parts = [part("a", first.to_csv(index=False), missing="drop"), part("b", second)]
    write_joined(parts, tmp_path / "both")
    reading = parse((tmp_path / "both").read_bytes(), FactorizeOptions, exclude="none")
    kept = np.r_[:10, 15:100]
    assert_allclose(reading.matrix(), np.hstack([X[:, kept], X[:, :200]]), atol=1e-4)
    assert_allclose(reading.beside()["references"], [[*X[0, 100 + kept], *X[1, :200]]], atol=1e-4)
    source, options = reading.source, reading.options
    assert (list(source.channel_names), source.dropped, source.rate) == (NAMES, ((10, 15),), 100)
    assert (options.breaks, options.ignore) == ([100], [(200, 250)])
    assert source.for_solver(options, 295) == {"breaks": [95], "ignore": [(195, 245)]}
    assert_array_equal(source.in_file(np.array([9, 10, 195])), [9, 15, 200])


@pytest.mark.parametrize(
    ("names", "rate", "cause"),
    [(["Fp1", "Cz", "Pz"], 100, "'Pz', 'Oz'"), (NAMES[:2], 100, "'Oz'"), (NAMES, 50, "50 and 100")],
)
def test_recordings_that_differ_are_not_joined(part, tmp_path, names, rate, cause):
    other = edf_plus(X[: len(names), :200], names, range(200 // rate))
    parts = [part("a", edf_plus(X[:, :200], NAMES, [0, 1])), part("b", other)]
    with pytest.raises(InputError, match=cause):
        write_joined(parts, tmp_path / "both")


def test_a_packed_recording_must_describe_what_it_holds(part, tmp_path):
    write_joined(
        [part(name, edf_plus(X[:, :200], NAMES, [0, 1])) for name in "ab"],
        path := tmp_path / "both",
    )
    content = path.read_bytes()
    for old, new in (
        (b'"breaks":[200]', b'"breaks":[999]'),
        (b'"V","V","V"', b'"V"'),
        (b'"rate":100.0', b'"rate":-1'),
    ):
        assert old in content
        path.write_bytes(content.replace(old, new))
        with pytest.raises(InputError, match="damaged"):
            load(path)
