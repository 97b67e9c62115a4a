"""A program that follows the docs of the previous release keeps working.

`promised` has the code of each page of those docs, and after it what the code must leave and print.
Change that code only together with an upgrade step in the changelog.
"""

import re
from itertools import filterfalse

import pytest

from tests.docs.conftest import ROOT, blocks
from tests.docs.test_pages import CHECKS


def is_still_in_the_docs(page):
    """Then test_pages.py runs and checks the very same code."""
    promised = re.split(r"It (?:leaves|prints):", page.read_text())[0]
    todays = (
        "".join(f"```{k}\n{code}```\n\n" for k, code in blocks(name, "sh", "python"))
        for name in CHECKS
    )
    return promised in todays


PAGES = sorted(filterfalse(is_still_in_the_docs, (ROOT / "tests/docs/promised").glob("*.md")))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_programs_of_the_previous_release_run(page, follow):
    printed = follow(page)
    for _, patterns in blocks(page, "regex"):
        assert [line for line in patterns.splitlines() if not re.search(line, printed)] == []
