"""Finding the programs that some tests need."""

import os
import shutil
from pathlib import Path

import pytest

_TOOLS = Path(__file__).parents[2] / ".ci" / "tools" / "bin"


def find_program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    return shutil.which(name, path=os.pathsep.join(map(str, [os.environ["PATH"], _TOOLS, *debian])))


def do_without(reason):
    """Skip the test or, in CI, fail it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require_program(name):
    """Its path, where it is installed."""
    return find_program(name) or do_without(f"{name} is not installed")
