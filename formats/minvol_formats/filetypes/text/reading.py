"""From a text to a table: find the layout, check it, and parse the rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from minvol import InputError
from minvol_formats.channels import named_channels
from minvol_formats.filetypes.text import checks
from minvol_formats.filetypes.text.block import find_block
from minvol_formats.filetypes.text.dialect import Dialect
from minvol_formats.filetypes.text.first_sample import settle_first_sample, settle_label_columns
from minvol_formats.filetypes.text.labels import Labels, find_labels
from minvol_formats.filetypes.text.parsing import Parser
from minvol_formats.filetypes.text.writing import Places, write_text
from minvol_formats.grid import Grid
from minvol_formats.layout import Outline, choose_layout
from minvol_formats.messages import listing, plural, quote
from minvol_formats.table import Table, Task, as_names, matrix_shape

_JULIA_SINGLE = re.compile(r"[-+]?[\d.]+f-?\d+(?: [-+] [\d.]+f-?\d+im)?")
_LARGE_BYTES = 1 << 23


def read_text(task: Task) -> Table:
    checks.refuse_curl_slip(task)
    table, places = read_cells(task, task.path)
    write = partial(write_text, task.path, places)
    return replace(table, write=write, is_csv=places.dialect.separator == ",")


def read_cells(task: Task, path: Path, dialect: Dialect | None = None) -> tuple[Table, Places]:
    """The table in the text at `path`, and where its entries stand."""
    options = task.options()
    block = find_block(path, options.decimal, dialect)
    labels = find_labels(block, options)
    layout, notes = choose_layout(_outline(labels), options, task.channels)
    options, by_rows = options.model_copy(update={"layout": layout}), layout == "rows"
    settle_label_columns(labels, options)
    settle_first_sample(labels, options)
    checks.refuse_doubtful_decimals(labels)

    skipped, header = labels.columns, labels.full_names() if by_rows else labels.names()
    width, wanted = labels.width - len(skipped), options.exclude or ()
    if width < 1:
        raise InputError("The table has labels and no numbers.", "row_labels")
    size = path.stat().st_size  # a large table is refused by a shape that it has at least
    if size > _LARGE_BYTES and (task.admit or size > task.limits.entries):
        height = int(0.9 * block.height)
        task.limits.check("entries", height * width)
        d, n = (width, height) if by_rows else (height, width)
        if task.admit and not task.channels and d > 1:
            task.admit(max(2, d - 1 - len(wanted)), n, False, options)
    names = [name for j, name in enumerate(header[: labels.width]) if j not in skipped]
    places = Places(labels.rows[0].dialect, sorted(skipped))
    # A column that starts empty may be for remarks.
    unread = [j for j, cells in enumerate(zip(*labels.values(), strict=False)) if not any(cells)]
    unread = unread + named_channels(wanted, width, as_names(names)) if by_rows else []
    parser = Parser(labels, by_rows, set(map(places.field, unread)))
    matrix = parser.parse(task.limits)
    matrix_shape(matrix.shape, task)
    # Julia marks single precision in every cell, and the solver needs to know of it.
    if all(_JULIA_SINGLE.fullmatch(cell) for row in labels.rows for cell in row.cells):
        with np.errstate(over="ignore"):
            matrix = matrix.astype(np.complex64 if np.iscomplexobj(matrix) else np.float32)

    places = replace(places, spans=parser.spans, matrix=matrix)
    last = parser.row_labels if by_rows else labels.header.ending[1] if labels.header else []
    table = Table(
        Grid.of(matrix),
        row_names=None if by_rows or not skipped else as_names(parser.row_labels),
        column_names=as_names(names) if by_rows else None,
        label_names=(*(header[j] for j in skipped if header), *header[labels.width :]),
        notes=(*notes, *labels.notes, *_notes(labels, parser, by_rows)),
        layout=layout,
        is_sheet=True,
        place=places.describe,
        doubt=labels.doubt or checks.summary_among_samples(last, by_rows),
    )
    return table, places


def _outline(labels: Labels) -> Outline:
    block, first, names = labels.block, labels.rows[0], labels.names()
    columns = labels.width - len(labels.columns)
    data = filter(block.pattern.could_be_data, block.rows[block.rows.index(first) :])
    enough = columns + 100  # to be tall whatever is excluded
    count = len(list(islice(data, enough))) if block.is_all else block.height
    is_worded = labels.header and labels.header.words - {0}
    worded = tuple(name for j, name in enumerate(names) if j not in labels.columns and is_worded)
    return Outline(count, columns, worded, "".join(names[:1]), first.cells[0])


def _notes(labels: Labels, parser: Parser, by_rows: bool) -> Iterator[str]:
    first, last, names = parser.spans[0], parser.spans[-1] - 1, labels.names()
    above = (row.number for row in labels.block.above if row != labels.header)
    skipped = {
        "above the data": [line for line in above if line < first],
        "which hold words and no reading": [line for line in parser.remarks if line < last],
        "whose cells are all empty": [line for line in parser.blanks if line < last],
        "below the data": [line for line in parser.remarks if line > last],
    }
    for what, lines in skipped.items():
        if lines:
            yield f"Skipped line{'s' * (len(lines) > 1)} {listing(lines)}, {what}."
    if margin := labels.rows[0].dialect.margin:
        yield f"Skipped {plural(margin, 'empty column')} at the left."
    if unused := sorted(labels.words - (set() if by_rows else {0})):
        columns = listing(quote(names[j]) if names else f"field {j + 1}" for j in unused)
        yield f"Took these columns as labels, since they hold no number: {columns}."
