"""The options for files. The HTTP request and the command's flags follow from these models."""

from typing import Annotated, Any, Literal

import orjson
from pydantic import BeforeValidator, Field, StrictInt, StrictStr

from minvol import InputError, Options
from minvol.options import Arguments
from minvol.prepare.validation import check_shape

Layout = Literal["columns", "rows"]


def as_list(value: Any) -> Any:
    """A query, a form field or a flag gives a list as `a,b`, and R or MATLAB a list of one bare."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _as_name_list(value: Any) -> Any:
    is_json = isinstance(value, str) and value.startswith('["')
    return orjson.loads(value) if is_json else as_list(value)


NameList = Annotated[list[StrictStr], BeforeValidator(_as_name_list)]


class FileOptions(Arguments):
    """How to read a matrix from a file."""

    layout: Layout | None = Field(
        None,
        description="Whether the file's samples are its columns or its rows. By default its "
        "columns, except in a table with more rows than columns.",
    )
    variable: str | None = Field(
        None, description="Which matrix or sheet to take from a file that holds several."
    )
    channel_axis: int | None = Field(
        None,
        ge=-1,
        le=2,
        description="Of an array with three axes: 0 or 2 for an image with a spectrum in each "
        "pixel. By default 1, which is trials x channels x samples.",
    )
    exclude: Annotated[list[StrictInt | StrictStr], BeforeValidator(as_list)] | None = Field(
        None,
        description="Channels to leave out, by name or by number from 0, separated by commas. "
        "Time, counters and triggers are left out unasked, unless the list has none in it.",
    )
    channel_names: NameList | None = Field(
        None,
        description="A name for each of the file's channels, in place of its own: separated by "
        "commas, or as a JSON list.",
    )
    missing: Literal["refuse", "drop"] = Field(
        "refuse", description="Whether to refuse missing values or drop the samples that have one."
    )
    header: bool | None = Field(
        None, description="Whether a table's first row is labels. By default it is recognised."
    )
    row_labels: bool | None = Field(
        None,
        description="Whether a table's first column is labels. By default it is recognised.",
    )
    decimal: Literal["point", "comma"] | None = Field(
        None, description="A text file's decimal mark. By default it is recognised."
    )

    def check_shape(self, d: int, n: int) -> None:
        """Refuse d channels of n samples, if the request has no use for that shape."""

    def other_layout(self) -> str:
        """Advice for a matrix that looks transposed. A layout that is settled gets none."""
        return "" if self.layout else " If each row of the file is a sample, give layout=rows."


class FactorizeOptions(FileOptions, Options):
    """How to read a matrix, and how to factorize it."""

    def solver_options(self) -> Options:
        return Options.parse(**{name: getattr(self, name) for name in Options.model_fields})

    def check_shape(self, d: int, n: int) -> None:
        if d > n and self.rank is None and self.init is None:
            fix = "Record more" if self.layout else "If each is a channel, record more"
            fix += f", or give a rank below {n}" if n > 2 and self.layout else ""
            raise InputError(
                f"The matrix was read as {d} x {n}, which is too few samples ({n}) for its {d} "
                f"channels.{self.other_layout()} {fix}.",
                "X" if self.layout else "layout",
            )
        check_shape(d, n, self)
