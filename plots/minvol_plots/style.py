"""The look that all plots share.

Every contrast of colour runs from blue to orange or from dark to light, which all the common
kinds of colour blindness keep. The line colours are Okabe and Ito's.
"""

import io
import math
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

BLUE, ORANGE, SKY, VERMILION = "#0072b2", "#e69f00", "#56b4e9", "#d55e00"
INK, MUTED, FAINT = "#1c2733", "#5b6875", "#dfe4ea"

SIGNED = LinearSegmentedColormap.from_list("signed", ["#7f3b08", ORANGE, "white", SKY, "#08407a"])
MODULUS = LinearSegmentedColormap.from_list("modulus", ["white", SKY, BLUE, "#06203d"])
# Cyclic and never white, which is kept for zeros: they have no phase.
PHASE = LinearSegmentedColormap.from_list("phase", [INK, BLUE, "#bfc3c7", "#d98200", INK])

WIDTH = 8.5  # inches
_LONGEST_NAME = 28

_SETTINGS = {
    "figure.constrained_layout.use": True,
    "figure.constrained_layout.w_pad": 0.11,
    "figure.constrained_layout.h_pad": 0.07,
    "figure.titlesize": 13,
    "figure.titleweight": "bold",
    "savefig.dpi": 150,
    "font.size": 10,
    "text.color": INK,
    "text.parse_math": False,  # a channel may be called $x$
    "axes.titlesize": 10.5,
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
def house_style() -> Iterator[None]:
    with (
        _settings_in_use,
        matplotlib.style.context(["default", _SETTINGS]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def new_figure(title: str, height: float, width: float = WIDTH) -> Figure:
    figure = Figure(figsize=(width, height))
    figure.suptitle(title, x=0.01, ha="left")
    return figure


def to_bytes(figure: Figure, format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=format, metadata={"Date": None} if format == "svg" else None)
    return file.getvalue()


def label_positions(axis: Axis, labels: Sequence[object], most: int) -> None:
    """Label positions 0, 1, ..., skipping to a round step if there are more than `most`."""
    least = math.ceil(len(labels) / most)
    step = next(s * 10**e for e in range(12) for s in (1, 2, 5) if s * 10**e >= least)
    positions = range(0, len(labels), step)
    axis.set_ticks(positions, [_printable(str(labels[at])) for at in positions])


def _printable(name: str) -> str:
    """One short line, free of the control characters that XML forbids."""
    text = "".join(character if character.isprintable() else " " for character in name)
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def show_values(axes: Axes, values: Array, label: str, signed: bool) -> None:
    """A heat map of values whose modulus is at most 1."""
    colours, lowest = (SIGNED, -1) if signed else (MODULUS, 0)
    _show(
        axes, values, colours, label, {lowest: f"{lowest}".replace("-", "\N{MINUS SIGN}"), 1: "1"}
    )


def show_phase(axes: Axes, values: Array, faint_below: float = 0) -> None:
    """A heat map of the phase, left white where the modulus is too small to have one."""
    phase = np.ma.masked_where(np.abs(values) <= faint_below, np.angle(values))
    _show(axes, phase, PHASE, "phase", {-np.pi: "\N{MINUS SIGN}π", np.pi: "π"})


def _show(
    axes: Axes, values: Array, colours: LinearSegmentedColormap, label: str, ends: dict[float, str]
) -> None:
    image = axes.imshow(
        values, cmap=colours, vmin=min(ends), vmax=max(ends), aspect="auto", interpolation="none"
    )
    axes.spines[:].set(visible=True, color=FAINT)
    height = axes.figure.bbox.height / axes.figure.dpi
    bar = axes.figure.colorbar(
        image, ax=axes, location="bottom", shrink=0.7, aspect=25, pad=0.08 / height, label=label
    )
    ticks = ends | {0: "0"}
    bar.set_ticks(list(ticks), labels=list(ticks.values()))
    bar.outline.set(visible=False)
