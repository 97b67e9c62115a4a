"""A job that a worker has claimed: keep its lease, and end it or queue it again.

Each claim raises the row's `run`. A write takes effect only while the row is running under that
same run, so a worker that has lost its lease can change nothing.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from minvol_jobs.db.database import Database
from minvol_jobs.db.tables import jobs
from minvol_jobs.job import Job, Json, State, files_json
from minvol_jobs.queue import transitions
from minvol_jobs.queue.accounts import Account, Accounts
from minvol_jobs.queue.scheduler import Scheduler
from minvol_jobs.settings import Settings
from minvol_jobs.storage import Stored

_LEASED = jobs.c.lease_until.is_not(None)
_MINE = sa.and_(_LEASED, jobs.c.worker == sa.bindparam("name"))


class Leases:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self.accounts = Accounts(database)
        self.scheduler = Scheduler(database, settings.lease_seconds)
        self._renew = (
            jobs.update()
            .where(jobs.c.id == sa.bindparam("job"), jobs.c.run == sa.bindparam("held"), _LEASED)
            .values(lease_until=database.now + settings.lease_seconds)
        )

    def renew(self, job: Job, **columns: Any) -> bool:
        """Extend the lease and save progress. False if the job is no longer this run's."""
        with self.database.transaction() as connection:
            held = {"job": job.id, "held": job.run}
            return connection.execute(self._renew, held | columns).rowcount == 1

    @contextmanager
    def _holding(self, job: Job) -> Iterator[tuple[Account, Job | None, bool]]:
        with self.accounts.locked(job.owner) as account:
            current = transitions.find(account.connection, job.id)
            is_held = current is not None and (current.state, current.run) == ("running", job.run)
            yield account, current, is_held

    def succeed(self, job: Job, files: dict[str, Stored], outcome: Json, seconds: float) -> bool:
        """True if this run's result is the job's. Safe to repeat after a lost connection."""
        with self._holding(job) as (account, current, is_held):
            if current is not None and is_held:
                account.observe("solve", seconds)
                everything = files_json(current.files | files)
                transitions.end(
                    account, current, State.SUCCEEDED, files=everything, outcome=outcome
                )
                return True
            return current is not None and (current.state, current.run) == ("succeeded", job.run)

    def fail(self, job: Job, error: Json) -> bool:
        with self._holding(job) as (account, current, is_held):
            if current is not None and is_held:
                transitions.end(account, current, State.FAILED, error=error)
            return is_held

    def requeue(self, job: Job, *, keep_place: bool = True) -> None:
        """Queue the job again through no fault of its own, so the attempt does not count."""
        with self._holding(job) as (account, current, is_held):
            if current is not None and is_held:
                place = job.created_at if keep_place else account.now
                _requeue(account, job, "handed_back", place, current.attempts - 1)

    def retry_or_fail(self, job: Job, error: Json) -> State | None:
        """Spend the attempt, and queue the job behind the others unless that was its last."""
        with self._holding(job) as (account, current, is_held):
            if current is None or not is_held:
                return None
            if current.attempts < self.settings.max_attempts:
                _requeue(account, job, error["code"], account.now, current.attempts)
                return State.QUEUED
            return transitions.end(account, current, State.FAILED, error=error).state

    def refund_attempt(self, job: Job) -> bool:
        """Refund the attempt of a worker that outlived its lease. False if the job is over."""
        with self._holding(job) as (account, current, _):
            if current is None or current.state.is_final:
                return False
            if current.attempts > (current.state == State.RUNNING):
                transitions.update(account, job.id, attempts=current.attempts - 1)
            return True

    def crash(self, job: Job, cause: str, *, if_expired: bool = False) -> State | None:
        """The job's process is gone: try again, or fail it if that has happened too often."""
        with self._holding(job) as (account, current, is_held):
            if current is None or not is_held:
                return None
            if if_expired:
                lease = sa.select(jobs.c.lease_until).where(jobs.c.id == job.id).with_for_update()
                if account.connection.execute(lease).scalar_one() > account.now:
                    return None
            if current.attempts < self.settings.max_attempts:
                reason = "lease_expired" if if_expired else "process_died"
                _requeue(account, job, reason, job.created_at, current.attempts)
                if if_expired and current.attempts + 1 == self.settings.max_attempts:
                    # It may be only the neighbour of the job that kills whole workers.
                    transitions.update(account, job.id, runs_alone=True)
                return State.QUEUED
            message = (
                f"The job's worker was lost on each of {current.attempts} attempts "
                f"(MINVOL_MAX_ATTEMPTS). The last time, {cause}."
            )
            error = {"code": "worker_lost", "message": message}
            transitions.end(account, current, State.FAILED, error=error)
            return State.FAILED

    def pieces_of(self, job: Job) -> list[Job]:
        with self.database.connect() as connection:
            return transitions.pieces_of(connection, job)

    def held_by(self, worker: str) -> list[Job]:
        with self.database.connect() as connection:
            rows = connection.execute(sa.select(jobs).where(_MINE), {"name": worker}).all()
        return [Job.from_row(row) for row in rows]

    def expired(self) -> list[Job]:
        query = sa.select(jobs).where(_LEASED, jobs.c.lease_until < self.database.now)
        with self.database.connect() as connection:
            return [Job.from_row(row) for row in connection.execute(query).all()]


def _requeue(account: Account, job: Job, reason: str, place: float, attempts: int) -> None:
    account.tallies[f"retries:{reason}"] += 1
    waiting = {"state": State.QUEUED, "queued_at": place, "attempts": attempts}
    transitions.update(account, job.id, **transitions.UNCLAIMED | waiting)
