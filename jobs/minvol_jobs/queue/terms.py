"""The inverted index of jobs: one row for each name, label, verdict, reader or source job.

A term is a digest, so that users' text is compared byte for byte in every database encoding.
"""

import hashlib
from collections.abc import Mapping

import sqlalchemy as sa

from minvol_jobs.db.tables import job_terms
from minvol_jobs.job import Job

_INSERT = job_terms.insert()


def terms_of(labels: Mapping[str, str] | None = None, **fields: str | None) -> list[str]:
    texts = [f"{field}:{value}" for field, value in fields.items() if value is not None]
    texts += [f"label:{key}:{value}" for key, value in (labels or {}).items()]
    return [hashlib.sha256(text.encode(errors="replace")).hexdigest()[:32] for text in texts]


def add(connection: sa.Connection, job: Job, terms: list[str]) -> None:
    if terms:
        rows = [{"seq": job.seq, "term": term, "owner": job.owner} for term in terms]
        connection.execute(_INSERT, rows)


def remove(connection: sa.Connection, job: Job, terms: list[str] | None = None) -> None:
    """These terms of the job, or all."""
    chosen = sa.true() if terms is None else job_terms.c.term.in_(terms)
    connection.execute(job_terms.delete().where(job_terms.c.seq == job.seq, chosen))
