"""A data folder that a release wrote must open in every later one.

Never regenerate the folders in data. When the format changes, add one beside them.
"""

import io
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import alembic.command
import alembic.config
import edfio
import numpy as np
import sqlalchemy as sa

import minvol
from minvol_jobs.auth.keys import User
from minvol_jobs.db.database import Database
from minvol_jobs.queue.listing import JobFilter, page
from tests.support.processes import until
from tests.support.receiver import Receiver
from tests.support.stored import assert_keeps

DATA = Path(__file__).parent / "data"


def as_the_first_release_left_it(server):
    """Its jobs, with a copy of the queued one that a worker held when it was killed."""
    shutil.copytree(DATA / "format-1", server.data_dir)
    with closing(sqlite3.connect(server.data_dir / "minvol.db")) as first, first:
        first.executescript(f"""
            CREATE TEMP TABLE running AS SELECT * FROM jobs WHERE state = 'queued';
            UPDATE running SET seq = 100, id = '{"f" * 32}', state = 'running', queued_at = NULL,
                started_at = created_at, lease_until = 1, worker = 'gone', pid = 1, attempts = 1,
                run = 1, idempotency_key = NULL;
            INSERT INTO jobs SELECT * FROM running;
            UPDATE users SET stored_bytes = stored_bytes + (SELECT stored_bytes FROM running)
                WHERE name = 'ada'
        """)
    if server.settings.database_url:
        _copy_to_postgres(server, "0001")


def as_the_second_release_left_it(server, receiver):
    """It was killed with a job of each kind running, and one of each queued behind them."""
    shutil.copytree(DATA / "format-2", server.data_dir)
    with closing(sqlite3.connect(server.data_dir / "minvol.db")) as second, second:
        second.execute(
            "UPDATE jobs SET webhook = replace(webhook, 'receiver.invalid', ?)", [receiver.host]
        )
    if server.settings.database_url:
        _copy_to_postgres(server, "0002")


def _copy_to_postgres(server, revision):
    source = sa.create_engine(f"sqlite:///{server.data_dir}/minvol.db")
    target, config, first = Database(server.settings).engine, alembic.config.Config(), sa.MetaData()
    config.set_main_option("script_location", "minvol_jobs.db:migrations")
    first.reflect(source)
    with source.connect() as reading, target.connect() as writing:
        config.attributes["connection"] = writing
        alembic.command.upgrade(config, revision)
        for table in first.sorted_tables:
            writing.execute(table.delete())
            for row in reading.execute(table.select()).mappings():
                values = {name: value for name, value in row.items() if value is not None}
                writing.execute(table.insert().values(values))
        writing.exec_driver_sql("SELECT setval('jobs_seq_seq', 100)")
    for engine in (source, target):
        engine.dispose()


def test_what_the_first_release_stored_opens_and_its_queue_goes_on(new_server):
    truth = minvol.simulate(3, 60, seed=1)
    with new_server(storage_url=None, lease_seconds=2) as server:
        as_the_first_release_left_it(server)
        server.start_service(workers=1)
        api = server.client(server.new_key("ada"))
        jobs = [api.finished(job) for job in api.get("/v1/jobs").json()["jobs"]]
        running, queued, cancelled, failed, sweep, diagnosis, simulation, upload = jobs

        assert minvol.recovery_error(truth.A, queued["result"]["A"]) < 1e-9
        assert (running["attempts"], running["result"]["A"]) == (2, queued["result"]["A"])
        verdict = upload["outcome"]["verdict"]
        found = page(server.database, User("ada"), JobFilter(verdict=verdict), limit=9)
        assert [job.id for job in found] == [
            job["id"] for job in jobs if (job["outcome"] or {}).get("verdict") == verdict
        ]
        assert server.metric("minvol_stored_bytes") == sum(job["stored_bytes"] for job in jobs)
        assert cancelled["state"] == "cancelled"
        assert failed["error"]["code"] == "bad_input"
        assert [cell["trials"] for cell in sweep["result"]["cells"]] == [2]
        assert minvol.Diagnosis.model_validate(diagnosis["result"]).local.status == "certified"
        assert (
            minvol.recovery_error(api.array(simulation, "A_true"), api.array(simulation, "A"))
            < 1e-9
        )
        fit = minvol.Factorization.assemble(
            upload["result"], {name: api.array(upload, name) for name in "ASWb"}
        )
        assert fit.channel_names == ("Fz", "Cz", "Pz")
        np.testing.assert_allclose(fit.A @ fit.S, truth.X, atol=1e-12)
        for rest in ("result?format=npz", "arrays/A?format=csv", "plots/diagnostics.svg"):
            assert api.get(f"{upload['links']['self']}/{rest}").status_code == 200


def test_what_the_second_release_stored_opens_and_its_queue_goes_on(new_server):
    then = json.loads((DATA / "format-2-answers.json").read_text())  # as that release served them
    with (
        Receiver() as receiver,
        new_server(storage_url=None, webhook_hosts=receiver.host) as server,
    ):
        as_the_second_release_left_it(server, receiver)
        server.start_service(workers=1)
        api = server.client(then["key"])
        jobs = {job["name"]: api.finished(job) for job in api.get("/v1/jobs").json()["jobs"]}

        assert_keeps(jobs, then["jobs"])
        for state in ("finished", "running", "queued"):
            _check_a_job_of_each_kind(api, jobs, state)
        for kind in ("factorization", "simulation"):
            assert jobs[f"running {kind}"]["attempts"] == 2
            assert "checkpoint" in " ".join(jobs[f"running {kind}"]["result"]["notes"])

        recording, rerun = jobs["finished recording"], jobs["queued rerun"]
        assert minvol.recovery_error(recording["result"]["A"], rerun["result"]["A"]) < 0.05
        assert (rerun["from_job"], rerun["result"]["highpass"]) == (recording["id"], 2)
        [call, *_] = until(lambda: receiver.calls)
        assert call.verified(then["webhook_secret"]["secret"])["data"]["id"] == rerun["id"]
        assert set(range(10)) <= set(jobs["queued recording"]["result"]["left_out"])
        for job in (recording, jobs["queued recording"]):
            _check_that_the_recording_comes_back(api, job)

        assert _names(api, label="subject:7") == ["finished recording"]
        assert server.command("keys", "revoke", "ben").returncode == 0
        ben = server.client(server.new_key("ben"))
        assert _names(ben, shared=True) == ["finished recording"]
        for rest in ("result?format=npz", "result?format=mat", "plots/component.svg?component=0"):
            assert ben.get(f"{recording['links']['self']}/{rest}").status_code == 200

        assert all(api.delete(job["links"]["self"]).is_success for job in jobs.values())
        assert server.metric("minvol_stored_bytes") == 0


def _check_a_job_of_each_kind(api, jobs, state):
    kinds = ("factorization", "simulation", "diagnosis", "sweep")
    fit, simulation, diagnosis, sweep = found = [jobs[f"{state} {kind}"] for kind in kinds]
    assert [job["error"] for job in found] == [None] * 4
    assert minvol.recovery_error(minvol.simulate(3, 60, seed=1).A, api.array(fit, "A")) < 1e-6
    assert minvol.recovery_error(api.array(simulation, "A_true"), api.array(simulation, "A")) < 1e-6
    assert diagnosis["result"]["local"]["status"] == "certified"
    assert [cell["trials"] for cell in sweep["result"]["cells"]] == [2, 2]


def _check_that_the_recording_comes_back(api, job):
    reply = api.post(f"{job['links']['self']}/remove?components=0")
    assert reply.status_code == 200, reply.text
    cleaned = edfio.read_edf(io.BytesIO(reply.content))
    assert cleaned.labels == ("Fz", "Cz", "Pz", "ECG")
    assert [note.text for note in cleaned.annotations] == ["task"]
    X, A, S = (api.array(job, name) for name in "XAS")
    rest = [1e-6 * signal.data for signal in cleaned.signals[:3]]  # in volts, as X is
    np.testing.assert_allclose(rest, X - A[:, :1] @ S[:1], atol=1e-3 * X.max())


def _names(api, **filters):
    return [job["name"] for job in api.get("/v1/jobs", params=filters).json()["jobs"]]
