"""The report's HTML, from the page's templates, style and plots. A command loads this too."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from minvol import Factorization
from minvol.origins.choice import STRONG
from minvol_api.page.environment import templates
from minvol_api.page.report.findings import Findings, by_origin, worth_a_look
from minvol_plots import Name, render

SIGNATURE = '<meta name="generator" content="minvol">'

_MOST_KEPT = 6  # cards of components that stay
_SECONDS = 15  # of before and after
_DRIFT = 1  # Hz, below which an EEG is not shown


@dataclass(frozen=True)
class Part:
    """One recording of a report."""

    name: str
    findings: Findings
    body: str = ""  # what `body_of` gave
    choice: str | None = None  # what was to be removed, where that is not the usual
    command: str | None = None  # that overrules the choice


def body_of(fit: Factorization, findings: Findings, X: Any = None, is_done: bool = True) -> str:
    """A recording's pictures and notes. `is_done` is false where a removal is only suggested."""
    removed = [each.component for each in findings.removed]
    kept = [each.component for each in findings.doubtful]
    shown = worth_a_look(fit, kept)[:_MOST_KEPT]
    if findings.state == "unknown":
        shown = (kept := list(range(fit.A.shape[1])))[:_MOST_KEPT]
    is_eeg = any(origin for origin, _ in fit.origins)
    highpass = fit.highpass or (_DRIFT if is_eeg else None)
    return templates.get_template("report_recording.html").render(
        fit=fit,
        findings=findings,
        removed=removed,
        shown=shown,
        not_shown=[j for j in kept if j not in shown],
        is_done=is_done,
        window=_eventful(fit, removed[0]) if removed else {},
        picture=partial(_picture, fit, X=X, highpass=highpass),
    )


def document(title: str, parts: Sequence[Part], is_done: bool = True) -> str:
    """The whole file, with the recordings that need a look first."""
    return templates.get_template("report.html").render(
        title=title,
        parts=sorted(parts, key=lambda part: (part.findings.urgency, part.name)),
        is_done=is_done,
        by_origin=by_origin,
        strong=STRONG,
        signature=SIGNATURE,
        style=(files("minvol_api.page") / "static" / "page.css").read_text(encoding="utf-8"),
        methods=_methods(parts),
    )


def _picture(fit: Factorization, name: Name, **options: Any) -> str:
    """In few colours, so that a study's report can still be sent by mail."""
    picture, file = Image.open(BytesIO(render(fit, name, **options))), BytesIO()
    picture.convert("RGB").quantize(128, Image.Quantize.FASTOCTREE).save(file, "png")
    return f"data:image/png;base64,{b64encode(file.getvalue()).decode()}"


def _eventful(fit: Factorization, j: int) -> dict[str, float]:
    """A few seconds in which source j does much, but not the most: that may be an accident."""
    if not fit.rate or (n := fit.S.shape[1]) < 2 * (length := round(_SECONDS * fit.rate)):
        return {}
    starts = np.linspace(0, n - length, min(n // length, 20)).astype(int)
    sizes = [np.std(fit.S[j, start : start + length]) for start in starts]
    start = starts[np.argsort(sizes)[3 * len(starts) // 4]] // fit.rate
    return {"start": start, "stop": start + _SECONDS}


def _methods(parts: Sequence[Part]) -> dict[tuple[str, str], list[str]]:
    """The recordings' names, by their options and versions."""
    methods: dict[tuple[str, str], list[str]] = {}
    for part in parts:
        options = part.findings.options | ({"remove": part.choice} if part.choice else {})
        if versions := part.findings.versions:
            said = (", ".join(f"{k} {v}" for k, v in each.items()) for each in (options, versions))
            methods.setdefault((next(said), next(said)), []).append(part.name)
    return methods
