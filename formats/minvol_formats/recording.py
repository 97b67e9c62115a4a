"""All that is known of a matrix's channels and samples: one object, from the reader to the job.

Sample numbers count in the file, so they include the samples that `missing=drop` took out of X.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat

from minvol import Options
from minvol.arrays import Array
from minvol_formats.messages import plural
from minvol_formats.options import Layout

Names = tuple[str, ...]
Ranges = tuple[tuple[NonNegativeInt, NonNegativeInt], ...]
Place = tuple[float, float, float] | None

BY_CHANNEL = ("channel_names", "kinds", "units", "positions")


class Reference(BaseModel):
    """A channel that is not fitted, and shows what an artefact looks like."""

    model_config = ConfigDict(frozen=True)

    name: str
    kind: str


class Recording(BaseModel):
    """What a file says of its channels and samples."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    channel_names: Names | None = Field(
        None,
        description="From the file's labels. Without labels, and where channels were excluded, "
        "the numbers that the remaining ones have in the file.",
    )
    has_names: bool = Field(False, description="Whether `channel_names` are labels from the file.")
    kinds: Names | None = Field(None, description="Of each channel, such as eeg, or unknown.")
    units: Names | None = Field(None, description="Of each channel, where the file says.")
    positions: tuple[Place, ...] | None = Field(
        None, description="Of each sensor, in metres in MNE's head frame, where the file says."
    )
    bads: Names = Field((), description="The channels that the file marks as bad.")
    references: tuple[Reference, ...] = Field((), description="The EOG and ECG beside X.")
    acquisition: dict[str, str] = Field(
        {}, description="What other data must share for a fit to apply, such as CTF's compensation."
    )
    rate: PositiveFloat | None = Field(None, description="Samples a second, where the file says.")
    breaks: tuple[NonNegativeInt, ...] = Field((), description="Where a new stretch starts.")
    bad_ranges: Ranges = Field((), description="The samples that are annotated as bad.")
    dropped: Ranges = Field((), description="The file's samples that X lacks.")
    image_shape: tuple[int, int] | None = Field(None, description="Where samples are pixels.")
    channel_axis: int | None = Field(None, description="Of an image: 0 or 2.")
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, described: Any) -> Self:
        """From a job's `input`, as any version stored it."""
        return cls.model_validate(described or {})

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def of_channels(self, channels: Sequence[int]) -> Self:
        known = {name: values for name in BY_CHANNEL if (values := getattr(self, name))}
        taken = {name: tuple(values[i] for i in channels) for name, values in known.items()}
        return self.but(**{name: each if any(each) else None for name, each in taken.items()})

    def defaults(self, options: Options) -> dict[str, Any]:
        """The solver's options that the file implies, of those that were not given."""
        implied = {"rate": self.rate, "ignore": list(self.bad_ranges), "breaks": list(self.breaks)}
        return {
            name: value
            for name, value in implied.items()
            if value and getattr(options, name) is None
        }

    def for_solver(self, options: Options, n: int) -> dict[str, Any]:
        """`ignore` and `breaks`, which count in the file, as they count in an X of n samples."""
        if not self.dropped:
            return {}
        ends = self.in_matrix(np.array(options.ignore or [], int)).tolist()
        return {
            "ignore": [(start, stop) for start, stop in ends if start < stop] or None,
            "breaks": self.breaks_in_matrix(options.breaks or (), n) or None,
        }

    def for_fit(self, left_out: Array) -> dict[str, Any]:
        """The fields that a fit takes from this. An image that has lost pixels has no shape."""
        return {
            "acquisition": self.acquisition,
            "left_out": self.in_file(left_out),
            "dropped": self._dropped() if self.dropped else None,
            "image_shape": None if self.dropped else self.image_shape,
            "channel_axis": self.channel_axis,
        }

    def notes_on(self, options: Options) -> list[str]:
        """What a fit with these options makes of the annotations."""
        ranges = f"{plural(len(self.bad_ranges), 'range')} of samples annotated as bad"
        if set(self.bad_ranges) <= set(options.ignore or ()):
            return [f"Ignored {ranges}."] if self.bad_ranges else []
        return [f"The file has {ranges}, but ignore was given in their place."]

    def in_matrix(self, samples: Any) -> Array:
        """For each of these samples of the file, its column of X, or the next that X has."""
        return np.asarray(samples - np.searchsorted(self._dropped(), samples), int)

    def in_file(self, columns: Array) -> Array:
        """For each of these columns of X, its sample of the file."""
        dropped = self._dropped()
        return columns + np.searchsorted(dropped - np.arange(len(dropped)), columns, side="right")

    def breaks_in_matrix(self, breaks: Sequence[int], n: int) -> list[int]:
        """Of an X with n columns. A stretch that was dropped whole leaves no break of its own."""
        return sorted(set(self.in_matrix(np.array(breaks, int)).tolist()) - {0, n})

    def _dropped(self) -> Array:
        return np.concatenate([np.arange(*each) for each in ((0, 0), *self.dropped)])


class Source(Recording):
    """What was read."""

    format: str
    variable: str | None
    layout: Layout | None = Field(None, description="Whether the samples were columns or rows.")
    shape: tuple[int, int] = Field(description="Channels and samples, after exclude and missing.")
    dtype: str
    sha256: str = Field(description="Of the file, as sha256sum prints it, or of several joined.")


def as_places(positions: Array | None) -> tuple[Place, ...] | None:
    """From d x 3, with NaN where a place is unknown."""
    rows = () if positions is None else positions.tolist()
    found = tuple(tuple(row) if np.isfinite(row).all() else None for row in rows)
    return found if any(found) else None


def as_ranges(mask: Array) -> Ranges:
    """The runs of true entries."""
    ends = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return tuple(zip(ends[::2], ends[1::2], strict=True))
