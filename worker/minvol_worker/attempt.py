"""One run of one job, from its claim to the commit of its result."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import numpy as np
import orjson

from minvol.arrays import Array
from minvol.errors import InputError
from minvol_jobs import naming
from minvol_jobs.database import describe
from minvol_jobs.errors import MissingFile, Unavailable
from minvol_jobs.housekeeping import discard
from minvol_jobs.job import RESULT, Job, Json
from minvol_jobs.leases import Leases
from minvol_jobs.logs import log
from minvol_jobs.pairing import check_pairing
from minvol_jobs.store import Store, Stored
from minvol_worker.heartbeat import Heartbeat, Stop, Stopped
from minvol_worker.runners import RUNNERS
from minvol_worker.work import Outcome, Work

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
                log.warning("job handed back", cause=describe(error))
                self._insist(lambda: self.leases.hand_back(self.job, keep_place=False))
                return False
            except Exception as error:
                self._fail(_error_of(error))
        return True

    def _compute(self) -> Outcome:
        job, heartbeat = self.job, self.heartbeat
        try:
            resume_from = self._checkpoint()
            work = Work(
                spec=job.spec,
                input=job.input,
                piece=job.piece,
                arrays={name: self._load(job.files[name]) for name in job.array_names},
                resume_from=resume_from,
                seconds_spent=job.checkpoint["seconds"] if job.checkpoint else 0.0,
                seconds_left=self.leases.settings.max_job_seconds - heartbeat.seconds,
                on_progress=heartbeat.on_progress,
            )
            if resume_from is not None:
                with suppress(InputError):  # a checkpoint is never a reason to fail
                    return RUNNERS[job.kind](work)
            return RUNNERS[job.kind](replace(work, resume_from=None))
        finally:
            heartbeat.is_computing = False

    def _load(self, stored: Stored) -> Array:
        try:
            return np.asarray(self.store.read_array(stored))
        except MissingFile:
            check_pairing(self.leases.database, self.store)  # an unmounted folder is an outage
            raise

    def _checkpoint(self) -> Array | None:
        if self.job.checkpoint is None:
            return None
        try:
            return self._load(Stored.from_json(self.job.checkpoint["A"]))
        except (MissingFile, ValueError):  # gone, or replaced just before the crash
            return None

    def _save_checkpoint(self, A: Array) -> Json:
        key = naming.run_key(self.deployment, self.job, "checkpoint")
        self._leftovers.add(key)
        return self.store.put_parts(key, {"A": A})["A"].to_json()

    def _commit(self, outcome: Outcome) -> None:
        job, seconds = self.job, self.heartbeat.seconds
        result = orjson.dumps(outcome.result, option=orjson.OPT_SERIALIZE_NUMPY)
        key = naming.run_key(self.deployment, job, "result")
        if job.piece is None:
            parts: dict[str, Array | bytes] = {RESULT: result, **outcome.arrays}
            patience = self.leases.settings.lease_seconds
            files = self._insist(lambda: self.store.put_parts(key, parts), patience)
            in_row = outcome.headline | {"seconds": seconds}
        else:
            files, in_row = {}, orjson.loads(result)
        if self._insist(lambda: self.leases.succeed(job, files, in_row, seconds)):
            log.info("job succeeded", seconds=round(seconds, 4))
            self._discard(self._leftovers - {key})
        else:
            self._discard({key})
            self._settle(Stop.LOST)

    def _fail(self, error: Json) -> None:
        if self._insist(lambda: self.leases.fail(self.job, error)):
            log.warning("job failed", cause=error["message"])
            self._discard(self._leftovers)

    def _settle(self, stop: Stop) -> None:
        if stop is Stop.OVERTIME:
            limit = self.leases.settings.max_job_seconds
            message = f"The job had no answer by the limit of {limit:g} s (MINVOL_MAX_JOB_SECONDS)."
            self._fail({"code": "time_limit", "message": message})
        elif stop is Stop.SHUTDOWN:
            self.heartbeat.beat()  # saves the last checkpoint
            self._insist(lambda: self.leases.hand_back(self.job))
            log.info("job handed back", cause="the worker is stopping")
        else:
            log.info("job abandoned", cause="cancelled, or its lease ran out")
            if not self._insist(lambda: self.leases.forgive(self.job)):
                self._discard(self._leftovers)

    def _discard(self, keys: set[str]) -> None:
        if self.job.piece is None:
            discard(self.store, keys)

    def _insist(self, action: Callable[[], T], seconds: float = float("inf")) -> T:
        """Wait out an outage rather than lose finished work."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                return action()
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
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
