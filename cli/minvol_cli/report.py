"""A factorization on standard output, for a person or for a program."""

import json
from collections.abc import Collection, Mapping
from math import prod
from pathlib import Path
from shlex import quote
from typing import Annotated, Any, Literal

import numpy as np
import typer

from minvol import Diagnostics, Factorization, InputError, Model
from minvol.arrays import to_json
from minvol.diagnostics.report import Component
from minvol_cli.flags import as_flags
from minvol_cli.solving import OPTIONS, Solved
from minvol_cli.terminal import print_table, say
from minvol_jobs.kinds.factorization import KIND
from minvol_plots.units import comparable
from minvol_plots.words import by_quality, standing

Order = Annotated[
    Literal["number", "quality"],
    typer.Option("--sort", help="The order of the report's components."),
]

_MOST_JSON_ENTRIES = 2_000_000
_TRUST = {"grouped": "in group", "untrusted": "no"}


def check_omitted(names: Collection[str]) -> None:
    known = {*KIND.Result.model_fields, *Factorization.ARRAYS}
    if unknown := set(names) - known:
        raise InputError(f"A result has no {min(unknown)!r}. Use {', '.join(sorted(known))}.")


def print_json(solved: Solved, omit: Collection[str] = ()) -> None:
    """The fields of the server's JSON result."""
    result: dict[str, Any] = {
        "W": None,
        **solved.description,
        "notes": list(solved.description["notes"]),
    }
    for name, array in solved.arrays.items():
        if name not in omit:
            is_small = prod(array.shape) <= _MOST_JSON_ENTRIES
            result[name] = to_json(solved.array(name)) if is_small else None
            if not is_small:
                result["notes"].append(f"{name} is too large for JSON. Save it with --output.")
    typer.echo(json.dumps({name: value for name, value in result.items() if name not in omit}))


def print_report(solved: Solved, output: Path | None, order: Order = "number") -> None:
    """It does not need S."""
    description, fit = solved.description, solved.assemble(Model)
    if source := description.get("input"):
        d, n = source["shape"]
        rate = f" at {fit.rate:g} Hz" if fit.rate else ""
        variable = f", variable {source['variable']}" if source["variable"] else ""
        origin = f"({source['format']}{variable})"
        say(f"Read {d} channels x {n:,} samples of {source['dtype']}{rate} {origin}.")
    if job := description.get("job"):
        say(f"Job {job}.")
    status, criterion = description["status"], description["criterion"]
    say(f"Found {fit.A.shape[1]} components. Status: {status}. Criterion: {criterion}.")
    for note in description["notes"]:
        say(f"Note: {as_flags(note, OPTIONS)}")
    if description["diagnostics"]:
        diagnostics = Diagnostics.model_validate(description["diagnostics"])
        say()
        say(f"Verdict: {diagnostics.verdict}", bold=True)
        say(as_flags(diagnostics.summary, OPTIONS))
        _print_components(fit, diagnostics, order)
        for suggestion in diagnostics.suggestions:
            flags = _as_flags(suggestion.options)
            say(f"Try{flags and ' '}{flags}: {as_flags(suggestion.text, OPTIONS)}")
    say(f"Saved {output}." if output else "The fit was not saved: give -o FILE.npz or -o FILE.mat.")


def _print_components(fit: Model, diagnostics: Diagnostics, order: Order) -> None:
    """Density and margin count exact zeros, so where there are none the leak takes their place."""
    components = diagnostics.components
    standings = [standing(diagnostics, j) for j in range(len(components))]
    has_zeros = any(each.evidence == "exact" for each in components)
    figures = ("error", "density", "margin") if has_zeros else ("error", "leak")
    names = fit.channel_names or [str(i) for i in range(len(fit.A))]
    columns = {
        "component": [str(j) for j in range(len(components))],
        "trusted": [_TRUST.get(each.trust, each.trust) for each in standings],
        "group": [",".join(map(str, each.group)) for each in standings],
        "quality": ["" if each.quality is None else f"{each.quality:.2f}" for each in components],
        "origin": [_origin(each) for each in components],
        "energy": [f"{each.energy_share:.1%}" for each in components],
        **{name: [_figure(getattr(each, name)) for each in components] for name in figures},
        "strongest in": [names[i] for i in np.abs(comparable(fit.A)[0]).argmax(axis=0)],
        "reason": [each.reason for each in standings],
    }
    rows = by_quality(diagnostics) if order == "quality" else range(len(components))
    ordered = {title: [cells[j] for j in rows] for title, cells in columns.items()}
    print_table(ordered, right=("component", "quality", "energy", *figures))


def _origin(component: Component) -> str:
    return f"{component.origin} {component.origin_probability:.0%}" if component.origin else ""


def _as_flags(options: Mapping[str, Any]) -> str:
    """As they would be typed in a shell. One that is to be unset has no flag to give."""

    def text(value: Any, separators: str = ",:") -> str:
        if isinstance(value, list | tuple):
            return separators[0].join(text(item, separators[1:]) for item in value)
        return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")

    flags = {"--" + name.replace("_", "-"): value for name, value in options.items()}
    given = [f"{flag} {quote(text(value))}" for flag, value in flags.items() if value is not None]
    return " ".join(given + [f"without {flag}" for flag, value in flags.items() if value is None])


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value >= 1e-3 else f"{value:.0e}"
