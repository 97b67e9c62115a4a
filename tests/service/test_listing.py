"""Names, labels, filters, readers and shared inputs, on real SQLite and PostgreSQL."""

import random
import time
from dataclasses import replace

import pytest
import sqlalchemy as sa

from minvol.errors import InputError
from minvol_jobs.auth.keys import User
from minvol_jobs.db.tables import job_terms, jobs, shared_files
from minvol_jobs.errors import NoSuchJob, NotOwner
from minvol_jobs.metadata import Metadata
from minvol_jobs.queue import cleanup, listing, naming
from minvol_jobs.queue.listing import JobFilter, count, page
from minvol_jobs.queue.terms import terms_of
from minvol_jobs.storage.folder import FolderStore
from tests.support.queue import Queue
from tests.support.server import Server

ADA, BO, ADMIN = User("ada"), User("bo"), User("admin")


def test_labels_are_read_from_text_and_stay_text():
    assert Metadata.parse(labels="subject:007, at:12:30").labels == {
        "subject": "007",
        "at": "12:30",
    }


@pytest.mark.parametrize(
    "given",
    [
        {"name": "x" * 256},
        {"name": "two\nlines"},
        {"name": "\ud800"},
        {"labels": "subject"},
        {"labels": "run:1,run:2"},
        {"labels": {"run": 2}},
        {"labels": {"a:b": "c"}},
        {"labels": {"a": "\0"}},
        {"labels": {str(key): "" for key in range(33)}},
    ],
)
def test_what_is_past_a_limit_or_no_line_of_text_is_refused(given):
    with pytest.raises(InputError, match=next(iter(given))):
        Metadata.parse(**given)


def _is_match(job, user, chosen):
    if chosen.shared:
        is_visible = user.name in job.readers
    else:
        is_visible = user.is_admin or job.owner == user.name
    fields = ("state", "kind", "owner", "name")
    return (
        is_visible
        and all(getattr(chosen, name) in (None, getattr(job, name)) for name in fields)
        and chosen.verdict in (None, (job.outcome or {}).get("verdict"))
        and (chosen.search or "").lower() in (job.name or "").lower()
        and chosen.labels.items() <= job.labels.items()
        and job.created_at >= (chosen.since or 0)
    )


def test_every_filter_agrees_with_a_plain_scan(queue, monkeypatch):
    monkeypatch.setattr(listing, "_SAMPLE", 3)  # so that each index gets to lead
    rng, names, made = random.Random(0), [None, "Δ 100%", "δ 100_"], []
    for _ in range(40):
        labels = {"subject": rng.choice("1223"), "run": rng.choice(["a", "A"])}
        metadata = Metadata.parse(name=rng.choice(names), labels=labels)
        made.append(queue.submit(rng.choice(["ada", "bo"]), metadata=metadata))
        if rng.random() < 0.7:
            queue.run_next(verdict=rng.choice(["exact", "partial", None]))
        if rng.random() < 0.3:
            queue.records.add_reader(made[-1], "bo")
    queue.records.delete(made.pop(5))
    newest_first = [queue.now(job) for job in reversed(made)]
    choices = {
        "state": ["queued", "succeeded"],
        "kind": ["simulation", "sweep"],
        "owner": ["ada", "bo"],
        "name": names[1:],
        "search": ["δ 1", "0%", "_"],
        "labels": [{"subject": "2"}, {"subject": "2", "run": "A"}, {"subject": "9"}],
        "verdict": ["exact", "partial"],
        "since": [made[10].created_at, made[30].created_at, time.time() + 60],
        "shared": [True],
    }
    for _ in range(120):
        picked = rng.sample(sorted(choices), rng.randint(0, 3))
        chosen = JobFilter(**{name: rng.choice(choices[name]) for name in picked})
        user, cursor = rng.choice([ADA, BO, ADMIN]), rng.choice(made).seq
        expected = [job.seq for job in newest_first if _is_match(job, user, chosen)]

        def listed(user=user, chosen=chosen, **window):
            return [job.seq for job in page(queue.database, user, chosen, limit=4, **window)]

        assert listed() == expected[:4]
        assert listed(before=cursor) == [seq for seq in expected if seq < cursor][:4]
        assert listed(after=cursor) == [seq for seq in expected if seq > cursor][-4:]
        assert count(queue.database, user, chosen, most=9) == min(9, len(expected))


def _steps_to_list(folder, history):
    """SQLite's own count of its work, for each way to ask for a few of the jobs."""
    with Server(folder) as server:
        queue, common = Queue(server), {"site": "here"}
        rare = Metadata.parse(name="rare", labels=common | {"subject": "7"})
        queue.records.cancel(queue.submit("ada", metadata=rare))
        with server.database.transaction() as connection:
            row = connection.execute(jobs.select()).one()._asdict() | {"state": "succeeded"}
            seqs, terms = range(2, history), terms_of(common, name="usual", verdict="exact")
            connection.execute(jobs.insert(), [row | {"seq": seq, "id": str(seq)} for seq in seqs])
            rows = [{"seq": seq, "term": term, "owner": "ada"} for seq in seqs for term in terms]
            connection.execute(job_terms.insert(), rows)
        time.sleep(0.002)
        latest, steps = queue.submit("ada"), []

        def count_steps(connection, *_):
            connection.set_progress_handler(lambda: steps.append(steps.pop() + 1), 10)

        steps.append(0)
        sa.event.listen(server.database.engine, "checkout", count_steps)
        for user in (ADA, ADMIN):
            for chosen in (
                JobFilter(name="rare"),
                JobFilter(labels=rare.labels),
                JobFilter(labels=common, verdict="exact", name="usual"),
                JobFilter(labels=common, verdict="partial"),
                JobFilter(labels=common, state="cancelled"),
                JobFilter(since=0),
                JobFilter(since=latest.created_at, verdict="exact"),
                JobFilter(shared=True),
            ):
                page(server.database, user, chosen, limit=50)
                steps.append(0)
        queue.claim()
        return steps


def test_the_work_of_a_list_or_a_claim_does_not_grow_with_the_history(tmp_path):
    few, many = (_steps_to_list(tmp_path / str(size), size) for size in (400, 4000))
    assert all(large <= 1.2 * small + 5 for small, large in zip(few, many, strict=True))


def test_a_reader_reads_until_that_is_taken_back_and_does_nothing_else(queue):
    job = queue.submit("ada")
    with pytest.raises(InputError, match="no user"):
        queue.records.add_reader(job, "nobody")
    for _ in range(2):
        assert queue.records.add_reader(job, "bo").readers == ["bo"]
    assert queue.records.get(BO, job.id, may_read=True).id == job.id
    with pytest.raises(NotOwner):
        queue.records.get(BO, job.id)
    with pytest.raises(NoSuchJob):
        queue.submit("bo", from_job=job.id, shared=("X",))
    with pytest.raises(NoSuchJob):
        queue.records.get(User("cy"), job.id, may_read=True)
    queue.records.remove_reader(job, "bo")
    with pytest.raises(NoSuchJob):
        queue.records.get(BO, job.id, may_read=True)
    assert page(queue.database, BO, JobFilter(shared=True), limit=9) == []


def test_a_reader_does_not_see_the_webhook(queue):
    job = replace(queue.submit("ada"), webhook="its URL", readers=["bo", "cy"])
    assert (job.seen_by("bo", False).webhook, job.seen_by("bo", False).readers) == (None, ["bo"])
    assert job.seen_by("ada", False) == job.seen_by("admin", True) == job


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
def test_a_shared_input_is_charged_once_and_goes_with_its_last_holder(queue, tmp_path, order):
    store, job_id = FolderStore(tmp_path), "ab" * 16
    key = naming.file_key(queue.database.deployment, job_id, "X")
    whole = queue.records.room(ADA)
    made = [queue.submit("ada", id=job_id, files=store.put_parts(key, {"X": bytes(1000)}))]
    for _ in range(2):  # the first while its source is still queued, then a rerun of the rerun
        made.append(queue.submit("ada", from_job=made[-1].id, shared=("X",), result_bytes=50))
        queue.run_next()
    queue.run_next()
    for index in order:
        assert cleanup.collect_orphans(queue.records, store, grace_seconds=-1) == 0
        assert store.read(queue.now(made[index]).files["X"]) == bytes(1000)
        assert queue.records.room(ADA) == whole - 1000
        cleanup.delete_job(queue.records, store, made[index])
    assert (queue.records.room(ADA), list(store.keys(queue.database.deployment))) == (whole, [])
    with queue.database.connect() as connection:
        assert connection.execute(shared_files.select()).all() == []
