import os
import subprocess
import sys

import pytest

from tests.support.processes import free_port
from tests.support.server import Server

collect_ignore = ["release"]  # each of those has a make target of its own
Server.forks = True
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the source again


def pytest_configure(config):
    """Before parallel workers start: they get a thread each, and kernels that are compiled once."""
    if config.getoption("numprocesses", None):
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        warm_up = "import minvol; minvol.kernels_cached() or minvol.warm_up()"
        subprocess.run([sys.executable, "-c", warm_up], check=True)


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no parallel worker is left with one at the end."""
    longest = ("faults", "browser", "openapi", "outages", "workers", "serve", "set_up", "batch")
    first = {f"test_{name}" for name in longest}
    items.sort(key=lambda item: item.path.stem not in first and item.path.parent.name != "docs")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """An API and two workers, for every test that leaves it as it found it."""
    port = free_port()  # for the one receiver that it may call
    with Server(tmp_path_factory.mktemp("server"), webhook_hosts=f"127.0.0.1:{port}") as server:
        server.receiver_port = port
        server.start_service()
        yield server


@pytest.fixture
def api(server):
    """A client of the shared server, for a new user with no jobs."""
    with server.client(server.new_key()) as client:
        yield client
