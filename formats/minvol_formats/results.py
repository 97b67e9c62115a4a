"""A whole result in one file: .npz for Python, .mat for MATLAB, Octave, R and Julia."""

import io
import json
import platform
import zipfile
from collections.abc import Collection, Iterator, Mapping
from importlib.metadata import version
from math import prod
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from minvol import Factorization, InputError, Model
from minvol.arrays import Array
from minvol_formats.filetypes.matlab.writing import MOST_BYTES, mat_chunks
from minvol_formats.grid import Grid
from minvol_formats.messages import damage_refused
from minvol_formats.writing import array_chunks

ResultFormat = Literal["npz", "mat"]

# Raise it when the last release would misread a new result, and keep reading the earlier ones.
# In 1 the arrays were always A, S, W and b; since 2 they are an open set, and W may be absent.
# 3 adds fields, and values of `criterion` that a reader of 2 rejects.
FORMAT_VERSION = 3


def versions() -> dict[str, str]:
    """Of the software on which an answer depends."""
    names = "minvol", "numpy", "scipy", "numba", "mne-icalabel", "onnxruntime"
    libraries = {name: version(name) for name in names}
    return {**libraries, "python": platform.python_version()}


def result_chunks(
    form: ResultFormat, arrays: Mapping[str, Array | Grid], description: Mapping[str, Any]
) -> Iterator[bytes]:
    """The bytes of the file. `description` is the JSON result, less its arrays."""
    described = {"format_version": FORMAT_VERSION, **description}
    if form == "npz":
        return _npz(arrays, described)
    for name, array in arrays.items():
        if prod(array.shape) * (16 if array.dtype.kind == "c" else 8) > MOST_BYTES:
            raise InputError(f"{name} is past the 2 GiB that a .mat can hold. Use npz.", "format")
    return mat_chunks({**described, **arrays})


def read_result(
    file: str | Path | IO[bytes], names: Collection[str] = Factorization.ARRAYS
) -> tuple[dict[str, Any], dict[str, Array]]:
    """The description of a result saved or downloaded as .npz, and those of `names` that it has."""
    if str(file).lower().endswith(".mat"):
        raise InputError("A result is read back from .npz. Open a .mat with scipy.io.loadmat.")
    with damage_refused("result"), np.load(file) as content:
        if not {"description", "A", "b"} <= set(content.files):
            raise InputError("This is not a factorization as minvol saves one.")
        description = json.loads(content["description"].item())
        if "fits" in description:
            raise InputError("This is a batch of fits. Open it with load_batch.")
        if description.pop("format_version") > FORMAT_VERSION:
            raise InputError("This result was saved by a later minvol. Upgrade to open it.")
        return description, {name: content[name] for name in names if name in content.files}


def load_result(file: str | Path | IO[bytes]) -> Factorization:
    description, arrays = read_result(file)
    if "S" not in arrays:
        raise InputError("This result was saved without S. Open it with load_model.")
    return Factorization.assemble(description, arrays)


def load_model(file: str | Path | IO[bytes]) -> Model:
    """A saved fit without its S, to apply to samples. Numbers do not count as channels' names."""
    description, arrays = read_result(file, Model.ARRAYS)
    if not (description.get("input") or {}).get("has_names", True):
        description["channel_names"] = None
    return Model.assemble(description, arrays)


class _Sink(io.RawIOBase):
    """Collects what zipfile writes, until it is taken."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def write(self, piece: Any) -> int:
        self._pieces.append(bytes(piece))
        return len(piece)

    def take(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)


def _plain_fields(result: dict[str, Any]) -> dict[str, Any]:
    """Those that are also saved as arrays, which numpy.load opens without pickles."""
    named = ("status", "criterion", "notes", "channel_names")
    plain = {name: result[name] for name in named if result.get(name)}
    if "criterion" in result:  # a fit: another kind of result may mean something else by trace
        plain |= {f"trace_{name}": row for name, row in (result.get("trace") or {}).items()}
        if report := result.get("diagnostics"):
            plain |= {name: report[name] for name in ("verdict", "summary")}
    return plain


def _npz(arrays: Mapping[str, Array | Grid], description: dict[str, Any]) -> Iterator[bytes]:
    plain = _plain_fields(description) | {"description": json.dumps(description)}
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                for chunk in array_chunks(array, "npy"):
                    member.write(chunk)
                    yield sink.take()
        for name, value in plain.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, np.asarray(value), allow_pickle=False)
    yield sink.take()
