"""A stack of matrices in a file, and the fits of a stack as a few arrays."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from pydantic import Field, model_validator

from minvol import Factorization, InputError, MinvolError, Options
from minvol.arrays import Array, from_json
from minvol.each import Outcome
from minvol.prepare.validation import check_rate, check_shape
from minvol_formats.filetypes.json.document import parse_json
from minvol_formats.filetypes.numpy import npz_variables
from minvol_formats.limits import Limits
from minvol_formats.messages import damage_refused, describe_shape
from minvol_formats.options import FileOptions, Layout, NameList
from minvol_formats.registry import recognise
from minvol_formats.variables import Variable, choose

Json = dict[str, Any]

_BLOCK_ENTRIES = 1 << 17


class StackOptions(Options):
    """How to read a stack of matrices, and how to factorize each."""

    layout: Layout = Field(
        "columns", description="Whether each matrix has samples as columns or rows."
    )
    variable: str | None = FileOptions.model_fields["variable"]  # type: ignore[assignment]
    channel_names: NameList | None = Field(
        None, description="A name for each channel: separated by commas, or as a JSON list."
    )

    @model_validator(mode="after")
    def _has_its_rate(self) -> "StackOptions":
        check_rate(self)
        return self

    def check_shape(self, d: int, n: int) -> None:
        """Refuse what no matrix of the stack could pass."""
        if n <= (self.atoms or d):
            raise InputError(
                f"Each matrix was read as {d} channels x {n} samples, which is too few samples. "
                "The first axis counts the matrices. If samples come next, give layout=rows.",
                "layout",
            )
        check_shape(d, n, self)
        if self.channel_names is not None and len(self.channel_names) != d:
            raise InputError(
                f"Give channel_names a name for each of {d} channels.", "channel_names"
            )

    def for_solver(self) -> Json:
        return {name: getattr(self, name) for name in (*Options.model_fields, "channel_names")}


@dataclass(frozen=True)
class Stack:
    """An array of any shape that is made a block at a time, along its first axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    blocks: Callable[[], Iterator[Array]]

    @classmethod
    def of(cls, array: Array) -> "Stack":
        step = max(1, _BLOCK_ENTRIES // max(1, prod(array.shape[1:])))
        starts = range(0, len(array), step)
        return cls(array.shape, array.dtype, lambda: (array[at : at + step] for at in starts))

    def mapped(self, function: Callable[[Array], Array]) -> "Stack":
        return replace(self, blocks=lambda: map(function, self.blocks()))

    def npy_chunks(self) -> Iterator[bytes]:
        header = io.BytesIO()
        fields = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
        npy.write_array_header_1_0(header, fields)
        yield header.getvalue()
        yield from (block.astype(self.dtype, copy=False).tobytes() for block in self.blocks())


def read_stack(
    path: Path, parse: Callable[..., Any], arguments: Mapping[str, Any], limits: Limits
) -> tuple[Array, Any, Json]:
    """The (m, d, n) array in a file, the options from `parse`, and what was read.

    Its entries are not looked at, since a matrix with a bad one fails alone.
    """
    form, wanted = recognise(path).name, arguments.get("variable")
    if form not in _READERS:
        raise InputError(
            f"A batch is a 3-D array in .npy, .npz, .mat (-v7) or JSON, and this is {form}.", "file"
        )
    with damage_refused(form):
        array, inside = _READERS[form](path, wanted, limits)
    if array.ndim != 3 or not array.size or array.dtype.kind not in "biufc":
        raise InputError(
            "X must be numbers as matrices x channels x samples, but it is "
            f"{describe_shape(array.shape)} {array.dtype.name}. One matrix is for factorize.",
            "X",
        )
    limits.check("entries", array.size)
    for name in inside.keys() & arguments.keys():
        raise InputError(f"{name[:60]!r} is in the JSON and beside it. Give it once.", name)
    options = parse(**arguments, **inside)
    array = array.swapaxes(1, 2) if options.layout == "rows" else array
    options.check_shape(*array.shape[1:])
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    source = {"format": form, "shape": list(array.shape), "dtype": array.dtype.name}
    return array, options, source | {"layout": options.layout, "sha256": digest}


def _from_npy(path: Path, wanted: str | None, limits: Limits) -> tuple[Array, Json]:
    return np.load(path, mmap_mode="r"), {}


def _from_npz(path: Path, wanted: str | None, limits: Limits) -> tuple[Array, Json]:
    chosen = _choose(npz_variables(path), wanted, limits)
    with np.load(path) as content:
        return content[chosen.name], {}


def _from_mat(path: Path, wanted: str | None, limits: Limits) -> tuple[Array, Json]:
    from minvol_formats.filetypes.matlab.v5 import MatFile

    file = MatFile.open(path)
    chosen = _choose(list(file.elements), wanted, limits)
    limits.check("unpacked_bytes", file.elements[chosen].size, "Send it as .npy.")
    return np.asarray(file.load(chosen)), {}


def _from_json(path: Path, wanted: str | None, limits: Limits) -> tuple[Array, Json]:
    limits.check("text_bytes", path.stat().st_size, "Send it as .npy.")
    document = parse_json(path.read_bytes(), limits)
    inside = dict(document) if isinstance(document, dict) and "X" in document else {"X": document}
    given = inside.pop("X")
    try:
        # As floats, so that a null is a NaN, which costs only its own matrix.
        return from_json(given) if isinstance(given, dict) else np.array(given, float), inside
    except (ValueError, TypeError, OverflowError):
        raise InputError(
            'Give "X" as a list of matrices of numbers, all of one shape.', "X"
        ) from None


def _choose(variables: list[Variable], wanted: str | None, limits: Limits) -> Variable:
    chosen = choose(variables, wanted, "X")
    limits.check("unpacked_bytes", 16 * prod(chosen.shape), "Send it as .npy.")
    return chosen


_READERS = {"npy": _from_npy, "npz": _from_npz, "mat": _from_mat, "json": _from_json}


def describe_fit(fit: Outcome) -> Json:
    """A batch's entry for one matrix. Of the trace it keeps the last iteration."""
    if isinstance(fit, MinvolError):
        code = "bad_input" if isinstance(fit, InputError) else "internal"
        return {"error": {"code": code, "message": str(fit), "field": getattr(fit, "field", None)}}
    described = fit.describe()
    return described | {
        "error": None,
        "shapes": {name: list(array.shape) for name, array in fit.arrays().items()},
        "trace": {name: column[-1:] for name, column in described["trace"].items()},
    }


def stack_fits(fits: Sequence[Outcome]) -> dict[str, Array]:
    """Each of the fits' arrays, with a first axis for the matrices."""
    arrays = [{} if isinstance(fit, MinvolError) else fit.arrays() for fit in fits]
    stacked = {}
    for name in dict.fromkeys(name for named in arrays for name in named):
        found = {place: named[name] for place, named in enumerate(arrays) if name in named}
        shape, dtype = common_layout([(part.shape, part.dtype) for part in found.values()])
        stacked[name] = blank((len(fits), *shape), dtype)
        for place, part in found.items():
            stacked[name][place][corner(part.shape)] = part
    return stacked


def common_layout(
    layouts: Sequence[tuple[Sequence[int], Any]],
) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """The shape and the type that hold each of these."""
    shapes, dtypes = zip(*layouts, strict=True)
    return tuple(map(max, zip(*shapes, strict=True))), np.result_type(*set(dtypes))


def blank(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """What fills the places of a failed matrix, and of components that a fit does not have."""
    return np.full(shape, -1 if dtype.kind == "i" else np.nan, dtype)


def corner(shape: Sequence[int]) -> tuple[slice, ...]:
    return tuple(map(slice, shape))


def load_batch(file: str | Path | IO[bytes]) -> list[Outcome]:
    """A batch that was saved or downloaded as .npz, as `minvol.factorize_each` gives it."""
    with damage_refused("batch's"), np.load(file) as content:
        entries = json.loads(content["description"].item()).get("fits")
        if entries is None:
            raise InputError("This is one fit, and no batch. Open it with load_result.")
        names = {name for entry in entries for name in entry.get("shapes") or ()}
        arrays = {name: content[name] for name in names}
    return [_unstack(entry, place, arrays) for place, entry in enumerate(entries)]


def _unstack(entry: Json, place: int, arrays: Mapping[str, Array]) -> Outcome:
    if error := entry["error"]:
        is_input = error["code"] == "bad_input"
        return (
            InputError(error["message"], error["field"])
            if is_input
            else MinvolError(error["message"])
        )
    own = {name: arrays[name][place][corner(shape)] for name, shape in entry["shapes"].items()}
    return Factorization.assemble(entry, own)
