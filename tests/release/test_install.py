"""A wheel and a git URL, installed by pip outside the checkout, do what the README says."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.docs.conftest import ROOT, STRICT_BASH, blocks
from tests.support.processes import Process, free_port, until
from tests.support.server import clean_environment

pytestmark = pytest.mark.timeout(1200)


def wheel(folder):
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT]
    subprocess.run(build, check=True)
    [built] = folder.glob("*.whl")
    return built


def git_url(folder):
    """Of the last commit."""
    return f"git+{ROOT.as_uri()}"


def is_ready(url):
    try:
        return httpx.get(f"{url}/readyz", trust_env=False).is_success
    except httpx.TransportError:
        return False


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_installs_and_runs(source, tmp_path):
    commands, port = tmp_path / ".venv/bin", free_port()
    env = clean_environment() | {"PATH": f"{commands}:{os.defpath}"}
    env.pop("PYTHONPATH", None)

    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True)

    run(sys.executable, "-m", "venv", ".venv")
    run("pip", "install", "--quiet", "--no-compile", source(tmp_path))  # no pins, as for a user
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    where, version = run(
        "python", "-c", "import minvol as m; print(m.__file__, m.__version__)"
    ).split()
    assert (Path(where).is_relative_to(tmp_path), version) == (True, project["version"])

    serve = ["minvol", "serve", "--port", port, "--workers", 1]
    server = Process(serve, tmp_path / "log", cwd=tmp_path, env=env).start()
    try:
        until(lambda: server.popen.poll() is not None or is_ready(f"http://127.0.0.1:{port}"), 600)
        assert server.popen.poll() is None, server.output
        first_job = next(code for _, code in blocks("README.md", "sh") if "curl" in code)
        job = json.loads(run(*STRICT_BASH, first_job.replace(":8000", f":{port}")))
        assert job["outcome"]["verdict"] == "exact"
    finally:
        server.popen.terminate()
        server.popen.wait()

    run("python", ROOT / "examples/practice_eeg.py", "eeg.edf")
    [entry] = json.loads(run("minvol", "clean", "eeg.edf", "-o", "cleaned", "--json"))
    assert "eye" in [component["origin"] for component in entry["removed"]]
    assert "eeg.edf" in (tmp_path / "cleaned/report.html").read_text()
    assert (tmp_path / "cleaned/eeg.edf").read_bytes() != (tmp_path / "eeg.edf").read_bytes()
