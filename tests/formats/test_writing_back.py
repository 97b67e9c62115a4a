"""A fit applied to a file gives the file back, with nothing changed but the fit's channels."""

import json
import tracemalloc
import zipfile
from dataclasses import replace
from functools import reduce

import edfio
import h5py
import mne
import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat, wavfile

from minvol import InputError, Model
from minvol_formats import FileOptions, apply, grid, read, write_back
from minvol_formats.blockwise import Operation
from tests.formats.writers import edf_plus, mat, mat73_matrix, npy, saved

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3, 30)).round(4)
A = RANDOM.standard_normal((3, 3))
MODEL = Model(A=A, W=np.linalg.inv(A), b=np.arange(3.0), channel_names=("x", "y", "z"))
CLEANED = X - np.outer(A[:, 1], np.linalg.solve(A, X - np.arange(3.0)[:, None])[1])
FRAME = pd.DataFrame(X.T, columns=["x", "y", "z"])


@pytest.fixture
def run(tmp_path):
    def run(content, operation="remove", **arguments):
        path, target = tmp_path / "upload", tmp_path / "answer"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        extra = {"components": "1"} if operation == "remove" else {}
        applied = apply(MODEL, operation, path, extra | arguments, target)
        return target.replace(target.with_suffix(applied.suffix))

    return run


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            '\ufeffRun 7\r\n"t";"a\r\nb";"µ";c\r\n0,10;1,5;2,0;"3"\r\n# gap\r\n0,20;;1;7\r\n'
            "0,25;-4;5,50;6\r\nEnd\r\n",
            '\ufeffRun 7\r\n"t";"a\r\nb";"µ";c\r\n0,10;-1,5;2,0;-3,0\r\n# gap\r\n0,20;;1;7\r\n'
            "0,25;4,0;5,50;-6,0\r\nEnd\r\n",
        ),
        (
            "  t   a  µ   c\n 0.1  1.5  2   3 # ok\n 0.2  -4  5.50  6\n",
            "  t   a  µ   c\n 0.1  -1.5  2   -3.0 # ok\n 0.2  4.0  5.50  -6.0\n",
        ),
        (
            ',n,t,a,µ,c\n,"x, y",1,"1,5",2,3\n,z,2,"2,25",5,1\n',
            ',n,t,a,µ,c\n,"x, y",1,"-1,5",2,"-3,0"\n,z,2,"-2,25",5,"-1,0"\n',
        ),
    ],
)
def test_a_text_changes_only_in_its_cells(rewrite, before, after):
    path, _ = rewrite(before, lambda X: -X, layout="rows", exclude="t,µ", missing="drop")
    assert path.read_bytes().decode() == after


def test_a_text_keeps_bytes_that_are_not_utf8(rewrite):
    path, _ = rewrite("µ,1.5,2,4\nb,3,1,1\n".encode("cp1252"), lambda X: 2 * X)
    assert path.read_bytes() == "µ,3.0,4.0,8.0\nb,6.0,2.0,2.0\n".encode("cp1252")


def test_channels_are_matched_by_name_and_the_others_stay(run):
    frame = FRAME[["z", "x", "y"]].assign(time=np.arange(30) / 4, ECG=X[0] ** 2, remark="ok")
    found = pd.read_csv(run(frame.to_csv(index=False), format="csv"))
    assert_allclose(found[["x", "y", "z"]].T, CLEANED)
    pd.testing.assert_frame_equal(found.iloc[:, 3:], frame.iloc[:, 3:])
    assert_allclose(np.load(run(frame.to_csv(index=False)))[:, :3].T, CLEANED[[2, 0, 1]])
    sources = np.load(run(frame.to_csv(index=False), "transform"))
    assert_allclose(A @ sources.T + MODEL.b[:, None], X, atol=1e-12)


def test_the_notes_call_only_what_the_answer_lacks_left_out(tmp_path):
    frame = FRAME.assign(ECG=X[0] ** 2, remark="ok")
    frame.loc[3, "x"] = np.nan
    (path := tmp_path / "upload").write_text(frame.to_csv(index=False) + "End of run\n")

    def notes(format):
        arguments = {"components": "1", "missing": "drop", "format": format, "rate": 100}
        return " ".join(apply(MODEL, "remove", path, arguments, tmp_path / "answer").notes)

    assert notes("original") == (
        "Kept 2 other channels unchanged: 'ECG', 'remark'. "
        "Kept 1 sample with missing values unchanged."
    )
    assert all(words in notes("npy") for words in ("Skipped line 32", "unchanged: 'ECG'."))
    assert all(words in notes("wav") for words in ("Left out channel 3", "Dropped 1 sample"))


def test_other_channels_are_refused(run):
    renamed = FRAME.add_prefix("c").to_csv(index=False)
    with pytest.raises(InputError, match="match=position"):
        run(renamed)
    assert_allclose(np.load(run(renamed, match="position")).T, CLEANED)
    with pytest.raises(InputError, match=r"fit has 3 channels.*layout=rows"):
        run(npy(X.T))


@pytest.mark.parametrize("orient", ["columns", "records", "split", "table"])
def test_a_json_data_frame_stays_one(run, orient):
    frame = FRAME.assign(time=np.arange(30) / 4 + 0.1, remark="ok")
    found = pd.read_json(run(frame.to_json(orient=orient), format="json"), orient=orient)
    pd.testing.assert_frame_equal(found, frame.assign(**dict(zip("xyz", CLEANED, strict=True))))


def test_a_json_request_is_answered_with_the_matrix_alone(run):
    found = run(json.dumps({"X": X.tolist(), "format": "json"})).read_text()
    assert_allclose(json.loads(found), CLEANED)


def test_a_workbook_keeps_its_other_cells_and_sheets(run):
    book = openpyxl.Workbook()
    book.create_sheet("notes")["A1"] = "=1+1"
    for row in [
        ["Run 7"],
        [None, "time", "x", "y", "z"],
        *([None, i, *x] for i, x in enumerate(X.T)),
    ]:
        book.active.append(row)
    book.active["C3"].font = openpyxl.styles.Font(bold=True)
    book.active["D4"] = str(X[1, 1])
    found = openpyxl.load_workbook(run(saved(book.save)))
    cells = np.array(list(found.active.values)[2:])[:, 1:].astype(float)
    assert_allclose(cells.T, [range(30), *CLEANED])
    assert (found.active["A1"].value, found["notes"]["A1"].value) == ("Run 7", "=1+1")
    assert found.active["C3"].font.bold


@pytest.mark.parametrize("form", [{}, {"do_compression": True}, {"format": "4"}])
def test_a_mat_keeps_its_other_variables(run, form):
    found = loadmat(run(mat({"a": [[1.0]], "X": X, "unit": "uV"}, **form), format="original"))
    assert_allclose(found["X"], CLEANED)
    assert (found["a"].item(), found["unit"].item()) == (1, "uV")


def test_npz_and_hdf5(run):
    path = run(saved(np.savez_compressed, X=X.T, rate=250), format="original", layout="rows")
    assert_allclose(np.load(path)["X"].T, CLEANED)
    assert np.load(path)["rate"] == 250
    assert zipfile.ZipFile(path).getinfo("X.npy").compress_type == zipfile.ZIP_DEFLATED
    with h5py.File(run(mat73_matrix(X), format="mat")) as file:
        assert_allclose(file["X"][()].T, CLEANED)


def test_a_matrix_as_edf_or_wav(run):
    with pytest.raises(InputError, match="Give rate"):
        run(npy(X), format="edf")
    signals = edfio.read_edf(run(FRAME.to_csv(), format="edf", rate=10)).signals
    assert [(signal.label, signal.sampling_frequency) for signal in signals[:1]] == [("x", 10)]
    assert_allclose([signal.data for signal in signals], CLEANED, atol=1e-3)
    assert_allclose(wavfile.read(run(npy(X), format="wav", rate=8000))[1].T, CLEANED, rtol=1e-6)
    with pytest.raises(InputError, match="only if it came as that"):
        run(npy(X), format="fif")


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_npy_is_mapped_and_cleaned_in_blocks(tmp_path, order, monkeypatch):
    monkeypatch.setattr("minvol.model._PIECE_ENTRIES", 1 << 17)  # to a small file's scale
    path, target = tmp_path / "X.npy", tmp_path / "clean.npy"
    np.save(path, np.array(np.tile(X, 200_000), np.float32, order=order))
    tracemalloc.start()
    try:
        matrix = read(path, FileOptions).matrix()
        apply(replace(MODEL, b=X.mean(axis=1)), "remove", path, {"components": [1]}, target)
        assert tracemalloc.get_traced_memory()[1] < 0.6 * matrix.nbytes
    finally:
        tracemalloc.stop()
    cleaned = np.load(target, mmap_mode="r")
    assert (cleaned.dtype, cleaned.shape) == (np.float32, matrix.shape)
    source = np.linalg.solve(A, X - X.mean(axis=1, keepdims=True))[1]
    assert_allclose(cleaned[:, -30:], X - np.outer(A[:, 1], source), atol=1e-5)
    assert_array_equal(cleaned[:, :30], cleaned[:, 3_000_000:][:, :30])


def test_answers_may_come_in_runs_of_other_lengths(parse, tmp_path, monkeypatch):
    def summed(blocks):
        return np.array_split(np.hstack(list(blocks)).cumsum(axis=1), 13, axis=1)

    monkeypatch.setattr(grid, "TILE_ENTRIES", 21)
    long = np.tile(X, 11)
    long[2, [5, *range(100, 120), *range(320, 330)]] = np.nan
    reading = parse(npy(long), exclude="1", missing="drop")
    write_back(reading, Operation(summed), tmp_path / "answer.npy")
    long[np.ix_([0, 2], ~np.isnan(long[2]))] = reading.matrix().cumsum(axis=1)
    assert_array_equal(np.load(tmp_path / "answer.npy"), long)


def test_a_cell_whose_value_stays_keeps_its_spelling(rewrite):
    text = "a,b\n1.50,2e0\n-0.250,+3\n007,4.10\n"
    path, _ = rewrite(text, lambda X: X + (X == 3))
    assert path.read_text() == text.replace("+3", "4.0")


def test_a_workbooks_formulas_are_whole_and_have_no_old_results(run, tmp_path):
    book = openpyxl.Workbook()
    for row in [["x", "y", "z", "other", "twice"], *([*x, 0.5, 7] for x in X.T)]:
        book.active.append(row)
    book.save(tmp_path / "plain.xlsx")
    # As Excel saves a formula that was filled down: one text for the cells, each with its result.
    changes = {
        b'<c r="A2" t="n">': b'<c r="A2"><f t="shared" ref="A2:E2" si="0">2*A3</f>',
        b'<c r="E2" t="n">': b'<c r="E2"><f t="shared" si="0"/>',
        b"<v>0.5</v>": b"<v>0.30000000000000004</v>",
        b"openxmlformats-officedocument.spreadsheetml.sheet.": b"ms-excel.sheet.macroEnabled.",
    }
    with (
        zipfile.ZipFile(tmp_path / "plain.xlsx") as old,
        zipfile.ZipFile(tmp_path / "b", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name, reduce(lambda xml, pair: xml.replace(*pair), changes.items(), old.read(name))
            )
        new.writestr("xl/vbaProject.bin", b"macros")
    path = run((tmp_path / "b").read_bytes())
    assert (path.suffix, zipfile.ZipFile(path).read("xl/vbaProject.bin")) == (".xlsm", b"macros")
    found, results = (openpyxl.load_workbook(path, data_only=only) for only in (False, True))
    assert [cell.value for cell in found.active[2]][3:] == [0.1 + 0.2, "=2*E3"]
    assert results.active["E2"].value is None
    assert_allclose(np.array(list(results.active.values)[1:])[:, :3].astype(float).T, CLEANED)
    assert found.properties.description == "minvol: removed components 1"


@pytest.mark.filterwarnings("ignore:This filename")
def test_a_recording_says_what_was_removed(run, tmp_path):
    content = edf_plus(np.vstack([X, X[:1]]), ["x", "y", "z", "ECG"], [0])
    said = [signal.prefiltering for signal in edfio.read_edf(run(content)).signals]
    assert said == ["HP:0.1Hz minvol: removed components 1"] * 3 + ["HP:0.1Hz"]
    assert mne.io.read_raw(run(content)).info["highpass"] == 0.1
    raw = mne.io.RawArray(X, mne.create_info(["x", "y", "z"], 10, "eeg"))
    info = mne.io.read_info(run(raw.save(tmp_path / "a_raw.fif")[0].read_bytes()))
    assert info["description"] == "minvol: removed components 1"
