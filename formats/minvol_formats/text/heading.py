"""A text's header and row labels, including those that look like data."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from minvol import InputError
from minvol_formats.options import FileOptions
from minvol_formats.table import listing, plural
from minvol_formats.text.cells import Kind
from minvol_formats.text.lines import Line, Row
from minvol_formats.text.numbering import Verdict, ascends, counts_from, judge_first_sample
from minvol_formats.text.preamble import data_start, no_numbers, text_columns, with_corner


@dataclass
class Heading:
    rows: list[Row]  # the first rows of data
    text_columns: set[int]  # labels, known by holding no number
    width: int = 0  # fields in a row, labels included
    names: list[str] | None = None  # one for each field
    labelled: bool = False  # the first column is labels, of whatever kind
    notes: list[str] = field(default_factory=list)
    doubt: InputError | None = None

    def values(self) -> list[list[str]]:
        """The first cells of the first rows of data, without their labels."""
        labels = self.label_columns
        return [[cell for j, cell in enumerate(row.cells) if j not in labels] for row in self.rows]

    @property
    def label_columns(self) -> set[int]:
        return self.text_columns | ({0} if self.labelled else set())


def find_heading(rows: list[Row], comments: Sequence[Line], options: FileOptions) -> Heading:
    if options.header is not False:
        rows = with_corner(rows)
    heading = Heading(rows, text_columns(rows, options))
    heading.labelled = 0 in heading.text_columns or bool(options.row_labels)
    if options.row_labels is not None:
        heading.text_columns.discard(0)
    above = rows[: data_start(rows, heading.label_columns)]
    heading.rows = rows[len(above) :]
    if not heading.rows:
        raise no_numbers(rows)
    heading.width = _width(heading.rows)

    header = None if options.header is False else _text_header(above, heading)
    if options.header is not False and (header is None or _is_title(header, heading)):
        header = _numeric_header(heading, options)
    if header is not None:
        _take_names(header, heading, options)
    elif options.header is not False:
        _refuse_misfit_header(above, heading)
        _take_commented_names(comments, heading)
    if titles := [row.line.number for row in above if row is not header]:
        lines = "line" if len(titles) == 1 else "lines"
        heading.notes.append(f"Skipped {lines} {listing(titles)}, above the data.")
    heading.text_columns = {column for column in heading.text_columns if column < heading.width}
    _check_first_sample(heading, options)
    return heading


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


def _is_title(header: Row, heading: Heading) -> bool:
    """Words that happen to fit the columns, above pandas' own header."""
    first = heading.rows[0]
    is_pandas_header = not first.cells[0] and counts_from(first.cells[1 : first.filled]) == 0
    spaced = first.dialect.separator is None
    return is_pandas_header and (heading.labelled or spaced or header.fields < first.fields)


def _numeric_header(heading: Heading, options: FileOptions) -> Row | None:
    """A first row of numbers that is a header all the same, as pandas' `,0,1,2` is."""
    first, *rest = heading.rows
    if not rest:
        if options.header:
            raise no_numbers(heading.rows)
        return None
    corner, *others = first.cells[: first.filled]
    index = counts_from(_first_column(heading)[1:])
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
    else:
        named = first.kinds[0] is Kind.TEXT and not heading.labelled
        found = named and counts_from(others) is not None
    if not found:
        return None
    heading.rows, heading.width = rest, _width(rest)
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
    rows, labels, cells = heading.rows, heading.label_columns, heading.values()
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
