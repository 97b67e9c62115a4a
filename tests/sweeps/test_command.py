import pytest
from typer.testing import CliRunner

from minvol_cli.sweep import app


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--n", "100:1000"], "100, 200, ..., 1000"),
        (["--method", "ica"], "'nonnegative' or 'ladmm'"),
        (["-o", "cells.xlsx"], ".csv"),
        (["-o", "no/such/folder/cells.csv"], "Cannot write"),
        (["--plots", f"{__file__}/plots"], "Cannot write"),
    ],
)
def test_a_bad_flag_is_refused_before_any_work(flags, cause):
    outcome = CliRunner().invoke(app, flags, env={"MINVOL_URL": None})
    assert outcome.exit_code == 2
    assert cause in outcome.stderr
