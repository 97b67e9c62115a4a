"""Samples as users hold them: a matrix, a DataFrame, trials, an image, or an MNE recording.

Neither pandas nor MNE is imported here. A user who has one of their objects has imported them.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minvol.containers.images import from_three_axes
from minvol.containers.unpacked import Unpacked, joined
from minvol.prepare.validation import as_numeric

__all__ = ["Unpacked", "unpack"]

_RECORDINGS = (("mne.io", "BaseRaw"), ("mne.epochs", "BaseEpochs"), ("mne.evoked", "Evoked"))


def unpack(
    X: Any, channel_names: Sequence[str] | None = None, channel_axis: int | None = None
) -> Unpacked:
    """X as a matrix, without reading its entries.

    With `channel_names`, those of a fit, a container that names its channels gives just these, in
    this order, and `as_channels` leaves its other channels as they are.
    """
    if isinstance(X, Unpacked):
        return X
    if isinstance(X, list | tuple) and X and all(map(_is_recording, X)):
        return _unpack_all(X, channel_names, channel_axis)
    if _is_instance(X, "pandas", "DataFrame"):
        from minvol.containers.frames import unpack_frame

        return unpack_frame(X, channel_names)
    if any(_is_instance(X, *kind) for kind in _RECORDINGS):
        from minvol.containers.mne_objects import unpack_recording

        return unpack_recording(X, channel_names)
    if getattr(X, "ndim", None) == 3:
        return from_three_axes(np.asanyarray(X), channel_axis)
    return Unpacked(as_numeric(X))


def _unpack_all(
    recordings: Sequence[Any], wanted: Sequence[str] | None, axis: int | None
) -> Unpacked:
    """By default, with the channels that all of them name and none marks as bad."""
    parts = [unpack(recording, wanted, axis) for recording in recordings]
    named = [part.channel_names for part in parts if part.channel_names]
    if len(set(named)) > 1:
        infos = [getattr(recording, "info", None) for recording in recordings]
        bad = {name for info in infos if isinstance(info, dict) for name in info["bads"]}
        wanted = [name for name in named[0] if name not in bad]
        parts = [unpack(recording, wanted) for recording in recordings]
    return replace(joined(parts), image_shape=None)


def _is_recording(X: object) -> bool:
    """A list of rows, or of lists, is a matrix instead."""
    return getattr(X, "ndim", 0) in (2, 3) or any(_is_instance(X, *kind) for kind in _RECORDINGS)


def _is_instance(X: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(X, getattr(sys.modules[module], name))
