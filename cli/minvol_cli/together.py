"""`minvol factorize --together`: several files as one recording."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from minvol import InputError
from minvol_cli.files import as_regular_file, scratch_folder
from minvol_cli.solving import Arguments
from minvol_formats import (
    FactorizeOptions,
    FileOptions,
    Limits,
    Part,
    joined_name,
    read,
    write_joined,
)


@contextmanager
def joined(files: list[Path], arguments: Arguments) -> Iterator[tuple[Path, Arguments]]:
    """Yields a file of them all, and the arguments for it: those for reading are spent."""
    reading = {name: arguments[name] for name in FileOptions.model_fields if name in arguments}
    rest = {name: value for name, value in arguments.items() if name not in reading}
    with scratch_folder() as folder:
        with ExitStack() as held:
            parts = [
                _part(file, held.enter_context(as_regular_file(file)), reading) for file in files
            ]
            write_joined(parts, target := folder / joined_name([file.name for file in files]))
        yield target, rest | {"exclude": "none"}


def _part(file: Path, path: Path, options: Arguments) -> Part:
    try:
        found = read(path, FactorizeOptions, options, limits=Limits.for_own_files())
    except InputError as error:
        raise InputError(f"{file}: {error}", error.field) from None
    return Part(file.name, found.source, found.grid, **found.beside())
