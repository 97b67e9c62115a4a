from tests.docs.conftest import run
from tests.docs.test_pages import follow

__all__ = ["follow", "run"]


def test_the_commands_of_the_sweeps_page_run_as_they_stand(follow, tmp_path):
    assert "k,n,p,trials,recovered" in follow("docs/sweeps.md")
    assert len((tmp_path / "cells.csv").read_text().splitlines()) == 1 + 2 * 6 * 2
