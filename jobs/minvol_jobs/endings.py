"""Hearing promptly that a job may have ended. Only a hint: the rows are the truth."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import NoReturn

import psycopg
import sqlalchemy as sa

from minvol_jobs.database import Database

_CHANNEL = "minvol_ended"
_POLL_SECONDS = 0.003


def announce_ending(connection: sa.Connection) -> None:
    """In the transaction that ends a job. Listeners hear of it at the commit."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")


def listen_forever(
    database: Database, wait_until_wanted: Callable[[], object], hint: Callable[[], None]
) -> NoReturn:
    while True:
        with suppress(sqlite3.Error, psycopg.Error, sa.exc.SQLAlchemyError):
            if database.is_sqlite:
                _poll_for_commits(str(database.engine.url.database), wait_until_wanted, hint)
            else:
                _listen(database, hint)
        time.sleep(1)


def _listen(database: Database, hint: Callable[[], None]) -> None:
    pooled = database.engine.raw_connection()
    connection = pooled.driver_connection
    assert isinstance(connection, psycopg.Connection)
    pooled.detach()
    with connection:
        connection.execute(f"LISTEN {_CHANNEL}")
        for _ in connection.notifies():
            hint()


def _poll_for_commits(
    file: str, wait_until_wanted: Callable[[], object], hint: Callable[[], None]
) -> None:
    seen = None
    with closing(sqlite3.connect(file, timeout=0)) as connection:
        while True:
            wait_until_wanted()
            with suppress(sqlite3.OperationalError):  # a commit is under way
                if (version := connection.execute("PRAGMA data_version").fetchall()) != seen:
                    seen = version
                    hint()
            time.sleep(_POLL_SECONDS)
