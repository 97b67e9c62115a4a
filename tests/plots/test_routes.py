import io

import numpy as np
import pytest

import minvol
from minvol_api.service.plots import StoredMatrix
from minvol_formats import load_result
from minvol_jobs.storage import open_store
from minvol_plots import render
from tests.plots.samples import words
from tests.support.server import npy


def test_a_job_links_to_its_plots_which_carry_its_channel_names(api):
    names = ["Fp1", "<b>$x$ & y</b>", "Oz"]
    X = minvol.simulate(3, 200).X
    text = "\n".join(",".join(map(str, row)) for row in [names, *X.T])
    job = api.run("/v1/factorizations?layout=rows", content=text)
    for name in ("trace", "atoms", "sources", "diagnostics"):
        reply = api.get(job["links"][name])
        assert (reply.headers["content-type"], reply.content[:4]) == ("image/png", b"\x89PNG")
    svg = api.get(f"/v1/jobs/{job['id']}/plots/atoms.svg")
    assert svg.headers["content-type"] == "image/svg+xml"
    assert "default-src 'none'" in svg.headers["content-security-policy"]
    assert set(names) < set(words(svg.content))


def test_a_large_complex_result_is_drawn_from_the_store(api):
    X = minvol.simulate(3, 40_000, field="complex").X
    job = api.run("/v1/factorizations?diagnostics=none", content=npy(X))
    plots = f"/v1/jobs/{job['id']}/plots"
    assert "Modulus, all 40,000 samples" in words(api.get(f"{plots}/sources.svg").content)
    for missing in ("diagnostics", "phase", "other"):
        reply = api.get(f"{plots}/{missing}.png")
        assert reply.status_code == 404
        assert reply.json()["detail"].endswith("trace, atoms, sources, tiles, component, removal.")
    assert api.get(f"/v1/jobs/{job['id']}/cells").status_code == 404


def test_a_job_without_a_result_has_no_plot(api):
    job = api.finished(api.post("/v1/factorizations", json={"X": [[1.5] * 9, [1.5] * 9]}))
    assert job["state"] == "failed"
    assert "trace" not in job["links"]
    assert api.get(f"/v1/jobs/{job['id']}/plots/trace.png").status_code == 409


def test_a_card_and_a_removal_over_http_are_those_of_the_library(api):
    X = minvol.simulate(3, 3000).X
    job = api.run("/v1/factorizations?rate=100&highpass=2", content=npy(np.asfortranarray(X)))
    fit = load_result(io.BytesIO(api.get(job["links"]["result"], params={"format": "npz"}).content))
    assert (fit.rate, fit.highpass) == (100, 2)
    plots = f"/v1/jobs/{job['id']}/plots"
    for name, options in (("component", {"component": 2}), ("removal", {"components": "0,2"})):
        options |= {"start": 10, "stop": 12.5, "width": 400}
        served = api.get(f"{plots}/{name}.svg", params=options).content
        assert served == render(fit, name, "svg", X=X, **options)
    for query in ("component=3", "start=31", "widht=400", "width=10"):
        assert api.get(f"{plots}/component.png?{query}").status_code == 422


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_stored_matrix_is_read_a_part_at_a_time(server, tmp_path, order):
    matrix = np.asarray(np.arange(35, dtype=np.int16).reshape(5, 7), order=order)
    np.save(tmp_path / "matrix.npy", matrix)
    store = open_store(server.settings)
    stored = StoredMatrix(store, store.put_npy(f"matrix-{order}", tmp_path / "matrix.npy"))
    for index in (np.s_[3, :], np.s_[1:2, 2:5], np.s_[[4, 0], 5:99]):
        assert np.array_equal(stored[index], matrix[index])
    store.delete([f"matrix-{order}"])
