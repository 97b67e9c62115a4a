"""The spectrum of a source."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from scipy.signal import periodogram

from minvol import Factorization
from minvol.arrays import Array
from minvol_plots.style import BLUE

_MOST_SEGMENTS = 100  # spread over the recording, so that its length costs no time
_LONGEST_SEGMENT = 2048
_DEPTH = 80  # dB below the peak that are shown


def power_spectrum(fit: Factorization, j: int) -> tuple[Array, Array]:
    """Frequencies and source j's power in dB below its peak, by Welch's method (1967).

    The frequencies are in Hz, or in cycles a sample. Left-out samples count as the source's level.
    """
    n = fit.S.shape[1]
    length = min(max(n // 16, 16), n, max(round(4 * (fit.rate or 0)), 256), _LONGEST_SEGMENT)
    starts = np.linspace(0, n - length, min(2 * n // length - 1, _MOST_SEGMENTS)).astype(int)
    numbers = starts[:, None] + np.arange(length)
    if n <= numbers.size:
        segments = fit.S[j, :][numbers]
    else:
        segments = np.array([fit.S[j, start : start + length] for start in starts])
    is_used = ~np.isin(numbers, fit.unused_columns)
    used = np.ma.masked_array(segments, ~is_used)
    levelled = (used - used.mean(axis=1, keepdims=True)).filled(0)
    is_real = not np.iscomplexobj(segments)
    frequencies, power = periodogram(levelled, fit.rate or 1, "hann", return_onesided=is_real)
    order = np.argsort(frequencies)[: -1 if is_real else None]  # that bin is half as wide
    order = order[frequencies[order] != 0]  # and this one was emptied with the mean
    power = power.mean(axis=0)[order]
    relative = power / (power.max(initial=0) or 1)
    return frequencies[order], 10 * np.log10(np.maximum(relative, 10 ** (-_DEPTH / 10)))


def draw_spectrum(axes: Axes, fit: Factorization, j: int, pixels: float) -> None:
    frequencies, decibels = power_spectrum(fit, j)
    bottom = min(-30, decibels.min(initial=0) - 2)  # or a flat spectrum would show as its scatter
    axes.fill_between(frequencies, bottom, decibels, color=BLUE, alpha=0.12, linewidth=0)
    axes.plot(frequencies, decibels, color=BLUE, linewidth=1)
    axes.set(ylim=(bottom, 2), xlabel="Hz" if fit.rate else "cycles a sample", ylabel="dB")
    axes.margins(x=0)
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 4, 5, 10]))
    axes.xaxis.set_major_locator(MaxNLocator(5 if pixels > 180 else 3, steps=[1, 2, 4, 5]))
    if fit.rate and len(frequencies) > 16 and frequencies[0] > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if pixels > 330 else (1, 3)))
        if frequencies[-1] > 1000 or pixels < 180:
            axes.xaxis.set_major_locator(LogLocator())
        axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter("{x:zg}")
    axes.grid()
