"""Files that NumPy, MATLAB, Octave, pandas, R and Julia really wrote, where they are at hand."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

from minvol import InputError
from minvol_formats import load

FOLDER = Path(__file__).resolve().parents[2].parent / "shared" / "formats"
FILES = sorted(path for path in FOLDER.rglob("*.*") if path.suffix != ".md")
pytestmark = [
    pytest.mark.skipif(not FILES, reason="the files of other programs are not beside the checkout"),
    pytest.mark.filterwarnings("ignore:Reading `.npy`"),
]

REAL_LESS_NAN = np.array([[1.23456789012, 1.5e-13], [4, 6]])
COMPLEX = np.array([[1.23456789012 + 2j, 3 - 4j, 5], [-1j, 0, 1.5e-13 - 2.5e-13j]])
# What these writers lose before minvol sees the file.
LOSSY = {
    "julia_complex32.csv": COMPLEX.astype(np.complex64),
    "octave_ascii_complex.txt": [[1.23456789, 3, 5], [0, 0, 1.5e-13]],
    "octave_ascii_real.txt": [[1.23456789, 1.5e-13], [4, 6]],
    "octave_complex_imag_lost.json": COMPLEX.real,
    "pandas_complex.json": [[1.2345678901 + 2j, 3 - 4j, 5], [-1j, 0, 0]],
    "pandas_real.json": [[1.2345678901, 0], [4, 6]],
    "r_complex.json": [[1.235 + 2j, 3 - 4j, 5], COMPLEX[1]],
    "r_real.json": [[1.2346, 1.5e-13], [4, 6]],
}


def named(folder, *suffixes):
    paths = [path for path in FILES if path.parent == folder and path.suffix in suffixes]
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


@named(FOLDER / "text", ".csv", ".txt", ".json", ".mat")
def test_text(path):
    if path.suffix == ".mat":
        with pytest.raises(InputError, match=r"Octave's own text.*-v7"):
            load(path)
    elif "real" in path.name:
        with pytest.raises(InputError, match=r"1 missing value.*row 1, column 1.*missing=drop"):
            load(path)
        assert_array_equal(load(path, missing="drop"), LOSSY.get(path.name, REAL_LESS_NAN))
    else:
        assert_array_equal(load(path), LOSSY.get(path.name, COMPLEX))


def true_variables(path):
    """By another route than the reader's: each v7.3 file has a v7 twin or known content."""
    if path.suffix != ".mat":
        content = np.load(path)
        return dict(content) if path.suffix == ".npz" else {None: content}
    if path.name == "scipy_testhdf5_7.4_GLNX86.mat":
        return {"testdouble": np.arange(9)[None] * np.pi / 4}
    if path.name == "matjl_v73_partial.mat":
        import h5py

        with h5py.File(path) as file:
            return {name: file[name][()].T for name in file}
    found = loadmat(path.with_name(path.name.replace("v73", "v7")))
    return {
        name: value.toarray() if hasattr(value, "toarray") else value
        for name, value in found.items()
        if not name.startswith("__")
    }


@named(FOLDER, ".npy", ".npz", ".mat")
def test_binary(path):
    variables = true_variables(path)
    for name, truth in variables.items():
        if truth.dtype.kind not in "biufc":
            cause = "not a numeric matrix"
        elif truth.ndim != 2 or not truth.size:
            cause = "must be a 2-D matrix" if truth.size else "is empty"
            cause = "Which axis has the channels" if truth.ndim == 3 else cause
        else:
            matrix = load(path, variable=name)
            assert matrix.shape == truth.shape
            assert_allclose(matrix, truth, rtol=1e-15)
            if "_testmatrix_" in path.name:
                assert matrix.dtype == np.float64  # though the file stores bytes
            continue
        with pytest.raises(InputError, match=cause):
            load(path, variable=name)

    matrices = [name for name, v in variables.items() if v.dtype.kind in "biufc" and v.ndim == 2]
    if len(matrices) > 1:
        with pytest.raises(InputError, match="variable=") as refusal:
            load(path)
        assert all(name in str(refusal.value) for name in matrices)
    elif matrices:
        assert_array_equal(load(path), load(path, variable=matrices[0]))


def test_no_file_is_left_out():
    known = {".npy", ".npz", ".mat"}, {".csv", ".txt", ".json", ".mat"}
    assert all(path.suffix in known[path.parent != FOLDER] for path in FILES)
