"""Samples as users hold them: a matrix, a DataFrame, an array of trials, or an MNE recording.

Neither pandas nor MNE is imported here. A user who has one of their objects has imported them.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from minvol.containers.unpacked import Unpacked, from_trials
from minvol.prepare.validation import as_numeric

__all__ = ["Unpacked", "unpack"]

_RECORDINGS = (("mne.io", "BaseRaw"), ("mne.epochs", "BaseEpochs"), ("mne.evoked", "Evoked"))


def unpack(X: Any, channel_names: Sequence[str] | None = None) -> Unpacked:
    """X as a matrix, without reading its entries.

    With `channel_names`, those of a fit, a container that names its channels gives just these, in
    this order, and `as_channels` leaves its other channels as they are.
    """
    if isinstance(X, Unpacked):
        return X
    if _is_instance(X, "pandas", "DataFrame"):
        from minvol.containers.frames import unpack_frame

        return unpack_frame(X, channel_names)
    if any(_is_instance(X, *kind) for kind in _RECORDINGS):
        from minvol.containers.mne_objects import unpack_recording

        return unpack_recording(X, channel_names)
    if getattr(X, "ndim", None) == 3:
        return from_trials(np.asanyarray(X))
    return Unpacked(as_numeric(X))


def _is_instance(X: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(X, getattr(sys.modules[module], name))
