"""MATLAB's v4 to v7 files. SciPy parses one variable at a time, cut out and of bounded size."""

import io
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from math import prod
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
from scipy.io import loadmat, savemat, whosmat

from minvol import InputError
from minvol_formats.cubes import cube_table, with_wavelengths
from minvol_formats.filetypes.matlab.writing import MOST_BYTES
from minvol_formats.grid import Grid, Tile, tile_bounds
from minvol_formats.messages import damage_refused
from minvol_formats.table import Replacement, Table, Task, matrix_shape
from minvol_formats.variables import Variable, choose

MOST_VARIABLES = 10_000
CLASSES = {
    "double": "f8",
    "sparse": "f8",
    "single": "f4",
    "logical": "?",
    **{f"int{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
}

_COMPRESSED, _SPARSE_CLASS, _OPAQUE_CLASS, _COMPLEX_FLAG = 15, 5, 17, 0x800
_TEXT, _MATRIX = 1, 14
_V4_SIZES = (8, 4, 4, 2, 2, 1)
_DESCRIPTION_BYTES = 4096  # a variable's class, shape and name come first


@dataclass(frozen=True)
class _Element:
    """Where one variable lies in the file."""

    offset: int
    stored: int
    size: int  # unpacked
    compressed: bool
    is_complex: bool
    sparse: bool
    opaque: bool = False  # a table, a string or another object
    single: bool = False  # v4 has no classes

    def extract(self, file: IO[bytes], file_header: bytes, most: int) -> io.BytesIO:
        """A .mat file with this variable alone, or with its first bytes."""
        file.seek(self.offset)
        if not self.compressed:
            return io.BytesIO(file_header + file.read(min(most, self.size)))
        unpacker = zlib.decompressobj()
        content = unpacker.decompress(file.read(min(self.stored, 2 * most + 1024)), most + 1)
        if most == self.size and not unpacker.eof:
            raise ValueError("a variable is not of the size that it claims")
        return io.BytesIO(file_header + content)


def class_dtype(name: str, is_complex: bool) -> np.dtype[Any]:
    """The type of a MATLAB class. A file may store doubles as bytes, if they are small integers."""
    if is_complex:
        return np.dtype(np.complex64 if name == "single" else np.complex128)
    return np.dtype(CLASSES[name])


def sparse_tiles(matrix: Any, dtype: np.dtype[Any]) -> Iterator[Tile]:
    """The tiles of the transpose, which is how MATLAB stores a sparse matrix."""
    columns = matrix.tocsc()
    columns.check_format(full_check=True)  # SciPy trusts indices, and would write out of bounds
    stored = columns.T
    for rows, inner in tile_bounds(stored.shape):
        yield rows, inner, stored[rows, inner].toarray().astype(dtype, copy=False)


@dataclass(frozen=True)
class MatFile:
    """The variables of a file, listed without unpacking them."""

    path: Path
    header: bytes  # none in v4
    elements: dict[Variable, _Element]

    @classmethod
    def open(cls, path: Path) -> Self:
        size = path.stat().st_size
        with damage_refused(".mat"), path.open("rb") as file:
            start = file.read(128)
            header = b"" if 0 in start[:4] else start
            walk = _v5_elements(file, start, size) if header else _v4_elements(file, start, size)
            elements = list(islice(walk, MOST_VARIABLES + 1))
            if len(elements) > MOST_VARIABLES:
                raise InputError("The .mat file has too many variables. Save the matrix alone.")
            return cls(path, header, {_describe(each, file, header): each for each in elements})

    def start_of(self, variable: Variable) -> bytes:
        with damage_refused(".mat"), self.path.open("rb") as file:
            return self.elements[variable].extract(file, b"", 2 * _DESCRIPTION_BYTES).getvalue()

    def load(self, variable: Variable, **options: Any) -> Any:
        """The options are those of `scipy.io.loadmat`."""
        element = self.elements[variable]
        with damage_refused(".mat"), self.path.open("rb") as file:
            content = element.extract(file, self.header, element.size)
            return loadmat(content, **options)[variable.name]

    def rewrite(self, target: Path, changes: Mapping[str, Any]) -> None:
        """Copy the file, with these variables changed or added, and the others byte for byte."""
        self._copy(target, {name: self._encoded(name, value) for name, value in changes.items()})

    def rewrite_fields(self, variable: Variable, target: Path, changes: Mapping[str, Any]) -> None:
        """Likewise for one struct's fields. Through SciPy, the others would not stay the same."""
        element = self.elements[variable]
        with damage_refused(".mat"), self.path.open("rb") as file:
            content = element.extract(file, b"", element.size).getbuffer()
            flags, shape, name, width, names, *values = _subelements(content[8:])
            size = int.from_bytes(width[4:], "little")
            spelled = bytes(names[8 : 8 + int.from_bytes(names[4:8], "little")])
            keys = (
                spelled[at : at + size].partition(b"\0")[0] for at in range(0, len(spelled), size)
            )
            fields: dict[bytes, Any] = dict(zip(keys, values, strict=True))
        for key, value in changes.items():
            head = _subelements(memoryview(self._encoded("field", value))[8:])
            head[2] = memoryview(struct.pack("<II", _TEXT, 0))  # a field has no name of its own
            fields[key.encode()] = _tagged(_MATRIX, head)
        size = max(size, *(len(key) + 1 for key in fields))
        listed = _tagged(_TEXT, [key.ljust(size, b"\0") for key in fields])
        parts = [
            flags,
            shape,
            name,
            width[:4],
            size.to_bytes(4, "little"),
            listed,
            *fields.values(),
        ]
        self._copy(target, {variable.name: _tagged(_MATRIX, parts)})

    def _encoded(self, name: str, value: Any) -> bytes:
        if self.header and (_byte_order(self.header) != "<" or self.header[116:124].strip(b" \0")):
            raise InputError(
                "A .mat file with tables or other objects, or from a big-endian machine, cannot "
                "be written back. Ask for npy or csv.",
                "format",
            )
        if getattr(value, "nbytes", 0) > MOST_BYTES:
            raise InputError("The answer is past the 2 GiB that a .mat holds. Use npy.", "format")
        savemat(file := io.BytesIO(), {name: value}, format="5" if self.header else "4")
        return file.getvalue()[len(self.header) :]

    def _copy(self, target: Path, encoded: dict[str, bytes]) -> None:
        with self.path.open("rb") as old, target.open("wb") as new:
            new.write(self.header)
            for variable, element in self.elements.items():
                old.seek(element.offset - 8 * element.compressed)
                size = element.stored + (8 if self.header else 0)
                new.write(encoded.pop(variable.name, b"") or old.read(size))
            new.writelines(encoded.values())


def _subelements(content: memoryview) -> list[memoryview]:
    """Each with its tag and padding. A small one has its size in the upper half of its kind."""
    parts = []
    while content:
        kind, size = struct.unpack_from("<II", content)
        size = 8 if kind >> 16 else 8 + size + -size % 8
        parts.append(content[:size])
        content = content[size:]
    return parts


def _tagged(kind: int, parts: Sequence[Any]) -> bytes:
    size = sum(map(len, parts))
    return b"".join([struct.pack("<II", kind, size), *parts, bytes(-size % 8)])


def read_matlab(task: Task) -> Table:
    file = MatFile.open(task.path)
    variables = [each for each in file.elements if each.name != "__function_workspace__"]
    chosen = choose(variables, task.options().variable, task.name)

    def load(variable: Variable) -> Any:
        task.limits.check("unpacked_bytes", file.elements[variable].size)
        return file.load(variable)

    def save(cube: Any, target: Path) -> None:
        file.rewrite(target, {chosen.name: cube})

    if len(chosen.shape) == 3:
        table = cube_table(chosen.shape, task, lambda: load(chosen), save)
    else:
        table = _matrix_table(file, chosen, task)
    return with_wavelengths(replace(table, variable=chosen.name), variables, load)


def _matrix_table(file: MatFile, chosen: Variable, task: Task) -> Table:
    element, shape = file.elements[chosen], matrix_shape(chosen.shape, task)
    dtype = class_dtype("single" if element.single else chosen.kind, element.is_complex)
    if element.compressed or element.sparse:
        dense = prod(shape) * dtype.itemsize
        task.limits.check("unpacked_bytes", max(dense, element.size), "Send less, or use -v6.")

    @cache
    def load() -> Any:
        matrix = file.load(chosen)
        if matrix.shape != shape:
            raise ValueError("a variable is not of the shape that it claims")
        return matrix

    def tiles() -> Iterator[Tile]:
        with damage_refused(".mat"), np.errstate(invalid="ignore"):
            if element.sparse:
                yield from sparse_tiles(load(), dtype)
            else:
                for rows, columns in tile_bounds(shape[::-1]):
                    yield rows, columns, load().T[rows, columns].astype(dtype, copy=False)

    def write(new: Replacement, target: Path) -> Sequence[str]:
        file.rewrite(target, {chosen.name: new.grid.load()})
        return ()

    return Table(Grid(shape[::-1], dtype, tiles, column_major=True), write)


def _describe(element: _Element, file: IO[bytes], header: bytes) -> Variable:
    if element.opaque:  # SciPy cannot list these. The name follows the flags.
        content = element.extract(file, b"", _DESCRIPTION_BYTES).getvalue()
        kind, length = struct.unpack(_byte_order(header) + "II", content[24:32])
        name = content[28 : 28 + (kind >> 16)] if kind >> 16 else content[32 : 32 + length]
        return Variable(name.decode("latin1"), (), "table or object", numeric=False)
    # A sparse v4 matrix has its shape at the end.
    most = element.size if element.sparse and not header else _DESCRIPTION_BYTES
    [(name, shape, kind)] = whosmat(element.extract(file, header, most))
    return Variable(name, tuple(map(int, shape)), kind, kind in CLASSES)


def _byte_order(header: bytes) -> str:
    return "<" if header[126:128] == b"IM" else ">"


def _v5_elements(file: IO[bytes], header: bytes, end: int) -> Iterator[_Element]:
    order, offset = _byte_order(header), len(header)
    while offset < end:
        file.seek(offset)
        start = file.read(_DESCRIPTION_BYTES)
        kind, stored = struct.unpack_from(order + "II", start)
        if offset + 8 + stored > end:
            raise ValueError("it ends inside a variable")
        compressed = kind == _COMPRESSED
        content = zlib.decompressobj().decompress(start[8:], 24) if compressed else start
        _, size, _, _, flags = struct.unpack_from(order + "5I", content)
        yield _Element(
            offset + 8 * compressed,
            stored,
            size + 8,
            compressed,
            is_complex=bool(flags & _COMPLEX_FLAG),
            sparse=flags & 0xFF == _SPARSE_CLASS,
            opaque=flags & 0xFF == _OPAQUE_CLASS,
        )
        offset += 8 + stored


def _v4_elements(file: IO[bytes], start: bytes, end: int) -> Iterator[_Element]:
    order, offset = ">" if start[2] else "<", 0
    while offset < end:
        file.seek(offset)
        code, rows, columns, imaginary, name_length = struct.unpack(order + "5I", file.read(20))
        precision, sparse = code // 10 % 10, code % 10 == 2
        parts = 2 if imaginary and not sparse else 1
        size = 20 + name_length + parts * rows * columns * _V4_SIZES[precision]
        if offset + size > end:
            raise ValueError("it ends inside a variable")
        is_complex = columns == 4 if sparse else bool(imaginary)
        yield _Element(offset, size, size, False, is_complex, sparse, single=precision == 1)
        offset += size
