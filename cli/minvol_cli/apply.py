"""`minvol remove`, `denoise`, `transform` and `encode`: a fit applied to a file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from minvol import InputError, Model
from minvol_cli.files import as_regular_file, check_output, replacing
from minvol_cli.flags import Url, as_flags, with_flags
from minvol_cli.terminal import progress_bar, reported_errors, say
from minvol_formats import OPERATIONS, FileOptions, Limits, apply, format_for, load_model

_HELP = {
    "remove": "Take components out of FILE, such as the blinks of an EEG, and keep all the rest.",
    "denoise": "Take the sensor noise out of FILE, and keep all the rest.",
    "transform": "Save the sources of FILE.",
    "encode": "Save the sparse codes of FILE: its sources, with zeros where they are inactive.",
}


def _app(operation: str) -> typer.Typer:
    app, options = typer.Typer(add_completion=False), OPERATIONS[operation]

    @app.command(help=_HELP[operation])
    @with_flags(FileOptions, "Reading the file")
    @with_flags(options, "Applying the fit", skip=("format", *FileOptions.model_fields))
    def run(
        output: Annotated[
            Path,
            typer.Option(
                "--output", "-o", help="End it as FILE does, or in .npy, .csv, .json, .edf or .wav."
            ),
        ],
        file: Annotated[
            Path | None,
            typer.Argument(metavar="FILE", help="- for a pipe. With --job, by default its own."),
        ] = None,
        fit: Annotated[Path | None, typer.Option(help="The .npz that factorize saved.")] = None,
        job: Annotated[
            str | None, typer.Option(metavar="ID", help="Take the fit from this job instead.")
        ] = None,
        url: Url = None,
        **arguments: Any,
    ) -> None:
        with reported_errors(options.model_fields):
            if bool(fit) == bool(job):
                raise InputError("Give the fit, as either --fit FILE.npz or --job ID.")
            keeps_format = operation in ("remove", "denoise")
            arguments["format"] = format_for(output, file if keeps_format else None)
            options.parse(**arguments)
            check_output(output, filter(None, [file, fit]))
            with progress_bar() as show, replacing(output) as target:
                show(operation, None)
                if file:
                    model = _saved_model(fit) if fit else _model_of(url, str(job))
                    with as_regular_file(file) as path:
                        limits = Limits.for_own_files()
                        applied = apply(model, operation, path, arguments, target, limits)
                    notes = applied.notes
                    check_output(output, applied.companions)
                elif job:
                    notes = _apply_on_server(url, job, operation, arguments, target)
                else:
                    raise InputError("Give the FILE to apply the fit to.")
            for note in notes:
                say(f"Note: {as_flags(note, options.model_fields)}")
            say(f"Saved {output}.")

    return app


def _saved_model(fit: Path) -> Model:
    with as_regular_file(fit) as path:
        return load_model(path)


def _model_of(url: str | None, job: str) -> Model:
    from minvol_client import Client

    with Client(url) as client:
        return client.model(job)


def _apply_on_server(
    url: str | None, job: str, operation: Any, arguments: dict[str, Any], target: Path
) -> tuple[str, ...]:
    from minvol_client import Client

    with Client(url) as client, target.open("wb") as file:
        notes = client.apply(job, operation, file, **arguments)
    return (notes,) if notes else ()


remove, denoise, transform, encode = map(_app, _HELP)
