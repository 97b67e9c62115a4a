"""The table of formats. A file is known by its content, whatever its name or content type."""

import re
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from minvol import InputError
from minvol_formats.table import Table, Task


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes  # a pattern for the start of the file
    reader: str  # imported on first use: SciPy and HDF5 are slow to load
    is_text: bool = False

    def read(self, task: Task) -> Table:
        table: Table = resolve_name(f"minvol_formats.{self.reader}")(task)
        return table


_V4_LITTLE = rb"[\0-\x34]\0{3}.{8}[\0\x01]\0{3}[^\0]\0{3}"
_V4_BIG = rb"\0\0[\x03\x04].{9}\0{3}[\0\x01]\0{3}[^\0]"
_JSON = rb"(\xef\xbb\xbf)?\s*+((//|```)[^\r\n]*+\s*+)*+(\{|\[\s*+([^a-zA-Z\x80-\xff]|NaN|null|\Z))"

FORMATS = (
    Format("npy", rb"\x93NUMPY", "numpy_files:read_npy"),
    Format("npz", rb"PK(\x03\x04|\x05\x06)", "numpy_files:read_npz"),
    Format("mat v7.3", rb"MATLAB.{506}\x89HDF", "matlab_hdf5:read_matlab_hdf5"),
    Format("mat", rb"[^\0]{4}.{120}(\0\x01IM|\x01\0MI)", "matlab:read_matlab"),
    Format("mat v4", _V4_LITTLE + b"|" + _V4_BIG, "matlab:read_matlab"),
    Format("json", _JSON, "json_files:read_json", is_text=True),
)
DELIMITED = Format("text", b"", "text.delimited:read_delimited", is_text=True)

_AS_NPY = "Load it, and save the matrix as .npy, .mat or CSV."
_OCTAVE = "In Octave, save it with: save -v7 X.mat X"
_UNREAD = (
    (
        rb"# Created by Octave|# name: \w+\s+# type: [\w ]*matrix",
        "Octave's own text format",
        _OCTAVE,
    ),
    (rb"Octave-1-[LB]", "Octave's own binary format", _OCTAVE),
    (
        rb"MATLAB \d\.\d MAT-file",
        "a .mat file that is damaged or cut short",
        "Save and send it again (with curl, use --data-binary and not -d).",
    ),
    (rb"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", "Save the sheet as CSV."),
    (rb"\x89HDF|.{512}\x89HDF", "HDF5 that is not a v7.3 .mat file", _AS_NPY),
    (rb"\xff\xfe|\xfe\xff|([^\0]\0){8}", "UTF-16 or UTF-32 text", "Save it as UTF-8."),
    (
        rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|RD[XAB]\d\n|X\n\0\0",
        "a compressed file or R's .rds or .RData",
        "Unpack it or, in R, save the matrix with write.csv.",
    ),
    (rb"\x80[\x02-\x05]", "a Python pickle", "Save the matrix with numpy.save."),
    (rb"PAR1\x15|ARROW1\0", "Parquet or Feather", _AS_NPY),
    (rb"%%MatrixMarket", "Matrix Market text", _AS_NPY),
    (rb"RIFF.{4}WAVE|fLaC\0|OggS\0|ID3[\x02-\x04]", "an audio file", _AS_NPY),
    (rb"0 {7}.{160}\d\d\.\d\d\.\d\d|\xffBIOSEMI", "an EDF or BDF recording", _AS_NPY),
    (rb"%PDF-|\x89PNG|\xff\xd8\xff", "a PDF or an image", "Send the numbers themselves."),
    (rb"(?i)\s*<(\?xml|!doctype|html|table)", "HTML or XML", "Save the table as CSV."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with git lfs pull."),
    (rb"[^\0]*+\0", "binary data with no known header", _AS_NPY),
)


def recognise(path: Path) -> Format:
    with path.open("rb") as file:
        start = file.read(4096)
    if not start:
        raise InputError("The file is empty. Send a matrix as .npy, .npz, .mat, text or JSON.")
    is_binary = b"\0" in start
    for candidate in FORMATS:
        if re.match(candidate.signature, start, re.DOTALL) and not (
            candidate.is_text and is_binary
        ):
            return candidate
    for signature, name, fix in _UNREAD:
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"This is {name}, which minvol does not read. {fix}")
    return DELIMITED
