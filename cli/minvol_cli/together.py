"""`minvol factorize --together`: several files as one recording."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from minvol_cli.files import as_regular_file, scratch_folder
from minvol_cli.solving import Arguments
from minvol_formats import for_joined, joined_name, read_parts, write_joined


@contextmanager
def joined(files: list[Path], arguments: Arguments) -> Iterator[tuple[Path, Arguments]]:
    """Yields one file of them all, and the arguments for it."""
    names = [file.name for file in files]
    with scratch_folder() as folder:
        with ExitStack() as held:
            paths = [held.enter_context(as_regular_file(file)) for file in files]
            write_joined(read_parts(paths, names, arguments), folder / joined_name(names))
        yield folder / joined_name(names), for_joined(arguments)
