"""The command's flags, and what it prints."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

import minvol
from minvol import InputError
from minvol.origins.choice import ARTEFACTS
from minvol_api.page.report.findings import State, by_origin
from minvol_cli.batch import solve_all
from minvol_cli.batch.summary import Row, exit_code
from minvol_cli.clean.cleaning import parse_choice, plan
from minvol_cli.clean.study import Record, Study
from minvol_cli.flags import Url, with_flags
from minvol_cli.solving import OPTIONS, split
from minvol_cli.terminal import print_table, printable, reported_errors, say
from minvol_formats import FactorizeOptions, FileOptions
from minvol_jobs.metadata import Metadata

app = typer.Typer(add_completion=False)

_STATES: dict[State, str] = {
    "cleaned": "cleaned",
    "unchanged": "nothing removed",
    "unknown": "could tell nothing",
    "failed": "failed",
}


@app.command()
@with_flags(Metadata, "The jobs", skip=("name", "webhook"))
@with_flags(minvol.Options, "Solving", skip=("init",))
@with_flags(FileOptions, "Reading the files")
def clean(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Recordings of EEG, or their folders.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="The folder for the cleaned files, fits and report."),
    ],
    remove: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help="The origins to remove, or none. For one file, also the numbers of components.",
            show_default=",".join(ARTEFACTS),
        ),
    ] = None,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not the table.")] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Files at once here.", show_default="one a core")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Fit even what is done.")] = False,
    **arguments: Any,
) -> None:
    """Take blinks, muscles and other clear artefacts out of each FILE, and write a report."""
    with reported_errors(OPTIONS):
        if FactorizeOptions.parse(**split(arguments)[0]).diagnostics == "none":
            raise InputError("Origins are among the diagnostics, so leave out --diagnostics none.")
        study, rows = Study(output), dict[Path, Row]()
        tasks = plan(files, study, None if remove is None else parse_choice(remove), arguments)
        try:
            solve_all(list(tasks), rows, url, workers, again)
        finally:  # what was done before an interruption or an outage is worth a report too
            ended = [(task.ending(row), row) for task in tasks if (row := rows.get(task.file))]
            study.write_report([record for record, _ in ended])
            (_print_json if as_json else _print_table)(ended, study)
            for row in filter(lambda row: row.error, rows.values()):
                typer.echo(f"Error: {printable(str(row.file))}: {row.error}", err=True)
    raise typer.Exit(exit_code(rows.values(), None))


def _print_json(ended: list[tuple[Record, Row]], study: Study) -> None:
    entries = [
        {
            "file": row.file,
            **record.findings.model_dump(exclude={"options", "versions"}),
            "output": study.folder / record.output if record.is_written else None,
            "fit": row.result,
            "resumed": row.state == "skipped",
            "notes": record.notes,
            "job": row.job,
            "error": row.error,
        }
        for record, row in ended
    ]
    typer.echo(json.dumps(entries, default=str))


def _print_table(ended: list[tuple[Record, Row]], study: Study) -> None:
    if not ended:
        return
    found = [record.findings for record, _ in ended]
    print_table(
        {
            "file": [str(row.file) for _, row in ended],
            "state": [_STATES[each.state] for each in found],
            "removed": [by_origin(each.removed) for each in found],
            "in doubt, left in": [by_origin(each.doubtful) for each in found],
        }
    )
    for record, row in ended:
        if record.findings.concerns and not row.error:
            say(f"Look at {row.file}: {' '.join(record.findings.concerns)}")
    counts = Counter(each.state for each in found)
    tally = ", ".join(
        f"{words}: {counts[state]}" for state, words in _STATES.items() if counts[state]
    )
    resumed = sum(row.state == "skipped" for _, row in ended)
    say(f"{tally.capitalize()}." + (f" Fits kept from an earlier run: {resumed}." * bool(resumed)))
    say(f"The report is {study.report}.")
