"""Real data for benchmarks and tests: speech mixtures, image patches and EEG."""

from pathlib import Path

import numpy as np
import scipy.fft
import scipy.signal

SPEECH_SAMPLES = 44_800
SPEECH_FORMS = ("time", "dct", "stft")


def speech_sources(folder: Path, form: str) -> np.ndarray:
    """Five clips of the folder's speech_*.npy as rows: as they are, or after a transform."""
    clips = [np.load(path).ravel() for path in sorted(folder.glob("speech_*.npy"))]
    S = np.array([clip[:SPEECH_SAMPLES] for clip in clips if len(clip) >= SPEECH_SAMPLES], float)
    S = S[:5]
    if form == "dct":
        return scipy.fft.dct(S.reshape(len(S), -1, 448), norm="ortho").reshape(len(S), -1)
    if form == "stft":
        return scipy.signal.stft(S, nperseg=512)[2].reshape(len(S), -1)
    return S


def random_mixing(S: np.ndarray, seed: int) -> np.ndarray:
    real, imag = np.random.default_rng(seed).standard_normal((2, len(S), len(S)))
    return real + 1j * imag if np.iscomplexobj(S) else real


def image_patches(seed: int, count: int = 20_000) -> np.ndarray:
    """Centred 8 x 8 patches of scikit-image's `camera` (CC0), as columns."""
    from skimage.data import camera

    windows = np.lib.stride_tricks.sliding_window_view(camera().astype(float), (8, 8))
    rows, columns = np.random.default_rng(seed).integers(len(windows), size=(2, count))
    X = windows[rows, columns].reshape(count, 64).T
    return np.ascontiguousarray(X - X.mean(axis=1, keepdims=True))


def eeg_run(folder: Path, number: int) -> np.ndarray:
    """A run of the first subject of PhysioNet's EEG Motor Movement/Imagery Dataset, above 1 Hz."""
    import mne

    raw = mne.io.read_raw_edf(folder / f"eeg_S001R{number:02}.edf", verbose="error")
    return highpass(raw.get_data(), raw.info["sfreq"])


def highpass(X: np.ndarray, rate: float, cutoff: float = 1) -> np.ndarray:
    sections = scipy.signal.butter(4, cutoff, "highpass", fs=rate, output="sos")
    return scipy.signal.sosfiltfilt(sections, X)
