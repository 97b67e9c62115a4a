"""A 3-D array: an image with a spectrum in each pixel, or trials."""

import numpy as np

from minvol.arrays import Array
from minvol.containers.unpacked import Unpacked, from_trials
from minvol.errors import InputError
from minvol.prepare.signs import is_nonnegative
from minvol.prepare.validation import as_numeric

_LOOKED_AT = 100_000  # entries


def from_three_axes(X: Array, channel_axis: int | None) -> Unpacked:
    """An image's pixels become samples row by row, and its sources go back along the same axis."""
    if channel_axis not in (None, 0, 1, 2, -1):
        raise InputError(f"channel_axis must be 0, 1 or 2, not {channel_axis!r}.", "channel_axis")
    if channel_axis is None and _is_plainly_an_image(X):
        raise InputError(
            f"X is {' x '.join(map(str, X.shape))}, and looks like an image rather than trials. "
            f"Which axis has the channels? Give channel_axis=2 for {X.shape[2]} bands in each "
            f"pixel, channel_axis=0 for {len(X)}, or channel_axis=1 for trials of {X.shape[1]} "
            "channels.",
            "channel_axis",
        )
    if channel_axis is None or channel_axis == 1:
        return from_trials(X)
    axis = int(channel_axis) % 3
    d, height, width = (bands := np.moveaxis(X, axis, 0)).shape

    def as_image(values: Array) -> Array:
        return np.moveaxis(values.reshape(len(values), height, width), 0, axis)

    matrix, image = as_numeric(bands.reshape(d, height * width)), (height, width)
    return Unpacked(matrix, as_channels=as_image, as_sources=as_image, image_shape=image)


def _is_plainly_an_image(X: Array) -> bool:
    """Amounts of light, not a recording on an offset; and not a few channels of long trials."""
    count, d, length = X.shape
    is_shaped = length < 8 * d or 16 <= min(count, d) >= max(count, d) / 3
    if not (is_shaped and X.size and X.dtype.kind in "iuf"):
        return False
    part = np.asarray(X[:: 1 + X.size // _LOOKED_AT], float)
    with np.errstate(all="ignore"):
        part = np.where(np.isfinite(part), part, 0)
        mean, spread = part.mean(axis=(0, 2)), part.std(axis=(0, 2))
        return bool(is_nonnegative(part) and np.median(spread - 0.05 * np.abs(mean)) > 0)
