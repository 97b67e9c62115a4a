"""Seeded properties: every format gives back the very numbers that were put in."""

import io
import json
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.io import loadmat

from minvol.arrays import to_json
from minvol_formats import array_chunks, grid, result_chunks
from tests.formats.writers import mat, mat73_matrix, npy, saved

seeded = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
SHAPES = arrays.array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=7)
FINITE = {"allow_nan": False, "allow_infinity": False}
DOUBLES = arrays.arrays(st.sampled_from([np.float64, np.complex128]), SHAPES, elements=FINITE)
NUMERIC_TYPES = st.one_of(
    arrays.boolean_dtypes(),
    arrays.integer_dtypes(),
    arrays.unsigned_integer_dtypes(),
    arrays.floating_dtypes(),
    arrays.complex_number_dtypes(),
)
WRITERS = {
    "npy": npy,
    "npy by columns": lambda X: npy(np.asfortranarray(X)),
    "npy of long doubles": lambda X: npy(X.astype(np.promote_types(X.dtype, np.longdouble))),
    "npz": lambda X: saved(np.savez, X=X),
    "npz compressed": lambda X: saved(np.savez_compressed, X),
    "mat v4": lambda X: mat({"X": X}, format="4"),
    "mat v4 sparse": lambda X: mat({"X": sparse.csc_array(X)}, format="4"),
    "mat v5": lambda X: mat({"X": X}),
    "mat v7": lambda X: mat({"X": X}, do_compression=True),
    "mat v7 sparse": lambda X: mat({"X": sparse.csc_array(X)}, do_compression=True),
    "mat v7.3": mat73_matrix,
    "mat v7.3 compressed": lambda X: mat73_matrix(X, compression="gzip", shuffle=True),
    "savetxt": lambda X: saved(np.savetxt, X),
    "pandas": lambda X: pd.DataFrame(X).to_csv(),
    "json": lambda X: json.dumps({"X": to_json(X)}),
    **{
        f"our {form}": lambda X, form=form: b"".join(array_chunks(X, form))
        for form in ("npy", "csv", "json")
    },
    **{
        f"our {form}": lambda X, form=form: b"".join(result_chunks(form, {"X": X}, {}))
        for form in ("npz", "mat")
    },
}


@pytest.fixture(autouse=True)
def small_tiles():
    """So that small matrices cross the edges of tiles and bands, as large ones do."""
    with patch.object(grid, "TILE_ENTRIES", 5), patch.object(grid, "BAND_BYTES", 100):
        yield


@pytest.mark.parametrize("writer", WRITERS)
@seeded
@given(X=DOUBLES)
def test_every_format_gives_the_same_numbers(parse, writer, X):
    assert_array_equal(parse(WRITERS[writer](X), exclude="none").matrix(), X, strict=X.imag.any())


@seeded
@given(X=arrays.arrays(NUMERIC_TYPES, SHAPES, elements=FINITE), order=st.sampled_from("CF"))
def test_npy_of_any_type_keeps_its_precision(parse, X, order):
    matrix = parse(npy(np.array(X, order=order))).matrix()
    assert_array_equal(matrix, X.astype(X.dtype.newbyteorder("=")), strict=True)


@settings(seeded, max_examples=100)
@given(shape=SHAPES, order=st.sampled_from("CF"), by_rows=st.booleans(), seed=st.integers(0, 999))
def test_selection_agrees_with_plain_indexing(parse, shape, order, by_rows, seed):
    random = np.random.default_rng(seed)
    X = random.standard_normal(shape)
    X[:, 1:][random.random((shape[0], shape[1] - 1)) < 0.15] = np.nan
    exclude = [i for i in range(1, len(X)) if random.random() < 0.3]
    kept = np.delete(X, exclude, axis=0)
    truth = kept[:, ~np.isnan(kept).any(axis=0)]

    content = npy(np.array(X.T if by_rows else X, order=order))
    layout = "rows" if by_rows else "columns"
    reading = parse(content, layout=layout, exclude=exclude, missing="drop")
    assert_array_equal(reading.matrix(), truth)
    assert_array_equal(np.load(io.BytesIO(b"".join(reading.chunks()))), truth)
    assert reading.is_verbatim == (not by_rows and truth.shape == X.shape)


@seeded
@given(X=DOUBLES, order=st.sampled_from("CF"))
def test_other_programs_read_what_is_written(X, order):
    X = np.array(X, order=order)

    def written(chunks):
        return io.BytesIO(b"".join(chunks))

    as_csv = np.loadtxt(written(array_chunks(X, "csv")), X.dtype, delimiter=",")
    assert_array_equal(as_csv, X)
    assert json.load(written(array_chunks(X, "json"))) == to_json(X)
    assert json.load(written(array_chunks(X[0], "json"))) == to_json(X[0])
    assert_array_equal(np.load(written(array_chunks(X[0], "npy"))), X[0], strict=True)
    assert_array_equal(np.load(written(result_chunks("npz", {"A": X}, {})))["A"], X)
    assert_array_equal(loadmat(written(result_chunks("mat", {"A": X}, {})))["A"], X)
