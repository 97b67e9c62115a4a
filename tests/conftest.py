import gc
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import free_port
from tests.support.server import Server

SLOW = re.findall(r"(?m)^[^#\n].*", Path(__file__).with_name("slow.txt").read_text())
collect_ignore = ["release"]  # each of those has a make target of its own
Server.forks = True
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles the source again


def pytest_configure(config):
    """Before parallel workers start: they get a thread each, and kernels that are compiled once."""
    config.addinivalue_line("markers", "slow: listed in tests/slow.txt")
    if config.getoption("numprocesses", None):
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
        warm_up = "import minvol; minvol.kernels_cached() or minvol.warm_up()"
        subprocess.run([sys.executable, "-c", warm_up], check=True)


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    """Marks the slow tests. Their files go first, so that no worker is left with one at the end."""
    places = {}
    for item in items:
        for place, part in enumerate(SLOW):
            if part in item.nodeid:
                item.add_marker("slow")
                places[item.path] = min(place, places.get(item.path, place))
    items.sort(key=lambda item: places.get(item.path, len(SLOW)))
    gc.freeze()  # or every full collection walks all that the tests' modules imported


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
