"""Channels that are no signal: time, a counter, an id or a total."""

import re
from collections.abc import Sequence

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.channels import Lookup, label
from minvol_formats.grid import Grid
from minvol_formats.messages import listing
from minvol_formats.options import FileOptions
from minvol_formats.table import Names

_TOTAL = re.compile(r"(?i:(grand |sub)?(totals?|sum|mean|average|median|std|stdev)):?|All")
_BESIDE_A_TOTAL = re.compile(r"(?i)(sd|sem?|min|max|var|n|count):?")  # alone, these can be names
MOST_SUMMARIES = 5
_TIME = r"(date|time|date[ _]?time|time[ _]?stamp|clock|sec(ond)?s)s?( ?[(\[].*|[_ ]m?s)?"
# What tables call the column that tells their rows apart.
KEY = re.compile(
    r"(?i)unnamed: \d+|level_\d|id|epoch|trial|subject|condition|class|label|wavelength|wavenumber"
    rf"|((sample|frame|packet|row)[ _]?)?(index|counter|number)|sample|(sub ?)?frame|{_TIME}"
)
SECONDS = re.compile(
    r"(?i)(?:t|time|.*time series|x(?= ?\[))[ _/]*[(\[]?(m?)s(?:ec|econds)?[)\]]?|sec(?:ond)?s"
)

_SHORTEST_RAMP = 4
_BEYOND_CHANCE = 10  # so many values are in order by chance less than once in a million
_MOST_JUDGED = 1 << 20  # samples of a channel


def is_clock(name: str, cell: str) -> bool:
    """Whether a column with this name and this first cell is time."""
    return bool(
        re.fullmatch(f"(?i){_TIME}", name)
        or SECONDS.fullmatch(name)
        or re.match(r"\d\d?:\d\d|\d{4}-\d\d-\d\d", cell)
    )


def find(grid: Grid, excluded: Array, names: Names | None) -> dict[int, str]:
    """The channels of a table that are no signal, each with what it is."""
    found = {
        channel: "named like time or an index"
        for channel, name in enumerate(names or ())
        if KEY.fullmatch(name) or SECONDS.fullmatch(name)
    }
    if candidates := np.flatnonzero(~excluded & _one_sided(grid)).tolist():
        values = dict(zip(candidates, _first_samples(grid, candidates), strict=True))
        found |= {channel: "empty" for channel in candidates if np.isnan(values[channel]).all()}
        if [i for i in candidates if is_ordered(values[i])] == [0]:
            found[0] = "it runs one way throughout, as time does"
        for channel in candidates:
            if is_ramp(values[channel]) or _is_broken_ramp(values[channel]):
                found[channel] = "an even ramp, as time or a counter is"
    return found


def _first_samples(grid: Grid, channels: list[int]) -> Array:
    others, later = np.ones(grid.shape[0], bool), np.zeros(grid.shape[1], bool)
    others[channels], later[_MOST_JUDGED:] = False, True
    return grid.without(others, later).load()


def check_totals(
    grid: Grid, excluded: Array, names: Names | None, options: FileOptions
) -> list[str]:
    """Refuse a summary of the others. Once the user has given `exclude`, note one that it keeps."""
    _refuse_unlabelled_total(grid, excluded)
    suspects = [channel for channel in summaries(names or ()) if not excluded[channel]]
    if not suspects or not names:
        return []
    said = (
        f"Channel {listing(label(i, names) for i in suspects)} is probably a summary of the rest."
    )
    if options.exclude is not None:
        return [f"{said} It was kept, since exclude does not name it."]
    wanted = ",".join(Lookup(len(names), names).spelling(i, names[i]) for i in suspects)
    raise InputError(
        f"{said} Give exclude={wanted} to leave that out, or exclude=none to keep it.", "exclude"
    )


def _refuse_unlabelled_total(grid: Grid, excluded: Array) -> None:
    """A spreadsheet's SUM after the samples, which no label gives away."""
    d, n = grid.shape
    if n <= _BEYOND_CHANCE:
        return
    totals, last = np.zeros((2, d), complex)
    with np.errstate(all="ignore"):
        for channels, samples, values in grid.tiles():
            totals[channels] += values.sum(axis=1)
            if samples.stop >= n:
                last[channels] = values[:, -1]
        ratios = ((totals - last) / last)[~excluded]
    if len(ratios) < 2 or not np.all(np.abs(ratios - 1) < 1e-4):
        return
    # Discrete samples can add up to one of themselves by chance.
    alike = ((block == last[:, None])[~excluded].all(axis=0) for block in grid.column_blocks())
    if sum(map(np.count_nonzero, alike)) < 2:
        raise InputError(
            "The last sample is the sum of the others. Delete it if it is a total, or send .npy "
            "or .mat if it is data."
        )


def summaries(labels: Sequence[str]) -> range:
    """The places of the last labels, if they are such as Total, or Mean and SD."""
    start, has_total = len(labels), False
    for text in map(str.strip, reversed(labels[-MOST_SUMMARIES:])):
        if _TOTAL.fullmatch(text):
            has_total = True
        elif not _BESIDE_A_TOTAL.fullmatch(text):
            break
        start -= 1
    return range(start, len(labels)) if has_total else range(0)


def _one_sided(grid: Grid) -> Array:
    """A mask of the channels that hardly rise or hardly fall, going by a few steps of each tile."""
    rises, falls = np.zeros((2, grid.shape[0]), int)
    for channels, _, values in grid.tiles():
        stride = max(1, values.shape[1] // 64)
        with np.errstate(all="ignore"):
            steps = values[:, 1::stride].real - values[:, :-1:stride].real
        rises[channels] += np.count_nonzero(steps > 0, axis=1)
        falls[channels] += np.count_nonzero(steps < 0, axis=1)
    one_sided: Array = 4 * np.minimum(rises, falls) <= np.maximum(rises, falls)
    return one_sided & (grid.shape[1] >= _SHORTEST_RAMP)


def _steps(values: Array) -> Array:
    """Between the finite values. Complex ones have no order, and so no steps."""
    present = values[np.isfinite(values)]
    with np.errstate(all="ignore"):
        return np.empty(0) if present.imag.any() else np.diff(present.real)


def is_ordered(values: Array) -> bool:
    """Whether the values only climb or only fall, and are too many to do so by chance."""
    steps = _steps(values)
    return len(steps) + 1 >= _BEYOND_CHANCE and bool((steps > 0).all() or (steps < 0).all())


def _is_broken_ramp(values: Array) -> bool:
    """As time is that has gaps, or that starts again with each trial."""
    steps = _steps(values)
    if len(steps) + 1 < _BEYOND_CHANCE:
        return False
    with np.errstate(all="ignore"):
        return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.3) >= 0.9)


def is_ramp(values: Array) -> bool:
    """Whether the values climb or fall evenly, as times do even when rounded or with jitter."""
    places = np.flatnonzero(np.isfinite(values))
    present = values[places]
    if len(present) < _SHORTEST_RAMP or present.imag.any():
        return False
    with np.errstate(all="ignore"):
        climbed = (present.real - present.real[0]) / (present.real[-1] - present.real[0])
        even = (places - places[0]) / (places[-1] - places[0])
        slack = 0.02 if len(present) >= 8 else 1e-3
        return bool((np.diff(climbed) >= 0).all() and np.abs(climbed - even).max() <= slack)
