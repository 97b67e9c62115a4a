"""All the sources: the whole range, and a stretch short enough to show single samples."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from minvol import Factorization
from minvol.arrays import Array
from minvol_plots.maps import draw_maps
from minvol_plots.options import PlotOptions
from minvol_plots.style import (
    BLUE,
    FAINT,
    NARROW_BELOW,
    label_positions,
    new_figure,
    show_phase,
    show_values,
    wrapped,
)
from minvol_plots.timeline import LEFT_OUT, Timeline

_CLOSE_UP = 80
_MOST_LANES = 32  # with more components a lane is too thin for a curve, and colour takes over
_LANE = 0.46


def draw(fit: Factorization, options: PlotOptions) -> Figure:
    if fit.image_shape:
        return draw_maps(fit, fit.image_shape, options)
    k, is_complex = fit.S.shape[0], np.iscomplexobj(fit.A)

    def read(samples: slice) -> Array:
        return fit.S[:, samples]

    timeline = Timeline.of(fit, options, options.width * 2 // 3)
    whole = timeline.envelope(read, k)
    level = np.median(whole.low + whole.high, axis=1, keepdims=True) / 2 * (not is_complex)
    peaks = _peaks(np.column_stack([whole.floor, whole.ceiling]) - level)
    low, high = np.nan_to_num((np.array([whole.low, whole.high]) - level) / peaks).clip(-1, 1)

    widths = [3] if options.width < NARROW_BELOW else [3, 2, 2] if is_complex else [3, 2]
    height = 1.6 + min(max(0.36 * k, 2.4), 8.5)
    figure = new_figure("Sources: when each component is active", height)
    main, *others = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    if k <= _MOST_LANES:
        baselines, peak = _lanes(main, k, timeline.times[[0, -1]], is_complex)
        for j, baseline in enumerate(baselines):
            timeline.draw(main, baseline + peak * low[j], baseline + peak * high[j], BLUE)
    else:
        show_values(main, np.maximum(high, -low), "size, relative to its peak", signed=False)
        main.images[0].set_extent((*timeline.times[[0, -1]], k - 0.5, -0.5))
    share = widths[0] / sum(widths)
    timeline.set_axis(main, share)
    title = f"{'Modulus, ' * is_complex}{'all ' * (timeline.samples == fit.S.shape[1])}"
    title += f"{timeline.samples:,} samples" + f". Red: {LEFT_OUT}" * timeline.mark_left_out(main)
    main.set(title=wrapped(title[0].upper() + title[1:], 0.8 * share), ylabel="component")
    label_positions(main.yaxis, range(k), most=_MOST_LANES)
    if others:
        # The first stretch of at least average activity: recordings often open with silence.
        activity = (np.abs(high) + np.abs(low)).sum(axis=0)
        first = timeline.edges[np.argmax(activity >= activity.mean())]
        start = max(0, min(first, timeline.length - _CLOSE_UP))
        close = timeline.filtered(read, start, min(start + _CLOSE_UP, timeline.length))
        _draw_close_up(others, np.where(close != 0, close - level, 0), start, fit.rate)
    return figure


def _draw_close_up(panels: list[Axes], close: Array, start: int, rate: float | None) -> None:
    close /= _peaks(close)
    (k, count), is_complex = close.shape, np.iscomplexobj(close)
    values = np.abs(close) if is_complex else close
    if k <= _MOST_LANES:
        baselines, peak = _lanes(panels[0], k, np.array([-0.5, count - 0.5]), is_complex)
        stems = [
            [(sample, baselines[j]), (sample, baselines[j] + peak * values[j, sample])]
            for j, sample in np.argwhere(values)
        ]
        panels[0].add_collection(LineCollection(stems, color=BLUE, linewidth=1.4), autolim=False)
    else:
        show_values(panels[0], values, "relative to its peak", signed=not is_complex)
    panels[0].set_title("Modulus, close up" if is_complex else "Close up")
    if is_complex:
        show_phase(panels[1], close)
        panels[1].set_title("Phase, close up")
    ends = [f"{sample / (rate or 1):,.7g}" for sample in (start, start + count - 1)]
    for panel in panels:
        panel.set(yticks=[], xlabel="seconds" if rate else "sample")
        panel.set_xticks([0, count - 1], ends)
        panel.get_xticklabels()[0].set_horizontalalignment("left")
        panel.get_xticklabels()[1].set_horizontalalignment("right")


def _peaks(rows: Array) -> Array:
    peaks = np.abs(rows).max(axis=1, keepdims=True)
    return np.where(peaks > 0, peaks, 1)


def _lanes(axes: Axes, k: int, ends: Array, is_complex: bool) -> tuple[Array, float]:
    """Lay out a lane for each source. Returns their baselines, and the signed height of a peak."""
    baselines = np.arange(k) + (_LANE if is_complex else 0)
    axes.hlines(baselines, *ends, color=FAINT, linewidth=0.8, zorder=0)
    axes.set(xlim=ends, ylim=(k - 0.5, -0.5))
    axes.spines["left"].set_visible(False)
    return baselines, -_LANE * (1.8 if is_complex else 1)
