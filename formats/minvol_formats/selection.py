"""Which channels and samples of a table make up X, and the notes that say why."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from minvol import InputError
from minvol.arrays import Array
from minvol.containers.kinds import kinds_of, signal_channels
from minvol_formats import clocks, non_signals
from minvol_formats.channels import excluded_channels, label, missing_samples, places_of
from minvol_formats.grid import Grid
from minvol_formats.layout import Outline, choose_layout
from minvol_formats.messages import listing, plural, quote
from minvol_formats.options import FactorizeOptions, FileOptions, Layout
from minvol_formats.recording import Recording, as_ranges
from minvol_formats.table import Channels, Names, Table, Task, as_names

_CALLED = {"stim": "trigger or status", "misc": "of another kind than the rest"}


@dataclass(frozen=True)
class Selection:
    layout: Layout
    whole: Grid  # every channel x every sample
    names: Names | None  # of every channel
    excluded: Array  # a mask of channels
    dropped: Array  # a mask of samples
    kept: Grid  # X
    about: Recording  # of every channel


def select(table: Table, options: FileOptions, task: Task) -> Selection:
    layout, notes = _layout(table, options, task)
    options = options.model_copy(update={"layout": layout})
    by_rows = layout == "rows"
    grid = (table.grid.transposed() if by_rows else table.grid).native()
    d, n = grid.shape
    names = _names(table.column_names if by_rows else table.row_names, options, d, notes)

    excluded = excluded_channels(options.exclude or (), d, names, table.label_names)
    if excluded.any():
        left_out = listing(label(int(i), names) for i in np.flatnonzero(excluded))
        notes.append(f"Left out {plural(int(excluded.sum()), 'channel')}: {left_out}.")
    about, found = table.about, {}
    if table.is_sheet:
        found = non_signals.find(grid, excluded, names)
    kinds = about.kinds or (kinds_of(names) if names else None)
    found |= {
        i: "marked as bad" for i, name in enumerate(table.row_names or ()) if name in about.bads
    }
    if kinds:
        found = _of_other_kinds(kinds, {*found, *np.flatnonzero(excluded).tolist()}) | found
    if table.is_sheet:
        timing, slower = clocks.timing(grid, names, {*found, *np.flatnonzero(excluded).tolist()})
        about, found = about.but(**timing), found | slower
    notes += _leave_out(found, excluded, names, options, task.channels)
    kept = d - int(np.count_nonzero(excluded))

    try:
        check_shape(options, about, kept, n)
    except InputError as error:
        causes = notes if kept < 2 else []  # such as that the others have another rate
        raise InputError(" ".join([*causes, str(error)]), error.field) from None
    if table.doubt:
        raise table.doubt
    if task.admit:
        task.admit(kept, n, grid.dtype.kind == "c", options)
    if kept > n and not layout:
        notes.append(f"There are more channels ({kept}) than samples.{options.other_layout()}")
    if table.is_sheet:
        notes += non_signals.check_totals(grid, excluded, names, options)
        if isinstance(options, FactorizeOptions) and not (options.rate or about.rate):
            notes += clocks.offer_rate(grid, names)

    dropped = missing_samples(grid, excluded, options, partial(_position, table, names, by_rows))
    X = grid.without(excluded, dropped)
    if lost := n - X.shape[1]:
        notes.append(f"Dropped {plural(lost, 'sample')} of {n:,} for missing values.")
        about = about.but(dropped=as_ranges(dropped))
        try:
            check_shape(options, about, *X.shape)
        except InputError as error:
            raise InputError(f"{notes[-1]} {error}", "missing") from None
    about = about.but(
        channel_names=names
        or (tuple(map(str, range(d))) if excluded.any() else about.channel_names),
        has_names=names is not None,
        kinds=kinds,
        notes=tuple(notes),
    )
    return Selection(layout or "columns", grid, names, excluded, dropped, X, about)


def check_shape(options: FileOptions, about: Recording, d: int, n: int) -> None:
    """Refuse options that an X of this shape cannot serve. Their samples count in the file."""
    if isinstance(options, FactorizeOptions):
        options = options.model_copy(update=about.for_solver(options, n))
    options.check_shape(d, n)


def _of_other_kinds(kinds: Names, unwanted: set[int]) -> dict[int, str]:
    """The channels that the recording is not about, each with what it is."""
    others = set(range(len(kinds))) - set(signal_channels(kinds, unwanted))
    return {i: _CALLED.get(kinds[i], f"of the kind {kinds[i]}") for i in others}


def _layout(table: Table, options: FileOptions, task: Task) -> tuple[Layout | None, list[str]]:
    """None for a bare matrix whose layout was not given: its samples are taken to be columns."""
    if table.layout or not table.is_sheet:
        return table.layout or options.layout, list(table.notes)
    names = table.column_names or ()
    corner = next(iter(table.label_names or (() if table.row_names else names)), "")
    outline = Outline(*table.grid.shape, names, corner, next(iter(table.row_names or ()), ""))
    layout, notes = choose_layout(outline, options, task.channels)
    return layout, [*table.notes, *notes]


def _names(own: Names | None, options: FileOptions, d: int, notes: list[str]) -> Names | None:
    if options.channel_names is not None:
        if len(options.channel_names) != d:
            raise InputError(
                f"channel_names has {plural(len(options.channel_names), 'name')}, but the file "
                f"has {plural(d, 'channel')}. Give one for each.",
                "channel_names",
            )
        return as_names(options.channel_names)
    if any("\N{REPLACEMENT CHARACTER}" in name for name in own or ()):
        notes.append("Some names lost letters, since the file is not UTF-8. Save it as UTF-8.")
    return own


def _leave_out(
    found: Mapping[int, str],
    excluded: Array,
    names: Names | None,
    options: FileOptions,
    fit: Channels | None,
) -> list[str]:
    """Add to `excluded` the channels that are no signals, or that the fit does not have."""
    if fit and (places := places_of(fit.names, names)):
        found = dict.fromkeys(set(range(len(excluded))) - set(places), "not in the fit")
    elif "none" in (str(item).casefold() for item in options.exclude or ()):
        return []
    elif fit and fit.count == np.count_nonzero(~excluded):
        return []  # the fit has them all
    reasons: dict[str, list[str]] = {}
    for channel, reason in sorted(found.items()):
        if not excluded[channel]:
            reasons.setdefault(reason, []).append(label(channel, names))
            excluded[channel] = True
    notes = [
        f"Left out channel{'s' * (len(labels) > 1)} {listing(labels)}: {reason}."
        for reason, labels in reasons.items()
    ]
    if notes and np.count_nonzero(~excluded) < 2:
        raise InputError(
            f"{' '.join(notes)} That leaves nothing to unmix. Give exclude=none to keep them.",
            "exclude",
        )
    return notes


def _position(table: Table, names: Names | None, by_rows: bool, channel: int, sample: int) -> str:
    row, column = (sample, channel) if by_rows else (channel, sample)
    place = f"row {row}, column {column}, counting from 0"
    if table.place:
        place += f" ({table.place(row, column)} of the file)"
    return f"{place}, in channel {quote(names[channel])}" if names else place
