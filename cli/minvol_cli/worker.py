"""`minvol worker`."""

from pathlib import Path
from typing import Annotated

import typer

from minvol_cli.startup import Parent, started

app = typer.Typer(add_completion=False)


@app.command()
def worker(
    concurrency: Annotated[
        int | None, typer.Option(min=1, help="Jobs at once. By default, one for each core.")
    ] = None,
    threads: Annotated[
        int | None, typer.Option(min=1, help="Threads a job. By default, its share of the cores.")
    ] = None,
    health_file: Annotated[
        Path | None, typer.Option(help="Touched every few seconds while the worker takes jobs.")
    ] = None,
    parent: Parent = None,
) -> None:
    """Run a worker alone."""
    with started(parent) as settings:
        from minvol_worker.main import run

        run(settings, concurrency, threads or settings.worker_threads, health_file)
