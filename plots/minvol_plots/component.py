"""A card for one component: what it is worth, its atom, its spectrum and its time course."""

from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minvol import Factorization
from minvol.arrays import Array
from minvol_plots.maps import draw_map
from minvol_plots.options import MAP_HEIGHT, PlotOptions
from minvol_plots.shapes import Row, Spectrum, paint, shape_of
from minvol_plots.spectrum import draw_spectrum
from minvol_plots.style import (
    BLUE,
    MUTED,
    NARROW_BELOW,
    PIXELS_AN_INCH,
    VERMILION,
    label_positions,
    letters_across,
    printable,
    wrapped,
)
from minvol_plots.timeline import LEFT_OUT, Timeline, limits
from minvol_plots.units import comparable
from minvol_plots.words import PHASE_IS_A_CONVENTION, standing

# In pixels. A page draws many cards, and a layout engine would take most of the time.
_SUMMARY, _SOURCE, _LINE, _AXIS, _EDGE = 132, 116, 17, 34, 10


def draw(fit: Factorization, options: PlotOptions) -> Figure:
    j, width = options.component, options.width
    fit.check_components(j)
    caption = wrapped(_caption(fit, j), 0.95)
    heights = {"all": 34 + _LINE * len(caption.splitlines()), "summary": _SUMMARY}
    heights |= {"source": MAP_HEIGHT if fit.image_shape else _SOURCE}
    if options.part != "all":
        heights = {options.part: heights[options.part]}
    height = sum(heights.values())
    figure = Figure((width / PIXELS_AN_INCH, height / PIXELS_AN_INCH))
    figure.set_layout_engine("none")

    def panel(left: float, right: float, bottom: float, top: float) -> Axes:
        box = (left / width, bottom / height, (right - left) / width, (top - bottom) / height)
        return figure.add_axes(box)

    if "all" in heights:
        title = figure.text(_EDGE / width, 1 - 8 / height, f"Component {j}", va="top")
        title.set(size="large", weight="bold")
        figure.text(_EDGE / width, 1 - 30 / height, caption, va="top")
    with rc_context({"font.size": 8.5, "axes.labelpad": 1, "xtick.major.pad": 2}):
        if "summary" in heights:
            bottom = heights.get("source", 0)
            top, shape = bottom + _SUMMARY - 6, shape_of(fit, options.tile)
            is_alone = isinstance(shape, Spectrum) or fit.image_shape  # no frequencies to show
            split = width - _EDGE if is_alone else 0.45 * width
            if isinstance(shape, Spectrum):
                _draw_line(panel(_EDGE, split, bottom + _AXIS, top), fit.A[:, j], shape)
            elif isinstance(shape, Row):
                _draw_weights(panel(_EDGE, split, bottom + _AXIS, top), fit, j)
            else:
                split = min(_SUMMARY, 0.38 * width)
                square = panel(4, split, bottom + 6, top)
                paint(square, shape, fit.A, np.array([j]), np.zeros((1, 2)))
            if not is_alone:
                left, right = split + 52, width - _EDGE
                draw_spectrum(panel(left, right, bottom + _AXIS, top), fit, j, right - left)
        if "source" in heights and fit.image_shape:
            draw_map(
                axes := panel(_EDGE, width - _EDGE, 4, MAP_HEIGHT - 4), fit, fit.image_shape, j
            )
            axes.set_anchor("W")
        elif "source" in heights:
            _draw_source(panel(_EDGE, width - _EDGE, _AXIS, _SOURCE - 4), fit, options)
        for axes in figure.axes:  # most labels are made when the figure is drawn
            axes.tick_params(labelsize=8.5)
    return figure


def _caption(fit: Factorization, j: int) -> str:
    words = standing(fit.diagnostics, j).sentence if fit.diagnostics else "Not checked."
    return f"{words} {PHASE_IS_A_CONVENTION}" if np.iscomplexobj(fit.A) else words


def _draw_line(axes: Axes, atom: Array, shape: Spectrum) -> None:
    order = np.argsort(shape.places)
    axes.axhline(0, color=MUTED, linewidth=0.8)
    axes.plot(shape.places[order], atom[order] / np.abs(atom).max(), color=BLUE)
    axes.set(xmargin=0.03, yticks=[], xlabel=shape.label)
    axes.spines[["left", "bottom"]].set_visible(False)


def _draw_weights(axes: Axes, fit: Factorization, j: int) -> None:
    atom = comparable(fit.A)[0][:, j]
    heights, d = np.abs(atom) if np.iscomplexobj(atom) else atom, len(atom)
    thickness = 0.7 * axes.bbox.width / axes.figure.dpi * 72 / d
    axes.vlines(range(d), 0, heights, color=BLUE, linewidth=np.clip(thickness, 0.5, 16))
    axes.axhline(0, color=MUTED, linewidth=0.8)
    names = [printable(name, 10) for name in fit.channel_names or map(str, range(d))]
    label_positions(axes.xaxis, names, letters_across(0.42) // (2 + max(map(len, names))))
    label = "modulus by channel" if np.iscomplexobj(atom) else "weight by channel"
    axes.set(xlim=(-0.6, d - 0.4), yticks=[], xlabel=label)
    axes.spines[["left", "bottom"]].set_visible(False)


def _draw_source(axes: Axes, fit: Factorization, options: PlotOptions) -> None:
    j, timeline = options.component, Timeline.of(fit, options, 2 * options.width)
    curve = timeline.envelope(lambda samples: fit.S[j : j + 1, samples], 1)
    timeline.draw(axes, curve.low[0], curve.high[0], BLUE)
    timeline.set_axis(axes)
    axes.set(ylim=limits(curve.floor[0], curve.ceiling[0]), yticks=[])
    axes.spines["left"].set_visible(False)
    start, stop = axes.get_xlim()
    for at, label in zip(axes.get_xticks(), axes.get_xticklabels(), strict=True):
        pixels = (at - start) / (stop - start) * options.width  # or the edge would cut it
        label.set(
            ha="left" if pixels < 20 else "right" if pixels > options.width - 20 else "center"
        )
    below: dict[str, Any] = {
        "xycoords": "axes fraction",
        "textcoords": "offset points",
        "xytext": (0, -22),
    }
    if np.iscomplexobj(fit.A):
        axes.annotate("modulus", (0, 0), color=MUTED, **below)
    if timeline.mark_left_out(axes):
        key = LEFT_OUT if options.width >= NARROW_BELOW else "left out"
        axes.annotate(f"▬ {key}", (1, 0), color=VERMILION, ha="right", **below)
