"""ICLabel (Pion-Tonachini, Kreutz-Delgado and Makeig, 2019), with mne-icalabel's network.

The three features are mne-icalabel's too, as a test checks. They are computed here for all
components at once, since its own loops take longer than a fit.
"""

import os
from importlib.metadata import distribution

import numpy as np
from scipy import fft
from scipy.signal import resample_poly
from scipy.special import xlogy

from minvol.arrays import Array
from minvol.origins.excerpt import windows

BAND = (1.0, 100.0)  # Hz, of the sources that the network expects
_NETWORK = "mne_icalabel/iclabel/network/assets/ICLabelNet.onnx"
_PIXELS, _POINTS, _PEAK = 32, 100, 0.99
_NOTCH = 5  # dB
_AT_ONCE = 8  # components, which bounds the network's memory


def probabilities(atoms: Array, places: Array, stretches: list[Array], rate: float) -> Array:
    """(k, 7): the probability of each `Origin`.

    `atoms`, (d, k), have an average reference. `places`, (d, 3), are right, front and up from the
    head's centre. Each stretch is (k, samples) of the sources, in `BAND` and in microvolts.
    """
    # Unless this is set before it loads, ONNX Runtime reports its use to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # its own pool knows nothing of a worker's share of the cores
    path = str(distribution("mne-icalabel").locate_file(_NETWORK))
    network = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    images = maps(atoms, places)
    courses = {"psds": spectra(stretches, rate), "autocorr": autocorrelations(stretches, rate)}

    def classify(at: slice) -> Array:
        """The network averages its answers over either sign, and left and right swapped."""
        signed = np.concatenate([images[at], -images[at]])
        inputs = {name: np.tile(rows[at], (4, 1))[:, None] for name, rows in courses.items()}
        inputs["topo"] = np.concatenate([signed, signed[..., ::-1]])
        scaled = {name: (_PEAK * each[:, None]).astype("f4") for name, each in inputs.items()}
        return np.asarray(network.run(None, scaled)[0], float)

    return np.vstack([classify(slice(j, j + _AT_ONCE)) for j in range(0, len(images), _AT_ONCE)])


def maps(atoms: Array, places: Array) -> Array:
    """(k, 32, 32): each atom from above, by Sandwell's (1987) biharmonic spline."""
    right, front, up = places.T
    radius = np.arctan2(np.hypot(right, front), up) / np.pi
    radius *= 0.5 / np.clip(1.02 * radius.max(), 0.5, 1)
    points = radius * np.exp(1j * np.arctan2(right, front))
    side = np.linspace(-0.5, 0.5, _PIXELS)
    grid = side[:, None] + 1j * side

    def green(at: Array) -> Array:
        squared = np.abs(at[..., None] - points) ** 2
        return np.asarray(xlogy(squared, squared) / 2 - squared)

    images = green(grid) @ np.linalg.lstsq(green(points), atoms)[0]
    images *= (np.abs(grid) <= 0.5)[..., None]
    return np.asarray(np.moveaxis(images / np.abs(images).max(axis=(0, 1)), -1, 0))


def spectra(stretches: list[Array], rate: float) -> Array:
    """(k, 100): the median power of a second, at 1 to 100 Hz, on a logarithmic scale."""
    second, powers = round(rate), []
    for part in windows(stretches, second):
        taper = np.hamming(part.shape[-1])
        terms = fft.rfft(part * taper.astype(part.dtype), second)[..., 1 : _POINTS + 1]
        powers.append(np.abs(terms) ** 2 * 2 / (rate * (taper @ taper)))
    power = np.median(np.concatenate(powers, axis=1), axis=1)
    power[:, second // 2 - 1 :] /= 2
    levels = 20 * np.log10(np.maximum(power, np.finfo("f4").tiny))
    levels = np.pad(levels, ((0, 0), (0, _POINTS - levels.shape[1])), "edge")
    for mains in (50 - 1, 60 - 1):  # fill a notch filter's dip
        beside = levels[:, [mains - 1, mains + 1]]
        is_notched = beside.min(axis=1) - levels[:, mains] > _NOTCH
        levels[is_notched, mains] = beside[is_notched].mean(axis=1)
    return np.asarray(levels / np.abs(levels).max(axis=1, keepdims=True))


def autocorrelations(stretches: list[Array], rate: float) -> Array:
    """(k, 100): at lags of 10 ms to 1 s."""
    second, lags = round(rate), np.arange(round(rate) + 1)
    size = fft.next_fast_len(4 * second + 1, real=True)
    power, length = 0, 0
    for part in windows(stretches, 3 * second):
        power, length = power + (np.abs(fft.rfft(part, size)) ** 2).sum(axis=1), part.shape[-1]
    products = fft.irfft(power, size)[:, lags]
    overlap = 1 - lags / length if length == 3 * second else 1  # not allowed for in short epochs
    return np.asarray(resample_poly(products / products[:, :1] / overlap, 100, second, 1)[:, 1:101])
