"""`minvol batch`: each matrix of a 3-D array by itself, here or on a server."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import minvol
from minvol import InputError
from minvol.runtime.processes import cores
from minvol_cli.files import as_regular_file, check_result_file, replacing
from minvol_cli.flags import Url, Workers, with_flags
from minvol_cli.solving import Arguments, Json, Outputs, Solved, compile_kernels, split
from minvol_cli.terminal import (
    ExitCode,
    ShowProgress,
    message_of,
    progress_bar,
    reported_errors,
    say,
)
from minvol_formats import Limits
from minvol_formats.stacks import StackOptions, read_stack
from minvol_jobs.kinds.base import Work
from minvol_jobs.kinds.batch import KIND, tally
from minvol_jobs.metadata import Metadata

app = typer.Typer(add_completion=False)

_ENTRIES_PER_WORKER = 100_000  # fewer are solved sooner than a process starts
_MOST_ERRORS = 20


@app.command()
@with_flags(Metadata, "The job")
@with_flags(StackOptions, "Reading and solving", skip=("init",))
def run(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Matrices x channels x samples.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the fits, as .npz or .mat.")
    ] = None,
    url: Url = None,
    workers: Workers = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each fit, less arrays.")] = False,
    **arguments: Any,
) -> None:
    """Factorize each matrix of a 3-D array by itself. Exits with 1 if any of them fails."""
    with reported_errors(StackOptions.model_fields):
        if output:
            check_result_file(output, [file])
        with progress_bar() as show, as_regular_file(file) as path:
            if url:
                entries = _on_server(url, path, arguments, output, show)
            else:
                entries = _here(path, arguments, output, workers, show)
        if as_json:
            typer.echo(json.dumps(entries))
        else:
            print_batch(entries, output)
    raise typer.Exit(ExitCode.FAILED if tally(entries)["failed"] else 0)


def _here(
    path: Path, arguments: Arguments, output: Path | None, workers: int | None, show: ShowProgress
) -> list[Json]:
    options, metadata = split(arguments)
    if metadata.webhook:
        raise InputError("--webhook needs a server. Give --url, or set MINVOL_URL.")
    stack, spec, source = read_stack(path, StackOptions.parse, options, Limits.for_own_files())
    compile_kernels()
    workers = workers or min(cores(), len(stack), 1 + stack.size // _ENTRIES_PER_WORKER)
    report = partial(show, "matrices")
    fits = minvol.factorize_each(stack, workers=workers, on_progress=report, **spec.for_solver())
    made = KIND.of_fits(spec, Work(input=source | {"filename": path.name}), fits)
    described = made.describe() | metadata.model_dump(exclude_defaults=True)
    Outputs(output).save(Solved(described, made.arrays))
    return list(described["fits"])


def _on_server(
    url: str, path: Path, arguments: Arguments, output: Path | None, show: ShowProgress
) -> list[Json]:
    from minvol_cli.remote import for_client, wait
    from minvol_client import Client

    with Client(url) as client:
        show("sending", None)
        job = client.submit_each(path, **for_client(arguments))
        job = wait(client, job, show, cancel_on_interrupt=True)
        if output:
            with replacing(output) as draft, draft.open("wb") as file:
                client.download(job, file, output.suffix.lower()[1:])
        return client.entries(job)


def print_batch(entries: list[Json], output: Path | None) -> None:
    counts = tally(entries)
    verdicts = ", ".join(f"{count:,} {word}" for word, count in counts["verdicts"].items())
    say(f"Factorized {counts['fitted']:,} of {len(entries):,} matrices: {verdicts or 'none'}.")
    failed = [(place, entry["error"]) for place, entry in enumerate(entries) if entry["error"]]
    for place, error in failed[:_MOST_ERRORS]:
        say(f"Matrix {place} failed: {message_of(error['message'], StackOptions.model_fields)}")
    if failed[_MOST_ERRORS:]:
        say(f"{len(failed) - _MOST_ERRORS:,} more failed. --json has them all.")
    say(f"Saved {output}." if output else "The fits were not saved: give -o FILE.npz or FILE.mat.")
