"""Checks to make before the work, so that its result has somewhere to go."""

import tempfile
from pathlib import Path

from minvol import InputError


def check_folder(folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}.") from None


def check_new_folder(folder: Path) -> None:
    """One that will be made, with its parents, if it is missing."""
    check_folder(next(place for place in (folder, *folder.parents) if place.exists()))
