"""Matrices as labs save them: one set of readers and writers for the API and the command."""

from minvol_formats.limits import LimitError, Limits
from minvol_formats.options import FactorizeOptions, FileOptions
from minvol_formats.reading import Reading, Source, load, read
from minvol_formats.results import ResultFormat, load_result, read_result, result_chunks, versions
from minvol_formats.writing import MEDIA_TYPES, ArrayFormat, array_chunks, as_text

__all__ = [
    "MEDIA_TYPES",
    "ArrayFormat",
    "FactorizeOptions",
    "FileOptions",
    "LimitError",
    "Limits",
    "Reading",
    "ResultFormat",
    "Source",
    "array_chunks",
    "as_text",
    "load",
    "load_result",
    "read",
    "read_result",
    "result_chunks",
    "versions",
]
