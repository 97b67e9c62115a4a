"""Files that users send and minvol does not read, each with what to do instead."""

import re

from minvol import InputError
from minvol_formats.messages import SAVE_AGAIN

_AS_NPY = "Load it, and save the matrix as .npy, .mat or CSV."
_AS_EDF = "Save the recording as EDF or FIF."
_AS_WAV = "Convert it to WAV or FLAC."
_OCTAVE = "In Octave, save it with: save -v7 X.mat X"
_UNSUPPORTED = (
    (
        rb"# Created by Octave|# name: \w+\s+# type: [\w ]*matrix",
        "Octave's own text format",
        _OCTAVE,
    ),
    (rb"Octave-1-[LB]", "Octave's own binary format", _OCTAVE),
    (rb"MATLAB \d\.\d MAT-file", "a .mat file that is damaged or cut short", SAVE_AGAIN),
    (rb"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", "Save it as .xlsx or CSV."),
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
    (rb"ID3[\x02-\x04]|.{4}ftyp", "MP3, MP4 or AAC", _AS_WAV),
    (rb"FORM.{4}AIF|caff\0|riff\x2e\x91|\.snd\0", "AIFF, CAF, Wave64 or AU", _AS_WAV),
    (
        rb"(\xef\xbb\xbf)?Brain ?Vision ",
        "one file of a BrainVision recording",
        "Give the .vhdr file to the minvol command, or save the recording as EDF or FIF.",
    ),
    (rb"XDF:", "XDF, from Lab Streaming Layer", f"Open it with pyxdf or MNELAB. {_AS_EDF}"),
    (
        rb"(#[^\n]*\n)*[\w/-]+ \d+[^\n]*\n(#[^\n]*\n)*[\w-]+\.(dat|mat) \d+[ x:+\r\n]",
        "the header of a WFDB record",
        "Convert the record with mit2edf, or with wfdb_to_edf in Python's wfdb.",
    ),
    (
        rb"Version [34]\.\d\0",
        "a Neuroscan file",
        "Give it to the minvol command, or save it as EDF.",
    ),
    (rb"%PDF-|\x89PNG|\xff\xd8\xff", "a PDF or an image", "Send the numbers themselves."),
    (rb"(?i)\s*<(\?xml|!doctype|html|table)", "HTML or XML", "Save the table as CSV."),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file with git lfs pull."),
    (
        rb"[^\0]*+\0",
        "binary data with no known header, such as a .fdt, a .eeg or WFDB's .dat",
        "Give its .set or .vhdr to the minvol command, or save the matrix as .npy, .mat or CSV.",
    ),
)


def refuse_unsupported(start: bytes) -> None:
    """`start` is the first bytes of a file that no format but text accepts."""
    if not start:
        raise InputError("The file is empty. Send a matrix, a table or a recording.")
    for signature, name, fix in _UNSUPPORTED:
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"This is {name}, which minvol does not read. {fix}")
