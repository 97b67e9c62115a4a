"""Listing jobs, at a cost that does not grow with the history.

Each filter has an index in order of `seq`. A query walks the sparsest of them, and looks each of
its jobs up in the others. The choice is made here because planners' statistics cannot make it.
Only `search` has no index: it looks through the jobs that pass the other filters.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import sqlalchemy as sa

from minvol_jobs.auth.keys import User
from minvol_jobs.db.database import Database
from minvol_jobs.db.tables import job_terms, jobs
from minvol_jobs.job import Job, State
from minvol_jobs.queue.terms import terms_of

_SAMPLE = 256  # index entries that are read to choose a plan

Seqs = sa.Select[Any]  # of one column, `seq`


@dataclass(frozen=True)
class JobFilter:
    """A job must match all that is given, each exactly but for `search`."""

    state: State | None = None
    kind: str | None = None
    owner: str | None = None
    name: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    search: str | None = None  # a part of its name or its file's, in any case
    from_job: str | None = None
    verdict: str | None = None
    since: float | None = None  # created at or after this time, in seconds since 1970
    shared: bool = False  # the jobs that others let this user read, in place of their own


def page(
    database: Database,
    user: User,
    chosen: JobFilter,
    *,
    limit: int,
    before: int | None = None,
    after: int | None = None,
) -> list[Job]:
    """Newest first: the jobs next below the `seq` given as `before`, or next above `after`."""
    with database.connect() as connection:
        matches = _matches(connection, user, chosen, before, after)
        seq = matches.selected_columns.seq
        nearest: Seqs | list[int]
        if chosen.search:
            nearest = _search(connection, matches, chosen.search, limit, after is None)
        else:
            nearest = (
                matches.order_by(seq.desc() if after is None else seq).limit(limit).correlate(None)
            )
        query = sa.select(jobs).where(jobs.c.seq.in_(nearest))
        rows = connection.execute(query.order_by(jobs.c.seq.desc())).all()
    return [Job.from_row(row).seen_by(user.name, user.is_admin) for row in rows]


def count(database: Database, user: User, chosen: JobFilter, most: int = 1000) -> int:
    """How many jobs match, counted no further than `most`."""
    with database.connect() as connection:
        matches = _matches(connection, user, chosen, None, None)
        if chosen.search:
            return len(_search(connection, matches, chosen.search, most, newest_first=True))
        newest = matches.order_by(matches.selected_columns.seq.desc()).limit(most)
        return connection.execute(
            sa.select(sa.func.count()).select_from(newest.subquery())
        ).scalar_one()


def _search(
    connection: sa.Connection, among: Seqs, text: str, limit: int, newest_first: bool
) -> list[int]:
    """The rows hold JSON in ASCII, so the database can only sift by the text's plainest part."""
    text, named = text.lower(), jobs.alias()
    plain = max(re.findall("[a-z0-9]*", text), key=len)
    sifted = (sa.cast(named.c[part], sa.Text).ilike(f"%{plain}%") for part in ("name", "input"))
    query = sa.select(named.c.seq, named.c.name, named.c.input)
    query = query.where(named.c.seq.in_(among.correlate(None)), sa.or_(*sifted))
    with connection.execute(
        query.order_by(named.c.seq.desc() if newest_first else named.c.seq)
    ) as rows:
        titles = ((seq, name, (source or {}).get("filename")) for seq, name, source in rows)
        found = (seq for seq, *both in titles if any(text in (one or "").lower() for one in both))
        return list(islice(found, limit))


def _matches(
    connection: sa.Connection, user: User, chosen: JobFilter, before: int | None, after: int | None
) -> Seqs:
    owner = chosen.owner if user.is_admin or chosen.shared else user.name
    first = 0 if chosen.since is None else _first_seq_since(connection, chosen.since)
    if first is None or chosen.owner not in (None, owner):
        return sa.select(jobs.c.seq).where(sa.false())
    first = max(first, 0 if after is None else after + 1)

    def in_range(index: Seqs) -> Seqs:
        seq = index.selected_columns.seq
        return index.where(seq >= first, sa.true() if before is None else seq < before)

    def depth(index: Seqs) -> int:
        """How far back its newest entries reach: the sparser the index, the lower."""
        newest = in_range(index).order_by(index.selected_columns.seq.desc())
        return connection.execute(newest.offset(_SAMPLE).limit(1)).scalar() or 0

    reader = user.name if chosen.shared else None
    terms = terms_of(
        chosen.labels,
        name=chosen.name,
        verdict=chosen.verdict,
        reader=reader,
        from_job=chosen.from_job,
    )
    indexes = [_having(term, owner) for term in terms]
    columns = _equal(jobs, owner=owner, state=chosen.state, kind=chosen.kind)
    indexes.append(sa.select(jobs.c.seq).where(jobs.c.parent.is_(None), *columns))
    sparsest = min(indexes, key=depth) if terms else indexes[0]
    if chosen.since is not None:
        dated = jobs.alias()
        indexes.append(sa.select(dated.c.seq).where(dated.c.created_at + 0 >= chosen.since))
    seq = sparsest.selected_columns.seq
    # Scalar subqueries, which no planner turns into a join in another order.
    lookups = (
        index.where(index.selected_columns.seq == seq).scalar_subquery().is_not(None)
        for index in indexes
        if index is not sparsest
    )
    return in_range(sparsest).where(*lookups)


def _having(term: str, owner: str | None) -> Seqs:
    table = job_terms.alias()
    return sa.select(table.c.seq).where(*_equal(table, term=term, owner=owner))


def _equal(table: sa.FromClause, **values: str | None) -> list[sa.ColumnElement[bool]]:
    return [table.c[name] == value for name, value in values.items() if value is not None]


def _first_seq_since(connection: sa.Connection, since: float) -> int | None:
    """Dates and `seq` rise together, but for submissions that overtake each other."""
    later = sa.select(jobs.c.seq).where(jobs.c.parent.is_(None), jobs.c.created_at >= since)
    earliest = later.order_by(jobs.c.created_at, jobs.c.seq).limit(_SAMPLE).subquery()
    return connection.execute(sa.select(sa.func.min(earliest.c.seq))).scalar()
