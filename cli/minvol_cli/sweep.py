"""`minvol sweep`: the paper's Monte Carlo experiment, here or on a server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import minvol
from minvol import InputError
from minvol.runtime.processes import cores
from minvol.sweeps import Cell, Point, Sweep, SweepOptions, SweepSpec, parse_axis
from minvol_cli.files import check_folder, check_new_folder
from minvol_cli.flags import Url, Workers, with_flags
from minvol_cli.solving import compile_kernels
from minvol_cli.terminal import ShowProgress, progress_bar, reported_errors
from minvol_plots import Format, render, write_plots

app = typer.Typer(add_completion=False)

_WRITERS: dict[str, Callable[[Sweep], bytes]] = {
    ".csv": lambda result: result.to_csv().encode(),
    ".json": lambda result: result.model_dump_json().encode(),
    ".png": partial(render, name="phase", format="png"),
    ".svg": partial(render, name="phase", format="svg"),
}


@app.command()
@with_flags(SweepSpec, "The grid", skip=("options",))
@with_flags(SweepOptions, "Solving", skip=("init", "seed"))
def run(
    output: Annotated[
        list[Path] | None,
        typer.Option(
            "--output",
            "-o",
            help="Save the cells as .csv or .json, or the diagram as .png or .svg. Repeatable.",
        ),
    ] = None,
    url: Url = None,
    workers: Workers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    plots: Annotated[Path | None, typer.Option(help="Draw the diagram into this folder.")] = None,
    plot_format: Annotated[Format, typer.Option(help="The format for --plots.")] = "png",
    solver_seed: Annotated[
        int, typer.Option(help="Seeds the solver's random starts.", rich_help_panel="Solving")
    ] = 0,
    **arguments: Any,
) -> None:
    """Count how often A is recovered, over a grid of k, n and p.

    With no flags this is the paper's Figure 1. A list is 5,10,40 or 100,200,...,1000.
    """
    with reported_errors([*SweepSpec.model_fields, *SweepOptions.model_fields]):
        spec = _spec(arguments, solver_seed)
        for path in output or ():
            _check_output(path)
        if plots:
            check_new_folder(plots)
        with progress_bar() as show:
            result = _on_server(url, spec, show) if url else _here(spec, workers or cores(), show)
        for path in output or ():
            path.write_bytes(_WRITERS[path.suffix.lower()](result))
        typer.echo(result.model_dump_json() if as_json else _report(result))
        if plots:
            write_plots(result, plots, plot_format)


def _spec(flags: dict[str, Any], solver_seed: int) -> SweepSpec:
    grid = {name: text for name, text in flags.items() if name in SweepSpec.model_fields}
    axes = {name: parse_axis(grid[name], name) for name in Point._fields if name in grid}
    options = {name: text for name, text in flags.items() if name not in grid}
    return SweepSpec.parse(**grid | axes, options=options | {"seed": solver_seed})


def _check_output(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS or path.is_dir():
        raise InputError(f"--output must be a file in {', '.join(_WRITERS)}, unlike {path}.")
    check_folder(path.parent)


def _here(spec: SweepSpec, workers: int, show: ShowProgress) -> Sweep:
    compile_kernels()
    show("trials", 0)
    return minvol.sweep(workers=workers, on_progress=partial(show, "trials"), **dict(spec))


def _on_server(url: str, spec: SweepSpec, show: ShowProgress) -> Sweep:
    from minvol_client import Client

    with Client(url) as client:
        job = client.submit_json("/v1/sweeps", spec.model_dump(mode="json"))
        client.wait(
            job,
            on_progress=lambda now: show(now.state, now.progress["fraction"]),
            cancel_on_interrupt=True,
        )
        return Sweep.model_validate(client.result_json(job))


def _report(result: Sweep) -> str:
    """The phase diagram in text, and the totals. Noisy trials are judged beside the oracle."""
    spec, total = result.spec, result.spec.trial_count
    if spec.snr_db is None:
        count = sum(cell.recovered for cell in result.cells)
        sharp = sum(cell.sharp for cell in result.cells)
        return (
            _diagram(result, f"trials recovered, of {spec.trials}", lambda c: str(c.recovered))
            + f"{spec.options.method} recovered {count:,} of {total:,} ({count / total:.1%}). "
            f"The true S was a sharp local optimum in {sharp:,}."
        )
    count = sum(cell.near_oracle or 0 for cell in result.cells)
    return (
        _diagram(result, "median error / the oracle's", _beside_the_oracle)
        + f"{spec.options.method} came near the oracle in {count:,} of {total:,} trials "
        f"({count / total:.1%}). The oracle knows S: no method can expect a smaller error."
    )


def _beside_the_oracle(cell: Cell) -> str:
    errors = (cell.median_error, cell.median_oracle_error)
    return "/".join("-" if error is None else f"{error:.2g}" for error in errors)


def _diagram(result: Sweep, title: str, text_of: Callable[[Cell], str]) -> str:
    """A block for each k."""
    spec, lines = result.spec, []
    texts = {(cell.k, cell.n, cell.p): text_of(cell) for cell in result.cells}
    width = 2 + max(5, len(str(max(spec.n))), *map(len, texts.values()))
    for k in spec.k:
        lines += [f"k = {k}: {title}", "  p \\ n" + "".join(f"{n:>{width}}" for n in spec.n)]
        for p in reversed(spec.p):
            lines.append(f"{p:>7.4g}" + "".join(f"{texts[k, n, p]:>{width}}" for n in spec.n))
        lines.append("")
    return "\n".join(lines) + "\n"
