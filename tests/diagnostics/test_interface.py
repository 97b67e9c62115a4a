"""Input, progress, stopping and wording."""

import re

import numpy as np
import pytest

import minvol
from tests.diagnostics.oracles import assess_as_answer, sparse_codes

NOISE = np.random.default_rng(0).standard_normal((4, 1000))
SPARSE = sparse_codes(4, 1000, 0.3)
ANSWERS = {
    "exact": SPARSE,
    "stable": SPARSE + 0.02 * NOISE,
    "partial": np.vstack([SPARSE[:3], NOISE[:1]]),
    "unidentified": NOISE,
}


@pytest.mark.parametrize(
    ("S", "options", "cause"),
    [
        ([[1.0, 0, 2]], {}, "one row"),
        (SPARSE.T, {}, "transposed"),
        ([[1.0, 0, 2], [0, 0, 0]], {}, "Row 1 of S is all zero"),
        ([[1.0, 0, np.nan], [0, 1, 0]], {}, "NaN"),
        (SPARSE, {"diagnostics": "none"}, "nothing to do"),
        (SPARSE, {"diagnostics": "deep"}, "thorough"),
        (SPARSE, {"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(S, options, cause):
    with pytest.raises(minvol.InputError, match=cause):
        minvol.diagnose(S, **options)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32, np.complex64])
def test_any_numeric_type_is_accepted_and_left_unchanged(dtype):
    S = np.eye(2, dtype=dtype)
    assert minvol.diagnose(S).scattered.status == "proved"
    assert (np.eye(2) == S).all()


def test_the_same_input_gives_the_same_answer():
    X = minvol.simulate(6, 1000, 0.3, snr_db=25).X
    first, second = (minvol.factorize(X).diagnostics.model_dump_json() for _ in range(2))
    assert first == second


def test_progress_rises_to_one():
    reports = []
    minvol.diagnose(SPARSE, on_progress=reports.append)
    fractions = [report.fraction for report in reports]
    assert {report.stage for report in reports} == {"diagnostics"}
    assert fractions == sorted(fractions)
    assert len(set(fractions)) > 10
    assert fractions[-1] == 1


def test_an_exception_cancels():
    def cancel(progress):
        if progress.stage == "diagnostics":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        minvol.diagnose(SPARSE, on_progress=cancel)
    with pytest.raises(KeyboardInterrupt):
        minvol.factorize(SPARSE, on_progress=cancel)


@pytest.mark.parametrize("p", [0.3, 0.75])
def test_a_stop_at_any_point_claims_nothing_false(p):
    S, reports = sparse_codes(3, 24, p), []
    whole = minvol.diagnose(S, on_progress=reports.append)
    for last in range(0, len(reports), 2):
        part = minvol.diagnose(S, on_progress=lambda report, at=last: report.iteration >= at)
        assert part.local.status in {"unknown", whole.local.status}
        assert part.scattered.status in {"not_refuted", whole.scattered.status}
        assert (part.scattered.radius_upper or np.inf) >= whole.scattered.radius_lower
    at_once = minvol.diagnose(S, on_progress=lambda report: True)
    assert (at_once.local.status, at_once.scattered.status) == ("unknown", "not_refuted")


@pytest.mark.parametrize("after", [0, 3, 7])
def test_stopped_checks_vouch_for_nothing(after):
    seen = []

    def stop(progress):
        seen.append(progress.stage)
        return seen.count("diagnostics") > after

    found = minvol.factorize(ANSWERS["stable"], on_progress=stop).diagnostics
    assert found.verdict == "unidentified"
    assert "cut short" in found.summary
    assert seen.count("diagnostics") == after + 1


@pytest.mark.parametrize("status", ["converged", "iteration_limit", "time_limit"])
@pytest.mark.parametrize("verdict", ANSWERS)
def test_the_summary_is_short_and_names_the_verdict_and_any_limit(verdict, status):
    found = assess_as_answer(ANSWERS[verdict], status=status)
    assert found.verdict == verdict
    assert found.summary.lower().startswith(verdict)
    assert len(re.findall(r"\.( |$)", found.summary)) <= 4
    assert (f"hit its {status.replace('_', ' ')}" in found.summary) == (status != "converged")
