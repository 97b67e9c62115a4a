"""Seconds to draw each plot at a million samples: the slower of PNG and SVG.

python -m benchmarks.sweep_plots [--samples 1000000]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

import minvol
from minvol_plots import MEDIA_TYPES, factorization_plots, render
from tests.support.server import Server

NAMES = factorization_plots(has_diagnostics=True)


def report(label: str, draw: Callable[..., object]) -> None:
    def seconds(name: str, format: str) -> float:
        started = time.perf_counter()
        draw(name, format)
        return time.perf_counter() - started

    slowest = [max(seconds(name, format) for format in MEDIA_TYPES) for name in NAMES]
    print(f"| {label} | " + " | ".join(f"{each:.2f}" for each in slowest) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000_000)
    n = parser.parse_args().samples
    print(f"| {n:,} samples | {' | '.join(NAMES)} |\n|{'---|' * (len(NAMES) + 1)}")
    for k in (3, 100):
        for field in ("real", "complex"):
            fit = minvol.factorize(minvol.simulate(k, 10_000, field=field).X)
            names = tuple(f"channel {number}" for number in range(k))
            long = replace(fit, S=np.tile(fit.S, n // 10_000), channel_names=names)
            report(f"k = {k}, {field}", partial(render, long))
    with tempfile.TemporaryDirectory() as folder, Server(folder) as server:
        server.start_serve(workers=1)
        api = server.client()
        plots = api.run("/v1/simulations", json={"k": 20, "n": n})["links"]["self"] + "/plots"
        report(
            "k = 20, real, over HTTP",
            lambda name, format: api.get(f"{plots}/{name}.{format}").raise_for_status(),
        )


if __name__ == "__main__":
    main()
