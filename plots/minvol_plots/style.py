"""The look that all plots share.

Every contrast of colour runs from blue to orange or from dark to light, which all the common
kinds of colour blindness keep. The line colours are Okabe and Ito's.
"""

import io
import math
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from minvol.arrays import Array
from minvol_plots.options import USUAL_WIDTH

BLUE, ORANGE, SKY, VERMILION = "#0072b2", "#e69f00", "#56b4e9", "#d55e00"
INK, MUTED, GREY, FAINT = "#1c2733", "#5b6875", "#a0a9b4", "#dfe4ea"
_LINE_COLOURS = (BLUE, ORANGE, "#009e73", "#cc79a7", INK, SKY)
LINES = [(colour, dashes) for dashes in ("-", "--") for colour in _LINE_COLOURS]

SIGNED = LinearSegmentedColormap.from_list("signed", ["#08407a", SKY, "white", ORANGE, "#7f3b08"])
MODULUS = LinearSegmentedColormap.from_list("modulus", ["white", SKY, BLUE, "#06203d"])
# Cyclic and never white, which is kept for zeros: they have no phase.
PHASE = LinearSegmentedColormap.from_list("phase", [INK, BLUE, "#bfc3c7", "#d98200", INK])

PIXELS_AN_INCH = 96
NARROW_BELOW = 560  # pixels
_LONGEST_NAME = 28

_SETTINGS = {
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.11,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.titlesize": "large",
    "figure.titleweight": "bold",
    "text.color": INK,
    "text.parse_math": False,  # a channel may be called $x$
    "axes.titlesize": "medium",
    "axes.titlelocation": "left",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "grid.color": FAINT,
    "legend.frameon": False,
    "svg.fonttype": "none",  # words stay text, to search and to edit
    "svg.hashsalt": "minvol",  # the same result gives the same file
}

_settings_in_use = threading.Lock()  # Matplotlib's settings are global


@contextmanager
def house_style(width: int = USUAL_WIDTH) -> Iterator[None]:
    """The settings for figures of this many pixels across. Phones have the finer screens."""
    is_narrow = width < NARROW_BELOW
    sizes = {
        "figure.figsize": (width / PIXELS_AN_INCH, 1),
        "font.size": 8.5 if is_narrow else 10,
        "savefig.dpi": PIXELS_AN_INCH * (2 if is_narrow else 1.5),
    }
    with (
        _settings_in_use,
        matplotlib.style.context(["default", _SETTINGS, sizes]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(title: str, height: float) -> Figure:
    """As wide as the style in force says, and `height` inches high."""
    figure = Figure()
    figure.set_figheight(height)
    figure.suptitle(wrapped(title, 0.72), x=0.01, ha="left")
    return figure


def letters_across(share: float = 1) -> int:
    """How many letters fit in this share of the figure's width."""
    inches, points = matplotlib.rcParams["figure.figsize"][0], matplotlib.rcParams["font.size"]
    return max(1, int(share * inches * 72 / (0.55 * points)))


def wrapped(text: str, share: float = 0.85) -> str:
    return textwrap.fill(text, letters_across(share))


def to_bytes(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=format, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


def label_positions(axis: Axis, labels: Sequence[object], most: int) -> None:
    """Label positions 0, 1, ..., skipping to a round step if there are more than `most`."""
    least = math.ceil(len(labels) / max(most, 1))
    step = next(s * 10**e for e in range(12) for s in (1, 2, 5) if s * 10**e >= least)
    positions = range(0, len(labels), step)
    axis.set_ticks(positions, [printable(str(labels[at])) for at in positions])


def printable(name: str, longest: int = _LONGEST_NAME) -> str:
    """One short line, free of the control characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in name)
    half = min(longest, letters_across(0.3)) // 2
    return text if len(text) <= 2 * half else f"{text[: half - 1]}…{text[-half:]}"


def show_values(axes: Axes, values: Array, label: str, signed: bool) -> None:
    """A heat map of values whose modulus is at most 1."""
    colours, lowest = (SIGNED, -1) if signed else (MODULUS, 0)
    _show(
        axes, values, colours, label, {lowest: f"{lowest}".replace("-", "\N{MINUS SIGN}"), 1: "1"}
    )


def show_phase(axes: Axes, values: Array) -> None:
    """A heat map of the phase, which fades with the modulus (at most 1): near 0 it is noise."""
    _show(axes, np.angle(values), PHASE, "phase", {-np.pi: "\N{MINUS SIGN}π", np.pi: "π"})
    axes.images[0].set_alpha(np.clip(2 * np.abs(values), 0, 1))


def _show(
    axes: Axes, values: Array, colours: LinearSegmentedColormap, label: str, ends: dict[float, str]
) -> None:
    image = axes.imshow(
        values, cmap=colours, vmin=min(ends), vmax=max(ends), aspect="auto", interpolation="none"
    )
    axes.spines[:].set(visible=True, color=FAINT)
    height = axes.figure.bbox.height / axes.figure.dpi
    bar = axes.figure.colorbar(
        image, ax=axes, location="bottom", shrink=0.7, aspect=25, pad=0.08 / height
    )
    bar.set_label(wrapped(label, 0.85 * axes.get_position().width))
    ticks = ends | {0: "0"}
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    bar.outline.set(visible=False)
