"""What the commands share: exit codes, error messages, printing and the progress bar."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import typer

from minvol import InputError, MinvolError
from minvol_cli.flags import as_flags

ShowProgress = Callable[[str, float | None], None]

EXPECTED_ERRORS = (MinvolError, OSError, MemoryError)
_UNBOUNDED = 10_000  # columns of a pipe, where no line should wrap


class ExitCode(IntEnum):
    FAILED = 1  # the job, the memory or the disk
    BAD_INPUT = 2
    BELOW_REQUIRED = 3
    NO_SERVICE = 4  # the server is down, or refuses the key
    INTERRUPTED = 130

    @classmethod
    def of(cls, error: BaseException) -> "ExitCode":
        from minvol_client import ServerError  # not at the top: httpx is slow to load

        if isinstance(error, InputError):
            return cls.BAD_INPUT
        return cls.NO_SERVICE if isinstance(error, ServerError) else cls.FAILED


def message_of(error: BaseException | str, options: Iterable[str]) -> str:
    """`options` are spelled as flags in it."""
    return printable(as_flags(str(error), options)) or "There is not enough memory."


@contextmanager
def reported_errors(options: Iterable[str] = ()) -> Iterator[None]:
    """End with one message and its exit code."""
    try:
        yield
    except BrokenPipeError:  # as into `head`; Typer ends quietly
        raise
    except EXPECTED_ERRORS as error:
        typer.echo(f"Error: {message_of(error, options)}", err=True)
        raise typer.Exit(ExitCode.of(error)) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted.", err=True)
        raise typer.Exit(ExitCode.INTERRUPTED) from None


def printable(text: str) -> str:
    """Text from a file or a server, with nothing that would steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def say(text: str = "", *, bold: bool = False) -> None:
    """One paragraph on standard output, wrapped between words on a terminal."""
    if sys.stdout.isatty():
        text = "\n".join(textwrap.wrap(printable(text), shutil.get_terminal_size().columns))
        typer.secho(text, bold=bold)
    else:
        typer.echo(printable(text))


def print_table(
    columns: Mapping[str, Sequence[str]], right: Collection[str] = (), whole: Collection[str] = ()
) -> None:
    """Cells by title, less empty columns. `right` ones align right, and `whole` ones never wrap."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    shown = {title: cells for title, cells in columns.items() if any(cells)}
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in shown:
        side: Any = "right" if title in right else "left"
        table.add_column(title, justify=side, overflow="fold", no_wrap=title in (*right, *whole))
    for row in zip(*shown.values(), strict=True):
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else _UNBOUNDED
    Console(markup=False, highlight=False, emoji=False, width=width).print(table, crop=False)


@contextmanager
def progress_bar() -> Iterator[ShowProgress]:
    """Yields `show(label, fraction)`. It draws on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda label, fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    columns = label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)

        def show(label: str, fraction: float | None) -> None:
            total = None if fraction is None else 1
            bar.update(task, description=printable(label), completed=fraction, total=total)

        yield show
