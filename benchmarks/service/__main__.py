"""python -m benchmarks.service {embedded,lab} [overhead throughput scaling history upload cancel]

`lab` starts PostgreSQL, Redis and MinIO here, so they share the cores with the service and the
client.
"""

import argparse
import tempfile
from contextlib import ExitStack

from threadpoolctl import threadpool_limits

from benchmarks.service.history import history
from benchmarks.service.speed import cancel, overhead, scaling, throughput
from benchmarks.service.upload import upload
from tests.support.lab import Lab
from tests.support.server import Server

MEASURES = {
    each.__name__: each for each in (overhead, throughput, scaling, history, upload, cancel)
}


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("setup", choices=["embedded", "lab"])
    parser.add_argument("measures", nargs="*", default=list(MEASURES))
    options = parser.parse_args()
    threadpool_limits(1)  # as each worker has
    with ExitStack() as stack:
        make = stack.enter_context(Lab()).server if options.setup == "lab" else Server
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="minvol-bench-"))

        def new_server(**settings):
            return make(tempfile.mkdtemp(dir=folder), **settings)

        for name in options.measures:
            print(f"{options.setup} {name}: {MEASURES[name](new_server)}", flush=True)


main()
