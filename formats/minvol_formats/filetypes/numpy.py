"""NumPy's .npy and .npz. Headers are read first, entries a tile at a time, and pickles never."""

import io
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.archives import ZIP, Bounded, open_archive, rewrite_archive
from minvol_formats.cubes import cube_table, with_wavelengths
from minvol_formats.format import Declared, Format
from minvol_formats.grid import Grid, Tile, tile_bounds
from minvol_formats.messages import SAVE_AGAIN, damage_refused, describe_shape
from minvol_formats.table import Replacement, Table, Task, matrix_shape
from minvol_formats.variables import Variable, choose
from minvol_formats.writing import npy_chunks, write_npy

_MOST_MEMBERS = 1000

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class _Header:
    shape: tuple[int, ...]
    column_major: bool
    dtype: np.dtype[Any]
    length: int


def read_npy(task: Task) -> Table:
    def save(chunks: Iterator[bytes], target: Path) -> None:
        with target.open("wb") as file:
            file.writelines(chunks)

    table = _table(lambda: task.path.open("rb"), task.path.stat().st_size, task, save)
    if table.layout:  # it had three axes
        return table
    columns = partial(_stored_columns, task.path, table.grid)
    return Table(replace(table.grid, stored_columns=columns), _write_by_rows)


def _write_by_rows(new: Replacement, target: Path) -> Sequence[str]:
    with target.open("wb") as file:
        write_npy(file, new.grid)
    return ()


def _table(
    open_stream: Opener, size: int, task: Task, save: Callable[[Iterator[bytes], Path], None]
) -> Table:
    def load() -> Array:
        with damage_refused(".npy"), open_stream() as stream:
            return npy.read_array(stream)

    def save_cube(cube: Array, target: Path) -> None:
        np.save(file := io.BytesIO(), cube)
        save(iter([file.getvalue()]), target)

    def write(new: Replacement, target: Path) -> Sequence[str]:
        save(npy_chunks(new.grid), target)
        return ()

    with damage_refused(".npy"), open_stream() as stream:
        header = _read_header(stream)
    if len(header.shape) != 3:
        return Table(checked_grid(open_stream, size, task), write)
    _check_type(header.dtype, task.name)
    return cube_table(header.shape, task, load, save_cube)


def _stored_columns(path: Path, grid: Grid, at: slice) -> Array:
    """Read rather than mapped: mapped pages would count as the process's memory."""
    (rows, columns), size = grid.stored_shape, grid.dtype.itemsize
    values = np.empty((rows, at.stop - at.start), grid.dtype)
    with path.open("rb") as file:
        origin = _read_header(file).length
        for index, row in enumerate(values):
            file.seek(origin + (index * columns + at.start) * size)
            file.readinto(row.view(np.uint8).data)
    return values


def _declared(start: bytes) -> Declared | None:
    header = _read_header(io.BytesIO(start))
    if len(header.shape) != 2:
        return None
    return Declared((header.shape[0], header.shape[1]), header.dtype.kind == "c")


def read_npz(task: Task) -> Table:
    with damage_refused(".npz"), open_archive(task.path) as archive:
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

    def save(chunks: Iterator[bytes], target: Path) -> None:
        rewrite_archive(task, target, {member.filename: chunks})

    def load(variable: Variable) -> Array:
        with damage_refused(".npz"), np.load(task.path) as content:
            return np.asarray(content[variable.name])

    table = replace(_table(open_member, member.file_size, task, save), variable=chosen.name)
    return with_wavelengths(table, variables, load)


def npz_variables(path: Path) -> list[Variable]:
    with damage_refused(".npz"), open_archive(path) as archive:
        return [_variable(archive, name, member) for name, member in _members(archive).items()]


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    names = archive.namelist()
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise InputError(
            "This is an .ods or .xlsb workbook or another office file, which minvol does not "
            "read. Save it as .xlsx or CSV."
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
    return members


def _variable(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> Variable:
    with archive.open(member) as stream:
        header = _read_header(stream)
    kind = "pickled objects" if header.dtype.hasobject else header.dtype.name
    return Variable(name, header.shape, kind, header.dtype.kind in "biufc")


def _read_header(stream: IO[bytes]) -> _Header:
    start = stream.tell()
    major, _ = npy.read_magic(stream)
    parse = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
    shape, column_major, dtype = parse(Bounded(stream))
    return _Header(tuple(map(int, shape)), column_major, dtype, stream.tell() - start)


def checked_grid(open_stream: Opener, size: int, task: Task) -> Grid:
    with damage_refused(".npy"), open_stream() as stream:
        header = _read_header(stream)
    _check_type(header.dtype, task.name)
    shape = matrix_shape(header.shape, task)
    needed, held = prod(shape) * header.dtype.itemsize, size - header.length
    if held != needed:
        fault = "is truncated" if held < needed else "has more after its first array"
        advice = SAVE_AGAIN if held < needed else "Save one array to a file."
        raise InputError(
            f"The .npy file {fault}: {describe_shape(shape)} {header.dtype.name} takes "
            f"{needed:,} bytes, but it holds {held:,}. {advice}"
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


FORMATS = [
    Format("npy", [".npy"], "application/x-npy", rb"\x93NUMPY", read_npy, declared=_declared),
    Format("npz", [".npz"], "application/x-npz", ZIP, read_npz),
]
