"""The `minvol` command."""

import importlib
from typing import Any

import typer
from typer.core import TyperGroup

# Each module has a Typer `app` with this command. It is imported only when it is asked for,
# because the solver and the server take a second to load.
_COMMANDS = {
    "factorize": "minvol_cli.factorize",
    "sweep": "minvol_cli.sweep",
    "serve": "minvol_cli.serve",
    "api": "minvol_cli.api",
    "worker": "minvol_cli.worker",
    "keys": "minvol_cli.keys",
}


class _LazyGroup(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in _COMMANDS:
            return None
        command = typer.main.get_command(importlib.import_module(_COMMANDS[cmd_name]).app)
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
    """Exact sparse matrix factorization, here or as a service."""
