"""The second table finder: pdfplumber's cell borders, for a schedule page on which `grids` finds no table.

pdfplumber takes the edge of every rectangle as a border, whatever its colour. Only its geometry is used,
because it reverses rotated text and merges footnote marks into words.
"""

import logging
from pathlib import Path

from documents.reading.model import BoundingBox
from documents.reading.pdf.page_objects import PageObjects, RulingLine

# pdfplumber's search for intersections is quadratic in the number of edges.
MAX_EDGE_COUNT = 20_000

logger = logging.getLogger(__name__)


def find_cell_boxes(path: Path, page_number: int) -> list[BoundingBox]:
    """Return the table cells on the 1-based `page_number`, in points from the displayed page's top left."""
    import pdfplumber
    from pdfplumber.utils.exceptions import MalformedPDFException, PdfminerException

    try:
        with pdfplumber.open(path, pages=[page_number]) as document:
            return [
                (
                    left - page.cropbox[0],
                    top - page.cropbox[1],
                    right - page.cropbox[0],
                    end - page.cropbox[1],
                )
                for page in document.pages
                if len(page.edges) <= MAX_EDGE_COUNT
                for table in page.find_tables()
                for left, top, right, end in table.cells
            ]
    except (MalformedPDFException, PdfminerException) as error:
        # PDFium opens files that pdfminer rejects. The reader then reports the page as unread.
        logger.info("pdfplumber cannot parse page %d: %s", page_number, error)
        return []


def replace_rules(ink: PageObjects, cell_boxes: list[BoundingBox]) -> None:
    """Replace the rules of `ink` with the borders of `cell_boxes`."""
    ink.horizontals = [
        RulingLine(y, left, right) for left, top, right, bottom in cell_boxes for y in (top, bottom)
    ]
    ink.verticals = [
        RulingLine(x, top, bottom) for left, top, right, bottom in cell_boxes for x in (left, right)
    ]
