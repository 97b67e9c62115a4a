"""Local copies of the small files that this host has just sent to S3.

An input or a result is read within moments of being written, often on the same host. A copy only
spares that request: it is made once S3 has the file, and losing it loses nothing.
"""

import hashlib
import threading
import time
from contextlib import suppress
from pathlib import Path

from minvol_jobs.store import CHUNK_BYTES, Stored

LARGEST_COPY = CHUNK_BYTES
_FRESH_SECONDS = 2  # less than a restart of the host, since a copy is never flushed


class Copies:
    def __init__(self, folder: Path, store_url: str) -> None:
        self.folder, self.store_url = folder, store_url
        self._is_clearing = threading.Lock()

    def keep(self, key: str, data: bytes) -> None:
        self.drop(key)
        if len(data) <= LARGEST_COPY:
            with suppress(OSError):
                self._path(key).write_bytes(data)
        if self._is_clearing.acquire(blocking=False):
            threading.Thread(target=self._clear_forever, name="copies", daemon=True).start()

    def read(self, stored: Stored) -> bytes | None:
        path = self._path(stored.key)
        with suppress(OSError):
            if _is_fresh(path):
                data = path.read_bytes()[stored.offset : stored.offset + stored.size]
                if len(data) == stored.size:  # or the disk filled up under it
                    return data
        return None

    def drop(self, key: str) -> None:
        with suppress(OSError):
            self._path(key).unlink()

    def _path(self, key: str) -> Path:
        return self.folder / hashlib.sha256(f"{self.store_url}/{key}".encode()).hexdigest()

    def _clear_forever(self) -> None:
        while True:
            time.sleep(_FRESH_SECONDS)
            for path in self.folder.glob("*"):
                with suppress(OSError):  # another process was first
                    if not _is_fresh(path):
                        path.unlink()


def _is_fresh(path: Path) -> bool:
    return abs(time.time() - path.stat().st_mtime) < _FRESH_SECONDS
