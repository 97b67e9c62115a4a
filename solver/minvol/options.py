"""The options of `factorize`. The HTTP request and the command's flags follow from this model."""

import json
import re
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from minvol.arrays import Matrix
from minvol.errors import InputError

Method = Literal["auto", "likelihood", "spectral", "nonnegative", "ladmm"]
Offset = Literal["auto", "none", "fit"]
DiagnosticsLevel = Literal["none", "standard", "thorough"]
Outliers = Literal["drop", "keep"]
Domain = Literal["samples", "time-frequency"]

MAX_SEED = 2**53 - 1  # the largest integer that survives every JSON reader


class Arguments(BaseModel):
    """Named arguments that are checked once and refuse unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, /, **arguments: Any) -> Self:
        """Build the model, or raise an `InputError` on the first bad argument."""
        try:
            return cls.model_validate(arguments)
        except ValidationError as error:
            fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))[:60]
        if isinstance(cause := fault.get("ctx", {}).get("error"), InputError):
            raise InputError(str(cause), ".".join(filter(None, [field, cause.field])) or None)
        if fault["type"] == "extra_forbidden":
            names = cls._names_at(fault["loc"][:-1])
            close = get_close_matches(str(fault["loc"][-1]), names, n=1)
            fix = f"Did you mean {close[0]!r}?" if close else f"Use {', '.join(names)}."
            raise InputError(f"Unknown option {field!r}. {fix}", field)
        message = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{field}: {message}" if field else message, field or None)

    @classmethod
    def _names_at(cls, path: tuple[int | str, ...]) -> list[str]:
        inner = cls.model_fields[str(path[0])].annotation if path else None
        if isinstance(inner, type) and issubclass(inner, Arguments):
            return inner._names_at(path[1:])
        return list(cls.model_fields)


class Options(Arguments):
    """How to factorize."""

    method: Method = Field(
        "auto",
        description="auto: an exactly sparse answer if there is one, or else the model that "
        "suits the data. likelihood: independent samples. spectral: rhythms and bursts. "
        "nonnegative: spectra, images and counts. ladmm: the volume problem alone.",
    )
    rank: int | None = Field(
        None,
        ge=2,
        description="The number of components, k. By default, directions that hold only rounding "
        "error or sensor noise are dropped. It may be more than the channels.",
    )
    offset: Offset = Field(
        "auto",
        description="none: b = 0. fit: learn b. auto: keep a b only if the data clearly has one.",
    )
    diagnostics: DiagnosticsLevel = Field(
        "standard", description="How hard to check whether A can be trusted."
    )
    seed: int = Field(0, ge=0, le=MAX_SEED, description="Seeds the random starts.")
    tol: float = Field(
        1e-9,
        gt=0,
        lt=1,
        description="L-ADMM has converged when both relative residuals are below this, "
        "or, on inexact data, when the objective has settled.",
    )
    max_iter: int = Field(
        20_000, ge=1, le=10_000_000, description="The most iterations of each stage."
    )
    time_limit: float | None = Field(
        None, gt=0, description="Seconds after which the solve returns its best answer."
    )
    init: Matrix | None = Field(None, description="A starting A, d x k, whose order is kept.")
    outliers: Outliers = Field(
        "drop",
        description="drop: leave out glitches, loud noise, and samples at which a channel is "
        "stuck or saturated. keep: fit every sample.",
    )
    ignore: list[tuple[int, int]] | None = Field(
        None,
        description="Ranges of samples to leave out of the fit, counted from 0 with each stop "
        "excluded, such as 100:200,900:950.",
    )
    breaks: list[int] | None = Field(
        None,
        description="The samples at which a new stretch starts, such as 2000,4000: after a pause, "
        "or with each trial. No level or filter is carried across one. By default, the file's.",
    )
    rate: float | None = Field(
        None, ge=1e-15, le=1e18, description="Samples a second. By default, the file's."
    )
    highpass: float | None = Field(
        None,
        gt=0,
        description="Fit on a copy without the frequencies below this many Hz. It needs the rate. "
        "By default, drift is found and taken out.",
    )
    domain: Domain = Field(
        "samples",
        description="time-frequency: fit short spectra, as more sounds than channels need. "
        "The sources are still given in samples.",
    )

    @property
    def atoms(self) -> int | None:
        """k, if `rank` or `init` sets it."""
        return self.rank or (None if self.init is None else self.init.shape[-1])

    @field_validator("ignore", mode="before")
    @classmethod
    def _read_ranges(cls, given: Any) -> Any:
        ranges = given.tolist() if hasattr(given, "tolist") else given
        if isinstance(given, str) and re.fullmatch(r"[\s\d,:]*", given):
            ranges = [part.split(":") for part in given.split(",") if part.strip()]
        elif isinstance(given, str) and re.fullmatch(r"\[(\s*\[[\s\d,]*\],?)*\s*\]", given):
            ranges = json.loads(given)
        is_listed = isinstance(ranges, list | tuple)
        if ranges is None or (is_listed and all(_is_range(pair) for pair in ranges)):
            return ranges or None
        example = "100:200,900:950" if isinstance(given, str) else "[[100, 200], [900, 950]]"
        raise ValueError(f"give ranges of samples, each start below its stop, such as {example}.")

    @field_validator("breaks", mode="before")
    @classmethod
    def _read_breaks(cls, given: Any) -> list[int] | None:
        if given is None:
            return None
        with suppress(TypeError, ValueError):
            items = re.findall(r"[^][,\s]+", given) if isinstance(given, str) else given
            if min(samples := {int(str(item)) for item in items}, default=0) >= 0:
                return sorted(samples - {0}) or None
        raise ValueError("give the numbers of samples, counted from 0, such as 2000,4000.")


def _is_range(pair: Any) -> bool:
    try:
        start, stop = (int(str(end)) for end in pair)
    except (TypeError, ValueError):
        return False
    return not isinstance(pair, str) and 0 <= start < stop
