"""NumPy's .npy and .npz. Headers are read first, entries a tile at a time, and pickles never."""

import zipfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from math import prod
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from minvol import InputError
from minvol_formats.grid import Grid, Tile, tile_bounds
from minvol_formats.table import (
    Table,
    Task,
    Variable,
    choose,
    damage_refused,
    describe_shape,
    matrix_shape,
)

_MOST_MEMBERS = 1000
_LONGEST_READ = 1 << 20

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]
    length: int


def read_npy(task: Task) -> Table:
    return Table(_grid(lambda: task.path.open("rb"), task.path.stat().st_size, task))


def read_npz(task: Task) -> Table:
    with damage_refused(".npz"), task.path.open("rb") as file:
        archive = zipfile.ZipFile(_Bounded(file))
        members = _members(archive)
        variables = [_variable(archive, name, member) for name, member in members.items()]
    chosen = choose(variables, task.options().variable, task.name)
    member = members[chosen.name]
    if member.compress_type != zipfile.ZIP_STORED:
        task.limits.check("unpacked_bytes", member.file_size, "Send it as .npy, or send less.")

    @contextmanager
    def open_member() -> Iterator[IO[bytes]]:
        with zipfile.ZipFile(task.path) as archive, archive.open(member) as stream:
            yield stream

    return Table(_grid(open_member, member.file_size, task), variable=chosen.name)


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    names = archive.namelist()
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError(
            "This is a workbook (.xlsx or .ods) or another office file, which minvol does not "
            "read. Save the sheet as CSV, with all its digits showing."
        )
    members = {
        member.filename.removesuffix(".npy"): member
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }
    if not members:
        raise InputError("This is a zip archive with no .npy in it. Unzip it and send the matrix.")
    if len(members) > _MOST_MEMBERS:
        raise InputError(f"The .npz holds over {_MOST_MEMBERS} arrays. Save the matrix alone.")
    if {"format", "shape", "data"} < members.keys():
        raise InputError(
            "This .npz is a SciPy sparse matrix, which minvol does not read. "
            "Save it with numpy.save('X.npy', X.toarray()) or scipy.io.savemat."
        )
    # Only deflate is unpacked in bounded steps by zipfile, and NumPy writes nothing else.
    methods = {member.compress_type for member in members.values()}
    if methods - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise InputError("The .npz has an unusual compression. Save it with numpy.savez.")
    return members


def _variable(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> Variable:
    with archive.open(member) as stream:
        header = _read_header(stream)
    kind = "pickled objects" if header.dtype.hasobject else header.dtype.name
    return Variable(name, header.shape, kind, header.dtype.kind in "biufc")


class _Bounded:
    """NumPy reads a header, and zipfile a list of members, of whatever length the file claims."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def read(self, size: int = -1, /) -> bytes:
        if size > _LONGEST_READ:
            raise ValueError("its header or its list of arrays is too long")
        return self._stream.read(size)


def _read_header(stream: IO[bytes]) -> _Header:
    start = stream.tell()
    major, _ = npy.read_magic(stream)
    parse = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, column_major, dtype = parse(_Bounded(stream))
    return _Header(tuple(map(int, shape)), column_major, dtype, stream.tell() - start)


def _grid(open_stream: Opener, size: int, task: Task) -> Grid:
    with damage_refused(".npy"), open_stream() as stream:
        header = _read_header(stream)
    _check_type(header.dtype, task.name)
    shape = matrix_shape(header.shape, task)
    needed, held = prod(shape) * header.dtype.itemsize, size - header.length
    if held != needed:
        fault = "is truncated" if held < needed else "has more after its first array"
        raise InputError(
            f"The .npy file {fault}: {describe_shape(shape)} {header.dtype.name} takes "
            f"{needed:,} bytes, but it holds {held:,}. Save one array and send all of it "
            "(with curl, use --data-binary and not -d)."
        )
    return npy_grid(open_stream)


def npy_grid(open_stream: Opener) -> Grid:
    """The matrix in a .npy stream that is known to hold one. Each pass opens the stream anew."""
    with open_stream() as stream:
        header = _read_header(stream)
    rows, columns = header.shape
    stored_shape = (columns, rows) if header.column_major else (rows, columns)

    def tiles() -> Iterator[Tile]:
        with damage_refused("NumPy"), open_stream() as stream:
            stream.read(header.length)
            for rows, columns in tile_bounds(stored_shape):
                height, width = rows.stop - rows.start, columns.stop - columns.start
                raw = stream.read(height * width * header.dtype.itemsize)
                yield rows, columns, np.frombuffer(raw, header.dtype).reshape(height, width)

    return Grid(stored_shape, header.dtype, tiles, header.column_major)


def _check_type(dtype: np.dtype[Any], name: str) -> None:
    if dtype.hasobject:
        raise InputError(
            "The .npy file holds pickled Python objects, which are never loaded. "
            f"Save numbers in rows of one length: numpy.save('X.npy', {name}.astype(float)).",
            name,
        )
    if dtype.kind not in "biufc":
        found = "records with named fields" if dtype.names else dtype.name
        raise InputError(f"{name} must hold numbers, but it holds {found}. Save a matrix.", name)
