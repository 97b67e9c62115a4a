"""docker-compose.yml, as far as it can be checked without building the image."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import until
from tests.support.programs import require_program
from tests.support.server import clean_environment

COMPOSE = Path(__file__).parents[2] / "docker-compose.yml"
SECRETS = {"MINVOL_API_KEY": "k1", "POSTGRES_PASSWORD": "p2", "REDIS_PASSWORD": "r3"}


def compose_config(secrets, file=COMPOSE):
    command = [require_program("docker-compose"), "-f", file, "--env-file", "/dev/null"]
    env = {name: value for name, value in clean_environment().items() if name not in SECRETS}
    command += ["config", "--format", "json"]
    return subprocess.run(command, env=env | secrets, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    done = compose_config(SECRETS)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    done = compose_config({name: value for name, value in SECRETS.items() if name != missing})
    assert done.returncode != 0
    assert missing in done.stderr


def test_settings_in_minvol_env_override_the_defaults(tmp_path):
    for name in (COMPOSE.name, "compose.env"):
        shutil.copy(COMPOSE.with_name(name), tmp_path)
    (tmp_path / "minvol.env").write_text("MINVOL_STORAGE_URL=s3://bucket/prefix\n")
    services = json.loads(compose_config(SECRETS, tmp_path / COMPOSE.name).stdout)["services"]
    for name in ("api", "worker"):
        environment = services[name]["environment"]
        assert environment["MINVOL_STORAGE_URL"] == "s3://bucket/prefix"
        assert environment["MINVOL_DATABASE_URL"] == "postgresql://minvol:p2@postgres:5432/minvol"
        assert environment["MINVOL_BROKER_URL"] == "redis://:r3@redis:6379/0"


def test_only_the_api_is_published_and_every_service_is_checked(services):
    assert services.keys() == {"api", "worker", "redis", "postgres"}
    assert [name for name, service in services.items() if "ports" in service] == ["api"]
    assert all("healthcheck" in service for service in services.values())
    assert "container_name" not in services["worker"]  # which would forbid scaling


def test_the_services_own_commands_and_health_checks_work(services, lab, tmp_path):
    """With this machine's addresses and folders in place of the containers'."""
    with lab.server(tmp_path, storage_url=(tmp_path / "arrays").as_uri()) as server:

        def here(words):
            text = json.dumps(words).replace("8000", str(server.port))
            text = text.replace("/tmp/minvol-alive", str(tmp_path / "alive"))
            return json.loads(text.replace("0.0.0.0", "127.0.0.1"))

        def is_healthy(name):
            style, *words = here(services[name]["healthcheck"]["test"])
            command = ["sh", "-c", *words] if style == "CMD-SHELL" else [sys.executable, *words[1:]]
            return subprocess.run(command, capture_output=True).returncode == 0

        for name in ("api", "worker"):
            assert services[name]["environment"].keys() <= server.env.keys()
            assert not is_healthy(name)
            server.start(*here(services[name]["command"])[1:])
        server.wait_for("/readyz")
        until(lambda: is_healthy("api") and is_healthy("worker"))
        assert server.client().run("/v1/simulations", json={})["result"]["recovered"]
