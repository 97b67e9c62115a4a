"""The options of a plot. The HTTP query follows from this model."""

import math
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from minvol.errors import InputError
from minvol.options import Arguments

USUAL_WIDTH = 816  # 8.5 inches
MAP_HEIGHT = 260  # of a card's map, in pixels


def _numbers(value: Any) -> Any:
    """A query gives a list as `0,3`, or by repeating its name."""
    items = value if isinstance(value, list | tuple) else [value]
    parts = (item.split(",") if isinstance(item, str) else [item] for item in items)
    return [number for part in parts for number in part if number != ""]


class PlotOptions(Arguments):
    """What a plot shows, and how wide."""

    width: int = Field(
        USUAL_WIDTH,
        ge=280,
        le=2400,
        description="In a web page's pixels, 96 to the inch. The words keep their size.",
    )
    start: float | None = Field(
        None,
        ge=0,
        description="Where the time courses begin: in seconds if the rate is known, "
        "otherwise in samples.",
    )
    stop: float | None = Field(None, gt=0, description="Where they end.")
    highpass: float | None = Field(
        None,
        ge=0,
        description="Show time courses without their drift below this many Hz. "
        "By default the fit's highpass; 0 shows them as they are.",
    )
    component: int = Field(0, ge=0, description="Whose card `component` draws.")
    part: Literal["all", "summary", "source"] = Field(
        "all", description="Of a card. summary: the atom and the spectrum. source: the time course."
    )
    components: Annotated[list[int], BeforeValidator(_numbers)] = Field(
        [0], description="Those that `removal` takes out, separated by commas."
    )
    tile: str | None = Field(
        None,
        pattern=r"^[1-9]\d{0,3}x[1-9]\d{0,3}(x3)?$",
        description="Show each atom as an image of this height and width, such as 8x12, or 8x8x3 "
        "in colour. By default square patches are recognised.",
    )

    def samples(self, n: int, rate: float | None) -> range:
        """Those from `start` to `stop`, of a recording of n."""
        start = round(min((self.start or 0) * (rate or 1), n))
        stop = round(min((self.stop or math.inf) * (rate or 1), n))
        if stop - start < 2:
            end = f"{n / rate:,.10g} s" if rate else f"{n:,} samples"
            raise InputError(f"That range is empty. The recording runs from 0 to {end}.", "start")
        return range(start, stop)
