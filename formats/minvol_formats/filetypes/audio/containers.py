"""What libsndfile does not tell of a file: a WAV's chunks, a FLAC's blocks and an Ogg's streams."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from minvol_formats.messages import damage_refused

PLAIN = {"PCM_U8", "PCM_S8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"}  # of a fixed size
WAVS = {"WAV", "WAVEX", "RF64"}

_MOST_PARTS = 1000
_FIRST_PAGE, _LAST_PAGE = 2, 4


@contextmanager
def opened(path: Path, part: slice | None = None) -> Iterator[Any]:
    """The sound in the file, or in these bytes. Given a path, libsndfile would look beside it."""
    import soundfile

    with damage_refused("audio"), path.open("rb") as file:
        file.seek(part.start if part else 0)
        stream = io.BytesIO(file.read(part.stop - part.start)) if part else file
        with soundfile.SoundFile(stream) as sound:
            yield sound


def byte_order(file: IO[bytes]) -> Literal["big", "little"]:
    file.seek(0)
    return "big" if file.read(4) == b"RIFX" else "little"


def wav_chunks(file: IO[bytes]) -> dict[bytes, slice]:
    """Where each chunk's content lies, going by the size that it claims."""
    order, position, found = byte_order(file), 12, dict[bytes, slice]()
    for _ in range(_MOST_PARTS):
        file.seek(position)
        if len(head := file.read(8)) < 8:
            break
        size = int.from_bytes(head[4:], order)
        if head[:4] == b"data" and b"ds64" in found:
            file.seek(found[b"ds64"].start + 8)
            size = min(int.from_bytes(file.read(8), order), 2**50)
        found.setdefault(head[:4], slice(position + 8, position + 8 + size))
        position += 8 + size + size % 2
    return found


def flac_blocks(file: IO[bytes]) -> list[tuple[int, bytes]]:
    """The kind and the content of each block of metadata. The file is left at its first frame."""
    file.seek(4)
    blocks: list[tuple[int, bytes]] = []
    while len(blocks) < _MOST_PARTS:
        head = file.read(4)
        blocks.append((head[0] & 127, file.read(int.from_bytes(head[1:]))))
        if head[0] & 128:
            return blocks
    raise ValueError("it has too many blocks of metadata")


def ogg_streams(path: Path) -> tuple[list[slice], bool]:
    """The whole pages of each stream of a chain, and whether the last has its end."""
    starts, position, flags, size = [0], 0, _FIRST_PAGE, path.stat().st_size
    with path.open("rb") as file:
        while len(head := file.read(27)) == 27 and head.startswith(b"OggS"):
            body = sum(file.read(head[26]))
            if position + 27 + head[26] + body > size:
                break
            if head[5] & _FIRST_PAGE and not flags & _FIRST_PAGE:
                starts.append(position)
            flags, position = head[5], file.seek(body, io.SEEK_CUR)
    if len(starts) > _MOST_PARTS:
        raise ValueError("it chains too many streams")
    return list(map(slice, starts, [*starts[1:], position])), bool(flags & _LAST_PAGE)
