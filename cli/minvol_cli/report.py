"""A factorization on standard output, for a person or for a program."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import typer
from rich import box
from rich.console import Console
from rich.table import Table

from minvol import Factorization
from minvol.arrays import Array, to_json
from minvol_cli.terminal import printable

_MOST_JSON_ENTRIES = 2_000_000


def print_json(description: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    """The fields of the server's JSON result."""
    result = {**description, "notes": list(description["notes"])}
    for name, array in arrays.items():
        result[name] = to_json(array) if array.size <= _MOST_JSON_ENTRIES else None
        if result[name] is None:
            result["notes"].append(f"{name} is too large for JSON. Save it with --output.")
    typer.echo(json.dumps(result))


def print_report(fit: Factorization, source: Mapping[str, Any], output: Path | None) -> None:
    console = Console(markup=False, highlight=False, emoji=False)

    def say(text: str, style: str | None = None) -> None:
        console.print(printable(text), style=style, soft_wrap=not console.is_terminal)

    d, n = source["shape"]
    origin = source["format"] + (f", variable {source['variable']}" if source["variable"] else "")
    say(f"Read {d} channels x {n:,} samples of {source['dtype']} ({origin}).")
    say(f"Found {len(fit.W)} components. Status: {fit.status}. Criterion: {fit.criterion}.")
    for note in fit.notes:
        say(f"Note: {note}")
    if fit.diagnostics:
        console.print()
        say(f"Verdict: {fit.diagnostics.verdict}", "bold")
        say(fit.diagnostics.summary)
        console.print(_components(fit))
    say(f"Saved {output}." if output else "Nothing was saved: give -o FILE.npz or -o FILE.mat.")


def _components(fit: Factorization) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in ("component", "identified", "energy", "density", "margin", "stability"):
        table.add_column(title, justify="right")
    table.add_column("strongest in")
    for j, component in enumerate(fit.diagnostics.components if fit.diagnostics else ()):
        channel = int(np.abs(fit.A[:, j]).argmax())
        table.add_row(
            str(j),
            "yes" if component.identified else "no",
            f"{component.energy_share:.1%}",
            *(
                "-" if figure is None else f"{figure:.3f}"
                for figure in (component.density, component.margin, component.stability)
            ),
            printable(fit.channel_names[channel]) if fit.channel_names else str(channel),
        )
    return table
