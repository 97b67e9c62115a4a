"""`minvol factorize`: files in, verdicts and results out, here or on a server."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import minvol
from minvol import InputError
from minvol.arrays import Array
from minvol_cli.files import as_regular_file, check_result_file
from minvol_cli.flags import Url, with_flags
from minvol_cli.report import Order, check_omitted, print_json, print_report
from minvol_cli.solving import (
    OPTIONS,
    Arguments,
    Outputs,
    PlotFormat,
    Required,
    Solved,
    meets,
    solve_here,
    split,
)
from minvol_cli.terminal import ExitCode, progress_bar, reported_errors
from minvol_cli.together import joined
from minvol_formats import (
    FactorizeOptions,
    FileOptions,
    ResultFormat,
    as_list,
    load,
    read,
    recognise,
)
from minvol_jobs.metadata import Metadata

app = typer.Typer(add_completion=False)

_MANY, _JOB = "Many files", "The job"


@app.command()
@with_flags(Metadata, _JOB)
@with_flags(minvol.Options, "Solving")
@with_flags(FileOptions, "Reading the file")
def factorize(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Recordings, tables or matrices; - for a pipe."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Save the fit as .npz or .mat, or each in a folder."),
    ] = None,
    url: Url = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, not the report.")] = False,
    order: Order = "number",
    omit: Annotated[
        str, typer.Option(metavar="LIST", help="Fields to leave out of the JSON, such as S,trace.")
    ] = "",
    plots: Annotated[Path | None, typer.Option(help="Draw the plots into this folder.")] = None,
    plot_format: Annotated[PlotFormat, typer.Option(help="The plots' format.")] = "png",
    sources: Annotated[
        Path | None, typer.Option(help="Write each source into this folder, as a WAV file.")
    ] = None,
    require: Annotated[
        Required | None,
        typer.Option(help="Exit with 3 unless the solve converged to this verdict or a better."),
    ] = None,
    together: Annotated[
        bool,
        typer.Option("--together", help="One fit for all the files.", rich_help_panel=_MANY),
    ] = False,
    output_format: Annotated[
        ResultFormat, typer.Option(help="Of the fits in a folder.", rich_help_panel=_MANY)
    ] = "npz",
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Files at once here. Default: one a core.", rich_help_panel=_MANY),
    ] = None,
    again: Annotated[
        bool, typer.Option("--again", help="Solve even what is done.", rich_help_panel=_MANY)
    ] = False,
    from_job: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Solve this job's X, or A,B as one.", rich_help_panel=_JOB),
    ] = None,
    **arguments: Any,
) -> None:
    """Factorize each FILE as A S + b with S sparse, and say what to trust."""
    files, outputs = files or [], Outputs(output, plots, plot_format, sources)
    with reported_errors(OPTIONS):
        if "init" in arguments:
            arguments["init"] = _starting_matrix(Path(arguments["init"]))
        _check_request(files, from_job, url, require, arguments)
        check_omitted(as_list(omit))
        outputs.check_folders()
        is_folder = output and (output.is_dir() or not output.suffix)
        if not together and (files[1:] or (files and is_folder)):
            from minvol_cli.batch import Batch

            batch = Batch(outputs, output_format, arguments, url, workers, again)
            code = batch.run(files, require, as_json)
        else:
            if output:
                check_result_file(output, files)
            needs_S = any((output, plots, sources, as_json and "S" not in as_list(omit)))
            outputs.spare(files)
            one = nullcontext((from_job or files[0], arguments))
            with joined(files, arguments) if files[1:] else one as (X, rest):
                solved = _solve(X, url, rest, needs_S)
            code = _deliver(solved, outputs, require, as_list(omit) if as_json else None, order)
    raise typer.Exit(code)


def _check_request(
    files: list[Path], job: str | None, url: str | None, require: str | None, arguments: Arguments
) -> None:
    options, metadata = split(arguments)
    if FactorizeOptions.parse(**options).diagnostics == "none" and require:
        raise InputError("--require needs a verdict, so leave out --diagnostics none.")
    if bool(files) == bool(job):
        raise InputError("Give one or more files, or else --from-job ID.")
    if not url and (job or metadata.webhook):
        flag = "--from-job" if job else "--webhook"
        raise InputError(f"{flag} needs a server. Give --url, or set MINVOL_URL.")


def _solve(X: Path | str, url: str | None, arguments: Arguments, needs_S: bool) -> Solved:
    with progress_bar() as show:
        if not url:
            return solve_here(Path(X), arguments, show)
        from minvol_cli.remote import solve_on_server

        return solve_on_server(url, X, arguments, show, omit="" if needs_S else "S")


def _deliver(
    solved: Solved,
    outputs: Outputs,
    require: Required | None,
    json_omits: list[str] | None,
    order: Order,
) -> int:
    """Save and print the fit, and return the exit code."""
    outputs.save(solved)
    if json_omits is None:
        print_report(solved, outputs.result, order)
    else:
        print_json(solved, json_omits)
    outputs.export(solved)
    verdict = (solved.description["diagnostics"] or {}).get("verdict")
    return 0 if meets(solved.description["status"], verdict, require) else ExitCode.BELOW_REQUIRED


def _starting_matrix(path: Path) -> Array:
    """A matrix in any format, or the A of an earlier result."""
    with as_regular_file(path) as regular:
        if recognise(regular).is_text:
            return load(regular, exclude="none", layout="columns")
        return read(regular, FileOptions, {"layout": "columns"}, name="A").matrix()
