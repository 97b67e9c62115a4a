"""The image that `make test-image` built, run by buildah as docker-compose.yml would run it.

Redis and PostgreSQL are this machine's, and loopback ports stand in for Compose's network.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest

import minvol
from tests.service.test_packaging import SECRETS, compose_config
from tests.support.lab import Postgres, Redis, services_folder
from tests.support.processes import Process, is_running, until
from tests.support.server import Server, npy

ROOT = Path(__file__).parents[2]
USER = 10001


def buildah(*words):
    return subprocess.check_output(["buildah", *words], text=True).strip()


class Container:
    def __init__(self, service, folder, stack):
        self.service, self.name = service, buildah("from", "--pull-never", "localhost/minvol")
        stack.callback(buildah, "rm", self.name)
        buildah("config", "--volume", "/data-", self.name)  # or buildah's own hides the shared one
        self.run = ["buildah", "run", "--network", "host", "--volume", f"{folder}/data:/data"]
        self.run += [f"--env={name}={value}" for name, value in service["environment"].items()]
        self.run += [self.name, "--"]
        self.process = Process([*self.run, *service["command"]], folder / f"{self.name}.log")
        self.process.start()
        stack.callback(self.kill)

    def execute(self, *words):
        return subprocess.run([*self.run, *words], capture_output=True, text=True)

    def is_healthy(self):
        assert self.process.popen.poll() is None, self.process.output
        style, *words = self.service["healthcheck"]["test"]
        return self.execute(*(["sh", "-c"] if style == "CMD-SHELL" else []), *words).returncode == 0

    def inside(self):
        """Its processes, the first one first. Those before it are buildah's."""
        found = self.process.children(recursive=True)
        return [each for each in found if "buildah" not in each.cmdline()[0]]

    def kill(self):
        for each in reversed(self.process.children(recursive=True)):
            if is_running(each):
                each.kill()
        self.process.kill()


@pytest.fixture(scope="module")
def compose():
    """The API's `Server`, and the containers by name."""
    services = json.loads(compose_config(SECRETS).stdout)["services"]
    with ExitStack() as stack:
        folder = services_folder()
        stack.callback(shutil.rmtree, folder)
        postgres, redis = Postgres(folder), Redis(folder, *services["redis"]["command"][1:])
        redis.url = redis.url.replace("//", f"//:{SECRETS['REDIS_PASSWORD']}@")
        for service in (postgres, redis):
            stack.callback(service.crash)
            service.start()
        server = stack.enter_context(Server(folder, api_key=SECRETS["MINVOL_API_KEY"]))
        here = {
            "postgres:5432/minvol": postgres.new_database().partition("@")[2],
            "redis:6379": f"127.0.0.1:{urlsplit(redis.url).port}",
            "0.0.0.0": "127.0.0.1",
            "8000": str(server.port),
        }
        text = re.sub("|".join(map(re.escape, here)), lambda at: here[at[0]], json.dumps(services))
        server.data_dir.mkdir(0o700)  # a new volume is like the image's folder
        os.chown(server.data_dir, USER, USER)
        containers = {
            name: Container(json.loads(text)[name], folder, stack) for name in ("api", "worker")
        }
        for name, container in containers.items():
            until(container.is_healthy, 180, f"a healthy {name}")
        yield server, containers


def test_a_new_user_gets_a_job_through(compose):
    server, containers = compose
    created = containers["api"].execute("minvol", "keys", "create", "ada")
    assert created.returncode == 0, created.stderr
    api, truth = server.client(created.stdout.strip()), minvol.simulate(k=4, n=200)
    job = api.run("/v1/factorizations", content=npy(truth.X))
    assert job["outcome"]["verdict"] == "exact"
    assert minvol.recovery_error(truth.A, np.array(job["result"]["A"])) < 1e-9
    assert api.get(f"{job['links']['self']}/plots/atoms.png").content.startswith(b"\x89PNG")
    assert not (server.data_dir / "minvol.db").exists()


def test_a_recording_is_told_its_origins(compose, tmp_path):
    """Which needs most of the libraries that the Dockerfile trims."""
    subprocess.check_call([sys.executable, ROOT / "examples/practice_eeg.py", tmp_path / "eeg.edf"])
    content = (tmp_path / "eeg.edf").read_bytes()
    job = compose[0].client().run("/v1/factorizations?highpass=1", content=content)
    assert "eye" in [each["origin"] for each in job["result"]["diagnostics"]["components"]]


def test_it_is_ready_for_its_unprivileged_user(compose):
    _, containers = compose
    for container in containers.values():
        assert {each.uids().effective for each in container.inside()} == {USER}
    worker = containers["worker"]
    data = Path(buildah("mount", worker.name), "data").stat()
    assert (data.st_uid, data.st_mode & 0o777) == (USER, 0o700)
    cached = worker.execute("python", "-c", "import minvol; print(minvol.kernels_cached())")
    assert cached.stdout == "True\n"


def test_it_stops_within_composes_patience(compose):
    for container in compose[1].values():
        first = container.inside()[0]
        first.terminate()
        seconds = float(container.service["stop_grace_period"].removesuffix("s"))
        assert psutil.wait_procs([first], seconds)[1] == []
