import csv
import io
import json
import signal

import pytest

from minvol.sweeps import sweep
from tests.support.processes import until
from tests.support.server import Server

SMALL = {"k": [4], "n": [12, 200], "p": [0.3, 0.9], "trials": 6}
# Many minutes of work, in pieces of a few milliseconds. Its first cell finishes at once.
ENDLESS = {"k": [4], "n": list(range(200, 1200)), "p": [0.3, 0.5], "trials": 25}


def untimed(cells):
    return [cell | {"median_seconds": None} for cell in cells]


def here(arguments):
    return untimed(sweep(**arguments).model_dump(mode="json")["cells"])


def test_the_workers_find_what_one_process_does_and_store_no_arrays(server, api):
    job = api.run("/v1/sweeps", json=SMALL)
    assert untimed(job["result"]["cells"]) == here(SMALL)
    assert job["result"]["options"]["method"] == "ladmm"
    assert job["result"]["versions"]["minvol"]
    assert (job["progress"]["fraction"], job["progress"]["pieces_done"]) == (1, 4)
    assert [listed["id"] for listed in api.get("/v1/jobs").json()["jobs"]] == [job["id"]]
    assert not list(server.data_dir.rglob(f"*{job['id']}*"))

    for address in (job["links"]["csv"], f"{job['links']['result']}?format=csv"):
        rows = csv.DictReader(io.StringIO(api.get(address).text))
        counts = [cell["recovered"] for cell in job["result"]["cells"]]
        assert [int(row["recovered"]) for row in rows] == counts


def test_a_trial_replays_as_a_simulation(api):
    [cell] = api.run("/v1/sweeps", json={"k": 4, "n": 30, "p": 0.9, "trials": 2})["result"]["cells"]
    replay = {"k": 4, "n": 30, "p": 0.9, "seed": cell["seeds"][1], "options": {"method": "ladmm"}}
    error = api.run("/v1/simulations", json=replay)["result"]["recovery_error"]
    assert error == cell["errors"][1] > 1e-5


def test_a_running_sweep_shows_its_cells_lets_others_by_and_can_be_cancelled(api, request):
    job = api.post("/v1/sweeps", json=ENDLESS).json()
    request.addfinalizer(lambda: api.delete(job["links"]["self"]))
    until(lambda: api.get(job["links"]["cells"]).json()["cells"])
    api.run("/v1/simulations", json={"k": 3, "n": 100})
    api.run("/v1/sweeps", json=SMALL)
    running = api.job(job)
    assert running["state"] == "running"
    assert 0 < running["progress"]["fraction"] < 0.5
    assert api.get(job["links"]["result"]).status_code == 409

    assert api.post(job["links"]["cancel"]).json()["state"] == "cancelled"
    kept = api.get(job["links"]["cells"]).json()
    assert kept["cells"]
    assert not kept["complete"]
    assert api.get(job["links"]["phase"]).content.startswith(b"\x89PNG")
    api.run("/v1/sweeps", json=SMALL)
    assert api.get(job["links"]["cells"]).json() == kept


def test_a_killed_worker_loses_only_its_piece(tmp_path):
    arguments = {"k": [6], "n": [60, 300], "p": [0.3, 0.8], "trials": 40}
    with Server(tmp_path, lease_seconds=2) as server:
        doomed = server.start_worker()
        server.start_api()
        api = server.client()
        job = api.post("/v1/sweeps", json=arguments).json()
        until(lambda: api.job(job)["progress"]["pieces_done"] >= 3)
        doomed.signal_all(signal.SIGKILL)
        done = api.job(job)["progress"]["pieces_done"]
        heir = server.start_worker(lease_seconds=10)
        expected = here(arguments)
        assert untimed(api.finished(job)["result"]["cells"]) == expected
        assert heir.output.count("job started") == job["progress"]["pieces"] - done > 0


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ({"trials": 1000}, 413, "MINVOL_MAX_SWEEP_TRIALS"),
        ({"k": list(range(2, 1000)), "n": list(range(9, 1000))}, 413, "MINVOL_MAX_SWEEP_TRIALS"),
        ({"n": [100, 10**12]}, 413, "MINVOL_MAX_ENTRIES"),
        ({"k": [5, 5000], "n": [100, 6000]}, 413, "MINVOL_MAX_K"),
        ({"n": list(range(100, 5000))}, 422, "at most 1000"),
        ({"n": [5]}, 422, "Raise n"),
        ({"p": [0.3, 1.5]}, 422, "p.1"),
        ({"options": {"methd": "auto"}}, 422, "methd"),
    ],
)
def test_a_bad_sweep_is_refused_and_nothing_is_queued(api, arguments, status, cause):
    reply = api.post("/v1/sweeps", json=arguments)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]
    assert api.get("/v1/jobs").json()["jobs"] == []


def test_the_command_gives_the_same_cells_here_and_on_a_server(server, tmp_path):
    flags = ["sweep", "--k", 4, "--n", "12,200", "--p", "0.3,0.9", "--trials", 6]
    files = [tmp_path / "cells.json", tmp_path / "cells.csv", tmp_path / "phase.svg"]
    local = server.command(*flags, "--workers", 1, *(f"--output={file}" for file in files))
    remote = server.command(*flags, "--url", server.url, "--json", "--plots", tmp_path)
    assert (local.returncode, remote.returncode) == (0, 0), local.stderr + remote.stderr
    cells = here(SMALL)
    assert untimed(json.loads(files[0].read_text())["cells"]) == cells
    assert untimed(json.loads(remote.stdout)["cells"]) == cells
    assert f"recovered {sum(cell['recovered'] for cell in cells)} of 24" in local.stdout
    assert len(files[1].read_text().splitlines()) == 5
    assert "<svg" in files[2].read_text()
    assert (tmp_path / "phase.png").exists()


def test_a_tall_noisy_problem_is_solved_at_its_true_rank(api):
    problem = {"k": 3, "d": 6, "snr_db": 40, "n": 2000, "p": 0.3}
    [cell] = api.run("/v1/sweeps", json=problem | {"trials": 3})["result"]["cells"]
    assert max(cell["errors"]) < 0.05
    assert max(cell["seeds"]) < 10**15, "R and MATLAB would round it"
    replay = problem | {"seed": cell["seeds"][0], "options": {"method": "ladmm"}}
    job = api.run("/v1/simulations", json=replay)
    assert (job["options"]["rank"], job["result"]["recovery_error"]) == (3, cell["errors"][0])


def test_a_repeated_list_flag_adds_to_the_list(server):
    flags = ["--k", 3, "--k", 4, "--n", 50, "--p", 0.3, "--trials", 1, "--workers", 1, "--json"]
    cells = json.loads(server.command("sweep", *flags).stdout)["cells"]
    assert [cell["k"] for cell in cells] == [3, 4]
