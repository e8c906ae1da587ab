"""The sheets of an Excel workbook, as they are displayed."""

import datetime
import re
import warnings
import zipfile
from pathlib import Path

import openpyxl
from openpyxl.cell.cell import Cell as SheetCell
from openpyxl.cell.cell import MergedCell
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.utils import range_boundaries
from openpyxl.worksheet.worksheet import Worksheet

from documents.reading.grid import TableGrid
from documents.reading.model import ReadingProblem, SourceLocation, TableNote, UnreadableDocumentError
from documents.reading.office import files
from documents.reading.office.paragraphs import (
    OfficeParagraph,
    build_paragraph,
    convert_underlined_sign,
    decode_symbol_font,
)
from documents.reading.office.sheet import SheetContent

MAX_EXAMPLES = 5

_CELL = re.compile(rb"<(?:\w+:)?c[ >]")
_RANGE = re.compile(rb"<(?:\w+:)?(?:mergeCell|hyperlink)\s[^<>]*?\bref=[\"']([^\"'<>]+)")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<>]*>[^<>]*</f>(?:<v ?/>|<v></v>)?</c>')
# A format such as "Day "0 or ±0 shows words that the cell's value does not hold.
_WORDED = re.compile(r'((?:"[^"]*"|\\.|[±+ ])*)(?:[0#]+|General)((?:"[^"]*"|\\.| )*)')


def read_workbook(path: Path) -> tuple[str, list[TableGrid], list[ReadingProblem]]:
    with files.translate_parse_errors(), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")  # about charts and other features that are of no use here
        _check_sheets(path)
        workbook = openpyxl.load_workbook(file, data_only=True, rich_text=True, keep_links=False)
    texts: list[str] = []
    grids: list[TableGrid] = []
    problems: list[ReadingProblem] = []
    for worksheet in workbook.worksheets:
        if worksheet.sheet_state == "visible":
            hidden = _find_hidden_cells(worksheet)
            problems += _report_hidden_cells(worksheet, hidden)
            sheet, comments = _read_sheet(worksheet, hidden)
            texts.append(sheet.text)
            for grid in sheet.build_grids(len(grids) + 1):
                cited = {mark for cell in grid.cells for mark in cell.marks}
                grid.notes += [note for note in comments if note.mark in cited]
                grids.append(grid)
    return "\n".join(texts), grids, problems


def _find_hidden_cells(worksheet: Worksheet) -> set[tuple[int, int]]:
    """The positions in hidden rows and columns, except those of partly visible merged ranges."""
    rows = {index for index, row in worksheet.row_dimensions.items() if row.hidden}
    ranges = [(one.min, one.max) for one in worksheet.column_dimensions.values() if one.hidden]
    columns = {
        column
        for first, last in ranges
        for column in range(first or 1, min(last or 1, files.MAX_COLUMNS) + 1)
    }
    shown = {
        (area.min_row, area.min_col)
        for area in worksheet.merged_cells.ranges
        if not rows.issuperset(range(area.min_row, area.max_row + 1))
        and not columns.issuperset(range(area.min_col, area.max_col + 1))
    }
    return {(row, column) for row, column in worksheet._cells if row in rows or column in columns} - shown


def _report_hidden_cells(worksheet: Worksheet, hidden: set[tuple[int, int]]) -> list[ReadingProblem]:
    cells = [cell for position in sorted(hidden) if (cell := worksheet._cells[position]).value is not None]
    if not cells:
        return []
    words = [f"“{cell.value}” ({cell.coordinate})" for cell in cells if len(str(cell.value)) > 1]
    examples = f", such as {', '.join(words[:MAX_EXAMPLES])}" if words else ""
    message = f"Hidden rows or columns of the sheet “{worksheet.title}” were left out{examples}."
    return [ReadingProblem(message, severity="warning")]


def _check_sheets(path: Path) -> None:
    """Before loading, since openpyxl makes an object for every cell of every merged range."""
    cells = 0
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if not name.startswith("xl/worksheets/"):
                continue
            markup = archive.read(name)
            cells += len(_CELL.findall(markup))
            for reference in _RANGE.findall(markup):
                left, top, right, bottom = (side or 1 for side in range_boundaries(reference.decode()))
                cells += (right - left + 1) * (bottom - top + 1)
            files.check_limit(cells, files.MAX_CELLS, "cells")
            if formula := _UNCALCULATED.search(markup):
                raise UnreadableDocumentError(
                    f"The formula in cell {formula[1].decode()} has no saved result. "
                    "Open the workbook in Excel and save it again."
                )


def _read_sheet(worksheet: Worksheet, hidden: set[tuple[int, int]]) -> tuple[SheetContent, list[TableNote]]:
    sheet, comments = SheetContent(worksheet.title), []
    merged = {(area.min_row, area.min_col): area.size for area in worksheet.merged_cells.ranges}
    # iter_rows would make every empty cell up to the last one that was ever formatted.
    for (row, column), source in sorted(worksheet._cells.items()):
        if (row, column) in hidden:
            continue
        if _is_shaded(source):
            sheet.shaded.add((row - 1, column - 1))
        if source.value is None or not (
            cell := sheet.add_cell(row - 1, column - 1, _read_paragraphs(source))
        ):
            continue
        files.check_limit(len(sheet.rows), files.MAX_ROWS, "rows in a sheet")
        files.check_limit(column, files.MAX_COLUMNS, "columns in a sheet")
        if size := merged.get((row, column)):
            cell.row_span, cell.column_span = size["rows"], size["columns"]
        if source.comment:
            text = " ".join(source.comment.text.removeprefix(f"{source.comment.author}:").split())
            cell.marks.append(f"Comment on {source.coordinate}")
            comments.append(
                TableNote(cell.marks[-1], text, SourceLocation(quote=text, locator=cell.place.locator))
            )
    return sheet, comments


def _is_shaded(cell: SheetCell | MergedCell) -> bool:
    if not cell.has_style or not getattr(cell.fill, "patternType", None):
        return False
    colour = cell.fill.fgColor
    # The first colour of a theme is its white.
    return not (
        str(colour.value).endswith("FFFFFF") or (colour.type, colour.value, colour.tint) == ("theme", 0, 0)
    )


def _read_paragraphs(cell: SheetCell) -> list[OfficeParagraph]:
    font = cell.font
    parts = cell.value if isinstance(cell.value, CellRichText) else [_format_cell_value(cell)]
    lines: list[list[tuple[bool, str]]] = [[]]
    for part in parts:
        own, name = (part.font, part.font.rFont) if isinstance(part, TextBlock) else (font, font.name)
        if own.strike:
            continue
        text = decode_symbol_font(str(part), name or "")
        first, *others = (convert_underlined_sign(text) if own.u else text).split("\n")
        raised = own.vertAlign == "superscript" and len(parts) > 1
        lines[-1].append((raised, first))
        lines += [[(raised, other)] for other in others]
    return [build_paragraph(line, bold=bool(font.b)) for line in lines]


def _format_cell_value(cell: SheetCell) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        # Often a range such as "1-3" that Excel took for a date. Its numbers must not pass for days.
        return f"{value:%B} (a date)"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if worded := _WORDED.fullmatch(cell.number_format.split(";")[0]):
        before, after = (re.sub(r'["\\]', "", part) for part in worded.groups())
        return f"{before if value >= 0 else before.rstrip('+')}{value:.10g}{after}"
    return f"{value:.10g}"
