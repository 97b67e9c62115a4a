"""The job records as a user reaches them: submit, read, rename, share, cancel and delete."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

import sqlalchemy as sa

from minvol.errors import InputError
from minvol_jobs import webhooks
from minvol_jobs.auth.keys import NAME_PATTERN, User
from minvol_jobs.db.database import Database
from minvol_jobs.db.tables import jobs, users
from minvol_jobs.errors import KeyReused, NoSuchJob, NotOwner, WrongState
from minvol_jobs.job import Job, Json, NewJob, State, files_json
from minvol_jobs.metadata import Naming
from minvol_jobs.queue import quotas, shared_files, terms, transitions
from minvol_jobs.queue.accounts import Account, Accounts
from minvol_jobs.settings import Settings
from minvol_jobs.storage import Stored

_MOST_READERS = 100
_OWNER = jobs.c.owner == sa.bindparam("user")
_EARLIER = sa.select(jobs).where(_OWNER, jobs.c.idempotency_key == sa.bindparam("key"))
_STATES = sa.select(jobs.c.id, jobs.c.state).where(
    jobs.c.id.in_(sa.bindparam("ids", expanding=True))
)


@dataclass(frozen=True)
class Retry:
    """An Idempotency-Key, and a digest of the request that it came with."""

    key: str
    fingerprint: str
    repeats: Callable[[Job], bool] = lambda earlier: False  # though the digests differ


class Records:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self.accounts = Accounts(database)

    def check_room(self, user: User, retry_key: str | None = None, more_bytes: int = 1) -> None:
        """Refuse early what `submit` would refuse, before a body is read or stored."""
        with self.database.connect() as connection:
            if retry_key is None or self._earlier(connection, user, retry_key) is None:
                quotas.check(connection, self.settings, user.name, more_bytes)

    def room(self, user: User) -> int:
        """The bytes that are left of the user's quota."""
        with self.database.connect() as connection:
            return quotas.bytes_left(connection, self.settings, user.name)

    def made_with(self, user: User, retry_key: str) -> Job | None:
        """The job that was submitted with this Idempotency-Key."""
        with self.database.connect() as connection:
            return self._earlier(connection, user, retry_key)

    def _earlier(self, connection: sa.Connection, user: User, key: str) -> Job | None:
        row = connection.execute(_EARLIER, {"user": user.name, "key": key}).first()
        return None if row is None else Job.from_row(row)

    def submit(self, user: User, new: NewJob, files: dict[str, Stored], retry: Retry | None) -> Job:
        """Commit a job whose files are stored, or return the one that this request made before."""
        webhooks.check_url(self.settings, new.metadata.webhook)
        with self.accounts.locked(user.name) as account:
            if retry and (earlier := self._earlier(account.connection, user, retry.key)):
                if earlier.fingerprint != retry.fingerprint and not retry.repeats(earlier):
                    raise KeyReused(
                        "This Idempotency-Key came with another request. Use a new key for each.",
                        "Idempotency-Key",
                    )
                return earlier
            stored_bytes = new.result_bytes + sum(stored.size for stored in files.values())
            quotas.check(account.connection, self.settings, user.name, stored_bytes)
            account.stored_bytes += stored_bytes
            account.tallies[f"submitted:{new.kind}"] += 1
            job = transitions.insert(
                account,
                id=new.id,
                kind=new.kind,
                spec=new.spec,
                input=new.input,
                files=files_json(_share(account, new) | files),
                from_job=new.from_job,
                **new.metadata.model_dump(),
                memory=new.memory,
                stored_bytes=stored_bytes,
                pieces=new.pieces,
                queued_at=None if new.pieces else account.now,
                idempotency_key=retry and retry.key,
                fingerprint=retry and retry.fingerprint,
            )
            terms.add(account.connection, job, terms.terms_of(job.labels, name=job.name))
            for source in dict.fromkeys(new.from_job.split(",") if new.from_job else ()):
                terms.add(account.connection, job, terms.terms_of(from_job=source))
            if new.pieces:
                transitions.queue_piece(account, job, 0)
            return job

    def get(self, user: User, job_id: str, *, may_read: bool = False) -> Job:
        """The job, for its owner and the administrator and, with `may_read`, for its readers."""
        if not re.fullmatch("[0-9a-f]{32}", job_id):  # which a piece's id never is
            raise NoSuchJob
        with self.database.connect() as connection:
            job = transitions.find(connection, job_id)
        if job is None:
            raise NoSuchJob
        return authorize(user, job, may_read=may_read)

    def get_many(self, ids: Collection[str]) -> dict[str, Job]:
        """Those that exist, whoever owns them: `authorize` each before it is shown."""
        with self.database.connect() as connection:
            rows = connection.execute(sa.select(jobs).where(jobs.c.id.in_(ids))).all()
        return {row.id: Job.from_row(row) for row in rows}

    def relabel(self, job: Job, changes: Naming) -> Job:
        """Replace the name, the labels or both: those that `changes` was given."""
        with self.accounts.locked(job.owner) as account:
            job = _current(account, job.id)
            terms.remove(account.connection, job, terms.terms_of(job.labels, name=job.name))
            given = {"name": job.name} | changes.model_dump(exclude_unset=True)
            job = transitions.update(account, job.id, **given)
            terms.add(account.connection, job, terms.terms_of(job.labels, name=job.name))
            return job

    def add_reader(self, job: Job, name: str) -> Job:
        with self.accounts.locked(job.owner) as account:
            job = _current(account, job.id)
            user = sa.select(users.c.name).where(users.c.name == name)
            if not (re.fullmatch(NAME_PATTERN, name) and account.connection.execute(user).first()):
                raise InputError(f"There is no user named {name[:64]!r}.", "user")
            if name in (job.owner, *job.readers):
                return job
            if len(job.readers) >= _MOST_READERS:
                raise InputError(f"A job can have {_MOST_READERS} readers. Remove one.", "user")
            terms.add(account.connection, job, terms.terms_of(reader=name))
            return transitions.update(account, job.id, readers=sorted([*job.readers, name]))

    def remove_reader(self, job: Job, name: str) -> Job:
        """Removing someone who is no reader is no error."""
        with self.accounts.locked(job.owner) as account:
            job = _current(account, job.id)
            terms.remove(account.connection, job, terms.terms_of(reader=name))
            return transitions.update(account, job.id, readers=sorted(set(job.readers) - {name}))

    def unfinished(self, ids: Collection[str]) -> set[str]:
        with self.database.connect() as connection:
            rows = connection.execute(_STATES, {"ids": list(ids)}).all()
        return {row.id for row in rows if not State(row.state).is_final}

    def piece_results(self, job: Job) -> dict[int, Json]:
        """The results of the pieces that have finished so far, in order of index."""
        query = sa.select(jobs.c.piece, jobs.c.outcome).where(
            jobs.c.parent == job.id, jobs.c.outcome.is_not(None)
        )
        with self.database.connect() as connection:
            return dict(connection.execute(query.order_by(jobs.c.piece)).all())

    def piece_keys(self, job: Job) -> set[str]:
        """Of the files that its pieces have stored."""
        with self.database.connect() as connection:
            pieces = transitions.pieces_of(connection, job) if job.is_stack else []
        return {stored.key for piece in pieces for stored in piece.files.values()}

    def cancel(self, job: Job) -> Job:
        """Its worker notices at the next heartbeat. Cancelling twice is no error."""
        with self.accounts.locked(job.owner) as account:
            job = _current(account, job.id)
            if job.state == State.CANCELLED:
                return job
            if job.state.is_final:
                raise WrongState(f"The job has {job.state} already. DELETE removes it.")
            return transitions.end(account, job, State.CANCELLED)

    def delete(self, job: Job) -> tuple[Job, set[str]]:
        """Remove the rows. Returns the job as it last was, and the keys that other jobs hold."""
        with self.accounts.locked(job.owner) as account:
            job = _current(account, job.id)
            if not job.state.is_final:  # so that its webhook hears of it
                job = transitions.end(account, job, State.CANCELLED)
            account.stored_bytes -= job.stored_bytes
            terms.remove(account.connection, job)
            account.connection.execute(jobs.delete().where(jobs.c.parent == job.id))
            account.connection.execute(jobs.delete().where(jobs.c.id == job.id))
            return job, shared_files.release(account, job)


def authorize(user: User, job: Job, *, may_read: bool = False) -> Job:
    """The job as this user may see it."""
    if not (user.is_admin or user.name == job.owner):
        if user.name not in job.readers:
            raise NoSuchJob
        if not may_read:
            raise NotOwner
    return job.seen_by(user.name, user.is_admin)


def _share(account: Account, new: NewJob) -> dict[str, Stored]:
    if new.from_job is None or not new.shared:
        return {}
    source = _current(account, new.from_job)
    files = {name: source.files[name] for name in new.shared}
    if moved := shared_files.hold(account, source, {part.key for part in files.values()}):
        transitions.update(account, source.id, stored_bytes=source.stored_bytes - moved)
    return files


def _current(account: Account, job_id: str) -> Job:
    current = transitions.find(account.connection, job_id)
    if current is None or current.owner != account.name:
        raise NoSuchJob
    return current
