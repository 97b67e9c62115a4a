"""How the channels lie: on a head, in an image patch, along a spectrum, or merely in a row."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from minvol import Factorization, InputError
from minvol.arrays import Array
from minvol.origins.scalp import FEWEST_ELECTRODES, placed, standard_places
from minvol_plots.style import BLUE, GREY, MODULUS, SIGNED
from minvol_plots.units import comparable
from minvol_plots.wavelengths import wavelengths

_SMALLEST_SIDE = 4

# Each shape paints atoms (d x m, with peaks of 1) into unit squares of one axes, whose y runs
# down, given their top left corners (m x 2).


@dataclass(frozen=True)
class Scalp:
    channels: Array  # those that have a place
    info: Any  # MNE's, of these channels
    noun = "scalp map"
    most = 128  # that one plot has time for

    def paint(self, axes: Axes, atoms: Array, corners: Array) -> None:
        from mne.viz import plot_topomap

        is_complex = np.iscomplexobj(atoms)
        for atom, (x, y) in zip(atoms.T, corners, strict=True):
            values = (np.abs(atom) if is_complex else atom)[self.channels]
            peak = max(np.abs(values).max(), 0.1)  # an atom that is off the head stays pale
            head = axes.inset_axes((x, y, 1, 1), transform=axes.transData)
            plot_topomap(
                values,
                self.info,
                axes=head,
                cmap=MODULUS if is_complex else SIGNED,
                vlim=(0 if is_complex else -peak, peak),
                contours=0,
                sensors="k," if len(corners) == 1 else False,
                res=48,
                show=False,
            )


@dataclass(frozen=True)
class Patch:
    shape: tuple[int, ...]  # height, width and perhaps 3 colours
    noun = "tile"
    most = 1024

    def paint(self, axes: Axes, atoms: Array, corners: Array) -> None:
        shades = np.abs(atoms) if np.iscomplexobj(atoms) else (atoms + 1) / 2
        height, width = np.array(self.shape[:2]) / max(self.shape[:2])
        for atom, (x, y) in zip(shades.T, corners, strict=True):
            image, extent = atom.reshape(self.shape), (x, x + width, y + height, y)
            axes.imshow(image, "gray", vmin=0, vmax=1, extent=extent, interpolation="none")


@dataclass(frozen=True)
class Spectrum:
    places: Array
    label: str
    noun = "spectrum"
    most = 256

    def paint(self, axes: Axes, atoms: Array, corners: Array) -> None:
        order = np.argsort(self.places)
        across = np.interp(self.places[order], self.places[order[[0, -1]]], (0.08, 0.92))
        zero = 0.5 if atoms.min() < -0.1 else 0.9
        for atom, (x, y) in zip(atoms[order].T, corners, strict=True):
            axes.plot(x + across[[0, -1]], [y + zero] * 2, color=GREY, linewidth=0.8, zorder=0)
            axes.plot(x + across, y + zero * (1 - 0.98 * atom), color=BLUE, linewidth=1.2)


@dataclass(frozen=True)
class Row:
    noun = "weight in each channel"
    most = 256

    def paint(self, axes: Axes, atoms: Array, corners: Array) -> None:
        heights = np.abs(atoms) if np.iscomplexobj(atoms) else atoms
        across = np.linspace(0.08, 0.92, len(atoms) + 1)  # or neighbours would run together
        for atom, (x, y) in zip(heights.T, corners, strict=True):
            axes.plot(x + across[[0, -1]], [y + 0.5] * 2, color=GREY, linewidth=0.8, zorder=0)
            axes.stairs(y + 0.5 - atom / 2, x + across, baseline=y + 0.5, fill=True, color=BLUE)


Shape = Scalp | Patch | Spectrum | Row


def shape_of(fit: Factorization, tile: str | None = None) -> Shape:
    if tile is None:
        if axis := wavelengths(fit):
            return Spectrum(*axis)
        return _scalp(fit) or _patch(fit) or Row()
    shape = tuple(map(int, tile.split("x")))
    if math.prod(shape) != len(fit.A):
        message = f"A tile of {tile} has {math.prod(shape)} values, and an atom has {len(fit.A)}."
        raise InputError(message, "tile")
    return Patch(shape)


def paint(axes: Axes, shape: Shape, A: Array, shown: Array, corners: Array) -> None:
    """The atoms `shown` of A, on bare axes that just hold them."""
    shape.paint(axes, comparable(A)[0][:, shown], corners)
    right, bottom = corners.max(axis=0) + 1
    axes.set(xlim=(0, right), ylim=(bottom, 0), aspect="equal")
    axes.set_axis_off()


def _scalp(fit: Factorization) -> Scalp | None:
    places = standard_places(fit.channel_names) if fit.positions is None else fit.positions
    if places is None or len(channels := placed(places)) < FEWEST_ELECTRODES:
        return None
    import mne

    info = mne.create_info(len(channels), 1, "eeg")
    named = dict(zip(info.ch_names, places[channels], strict=True))
    montage = mne.channels.make_dig_montage(named, coord_frame="head")
    return Scalp(channels, info.set_montage(montage, verbose="error"))


def _patch(fit: Factorization) -> Patch | None:
    """The channels are a square image if each is closer to those beside and below it than to
    the one half a patch away. The distances are between rows of A, which carries X's scale."""
    d = len(fit.A)
    for colours in (1, 3):
        side = math.isqrt(d // colours)
        if side < _SMALLEST_SIDE or side * side * colours != d:
            continue
        pixels = fit.A.reshape(side, side, -1) / np.abs(fit.A).max()
        neighbours = max(np.linalg.norm(np.diff(pixels, axis=at), axis=2).max() for at in (0, 1))
        half_across = np.linalg.norm(pixels - np.roll(pixels, (side // 2,) * 2, (0, 1)), axis=2)
        if neighbours < 0.9 * np.median(half_across):
            return Patch((side, side, 3)[: 2 if colours == 1 else 3])
    return None
