"""Flows headings, paragraphs and tables down A4 pages."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate

from metricis.exchange.documents.pdf import (
    BOLD,
    BOTTOM,
    GREY,
    LEFT,
    RIGHT,
    TOP,
    WIDTH,
    Bookmark,
    Page,
    TextStyle,
    render_pdf,
    truncate_text,
    wrap_text,
)

BODY, STRONG, NOTE = TextStyle(9), TextStyle(9, BOLD), TextStyle(8, color=GREY)
CELL, HEADER_CELL, HEADING = TextStyle(8), TextStyle(8, BOLD), TextStyle(12, BOLD)
CELL_PADDING, MAX_CELL_LINES = 3, 30
# A heading stays with at least this much of its section, in points.
MIN_SECTION_HEIGHT = 100

CellPainter = Callable[[Page, float, float, float, float], None]
"""Draws in a cell, given its page, left, top, width and height."""
Cell = str | CellPainter


@dataclass(frozen=True)
class Column:
    """`weight` is its share of the table's width."""

    header: str
    weight: float = 1
    is_numeric: bool = False


class PdfWriter:
    def __init__(self) -> None:
        self.pages, self.top = [Page()], TOP
        self.bookmarks: list[Bookmark] = []

    def _reserve_height(self, height: float) -> bool:
        """Start a new page if `height` does not fit on this one, and return whether it did."""
        if self.top + height <= BOTTOM:
            return False
        self.pages.append(Page())
        self.top = TOP
        return True

    def add_paragraph(self, text: str, style: TextStyle = BODY) -> None:
        for line in wrap_text(text, style, WIDTH):
            self._reserve_height(style.leading)
            self.pages[-1].draw_text(LEFT, self.top, line, style)
            self.top += style.leading
        self.top += 4

    def add_heading(self, title: str) -> None:
        self.top += 12
        self._reserve_height(MIN_SECTION_HEIGHT)
        self.bookmarks.append(Bookmark(title, 0, self.pages[-1]))
        self.add_paragraph(f"{len(self.bookmarks)}. {title}", HEADING)

    def add_table(self, columns: Sequence[Column], rows: Iterable[Sequence[Cell]]) -> None:
        """The header row is repeated on each page."""
        header: list[Cell] = [column.header for column in columns]
        self._reserve_height(MIN_SECTION_HEIGHT / 2)
        self._add_row(columns, header, HEADER_CELL)
        for row in rows:
            self._add_row(columns, row, CELL, header)
        self.top += 6

    def _add_row(
        self, columns: Sequence[Column], cells: Sequence[Cell], style: TextStyle, header: Sequence[Cell] = ()
    ) -> None:
        widths = [WIDTH * column.weight / sum(each.weight for each in columns) for column in columns]
        wrapped = [
            wrap_text(cell, style, width - 2 * CELL_PADDING)[:MAX_CELL_LINES] if isinstance(cell, str) else []
            for cell, width in zip(cells, widths, strict=True)
        ]
        height = max(1, *map(len, wrapped)) * style.leading + 2 * CELL_PADDING
        if self._reserve_height(height) and header:
            self._add_row(columns, header, HEADER_CELL)
        page, lefts = self.pages[-1], accumulate(widths, initial=LEFT)
        for column, cell, lines, width, left in zip(columns, cells, wrapped, widths, lefts, strict=False):
            if not isinstance(cell, str):
                cell(page, left, self.top, width, height)
            for index, line in enumerate(lines):
                top = self.top + CELL_PADDING + index * style.leading
                if column.is_numeric:
                    page.draw_right_aligned_text(left + width - CELL_PADDING, top, line, style)
                else:
                    page.draw_text(left + CELL_PADDING, top, line, style)
        self.top += height
        page.draw_rule(self.top)

    def render_document(self, title: str, marking: str, created_at: datetime) -> bytes:
        """Every page gets `marking` in its header, and `title` and its number in its footer."""
        for number, page in enumerate(self.pages, 1):
            page.draw_text(LEFT, TOP - 28, marking, HEADER_CELL)
            page.draw_rule(TOP - 12)
            page.draw_text(LEFT, BOTTOM + 16, truncate_text(title, NOTE, WIDTH - 90), NOTE)
            page.draw_right_aligned_text(RIGHT, BOTTOM + 16, f"Page {number} of {len(self.pages)}", NOTE)
        return render_pdf(self.pages, self.bookmarks, title, created_at, lambda index: None)
