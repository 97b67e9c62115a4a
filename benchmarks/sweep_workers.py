"""The paper's sweep on a server with two workers, beside a plain loop over the same solves.

    python -m benchmarks.sweep_workers [--trials 10] [--rounds 2]

They take turns, because a shared machine's speed drifts. The same loop split over two bare
processes shows the least that this machine's two cores allow.
"""

import argparse
import multiprocessing
import tempfile
import time
from contextlib import suppress

from threadpoolctl import threadpool_limits

import minvol
from minvol.sweeps import Point, SweepSpec
from tests.support.server import Api, Server


def warm_up(api: Api) -> None:
    """A server says that it is ready while it is still loading Matplotlib, on one of the cores."""
    job = api.run("/v1/sweeps", json={"k": 2, "n": 20, "p": 0.5, "trials": 1})
    api.get(job["links"]["phase"]).raise_for_status()


def on_the_server(api: Api, spec: SweepSpec) -> list[float]:
    """From the request to the result, with all that a sweep adds to its solves."""
    job = api.finished(api.post("/v1/sweeps", json={"trials": spec.trials}), seconds=3600)
    errors = [error for cell in job["result"]["cells"] for error in cell["errors"]]
    return [error for error in errors if error is not None]


def in_a_loop(spec: SweepSpec, points: list[Point]) -> list[float]:
    """With no diagnostics, and no check of the true S."""
    errors = []
    with threadpool_limits(1):
        for point in points:
            for trial in range(spec.trials):
                with suppress(minvol.InputError):
                    truth = minvol.simulate(**spec.simulation(point, trial))
                    fit = minvol.factorize(truth.X, method="ladmm", diagnostics="none")
                    errors.append(minvol.recovery_error(truth.A, fit.A))
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    spec = SweepSpec.parse(trials=arguments.trials)
    minvol.warm_up()
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
            server.start_serve(workers=2)
            warm_up(server.client())
            started = time.perf_counter()
            theirs = on_the_server(server.client(), spec)
            shared = time.perf_counter() - started
        started = time.perf_counter()
        with multiprocessing.get_context("fork").Pool(2) as pool:
            pool.starmap(in_a_loop, [(spec, [point]) for point in spec.points()], chunksize=1)
        bare = time.perf_counter() - started
        started = time.perf_counter()
        ours = in_a_loop(spec, list(spec.points()))
        plain = time.perf_counter() - started
        print(
            f"plain loop {plain:.1f} s; two workers {shared:.1f} s ({shared / plain:.2f}); "
            f"two bare processes {bare:.1f} s ({bare / plain:.2f}); "
            f"the {len(ours)} errors are {'identical' if ours == theirs else 'DIFFERENT'}",
            flush=True,
        )


if __name__ == "__main__":
    main()
