"""Deleting jobs with their files, retention, and collecting files that no row names."""

import time
from contextlib import suppress
from itertools import islice

import sqlalchemy as sa

from minvol_jobs.db.tables import jobs
from minvol_jobs.errors import NoSuchJob, Unavailable, describe
from minvol_jobs.job import Job
from minvol_jobs.logs import log
from minvol_jobs.queue import naming, shared_files
from minvol_jobs.queue.records import Records
from minvol_jobs.storage import Store

_BATCH = 500


def delete_job(records: Records, store: Store, job: Job) -> None:
    """The row goes first: files without a row are collected, but the reverse is a broken job."""
    of_pieces = records.piece_keys(job)
    job, held_by_others = records.delete(job)
    named = of_pieces | {stored.key for stored in job.files.values()}
    discard(store, (named | naming.run_keys(records.database.deployment, job)) - held_by_others)
    log.info("job deleted", job=job.id)


def discard(store: Store, keys: set[str]) -> None:
    """Delete files now if the store is up, and otherwise leave them to `collect_orphans`."""
    try:
        if keys:
            store.delete(keys)
    except Unavailable as error:
        log.warning("files left for the collector", cause=describe(error))


def apply_retention(records: Records, store: Store, days: float) -> None:
    database = records.database
    old = sa.select(jobs).where(
        jobs.c.parent.is_(None), jobs.c.finished_at < database.now - days * 86400
    )
    while True:
        with database.connect() as connection:
            rows = connection.execute(old.limit(_BATCH)).all()
        for row in rows:
            with suppress(NoSuchJob):
                delete_job(records, store, Job.from_row(row))
        if len(rows) < _BATCH:
            return


def collect_orphans(records: Records, store: Store, grace_seconds: float) -> int:
    """Delete what crashes left behind. A young file may belong to a submission under way."""
    database, cutoff, count = records.database, time.time() - grace_seconds, 0
    old = (key for key, written in store.keys(database.deployment) if written < cutoff)
    while batch := list(islice(old, _BATCH)):
        ids = {naming.job_id_of(key) for key in batch}
        query = sa.select(jobs.c.id, jobs.c.files, jobs.c.finished_at).where(jobs.c.id.in_(ids))
        with database.connect() as connection:
            rows = connection.execute(query).all()
            shared = shared_files.among(connection, batch)  # second: it may just have become so
        unfinished = {row.id for row in rows if row.finished_at is None}
        named = shared | {place["key"] for row in rows for place in row.files.values()}
        orphans = {key for key in batch if naming.job_id_of(key) not in unfinished} - named
        discard(store, orphans)
        count += len(orphans)
    return count
