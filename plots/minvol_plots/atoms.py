"""The atoms, channel by channel."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minvol import Factorization
from minvol.arrays import Array
from minvol_plots.options import PlotOptions
from minvol_plots.style import (
    GREY,
    INK,
    LINES,
    label_positions,
    letters_across,
    new_figure,
    show_phase,
    show_values,
    wrapped,
)
from minvol_plots.units import comparable
from minvol_plots.wavelengths import wavelengths

_MOST_CHANNEL_LABELS = 100


def draw(fit: Factorization, options: PlotOptions) -> Figure:
    d, k = fit.A.shape
    if k <= len(LINES) and (axis := wavelengths(fit)):
        return _draw_spectra(fit.A, *axis)
    atoms, rescaled = comparable(fit.A)
    is_complex = np.iscomplexobj(atoms)
    title = "Atoms: how each component shows in each channel"
    height = 2.6 + min(max(0.22 * d, 1.6), max(0.115 * min(d, _MOST_CHANNEL_LABELS), 6))
    figure = new_figure(title, height)
    panels = figure.subplots(1, 2 if is_complex else 1, squeeze=False)[0]
    shown = np.abs(atoms) if is_complex else atoms
    show_values(panels[0], shown, "relative to its largest entry", signed=not is_complex)
    caption = "Modulus" if is_complex else "Weight"
    caption += ", each channel on its own scale" * rescaled
    panels[0].set_title(wrapped(caption, 0.7 / len(panels)))
    if 7 * k * len(panels) <= letters_across(0.8) and d <= 16:
        _write_values(panels[0], shown, dark_above=0.52 if is_complex else 0.7)
    if is_complex:
        show_phase(panels[1], atoms)
        panels[1].set(title=wrapped("Phase, a convention for each atom", 0.36), yticks=[])
    for panel in panels:
        label_positions(panel.xaxis, range(k), most=letters_across(0.2) // len(panels))
        panel.set_xlabel("component")
    names = fit.channel_names
    label_positions(panels[0].yaxis, names or range(d), _MOST_CHANNEL_LABELS if names else 25)
    if names and d > 36:
        panels[0].tick_params("y", labelsize=7)
    panels[0].set_ylabel("channel")
    return figure


def _draw_spectra(A: Array, places: Array, label: str) -> Figure:
    figure, order = new_figure("Atoms: each component's spectrum", 4), np.argsort(places)
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.8)
    for j, (atom, (colour, dashes)) in enumerate(zip(A[order].T, LINES, strict=False)):
        axes.plot(places[order], atom / np.abs(atom).max(), dashes, color=colour, label=str(j))
    axes.set(xlabel=label, ylabel="relative to its peak", xmargin=0)
    figure.legend(title="component", loc="outside right center")
    return figure


def _write_values(axes: Axes, values: Array, dark_above: float) -> None:
    for (row, column), value in np.ndenumerate(values):
        text = f"{value:z.2f}".replace("-", "\N{MINUS SIGN}")
        colour = "white" if abs(value) > dark_above else INK
        axes.text(column, row, text, ha="center", va="center", color=colour, in_layout=False)
