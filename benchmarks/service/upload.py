"""The API's memory and responsiveness while large bodies pass through it."""

import threading
import time
from contextlib import contextmanager, suppress

import numpy as np
import orjson
import psutil

_ROWS, _COLUMNS = 64, 1 << 21  # 1 GiB of float64


def upload(new_server):
    with new_server() as server:
        process = psutil.Process(server.start_api().popen.pid)
        api, rng = server.client(), np.random.default_rng(0)
        file = server.folder / "X.npy"
        X = np.lib.format.open_memmap(file, "w+", float, (_ROWS, _COLUMNS))
        X[:] = rng.standard_normal(_COLUMNS)
        X.flush()
        text = orjson.dumps({"X": rng.standard_normal((20, 102_000)).tolist()})
        time.sleep(5)  # until the API's helper has loaded
        lines = []
        with _watching(server, process, "1 GiB .npy", lines), file.open("rb") as body:
            job = api.post("/v1/factorizations", content=body).raise_for_status().json()
        with _watching(server, process, "as a form", lines), file.open("rb") as body:
            api.post("/v1/factorizations", files={"file": body}).raise_for_status()
        with _watching(server, process, "download", lines):
            with api.stream("GET", job["links"]["X"]) as reply:
                size = sum(map(len, reply.iter_raw()))
            assert size == file.stat().st_size
        with _watching(server, process, f"{len(text) / 1e6:.0f} MB JSON", lines):
            api.post("/v1/factorizations", content=text).raise_for_status()
    return "\n  ".join(["", *lines])


@contextmanager
def _watching(server, process, name, lines):
    def memory():
        total = 0
        for each in (process, *process.children()):
            with suppress(psutil.NoSuchProcess):
                total += each.memory_info().rss
        return total

    def watch():
        while not is_done.wait(0.02):
            asked = time.perf_counter()
            client.get("/healthz").raise_for_status()
            answers.append(time.perf_counter() - asked)
            peaks.append(memory())

    client, is_done, answers, peaks = server.client(), threading.Event(), [], []
    before, began, thread = memory(), time.perf_counter(), threading.Thread(target=watch)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
    lines.append(
        f"{name}: {time.perf_counter() - began:.1f} s, adds {(max(peaks) - before) / 1e6:.0f} MB "
        f"to the API and its helpers, /healthz within {1000 * max(answers):.0f} ms"
    )
