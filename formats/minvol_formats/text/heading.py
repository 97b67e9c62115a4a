"""Where the data starts in a text, and which of its first rows and columns are labels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median_high

from minvol import InputError
from minvol_formats.options import FileOptions
from minvol_formats.table import listing, plural, quote
from minvol_formats.text.cells import Kind, is_quantity
from minvol_formats.text.lines import Line, Row
from minvol_formats.text.numbering import Verdict, ascends, counts_from, judge_first_sample


@dataclass
class Heading:
    rows: list[Row]  # the first rows of data
    text_columns: set[int]  # labels, known by holding no number
    width: int = 0  # fields in a row, labels included
    names: list[str] | None = None  # one for each field
    labelled: bool = False  # the first column is labels, of whatever kind
    notes: list[str] = field(default_factory=list)
    doubt: InputError | None = None

    @property
    def label_columns(self) -> set[int]:
        return self.text_columns | ({0} if self.labelled else set())


def find_heading(rows: list[Row], comments: Sequence[Line], options: FileOptions) -> Heading:
    heading = Heading(rows, _text_columns(rows, options))
    heading.labelled = 0 in heading.text_columns or bool(options.row_labels)
    if options.row_labels is not None:
        heading.text_columns.discard(0)
    above = rows[: _data_start(heading)]
    heading.rows = rows[len(above) :]
    if not heading.rows:
        raise _no_numbers(rows)
    heading.width = _width(heading.rows)

    header = None if options.header is False else _text_header(above, heading)
    if header is None and options.header is not False:
        header = _numeric_header(heading, options)
    if header is not None:
        _take_names(header, heading, options)
    elif options.header is not False:
        _refuse_misfit_header(above, heading)
        _take_commented_names(comments, heading)
    if titles := [row.line.number for row in above if row is not header]:
        lines = "line" if len(titles) == 1 else "lines"
        heading.notes.append(f"Skipped {lines} {listing(titles)}, above the data.")
    _check_first_sample(heading, options)
    return heading


def _text_columns(rows: list[Row], options: FileOptions) -> set[int]:
    """Columns with words and no number. One of `12%` or `1.5 mV` is data in need of repair."""
    numeric = [row for row in rows if Kind.NUMBER in row.kinds]
    if not numeric:
        return set()
    typical = median_high(row.kinds.count(Kind.NUMBER) for row in numeric)
    numeric = [row for row in numeric if 2 * row.kinds.count(Kind.NUMBER) > typical]
    columns = set()
    for j in range(median_high(len(row.cells) for row in numeric)):
        present = [row for row in numeric if j < len(row.cells)]
        words = [row.cells[j] for row in present if row.kinds[j] is Kind.TEXT]
        names_channels = j == 0 and options.layout == "columns"
        if (
            words
            and all(row.kinds[j] is not Kind.NUMBER for row in present)
            and (not any(map(is_quantity, words)) or (names_channels and _are_names(words)))
        ):
            columns.add(j)
    return columns - ({0} if options.row_labels is False else set())


def _are_names(words: list[str]) -> bool:
    """`10 Hz` and `2a` can name channels, but `(3.5)` is a spreadsheet's negative number."""
    return all(re.search(r"[^\W\d]", word) for word in words)


def _census(row: Row, heading: Heading) -> tuple[int, int]:
    """How many values, missing ones that are spelled out included, and how many stray words."""
    labels = heading.label_columns
    kinds = [kind for j, kind in enumerate(row.kinds) if j not in labels and row.cells[j]]
    words = kinds.count(Kind.TEXT)
    return (kinds.count(Kind.NUMBER) if words else len(kinds)), words


def _data_start(heading: Heading) -> int:
    """How many rows are titles, settings such as `rate,256`, or headers."""
    counts = [_census(row, heading) for row in heading.rows]
    typical = median_high([values for values, _ in counts if values] or [0])
    start = 0
    for index, (row, (values, words)) in enumerate(zip(heading.rows, counts, strict=True)):
        few_values = 2 * values < typical or values == 1 < typical
        wordy = words > values or words == values > 1
        if not (wordy or (row.kinds[0] is Kind.TEXT and (few_values or not typical))):
            break
        # Only words, or being short, show that a row is no damaged or incomplete data.
        short = row.filled < heading.rows[-1].filled
        title = not values and (row.fields == 1 or (" " in row.cells[0] and not index))
        if wordy or (words and short) or title:
            start = index + 1
    return start


def _no_numbers(rows: list[Row]) -> InputError:
    last = rows[-1]
    odd = next((cell for cell in last.cells if is_quantity(cell)), None)
    if odd and len(rows) > 1:
        return InputError(
            f"The file has no row of plain numbers: line {last.line.number} has {quote(odd)}. "
            "Save numbers such as -1234.5, with no unit, percent sign or brackets."
        )
    return InputError(
        f"The file has no row of numbers: line {last.line.number} is {quote(last.line.text)}. "
        "Send a matrix as .npy, .npz, .mat, delimited text or JSON."
    )


def _width(rows: list[Row]) -> int:
    """Fields in a row, less those at the end that are empty throughout."""
    first = rows[0]
    if not first.trailing:
        return first.fields
    return min(first.fields, max(row.filled for row in rows))


def _first_column(heading: Heading) -> list[str]:
    return [row.cells[0] for row in heading.rows]


def _is_one_short(row: Row, heading: Heading) -> bool:
    """R's write.table leaves out the corner above the row names."""
    if row.filled != heading.width - 1 or not row.cells[0]:
        return False
    line = heading.rows[0].line.text
    only_label_quoted = line.startswith('"') and line.count('"') == 2
    return heading.labelled or only_label_quoted or counts_from(_first_column(heading)) is not None


def _text_header(above: list[Row], heading: Heading) -> Row | None:
    """Of rows with group names, names and units, the one whose cells differ the most."""
    spaced = heading.rows[0].dialect.separator is None
    fitting = [
        row
        for row in (above[-1:] if spaced else above)
        if heading.width <= row.filled <= heading.rows[0].fields
        or (row is above[-1] and row.filled > 1 and row.fields == heading.rows[0].fields)
        or (row is above[-1] and row.filled > 1 and _is_one_short(row, heading))
    ]
    return max(fitting, key=lambda row: len(set(row.cells) - {""}), default=None)


def _numeric_header(heading: Heading, options: FileOptions) -> Row | None:
    """A first row of numbers that is a header all the same, as pandas' `,0,1,2` is."""
    first, rest = heading.rows[0], Heading(heading.rows[1:], heading.text_columns)
    if not rest.rows:
        if options.header:
            raise _no_numbers(heading.rows)
        return None
    rest.width, rest.labelled = _width(rest.rows), heading.labelled
    corner, *others = first.cells[: first.filled]
    index = counts_from(_first_column(rest))
    if options.header:
        found = True
    elif not corner:
        found = heading.labelled or counts_from(others) == 0 or index is not None
        if not found and ascends(others, first.dialect):
            heading.doubt = InputError(
                f"Line {first.line.number} starts with an empty cell, so it is either a header "
                "above row labels (give header=true) or data with a missing value in row 0, "
                "column 0 (give header=false, and missing=drop to leave that sample out).",
                "header",
            )
    elif first.kinds[0] is Kind.TEXT:
        found = not heading.labelled and len(others) > 1 and counts_from(others) is not None
    else:
        found = counts_from([corner, *others]) == 0 and _is_one_short(first, rest)
    if not found:
        return None
    heading.rows, heading.width = rest.rows, rest.width
    if not options.header:
        heading.notes.append(f"Took line {first.line.number} as a header, not as data.")
    return first


def _take_names(header: Row, heading: Heading, options: FileOptions) -> None:
    names = [name.strip() for name in header.dialect.split(header.line.text)]
    fields = heading.rows[0].fields
    if header.fields < fields and _is_one_short(header, heading):
        names = ["", *names]
    elif not heading.width <= header.fields or header.filled > fields:
        raise _misfit(header, heading)
    else:
        heading.width = max(heading.width, header.filled)
    heading.names = names[: heading.width]
    if not names[0] and options.row_labels is None and not heading.labelled:
        heading.labelled = True
        heading.notes.append("Took the first column as row labels, since the header has no name.")


def _misfit(header: Row, heading: Heading) -> InputError:
    return InputError(
        f"Line {header.line.number} looks like a header with {plural(header.filled, 'name')}, but "
        f"line {heading.rows[0].line.number} has {plural(heading.width, 'field')}. Check for "
        "separators inside numbers or names. If it is a title, give header=false.",
        "header",
    )


def _refuse_misfit_header(above: list[Row], heading: Heading) -> None:
    """Names that do not match the data may be the only sign of numbers split at their commas."""
    if not above or above[-1].filled < 2 or Kind.NUMBER in above[-1].kinds:
        return
    last = above[-1]
    if last.dialect.separator is None:
        return
    spaced = last.dialect.separator + " "
    is_prose = spaced in last.line.text and spaced not in heading.rows[0].line.text
    if not is_prose and not last.cells[0].endswith(":"):
        raise _misfit(last, heading)


def _take_commented_names(comments: Sequence[Line], heading: Heading) -> None:
    """numpy.savetxt writes its header as a comment."""
    first = heading.rows[0]
    for comment in comments:
        if comment.number == first.line.number - 1:
            names = first.dialect.split(comment.text.lstrip("#%/ \t"))
            row = Row(Line(0, 0, comment.text.lstrip("#%/ \t")), first.dialect)
            if len(names) == heading.width and Kind.NUMBER not in row.kinds:
                heading.names = [name.strip() for name in names]


def _check_first_sample(heading: Heading, options: FileOptions) -> None:
    """Channel numbers in the place of the first sample would go unnoticed as a ramp does not."""
    rows, labels = heading.rows, heading.label_columns
    cells = [[cell for j, cell in enumerate(row.cells) if j not in labels] for row in rows]
    if options.layout == "rows":
        if heading.names or options.header is not None or len(rows) < 2:
            return
        option, place = "header", f"Line {rows[0].line.number}"
        first, rest = cells[0][: heading.width - len(labels)], cells[1:]
    else:
        if heading.labelled or options.row_labels is not None:
            return
        option, place = "row_labels", "The first column"
        first, rest = _first_column(heading), [row[1:] for row in cells]
    others = [cell for row in rest for cell in row if cell]
    verdict = judge_first_sample(first, others, rows[0].dialect)
    if verdict is Verdict.DOUBTFUL:
        heading.doubt = InputError(
            f"{place} ({listing(first, 4)}) looks like labels of the channels rather than a "
            f"sample. Give {option}=true if it is labels, or {option}=false if it is data.",
            option,
        )
    elif verdict is Verdict.LABELS:
        heading.notes.append(f"{place} numbers the channels, and was taken as labels.")
        if option == "header":
            heading.rows = rows[1:]
            _take_names(rows[0], heading, options)
        else:
            heading.labelled = True
