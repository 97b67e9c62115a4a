"""A program that follows the docs of the previous release keeps working.

`promised` has the code of each page of those docs, and after it what the code must leave and print.
Change that code only together with an upgrade step in the changelog.
"""

import re

import pytest

from tests.docs.conftest import ROOT, blocks

PAGES = sorted((ROOT / "tests/docs/promised").glob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_programs_of_the_previous_release_run(page, follow):
    printed = follow(page)
    for _, patterns in blocks(page, "regex"):
        assert [line for line in patterns.splitlines() if not re.search(line, printed)] == []
