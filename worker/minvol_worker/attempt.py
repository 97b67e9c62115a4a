"""One run of one job, from its claim to the commit of its result."""

import time
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
import orjson

from minvol.arrays import Array
from minvol.errors import InputError
from minvol_jobs.errors import DiskFull, Misconfigured, MissingFile, Unavailable, describe
from minvol_jobs.job import RESULT, Job, Json, State
from minvol_jobs.kinds.base import Arrays, Output, Piece, StackKind, Work
from minvol_jobs.kinds.registry import KINDS
from minvol_jobs.logs import log
from minvol_jobs.queue import naming
from minvol_jobs.queue.cleanup import discard
from minvol_jobs.queue.leases import Leases
from minvol_jobs.storage import Store, Stored
from minvol_jobs.storage.identity import check_store_identity
from minvol_jobs.storage.store import Part
from minvol_worker.heartbeat import Heartbeat, Stop, Stopped

T = TypeVar("T")

_RETRY_SECONDS = 0.25


class Attempt:
    def __init__(
        self, leases: Leases, store: Store, job: Job, is_stopping: Callable[[], bool]
    ) -> None:
        self.leases, self.store, self.job = leases, store, job
        self.deployment = leases.database.deployment
        self.heartbeat = Heartbeat(leases, job, is_stopping, self._save_checkpoint, self._settle)
        # Files that are of no use once the job has ended.
        self._leftovers = naming.run_keys(self.deployment, job) if job.run > 1 else set()
        self._seconds_of_pieces = 0.0

    def run(self) -> bool:
        """False if the store is down, so that the next job would fare no better."""
        log.info("job started", kind=self.job.kind, owner=self.job.owner, attempt=self.job.attempts)
        with self.heartbeat:
            try:
                self._commit(self._compute())
            except Stopped:
                assert self.heartbeat.stop is not None
                self._settle(self.heartbeat.stop)
            except Unavailable as error:
                if self._store_works():
                    self._not_stored(error)
                    return True
                log.warning("job requeued", cause=describe(error))
                retry_forever(lambda: self.leases.requeue(self.job, keep_place=False))
                return False
            except Exception as error:
                self._fail(_error_of(error))
        return True

    def _compute(self) -> Output:
        job, heartbeat, kind = self.job, self.heartbeat, KINDS[self.job.kind]
        try:
            work = Work(
                arrays=self._inputs(),
                input=job.input or {},
                on_progress=heartbeat.on_progress,
                piece=job.piece,
                may_stream=True,
                seconds_spent=job.checkpoint["seconds"] if job.checkpoint else 0.0,
                seconds_left=self.leases.settings.max_job_seconds - heartbeat.seconds,
            )
            spec = kind.from_stored(job.spec, work.arrays)
            if isinstance(kind, StackKind) and job.piece is None:
                return kind.join(spec, work, self._pieces())
            if resume_from := self._checkpoint():
                with suppress(InputError):  # a checkpoint is never a reason to fail
                    return kind.run(spec, replace(work, resume_from=resume_from))
            return kind.run(spec, work)
        finally:
            heartbeat.is_computing = False

    def _inputs(self) -> Arrays:
        """Of a stack, a piece gets only its own matrices, and the run that joins them none."""
        job, kind = self.job, KINDS[self.job.kind]
        stack = kind.matrix if isinstance(kind, StackKind) else None
        arrays = {name: self._load(job.files[name]) for name in job.array_names if name != stack}
        if stack and job.piece is not None:
            own = job.matrices_of(job.piece)
            arrays[stack] = self._read(lambda: self.store.read_slice(job.files[stack], own))
        return arrays

    def _pieces(self) -> list[Piece]:
        rows = retry_forever(lambda: self.leases.pieces_of(self.job))
        self._leftovers |= {stored.key for row in rows for stored in row.files.values()}
        self._seconds_of_pieces = sum((row.outcome or {}).get("seconds", 0) for row in rows)
        return [
            self._as_piece(row.files, row.error, self.job.matrices_of(at))
            for at, row in enumerate(rows)
        ]

    def _as_piece(self, files: dict[str, Stored], error: Json | None, at: slice) -> Piece:
        def describe() -> Json:
            self.heartbeat.on_storing()
            return dict(orjson.loads(self._read(lambda: self.store.read(files[RESULT]))))

        layouts = {name: (part.shape, part.dtype) for name, part in files.items() if part.shape}
        return Piece(
            at.stop - at.start, error, layouts, describe, lambda name: self._load(files[name])
        )

    def _load(self, stored: Stored) -> Array:
        return np.asarray(self._read(lambda: self.store.read_array(stored)))

    def _read(self, read: Callable[[], T]) -> T:
        try:
            return self._wait_for_store(read)
        except MissingFile:
            # A store that is gone is an outage.
            check_store_identity(self.leases.database, self.store)
            raise

    def _checkpoint(self) -> Arrays | None:
        places = {name: at for name, at in (self.job.checkpoint or {}).items() if name != "seconds"}
        try:
            return {name: self._load(Stored.from_json(at)) for name, at in places.items()}
        except (MissingFile, Misconfigured, ValueError):  # gone, or replaced at the crash
            return None

    def _save_checkpoint(self, arrays: Arrays) -> Json:
        key = naming.run_key(self.deployment, self.job, "checkpoint")
        self._leftovers.add(key)
        return {name: part.to_json() for name, part in self.store.put_parts(key, arrays).items()}

    def _commit(self, output: Output) -> None:
        job, seconds = self.job, self.heartbeat.seconds
        key = naming.run_key(self.deployment, job, "result")
        if not job.is_gathered:
            parts: dict[str, Part] = {RESULT: orjson.dumps(output.describe())}
            parts |= output.arrays
            for made in (output.streamed, output.stacked):
                parts |= {name: array.mapped(self._storing) for name, array in made.items()}
            files = self._wait_for_store(lambda: self.store.put_parts(key, parts))
            in_row = output.outcome | {"seconds": seconds + self._seconds_of_pieces}
        else:
            files, in_row = {}, output.describe()
        if retry_forever(lambda: self.leases.succeed(job, files, in_row, seconds)):
            log.info("job succeeded", seconds=round(seconds, 4))
            self._discard_leftovers(keep={key})
        else:
            self._discard({key})
            self._settle(Stop.LOST)

    def _storing(self, block: Array) -> Array:
        self.heartbeat.on_storing()
        return block

    def _fail(self, error: Json) -> None:
        if retry_forever(lambda: self.leases.fail(self.job, error)):
            log.warning("job failed", cause=error["message"])
            self._discard_leftovers()

    def _store_works(self) -> bool:
        with suppress(Unavailable):
            check_store_identity(self.leases.database, self.store)
            self.store.check()
            return True
        return False

    def _not_stored(self, cause: Unavailable) -> None:
        """The store works, but not for this job. That is no outage, and may never change."""
        attempts = f"on {self.job.attempts} attempts (MINVOL_MAX_ATTEMPTS)"
        message = f"The job's arrays could not be read or stored {attempts}. {cause}"
        error = {"code": "storage_failed", "message": message}
        if isinstance(cause, DiskFull):
            message = (
                f"The server's disk had too little room for the job's arrays {attempts}. "
                "Delete jobs, use fewer samples, or ask the administrator."
            )
            error = {"code": "disk_full", "message": message}
        state = retry_forever(lambda: self.leases.retry_or_fail(self.job, error))
        log.warning("job's arrays not stored", cause=describe(cause), state=state)
        if state == State.FAILED:
            self._discard_leftovers()

    def _settle(self, stop: Stop) -> None:
        if stop is Stop.OVERTIME:
            limit = self.leases.settings.max_job_seconds
            message = f"The job had no answer by the limit of {limit:g} s (MINVOL_MAX_JOB_SECONDS)."
            self._fail({"code": "time_limit", "message": message})
        elif stop is Stop.SHUTDOWN:
            self.heartbeat.beat()  # saves the last checkpoint
            retry_forever(lambda: self.leases.requeue(self.job))
            log.info("job requeued", cause="the worker is stopping")
        else:
            log.info("job abandoned", cause="cancelled, or its lease ran out")
            if not retry_forever(lambda: self.leases.refund_attempt(self.job)):
                self._discard_leftovers()

    def _discard_leftovers(self, keep: Set[str] = frozenset()) -> None:
        self.heartbeat.drop_checkpoint()
        self._discard(self._leftovers - keep)

    def _discard(self, keys: set[str]) -> None:
        if not self.job.is_gathered:
            discard(self.store, keys)

    def _wait_for_store(self, action: Callable[[], T]) -> T:
        """Keep trying for the length of a lease, unless the job is stopped meanwhile."""
        deadline = time.monotonic() + self.leases.settings.lease_seconds
        while True:
            try:
                return action()
            except Unavailable:
                if self.heartbeat.stop is not None:
                    raise Stopped from None
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)


def retry_forever(action: Callable[[], T]) -> T:
    """Wait out an outage of the database rather than lose finished work."""
    while True:
        try:
            return action()
        except Unavailable:
            time.sleep(_RETRY_SECONDS)


def _error_of(error: Exception) -> Json:
    if isinstance(error, InputError):
        return {"code": "bad_input", "message": str(error), "field": error.field}
    if isinstance(error, MemoryError):
        return {"code": "out_of_memory", "message": "The worker ran out of memory."}
    if isinstance(error, MissingFile):
        return {"code": "data_missing", "message": str(error)}
    log.exception("job raised")
    message = f"minvol failed with {type(error).__name__}. The worker's log has the details."
    return {"code": "internal", "message": message}
