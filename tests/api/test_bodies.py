"""A body is taken whole or not at all, and refused as soon as it is known to be past a limit."""

import io
import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import minvol
from tests.support.processes import until
from tests.support.programs import require_program
from tests.support.server import npy

F, SIM = "/v1/factorizations", "/v1/simulations"
SMALL = '{"k": 3, "n": 60}'


@pytest.fixture
def key(idle):
    return idle.new_key()


@contextmanager
def sending(server, key, path, headers, body, version="1.1"):
    head = f"POST {path} HTTP/{version}\r\nHost: x\r\nAuthorization: Bearer {key}\r\n{headers}\r\n"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(head.encode() + body)
        yield connection


def answer(connection):
    """The status and the problem's detail."""
    with connection.makefile("rb") as reply:
        status = int(reply.readline().split()[1])
        headers = dict(line.lower().split(b":", 1) for line in iter(reply.readline, b"\r\n"))
        return status, json.loads(reply.read(int(headers[b"content-length"]))).get("detail")


def npy_start(shape, dtype="<f8"):
    """The first chunk of such a file, and the header that declares its length."""
    start = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        start, {"descr": dtype, "fortran_order": False, "shape": shape}
    )
    length = start.tell() + np.prod(shape) * np.dtype(dtype).itemsize
    return f"Content-Length: {length}\r\n", start.getvalue() + bytes(8192)


def spooled(server):
    return list((server.data_dir / "spool").iterdir())


def test_curl_keeps_its_body_when_it_offers_http2(idle, key):
    def curl(path, body):
        command = [require_program("curl"), "-s", "--noproxy", "*", "--http2", idle.url + path]
        command += ["-H", f"Authorization: Bearer {key}", "--data-binary", "@-"]
        return json.loads(subprocess.run(command, input=body, capture_output=True).stdout)

    assert curl(SIM, SMALL.encode())["input"]["shape"] == [3, 60]
    assert (
        curl("/v1/sweeps", b'{"k": 3, "n": 60, "p": 0.3, "trials": 1}')["progress"]["pieces"] == 1
    )
    assert curl(F, npy(minvol.simulate(k=4, n=50_000).X))["input"]["shape"] == [4, 50_000]
    assert "--data-binary" in curl(F, npy(np.eye(9))[:-8])["detail"]


def test_java_keeps_its_body_when_it_offers_http2(idle, key):
    require_program("javac")  # a runtime alone cannot run source
    command = [require_program("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
    command += [Path(__file__).with_name("Post.java"), idle.url + SIM, key, SMALL]
    job = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert job["input"]["shape"] == [3, 60]
    assert len(idle.client(key).get("/v1/jobs").json()["jobs"]) == 1


ROWS = b"1,2,3,4,5\n2,1,0,4,7\n"  # a matrix as it stands, though the rest never came


@pytest.mark.parametrize(
    ("path", "headers", "body", "version"),
    [
        (SIM, "Content-Length: 17\r\n", b"", "1.1"),
        (SIM, "Content-Length: 17\r\n", b"{}", "1.1"),
        (SIM, "Transfer-Encoding: chunked\r\n", b"2\r\n{}\r\n", "1.1"),
        (SIM, "Transfer-Encoding: chunked\r\n", b"2\r\n{}\r\nnonsense\r\n", "1.1"),
        (SIM, "", SMALL.encode(), "1.0"),
        (F, "Content-Length: 30\r\n", ROWS, "1.1"),
        (F, "Transfer-Encoding: chunked\r\n", b"14\r\n" + ROWS + b"\r\n", "1.1"),
    ],
)
def test_a_body_that_did_not_arrive_whole_queues_nothing(idle, key, path, headers, body, version):
    before = idle.logs.count('"request"')
    with sending(idle, key, path, headers, body, version):
        pass
    until(lambda: idle.logs.count('"request"') > before)
    assert idle.client(key).get("/v1/jobs").json()["jobs"] == []
    assert not spooled(idle)


@pytest.mark.parametrize(
    ("path", "shape", "dtype", "status", "cause"),
    [
        (F, (30, 1_000_000), "|i1", 413, "MINVOL_MAX_ENTRIES"),
        (F, (51, 10_000), "<f8", 413, "MINVOL_MAX_K"),
        (F, (10, 1_000_000), "<f8", 413, "at least 76.29 MiB.*MINVOL_MAX_STORED_BYTES"),
        (F, (10, 1_000_000), "<f4", 413, "MINVOL_MAX_STORED_BYTES"),  # with its result
        (f"{F}?rnak=3", (10, 100_000), "<f8", 422, "Did you mean 'rank'"),
    ],
)
def test_the_first_chunk_is_enough_to_refuse(idle, key, path, shape, dtype, status, cause):
    with sending(idle, key, path, *npy_start(shape, dtype)) as connection:
        got, detail = answer(connection)
    assert got == status
    assert re.search(cause, detail)


def test_a_forms_file_is_refused_by_its_header(idle, key):
    length, start = npy_start((30, 1_000_000), "|i1")
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="X.npy"\r\n\r\n'
    headers = f"{length}Content-Type: multipart/form-data; boundary=b\r\n"
    with sending(idle, key, F, headers, part + start) as connection:
        assert "MINVOL_MAX_ENTRIES" in answer(connection)[1]


def test_bodies_on_their_way_count_against_the_quota(idle, key):
    text = "Content-Length: 40000000\r\n", b"1,2,3\n" * 1000
    with sending(idle, key, F, *text):
        until(lambda: any(path.stat().st_size for path in idle.data_dir.glob("spool/*/body")))
        with sending(idle, key, F, *text) as second:
            assert "MINVOL_MAX_STORED_BYTES" in answer(second)[1]
    until(lambda: not spooled(idle))
    X = np.random.default_rng(0).laplace(size=(4, 900_000))  # most of the quota, with its result
    assert idle.client(key).post(F, content=npy(X)).status_code == 202


def test_every_prefer_header_is_read(api):
    wishes = [("Prefer", "respond-async"), ("Prefer", "wait=60")]
    reply = api.post(SIM, content=SMALL, headers=wishes)
    assert reply.json()["result"]["recovered"]
    assert reply.headers["Vary"] == api.get(reply.headers["Location"]).headers["Vary"] == "Prefer"


def test_a_reader_that_is_killed_is_no_fault_of_the_file(idle, key):
    def readers():
        children = idle.processes[0].children()
        return [each for each in children if "minvol_api.service.converting" in each.cmdline()]

    packed = io.BytesIO()
    np.savez(packed, X=minvol.simulate(k=3, n=60).X)
    body = packed.getvalue()
    assert idle.client(key).post(F, content=body).status_code == 202  # which leaves a reader ready
    (reader,) = until(lambda: len(found := readers()) == 1 and found)
    reader.suspend()
    with sending(idle, key, F, f"Content-Length: {len(body)}\r\n", body) as connection:
        until(lambda: any(path.stat().st_size for path in idle.data_dir.glob("spool/*/body")))
        time.sleep(0.3)  # for the call to reach it
        reader.kill()
        assert answer(connection)[0] == 503
    assert idle.client(key).post(F, content=body).status_code == 202
