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
