"""Excel's .xlsx and .xlsm. calamine reads a sheet, and the text reader finds the table in it."""

import re
import tempfile
import weakref
import zipfile
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from warnings import catch_warnings

from minvol import InputError
from minvol_formats.archives import ZIP, open_archive
from minvol_formats.filetypes.text.cells import parse_number
from minvol_formats.filetypes.text.dialect import MARKS, Dialect
from minvol_formats.filetypes.text.reading import read_cells
from minvol_formats.filetypes.text.writing import Places
from minvol_formats.format import Format
from minvol_formats.messages import damage_refused, listing, quote
from minvol_formats.table import Replacement, Table, Task

_BOOK = "xl/workbook.xml"
_LOADED = 12  # bytes that openpyxl holds for each of the XML
_CELL_BYTES = 32  # calamine holds every cell of a sheet's rectangle, empty or not
_ADDRESS = re.compile(rb"""[<:](?:c|row)\s(?:[^<>]*?\s)?r\s*=\s*["']([A-Za-z]*)(\d+)""")
_FIX = "Save the sheet as CSV."


def _is_workbook(task: Task) -> bool:
    with open_archive(task.path) as archive:
        return _BOOK in archive.namelist()


def read_xlsx(task: Task) -> Table:
    from python_calamine import CalamineWorkbook

    with damage_refused(".xlsx"), open_archive(task.path) as archive:
        _check_size(archive, task)
        suffix = ".xlsm" if _has_macros(task) else ".xlsx"
        with task.path.open("rb") as file:
            sheet = _chosen_sheet(CalamineWorkbook.from_filelike(file), task)
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", delete=False) as text:
            weakref.finalize(task, Path(text.name).unlink)
            _, left = sheet.start
            rows = sheet.iter_rows(preserve_errors=True)  # from the first row, empty or not
            as_text = partial(_as_text, decimal=task.options().decimal)
            text.writelines("," * left + ",".join(map(as_text, row)) + "\n" for row in rows)
    name = sheet.name
    del sheet, rows
    table, places = read_cells(task, Path(text.name), Dialect(",", "."))

    def write(new: Replacement, target: Path) -> Sequence[str]:
        return _write(task, name, places, new, target)

    return replace(table, variable=name, write=write, suffix=suffix)


def _check_size(archive: zipfile.ZipFile, task: Task) -> None:
    """Unpacking each member here also shows that it is of the size that it claims."""
    members = archive.infolist()
    task.limits.check("unpacked_bytes", sum(member.file_size for member in members), _FIX)
    for member in members:
        height, letters, tail = 0, {b""}, b""
        with archive.open(member) as stream:
            while piece := stream.read(1 << 20):
                addresses = _ADDRESS.findall(tail + piece)
                height = max([height, *(int(row) for _, row in addresses)])
                letters |= {column for column, _ in addresses}
                tail = piece[-1000:]
        cells = height * (max(map(_column, letters)) + 1)
        task.limits.check("unpacked_bytes", _CELL_BYTES * cells, _FIX)


def _column(letters: bytes) -> int:
    """A is 0."""
    return sum((code - 64) * 26**i for i, code in enumerate(letters.upper()[:-8:-1])) - 1


def _chosen_sheet(book: Any, task: Task) -> Any:
    """The one asked for, else the one called X, else the only one with numbers."""
    wanted, found = task.options().variable, []
    if wanted is not None and wanted not in book.sheet_names:
        held = listing(map(quote, book.sheet_names))
        raise InputError(f"There is no sheet {quote(wanted)}. The file has {held}.", "variable")
    wanted = wanted or (task.name if task.name in book.sheet_names else None)
    load = partial(book.get_sheet_by_name, load_merged_cells=False)
    for name in [wanted] if wanted else book.sheet_names:
        sheet = load(name)
        rows = sheet.iter_rows() if sheet.start else ()
        numeric = (row for row in rows if sum(map(_is_numeric, row)) > 1)
        if next(numeric, None) and (wanted or next(numeric, None)):
            found.append(name)
    if len(found) > 1:
        raise InputError(
            f"The sheets {listing(map(quote, found))} all hold numbers. "
            "Choose one with variable=NAME.",
            "variable",
        )
    if not found:
        raise InputError("The workbook has no table of numbers there.", "variable")
    return sheet if sheet.name == found[0] else load(found[0])


def _is_numeric(cell: Any) -> bool:
    return type(cell) in (int, float) or bool(type(cell) is str and re.match(r"[-+(]?\d", cell))


def _as_text(cell: Any, decimal: str | None) -> str:
    """`decimal` is for numbers that were typed or pasted as text."""
    if decimal and type(cell) is str and re.search(r"\d", cell):
        cell = cell if (value := parse_number(cell, MARKS[decimal], True)) is None else value
    if type(cell) in (int, float):
        return repr(cell).removesuffix(".0")
    text = " ".join(str(getattr(cell, "value", cell)).split())  # an error's value is `#REF!`
    return '"' + text.replace('"', '""') + '"' if text else ""


def _write(task: Task, name: str, places: Places, new: Replacement, target: Path) -> Sequence[str]:
    """Through openpyxl, which keeps formulas and drops their old results."""
    import openpyxl

    if new.dtype.kind == "c":
        raise InputError("A workbook cannot hold complex numbers. Use csv or npy.", "format")
    with open_archive(task.path) as archive:
        members = archive.namelist()
        size = sum(member.file_size for member in archive.infolist())
    task.limits.check("unpacked_bytes", _LOADED * size, "Ask for csv.")
    with damage_refused(".xlsx"), task.path.open("rb") as file, catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(file, keep_vba=_has_macros(task), rich_text=True)
    for line, texts in places.changes(new, every=True):  # a formula there would go on changing
        for field, text in texts.items():
            book[name].cell(line, field + 1).value = float(text)
    cells = sum(sheet.max_row * sheet.max_column for sheet in book)
    task.limits.check("unpacked_bytes", _LOADED * _CELL_BYTES * cells, "Ask for csv.")
    has_formulas = False
    for cell in (cell for sheet in book for row in sheet.iter_rows() for cell in row):
        has_formulas |= cell.data_type == "f"
        if type(cell.value) is float:  # openpyxl would write 16 digits, and a double needs 17
            cell.value = repr(cell.value)
            cell.data_type = "n"
    book.properties.description = f"{book.properties.description or ''}\n{new.history}".strip()
    book.save(target)
    if book.vba_archive:  # openpyxl leaves it open, and it then fails when it is collected
        book.vba_archive.close()
    notes = ["Formulas have no results until a spreadsheet opens the file."] * has_formulas
    if any(member.startswith("xl/drawings/drawing") for member in members):
        notes.append("Charts and pictures were drawn anew, and shapes were left out.")
    return notes


def _has_macros(task: Task) -> bool:
    with open_archive(task.path) as archive:
        return b"macroEnabled" in archive.read("[Content_Types].xml")


_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMATS = [Format("xlsx", [".xlsx", ".xlsm"], _TYPE, ZIP, read_xlsx, claims=_is_workbook)]
