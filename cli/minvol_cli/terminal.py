"""What the commands that compute share: exit codes, error messages and the progress bar."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from minvol import InputError, MinvolError
from minvol_cli.flags import as_flags
from minvol_client import ServerError

ShowProgress = Callable[[str, float | None], None]


class ExitCode(IntEnum):
    FAILED = 1  # the job, the memory or the disk
    BAD_INPUT = 2
    BELOW_REQUIRED = 3
    NO_SERVICE = 4  # the server is down, or refuses the key
    INTERRUPTED = 130


_CODES = ((InputError, ExitCode.BAD_INPUT), (ServerError, ExitCode.NO_SERVICE))


@contextmanager
def reported_errors(options: Iterable[str]) -> Iterator[None]:
    """End with one message and its exit code. `options` are spelled as flags in the message."""
    try:
        yield
    except (MinvolError, OSError, MemoryError) as error:
        message = as_flags(str(error), options) or "There is not enough memory."
        typer.echo(f"Error: {printable(message)}", err=True)
        code = next((code for kind, code in _CODES if isinstance(error, kind)), ExitCode.FAILED)
        raise typer.Exit(code) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted.", err=True)
        raise typer.Exit(ExitCode.INTERRUPTED) from None


def printable(text: str) -> str:
    """Text from a file or a server, with nothing that would steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """Yields `show(label, fraction)`. It draws on standard error, if that is a terminal."""
    console = Console(stderr=True)
    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)

        def show(label: str, fraction: float | None) -> None:
            total = None if fraction is None else 1
            bar.update(task, description=printable(label), completed=fraction, total=total)

        yield show
