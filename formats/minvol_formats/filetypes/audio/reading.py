"""The samples of a sound file, as far as it is whole."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np

from minvol import InputError
from minvol_formats.filetypes.audio.containers import PLAIN, WAVS, ogg_streams, opened, wav_chunks
from minvol_formats.filetypes.audio.writing import write_back
from minvol_formats.grid import TILE_ENTRIES, Grid, Tile
from minvol_formats.messages import cut_short, damage_refused
from minvol_formats.recording import Recording
from minvol_formats.table import Table, Task, matrix_shape

_UNKNOWN_LENGTH = range(0x7FFF0000, 2**32)  # from a program that wrote to a pipe
_FLAC_STEP = 256  # samples; as many may be lost before a cut


def read_audio(task: Task) -> Table:
    parts: list[slice | None] = [None]
    with opened(task.path) as sound:
        d, rate, container, subtype = sound.channels, sound.samplerate, sound.format, sound.subtype
        lengths, claimed = [sound.frames], None
    dtype = np.dtype(float if subtype in ("PCM_32", "DOUBLE") else np.float32)
    with damage_refused("audio"):
        if container == "OGG":
            streams, is_whole = ogg_streams(task.path)
            parts, lengths = [*streams], [_length(task.path, part, d, rate) for part in streams]
        elif container == "FLAC":
            if (claimed := lengths[0]) >= 2**62:
                raise ValueError("it does not say how long it is")
            _check_unpacked(task, d * claimed * dtype.itemsize)
            lengths = [_decodable(task.path, claimed)]
            is_whole = lengths[0] == claimed
        else:
            with task.path.open("rb") as file:
                data = wav_chunks(file)[b"data"]
            is_open = container != "RF64" and data.stop - data.start in _UNKNOWN_LENGTH
            is_whole = is_open or data.stop <= task.path.stat().st_size
    d, n = matrix_shape((d, sum(lengths)), task)
    if container not in WAVS or subtype not in PLAIN:
        _check_unpacked(task, d * n * dtype.itemsize)
    firsts = [0, *accumulate(lengths)]

    def tiles() -> Iterator[Tile]:
        step = max(1, TILE_ENTRIES // d)
        for part, first, last in zip(parts, firsts, firsts[1:], strict=False):
            with opened(task.path, part) as sound:
                for start in range(first, last, step):
                    stop = min(start + step, last)
                    frames = sound.read(stop - start, dtype.name, always_2d=True)
                    if len(frames) < stop - start:
                        raise ValueError(f"it holds {start + len(frames)} of its {n} samples")
                    yield slice(start, stop), slice(0, d), frames

    return Table(
        Grid((n, d), dtype, tiles, column_major=True),
        partial(write_back, task.path, is_whole),
        notes=() if is_whole else (cut_short(n, claimed, "samples"),),
        layout="columns",
        about=Recording(rate=rate, breaks=tuple(sorted(set(firsts) - {0, n}))),
    )


def _check_unpacked(task: Task, size: int) -> None:
    task.limits.check("unpacked_bytes", size, "Send a shorter recording.")


def _length(path: Path, part: slice, d: int, rate: int) -> int:
    with opened(path, part) as sound:
        if (sound.channels, sound.samplerate) != (d, rate):
            raise InputError("This Ogg chains sounds of other rates or channels. Send just one.")
        return int(sound.frames)


def _decodable(path: Path, claimed: int) -> int:
    """How many of a FLAC's samples are there. They are counted only if the last is missing."""
    import soundfile

    with opened(path) as sound, suppress(soundfile.LibsndfileError):
        sound.seek(claimed - 1)
        if len(sound.read(1)):
            return claimed
    count = 0
    with opened(path) as sound, suppress(soundfile.LibsndfileError):
        while found := len(sound.read(_FLAC_STEP)):
            count += found
    if not count:
        raise ValueError("it holds no whole frame")
    return count
