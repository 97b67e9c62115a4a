"""The changes of state that the API and the workers share. Each runs under its owner's lock."""

from typing import Any

import sqlalchemy as sa

from minvol_formats.results import FORMAT_VERSION
from minvol_jobs.db.notifications import notify_ended
from minvol_jobs.db.tables import jobs
from minvol_jobs.job import Job, Json, State, files_json
from minvol_jobs.queue import shared_files, terms
from minvol_jobs.queue.accounts import Account
from minvol_jobs.webhooks import outbox

UNCLAIMED: Json = {"queued_at": None, "lease_until": None, "worker": None, "pid": None}

_INSERT = jobs.insert()
_SELECT = sa.select(jobs).where(jobs.c.id == sa.bindparam("job"))
_UPDATE = jobs.update().where(jobs.c.id == sa.bindparam("job"))
_RETURNING = {change: change.returning(jobs) for change in (_INSERT, _UPDATE)}


def find(connection: sa.Connection, job_id: str) -> Job | None:
    row = connection.execute(_SELECT, {"job": job_id}).first()
    return None if row is None else Job.from_row(row)


def pieces_of(connection: sa.Connection, job: Job) -> list[Job]:
    query = sa.select(jobs).where(jobs.c.parent == job.id).order_by(jobs.c.piece)
    return [Job.from_row(row) for row in connection.execute(query)]


def insert(account: Account, **columns: Any) -> Job:
    blank = {
        "format_version": FORMAT_VERSION,
        "owner": account.name,
        "state": State.QUEUED,
        "queued_at": account.now,
        "created_at": account.now,
        "attempts": 0,
        "run": 0,
        "runs_alone": False,
        "pieces_done": 0,
        "stored_bytes": 0,
        "files": {},
    }
    return _write(account, _INSERT, columns["id"], blank | columns)


def update(account: Account, job_id: str, **columns: Any) -> Job:
    return _write(account, _UPDATE, job_id, {"job": job_id, **columns})


def _write(account: Account, change: sa.Insert | sa.Update, job_id: str, values: Json) -> Job:
    if account.connection.dialect.update_returning:
        return Job.from_row(account.connection.execute(_RETURNING[change], values).one())
    account.connection.execute(change, values)  # SQLite before 3.35
    return Job.from_row(account.connection.execute(_SELECT, {"job": job_id}).one())


def queue_piece(account: Account, parent: Job, piece: int) -> None:
    """Put a piece at the back of its owner's line.

    Claiming one piece queues the next, so a job of any size holds one place in the line and takes
    turns with its owner's other jobs.
    """
    insert(
        account,
        id=f"{parent.id}-{piece}",
        kind=parent.kind,
        spec={},
        memory=parent.memory,
        parent=parent.id,
        piece=piece,
    )


def end(account: Account, job: Job, state: State, **columns: Any) -> Job:
    """Give the job, as its row is now, its final state, and settle all that follows from that."""
    places = (columns.get("files") or files_json(job.files)).values()
    shared = shared_files.among(account.connection, {part.key for part in job.files.values()})
    stored_bytes = sum(place["size"] for place in places if place["key"] not in shared)
    if job.parent is not None:
        stored_bytes = 0  # its parent holds an estimate for all of them
    account.stored_bytes += stored_bytes - job.stored_bytes
    final = UNCLAIMED | {"state": state, "finished_at": account.now}
    ended = update(account, job.id, stored_bytes=stored_bytes, checkpoint=None, **final | columns)
    if job.parent is not None:
        _piece_ended(account, ended, job.parent)
        return ended
    notify_ended(account.connection, job.id)
    account.tallies[f"finished:{job.kind}:{state}"] += 1
    if job.pieces is not None and state != State.SUCCEEDED:
        unfinished = jobs.update().where(jobs.c.parent == job.id, jobs.c.finished_at.is_(None))
        account.connection.execute(unfinished.values(final | {"state": State.CANCELLED}))
    if job.is_stack:  # so that the collector takes what is not discarded now
        account.connection.execute(jobs.update().where(jobs.c.parent == job.id).values(files={}))
    verdict = (ended.outcome or {}).get("verdict")
    terms.add(account.connection, ended, terms.terms_of(verdict=verdict))
    if ended.webhook is not None:
        delivery = outbox.record(account.connection, ended)
        return update(account, job.id, delivery=delivery.model_dump(mode="json"))
    return ended


def _piece_ended(account: Account, piece: Job, parent_id: str) -> None:
    parent = find(account.connection, parent_id)
    assert parent is not None
    if parent.is_stack:  # whose pieces fail alone. It goes in line itself, to join them
        done = parent.pieces_done + 1
        place = parent.created_at if done == parent.pieces else None
        update(account, parent.id, pieces_done=done, queued_at=place, attempts=int(place is None))
    elif piece.error is not None:
        message = f"Piece {piece.piece} of {parent.pieces}: {piece.error['message']}"
        end(account, parent, State.FAILED, error=piece.error | {"message": message})
    elif parent.pieces_done + 1 == parent.pieces:
        end(account, parent, State.SUCCEEDED, pieces_done=parent.pieces)
    else:
        update(account, parent.id, pieces_done=parent.pieces_done + 1)
