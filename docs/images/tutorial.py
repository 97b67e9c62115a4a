"""Retake what the tutorial's first command prints, and the picture of its report.

python -m docs.images.tutorial
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from docs.images.screenshot import HERE, WIDTH, save
from tests.support.server import MINVOL, clean_environment
from tests.web.browser import chromium

PAGE = HERE.parent / "tutorial.md"


def main():
    with tempfile.TemporaryDirectory() as folder, chromium(shutil.which("chromium")) as browser:

        def run(*command):
            options = {"cwd": folder, "env": clean_environment(), "text": True}
            return subprocess.check_output(command, **options)

        run(sys.executable, HERE.parents[1] / "examples/practice_eeg.py", "eeg.edf")
        printed = run(*MINVOL, "clean", "eeg.edf", "-o", "cleaned")
        page = browser.new_page(viewport={"width": WIDTH, "height": 3000})
        page.goto(Path(folder, "cleaned/report.html").as_uri())
        save(page, "tutorial-report", page.locator("figure"), page.locator(".component").first)
    shown = "\n".join(map(str.rstrip, printed.splitlines())).strip("\n")
    before, _, rest = PAGE.read_text().partition("```text\n")
    PAGE.write_text(f"{before}```text\n{shown}\n{rest[rest.index('```') :]}")


if __name__ == "__main__":
    main()
