"""The rows of S: the whole recording, and a stretch short enough to show single samples."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from minvol import Factorization
from minvol.arrays import Array
from minvol_plots.style import BLUE, FAINT, label_positions, new_figure, show_phase, show_values

_BINS = 500
_CLOSE_UP = 80
_MOST_LANES = 32  # with more components a lane is too thin for a curve, and colour takes over
_LANE = 0.46


@dataclass(frozen=True)
class Envelope:
    """The extremes of each row within bins of samples, so that no spike is lost."""

    edges: Array
    low: Array
    high: Array


def envelope(S: Array, bins: int = _BINS) -> Envelope:
    """Of the values, or of the modulus if they are complex. Each row has its peak at 1."""
    k, n = S.shape
    edges = np.linspace(0, n, min(n, bins) + 1).astype(int)
    low, high = np.zeros((2, k, len(edges) - 1))
    for at, block in enumerate(np.split(np.asarray(S), edges[1:-1], axis=1)):
        if np.iscomplexobj(block):
            block = np.abs(block)
        else:
            low[:, at] = block.min(axis=1, initial=0)
        high[:, at] = block.max(axis=1, initial=0)
    peaks = _peaks(np.maximum(high, -low))
    return Envelope(edges, low / peaks, high / peaks)


def draw(fit: Factorization) -> Figure:
    k, n = fit.S.shape
    is_complex = np.iscomplexobj(fit.S)
    whole = envelope(fit.S)
    start = _typical_start(whole, n)
    close = np.array(fit.S[:, start : start + _CLOSE_UP])
    close /= _peaks(close)
    stop = start + close.shape[1]

    height = 1.6 + min(max(0.36 * k, 2.4), 8.5)
    figure = new_figure("Sources: when each component is active", height)
    widths = [3, 2, 2] if is_complex else [3, 2]
    panels = figure.subplots(1, len(widths), width_ratios=widths)
    values = np.abs(close) if is_complex else close
    if k <= _MOST_LANES:
        _draw_bands(panels[0], whole, is_complex)
        _draw_stems(panels[1], values, is_complex)
    else:
        scale = "relative to the row's peak"
        show_values(panels[0], np.maximum(whole.high, -whole.low), scale, signed=False)
        panels[0].images[0].set_extent((-0.5, n - 0.5, k - 0.5, -0.5))
        show_values(panels[1], values, scale, signed=not is_complex)
    what = "Modulus, all" if is_complex else "All" if k <= _MOST_LANES else "Size, all"
    panels[0].set(title=f"{what} {n:,} samples", ylabel="component", xlabel="sample")
    panels[0].xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    panels[0].xaxis.set_major_formatter(EngFormatter(sep="") if n > 20_000 else "{x:,.0f}")
    label_positions(panels[0].yaxis, range(k), most=_MOST_LANES)
    panels[1].set_title("Modulus, close up" if is_complex else "Close up")
    if is_complex:
        show_phase(panels[2], close)
        panels[2].set_title("Phase, close up")
    for panel in panels[1:]:
        panel.set(yticks=[], xlabel="sample")
        panel.set_xticks([0, stop - start - 1], [f"{start:,}", f"{stop - 1:,}"])
        panel.get_xticklabels()[0].set_horizontalalignment("left")
        panel.get_xticklabels()[1].set_horizontalalignment("right")
    return figure


def _peaks(rows: Array) -> Array:
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    return np.where(peaks > 0, peaks, 1)


def _typical_start(whole: Envelope, n: int) -> int:
    """The first stretch of at least average activity: recordings often open with silence."""
    activity = (whole.high - whole.low).sum(axis=0)
    first = whole.edges[np.argmax(activity >= activity.mean())]
    return max(0, min(int(first), n - _CLOSE_UP))


def _lanes(axes: Axes, k: int, samples: int, is_complex: bool) -> tuple[Array, float]:
    """Lay out a lane for each row. Returns their baselines, and the signed height of a peak."""
    baselines = np.arange(k)[:, None] + (_LANE if is_complex else 0)
    axes.hlines(baselines, -0.5, samples - 0.5, color=FAINT, linewidth=0.8, zorder=0)
    axes.set(xlim=(-0.5, samples - 0.5), ylim=(k - 0.5, -0.5))
    axes.spines["left"].set_visible(False)
    return baselines, -_LANE * (1.8 if is_complex else 1)


def _draw_bands(axes: Axes, whole: Envelope, is_complex: bool) -> None:
    baselines, peak = _lanes(axes, len(whole.high), whole.edges[-1], is_complex)
    x = np.repeat(whole.edges - 0.5, 2)[1:-1]
    heights = np.repeat(np.hstack([whole.high, whole.low[:, ::-1]]), 2, axis=1)
    outlines = np.stack(np.broadcast_arrays(np.r_[x, x[::-1]], baselines + peak * heights), axis=-1)
    axes.add_collection(PolyCollection(list(outlines), color=BLUE, linewidth=0), autolim=False)


def _draw_stems(axes: Axes, values: Array, is_complex: bool) -> None:
    baselines, peak = _lanes(axes, len(values), values.shape[1], is_complex)
    stems = [
        [(sample, baselines[j, 0]), (sample, baselines[j, 0] + peak * values[j, sample])]
        for j, sample in np.argwhere(values)
    ]
    axes.add_collection(LineCollection(stems, color=BLUE, linewidth=1.4), autolim=False)
