"""Waiting for jobs to end, with one query for everybody who waits."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

from starlette.concurrency import run_in_threadpool

from minvol_jobs.errors import Unavailable
from minvol_jobs.records import Records

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.004, 0.2


@dataclass(eq=False)
class _Waiter:
    job_id: str
    since: float = field(default_factory=time.monotonic)
    is_over: asyncio.Event = field(default_factory=asyncio.Event)


class Watcher:
    def __init__(self, records: Records) -> None:
        self.records = records
        self.is_closing = False  # the API is stopping, so nobody should go on waiting
        self._waiters: set[_Waiter] = set()
        self._arrived = asyncio.Event()

    async def wait(self, job_id: str, seconds: float) -> None:
        """Return when the job has ended or is gone, or after so long."""
        waiter = _Waiter(job_id)
        self._waiters.add(waiter)
        self._arrived.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(waiter.is_over.wait(), seconds)
        finally:
            self._waiters.discard(waiter)

    async def watch_forever(self) -> None:
        while True:
            await self._pause()
            waiters = list(self._waiters)
            ids = {waiter.job_id for waiter in waiters}
            if self.is_closing:
                ids.clear()
            elif ids:
                try:
                    ids = await run_in_threadpool(self.records.unfinished, ids)
                except Unavailable:
                    await asyncio.sleep(_LONGEST_PAUSE)
            for waiter in waiters:
                if waiter.job_id not in ids:
                    waiter.is_over.set()
                    self._waiters.discard(waiter)

    async def _pause(self) -> None:
        """A twentieth of the shortest wait so far, so a caller loses at most about 5%."""
        self._arrived.clear()
        youngest = time.monotonic() - max((each.since for each in self._waiters), default=0)
        pause = min(youngest / 20, _LONGEST_PAUSE) if self._waiters else None
        await asyncio.sleep(_SHORTEST_PAUSE)
        if pause is None or pause > _SHORTEST_PAUSE:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), pause and pause - _SHORTEST_PAUSE)
