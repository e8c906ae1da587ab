"""Reads a schedule that is pasted into a Word file as a picture, by the same OCR as a scanned page."""

import tempfile
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from PIL import Image

from documents.reading.grid import TableGrid
from documents.reading.model import SourceLocation
from documents.reading.pdf.document import read_grids, read_pages
from documents.reading.pdf.page_text import open_pdf

MAX_PIXELS = 40_000_000
# The picture is laid out this wide, with this margin, so that its text has the size of a printed table's.
PAGE_WIDTH_INCHES = 9
MARGIN_RATIO = 0.05


def read_picture_grids(content: bytes, locator: str) -> list[TableGrid]:
    """The tables in the image file `content`, cited as `locator`. Empty unless it is a small bitmap."""
    try:
        image = Image.open(BytesIO(content), formats=("PNG", "JPEG", "GIF", "BMP", "TIFF"))
        if image.width * image.height > MAX_PIXELS:
            return []
        picture = image.convert("RGBA")
    except OSError, Image.DecompressionBombError:
        return []
    margin = round(MARGIN_RATIO * picture.width)
    page = Image.new("RGB", (picture.width + 2 * margin, picture.height + 2 * margin), "white")
    page.paste(picture, (margin, margin), picture)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "picture.pdf"
        page.save(path, resolution=max(page.size) / PAGE_WIDTH_INCHES, quality=95)
        with open_pdf(path) as document:
            pages, scans, _ = read_pages(document, lambda message: None)
            grids, _ = read_grids(document, path, pages, scans)
    for grid in grids:
        for cell in grid.cells:
            cell.place = SourceLocation(quote=cell.text, locator=locator)
        grid.notes = [
            replace(note, place=SourceLocation(quote=note.text, locator=locator)) for note in grid.notes
        ]
    return grids
