"""Writes reproducible Excel workbooks in which text is never a formula."""

import io
import zipfile
from collections.abc import Sequence
from datetime import UTC
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, NamedStyle, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.properties import PageSetupProperties
from openpyxl.writer.excel import ExcelWriter

from metricis.exchange.archive import create_zip, extract_zip
from metricis.exchange.types import SOURCE_SYSTEM, ExportMetadata, LossCollector

Rows = list[list[Any]]

MAX_CELL_LENGTH = 32_767
MAX_SHEET_NAME = 31
COLUMN_WIDTH_RANGE = 9, 60


class WorkbookWriter:
    def __init__(self, stamp: ExportMetadata) -> None:
        self.stamp, self.losses = stamp, LossCollector()
        self.book = Workbook(write_only=True)
        self.book.properties.creator, self.book.properties.title = SOURCE_SYSTEM, stamp.lines[0]
        self.book.properties.created = self.book.properties.modified = stamp.time.astimezone(UTC).replace(
            tzinfo=None
        )
        fill, wrapped = PatternFill("solid", fgColor="E6EEF5"), Alignment(wrap_text=True, vertical="top")
        centred = Alignment(wrap_text=True, vertical="center", horizontal="center")
        plain, bold = Font(name="Calibri", size=11), Font(name="Calibri", size=11, bold=True)
        self.book.add_named_style(NamedStyle("heading", bold, fill, alignment=wrapped))
        self.book.add_named_style(NamedStyle("visit", bold, fill, alignment=centred))
        self.book.add_named_style(NamedStyle("mark", plain, alignment=centred))
        self.book.add_named_style(NamedStyle("long", plain, alignment=wrapped))

    def add_sheet(
        self,
        name: str,
        rows: Rows,
        headings: int = 1,
        *,
        grid: bool = False,
        has_filter: bool = False,
        below: Sequence[str] = (),
    ) -> None:
        sheet = self.book.create_sheet(name[:MAX_SHEET_NAME])
        sheet.oddHeader.center.text = self.stamp.title
        sheet.page_setup.orientation = "landscape"
        sheet.freeze_panes = f"B{headings + 1}"
        if has_filter:
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(rows[0]))}{len(rows)}"
            sheet.print_title_rows = "1:1"
            sheet.sheet_properties.pageSetUpPr = PageSetupProperties(fitToPage=True)
            sheet.page_setup.fitToHeight = 0
        for column, values in enumerate(zip(*rows, strict=True), 1):
            longest = max(len(str(value or "")) for value in values) + (5 if has_filter else 2)
            width = (
                13 if grid and column > 1 else min(max(longest, COLUMN_WIDTH_RANGE[0]), COLUMN_WIDTH_RANGE[1])
            )
            sheet.column_dimensions[get_column_letter(column)].width = width
        for number, row in enumerate(rows):
            styles = ("heading", "visit") if number < headings else ("", "mark")
            sheet.append(
                [self.build_cell(sheet, value, styles[grid and n > 0]) for n, value in enumerate(row)]
            )
        for line in ["", *below] if below else []:
            sheet.append([self.build_cell(sheet, line, "Normal")])

    def build_cell(self, sheet: Any, value: Any, style: str) -> Any:
        text = value if isinstance(value, str) else ""
        style = style or ("long" if len(text) > COLUMN_WIDTH_RANGE[1] or "\n" in text else "")
        if not style and not text.startswith(("=", "#")):
            return None if value == "" else value
        if len(text) > MAX_CELL_LENGTH:
            self.losses.add(
                f"Text past Excel's {MAX_CELL_LENGTH:,} characters a cell", f"{sheet.title}: {text[:60]}…"
            )
        cell = WriteOnlyCell(sheet, None if value == "" else value)
        if text:
            cell.data_type = "s"  # Never a formula or an error value
        if style:
            cell.style = style
        return cell

    def save(self) -> bytes:
        """Avoids `Workbook.save`, which would stamp the workbook and each zip member with the
        current time.
        """
        buffer = io.BytesIO()
        ExcelWriter(self.book, zipfile.ZipFile(buffer, "w")).save()
        return create_zip(extract_zip(buffer.getvalue()))
