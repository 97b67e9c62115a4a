"""MATLAB's .mat files of every version, and EEGLAB's .set, which is one."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from minvol_formats.format import Format
from minvol_formats.table import Task

_TYPE = "application/x-matlab-data"
_V4_LITTLE = rb"[\0-\x34]\0{3}.{8}[\0\x01]\0{3}[^\0]\0{3}"
_V4_BIG = rb"\0\0[\x03\x04].{9}\0{3}[\0\x01]\0{3}[^\0]"
_V5 = rb"[^\0]{4}.{120}(\0\x01IM|\x01\0MI)"
_HDF5 = rb"MATLAB.{506}\x89HDF"


def _lazily(name: str) -> Callable[[Task], Any]:
    """SciPy and HDF5 are slow to load."""
    return lambda task: resolve_name(f"{__name__}.{name}")(task)


FORMATS = [
    Format("mat v7.3", [".mat"], _TYPE, _HDF5, _lazily("hdf5:read_matlab_hdf5")),
    Format("mat", [".mat"], _TYPE, _V5, _lazily("v5:read_matlab")),
    Format("mat v4", [".mat"], _TYPE, _V4_LITTLE + b"|" + _V4_BIG, _lazily("v5:read_matlab")),
    Format(
        "set", [".set"], _TYPE, _V5, _lazily("eeglab:read_set"), claims=_lazily("eeglab:is_set")
    ),
    Format(
        "set v7.3",
        [".set"],
        _TYPE,
        _HDF5,
        _lazily("eeglab:read_hdf5_set"),
        claims=_lazily("eeglab:is_hdf5_set"),
    ),
]
