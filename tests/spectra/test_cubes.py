"""An image cube through each interface, and back as maps."""

import io
from dataclasses import replace

import h5py
import numpy as np
import pytest
from scipy.io import loadmat, savemat
from typer.testing import CliRunner

import minvol
from minvol_cli.main import app
from minvol_client import Client
from minvol_formats import FileOptions, apply, load_model, load_result, read
from minvol_plots import render
from tests.plots.samples import made_up_fit, words
from tests.support.server import npy
from tests.web.conftest import visit  # noqa: F401

WAVELENGTHS = np.arange(400.0, 640, 20)


@pytest.fixture(scope="module")
def scene():
    """Exactly sparse maps, 3 x 14 x 20, and their cube of 14 x 20 x 12."""
    rng = np.random.default_rng(0)
    maps = rng.exponential(size=(3, 14, 20)) * (rng.random((3, 14, 20)) < 0.4)
    return maps, np.einsum("khw,dk->hwd", maps, rng.random((12, 3)))


def assert_finds(fit, maps):
    assert fit.image_shape == maps.shape[1:]
    alike = np.corrcoef(fit.S, maps.reshape(3, -1))[:3, 3:]
    assert alike.max(axis=0).min() > 0.999


@pytest.mark.parametrize("axis", [0, 2, -1])
def test_a_cube_gives_maps_along_its_own_axis(scene, axis):
    maps, cube = scene
    X = np.moveaxis(cube, 2, axis)
    fit = minvol.factorize(X, channel_axis=axis, diagnostics="none")
    assert_finds(fit, maps)
    assert np.allclose(np.moveaxis(fit.transform(X), axis, 0), fit.S.reshape(3, 14, 20))
    assert np.allclose(fit.remove(X, [0, 1, 2]), np.zeros_like(X))


def test_an_image_gets_a_question_and_trials_get_none(scene):
    with pytest.raises(minvol.InputError, match="channel_axis=2 for 12 bands") as refusal:
        minvol.factorize(scene[1])
    assert refusal.value.field == "channel_axis"
    trials = minvol.simulate(4, 600).X.reshape(4, 30, 20).swapaxes(0, 1)
    envelopes = np.abs(trials).reshape(5, 4, 120)
    for X, axis in [(trials, None), (trials + 1000, None), (envelopes, None), (abs(trials), 1)]:
        fit = minvol.factorize(X, channel_axis=axis, diagnostics="none", max_iter=5)
        assert (len(fit.A), fit.image_shape) == (4, None)


def save_hdf5(path, cube):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"] = cube.T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file")


@pytest.mark.parametrize(
    ("name", "save", "is_named"),
    [
        ("c.npy", np.save, False),
        ("f.npy", lambda path, cube: np.save(path, np.asfortranarray(cube)), False),
        ("c.npz", lambda path, cube: np.savez(path, cube=cube, wavelengths=WAVELENGTHS), True),
        ("c.mat", lambda path, cube: savemat(path, {"cube": cube, "wl": WAVELENGTHS}), True),
        ("h.mat", save_hdf5, False),
    ],
)
def test_a_file_gives_its_pixels_row_by_row(scene, tmp_path, name, save, is_named):
    save(tmp_path / name, cube := scene[1])
    reading = read(tmp_path / name, FileOptions, {"channel_axis": 2})
    assert np.array_equal(reading.matrix()[:, 21], cube[1, 1])
    assert reading.source.image_shape == (14, 20)
    assert (reading.source.channel_names or [None])[0] == ("400" if is_named else None)
    with pytest.raises(minvol.InputError, match="Which axis"):
        read(tmp_path / name, FileOptions)


def test_a_file_of_trials_has_breaks_between_them(tmp_path):
    np.save(tmp_path / "t.npy", np.random.default_rng(0).normal(size=(3, 4, 50)))
    source = read(tmp_path / "t.npy", FileOptions).source
    assert (source.shape, source.breaks, source.image_shape) == ((4, 150), (50, 100), None)


def test_the_command_saves_the_shape_and_writes_a_cube_back(scene, tmp_path):
    maps, cube = scene
    savemat(path := tmp_path / "cube.mat", {"cube": cube, "wavelengths": WAVELENGTHS})
    saved = tmp_path / "fit.npz"
    arguments = ["factorize", str(path), "--channel-axis", "2", "-o", str(saved)]
    assert CliRunner().invoke(app, arguments, env={"MINVOL_URL": None}).exit_code == 0
    assert_finds(fit := load_result(saved), maps)
    assert {"wavelength", "500"} <= set(words(render(fit, "atoms", "svg")))
    apply(
        load_model(saved), "remove", path, {"components": [1], "format": "mat"}, path.parent / "a"
    )
    assert np.allclose(loadmat(path.parent / "a", appendmat=False)["cube"], fit.remove(cube, 1))
    apply(load_model(saved), "encode", path, {}, tmp_path / "maps.npy")
    assert np.allclose(np.load(tmp_path / "maps.npy"), fit.encode(cube))


def test_the_service_takes_a_cube_and_draws_its_maps(scene, server, visit):  # noqa: F811
    (maps, cube), api = scene, visit.api
    refusal = api.post("/v1/factorizations", content=npy(cube))
    assert (refusal.status_code, refusal.json()["field"]) == (422, "channel_axis")
    job = api.run("/v1/factorizations?channel_axis=2", content=npy(cube))
    result = api.get(f"/v1/jobs/{job['id']}/result?format=npz")
    assert_finds(load_result(io.BytesIO(result.content)), maps)
    assert "Component 2" in words(api.get(f"/v1/jobs/{job['id']}/plots/sources.svg").content)
    assert "The map of component 2" in visit.get(f"/ui/jobs/{job['id']}").text
    cleaned = api.post(f"/v1/jobs/{job['id']}/remove?components=0,1,2&format=original")
    assert np.allclose(np.load(io.BytesIO(cleaned.content)), np.zeros((14, 20, 12)))
    again = api.run(f"/v1/factorizations?from_job={job['id']}&seed=1")
    assert api.get(f"/v1/jobs/{again['id']}/result").json()["image_shape"] == [14, 20]
    with Client(server.url, visit.key) as client:
        assert_finds(client.factorize(np.moveaxis(cube, 2, 0), channel_axis=0), maps)
        client.apply(job["id"], "transform", part := io.BytesIO(), cube[:13, :18])
        assert np.load(part).shape == (13, 18, 3)


@pytest.mark.parametrize(
    ("names", "label"),
    [
        ([f"{400 + 10 * i} nm" for i in range(10)], "nm"),
        ([f"X{2000 - 50 * i}" for i in range(10)], "wavelength"),
        ([str(i) for i in range(11) if i != 4], "channel"),  # as after an exclusion
    ],
)
def test_atoms_are_lines_only_over_wavelengths(names, label):
    fit = made_up_fit(d=10, names=tuple(names))
    said = words(render(fit, "atoms", "svg"))
    assert label in said
    assert ("Atoms: each component's spectrum" in said) == (label != "channel")
    for name in ("tiles", "component", "sources"):
        assert render(replace(fit, image_shape=(20, 20)), name, width=400)
