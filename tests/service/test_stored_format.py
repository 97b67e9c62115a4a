"""A data folder that the first release wrote must open in every later one.

Never regenerate data/format-1. When the format changes, add a folder beside it.
"""

import shutil
from pathlib import Path

import numpy as np

import minvol
from tests.support.server import Server

FIRST = Path(__file__).parent / "data" / "format-1"


def test_a_data_folder_of_the_first_version_opens_and_its_queue_goes_on(tmp_path):
    shutil.copytree(FIRST, tmp_path / "data")
    truth = minvol.simulate(3, 60, seed=1)
    with Server(tmp_path) as server:
        server.start_serve(workers=1)
        api = server.client(server.new_key("ada"))
        jobs = [api.finished(job) for job in api.get("/v1/jobs").json()["jobs"]]
        queued, cancelled, failed, sweep, diagnosis, simulation, upload = jobs

        assert minvol.recovery_error(truth.A, queued["result"]["A"]) < 1e-9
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
