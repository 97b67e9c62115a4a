"""The OpenAPI document: its examples run, its page works offline, and Schemathesis agrees."""

import re
import subprocess
import sys

from tests.support.server import Server

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_every_example_of_a_submission_succeeds(api):
    paths = api.get("/openapi.json").json()["paths"]
    for path in ("/v1/factorizations", "/v1/simulations", "/v1/diagnoses"):
        examples = paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"]
        assert examples
        for example in examples.values():
            assert api.run(path, json=example["value"])["result"]


def test_the_docs_page_needs_no_other_host(api):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert len(addresses) >= 2
    for address in addresses:
        assert re.match("/[^/]", address)
        assert api.get(address).status_code == 200


def test_schemathesis_finds_no_5xx_and_no_reply_outside_the_document(tmp_path):
    limits = {"max_entries": 25_000, "max_k": 20, "max_sweep_trials": 4, "max_job_seconds": 0.5}
    with Server(tmp_path, **limits) as server:
        server.start_serve()
        api = server.client()
        job = api.run("/v1/simulations", json={"k": 2, "n": 60})
        # The routes that read a job get a real one. The others make their own, or miss.
        (tmp_path / "schemathesis.toml").write_text(
            '[[operations]]\ninclude-path-regex = "[{]id[}]"\nexclude-method = "DELETE"\n'
            f'parameters = {{ "path.id" = "{job["id"]}" }}\n'
        )
        command = [sys.executable, "-c", "from schemathesis.cli import schemathesis as run; run()"]
        command += ["run", f"{server.url}/openapi.json", "--checks", CHECKS, "--seed", "1"]
        command += ["--header", f"Authorization: Bearer {server.key}", "--max-examples", "12"]
        command += ["--phases", "examples,coverage,fuzzing", "--suppress-health-check", "all"]
        env = server.env | {"no_proxy": "127.0.0.1"}
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr
        assert '"job raised"' not in server.logs
