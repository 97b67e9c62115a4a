"""A table's header and its columns of labels, including those that look like data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, islice

from minvol import InputError
from minvol_formats.filetypes.text.block import Block, Row
from minvol_formats.filetypes.text.cells import are_ids, are_whole, counts_from
from minvol_formats.messages import listing, plural
from minvol_formats.non_signals import KEY
from minvol_formats.options import FileOptions

_JUDGED_ROWS = 60
_UNIT = re.compile(r"(?i)[(\[].*|[fpnuµmck]?([vastgmnk]|hz|pa|volts?|sec(ond)?s?)|%|°[cf]|-")
_UNQUOTED_VALUES = re.compile(r'("[^"]*")?[^"]*')


@dataclass
class Labels:
    """Columns are counted from the end of the margin."""

    block: Block
    rows: list[Row]  # the first rows of data, less any odd ones
    words: set[int]  # the columns that are labels because they hold words and no number
    start: int  # the first line that is parsed
    levels: int = 0  # the leading columns that are labels, whatever they hold
    header: Row | None = None
    corner: bool = False  # the header lacks a name for the first column
    notes: list[str] = field(default_factory=list)
    doubt: InputError | None = None

    @property
    def columns(self) -> set[int]:
        return self.words | set(range(self.levels))

    @property
    def width(self) -> int:
        """Fields in a row, less those at the end that are unnamed and empty throughout."""
        first, named = self.rows[0], self.header.filled + self.corner if self.header else 0
        if first.filled == first.fields:
            return first.fields
        return min(first.fields, max(named, *(row.filled for row in self.rows[:10])))

    def names(self, every: bool = False) -> list[str]:
        """The header's first cells, or all of them."""
        if not self.header:
            return []
        pieces = self.header.pieces() if every else ()
        cells = [cell for piece in pieces for cell in self.header.dialect.split(piece)]
        return [""] * self.corner + (cells[self.header.dialect.margin :] or self.header.cells)

    def full_names(self) -> list[str]:
        """All of the header. Where names repeat, its other rows tell them apart: `Knee X`."""
        names = self.names(every=True)
        if not self.header or self.corner or len(set(names)) == len(names):
            return names
        levels, header = {self.header.number: names}, self.header
        for row in sorted(self.block.above[-5:], key=lambda row: abs(row.number - header.number)):
            cells = replace(self, header=row).names(every=True)[: len(names)]
            cells += [""] * (len(names) - len(cells))
            more = levels | {row.number: list(accumulate(cells, _own_or_left))}
            is_telling = len(set(_joined(more))) > len(set(_joined(levels)))
            if is_telling and row != header and row.words - {0} and not _are_units(row, len(names)):
                levels = more
        pairs = zip(names, _joined(levels), strict=True)
        return [name if KEY.fullmatch(name) else full for name, full in pairs]

    def pop_header(self) -> Row:
        """The first row of data turns out to be the header."""
        self.start = self.rows[0].number + 1
        return self.rows.pop(0)

    def values(self) -> list[list[str]]:
        labels = self.columns
        return [[cell for j, cell in enumerate(row.cells) if j not in labels] for row in self.rows]


def _own_or_left(left: str, cell: str) -> str:
    """A group's name stands over its first column alone."""
    return cell.strip() or left


def _joined(levels: dict[int, list[str]]) -> list[str]:
    columns = zip(*(levels[line] for line in sorted(levels)), strict=True)
    return [" ".join(filter(None, map(str.strip, parts))) for parts in columns]


def _are_units(row: Row, width: int) -> bool:
    return all(_UNIT.fullmatch(row.cells[j]) for j in row.words if j < width)


def find_labels(block: Block, options: FileOptions) -> Labels:
    """Those that do not depend on the layout."""
    pattern, rows = block.pattern, block.rows
    rows = [row for row in islice(rows, _JUDGED_ROWS) if row is rows[0] or pattern.fits(row)]
    rows += block.rows[1:2] if len(rows) == 1 else []
    whole = list(filter(pattern.fits, rows))
    words = {j for row in whole for j in row.words} - {j for row in whole for j in row.numbers}
    labels = Labels(block, rows, words, rows[0].number, levels=int(0 in words))
    if options.row_labels is not None:
        labels.words, labels.levels = words - {0}, int(options.row_labels)
    if options.header is not False:
        header = _worded_header(labels)
        if _starts_with_header(labels, header, options):
            header = labels.pop_header()
            labels.notes += [] if options.header else [f"Took line {header.number} as a header."]
        if header:
            take_header(header, labels, options)
        else:
            labels.header = _commented_header(labels)
    # Under the header, `0.5,ERR,ERR` is data to be refused, though a row of units is not.
    under = [row for row in block.above if labels.header and row.number > labels.header.number]
    for row in filter(pattern.is_full, under):
        if row.numbers & set(range(pattern.size if row is under[-1] else 1)):
            labels.start = row.number
            break
    return labels


def _worded_header(labels: Labels) -> Row | None:
    """Of the rows of groups, names, settings and units, the one whose words differ the most."""
    above, first, width = labels.block.above, labels.rows[0], labels.width
    if not above:
        return None
    last, separator = above[-1], first.dialect.separator
    if not separator:
        is_short = last.filled == width - 1 and _has_index(labels)
        return last if last.filled == width or (is_short and last.filled > 1) else None
    fitting = [row for row in above[-10:] if width <= row.filled <= first.fields + 3]
    is_prose = f"{separator} " in last.text and f"{separator} " not in first.text
    is_names = not (last.numbers or last.cells[0].endswith(":") or is_prose)
    if last.filled > 1 and (last.fields == first.fields or is_names):
        fitting.append(last)

    def merit(row: Row) -> tuple[int, int]:
        names = {row.cells[j] for j in row.words if j < width}
        are_units = _are_units(row, width)
        return (1 if are_units else len(names), -row.number if are_units else row.number)

    return max(fitting, key=merit, default=None)


def _has_index(labels: Labels) -> bool:
    """R's write.table leaves out the corner above the row names."""
    index, line = [row.cells[0] for row in labels.rows], labels.rows[0].text
    has_decimals = not all(are_whole(row.cells) for row in labels.rows)
    is_quoted = line.startswith('"') and line.count('"') == 2
    is_numbers = counts_from(index) is not None or (are_ids(index) and has_decimals)
    return bool(labels.levels) or is_quoted or is_numbers


def _starts_with_header(labels: Labels, above: Row | None, options: FileOptions) -> bool:
    """Whether a first row of numbers is a header all the same, as pandas' `,0,1,2` is."""
    first, *rest = labels.rows
    if not rest:
        return False
    corner, *others = first.cells[: max(1, first.filled)]
    is_counted = not corner and counts_from(others) == 0
    if counts_from(first.cells) == 0 and rest[0].fields == first.fields + 1:
        return bool(labels.levels) or rest[0].cells[0] == "0"
    if above:  # words that fit the columns can be a title, or can group them
        is_title = labels.levels or not first.dialect.separator or above.fields < first.fields
        is_grouped = not (corner or above.cells[0]) and all(row.cells[0] for row in rest)
        return is_grouped or (is_counted and bool(is_title))
    # R quotes names, even those that are numbers, and no value. A comma needs its quotes.
    is_quoted = first.text.count('"') == 2 * first.fields > 2 and "," not in "".join(first.cells)
    if options.header or (is_quoted and all(_UNQUOTED_VALUES.fullmatch(r.text) for r in rest)):
        return True
    if not corner:
        is_indexed = counts_from([row.cells[0] for row in rest]) is not None
        if labels.levels or is_counted or is_indexed:
            return True
        if len(others) > 2 and first.dialect.ascends(others):
            labels.doubt = labels_or_data(f"Line {first.number}", ["''", *others], "header")
    elif 0 in first.words and not labels.levels:
        if counts_from(others) is not None:
            return True
        # Else excluding the first column would make this a sample.
        labels.doubt = labels_or_data(f"Line {first.number}", first.cells, "header")
    return False


def take_header(header: Row, labels: Labels, options: FileOptions) -> None:
    first, width = labels.rows[0], labels.width
    is_short = header.fields < first.fields and header.filled == width - 1
    labels.header, labels.corner = header, is_short and bool(header.cells[0]) and _has_index(labels)
    if header.fields + labels.corner < width or header.filled > first.fields + 3:
        # Names that do not match may be the only sign of numbers split at their commas.
        raise InputError(
            f"Line {header.number} looks like a header with {plural(header.filled, 'name')}, but "
            f"line {first.number} has {plural(width, 'field')}. Check for separators inside "
            "numbers or names. If it is a title, give header=false.",
            "header",
        )
    names = labels.names()
    if not names[0] and options.row_labels is None and not labels.levels:
        labels.levels = next((j for j, name in enumerate(names) if name), 1)
        columns = "column" if labels.levels == 1 else f"{labels.levels} columns"
        labels.notes.append(f"Took the first {columns} as row labels, for lack of a name.")


def _commented_header(labels: Labels) -> Row | None:
    """numpy.savetxt writes its header as a comment."""
    for comment in labels.block.comments:
        if comment.number == labels.rows[0].number - 1:
            row = replace(comment, text=comment.text.lstrip("#%/ \t"))
            if row.fields == labels.width and not row.numbers:
                return row
    return None


def labels_or_data(
    place: str, cells: Sequence[str], option: str, is_named: bool = False
) -> InputError:
    fix = f"Give {option}=true if it is labels, or {option}=false if it is data."
    if is_named:
        fix = f"Delete it if it is labels, or give {option}=true if it is data."
    labels = "more labels" if is_named else "labels"
    return InputError(f"{place} ({listing(cells, 4)}) could be {labels} or data. {fix}", option)
