"""To and from a DataFrame. This imports pandas, so it is itself imported only when needed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from minvol.arrays import Array
from minvol.containers.unpacked import Unpacked, match_channels
from minvol.errors import InputError
from minvol.prepare.validation import as_numeric


def unpack_frame(frame: Any, wanted: Sequence[str] | None) -> Unpacked:
    """The index names the channels, unless it only counts them."""
    is_named = not frame.index.equals(pd.RangeIndex(len(frame)))
    names = tuple(map(str, frame.index)) if is_named else None
    rows: slice | list[int] = slice(None)
    if len(frame.columns) < len(frame) and _has_channels_as_columns(frame, wanted):
        raise InputError(
            "X looks transposed: its columns are named like channels, and it has more rows. "
            "Pass X.T, or X.to_numpy() if each row is a channel.",
            "X",
        )
    if wanted is not None and names is not None:
        rows, names = match_channels(names, wanted), tuple(wanted)

    def as_channels(values: Array) -> Any:
        whole = frame.to_numpy()
        whole = whole.astype(np.result_type(whole, values))
        whole[rows] = values
        return pd.DataFrame(whole, frame.index, frame.columns).infer_objects()

    return Unpacked(
        as_numeric(_numbers(frame.iloc[rows].to_numpy())),
        names,
        as_channels=as_channels,
        as_sources=lambda values: pd.DataFrame(values, columns=frame.columns),
    )


def _has_channels_as_columns(frame: Any, wanted: Sequence[str] | None) -> bool:
    """As in most tables: words across the top, and numbers or times down the side."""
    if wanted is not None:
        return set(wanted) <= set(map(str, frame.columns))
    return bool(frame.columns.inferred_type == "string" != frame.index.inferred_type)


def _numbers(values: Array) -> Array:
    """pandas gives its nullable types, and a transposed table of mixed types, as objects."""
    if values.dtype != object:
        return values
    return np.asarray(np.where(pd.isna(values), np.nan, values).tolist())
