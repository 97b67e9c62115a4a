"""How well a recording was cleaned. Both sides are taken above 1 Hz, with an average reference."""

import numpy as np
from scipy.signal import find_peaks

from benchmarks.cleaning.recipe import prepared

_BLINK = 200e-6  # volts at Fp1, as recorded
_OCCIPITAL = ["O1", "Oz", "O2"]


def blink_and_alpha(raw, cleaned):
    """Percent: the fall of the average blink at Fp1, the occipital alpha power between blinks that
    stays, and the power of the change in that alpha. `cleaned` is as `prepared` gives it."""
    second = round(raw.info["sfreq"])
    front = prepared(raw, reference=[]).get_data("Fp1")[0]
    peaks = find_peaks(front, _BLINK, distance=0.4 * second)[0]
    inner = peaks[(peaks > second) & (peaks < len(front) - second)]
    around = inner[:, None] + np.arange(-second // 3, second // 3)
    starts = np.arange(0, len(front) - second, second // 2)
    starts = starts[np.abs(starts[:, None] + second / 2 - peaks).min(axis=1) > second]
    between = starts[:, None] + np.arange(second)

    def alpha(X):
        return np.sum(np.abs(np.fft.rfft(X[:, between] * np.hanning(second))[..., 8:14]) ** 2)

    both = prepared(raw), cleaned
    blink, left = (np.ptp(each.get_data("Fp1")[0][around].mean(axis=0)) for each in both)
    before, after = (each.get_data(_OCCIPITAL) for each in both)
    return 100 * np.r_[1 - left / blink, np.r_[alpha(after), alpha(after - before)] / alpha(before)]


def error(clean, cleaned):
    """The distance from the clean signal, as a percentage of that signal's size."""
    truth = prepared(clean).get_data()
    return 100 * np.linalg.norm(cleaned.get_data() - truth) / np.linalg.norm(truth)
