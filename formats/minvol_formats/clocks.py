"""What a table's columns of time say: its rate, its breaks, and channels of another rate."""

from collections import Counter
from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np

from minvol.arrays import Array
from minvol_formats.grid import Grid
from minvol_formats.non_signals import SECONDS, is_clock, is_ramp
from minvol_formats.recording import Names

_FILLED = 0.9  # of the cells of a clock, down to its last
_PAUSE = 10  # steps of the clock
_SHORTEST_STRETCH = 50  # samples, on average; shorter ones are packets, stamped as they came


def timing(
    grid: Grid, names: Names | None, unwanted: Collection[int]
) -> tuple[dict[str, Any], dict[int, str]]:
    """The `rate` and `breaks` of most channels, and the other channels, each with its reason.

    A channel goes by the column of time that has as many values as itself.
    """
    if not names or not (clocks := [i for i, name in enumerate(names) if is_clock(name, "")]):
        return {}, {}
    others = ~np.isin(np.arange(len(names)), clocks)
    times = grid.without(others, np.zeros(grid.shape[1], bool)).load().real
    found = [_read(values, names[i]) for i, values in zip(clocks, times, strict=True)]
    wanted = [i for i in range(len(names)) if i not in unwanted]
    lengths = np.zeros(len(names), int)
    for channels, _, values in grid.tiles() if clocks[1:] else ():
        lengths[channels] += np.count_nonzero(~np.isnan(values), axis=1)
    own = {i: found[np.abs(lengths[clocks] - lengths[i]).argmin()] for i in wanted}
    votes = Counter(own.values())
    rate, breaks = max(found, key=lambda each: (bool(each[0]), votes[each], each[0] or 0))
    slower = (i for i, (its, _) in own.items() if its and rate and abs(its / rate - 1) > 1e-3)
    reason = f"its rate is not {rate or 0:g} Hz"
    return {"rate": rate, "breaks": breaks}, dict.fromkeys(slower, reason)


def offer_rate(grid: Grid, names: Names | None) -> list[str]:
    """A note for a column of time with no unit, which gives no rate by itself."""
    for at, name in enumerate(names or ()):
        if name.isalpha() and is_clock(name, ""):
            times = grid.without(np.arange(grid.shape[0]) != at, np.zeros(grid.shape[1], bool))
            if rate := _read(times.load().real[0], "seconds")[0]:
                cause = f"{name!r} has no unit, so the rate is unknown."
                return [f"{cause} If it is in seconds, give rate={rate:.9g}."]
    return []


def _read(times: Array, name: str) -> tuple[float | None, tuple[int, ...]]:
    """The rate, if the name gives the unit, and where the clock jumps or starts again."""
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 4 or len(known) < _FILLED * (count := known[-1] + 1):
        return None, ()
    times = np.interp(np.arange(count), known, times[known])
    if known[0]:  # which `interp` leaves level
        times[: known[0]] -= np.arange(known[0], 0, -1) * np.median(np.diff(times))
    with np.errstate(all="ignore"):
        steps = np.diff(times) / np.median(np.diff(times))
    breaks = np.flatnonzero(~((steps > -1) & (steps < _PAUSE))) + 1
    if (len(breaks) + 1) * _SHORTEST_STRETCH > count:
        breaks = breaks[:0]
    unit, longest = (
        SECONDS.fullmatch(normalize("NFKC", name)),
        max(np.split(times, breaks), key=len),
    )
    rate = _rate(longest / (1000 if unit[1] else 1)) if unit else None
    return rate, tuple(breaks.tolist())


def _rate(seconds: Array) -> float | None:
    if not is_ramp(seconds):
        return None
    span = seconds[-1] - seconds[0]
    jitter = np.abs(seconds - np.linspace(seconds[0], seconds[-1], len(seconds))).max()
    rate = float((len(seconds) - 1) / span)
    if not (0 < rate < np.inf and jitter * rate < 1):  # samples are missing
        return None
    is_whole = abs(rate - round(rate)) <= rate * (2 * jitter / span + 1e-9)
    return float(round(rate)) if is_whole and rate >= 1 else rate
