import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One `minvol serve` with two workers, for every test that leaves it as it found it."""
    with Server(tmp_path_factory.mktemp("server")) as server:
        server.start_serve()
        yield server


@pytest.fixture
def api(server):
    """A client of the shared server, for a new user with no jobs."""
    with server.client(server.new_key()) as client:
        yield client
