"""Sound files, judged by SciPy's reader of WAV where it can."""

import io
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import wavfile

from minvol import InputError
from minvol_formats import LimitError, Limits, load, write_signals
from tests.formats.writers import saved

X = np.random.default_rng(0).integers(-100, 100, (3, 500)) / 128
REAL = sorted((Path(__file__).resolve().parents[3] / "shared" / "recordings").glob("*.wav"))
LOSSLESS = [
    *(("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
    *(("RF64", "PCM_24"), ("WAVEX", "PCM_16"), ("FLAC", "PCM_16"), ("FLAC", "PCM_24")),
]


def sound(container="WAV", subtype="PCM_16", samples=X, **keywords):
    return saved(soundfile.write, samples.T, 8000, subtype, format=container, **keywords)


@pytest.mark.parametrize(("container", "subtype"), LOSSLESS)
def test_sound_is_read_and_comes_back_in_its_coding(parse, rewrite, container, subtype):
    reading = parse(sound(container, subtype))
    assert_array_equal(reading.matrix(), X)
    assert reading.source.rate == 8000
    path, notes = rewrite(sound(container, subtype), lambda X: -X, exclude="1")
    info = soundfile.info(path)
    assert (info.format, info.subtype, info.samplerate, notes) == (container, subtype, 8000, "")
    assert_array_equal(soundfile.read(path)[0].T, X * [[-1], [1], [-1]])


def test_a_wavs_markers_and_byte_order_stay(rewrite):
    cue = b"cue " + struct.pack(">I", 4) + bytes(4)
    content = bytearray(sound(endian="BIG") + cue)
    struct.pack_into(">I", content, 4, len(content) - 8)
    assert rewrite(bytes(content), lambda X: X)[0].read_bytes() == content


def test_nothing_clips(rewrite):
    path, notes = rewrite(sound(), lambda X: 3 * X)
    assert_array_equal(wavfile.read(path)[1].T, 3 * X)
    assert "past full scale" in notes
    with pytest.raises(InputError, match=r"clip.*wav"):
        rewrite(sound("FLAC"), lambda X: 3 * X)
    assert_array_equal(wavfile.read(rewrite(sound("FLAC"), lambda X: 3 * X, "wav")[0])[1].T, 3 * X)


def test_ogg(rewrite):
    tones = np.sin(np.outer([0.1, 0.2], np.arange(8000))) / 2
    path, notes = rewrite(sound("OGG", "VORBIS", tones), lambda X: X[::-1])
    assert_allclose(load(path), tones[::-1], atol=0.1)
    assert (path.suffix, "lossy" in notes) == (".ogg", True)


def test_sources_as_wav_can_be_heard(tmp_path):
    [note] = write_signals(X * 1e-4, tmp_path / "S.wav", "wav", 16_000).notes
    rate, samples = wavfile.read(tmp_path / "S.wav")
    assert_allclose(samples.T, X * 0.99 / np.abs(X).max(), rtol=1e-6)
    assert (rate, note[:10]) == (16_000, "Multiplied")
    with pytest.raises(InputError, match="Give rate"):
        write_signals(X, tmp_path / "S.wav", "wav", None)


def test_limits_and_damage(parse):
    silence = sound("FLAC", samples=np.zeros((2, 200_000)))
    with pytest.raises(LimitError, match="unpacked_bytes"):
        parse(silence, limits=Limits(unpacked_bytes=10**6))
    with pytest.raises(LimitError, match="entries"):
        parse(sound(), limits=Limits(entries=1000))


@pytest.mark.parametrize("path", REAL, ids=lambda path: path.name)
@pytest.mark.filterwarnings("ignore")
def test_real_files_agree_with_scipy(rewrite, path):
    truth = wavfile.read(io.BytesIO(path.read_bytes()))[1].T
    if truth.dtype.kind != "f":
        half = 2.0 ** (8 * truth.itemsize - 1)
        truth = truth / half - (truth.dtype.kind == "u")
    assert_array_equal(load(path), truth)
    assert rewrite(path.read_bytes(), lambda X: X)[0].read_bytes() == path.read_bytes()


def test_a_flac_keeps_every_tag_and_picture(rewrite):
    def counted(text):
        return struct.pack("<I", len(text)) + text

    tags = [b"TITLE=Rain", "MICROPHONE=Røde".encode(), b"REPLAYGAIN_TRACK_PEAK=0.7"]
    comments = counted(b"recorder") + struct.pack("<I", 3) + b"".join(map(counted, tags))
    picture = struct.pack(">II9s6I", 3, 9, b"image/png", 0, 1, 1, 8, 0, 4) + b"\x89PNG"
    blocks = b"".join(
        bytes([k]) + len(b).to_bytes(3) + b for k, b in ((4, comments), (134, picture))
    )
    plain = sound("FLAC")
    content = plain[:42] + blocks + plain[46 + int.from_bytes(plain[43:46]) :]
    path, _ = rewrite(content, lambda X: -X, history="removed 0")
    assert_array_equal(soundfile.read(path)[0].T, -X)
    kept = [each in path.read_bytes() for each in (*tags, picture, b"HISTORY=removed 0")]
    assert kept == [True, True, False, True, True]
    with soundfile.SoundFile(path) as found:
        assert found.title == "Rain"


@pytest.mark.parametrize("coding", [("WAV", "FLOAT"), ("RF64", "PCM_24"), ("OGG", "VORBIS")])
def test_sound_says_what_was_removed_and_forgets_its_peaks(rewrite, coding):
    path, _ = rewrite(sound(*coding), lambda X: X / 2, history="removed 0")
    with soundfile.SoundFile(path) as found:
        assert (found.comment, found.frames) == ("removed 0", 500)
    assert b"PEAK" not in path.read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error():
    with pytest.raises(OSError, match="No space"):
        write_signals(X, Path("/dev/full"), "wav", 8000)
