"""The evidence on each component."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from minvol import Factorization
from minvol.arrays import Array
from minvol.diagnostics.report import STABLE_FROM
from minvol_plots.style import BLUE, MUTED, VERMILION, label_positions, new_figure

_PANELS = {
    "density": "Density: the share of samples in which it is not exactly zero (100% with noise)",
    "margin": "Margin: above 0, it is a sharp local optimum",
    "stability": f"Stability: agreement between separate parts of the data ({STABLE_FROM} to pass)",
    "energy_share": "Energy: its share of the signal",
}
# The shape repeats what the colour says.
_KINDS = {True: ("identified", BLUE, "o"), False: ("not identified", VERMILION, "X")}


def draw(fit: Factorization) -> Figure:
    assert fit.diagnostics is not None
    components = fit.diagnostics.components
    identified = np.array([component.identified for component in components])
    k = len(components)
    measures = {
        name: np.array([getattr(component, name) for component in components], float).clip(-1)
        for name in _PANELS
    }
    measured = {name: values for name, values in measures.items() if not np.isnan(values).all()}
    title = f"Diagnostics: {fit.diagnostics.verdict}, {identified.sum()} of {k} identified"
    figure = new_figure(title, height=1.2 + 1.3 * len(measured))
    panels = figure.subplots(len(measured), sharex=True)
    for panel, (name, values) in zip(panels, measured.items(), strict=True):
        _draw_measure(panel, values, identified)
        panel.set_title(_PANELS[name] + (" (cut off at \N{MINUS SIGN}1)" if -1 in values else ""))
        top = 1.1 * (np.nanmax(values) if name == "energy_share" else 1)
        panel.set_ylim(min(0, np.nanmin(values)) - 0.08 * top, top)
        if name == "stability":
            panel.axhline(STABLE_FROM, color=MUTED, linewidth=0.8, linestyle="--")
        if name in ("density", "energy_share"):
            panel.yaxis.set_major_formatter(PercentFormatter(1))
    label_positions(panels[-1].xaxis, range(k), most=25)
    panels[-1].set(xlabel="component", xlim=(-0.5 - k / 200, k - 0.5 + k / 200))
    keys = [Line2D([], [], ls="", label=name, c=c, marker=m) for name, c, m in _KINDS.values()]
    absent = " and ".join(name for name in measures if name not in measured)
    note = f"Not measured: {absent}" if absent else None
    figure.legend(handles=keys, title=note, loc="outside lower center", ncols=2)
    return figure


def _draw_measure(axes: Axes, values: Array, identified: Array) -> None:
    size = np.clip(450 / len(values), 3, 8)
    for kind, (_, colour, marker) in _KINDS.items():
        chosen = np.flatnonzero((identified == kind) & ~np.isnan(values))
        axes.vlines(chosen, 0, values[chosen], color=colour, linewidth=size / 4, alpha=0.5)
        axes.plot(chosen, values[chosen], marker, color=colour, markersize=size)
    axes.axhline(0, color=MUTED, linewidth=0.8, zorder=1)
    axes.grid(axis="y")
    axes.locator_params("y", nbins=4)
    axes.spines["bottom"].set_visible(False)
