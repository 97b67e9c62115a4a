"""Five recorded voices, mixed and then separated through the service."""

from pathlib import Path

import numpy as np
import pytest
from scipy.fft import dct
from scipy.signal import stft

from tests.support.server import npy

RECORDINGS = Path(__file__).resolve().parents[3] / "shared" / "data"
SAMPLES = 44_800
FORMS = {
    "samples": (41, lambda S: S),
    "dct": (56, lambda S: dct(S.reshape(5, -1, 448), norm="ortho").reshape(5, -1)),
    "stft": (59, lambda S: stft(S, nperseg=512)[2].reshape(5, -1)),
}


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the speech recordings are not here")
@pytest.mark.parametrize("form", FORMS)
def test_voices_separate(api, form):
    clips = [np.load(path).ravel() for path in sorted(RECORDINGS.glob("speech_*.npy"))]
    least_decibels, transform = FORMS[form]
    S = transform(np.array([clip[:SAMPLES] for clip in clips if len(clip) >= SAMPLES], float))
    real, imaginary = np.random.default_rng(0).standard_normal((2, 5, 5))
    A = real + 1j * imaginary if form == "stft" else real
    W = api.array(api.run("/v1/factorizations", content=npy(A @ S)), "W")
    power = np.abs(W @ A) ** 2 * np.sum(np.abs(S) ** 2, axis=1)
    wanted = power.max(axis=1)
    decibels = np.mean(10 * np.log10(wanted / (power.sum(axis=1) - wanted)))
    print(f"{form}: {decibels:.1f} dB")
    assert decibels >= least_decibels
