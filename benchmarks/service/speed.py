"""Latency, throughput, scaling and cancellation."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from statistics import median

import minvol
from tests.support.processes import until
from tests.support.server import npy

WAIT = {"Prefer": "wait=60"}


def seconds(function, *arguments, **keywords):
    began = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - began


def solve(api, body):
    reply = api.post("/v1/factorizations", content=body, headers=WAIT)
    assert reply.status_code == 200, reply.text
    assert b'"state":"succeeded"' in reply.content


def overhead(new_server, trials=60):
    """A 20 x 1,000 upload with `Prefer: wait`, beside the same solve in this process."""
    minvol.warm_up()
    with new_server() as server:
        server.start_serve()
        api, here, there = server.client(server.new_key()), [], []
        time.sleep(5)  # until the API's helper has loaded
        for seed in range(trials):
            X = minvol.simulate(seed=seed).X
            here.append(seconds(minvol.factorize, X))
            there.append(seconds(solve, api, npy(X)))
    added = sorted(1000 * (call - own) for call, own in zip(there, here, strict=True))
    return (
        f"the solve takes {1000 * median(here):.1f} ms, and the service adds "
        f"{median(added):.1f} ms at the median, {added[trials * 9 // 10]:.1f} ms at 90%"
    )


def throughput(new_server, duration=10, callers=6):
    """4 x 200 uploads with default options, each caller waiting for its result."""
    bodies = [npy(minvol.simulate(4, 200, seed=seed).X) for seed in range(50)]
    with new_server() as server:
        server.start_serve()
        clients = [server.client(server.new_key()) for _ in range(callers)]
        time.sleep(5)
        began = time.perf_counter()

        def call(api):
            done = 0
            while time.perf_counter() - began < duration:
                solve(api, bodies[done % len(bodies)])
                done += 1
            return done

        with ThreadPoolExecutor(callers) as pool:
            rate = sum(pool.map(call, clients)) / (time.perf_counter() - began)
    return f"{rate:.1f} jobs a second over {duration} s"


def scaling(new_server, count=24):
    """The same batch on one `minvol worker` and then on two."""
    # Small and hard, so that the time goes to solving and not to storing arrays.
    batch = [{"k": 20, "n": 500, "p": 0.9, "seed": seed} for seed in range(count)]

    def run_batch():
        jobs = [api.post("/v1/simulations", json=body).json() for body in batch]
        until(lambda: time.sleep(0.25) or api.job(jobs[-1])["finished_at"], 600)
        until(lambda: not server.running())
        jobs = [api.job(job) for job in jobs]
        assert {job["state"] for job in jobs} == {"succeeded"}
        return max(_time(job["finished_at"]) for job in jobs) - _time(jobs[0]["created_at"])

    with new_server() as server:
        server.start_api()
        api, times = server.client(), []
        for workers in (1, 2):
            server.start_worker()
            until(lambda slots=workers: server.metric("minvol_worker_slots") == slots)
            time.sleep(2)
            times.append(run_batch())
    return f"{times[0]:.2f} s on one worker, {times[1]:.2f} s on two: {times[0] / times[1]:.2f}x"


def cancel(new_server):
    """From cancelling a 256 x 200,000 simulation to the start of the job behind it."""
    delays = []
    with new_server() as server:
        server.start_serve(workers=1)
        api = server.client()
        for pause in (0.1, 1.5, 3):
            large = api.post("/v1/simulations", json={"k": 256, "n": 200_000}).json()
            until(server.running)
            time.sleep(pause)
            behind = api.post("/v1/simulations", json={"k": 3, "n": 100})
            ended = api.post(large["links"]["cancel"]).json()["finished_at"]
            delays.append(_time(api.finished(behind)["started_at"]) - _time(ended))
    return f"the worker is free after {min(delays):.2f} to {max(delays):.2f} s"


def _time(text):
    return datetime.fromisoformat(text).timestamp()
