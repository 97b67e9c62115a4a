"""Files as other programs write them, made without minvol's own writers."""

import io

import h5py
import numpy as np
from scipy.io import savemat


def saved(save, *arguments, **keywords):
    file = io.BytesIO()
    save(file, *arguments, **keywords)
    return file.getvalue()


def npy(array):
    return saved(np.save, array)


def mat(variables, **keywords):
    return saved(savemat, variables, **keywords)


def mat73(fill):
    """A v7.3 file whose content `fill(h5py_file)` provides."""
    file = io.BytesIO()
    with h5py.File(file, "w", userblock_size=512) as root:
        fill(root)
    return b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + file.getvalue()[128:]


def mat73_matrix(matrix, **storage):
    stored = matrix.T
    if np.iscomplexobj(matrix):
        stored = np.rec.fromarrays([stored.real, stored.imag], names="real,imag")

    def fill(root):
        root.create_dataset("X", data=stored, **storage).attrs["MATLAB_class"] = np.bytes_("double")

    return mat73(fill)


def edf_plus(samples, names, starts, annotations=None):
    """EDF+D in uV, with records of a second at these times, and the bytes of any annotations."""
    d, count, top = len(names), len(starts), round(float(np.abs(samples).max()) + 0.05, 1)
    top = int(top) + 1 if top > 100 else top
    length = samples.shape[1] // count
    fields = {
        "label": (16, [*names, "EDF Annotations"]),
        "transducer": (80, [""] * (d + 1)),
        "unit": (8, ["uV"] * d + [""]),
        "minimum": (8, [-top] * (d + 1)),
        "maximum": (8, [top] * (d + 1)),
        "bottom": (8, [-32767] * (d + 1)),
        "top": (8, [32767] * (d + 1)),
        "filters": (80, ["HP:0.1Hz"] * d + [""]),
        "samples": (8, [length] * d + [50]),
        "reserved": (32, [""] * (d + 1)),
    }
    header = f"{0:<8}{'X X X X':80}{'Startdate X X X X':80}01.01.8500.00.00{256 * (d + 2):<8}"
    header += f"{'EDF+D':44}{count:<8}{1:<8}{d + 1:<4}"
    header += "".join(f"{value:<{width}}" for width, values in fields.values() for value in values)
    records = np.split(np.rint(samples * 32767 / top).astype("<i2"), count, axis=1)
    texts = (b"+%r\x14\x14\0" % at + (annotations or {}).get(i, b"") for i, at in enumerate(starts))
    parts = (x.tobytes() + text.ljust(100, b"\0") for x, text in zip(records, texts, strict=True))
    return header.encode() + b"".join(parts)
