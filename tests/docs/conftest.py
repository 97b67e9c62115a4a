import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import warm_commands
from tests.support.programs import require_program
from tests.support.server import clean_environment

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(<!-- not run.*-->\n+)?```(\w+)\n((?s:.*?))```")
# The test's own environment and server stand in for these.
SET_UP = re.compile(
    r"(?m)^(git clone|cd minvol|make|pip install|docker|\S*minvol serve|export MINVOL_)\b.*$"
)
STRICT_BASH = ["bash", "-e", "-o", "pipefail", "-c"]


@pytest.fixture(scope="package")
def commands(tmp_path_factory):
    with warm_commands(tmp_path_factory.mktemp("bin")) as folder:
        yield folder


@pytest.fixture
def run(server, commands, tmp_path):
    """Runs a command as a user would: in a folder of theirs, with the server's address and key."""
    environment = clean_environment() | {"MINVOL_URL": server.url, "MINVOL_API_KEY": server.key}
    environment["PATH"] = f"{commands}:{environment['PATH']}"
    (tmp_path / ".venv").symlink_to(Path(sys.executable).parents[1])
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    (tmp_path / "minvol-data").mkdir()
    (tmp_path / "minvol-data/admin.key").write_text(server.key)

    def run(*command):
        done = subprocess.run(
            list(map(str, command)), cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
        return done.stdout

    return run


def blocks(page, *languages):
    found = BLOCK.findall((ROOT / page).read_text())
    return [(kind, code) for marked, kind, code in found if kind in languages and not marked]


@pytest.fixture
def follow(run, server, tmp_path):
    """Runs a page's shell blocks in one shell, with its Python blocks in their places."""
    require_program("curl")

    def follow(page):
        script = ['curl() { command curl --fail "${@/--fail-with-body/-s}"; }']
        for index, (kind, code) in enumerate(blocks(page, "sh", "bash", "python")):
            code = re.sub(r"(http://)?(127\.0\.0\.1|localhost):8000", server.url, code)
            code = code.replace("PORT = 9000", f"PORT = {server.receiver_port}")
            if kind != "python":
                script.append(SET_UP.sub("", code))
                continue
            if "import " in code or not script[-1].startswith("python block_"):
                script.append(f"python block_{index}.py")
            with (tmp_path / script[-1].split()[1]).open("a") as file:
                file.write(code)
        assert len(script) > 1, f"{page} has no commands"
        return run(*STRICT_BASH, "\n".join(script))

    return follow
