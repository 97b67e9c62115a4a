"""A job whose stored diagnostics are set by the test, whatever the solver would say."""

import orjson

import minvol
from minvol_jobs.db.tables import jobs
from minvol_jobs.job import RESULT, Stored
from minvol_jobs.storage import open_store
from tests.support.server import npy

X = minvol.simulate(4, 600).X
GRADES = [(0.5, "brain", 0.9), (0.99, "eye", 0.97), (0.2, "muscle", 0.5), (0.7, None, None)]
SUGGESTIONS = [
    {"text": "Leave out the <b>start</b>.", "options": {"ignore": [[0, 9]], "highpass": None}},
    {"text": "Ask for fewer.", "options": {"rank": 3}},
]


def graded_job(server, api):
    query = {"rate": 100, "highpass": 1, "breaks": "100,200,300,400,500", "seed": 5, "name": "rest"}
    job = api.run("/v1/factorizations", content=npy(X), params=query)
    store, row = open_store(server.settings), jobs.c.id == job["id"]
    with server.database.transaction() as connection:
        files = connection.execute(jobs.select().where(row)).one().files
        stored = Stored.from_json(files[RESULT])
        result = orjson.loads(store.read(stored))
        for component, grade in zip(result["diagnostics"]["components"], GRADES, strict=True):
            component.update(zip(("quality", "origin", "origin_probability"), grade, strict=True))
        result["diagnostics"]["suggestions"] = SUGGESTIONS
        [new] = store.put_parts(f"{stored.key}-graded", {RESULT: orjson.dumps(result)}).values()
        connection.execute(jobs.update().where(row).values(files=files | {RESULT: new.to_json()}))
    return job
