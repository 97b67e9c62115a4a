"""The `minvol` command."""

import atexit
import gc
import importlib
import io
import sys
from typing import Any

import typer
from typer.core import TyperGroup

# Each command's Typer app is imported only when it is asked for, because the solver and the
# server take a second to load.
_COMMANDS = {
    "clean": "minvol_cli.clean.command",
    "factorize": "minvol_cli.factorize",
    "batch": "minvol_cli.each",
    "remove": "minvol_cli.apply:remove",
    "denoise": "minvol_cli.apply:denoise",
    "transform": "minvol_cli.apply:transform",
    "encode": "minvol_cli.apply:encode",
    "plot": "minvol_cli.plot",
    "jobs": "minvol_cli.jobs",
    "sweep": "minvol_cli.sweep",
    "serve": "minvol_cli.serve",
    "api": "minvol_cli.api",
    "worker": "minvol_cli.worker",
    "keys": "minvol_cli.keys",
}
_SERVICES = ("serve", "api", "worker")


class _LazyGroup(TyperGroup):
    def main(self, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has no Greek, for one
            sys.stdout.reconfigure(errors="backslashreplace")
        atexit.register(gc.freeze)  # or Python spends a fifth of a second sweeping up after Numba
        return super().main(*arguments, **keywords)

    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        if cmd_name not in _SERVICES:
            gc.set_threshold(100_000)  # a run is mostly imports, which leave nothing to collect
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type] # its own command, slow
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command = typer.main.get_command(getattr(importlib.import_module(module), name or "app"))
        command.name = cmd_name
        return command


app = typer.Typer(
    cls=_LazyGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        typer.echo(f"minvol {version('minvol')}")
        raise typer.Exit


@app.callback()
def _main(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Find the sparse sources that a recording mixes, here or as a service."""
