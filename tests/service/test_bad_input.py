"""Bad input gets a short problem document that names the cause, and nothing is queued."""

import io
import re

import numpy as np
import pytest

from tests.support.server import npy

GOOD = np.random.default_rng(0).laplace(size=(3, 40))
F, SIM, DIAG = "/v1/factorizations", "/v1/simulations", "/v1/diagnoses"
FORM = {"Content-Type": "multipart/form-data; boundary=b"}


def with_entry(value):
    X = GOOD.copy()
    X[1, 7] = value
    return X


def header_of(shape):
    file = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()


WIDE_LADMM = {"rank": 4, "method": "ladmm"}
CASES = {
    "NaN": (F, {"content": npy(with_entry(np.nan))}, 422, "row 1, column 7"),
    "infinity": (F, {"content": npy(with_entry(np.inf))}, 422, "row 1, column 7"),
    "bare NaN": (F, {"content": b'{"X": [[1, NaN, 3, 5], [4, 5, 7, 2]]}'}, 422, "row 0, column 1"),
    "ragged": (F, {"json": {"X": [[1, 2, 3, 9], [4, 5]]}}, 422, "length|entries|values"),
    "four dimensions": (F, {"content": npy(np.ones((2, 3, 4, 5)))}, 422, "dimension|shape"),
    "one channel": (F, {"content": npy(GOOD[:1])}, 422, "one channel"),
    "transposed": (F, {"content": npy(GOOD.T)}, 422, "layout=rows"),
    "truncated": (F, {"content": npy(GOOD)[:-9]}, 422, "short|truncated"),
    "pickled": (F, {"content": npy(np.array([[{}, 1]], object))}, 422, "(?i)pickle|object"),
    "no body": (F, {}, 422, "No matrix"),
    "form without file": (F, {"files": {"rank": (None, "2")}}, 422, "`file`"),
    "two files": (F, {"files": [("file", npy(GOOD)), ("file", npy(GOOD))]}, 422, "two files"),
    "file in another field": (F, {"files": {"upload": ("X.npy", npy(GOOD))}}, 422, "`file`"),
    "form cut short": (F, {"content": b"--b\r\nA: b\r\n\r\nxx", "headers": FORM}, 400, "cut short"),
    "form malformed": (F, {"content": b"--b\r\n\0\0", "headers": FORM}, 400, "multipart"),
    "no boundary": (F, {"headers": {"Content-Type": "multipart/form-data"}}, 400, "boundary"),
    "unknown in JSON": (F, {"json": {"X": GOOD.tolist(), "rnak": 2}}, 422, "'rank'"),
    "unknown in query": (F, {"content": npy(GOOD), "params": {"mehtod": "x"}}, 422, "'method'"),
    "given twice": (F, {"content": npy(GOOD), "params": {"seed": [1, 2]}}, 422, "twice"),
    "bad method": (F, {"content": npy(GOOD), "params": {"method": "x" * 9999}}, 422, "ladmm"),
    "rank too high": (F, {"content": npy(GOOD), "params": {"rank": 10**30}}, 422, "3 channels"),
    "bad init": (F, {"content": npy(GOOD), "params": {"init": "[[1]]"}}, 422, "init"),
    "a terabyte claimed": (F, {"content": header_of((128, 2**30))}, 413, "MINVOL_MAX_ENTRIES"),
    "deep JSON": (F, {"content": b"[" * 100_000}, 413, "MINVOL_MAX_NESTING"),
    "n not above k": (SIM, {"json": {"k": 20, "n": 20}}, 422, "Raise n"),
    "p of 0": (SIM, {"json": {"p": 0}}, 422, "p:"),
    "an empty row": (SIM, {"json": {"k": 20, "n": 30, "p": 0.01}}, 422, "all zero"),
    "empty rows, large": (SIM, {"json": {"n": 10**6, "p": 1e-12}}, 422, "all zero"),
    "ladmm above d": (SIM, {"json": {"k": 3, "options": WIDE_LADMM}}, 422, "rank"),
    "unknown solver option": (SIM, {"json": {"options": {"metod": 1}}}, 422, "options.metod"),
    "option in the query": (SIM, {"params": {"k": 3}}, 422, "JSON"),
    "n of 10^12": (SIM, {"json": {"n": 10**12}}, 413, "MINVOL_MAX_ENTRIES"),
    "k of 10^6": (SIM, {"json": {"k": 10**6, "n": 10**7}}, 413, "MINVOL_MAX_K"),
    "not JSON": (SIM, {"content": b"k=3"}, 422, "not valid JSON"),
    "not an object": (SIM, {"json": [1]}, 422, "object"),
    "NaN argument": (SIM, {"content": b'{"p": NaN}'}, 422, "not valid JSON"),
    "deep arguments": (SIM, {"content": b'{"k":' + b"[" * 9999}, 413, "MINVOL_MAX_NESTING"),
    "long retry key": (SIM, {"headers": {"Idempotency-Key": "x" * 300}}, 422, "255"),
    "zero row of S": (DIAG, {"content": npy(GOOD * [[1], [0], [1]])}, 422, "Row 1"),
    "no diagnostics": (
        DIAG,
        {"json": {"S": GOOD.tolist(), "diagnostics": "none"}},
        422,
        "thorough",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_refused_with_its_cause(server, api, case):
    path, request, status, cause = CASES[case]
    reply = api.post(path, **request)
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert reply.json()["status"] == status
    assert re.search(cause, reply.json()["detail"]), reply.text
    assert len(reply.content) < 1000
    assert api.get("/v1/jobs").json()["jobs"] == []
    assert not list((server.data_dir / "spool").iterdir())


@pytest.mark.parametrize(
    ("method", "path", "status"),
    [
        ("GET", "/v1/nothing", 404),
        ("GET", "/v1/factorizations", 405),
        ("GET", "/v1/jobs/%00", 404),
        ("GET", "/v1/jobs?state=done", 422),
        ("GET", "/v1/jobs?limit=0", 422),
        ("GET", "/v1/jobs?sate=queued", 422),
    ],
)
def test_every_other_error_is_a_problem_document_too(api, method, path, status):
    reply = api.request(method, path)
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert reply.headers["content-type"] == "application/problem+json"
