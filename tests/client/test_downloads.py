"""Results, arrays, transform and remove over HTTP."""

import csv
import hashlib
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

import minvol
from minvol.arrays import from_json, to_json
from minvol_formats import load_result
from tests.formats.writers import mat, mat73_matrix, npy, saved

TRUTH = minvol.simulate(k=4, n=400, p=0.3, seed=1)
NAMES = ["=1+1", "@Fp2", 'a;=b,"c"', "µV"]
TABLE = pd.DataFrame(TRUTH.X.T, columns=NAMES)


@pytest.fixture(scope="module")
def api(server):
    return server.client(server.new_key())


@pytest.fixture(scope="module")
def job(api):
    content = TABLE.rename_axis("time").to_csv().encode()
    job = api.run("/v1/factorizations?layout=rows&exclude=time", content=content)
    assert job["input"]["sha256"] == hashlib.sha256(content).hexdigest()
    return job


def fetch(api, job, path):
    reply = api.get(f"/v1/jobs/{job['id']}/{path}")
    assert reply.status_code == 200, reply.text
    return io.BytesIO(reply.content)


def apply(api, job, path, **request):
    return api.post(f"/v1/jobs/{job['id']}/{path}", **request)


def test_every_format_gives_the_same_answer(api, job):
    X = TRUTH.X
    bodies = [npy(X.astype(">f8", "F")), saved(np.savez, X), mat({"x": X}), mat73_matrix(X)]
    bodies += [saved(np.savetxt, X), json.dumps(X.tolist())]
    curls_default = {"Content-Type": "application/x-www-form-urlencoded"}
    replies = [api.post("/v1/factorizations", content=b, headers=curls_default) for b in bodies]
    for reply in replies:
        assert api.finished(reply)["result"]["A"] == job["result"]["A"]


def test_npz_holds_the_result_and_how_it_came_about(api, job):
    fit, expected = load_result(fetch(api, job, "result?format=npz")), job["result"]
    assert_array_equal(fit.S, expected["S"])
    assert fit.describe() == {name: expected[name] for name in fit.describe()}
    assert fit.channel_names == tuple(NAMES)
    plain = dict(np.load(fetch(api, job, "result?format=npz")))
    assert plain["verdict"] == "exact"
    recorded = json.loads(plain["description"].item())
    assert recorded["versions"]["minvol"] == minvol.__version__
    assert (recorded["seed"], recorded["options"]["layout"]) == (0, "rows")
    assert recorded["input"]["sha256"] == job["input"]["sha256"]


def test_mat_holds_the_same(api, job):
    fit = loadmat(fetch(api, job, "result?format=mat"), simplify_cells=True)
    for name in ("A", "S", "W", "b"):
        assert_array_equal(fit[name], job["result"][name])
    assert fit["diagnostics"]["verdict"] == "exact"
    assert fit["diagnostics"]["components"][3]["identified"]
    assert list(fit["channel_names"]) == NAMES
    assert fit["input"]["sha256"] == job["input"]["sha256"]


def test_csv_has_the_names_as_text(api, job):
    text = fetch(api, job, "arrays/A?format=csv").read().decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(text))
    assert header[:2] == ["", "component 0"]
    assert [row[0] for row in rows] == ["'=1+1", "'@Fp2", 'a;\'=b,"c"', "µV"]
    assert [[float(cell) for cell in row[1:]] for row in rows] == job["result"]["A"]
    bare = np.loadtxt(fetch(api, job, "arrays/W?format=csv&labels=false"), delimiter=",")
    assert_array_equal(bare, job["result"]["W"])


def test_a_complex_simulation_in_every_format(api):
    job = api.run("/v1/simulations", json={"k": 3, "n": 300, "field": "complex"})
    as_npz = np.load(fetch(api, job, "result?format=npz"))
    as_mat = loadmat(fetch(api, job, "result?format=mat"), squeeze_me=True)
    for name in ("A", "b", "X", "S_true"):
        array = api.array(job, name)
        as_csv = np.loadtxt(fetch(api, job, f"arrays/{name}?format=csv"), complex, delimiter=",")
        as_json = from_json(json.load(fetch(api, job, f"arrays/{name}?format=json")))
        for copy in (as_npz[name], as_mat[name], as_csv, as_json):
            assert_array_equal(copy, array)
    reply = apply(api, job, "transform", json={"X": to_json(as_npz["X"]), "format": "json"})
    assert_allclose(from_json(reply.json()), as_npz["S"], atol=1e-12)


def test_transform_and_remove(api, job):
    A, W = np.array(job["result"]["A"]), np.array(job["result"]["W"])
    new = np.random.default_rng(0).standard_normal((4, 3))
    codes = np.load(io.BytesIO(apply(api, job, "transform", content=npy(new)).content))
    assert_allclose(codes, W @ new)
    reply = apply(api, job, "remove?components=0&components=2&format=json", content=npy(new))
    assert_allclose(reply.json(), new - A[:, [0, 2]] @ codes[[0, 2]])
    nothing = {"X": new.tolist(), "components": ["none"], "format": "json"}
    assert apply(api, job, "remove", json=nothing).json() == new.tolist()


def test_channels_are_matched_by_name(api, job):
    A, S = np.array(job["result"]["A"]), np.array(job["result"]["S"])
    form = {"layout": "rows", "components": "1", "format": "csv"}
    reversed_table = TABLE[NAMES[::-1]].to_csv(index=False).encode()
    clean = pd.read_csv(
        io.BytesIO(apply(api, job, "remove", files={"file": reversed_table}, data=form).content)
    )
    assert clean.columns[0] == "µV"
    assert_allclose(clean.to_numpy().T[::-1], TRUTH.X - np.outer(A[:, 1], S[1]), atol=1e-9)

    renamed = TABLE.rename(columns={"µV": "Oz"}).to_csv(index=False).encode()
    assert "not the fit's" in apply(api, job, "remove", files={"file": renamed}, data=form).text


@pytest.mark.parametrize(
    ("path", "X", "cause"),
    [
        ("transform", TRUTH.X.T, "layout=rows"),
        ("transform", TRUTH.X[:3], "fit has 4 channels.*exclude"),
        ("transform?format=xlsx", TRUTH.X, "format"),
        ("transform", np.full((4, 2), np.nan), "missing"),
        ("remove", TRUTH.X, "components"),
        ("remove?components=4", TRUTH.X, "no component 4"),
        ("remove?components=-1", TRUTH.X, "no component -1"),
        ("remove?components=blink", TRUTH.X, "no component 'blink'.*eye"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(api, job, path, X, cause):
    reply = apply(api, job, path, content=npy(X))
    assert reply.status_code == 422
    assert re.search(cause, reply.json()["detail"])


def test_only_a_fit_of_ones_own_can_be_applied(server, api, job):
    stranger = server.client(server.new_key())
    for path in ("transform", "remove?components=0"):
        assert apply(stranger, job, path, content=npy(TRUTH.X)).status_code == 404
    diagnosis = api.run("/v1/diagnoses", content=npy(TRUTH.S))
    assert apply(api, diagnosis, "transform", content=npy(TRUTH.X)).status_code == 409
    assert loadmat(fetch(api, diagnosis, "result?format=mat"))["local"].size


def test_a_result_is_only_offered_in_formats_that_fit_it(api, job):
    sweep = api.run("/v1/sweeps", json={"k": 3, "n": 50, "p": 0.3, "trials": 1})
    assert pd.read_csv(fetch(api, sweep, "result?format=csv"))["trials"].tolist() == [1]
    assert api.get(sweep["links"]["result"], params={"format": "npz"}).status_code == 422
    assert "arrays/A" in api.get(job["links"]["result"], params={"format": "csv"}).json()["detail"]


def test_notes_use_the_files_channel_numbers(api):
    X = np.vstack([TRUTH.X[:1] * 7, TRUTH.X, np.zeros(400)])
    result = api.run("/v1/factorizations?exclude=0", content=npy(X))["result"]
    assert result["channel_names"] == ["1", "2", "3", "4", "5"]
    assert any("Channel 5 is flat" in note for note in result["notes"]), result["notes"]


def test_names_match_in_any_case_and_other_names_need_a_word(api, job):
    def codes(table, **options):
        content = table.to_csv(index=False).encode()
        params = {"layout": "rows", "format": "json", **options}
        return apply(api, job, "transform", content=content, params=params).json()

    S = np.transpose(job["result"]["S"])
    shouted = TABLE.rename(columns={"@Fp2": "@FP2"}).iloc[:, ::-1]
    assert_allclose(codes(shouted), S, atol=1e-12)
    assert_allclose(codes(TABLE.add_prefix("EEG ").iloc[:, ::-1]), S, atol=1e-12)
    renamed = TABLE.add_prefix("my ")
    assert "match=position" in codes(renamed)["detail"]
    assert_allclose(codes(renamed, match="position"), S, atol=1e-12)


def test_a_file_without_names_comes_back_without(api):
    content = saved(np.savetxt, np.vstack([np.arange(400), TRUTH.X]).T)
    job = api.run("/v1/factorizations?layout=rows&exclude=0", content=content)
    path = "remove?layout=rows&exclude=0&components=0,1,2,3&format=csv"
    nothing_left = io.BytesIO(apply(api, job, path, content=content).content)
    assert_allclose(
        np.loadtxt(nothing_left, delimiter=",", usecols=range(1, 5)), np.zeros((400, 4)), atol=1e-9
    )
    assert_array_equal(np.loadtxt(fetch(api, job, "arrays/X?format=csv"), delimiter=","), TRUTH.X)
    time_last = npy(np.vstack([TRUTH.X, np.arange(400)]))
    reply = apply(api, job, "transform?exclude=4&format=json", content=time_last)
    assert_allclose(reply.json(), job["result"]["S"], atol=1e-12)
