"""The outbox and its sender, against a real receiver. The fault harness adds the crashes."""

import asyncio
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from email.utils import formatdate

import pytest
from standardwebhooks import WebhookVerificationError

from minvol.errors import InputError
from minvol_jobs import webhooks
from minvol_jobs.db.tables import deliveries
from minvol_jobs.metadata import Metadata
from minvol_jobs.settings import Settings
from minvol_jobs.webhooks import outbox, sender
from tests.support.processes import until
from tests.support.receiver import Receiver


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@contextmanager
def sending(queue, **settings):
    loop = asyncio.new_event_loop()
    changed = queue.server.settings.model_copy(update=settings)
    task = loop.create_task(sender.Sender(queue.database, changed).run())

    def run():
        with suppress(asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([task]))

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join()


def ended(queue, url, owner="ada"):
    return queue.records.cancel(queue.submit(owner, metadata=Metadata.parse(webhook=url)))


def attempted(queue, job, attempts=1):
    return until(lambda: (now := queue.now(job).delivery).attempts >= attempts and now)


def test_each_way_to_end_is_announced_once_and_signed_with_its_owners_secret(queue, receiver):
    metadata = Metadata.parse(name="Δ", labels="subject:7", webhook=f"{receiver.url}/a?b=é")
    succeeded, failed, sweep, cancelled, deleted = (
        queue.submit("ada", pieces=pieces, metadata=metadata) for pieces in (None, None, 1, 9, None)
    )
    assert succeeded.delivery is None
    queue.run_next(verdict="exact")
    queue.leases.fail(queue.claim(), {"code": "internal", "message": "Oh."})
    queue.run_next()
    queue.records.cancel(cancelled)
    queue.records.delete(deleted)
    assert queue.now(succeeded).delivery.state == "pending"
    with sending(queue):
        until(lambda: len(receiver.calls) == 5)
        delivery = attempted(queue, succeeded)
    secret = webhooks.secret(queue.database, "ada")
    events = {event["data"]["id"]: event for event in (c.verified(secret) for c in receiver.calls)}
    assert [events[job.id]["type"] for job in (succeeded, failed, sweep, cancelled, deleted)] == [
        f"job.{state}" for state in ("succeeded", "failed", "succeeded", "cancelled", "cancelled")
    ]
    data = events[succeeded.id]["data"]
    assert (data["name"], data["labels"]) == ("Δ", {"subject": "7"})
    assert data["outcome"]["verdict"] == "exact"
    assert data["links"]["result"] == f"/v1/jobs/{succeeded.id}/result"
    assert (delivery.state, delivery.attempts, delivery.error) == ("delivered", 1, None)
    assert {call.path for call in receiver.calls} == {"/a?b=%C3%A9"}
    for other in (
        webhooks.secret(queue.database, "bo"),
        webhooks.replace_secret(queue.database, "ada"),
    ):
        with pytest.raises(WebhookVerificationError):
            receiver.calls[0].verified(other)


def test_a_job_does_not_end_without_its_delivery(queue, receiver, monkeypatch):
    monkeypatch.setattr(outbox, "record", lambda *_: 1 / 0)
    job = queue.submit("ada", metadata=Metadata.parse(webhook=receiver.url))
    with pytest.raises(ZeroDivisionError):
        queue.records.cancel(job)
    assert queue.now(job).state == "queued"


def test_a_redirect_is_a_failure_that_is_retried_under_one_id_for_a_day(
    queue, receiver, monkeypatch
):
    monkeypatch.setattr(outbox, "pause_after", lambda _: 0.01)
    receiver.answer = lambda _: (307, {"location": "/elsewhere", "set-cookie": "kept=no"})
    job = ended(queue, f"{receiver.url}/hook")
    with sending(queue):
        delivery = attempted(queue, job, 3)
        assert (delivery.state, delivery.error) == ("pending", "The receiver answered 307.")
        with queue.database.transaction() as connection:
            connection.execute(deliveries.update().values(created_at=job.finished_at - 86400))
        until(lambda: queue.now(job).delivery.state == "failed")
    seen = {(c.path, c.headers["webhook-id"], c.headers.get("cookie")) for c in receiver.calls}
    assert seen == {("/hook", delivery.id, None)}
    assert outbox.claim(queue.database, [], 30) == []


def waiting(queue, url, owner="ada"):
    """A job whose message is not due for a minute."""
    job = ended(queue, url, owner)
    assert len(outbox.claim(queue.database, [], 60)) == 1
    return job


def test_a_receiver_that_is_gone_gets_no_more_of_its_users_messages(queue, receiver):
    receiver.answer = lambda _: (410, {})
    same, elsewhere, of_another = (
        waiting(queue, receiver.url + path, owner)
        for path, owner in (("/old", "ada"), ("/new", "ada"), ("/old", "bo"))
    )
    with sending(queue):
        delivery = attempted(queue, ended(queue, f"{receiver.url}/old"))
    assert (delivery.state, delivery.error) == ("failed", "The receiver answered 410.")
    states = [queue.now(job).delivery.state for job in (same, elsewhere, of_another)]
    assert (states, len(receiver.calls)) == (["failed", "pending", "pending"], 1)


@pytest.mark.parametrize(
    ("header", "pause"),
    [("600", 600), ("a date", 600), ("9" * 400, 86400), ("soon", 1), ("-5", 1)],
    ids=["seconds", "date", "endless", "words", "negative"],
)
def test_retry_after_puts_off_every_message_to_that_receiver(queue, receiver, header, pause):
    header = formatdate(time.time() + 600, usegmt=True) if header == "a date" else header
    receiver.answer = lambda _: (429, {"retry-after": header})
    other, job = waiting(queue, receiver.url), ended(queue, receiver.url)
    with sending(queue):
        attempted(queue, job)
    for each in (job, other) if pause > 60 else (job,):
        due = queue.now(each).delivery.next_attempt_at.timestamp()
        assert due - job.finished_at == pytest.approx(pause, abs=20)


def test_the_pauses_double_from_a_second_to_an_hour():
    for attempts, longest in {1: 1, 2: 2, 5: 16, 13: 3600, 5000: 3600}.items():
        assert 0.8 * longest <= outbox.pause_after(attempts) <= longest


def test_a_message_whose_sender_died_comes_round_again(queue, receiver):
    job = ended(queue, receiver.url)
    assert len(outbox.claim(queue.database, [], 0.5)) == 1
    with sending(queue):
        assert attempted(queue, job).state == "delivered"


def test_a_receiver_that_hangs_holds_up_no_other_delivery(queue, receiver):
    release = threading.Event()
    receiver.answer = lambda call: (204 if call.path == "/quick" or release.wait() else 500, {})
    stuck = [ended(queue, f"{receiver.url}/slow") for _ in range(70)]
    stuck += [ended(queue, f"{receiver.url}/slow/{number}", "bo") for number in range(70)]
    quick = ended(queue, f"{receiver.url}/quick")
    with sending(queue):
        try:
            assert attempted(queue, quick).state == "delivered"
            assert {queue.now(job).delivery.attempts for job in stuck} == {0}
        finally:
            release.set()
        assert {attempted(queue, job).state for job in stuck} == {"delivered"}


def test_dead_receivers_that_take_every_call_leave_room_for_another_user(
    queue, receiver, monkeypatch
):
    monkeypatch.setattr(outbox, "MOST_IN_ALL", 12)
    release = threading.Event()
    with ExitStack() as held:
        dead = [held.enter_context(Receiver(lambda _: release.wait() and (204, {}))) for _ in "ab"]
        stuck = [ended(queue, each.url) for each in dead for _ in range(10)]
        held.enter_context(sending(queue))
        held.callback(release.set)
        until(lambda: sum(len(each.calls) for each in dead) == 12)
        assert attempted(queue, ended(queue, receiver.url, "bo")).state == "delivered"
        assert {queue.now(job).delivery.attempts for job in stuck} == {0}
        assert sum(len(each.calls) for each in dead) == 12


def test_a_receiver_that_never_answers_is_given_up_on(queue, receiver, monkeypatch):
    monkeypatch.setattr(sender, "ANSWER_SECONDS", 0.1)
    release = threading.Event()
    receiver.answer = lambda _: release.wait() and (204, {})
    with sending(queue):
        assert "no answer" in attempted(queue, ended(queue, receiver.url)).error
    release.set()


def test_a_host_that_has_left_the_list_is_called_no_more(queue, receiver):
    job = ended(queue, receiver.url)
    with Receiver() as other, sending(queue, webhook_hosts={("127.0.0.1", other.server_port)}):
        assert "MINVOL_WEBHOOK_HOSTS" in attempted(queue, job).error
    assert receiver.calls == []


def test_only_listed_hosts_are_accepted_and_none_by_default(receiver):
    with Receiver() as other:
        for hosts in (receiver.host, "127.0.0.1", f"{other.host}, {receiver.host},"):
            webhooks.check_url(Settings(webhook_hosts=hosts), f"{receiver.url}/hook")
        for settings in (Settings(), Settings(webhook_hosts=other.host)):
            with pytest.raises(InputError, match="MINVOL_WEBHOOK_HOSTS"):
                webhooks.check_url(settings, receiver.url)
    for form in ("{}", "ftp://{}", "http://user:password@{}", "http://{}/\n", "http://{}x"):
        with pytest.raises(InputError, match="webhook"):
            webhooks.check_url(Settings(webhook_hosts="127.0.0.1"), form.format(receiver.host))
    with pytest.raises(ValueError, match="host:port"):
        Settings(webhook_hosts=receiver.url)
