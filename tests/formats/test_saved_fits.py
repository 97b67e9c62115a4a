"""Fits that were saved in format version 2 open whole, and give the answers that they gave then.

Never regenerate data/format-2. Beside each fit is what the release that saved it answered for
some samples X, and those samples without their noise.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from minvol_formats import load_model, load_result
from minvol_plots import render
from tests.support.stored import assert_keeps

SAVED = Path(__file__).parent / "data" / "format-2"
pytestmark = pytest.mark.parametrize("name", ["noisy", "high-passed", "time-frequency", "wide"])


def test_nothing_is_lost(name):
    fit, stored = load_result(SAVED / f"{name}.npz"), np.load(SAVED / f"{name}.npz")
    description = json.loads(stored["description"].item())
    assert description.pop("format_version") == 2
    assert_keeps(fit.describe(), description)
    for array in {"A", "S", "W", "b", "noise", "density", "gains", "left_out"} & set(stored.files):
        np.testing.assert_array_equal(getattr(fit, array), stored[array])
    assert render(fit, "component", "svg", component=0)


@pytest.mark.parametrize("load", [load_result, load_model])
def test_it_applies_as_it_did(name, load):
    fit, then = load(SAVED / f"{name}.npz"), np.load(SAVED / f"{name}-answers.npz")
    X, norm = then["X"], np.linalg.norm
    linear = 1e-12 if fit.W is not None else 0.01  # what is inferred may be inferred better
    plain = replace(fit, highpass=None, cutoff=None)  # that release took drift for sources
    for answer, key, tolerance in (
        (fit.transform(X), "transform", linear),
        (plain.remove(X, [0]), "remove", linear),
        (plain.encode(X), "encode", 0.01),
        (plain.denoise(X), "denoise", 0.01),
    ):
        assert norm(answer - then[key]) < tolerance * norm(then[key]), key
    assert norm(fit.denoise(X) - then["clean"]) < 1.05 * norm(then["denoise"] - then["clean"])
