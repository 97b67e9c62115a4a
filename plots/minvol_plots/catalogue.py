"""Which plots a result has, and how to get them as bytes or files."""

from importlib import import_module
from pathlib import Path
from typing import Literal

from minvol import Factorization, InputError
from minvol.sweeps import Sweep

Name = Literal["trace", "atoms", "sources", "diagnostics", "phase"]
Format = Literal["png", "svg"]

MEDIA_TYPES: dict[Format, str] = {"png": "image/png", "svg": "image/svg+xml"}


def plot_names(result: Factorization | Sweep) -> tuple[Name, ...]:
    if isinstance(result, Sweep):
        return ("phase",)
    return factorization_plots(has_diagnostics=result.diagnostics is not None)


def factorization_plots(*, has_diagnostics: bool) -> tuple[Name, ...]:
    always: tuple[Name, ...] = ("trace", "atoms", "sources")
    return (*always, "diagnostics") if has_diagnostics else always


def render(result: Factorization | Sweep, name: Name, format: Format = "png") -> bytes:
    """One plot. S is never copied, so it may be a memory map."""
    from minvol_plots.style import house_style, to_bytes

    names = plot_names(result)
    if name not in names:
        raise InputError(f"This result has no {name} plot. Use {', '.join(names)}.", "name")
    if format not in MEDIA_TYPES:
        raise InputError(f"A plot is png or svg, not {format!r}.", "format")
    with house_style():
        return to_bytes(import_module(f"minvol_plots.{name}").draw(result), format)


def write_plots(
    result: Factorization | Sweep, folder: str | Path, format: Format = "png"
) -> list[Path]:
    """Write every plot of the result as FOLDER/NAME.FORMAT, and return the paths."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = {name: Path(folder, f"{name}.{format}") for name in plot_names(result)}
    for name, path in paths.items():
        path.write_bytes(render(result, name, format))
    return list(paths.values())
