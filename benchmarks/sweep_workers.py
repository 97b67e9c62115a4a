"""The paper's sweep on a server with two workers, beside a plain loop over the same solves.

python -m benchmarks.sweep_workers [--trials 10]
"""

import argparse
import tempfile
import time
from contextlib import suppress

from threadpoolctl import threadpool_limits

import minvol
from minvol.sweeps import SweepSpec
from tests.support.server import Server


def on_two_workers(spec: SweepSpec) -> tuple[float, list[float]]:
    """From the request to the result, with all that a sweep adds to its solves."""
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        server.start_serve(workers=2)
        api = server.client()
        started = time.perf_counter()
        job = api.finished(api.post("/v1/sweeps", json={"trials": spec.trials}), seconds=3600)
        seconds = time.perf_counter() - started
    errors = [error for cell in job["result"]["cells"] for error in cell["errors"]]
    return seconds, [error for error in errors if error is not None]


def in_a_loop(spec: SweepSpec) -> tuple[float, list[float]]:
    """Only the time inside `factorize` counts."""
    minvol.warm_up()
    seconds, errors = 0.0, []
    with threadpool_limits(1):
        for point in spec.points():
            for trial in range(spec.trials):
                with suppress(minvol.InputError):
                    truth = minvol.simulate(**spec.simulation(point, trial))
                    started = time.perf_counter()
                    fit = minvol.factorize(truth.X, method="ladmm", diagnostics="none")
                    seconds += time.perf_counter() - started
                    errors.append(minvol.recovery_error(truth.A, fit.A))
    return seconds, errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    spec = SweepSpec.parse(trials=parser.parse_args().trials)
    shared, theirs = on_two_workers(spec)
    print(f"two workers  {shared:6.1f} s", flush=True)
    plain, ours = in_a_loop(spec)
    print(f"plain loop   {plain:6.1f} s")
    print(f"ratio        {shared / plain:6.2f}")
    print(f"the {len(ours)} errors are {'identical' if ours == theirs else 'DIFFERENT'}")


if __name__ == "__main__":
    main()
