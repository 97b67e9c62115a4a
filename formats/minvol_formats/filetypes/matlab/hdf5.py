"""MATLAB's v7.3 files, which are HDF5. Nothing that points outside the file is followed."""

import shutil
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from math import prod
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy.sparse import csc_array

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.cubes import cube_table
from minvol_formats.filetypes.matlab.v5 import CLASSES, MOST_VARIABLES, class_dtype, sparse_tiles
from minvol_formats.grid import Grid, Tile, tile_bounds
from minvol_formats.messages import damage_refused
from minvol_formats.table import Replacement, Table, Task, matrix_shape
from minvol_formats.variables import Variable, choose

_KIND = "v7.3 .mat"
_BUILT_IN_FILTERS = {h5py.h5z.FILTER_DEFLATE, h5py.h5z.FILTER_SHUFFLE, h5py.h5z.FILTER_FLETCHER32}
_CHUNK_CACHE = 64 * 2**20
_NODE_BYTES = 1000  # that each value of a struct costs, however small


def read_matlab_hdf5(task: Task) -> Table:
    with damage_refused(_KIND), h5py.File(task.path, "r", locking=False) as file:
        names = [name for name in islice(file, MOST_VARIABLES) if not name.startswith("#")]
        chosen = choose(
            [_describe(file, name) for name in names], task.options().variable, task.name
        )
        is_cube, node = len(chosen.shape) == 3, file[chosen.name]
        shape = (0, 0) if is_cube else matrix_shape(chosen.shape, task)
        sparse = isinstance(node, h5py.Group)
        parts = [_member(node, part) for part in ("jc", "ir", "data") if sparse and part in node]
        for dataset in parts or [node]:
            _check_storage(dataset, task)
            if h5py.check_ref_dtype(dataset.dtype):
                raise ValueError("a matrix does not hold numbers")
        dtype = class_dtype(chosen.kind, (parts or [node])[-1].dtype.names is not None)
        if sparse:
            task.limits.check("unpacked_bytes", prod(shape) * dtype.itemsize)
        if is_cube:
            table = cube_table(chosen.shape, task, lambda: _numbers(node[()], dtype).T)
            return replace(table, variable=chosen.name)

    def tiles() -> Iterator[Tile]:
        with (
            damage_refused(_KIND),
            h5py.File(task.path, "r", locking=False, rdcc_nbytes=_CHUNK_CACHE) as file,
        ):
            node = file[chosen.name]
            if sparse:
                yield from sparse_tiles(_load_sparse(node, shape, dtype), dtype)
            else:
                for rows, columns in tile_bounds(shape[::-1]):
                    yield rows, columns, _numbers(node[rows, columns], dtype)

    grid = Grid(shape[::-1], dtype, tiles, column_major=True)
    return Table(grid, partial(_write, task.path, chosen.name), variable=chosen.name)


def _write(source: Path, name: str, new: Replacement, target: Path) -> Sequence[str]:
    shutil.copyfile(source, target)
    part = np.finfo(new.dtype).dtype
    stored = np.dtype([("real", part), ("imag", part)]) if new.dtype.kind == "c" else part
    transpose = new.grid.transposed()
    with h5py.File(target, "r+", locking=False) as file:
        del file[name]
        dataset = file.create_dataset(name, transpose.shape, stored)
        dataset.attrs["MATLAB_class"] = np.bytes_("single" if part.itemsize == 4 else "double")
        for rows, columns, values in transpose.tiles():
            dataset[rows, columns] = np.ascontiguousarray(values).view(stored)
    return ()


def has_fields(path: Path, struct: str, names: Collection[str]) -> bool:
    """In the struct of that name or, if there is none, as variables. An X goes before them."""
    with damage_refused(_KIND), h5py.File(path, "r", locking=False) as file:
        group = _struct(file, struct)
        return "X" not in set(file) and isinstance(group, h5py.Group) and {*names} <= set(group)


def read_fields(task: Task, struct: str, names: Collection[str]) -> tuple[dict[str, Any], set[str]]:
    """Those of `names` that are there, as SciPy's `simplify_cells` gives them, and all names."""
    spent = 0

    def value(node: Any, depth: int) -> Any:
        nonlocal spent
        if isinstance(node, h5py.Group):
            if depth:
                return None
            columns = {name: value(_member(node, name), 1) for name in node}
            lists = [each for each in columns.values() if isinstance(each, list)]
            if len(lists) < len(columns):
                return columns
            return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]
        if node.is_virtual or node.external:
            raise _outside()
        task.limits.check("unpacked_bytes", spent := spent + node.nbytes + _NODE_BYTES)
        if node.attrs.get("MATLAB_empty"):
            return np.zeros(0)
        _check_storage(node, task)
        if h5py.check_ref_dtype(node.dtype):
            return [value(file[each], 2) for each in node[()].ravel()] if depth < 2 else None
        values = node[()].T
        if node.attrs.get("MATLAB_class") == b"char":
            return values.astype("<u2").tobytes().decode("utf-16-le", "replace")
        return values.item() if values.size == 1 else values

    with damage_refused(_KIND), h5py.File(task.path, "r", locking=False) as file:
        present = set(group := _struct(file, struct))
        return {name: value(_member(group, name), 0) for name in present & {*names}}, present


def rewrite_fields(source: Path, struct: str, target: Path, changes: Mapping[str, Any]) -> None:
    """Copy the file, with these texts and real matrices in the struct."""
    shutil.copyfile(source, target)
    with h5py.File(target, "r+", locking=False) as file:
        group = _struct(file, struct)
        for name, value in changes.items():
            if name in group:
                del group[name]
            elif "MATLAB_fields" in group.attrs:
                continue  # MATLAB would not list it
            is_text = isinstance(value, str)
            values = np.frombuffer(value.encode("utf-16-le"), "<u2") if is_text else value
            values = np.atleast_2d(values).T
            kind = "char" if is_text else "single" if values.dtype == np.float32 else "double"
            group[name] = values if values.size else np.zeros(2, np.uint64)
            group[name].attrs["MATLAB_class"] = np.bytes_(kind)
            if not values.size:
                group[name].attrs["MATLAB_empty"] = np.uint8(1)
            elif is_text:
                group[name].attrs["MATLAB_int_decode"] = np.int32(2)


def _struct(file: Any, name: str) -> Any:
    return _member(file, name) if name in set(file) else file


def _outside() -> InputError:
    return InputError(
        "The .mat file links to data elsewhere, which is never followed. "
        "Save it again with the matrix itself inside."
    )


def _member(group: Any, name: str) -> Any:
    if not isinstance(group.get(name, getlink=True), h5py.HardLink):
        raise _outside()
    node = group[name]
    # Even asking a virtual dataset for its shape opens its sources.
    if isinstance(node, h5py.Dataset) and (node.is_virtual or node.external):
        raise _outside()
    return node


def _describe(file: Any, name: str) -> Variable:
    node = _member(file, name)
    stated = node.attrs.get("MATLAB_class", "double")
    kind = stated.decode("latin1") if isinstance(stated, bytes) else str(stated)
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(_member(node, "jc")) - 1
        return Variable(name, shape, kind, kind in CLASSES)
    if not isinstance(node, h5py.Dataset):
        return Variable(name, (), "struct", numeric=False)
    if node.attrs.get("MATLAB_empty"):
        return Variable(name, (0, 0), kind, kind in CLASSES)
    return Variable(name, node.shape[::-1], kind, kind in CLASSES)


def _check_storage(dataset: Any, task: Task) -> None:
    """Refuse what would unpack to more than the limit, or to more than it claims."""
    dtype = dataset.dtype
    parts = [dtype[part] for part in ("real", "imag")] if dtype.names else [dtype]
    if any(part.kind not in "biuf" for part in parts) and not h5py.check_ref_dtype(dtype):
        raise ValueError("a matrix does not hold numbers")
    if dataset.id.get_storage_size() > task.path.stat().st_size:
        raise ValueError("it ends inside a variable")
    if dataset.nbytes > dataset.id.get_storage_size():
        task.limits.check("unpacked_bytes", dataset.nbytes)
    if dataset.chunks is None:
        return
    chunk_bytes = prod(dataset.chunks) * dtype.itemsize
    task.limits.check("unpacked_bytes", chunk_bytes)
    properties = dataset.id.get_create_plist()
    filters = [properties.get_filter(i)[0] for i in range(properties.get_nfilters())]
    unusual = set(filters) - _BUILT_IN_FILTERS or len(set(filters)) < len(filters)
    if unusual or (chunk_bytes < 256 and dataset.nbytes > 50_000 * chunk_bytes):
        raise InputError("The .mat file is packed in an unusual way. Save it with -v7.")

    def check_chunk(chunk: Any) -> None:
        # HDF5 itself inflates a chunk for as long as its stream goes on.
        if not chunk.filter_mask >> filters.index(h5py.h5z.FILTER_DEFLATE) & 1:
            _, packed = dataset.id.read_direct_chunk(chunk.chunk_offset)
            if len(zlib.decompressobj().decompress(packed, chunk_bytes + 9)) > chunk_bytes + 8:
                raise ValueError("a chunk is larger than it claims")

    if h5py.h5z.FILTER_DEFLATE in filters:
        dataset.id.chunk_iter(check_chunk)


def _numbers(stored: Array, dtype: np.dtype[Any]) -> Array:
    if stored.dtype.names is None:
        return stored.astype(dtype, copy=False)
    values = np.empty(stored.shape, dtype)
    values.real, values.imag = stored["real"], stored["imag"]
    return values


def _load_sparse(group: Any, shape: tuple[int, int], dtype: np.dtype[Any]) -> Any:
    if "data" not in group:  # every entry is zero
        return csc_array(shape, dtype=dtype)
    rows, starts = (group[part][()].astype(np.int64) for part in ("ir", "jc"))
    return csc_array((_numbers(group["data"][()], dtype), rows, starts), shape=shape)
