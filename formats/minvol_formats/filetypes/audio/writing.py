"""New samples in a sound file, and signals as a new WAV. Nothing clips."""

import io
import shutil
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.filetypes.audio.containers import (
    PLAIN,
    WAVS,
    byte_order,
    flac_blocks,
    opened,
    wav_chunks,
)
from minvol_formats.grid import Grid
from minvol_formats.table import Replacement

_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_MOST_CHANNELS = 1024
_WRITTEN_FRAMES = 1 << 14  # libvorbis puts all that it is given on the stack
_STREAM_INFO, _SEEK_TABLE, _COMMENTS = 0, 3, 4  # of FLAC's blocks


class _PastFullScale(Exception):
    """The format has no room for a sample."""


class _Watched(io.FileIO):
    """Keeps the error of a full disk, which libsndfile would drop or misname."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)


def write_wav(grid: Grid, target: Path, rate: float, history: str = "") -> list[str]:
    """Channels x samples as 32-bit floats, which do not clip."""
    d, n = grid.shape
    if d > _MOST_CHANNELS or not 1 <= round(rate) < 2**31:
        raise InputError(f"WAV cannot hold {d:,} channels at {rate:g} Hz. Use npy.", "format")
    container = "WAV" if 4 * d * n < 2**32 - 2**16 else "RF64"
    _write(target, grid.column_blocks(), {"comment": history}, round(rate), d, "FLOAT", container)
    return [] if rate == round(rate) else [f"WAV's rate is a whole number: {round(rate)} Hz."]


def write_back(source: Path, is_whole: bool, new: Replacement, target: Path) -> list[str]:
    with opened(source) as sound:
        tags, rate, d = sound.copy_metadata(), sound.samplerate, sound.channels
        container, subtype = sound.format, sound.subtype
    tags["comment"] = f"{tags.get('comment', '')}\n{new.history}".strip()
    blocks = (_stored(block, subtype) for block in new.blocks())
    try:
        if container == "FLAC":
            with tempfile.TemporaryDirectory(dir=target.parent) as folder:
                _write(frames := Path(folder, "frames"), blocks, {}, rate, d, subtype, container)
                _with_metadata(source, frames, new.history, target)
            return []
        if container in WAVS and subtype in PLAIN and is_whole:
            _overwrite(source, target, blocks, rate, subtype, new.history)
            return []
        if container not in WAVS or subtype in PLAIN:
            _write(target, blocks, tags, rate, d, subtype, container)
            return [
                "Wrote a new WAV, without the markers of the one that is cut short."
                if container in WAVS
                else "Ogg is lossy, so every channel changed a little. Only the usual tags stay."
            ]
        reason = f"The file's {subtype} coding is lossy"
    except _PastFullScale:
        reason = "The answer goes past full scale"
        if container not in WAVS:
            raise InputError(f"{reason}, which FLAC would clip. Ask for wav.", "format") from None
    write_wav(new.grid, target, rate, new.history)
    return [f"{reason}, so it was written as 32-bit floats, without the file's tags and markers."]


def _stored(block: Array, subtype: str) -> Array:
    """Whole numbers are rounded here, so that a sample that was not replaced keeps its bits."""
    if not (bits := _BITS.get(subtype)):
        return block
    levels = np.rint(block.astype(float) * 2 ** (bits - 1))
    if levels.min() < -(2 ** (bits - 1)) or levels.max() >= 2 ** (bits - 1):
        raise _PastFullScale
    return np.asarray(levels.astype(np.int32) << (32 - bits))


def _overwrite(
    source: Path, target: Path, blocks: Iterable[Array], rate: int, subtype: str, history: str
) -> None:
    """A copy with new samples, so that markers and every other chunk stay."""
    import soundfile

    shutil.copyfile(source, target)
    with target.open("r+b") as file:
        chunks, order = wav_chunks(file), byte_order(file)
        file.seek(chunks[b"data"].start)
        for block in blocks:
            encoded = io.BytesIO()
            soundfile.write(encoded, block.T, rate, subtype, order.upper(), format="RAW")
            file.write(encoded.getbuffer())
        if history:
            for peaks in chunks.keys() & {b"PEAK", b"levl"}:  # of the old samples
                file.seek(chunks[peaks].start - 8)
                file.write(b"JUNK")
            _append_comment(file, chunks, history)


def _append_comment(file: IO[bytes], chunks: dict[bytes, slice], comment: str) -> None:
    """Unless the file's sizes leave its end open, or have no room."""
    order, text = byte_order(file), comment.encode() + b"\0"
    text += bytes(len(text) % 2)
    content = b"INFOICMT" + len(text).to_bytes(4, order) + text
    end = file.seek(0, io.SEEK_END)
    at, width = (chunks[b"ds64"].start, 8) if b"ds64" in chunks else (4, 4)
    if 0 <= end - max(chunk.stop for chunk in chunks.values()) <= 1 and end < 256**width - 2**16:
        file.write(bytes(end % 2) + b"LIST" + len(content).to_bytes(4, order) + content)
        size = file.tell() - 8
        file.seek(at)
        file.write(size.to_bytes(width, order))


def _with_metadata(source: Path, frames: Path, history: str, target: Path) -> None:
    """The new FLAC with the old one's tags and pictures, of which libsndfile knows only a few."""
    with source.open("rb") as old, frames.open("rb") as new, target.open("wb") as file:
        theirs, ours = flac_blocks(old), dict(flac_blocks(new))
        blocks = [each for each in theirs if each[0] not in (_STREAM_INFO, _SEEK_TABLE, _COMMENTS)]
        comments = _comments(dict(theirs).get(_COMMENTS, bytes(8)), history)
        blocks = [(_STREAM_INFO, ours[_STREAM_INFO]), (_COMMENTS, comments), *blocks]
        file.write(b"fLaC")
        for count, (kind, content) in enumerate(blocks, 1):
            is_last = count == len(blocks)
            file.write(bytes([kind | 128 * is_last]) + len(content).to_bytes(3) + content)
        shutil.copyfileobj(new, file)


def _comments(block: bytes, history: str) -> bytes:
    """Vorbis comments, with the history and without the old samples' loudness."""
    stream = io.BytesIO(block)
    vendor = stream.read(int.from_bytes(stream.read(4), "little"))
    stream.read(4)
    tags = list(iter(lambda: stream.read(int.from_bytes(stream.read(4), "little")), b""))
    tags = [tag for tag in tags if not tag.upper().startswith(b"REPLAYGAIN_")]
    tags += [b"HISTORY=" + history.encode()] if history else []
    vendor, *tags = (struct.pack("<I", len(text)) + text for text in (vendor, *tags))
    return vendor + struct.pack("<I", len(tags)) + b"".join(tags)


def _write(target: Path, blocks: Iterable[Array], tags: dict[str, str], *coding: Any) -> None:
    """`coding` is the rate, the channels, the subtype and the container."""
    import soundfile

    with _Watched(target, "w+") as file:
        with soundfile.SoundFile(file, "w", *coding[:3], format=coding[3]) as sound:
            for tag in filter(tags.get, tags):
                setattr(sound, tag, tags[tag])
            for block in blocks:
                frames = block.T if block.dtype == np.int32 else block.T.astype(np.float32)
                for start in range(0, len(frames), _WRITTEN_FRAMES):
                    sound.write(frames[start : start + _WRITTEN_FRAMES])
        if file.error:
            raise file.error
