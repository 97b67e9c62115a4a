"""The main job, through a real `minvol serve`."""

import numpy as np
import pytest

import minvol
from minvol.arrays import from_json, to_json
from tests.support.server import npy

WAIT = {"Prefer": "wait=60"}
FIELDS = pytest.mark.parametrize("field", ["real", "complex"])


def request_for(way, X, options):
    if way == "json":
        return {"json": {"X": to_json(X), **options}}
    if way == "raw":
        return {"content": npy(X), "params": options}
    return {"files": {"file": ("X.npy", npy(X))}, "data": options}


@FIELDS
@pytest.mark.parametrize("way", ["json", "raw", "multipart"])
@pytest.mark.parametrize(("options", "bound"), [({}, 1e-9), ({"method": "ladmm"}, 1e-5)])
def test_one_call_recovers_the_dictionary(api, field, way, options, bound):
    truth = minvol.simulate(20, 1000, 0.3, field=field, seed=1)
    reply = api.post("/v1/factorizations", headers=WAIT, **request_for(way, truth.X, options))
    assert reply.status_code == 200, reply.text
    job = reply.json()
    A, S, b = (from_json(job["result"][name]) for name in "ASb")
    assert minvol.recovery_error(truth.A, A) < bound
    np.testing.assert_allclose(A @ S + b[:, None], truth.X, atol=1e-6)
    assert job["options"]["method"] == options.get("method", "auto")
    assert (job["input"]["shape"], job["input"]["dtype"]) == ([20, 1000], truth.X.dtype.name)
    assert len(job["result"]["trace"]["objective"]) > 0
    assert job["result"]["diagnostics"]["rank"] == 20
    np.testing.assert_array_equal(api.array(job, "S"), S)


@FIELDS
@pytest.mark.parametrize(("method", "bound"), [("auto", 1e-9), ("ladmm", 1e-5)])
def test_a_simulation_is_scored_against_its_truth(api, field, method, bound):
    job = api.run("/v1/simulations", json={"field": field, "options": {"method": method}})
    truth = minvol.simulate(field=field)
    np.testing.assert_array_equal(api.array(job, "A_true"), truth.A)
    np.testing.assert_array_equal(api.array(job, "S_true"), truth.S)
    np.testing.assert_allclose(api.array(job, "X"), truth.X)
    error = minvol.recovery_error(truth.A, api.array(job, "A"))
    assert job["result"]["recovery_error"] == pytest.approx(error)
    assert error < bound
    assert job["result"]["recovered"] is True


def test_a_large_upload_is_recovered_and_its_codes_are_linked(api):
    truth = minvol.simulate(100, 40_000, 0.3, seed=2)
    job = api.run("/v1/factorizations", content=npy(truth.X), params={"diagnostics": "none"})
    assert minvol.recovery_error(truth.A, job["result"]["A"]) < 1e-9
    assert job["result"]["S"] is None
    assert any(job["links"]["S"] in note for note in job["result"]["notes"])
    np.testing.assert_allclose(api.array(job, "A") @ api.array(job, "S"), truth.X, atol=1e-7)


def test_a_result_that_is_streamed_is_the_same_json(api):
    job = api.run("/v1/simulations", json={"k": 4, "n": 30_000, "field": "complex"})
    np.testing.assert_array_equal(from_json(job["result"]["S"]), api.array(job, "S"))
    assert api.get(job["links"]["result"]).json() == job["result"]


def test_a_submission_answers_202_with_the_job_and_its_address(api):
    reply = api.post("/v1/simulations", json={"k": 3, "n": 100})
    assert reply.status_code == 202
    assert reply.json()["state"] == "queued"
    assert api.get(reply.headers["Location"]).json()["id"] == reply.json()["id"]
    job = api.finished(reply)
    assert (job["state"], job["attempts"], job["progress"]["fraction"]) == ("succeeded", 1, 1)
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]


def test_a_diagnosis_is_that_of_the_library(api):
    S = minvol.simulate(4, 300, 0.7, "rademacher").S
    job = api.run("/v1/diagnoses", content=npy(S))
    expected = minvol.diagnose(S).model_dump(mode="json")
    assert job["result"]["scattered"]["status"] == "refuted"
    assert job["result"]["local"] == pytest.approx(expected["local"])


def test_the_solver_gets_init_and_the_type_that_arrived(api):
    truth = minvol.simulate(5, 400, seed=3)
    X = truth.X.astype(np.float32)
    init = truth.A + 0.01
    job = api.run("/v1/factorizations", content=npy(X), params={"init": str(init.tolist())})
    here = minvol.factorize(X, init=init)
    np.testing.assert_allclose(job["result"]["trace"]["objective"], here.trace.objective)
    np.testing.assert_array_equal(api.array(job, "init"), init)
    assert api.array(job, "X").dtype == np.float32


def test_a_fault_that_only_the_solver_sees_fails_the_job_once(api):
    row = np.arange(50.0) ** 2
    job = api.finished(api.post("/v1/factorizations", content=npy(np.outer([1, 2, 3], row))))
    assert (job["state"], job["attempts"], job["error"]["code"]) == ("failed", 1, "bad_input")
    reply = api.get(job["links"]["result"])
    assert reply.status_code == 409
    assert job["error"]["message"] in reply.json()["detail"]


def test_a_file_keeps_its_name(api):
    file = ('the "best" 5%.npy', npy(minvol.simulate(3, 100).X))
    assert api.run("/v1/factorizations", files={"file": file})["input"]["filename"] == file[0]
