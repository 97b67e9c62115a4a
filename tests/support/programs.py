"""Finding the programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

_TOOLS = Path(__file__).parents[2] / ".ci" / "tools" / "bin"


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join(map(str, [os.environ["PATH"], _TOOLS, *debian])))


def require_program(name):
    """Its path. Where it is missing the test is skipped, or in CI fails."""
    path = find_program(name)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path
