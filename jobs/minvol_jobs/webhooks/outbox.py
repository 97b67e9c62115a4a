"""The transactional outbox: a row for each delivery, from the end of its job until it is made.

Claiming a row moves its due time on by a lease, so that one whose sender dies comes round again.
"""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import httpx
import orjson
import sqlalchemy as sa

from minvol_jobs.db.database import Database
from minvol_jobs.db.tables import deliveries, jobs
from minvol_jobs.job import Delivery, Job, Json, State
from minvol_jobs.webhooks.addresses import address_of

RETRY_SECONDS = 24 * 3600
_LONGEST_PAUSE = 3600
# Calls in flight. A receiver that hangs fills its own URL's share or, if each job has a URL of its
# own, its lane's: that of one user's calls to one host and port.
_MOST_FOR_A_URL, _MOST_FOR_A_LANE, MOST_IN_ALL = 16, 48, 384
_LEAST_FOR_A_USER = 4  # even when other users' receivers hold all the rest


@dataclass(frozen=True)
class Message:
    id: str
    job: str
    owner: str
    url: str
    lane: str
    body: bytes
    attempts: int
    created_at: float
    due_at: float


@dataclass(frozen=True)
class Answer:
    """How a call went."""

    error: str | None = None
    is_gone: bool = False  # the receiver wants no more calls
    retry_after: float = 0  # the seconds that it asks to be left alone for

    @property
    def is_for_all(self) -> bool:
        return self.is_gone or self.retry_after > 0


def record(connection: sa.Connection, job: Job) -> Delivery:
    """In the transaction that ends the job. The message outlives the job's deletion."""
    assert job.webhook is not None
    assert job.finished_at is not None
    host, port = address_of(job.webhook)
    delivery = Delivery(id=f"msg_{job.id}", state="pending", next_attempt_at=_date(job.finished_at))
    row = deliveries.insert().values(
        id=delivery.id,
        job=job.id,
        owner=job.owner,
        url=str(httpx.URL(job.webhook)),
        lane=f"{job.owner} {host} {port}",
        body=orjson.dumps(_event(job, job.finished_at), option=orjson.OPT_UTC_Z),
        attempts=0,
        created_at=job.finished_at,
        due_at=job.finished_at,
    )
    connection.execute(row)
    return delivery


def _event(job: Job, finished_at: float) -> Json:
    links = {"self": f"/v1/jobs/{job.id}"}
    if job.state == State.SUCCEEDED:
        links["result"] = f"{links['self']}/result"
    shown = ("id", "kind", "state", "owner", "name", "labels", "outcome", "error")
    data = {name: getattr(job, name) for name in shown} | {"links": links}
    return {"type": f"job.{job.state}", "timestamp": _date(finished_at), "data": data}


def claim(database: Database, in_flight: Collection[Message], seconds: float) -> list[Message]:
    """Lease, for so long, messages that are due and have room beside those in flight."""
    shares = _Shares(in_flight)
    due = sa.select(deliveries).where(
        deliveries.c.due_at <= database.now,
        deliveries.c.id.not_in([message.id for message in in_flight]),
        *(deliveries.c[column].not_in(shares.full(column)) for column in shares.calls),
    )
    due = due.order_by(deliveries.c.due_at).limit(64)
    with database.connect() as connection:  # looking first spares SQLite a write lock
        if connection.execute(due).first() is None:
            return []
    with database.transaction() as connection:
        rows = connection.execute(due.with_for_update(skip_locked=True)).all()
        claimed = [message for row in rows if shares.take(message := Message(*row))]
        ours = deliveries.c.id.in_([message.id for message in claimed])
        connection.execute(deliveries.update().where(ours).values(due_at=database.now + seconds))
    return claimed


class _Shares:
    """The calls in flight, counted by URL, by lane and by user."""

    def __init__(self, in_flight: Collection[Message]) -> None:
        self.calls = {
            column: Counter(getattr(message, column) for message in in_flight)
            for column in ("url", "lane", "owner")
        }

    def full(self, column: str) -> list[str]:
        for_a_user = MOST_IN_ALL if self.calls["owner"].total() < MOST_IN_ALL else _LEAST_FOR_A_USER
        most = {"url": _MOST_FOR_A_URL, "lane": _MOST_FOR_A_LANE, "owner": for_a_user}[column]
        return [value for value, count in self.calls[column].items() if count >= most]

    def take(self, message: Message) -> bool:
        if any(getattr(message, column) in self.full(column) for column in self.calls):
            return False
        for column, counts in self.calls.items():
            counts[getattr(message, column)] += 1
        return True


def settle(database: Database, results: Sequence[tuple[Message, Answer]]) -> None:
    """Record attempts, and show them on their jobs.

    A receiver that is gone, or asks for a pause, means its user's other waiting messages too.
    """
    with database.transaction() as connection:
        now = connection.execute(sa.select(database.now)).scalar_one()
        for message, answer in sorted(results, key=lambda result: result[0].id):  # order of locks
            attempts = message.attempts + 1
            due_at = now + max(pause_after(attempts), answer.retry_after)
            _reschedule(connection, message, answer, attempts, now, due_at)
        for (owner, url), answer in {
            (m.owner, m.url): a for m, a in results if a.is_for_all
        }.items():
            others = deliveries.select().where(deliveries.c.owner == owner, deliveries.c.url == url)
            due_at = now + answer.retry_after
            for row in connection.execute(others.order_by(deliveries.c.id)).all():
                if answer.is_gone or row.due_at < due_at:
                    _reschedule(connection, Message(*row), answer, row.attempts, now, due_at)


def _reschedule(
    connection: sa.Connection,
    message: Message,
    answer: Answer,
    attempts: int,
    now: float,
    due_at: float,
) -> None:
    row = deliveries.c.id == message.id
    delivery = Delivery(id=message.id, state="pending", attempts=attempts, error=answer.error)
    change: sa.Delete | sa.Update
    if answer.error is None or answer.is_gone or now - message.created_at >= RETRY_SECONDS:
        delivery.state = "failed" if answer.error else "delivered"
        change = deliveries.delete().where(row)
    else:
        delivery.next_attempt_at = _date(due_at)
        change = deliveries.update().where(row).values(attempts=attempts, due_at=due_at)
    if connection.execute(change).rowcount:  # or another sender has finished with it
        shown = jobs.update().values(delivery=delivery.model_dump(mode="json"))
        connection.execute(shown.where(jobs.c.id == message.job))


def pause_after(attempts: int) -> float:
    """Exponential backoff from 1 s to an hour, with jitter against a herd of retries."""
    return min(2.0 ** min(attempts - 1, 20), _LONGEST_PAUSE) * random.uniform(0.8, 1)


def _date(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
