"""The table of formats. A file is known by its content, whatever its name or content type."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from minvol import InputError
from minvol_formats.json_files import read_json
from minvol_formats.numpy_files import read_npy, read_npz
from minvol_formats.table import Table, Task


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes  # a pattern for the start of the file
    read: Callable[[Task], Table]
    is_text: bool = False


FORMATS = (
    Format("npy", rb"\x93NUMPY", read_npy),
    Format("npz", rb"PK(\x03\x04|\x05\x06)", read_npz),
    Format("json", rb"\s*[\[{]", read_json, is_text=True),
)


def recognise(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(4096)
    for candidate in FORMATS:
        if re.match(candidate.signature, start, re.DOTALL):
            return candidate
    raise InputError("The file is not .npy, .npz or JSON.")
