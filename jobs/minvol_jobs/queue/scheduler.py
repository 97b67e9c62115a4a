"""Which job a worker starts next: users take turns, and jobs must fit in its memory."""

from dataclasses import replace

import sqlalchemy as sa

from minvol_jobs.db.database import Database
from minvol_jobs.db.tables import jobs, users
from minvol_jobs.job import Job, State
from minvol_jobs.queue import transitions
from minvol_jobs.queue.accounts import Account, Accounts

_LEASED = jobs.c.lease_until.is_not(None)
_CLAIMABLE = sa.and_(jobs.c.queued_at.is_not(None), jobs.c.memory <= sa.bindparam("capacity"))
_IN_LINE = (jobs.c.queued_at, jobs.c.seq)
_FIRST_IN_LINE = (
    sa.select(jobs).where(_CLAIMABLE, jobs.c.owner == sa.bindparam("user")).order_by(*_IN_LINE)
).limit(1)
# Ordered, so that both planners walk the small index of the line and never the table.
_HAS_WORK = (
    (sa.select(jobs.c.seq).where(_CLAIMABLE, jobs.c.owner == users.c.name).order_by(*_IN_LINE))
    .limit(1)
    .scalar_subquery()
    .is_not(None)
)
_ANY_WORK = sa.select(users.c.name).where(_HAS_WORK).limit(1)
_NEIGHBOURS = sa.select(jobs.c.worker, jobs.c.memory, jobs.c.runs_alone, jobs.c.started_at).where(
    _LEASED, jobs.c.memory_pool == sa.bindparam("pool")
)
_LOCK_POOL = sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(sa.bindparam("pool"))))


class Scheduler:
    def __init__(self, database: Database, lease_seconds: float) -> None:
        self.database, self.lease_seconds = database, lease_seconds
        leased = sa.select(jobs.c.owner).where(_LEASED).cte()
        leased = leased.prefix_with("MATERIALIZED", dialect="postgresql")
        running = sa.select(sa.func.count()).where(leased.c.owner == users.c.name)
        self._next_user = (
            Accounts(database)
            .locking.where(_HAS_WORK)
            .order_by(running.scalar_subquery(), users.c.served_at)
            .limit(1)
        )

    def has_work(self, capacity: int) -> bool:
        with self.database.connect() as connection:
            return connection.execute(_ANY_WORK, {"capacity": capacity}).first() is not None

    def claim(self, worker: str, pid: int, capacity: int, pool: str | None = None) -> Job | None:
        """Start the oldest job of the user whose turn it is, if this worker has the memory.

        The turn is that of whoever has the fewest jobs running, and then has waited longest.
        Workers that name the same `pool` have `capacity` bytes between them.
        A piece comes with its parent's spec, input and files.
        """
        largest, pool = capacity, pool or worker
        # On SQLite, looking first spares every other process a write lock.
        while not self.database.is_sqlite or self.has_work(largest):
            with self.database.transaction() as connection:
                if not self.database.is_sqlite:
                    connection.execute(_LOCK_POOL, {"pool": pool})
                user = connection.execute(self._next_user, {"capacity": largest}).first()
                if user is None:
                    return None
                first = {"user": user.name, "capacity": largest}
                row = connection.execute(_FIRST_IN_LINE, first).first()
                if row is None:
                    continue  # another worker was quicker
                neighbours = connection.execute(_NEIGHBOURS, {"pool": pool}).all()
                own = [each for each in neighbours if each.worker == worker]
                if own and any(each.runs_alone for each in (row, *own)):
                    return None
                room = capacity - sum(each.memory for each in neighbours)
                if row.memory <= room:
                    account = Account.from_row(connection, user)
                    job = self._start(account, Job.from_row(row), worker, pid, pool)
                    account.save()
                    return job
                # Smaller jobs pass it only while those that it first waited for still hold it up.
                # After that, passing could starve it.
                since = max(row.queued_at, user.served_at)
                held_up_by = sum(each.memory for each in neighbours if each.started_at <= since)
                if row.memory + held_up_by <= capacity:
                    return None
                largest = room
        return None

    def _start(self, account: Account, job: Job, worker: str, pid: int, pool: str) -> Job:
        account.served_at = account.now
        if job.run == 0 and job.pieces is None:
            account.observe("wait", account.now - job.created_at)
        job = transitions.update(
            account,
            job.id,
            state=State.RUNNING,
            queued_at=None,
            lease_until=account.now + self.lease_seconds,
            worker=worker,
            pid=pid,
            memory_pool=pool,
            attempts=job.attempts + 1,
            run=job.run + 1,
            started_at=job.started_at if job.is_stack else account.now,  # as its first piece did
        )
        if job.parent is None or job.piece is None:
            return job
        parent = transitions.find(account.connection, job.parent)
        assert parent is not None
        if parent.state == State.QUEUED:
            started = {"state": State.RUNNING, "started_at": account.now, "attempts": 1}
            transitions.update(account, parent.id, **started)
        if job.run == 1 and job.piece + 1 != parent.pieces:
            transitions.queue_piece(account, parent, job.piece + 1)
        return replace(
            job, spec=parent.spec, input=parent.input, files=parent.files, pieces=parent.pieces
        )
