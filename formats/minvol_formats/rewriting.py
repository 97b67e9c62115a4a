"""A file with its signals replaced, as it came or in another format, written a block at a time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol_formats.blockwise import Operation, replaced
from minvol_formats.filetypes.audio.writing import write_wav
from minvol_formats.filetypes.edf.writing import write_edf
from minvol_formats.filetypes.fif import OWN_SUFFIXES
from minvol_formats.grid import Grid
from minvol_formats.messages import listing, quote
from minvol_formats.reading import Reading
from minvol_formats.registry import suffixes
from minvol_formats.writing import MEDIA_TYPES, array_chunks, as_grid, write_npy

SignalFormat = Literal["edf", "wav"]
ORIGINAL = "original"
_CONVERSIONS = ("npy", "csv", "json", "edf", "wav")
_PEAK = 0.99  # of sources in a WAV


@dataclass(frozen=True)
class Written:
    suffix: str
    media_type: str
    notes: tuple[str, ...] = ()
    holds: Literal["file", "table", "X"] = "X"  # of what was read: all, its numbers, or X alone


def write_back(
    reading: Reading[Any],
    operation: Operation,
    target: Path,
    format: str | None = None,
    rate: float | None = None,
    labels: bool = True,
    history: str = "",
) -> Written:
    """Write the file that was read again, with the answer to `operation` in the place of X.

    Channels that were left out and samples that were dropped stay as they were. `format` is one of
    npy, csv, json, edf and wav or, for the file's own, None, `ORIGINAL` or its suffix less the dot.
    `rate` serves a file without one, and `labels` is whether a CSV names the channels.
    `history` is recorded where the format has a place.
    """
    form, selection = reading.format, reading.selection
    new = replaced(selection, operation, history)
    is_own = format in (None, ORIGINAL) or f".{format}" in form.suffixes
    if is_own and reading.table.write and (format != "csv" or (labels and reading.table.is_csv)):
        if new.dtype.kind != reading.grid.dtype.kind == "f" and reading.table.about.rate:
            raise InputError("The answer is complex, unlike the recording. Use npy.", "format")
        notes = reading.table.write(new, target)
        return Written(
            reading.table.suffix or form.suffixes[0], form.media_type, tuple(notes), "file"
        )
    format = form.suffixes[0][1:] if is_own or format is None else format
    if format in ("edf", "wav"):
        signals = new.grid.transposed() if new.by_rows else new.grid
        signals = signals.without(selection.excluded, selection.dropped)
        source = reading.source
        rate = rate or source.rate
        labelled = source.channel_names, source.units
        signals, notes = _audible(signals) if format == "wav" and source.units else (signals, [])
        notes += _write_signals(signals, target, format, rate, *labelled, history)
        if selection.excluded.any() or reading.table.about.rate:
            notes.append(f"Only the fitted channels are in the {format.upper()}, and no events.")
        return Written(f".{format}", MEDIA_TYPES[format], tuple(notes))
    if form.name == "recording" and format not in _CONVERSIONS:
        raise InputError(
            "These samples came without their files. Give the minvol command the recording's "
            f"own file too, or choose from {listing(_CONVERSIONS)}.",
            "format",
        )
    names = selection.names if labels else None
    row_names, column_names = (None, names) if new.by_rows else (names, None)
    return replace(write_array(new.grid, target, format, row_names, column_names), holds="table")


def write_array(
    grid: Grid,
    target: Path,
    format: str,
    row_names: Sequence[str] | None = None,
    column_names: Sequence[str] | None = None,
) -> Written:
    """As .npy, CSV or JSON. Only CSV has a place for the names."""
    if format not in ("npy", "csv", "json"):
        raise InputError(
            f"A file is written as {quote(format)} only if it came as that. Leave the format as "
            f"it came, or choose from {listing(_CONVERSIONS)}.",
            "format",
        )
    with target.open("wb") as file:
        if format == "npy":
            write_npy(file, grid)
        else:
            as_text: Any = format
            file.writelines(array_chunks(grid, as_text, row_names, column_names))
    return Written(f".{format}", MEDIA_TYPES[format])


def write_signals(
    signals: Array | Grid,
    target: Path,
    format: str,
    rate: float | None,
    names: Sequence[str] | None = None,
    units: Sequence[str] | None = None,
) -> Written:
    """Signals x samples, such as S, as EDF or WAV. A WAV is scaled so that it can be heard."""
    grid, notes = _audible(as_grid(signals)) if format == "wav" else (as_grid(signals), [])
    notes += _write_signals(grid, target, format, rate, names, units)
    return Written(f".{format}", MEDIA_TYPES[format], tuple(notes))


def write_sound(source: Array | Grid, target: Path, rate: float | None) -> Written:
    """One source, 1 x n, as a WAV: without its level, and at its own full scale."""
    grid = as_grid(source)
    level = sum(values.sum() for _, _, values in grid.tiles()) / grid.shape[1]
    peak = max(float(np.abs(values - level).max()) for _, _, values in grid.tiles())
    scaled = grid.mapped(lambda values: (values - level) / (1.1 * peak or 1))
    return write_signals(scaled, target, "wav", rate)


def _audible(grid: Grid) -> tuple[Grid, list[str]]:
    """Scaled together, if they are far from a WAV's full scale of 1, as signals in volts are."""
    peak = max(float(np.abs(values).max()) for _, _, values in grid.tiles())
    if not peak or 0.1 <= peak <= 1:
        return grid, []
    note = f"Multiplied every signal by {_PEAK / peak:.6g}, to suit full scale."
    return grid.mapped(lambda values: values * (_PEAK / peak)), [note]


def format_for(output: Path, source: Path | None = None) -> str:
    """The `format` that the name of an output asks for, given the file that it is made from."""
    suffix = output.suffix.lower()
    if source and suffix == source.suffix.lower() and not suffix.endswith((*OWN_SUFFIXES, ".gz")):
        return ORIGINAL
    if suffix not in suffixes():
        raise InputError(
            f"minvol does not write files such as {output.name}. End the name in one of "
            f"{listing(f'.{name}' for name in _CONVERSIONS)}, or in .fif for what MNE read.",
            "format",
        )
    return suffix[1:]


def _write_signals(
    grid: Grid,
    target: Path,
    format: str,
    rate: float | None,
    names: Sequence[str] | None,
    units: Sequence[str] | None,
    history: str = "",
) -> list[str]:
    if grid.dtype.kind == "c":
        raise InputError(f"{format.upper()} cannot hold complex numbers. Use npy.", "format")
    if not rate:
        raise InputError(f"{format.upper()} needs the samples a second. Give rate.", "rate")
    if format == "wav":
        return write_wav(grid, target, rate, history)
    d = grid.shape[0]
    names = names or [str(i) for i in range(d)]
    return write_edf(grid, target, rate, names, units or [""] * d, history)
