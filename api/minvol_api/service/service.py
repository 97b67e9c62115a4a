"""Everything that the routes and the page do to jobs. Methods that are not async may block."""

import hmac
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from starlette.concurrency import run_in_threadpool

from minvol.arrays import Array
from minvol_api.http.turns import Allowance, Turns
from minvol_api.service.admission import Admission, AnyKind
from minvol_api.service.events import EventFeed
from minvol_api.service.lanes import Lane
from minvol_api.service.processes import ProcessPool
from minvol_api.service.retries import retry_of
from minvol_api.service.spool import SpoolAccounts
from minvol_api.service.watcher import Watcher
from minvol_jobs import limits
from minvol_jobs.auth.keys import ADMIN, Keys, User, admin_key, hash_key
from minvol_jobs.db.database import Database
from minvol_jobs.errors import OutcomeUnknown
from minvol_jobs.job import ORIGINAL, Job, NewJob
from minvol_jobs.logs import log
from minvol_jobs.queue import cleanup, naming
from minvol_jobs.queue.broker import Notifier, celery_app
from minvol_jobs.queue.records import Records
from minvol_jobs.queue.registry import WorkerRegistry
from minvol_jobs.settings import MiB, Settings
from minvol_jobs.storage import Stored, open_store
from minvol_jobs.storage.identity import check_store_identity

Input = Array | Path | Stored  # a path is moved, and a stored part copied


class Service:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.settings, self.database = settings, database
        self.records = Records(database, settings)
        self.keys = Keys(database)
        self.registry = WorkerRegistry(database)
        self.store = open_store(settings)
        self.notifier = Notifier(
            lambda: celery_app(settings, database.deployment), is_local=settings.broker_url is None
        )
        self.watcher = Watcher(self.records)
        self.events = EventFeed(self.records, self.user_of)
        readers = ProcessPool(["minvol_api.service.converting"], 250 * MiB)  # MNE, Numba
        plotters = ProcessPool(["minvol_api.service.plots", "minvol_plots.style"], 0)
        waiting = Allowance("files or plots in the works", settings.max_open_requests)
        # Opening a result can mean fetching it from a bucket, in one of the server's 40 threads.
        self.opening = Turns(slots=24, per_user=4)
        self.spool = SpoolAccounts()
        self.pools = readers, plotters
        self.parsing = Lane(readers, Turns(slots=4, per_user=2), waiting)
        self.applying = Lane(readers, Turns(slots=3), waiting)
        self.plotting = Lane(plotters, Turns(slots=3), waiting)
        self._admin_hash = hash_key(admin_key(settings))
        self._is_paired = False
        self._memory, self._memory_read_at = 0, -float("inf")

    def is_admin(self, key_hash: str) -> bool:
        return hmac.compare_digest(key_hash, self._admin_hash)

    def user_of(self, key_hash: str) -> User | None:
        """Whose key has this hash, from `hash_key`."""
        return User(ADMIN) if self.is_admin(key_hash) else self.keys.holder(key_hash)

    def worker_memory(self) -> int:
        """What the largest worker has. Before any has started, what one here would have."""
        if self._is_memory_stale():
            self._memory = self.registry.largest_memory() or limits.worker_memory(self.settings)
            self._memory_read_at = time.monotonic()
        return self._memory

    def _is_memory_stale(self) -> bool:
        return time.monotonic() - self._memory_read_at > 1

    def admission_now(self, kind: AnyKind) -> Admission:
        return Admission(kind, self.settings, self.worker_memory())

    async def admission(self, kind: AnyKind) -> Admission:
        if self._is_memory_stale():
            await run_in_threadpool(self.worker_memory)
        return Admission(kind, self.settings, self._memory)

    def check_store(self) -> None:
        self._is_paired = False
        self.store.check()
        check_store_identity(self.database, self.store)
        self._is_paired = True

    def submit(
        self,
        user: User,
        new: NewJob,
        inputs: Mapping[str, Input] | None = None,
        retry_key: str | None = None,
    ) -> Job:
        """Store the inputs (a file is a `.npy`, but for ORIGINAL), then queue the job."""
        inputs = inputs or {}
        arrays = [value for value in inputs.values() if not isinstance(value, Path | Stored)]
        retry = None if retry_key is None else retry_of(retry_key, new, arrays)
        if inputs and not self._is_paired:
            self.check_store()
        uploaded = sum(value.stat().st_size for value in inputs.values() if isinstance(value, Path))
        if uploaded > MiB:  # worth a query to spare the store
            self.records.check_room(user, retry_key, uploaded + new.result_bytes)
        keys = {name: naming.file_key(self.database.deployment, new.id, name) for name in inputs}
        try:
            files = {name: self._put(keys[name], name, value) for name, value in inputs.items()}
            job = self.records.submit(user, new, files, retry)
        except OutcomeUnknown:
            raise  # a row may name the files, so they are the collector's to judge
        except BaseException:
            cleanup.discard(self.store, set(keys.values()))
            raise
        if job.id == new.id:
            self.notifier.notify()
            log.info("job queued", job=job.id, kind=job.kind, owner=job.owner)
        else:
            cleanup.discard(self.store, set(keys.values()))
        return job

    def cancel(self, user: User, job_id: str) -> Job:
        of_pieces = self.records.piece_keys(job := self.records.get(user, job_id))
        job = self.records.cancel(job)
        log.info("job cancelled", job=job.id, by=user.name)
        if not job.is_gathered:
            cleanup.discard(self.store, of_pieces | naming.run_keys(self.database.deployment, job))
        return job

    def delete(self, user: User, job_id: str) -> None:
        cleanup.delete_job(self.records, self.store, self.records.get(user, job_id))

    def _put(self, key: str, name: str, value: Input) -> Stored:
        if isinstance(value, Stored):
            self.store.put(key, self.store.stream(value))
            return replace(value, key=key, offset=0)
        if not isinstance(value, Path):
            return self.store.put_parts(key, {name: value})[name]
        if name != ORIGINAL:
            return self.store.put_npy(key, value)
        stored = Stored(key, 0, value.stat().st_size)
        self.store.put_file(key, value)
        return stored
