import io
import json
import signal

import numpy as np
import pytest
from scipy.io import loadmat, savemat

import minvol
from minvol_client import Client
from minvol_formats.stacks import load_batch
from tests.batches.stacks import BAD, assert_recovered, exact_stack
from tests.support.processes import until
from tests.support.server import Server, npy
from tests.web.visit import Visit

ATOMS, STACK = exact_stack()


def fits_of(api, job):
    return load_batch(io.BytesIO(api.get(job["links"]["result"], params={"format": "npz"}).content))


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def keys_of(server, job):
    return {key.partition(".")[2] for key in server.stored_keys() if job["id"] in key}


@pytest.mark.parametrize(("field", "count"), [("real", 230), ("complex", 60)])  # S mapped, or not
def test_a_batch_is_one_job_whose_arrays_are_alike_in_every_format(server, api, field, count):
    atoms, stack = exact_stack(count, field)
    job = api.run("/v1/batches?diagnostics=none&offset=none", content=npy(stack))
    assert [listed["id"] for listed in api.get("/v1/jobs").json()["jobs"]] == [job["id"]]
    assert (job["outcome"]["fitted"], job["outcome"]["failed"]) == (count - 1, 1)
    assert job["progress"]["pieces"] == 16
    assert job["result"]["fits"][BAD]["error"]["code"] == "bad_input"
    assert_recovered(atoms, stack, fits_of(api, job))

    mat = loadmat(io.BytesIO(api.get(job["links"]["result"], params={"format": "mat"}).content))
    for name in ("A", "S"):  # JSON has A whole, and S a piece at a time
        array, listed = api.array(job, name), job["result"][name]
        real = listed["real"] if field == "complex" else listed
        np.testing.assert_array_equal(np.array(real, float), array.real)
        np.testing.assert_array_equal(mat[name], array)
    assert np.isnan(array[BAD]).all()
    assert np.isnan(array[-1, 2]).all()
    until(lambda: keys_of(server, job) == {"X", "result-1"})
    assert api.post(f"{job['links']['self']}/transform").status_code == 409
    assert api.get(job["links"]["A"], params={"format": "csv"}).status_code == 422
    api.delete(job["links"]["self"])
    assert keys_of(server, job) == set()


@pytest.mark.parametrize(
    "body",
    [
        saved(lambda file: np.savez_compressed(file, trials=STACK, rate=100)),
        saved(lambda file: savemat(file, {"X": STACK}, do_compression=True)),
        json.dumps({"X": STACK.swapaxes(1, 2).tolist(), "layout": "rows"}).replace("NaN", "null"),
        npy(np.asfortranarray(STACK).astype(">f8")),
    ],
    ids=["npz", "mat", "json by rows", "npy by columns, big-endian"],
)
def test_a_stack_is_read_from_each_format_that_can_hold_one(api, body):
    assert_recovered(ATOMS, STACK, fits_of(api, api.run("/v1/batches", content=body)))


@pytest.mark.parametrize(
    ("query", "body", "cause"),
    [
        ("", npy(STACK[0]), "One matrix is for factorize"),
        ("", npy(STACK.swapaxes(1, 2)), "layout=rows"),
        ("", npy(STACK)[:-8], "cut short"),
        ("", b"1,2\n3,4", "3-D array"),
        ("", b'{"X": [[[1, 2]], [[1]]]}', "one shape"),
        ("highpass=1", npy(STACK), "needs rate"),
        ("", npy(np.ones((50_001, 2, 3), "i1")), "Split the batch"),
    ],
    ids=range(7),
)
def test_a_bad_batch_is_refused_and_nothing_is_queued(api, query, body, cause):
    assert cause in api.post(f"/v1/batches?{query}", content=body).json()["detail"]
    assert api.get("/v1/jobs").json()["jobs"] == []


def test_a_killed_worker_costs_a_batch_only_the_piece_that_it_held(tmp_path):
    atoms, stack = exact_stack(160)
    with Server(tmp_path, lease_seconds=2) as server:
        doomed = server.start_worker()
        server.start_api()
        api = server.client()
        job = api.post("/v1/batches", content=npy(stack)).json()
        until(lambda: api.job(job)["progress"]["pieces_done"] >= 2)
        doomed.signal_all(signal.SIGKILL)
        left = 16 - api.job(job)["progress"]["pieces_done"]
        heirs = [server.start_worker(lease_seconds=10) for _ in range(2)]
        assert_recovered(atoms, stack, fits_of(api, api.finished(job)))
        assert sum(heir.output.count("job started") for heir in heirs) == left + 1 > 1


def test_the_client_takes_what_the_library_takes(server):
    with Client(server.url, server.new_key()) as client:
        given = [*STACK, minvol.simulate(2, 100).X, "text", np.ones((3, 2))]
        *fits, small, text, short = client.factorize_each(given, channel_names=None)
    assert_recovered(ATOMS, STACK, fits)
    assert (small.S.shape, small.diagnostics.verdict) == ((2, 100), "exact")
    assert all(isinstance(error, minvol.InputError) for error in (text, short))


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_command_saves_the_fits_and_names_the_matrix_that_failed(server, tmp_path, is_remote):
    np.save(tmp_path / "X.npy", STACK)
    where = ["--url", server.url] if is_remote else []
    run = server.command("batch", tmp_path / "X.npy", "-o", tmp_path / "fits.npz", *where)
    assert run.returncode == 1, run.stderr
    assert "Factorized 4 of 5 matrices: 4 exact.\nMatrix 2 failed: X has 1 NaN" in run.stdout
    assert_recovered(ATOMS, STACK, load_batch(tmp_path / "fits.npz"))


def test_the_page_takes_a_batch_shows_it_and_runs_it_again(server):
    with Visit(server) as visit:
        visit.sign_in()
        job = visit.job_at(visit.post("/ui/batch", files={"file": ("trials.npy", npy(STACK))}))
        text = visit.text_of(job)
        assert "4 of 5 matrices factorized" in text
        assert "Remarks 2 failed X has 1 NaN" in text
        again = visit.job_at(visit.post(f"/ui/jobs/{job['id']}/again", data={"seed": "1"}))
        assert_recovered(ATOMS, STACK, fits_of(visit.api, again))
        assert visit.api.post(f"/v1/factorizations?from_job={job['id']}").status_code == 409
