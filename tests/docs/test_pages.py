"""The commands in the README and the docs, run as they stand against a real server."""

import re
import subprocess

import numpy as np
import pytest
from scipy.io import loadmat

from minvol_formats import FileOptions, load
from tests.docs.conftest import ROOT
from tests.support.programs import do_without, require_program

BLOCK = re.compile(r"(<!-- not run.*-->\n+)?```(\w+)\n((?s:.*?))```")
# The test's own environment and server stand in for these.
SET_UP = re.compile(
    r"(?m)^(git clone|cd minvol|make|pip install|docker|\S*minvol serve|export MINVOL_)\b.*$"
)
STRICT_BASH = ["bash", "-e", "-o", "pipefail", "-c"]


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
            if kind == "python":
                (tmp_path / f"block_{index}.py").write_text(code)
            script.append(f"python block_{index}.py" if kind == "python" else SET_UP.sub("", code))
        assert len(script) > 1, f"{page} has no commands"
        return run(*STRICT_BASH, "\n".join(script))

    return follow


def test_readme(follow):
    assert "exact" in follow("README.md")


def test_command_page(follow, tmp_path):
    assert "Verdict: exact" in follow("docs/command.md")
    assert (tmp_path / "fit.json").stat().st_size


def test_python_and_curl_recipes(follow, tmp_path):
    assert follow("docs/recipes.md").count("exact") == 2
    X, fit = np.load(tmp_path / "X.npy"), loadmat(tmp_path / "fit.mat")
    assert np.array_equal(load(tmp_path / "A.csv"), fit["A"])
    rest = fit["A"][:, 1:] @ fit["S"][1:]
    assert np.allclose(load(tmp_path / "clean.csv", layout="rows"), rest, atol=1e-9 * X.max())


@pytest.mark.parametrize(
    ("language", "command", "probe"),
    [
        ("matlab", ["octave-cli", "--no-history", "--eval"], "1;"),
        ("r", ["Rscript", "-e"], "library(httr); library(jsonlite)"),
    ],
)
def test_recipes_in_other_languages(run, tmp_path, language, command, probe):
    """Each ends by checking that A S + b is X."""
    require_program(command[0])
    if subprocess.run([*command, probe], capture_output=True).returncode:
        do_without(f"{command[0]} lacks a package that the recipe needs")
    [(_, code)] = blocks("docs/recipes.md", language)
    (tmp_path / "recipe").write_text(code)
    assert run(*command, "source('recipe')").strip()


def test_every_file_option_is_documented():
    page = (ROOT / "docs/formats.md").read_text()
    assert all(f"| `{name}` |" in page for name in FileOptions.model_fields)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
