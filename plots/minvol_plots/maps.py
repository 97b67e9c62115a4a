"""An image's sources, as maps of each component's amount."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from minvol import Factorization
from minvol_plots.options import PlotOptions
from minvol_plots.style import FAINT, MODULUS, PIXELS_AN_INCH, SIGNED, new_figure

_MOST_MAPS = 36
_MOST_PIXELS = 600  # along a map's side


def draw_maps(fit: Factorization, shape: tuple[int, int], options: PlotOptions) -> Figure:
    k = min(count := fit.A.shape[1], _MOST_MAPS)
    columns = min(k, max(2, options.width // (260 if k <= 6 else 190)))
    rows, side = math.ceil(k / columns), options.width / columns / PIXELS_AN_INCH
    title = "Maps: where each component is, on its own scale"
    title += f" (the first {k} of {count})" * (k < count)
    figure = new_figure(title, 1.2 + rows * (0.3 + side * min(max(shape[0] / shape[1], 0.2), 1.5)))
    panels = [figure.add_subplot(rows, columns, j + 1, title=f"Component {j}") for j in range(k)]
    images = [draw_map(panel, fit, shape, j) for j, panel in enumerate(panels)]
    bar = figure.colorbar(images[0], ax=panels, location="bottom", shrink=0.5, aspect=30, pad=0.02)
    bar.set_label("amount, relative to the brightest pixels")
    return figure


def draw_map(axes: Axes, fit: Factorization, shape: tuple[int, int], j: int) -> AxesImage:
    """A few hot pixels do not set the scale."""
    step = math.ceil(max(shape) / _MOST_PIXELS)
    values = np.array(fit.S[j : j + 1, 0 : math.prod(shape)].reshape(shape)[::step, ::step])
    is_signed = not (fit.is_nonnegative or np.iscomplexobj(values))
    values = np.abs(values) if np.iscomplexobj(values) else values
    values /= np.quantile(np.abs(values), 0.995) or np.abs(values).max() or 1
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=FAINT)
    colours, lowest = (SIGNED, -1) if is_signed else (MODULUS, 0)
    return axes.imshow(values, colours, vmin=lowest, vmax=1, interpolation="nearest")
