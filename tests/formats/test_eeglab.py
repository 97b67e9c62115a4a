"""EEGLAB's files, in each way that it saves them. MNE, SciPy or h5py opens what is written."""

import h5py
import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat

from minvol import InputError
from minvol_formats import (
    FactorizeOptions,
    Grid,
    Limits,
    Recording,
    load,
    packed_chunks,
    read,
    write_back,
)
from minvol_formats.blockwise import Operation
from tests.formats.writers import mat, mat73

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = np.random.default_rng(0).uniform(-100, 100, (4, 400)).astype(np.float32)
EPOCHS = DATA.reshape(4, 100, 4, order="F")
CHANNELS = [("Fp1", ""), ("Cz", "EEG"), ("Oz", "EEG"), ("left", "EOG")]
SIGNS = np.array([[-1], [-1], [-1], [1]])


def structs(names, rows):
    return np.array(rows, [(name, object) for name in names.split()])


def eeglab(data=DATA, trials=1, nested=False, **more):
    events = [("go", 1.0 + 100 * i, 0.0, 1.0 + i) for i in range(trials)]
    content = {"nbchan": 4.0, "trials": float(trials), "pnts": 400 / trials, "srate": 100.0}
    content |= {
        "xmin": 0.0,
        "xmax": 4 / trials - 0.01,
        "data": data,
        "chanlocs": structs("labels type", CHANNELS),
    }
    content["event"] = structs("type latency duration epoch", events)
    content["epoch"] = structs("event eventtype", [(1.0 + i, "go") for i in range(trials)])
    return mat({"EEG": content | more} if nested else content | more, do_compression=nested)


def cleaned(path):
    reading = read(path, FactorizeOptions, limits=Limits.for_own_files())
    (folder := path.parent / "out").mkdir(exist_ok=True)
    write_back(
        reading,
        Operation(lambda blocks: (-X for X in blocks)),
        folder / "new.set",
        history="removed 0",
    )
    return folder / "new.set"


def test_epochs_and_boundaries_are_breaks(parse):
    assert parse(eeglab(EPOCHS, 4)).source.breaks == (100, 200, 300)
    events = [
        ("boundary", 0.5, 7.0),
        ("boundary", 150.5, 900.0),
        ("BAD_move", 201.0, 50.0),
        (3.0, 9.0, []),
    ]
    source = parse(eeglab(event=structs("type latency duration", events))).source
    assert (source.breaks, source.bad_ranges) == ((150,), ((200, 250),))
    assert (source.channel_names, source.references[0].kind) == (("Fp1", "Cz", "Oz"), "eog")


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("suffix", [".fdt", ".dat"])
def test_epochs_in_a_second_file_come_back_in_one(tmp_path, nested, suffix):
    (DATA.T if suffix == ".fdt" else DATA).tofile(tmp_path / f"a{suffix}")
    (path := tmp_path / "a.set").write_bytes(eeglab(f"a{suffix}", 4, nested, datfile=f"a{suffix}"))
    assert_allclose(load(path), 1e-6 * DATA[:3], rtol=1e-6)
    epochs = mne.read_epochs_eeglab(cleaned(path), verbose="error")
    assert_allclose(np.hstack(epochs.get_data()), 1e-6 * DATA * SIGNS, rtol=1e-6)
    assert (len(epochs), list(epochs.event_id)) == (4, ["go"])


def test_an_fdt_that_is_cut_short(tmp_path):
    DATA.T.ravel()[:1302].tofile(tmp_path / "a.fdt")
    (path := tmp_path / "a.set").write_bytes(eeglab("a.fdt"))
    [note] = read(
        path, FactorizeOptions, {"exclude": "none"}, limits=Limits.for_own_files()
    ).source.notes
    assert "325 whole samples; the other 75" in note
    raw = mne.io.read_raw_eeglab(cleaned(path), verbose="error")
    assert_allclose(raw.get_data(), 1e-6 * DATA[:, :325] * SIGNS, rtol=1e-6)
    path.write_bytes(eeglab("a.fdt", 4))
    assert load(path).shape == (3, 300)
    raw = mne.io.read_raw_eeglab(cleaned(path), verbose="error")
    assert_allclose(raw.get_data(), 1e-6 * DATA[:, :300] * SIGNS, rtol=1e-6)
    assert_allclose(raw.annotations.onset[:3], [0, 1, 2])


@pytest.mark.parametrize("nested", [False, True])
def test_other_fields_stay_and_old_activations_go(tmp_path, nested):
    more = {"etc": {"z": np.array([1 + 2j]), "none": {}}, "icaact": DATA, "icaweights": np.eye(4)}
    (path := tmp_path / "a.set").write_bytes(eeglab(nested=nested, history="pop_x;", **more))
    found = loadmat(cleaned(path), simplify_cells=True)
    found = found.get("EEG", found)
    assert (found["etc"]["z"], found["icaact"].size) == (1 + 2j, 0)
    assert found["history"] == "pop_x;\n% removed 0"
    assert_array_equal(found["icaweights"], np.eye(4))
    assert_array_equal(found["data"][3], DATA[3], strict=True)


@pytest.mark.parametrize("nested", [False, True])
def test_a_set_of_version_7_3(tmp_path, nested):
    fields = {"data": EPOCHS, "icaact": DATA, "srate": 100.0, "nbchan": 4.0, "history": "x;"}

    def fill(root):
        def put(group, name, value):
            is_text = isinstance(value, str)
            stored = np.array([[*map(ord, value)]], "u2") if is_text else np.atleast_2d(value)
            node = group.create_dataset(name, data=stored.T if stored.size else np.zeros(2, "u8"))
            node.attrs["MATLAB_class"] = np.bytes_("char" if is_text else "double")
            node.attrs.update({} if stored.size else {"MATLAB_empty": 1})
            return node

        EEG, refs = root.create_group("EEG") if nested else root, root.create_group("#refs#")
        for name, value in fields.items():
            put(EEG, name, value)
        for name, texts in zip(("labels", "type"), zip(*CHANNELS, strict=True), strict=True):
            links = [[put(refs, f"{name}{i}", text).ref] for i, text in enumerate(texts)]
            EEG.create_dataset(f"chanlocs/{name}", data=links, dtype=h5py.ref_dtype)

    (path := tmp_path / "a.set").write_bytes(mat73(fill))
    reading = read(path, FactorizeOptions)
    assert_allclose(reading.matrix(), 1e-6 * DATA[:3], rtol=1e-6)
    assert (reading.source.channel_names, reading.options.breaks) == (
        ("Fp1", "Cz", "Oz"),
        [100, 200, 300],
    )
    with h5py.File(cleaned(path)) as file:
        EEG = file.get("EEG", file)
        assert_allclose(EEG["data"][()].T, EPOCHS * SIGNS[:, :, None], rtol=1e-6)
        assert EEG["icaact"].attrs["MATLAB_empty"]
        assert EEG["history"][()].tobytes().decode("utf-16") == "x;\n% removed 0"


def test_samples_that_were_sent_without_their_files_say_how_to_get_a_set(rewrite):
    packed = b"".join(packed_chunks(Recording(rate=100), Grid.of(DATA)))
    with pytest.raises(InputError, match="own file too"):
        rewrite(packed, np.negative, "set")
