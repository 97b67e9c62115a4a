"""The code in the README and the docs, run as it stands against a real server.

Every page is found. Its `sh` and `python` blocks run in order in one folder, and its `pycon`
blocks as one doctest. A `python` block that imports nothing continues the one before it. A line
`<!-- not run: why -->` above a block leaves it out.
"""

import doctest
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat

from examples.practice_eeg import practice_eeg
from minvol_formats import FileOptions, load
from tests.docs.conftest import BLOCK, ROOT, blocks
from tests.support.programs import do_without, require_program

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
# They start servers, containers and databases, which tests/service does in its own way.
FOR_OPERATORS = {"docs/how-to/deploy.md", "docs/explanation/failures.md", "docs/development.md"}


def check_readme(printed, folder):
    assert "exact" in printed


def check_command(printed, folder):
    assert "Verdict: exact" in printed
    assert (folder / "fit.json").stat().st_size


def check_other_languages(printed, folder):
    assert printed == "exact\n"
    X, fit = np.load(folder / "X.npy"), loadmat(folder / "fit.mat")
    assert np.array_equal(load(folder / "A.csv"), fit["A"])
    rest = fit["A"][:, 1:] @ fit["S"][1:]
    assert np.allclose(np.load(folder / "clean.npy"), rest, atol=1e-9 * X.max())


def check_sweeps(printed, folder):
    assert "k,n,p,trials,recovered" in printed
    assert len((folder / "cells.csv").read_text().splitlines()) == 1 + 2 * 4 * 2


def check_many_recordings(printed, folder):
    table = pd.read_csv(folder / "verdicts.csv")
    assert list(table["name"]) == [f"subject{number:02}" for number in range(1, 21)]
    assert list(table["verdict"]) == ["exact", "exact", "exact", "unidentified"] * 5
    assert len(list(folder.glob("fits/*.npz"))) == 20
    assert "5 need another look" in printed


def check_sounds(printed, folder):
    """Each source is a tune, of one pitch in each quarter of a second."""
    for j in range(3):
        notes = load(folder / f"separated/source_{j}.wav").reshape(8, -1)
        spectra = np.abs(np.fft.rfft(notes)) ** 2
        assert (np.sort(spectra)[:, -7:].sum(axis=1) > 0.999 * spectra.sum(axis=1)).all()
    singular_values = np.linalg.svdvals(load(folder / "without_0.wav"))
    assert singular_values[2] < 1e-3 * singular_values[1]


def check_image(printed, folder):
    assert "nonnegative (24, 3) (60, 80, 3)" in printed
    maps, (y, x) = np.load(folder / "maps.npy"), np.ogrid[:60, :80]
    stripes = np.sin(x / 6 + y / 9).clip(0).ravel()
    assert maps.min() == 0
    assert np.corrcoef(stripes, maps.reshape(-1, 3).T)[0, 1:].max() > 0.99


def check_picture(printed, folder):
    noisy, denoised = map(float, re.findall(r"([\d.]+) dB", printed))
    assert denoised > noisy + 5
    assert (folder / "tiles.png").stat().st_size


def check_mne(printed, folder):
    assert "1 blink found" in printed


def check_tutorial(printed, folder):
    """The blinks go, and the rest stays."""
    rest, blinks = (1e-6 * part for part in practice_eeg())
    for name in ("cleaned/eeg.edf", "clean_raw.fif"):
        error = load(folder / name) - rest
        steps = np.diff(blinks)  # which drift has little of
        assert abs(np.vdot(np.diff(error), steps)) < 0.03 * np.vdot(steps, steps)
        assert np.linalg.norm(error[-2:]) < 0.03 * np.linalg.norm(rest[-2:])  # far from the eyes
    shown = dict(blocks("docs/tutorial.md", "text"))["text"]
    assert re.search(r"cleaned +eye \d", shown)[0] in printed


CHECKS = {
    "docs/tutorial.md": check_tutorial,
    "docs/how-to/many-recordings.md": check_many_recordings,
    "docs/how-to/separate-sounds.md": check_sounds,
    "docs/how-to/denoise-a-picture.md": check_picture,
    "docs/how-to/unmix-an-image.md": check_image,
    "docs/how-to/use-mne.md": check_mne,
    "README.md": check_readme,
    "docs/reference/command.md": check_command,
    "docs/how-to/other-languages.md": check_other_languages,
    "docs/reference/sweeps.md": check_sweeps,
}
WITH_COMMANDS = {page for page in PAGES if blocks(page, "sh", "bash", "python")}


@pytest.mark.parametrize(
    "page", sorted((WITH_COMMANDS | set(CHECKS)) - FOR_OPERATORS - {"docs/benchmarks.md"})
)
def test_the_commands_run(page, follow, tmp_path):
    printed = follow(page)
    if page in CHECKS:
        CHECKS[page](printed, tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_the_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = "\n".join(code for _, code in blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(session, {}, page, page, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed, attempted = runner.run(examples)
    assert attempted
    assert not failed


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
    [(_, code)] = blocks("docs/how-to/other-languages.md", language)
    (tmp_path / "recipe").write_text(code)
    assert run(*command, "source('recipe')").strip()


def test_every_file_option_is_documented():
    page = (ROOT / "docs/reference/formats.md").read_text()
    assert all(f"| `{name}` |" in page for name in FileOptions.model_fields)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"({page}" not in readme] == []


def anchors(path):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", (ROOT / page).read_text())
    broken = []
    for name, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', text):
        target = (ROOT / page).parent / name if name else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{name}#{anchor}")
    assert broken == []
