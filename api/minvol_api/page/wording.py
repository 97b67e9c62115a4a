"""The page's words for jobs, options and figures."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from minvol_jobs.job import Job, Json, State
from minvol_jobs.kinds import batch

_LABELS = {
    "layout": "Samples are",
    "rank": "Components to find",
    "exclude": "Channels to leave out",
    "ignore": "Samples to leave out",
    "outliers": "Bad samples",
    "highpass": "High-pass, in Hz",
    "rate": "Samples a second",
    "domain": "Sparse in",
    "variable": "Matrix to take",
    "missing": "Missing values",
    "channel_axis": "An image's axis of bands",
    "decimal": "Decimal mark",
    "tol": "Tolerance",
    "max_iter": "Most iterations",
    "k": "Components",
    "n": "Samples",
    "p": "Share of nonzeros",
    "d": "Channels",
    "field": "Numbers",
    "snr_db": "Signal to noise",
    "options.seed": "Solver's seed",
}
# Where the API's description speaks of its own syntax.
HINTS = {
    "name": "What to call the job. Its downloads are named after it.",
    "labels": "To find the job by, such as subject:7 task:rest",
    "ignore": "Ranges of samples, such as 100:200, 900:950. The end of each is not left out.",
}
_COMPLAINTS = {
    "missing": "Fill this in.",
    "int_parsing": "Type a whole number.",
    "int_from_float": "Type a whole number.",
    "float_parsing": "Type a number, with a point before any decimals.",
    "finite_number": "Type a finite number.",
    "greater_than": "Use a number above {gt:,.15g}.",
    "greater_than_equal": "Use at least {ge:,.15g}.",
    "less_than": "Use a number below {lt:,.15g}.",
    "less_than_equal": "Use at most {le:,.15g}.",
    "string_too_long": "Use at most {max_length:,} characters.",
    "too_long": "Give at most {max_length:,}.",
    "datetime_from_date_parsing": "Type a date, such as 2026-03-31.",
}
VERDICTS = {
    "exact": "The data pins every component down",
    "stable": "Every component reproduces, though that is not a proof",
    "partial": "Some components can be trusted, alone or in groups",
    "unidentified": "Do not rely on these components",
}
_STAGES = {
    "warm_start": "Finding a starting point",
    "ladmm": "Minimising the volume",
    "refine": "Looking for exact zeros",
    "likelihood": "Learning the sources' densities and the noise",
    "diagnostics": "Checking whether the answer can be trusted",
    "storing": "Saving the sources",
}
ORIGINS = {
    "brain": "brain",
    "eye": "eye",
    "muscle": "muscle",
    "heart": "heart",
    "line": "line noise",
    "channel": "channel noise",
    "other": "other origin",
}
LOCAL = {
    "certified": "S is a sharp local optimum: no small change lowers the volume.",
    "refuted": "S is not a sharp local optimum of the volume problem.",
    "unknown": "Whether S is a sharp local optimum could not be decided.",
}
SCATTERED = {
    "proved": "S is proved sufficiently scattered, so the volume problem has no other answer.",
    "refuted": "S is not sufficiently scattered.",
    "not_refuted": "Whether S is sufficiently scattered is open: no counterexample was found.",
}
WITNESS = "The full result has a witness: a mixture of the sources that breaks the condition."
PLOTS = {
    "tiles": "Every atom as a small picture",
    "atoms": "The atoms: the weight of each component in each channel",
    "sources": "The sources: each component along the samples, or as a map",
    "diagnostics": "Each component's error and its other figures",
    "trace": "The solver's objective and residuals, stage by stage",
    "phase": "The phase diagram: the trials recovered in each cell",
}
ARRAYS = {
    "A": "atoms",
    "S": "sources",
    "W": "unmixing matrix",
    "b": "offsets",
    "noise": "level of sensor noise",
    "left_out": "samples left out",
    "X": "data",
    "A_true": "true atoms",
    "S_true": "true sources",
}
_FOR_CURL = re.compile(r" \(with curl,[^)]*\)| (With curl,|GET |DELETE ).*?\.(?= |$)")
_NOTHING = "\N{EN DASH}"


def label(name: str) -> str:
    short = name.rpartition(".")[2]
    return _LABELS.get(name) or _LABELS.get(short, short.replace("_", " ").capitalize())


def complaint(fault: ErrorDetails) -> str:
    """One of pydantic's errors, for someone who typed in a box."""
    if fault["type"] in _COMPLAINTS:
        return _COMPLAINTS[fault["type"]].format(**fault.get("ctx", {}))
    text = fault["msg"].removeprefix("Value error, ").replace("Input should be", "Use")
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def complaint_of(error: ValueError) -> str:
    assert isinstance(error, ValidationError)
    return complaint(error.errors()[0])


def as_typed(name: str, value: Any) -> str:
    """The value of an option, as its box and the API both take it."""
    if isinstance(value, dict):
        text = ", ".join(f"{key}:{each}" for key, each in value.items())
        parts = [*value, *value.values()]
        is_plain = labels_as_sent(text) == text and not text.startswith("{")
        is_plain &= all("," not in part and part == part.strip() for part in parts)
        return text if is_plain else json.dumps(value, ensure_ascii=False)
    if not isinstance(value, list | tuple):
        text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
        return "" if value is None else text
    if name == "exclude":  # where a bare number may be a channel's name
        value = [f"index:{one}" if isinstance(one, int) else one for one in value] or ["none"]
    if all(isinstance(one, str) for one in value):
        return json.dumps(value) if any("," in one for one in value) else ",".join(value)
    if name == "breaks":
        return ",".join(map(str, value))
    if name == "ignore":
        return ",".join(f"{start}:{stop}" for start, stop in value)
    return _axis(value) if all(isinstance(one, int | float) for one in value) else json.dumps(value)


def labels_as_sent(typed: str) -> str:
    """The page shows labels with spaces between them, so it takes them that way too."""
    if typed.startswith("{"):
        return typed
    return re.sub(r"(:[^,]*?[^\s,])\s+(?=[^\W\d][\w.-]*:(?!//))", r"\1, ", typed)


def without_curl(message: str) -> str:
    """Less the advice that is for a program's request."""
    return _FOR_CURL.sub("", message)


def _axis(values: Sequence[float]) -> str:
    """As `parse_axis` reads it."""
    steps = {round(after - before, 12) for before, after in pairwise(values)}
    shown = [*values[:2], "...", values[-1]] if len(values) > 4 and len(steps) == 1 else values
    return ", ".join(map(str, shown))


def size(job: Job) -> str:
    if not job.input:
        return ""
    *stacked, d, n = job.input["shape"]
    rows = "channels" if "X" in job.files or "S" not in job.files else "sources"
    is_complex: bool = job.input["dtype"].startswith("complex")
    lengths = [*(f"{m:,} matrices" for m in stacked), f"{d:,} {rows}", f"{n:,} samples"]
    return " \N{MULTIPLICATION SIGN} ".join(lengths) + ", complex" * is_complex


def worst_first(fits: Sequence[Json]) -> list[tuple[int, str, Json]]:
    """A batch's entries, each with its place and its standing."""
    order = ["failed", *reversed(VERDICTS), "unchecked"]
    rows = [(place, batch.standing(fit), fit) for place, fit in enumerate(fits)]
    return sorted(rows, key=lambda row: order.index(row[1]))


def created(job: Job) -> datetime:
    return datetime.fromtimestamp(job.created_at, UTC)


def standing(job: Job) -> str:
    """One word: the verdict if there is one, or else the state."""
    return str((job.outcome or {}).get("verdict") or job.state)


def activity(job: Job) -> str:
    if job.state == State.QUEUED:
        return "Waiting for a worker"
    if job.pieces is not None:
        return "Factorizing the matrices" if job.is_stack else "Running the trials"
    return _STAGES.get((job.progress or {}).get("stage") or "", "Starting")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float | None) -> str:
    if value is None:
        return _NOTHING
    if 1000 <= abs(value) < 1e6:
        return f"{value:,.0f}"
    text = f"{value:.3g}" if 1e-3 <= abs(value) < 1000 or value == 0 else f"{value:.1e}"
    return text.replace("-", "\N{MINUS SIGN}")


def score(value: float | None) -> str:
    """A figure that is at most 1, in a column of its like."""
    return number(value) if value is None or value <= -10 else f"{value:.3f}"


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"
