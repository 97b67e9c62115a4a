"""The command's files: inputs that can be read twice, and outputs that destroy nothing."""

import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from minvol import InputError

STDIN = Path("-")


@contextmanager
def as_regular_file(file: Path) -> Iterator[Path]:
    """A file is read more than once, so what comes down a pipe is first put in one."""
    if file.is_dir():
        if not file.suffix:
            raise InputError(f"{file} is a folder. Name the files in it, as in {file / '*.edf'}.")
        yield file  # some recordings are folders
        return
    try:
        stream = sys.stdin.buffer if file == STDIN else file.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    with stream, ExitStack() as held:
        if file == STDIN or not file.is_file():
            file = held.enter_context(scratch_folder()) / "stdin"
            with file.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        yield file


@contextmanager
def replacing(output: Path) -> Iterator[Path]:
    """Yields a path to write to. An earlier `output` stays whole until the new one is."""
    with scratch_folder(output.parent) as folder:
        yield (partial := folder / output.name)
        with partial.open("r+b") as file:
            os.fsync(file.fileno())  # a network disk may tell only now that it is full
        partial.replace(output)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder that SIGTERM does not leave behind."""
    with tempfile.TemporaryDirectory(dir=parent, prefix=".minvol-") as folder, ExitStack() as held:

        def end(*_: object) -> None:
            shutil.rmtree(folder, ignore_errors=True)
            held.close()
            signal.raise_signal(signal.SIGTERM)

        if threading.current_thread() is threading.main_thread():
            held.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, end))
        yield Path(folder)


def spare(inputs: Iterable[Path], output: Path, flag: str = "--output") -> None:
    """Refuse an output that is one of the inputs, under any name or as standard input."""
    for file in inputs if output.exists() else ():
        with suppress(OSError):
            found = os.fstat(sys.stdin.fileno()) if file == STDIN else file.stat()
            if os.path.samestat(found, output.stat()):
                raise InputError(f"{output} would replace the input. Give another {flag}.")


def check_output(output: Path, inputs: Iterable[Path] = ()) -> None:
    """Before the work, so that its result has somewhere to go."""
    if output.is_dir():
        raise InputError(f"--output must be a file, but {output} is a folder.")
    spare(inputs, output)
    check_folder(output.parent)


def check_result_file(output: Path, inputs: Iterable[Path] = ()) -> None:
    if output.suffix.lower() not in (".npz", ".mat"):
        raise InputError(f"--output must be a file that ends in .npz or .mat, unlike {output}.")
    check_output(output, inputs)


def check_folder(folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None


def check_new_folder(folder: Path) -> None:
    """One that will be made, with its parents, if it is missing."""
    check_folder(next(place for place in (folder, *folder.parents) if place.exists()))
