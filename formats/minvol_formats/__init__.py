"""Matrices, tables and recordings as labs save them: read and written for API and command alike."""

from minvol_formats.applying import OPERATIONS, Applied, apply
from minvol_formats.filetypes.numpy import npy_grid
from minvol_formats.filetypes.packed import packed_chunks
from minvol_formats.first_chunk import check_start
from minvol_formats.grid import Grid
from minvol_formats.joining import Part, for_joined, join, joined_name, read_parts, write_joined
from minvol_formats.limits import LimitError, Limits
from minvol_formats.messages import listing, quote
from minvol_formats.options import FactorizeOptions, FileOptions, as_list
from minvol_formats.reading import Reading, load, read, read_whole, settled
from minvol_formats.recording import Recording, Source
from minvol_formats.registry import START_BYTES, recognise, suffixes
from minvol_formats.results import (
    ResultFormat,
    load_model,
    load_result,
    read_result,
    result_chunks,
    versions,
)
from minvol_formats.rewriting import (
    SignalFormat,
    Written,
    format_for,
    write_back,
    write_signals,
    write_sound,
)
from minvol_formats.selection import check_shape
from minvol_formats.table import Channels
from minvol_formats.writing import (
    MEDIA_TYPES,
    ArrayFormat,
    array_chunks,
    as_text,
    npy_chunks,
    write_npy,
)

__all__ = [
    "MEDIA_TYPES",
    "OPERATIONS",
    "START_BYTES",
    "Applied",
    "ArrayFormat",
    "Channels",
    "FactorizeOptions",
    "FileOptions",
    "Grid",
    "LimitError",
    "Limits",
    "Part",
    "Reading",
    "Recording",
    "ResultFormat",
    "SignalFormat",
    "Source",
    "Written",
    "apply",
    "array_chunks",
    "as_list",
    "as_text",
    "check_shape",
    "check_start",
    "for_joined",
    "format_for",
    "join",
    "joined_name",
    "listing",
    "load",
    "load_model",
    "load_result",
    "npy_chunks",
    "npy_grid",
    "packed_chunks",
    "quote",
    "read",
    "read_parts",
    "read_result",
    "read_whole",
    "recognise",
    "result_chunks",
    "settled",
    "suffixes",
    "versions",
    "write_back",
    "write_joined",
    "write_npy",
    "write_signals",
    "write_sound",
]
