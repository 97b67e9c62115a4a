"""The stretch of samples that a plot shows, and curves along it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from minvol import Factorization, InputError
from minvol.arrays import Array
from minvol_plots.options import PlotOptions
from minvol_plots.style import VERMILION, letters_across

_BLOCK = 2**21  # values read at a time
_SETTLING = 3  # periods of a filter's cut-off, read on either side
_LONGEST_MARGIN = 2**17
LEFT_OUT = "left out of the fit"

Reader = Callable[[slice], Array]  # these samples of some curves, as curves x samples


@dataclass(frozen=True)
class Envelope:
    """The extremes of some curves within each bin, so that no spike is lost. Of complex curves,
    those of the modulus."""

    low: Array  # curves x bins
    high: Array
    floor: Array  # of each curve, over the samples that the fit used: a glitch sets no scale
    ceiling: Array


@dataclass(frozen=True)
class Timeline:
    edges: Array  # of the bins, in samples
    rate: float | None
    left_out: Array  # the sorted numbers of samples
    length: int  # of the whole recording
    highpass: float | None  # Hz

    @classmethod
    def of(cls, fit: Factorization, options: PlotOptions, bins: int) -> Self:
        shown = options.samples(fit.S.shape[1], fit.rate)
        edges = np.linspace(shown.start, shown.stop, min(len(shown), bins) + 1).round().astype(int)
        highpass = fit.highpass if options.highpass is None else options.highpass
        if highpass and not (fit.rate or 0) / 2 > highpass >= (fit.rate or 0) * 1e-6:
            raise InputError(
                "highpass needs a fit with a rate, and must be below half of it.", "highpass"
            )
        return cls(edges, fit.rate, fit.unused_columns, fit.S.shape[1], highpass)

    @property
    def samples(self) -> int:
        return int(self.edges[-1] - self.edges[0])

    @property
    def times(self) -> Array:
        """The bins' edges, in the unit of the axis."""
        return self.edges / (self.rate or 1)

    def filtered(self, read: Reader, start: int, stop: int) -> Array:
        """These samples, through the fit's kind of filter if there is to be one."""
        if not (self.highpass and self.rate):
            return np.asarray(read(slice(start, stop)))
        from scipy.signal import butter, sosfiltfilt

        margin = min(round(_SETTLING * self.rate / self.highpass), _LONGEST_MARGIN)
        first = max(0, start - margin)
        block = np.asarray(read(slice(first, min(stop + margin, self.length))))
        sections = butter(4, self.highpass, "highpass", fs=self.rate, output="sos")
        block = sosfiltfilt(sections, block, padlen=min(margin, block.shape[1] - 1))
        return np.asarray(block[:, start - first : stop - first])

    def envelope(self, read: Reader, curves: int) -> Envelope:
        lows, highs, floors, ceilings = [], [], [], []
        step = max(1, _BLOCK * (len(self.edges) - 1) // (self.samples * curves))
        for at in range(0, len(self.edges) - 1, step):
            edges = self.edges[at : at + step + 1]
            block = self.filtered(read, edges[0], edges[-1])
            block = np.abs(block) if np.iscomplexobj(block) else block
            lows.append(np.fmin.reduceat(block, edges[:-1] - edges[0], axis=1))
            highs.append(np.fmax.reduceat(block, edges[:-1] - edges[0], axis=1))
            first, last = np.searchsorted(self.left_out, edges[[0, -1]])
            used = (lows[-1], highs[-1])
            if last > first:
                used = (np.delete(block, self.left_out[first:last] - edges[0], axis=1),) * 2
            floors.append(np.fmin.reduce(used[0], axis=1, initial=np.inf))
            ceilings.append(np.fmax.reduce(used[1], axis=1, initial=-np.inf))
        low, high = np.hstack(lows), np.hstack(highs)
        floor, ceiling = np.min(floors, axis=0), np.max(ceilings, axis=0)
        has_none = floor > ceiling
        floor[has_none] = np.fmin.reduce(low[has_none], axis=1, initial=0)
        ceiling[has_none] = np.fmax.reduce(high[has_none], axis=1, initial=0)
        return Envelope(low, high, floor, ceiling)

    def draw(self, axes: Axes, low: Array, high: Array, colour: str) -> None:
        """One curve, as the pen would have gone: through both extremes of each bin."""
        zigzag = np.column_stack([low, high])
        zigzag[1::2] = zigzag[1::2, ::-1]
        axes.plot(np.repeat(self.times[:-1], 2), zigzag.ravel(), color=colour, linewidth=0.7)

    def set_axis(self, axes: Axes, share: float = 1) -> None:
        """For axes that take this share of the figure's width."""
        unit = "seconds" if self.rate else "sample"
        unit += f" (above {self.highpass:g} Hz)" if self.highpass else ""
        axes.set(xlim=self.times[[0, -1]], xlabel=unit)
        ticks = np.clip(letters_across(share) // 11, 2, 12)
        axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=not self.rate, steps=[1, 2, 5, 10]))
        is_long = not self.rate and self.samples > max(20_000, self.edges[-1] / 10)
        axes.xaxis.set_major_formatter(EngFormatter(sep="") if is_long else "{x:,.10g}")

    def mark_left_out(self, axes: Axes) -> bool:
        """A bar above each bin that has such a sample, and a wash where most are. True if any."""
        share = np.diff(np.searchsorted(self.left_out, self.edges)) / np.diff(self.edges)
        across = axes.get_xaxis_transform()
        for marked, bottom, alpha in ((share > 0, 0.96, 1), (share >= 0.5, 0, 0.15)):
            runs = self.times[np.flatnonzero(np.diff(np.r_[0, marked, 0]))].reshape(-1, 2)
            spans = [(left, right - left) for left, right in runs]
            style: dict[str, Any] = {
                "color": VERMILION,
                "alpha": alpha,
                "linewidth": 1.2 if bottom else 0,
            }
            if spans:
                axes.broken_barh(spans, (bottom, 1 - bottom), transform=across, **style)
        return bool(share.any())


def limits(floor: float, ceiling: float) -> tuple[float, float]:
    """With a margin, and apart even for a flat curve."""
    margin = 0.08 * (ceiling - floor) or 0.1 * abs(floor) or 1
    return floor - margin, ceiling + margin
