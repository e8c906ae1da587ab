"""Finds where quotations are printed, so that prose is cited with a box as a table's cell is."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from ctypes import c_int
from itertools import repeat

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from documents.reading.model import BoundingBox, DocumentPage, SourceLocation
from documents.reading.pdf import bindings
from metricis.text.normalization import squash_text

# A quotation that runs on to the next page is known by this many of its first letters and digits.
MIN_PREFIX_LENGTH = 30
NEW_LINE = ord("\n")
ASCII_LIMIT = 128
MARGIN_NUMBER = re.compile(r"(?m)^\d{1,5}(?=\s)|(?<= )\d{1,5}(?= ?\r?$)")
DEVICE_UNITS_PER_POINT = 10  # PDFium converts to whole device units


def locate_quotes(
    document: pdfium.PdfDocument, locations: Iterable[SourceLocation], pages: Sequence[DocumentPage] = ()
) -> None:
    """Sets `bbox` on each of `locations` that lacks one, if its quote has a unique match on its page.

    The margin line numbers of `pages` are skipped, since no quote contains them.
    """
    locations_by_page = defaultdict(list)
    for location in locations:
        if location.page and location.quote and not location.bbox:
            locations_by_page[location.page].append(location)
    for number, on_page in locations_by_page.items():
        page = document[number - 1]
        text_page = page.get_textpage()
        text, indexes, breaks = _index_page_text(text_page, pages[number - 1].line_numbers if pages else None)
        for location in on_page:
            if span := _find_quote_span(text, breaks, squash_text(location.quote)):
                location.bbox = _compute_text_box(page, text_page, indexes[span[0]], indexes[span[1] - 1])
        page.close()


def _index_page_text(
    text_page: pdfium.PdfTextPage, line_numbers: tuple[int, int] | None
) -> tuple[str, list[int], set[int]]:
    """The page's letters, the character that each comes from, and where among them lines begin and end."""
    text, indexes, breaks = "", [], {0}
    codes = list(
        map(
            bindings.get_char_code,
            repeat(bindings.get_address(text_page.raw)),
            range(text_page.count_chars()),
        )
    )
    if line_numbers:
        printed = "".join(chr(code) if code < ASCII_LIMIT else "?" for code in codes)
        for match in MARGIN_NUMBER.finditer(printed):
            if line_numbers[0] <= int(match[0]) <= line_numbers[1]:
                codes[match.start() : match.end()] = [0] * len(match[0])
    spelled = {code: squash_text(chr(code)) if 0 < code <= sys.maxunicode else "" for code in set(codes)}
    for index, code in enumerate(codes):
        if letters := spelled[code]:
            text += letters
            indexes += [index] * len(letters)
        elif code == NEW_LINE:
            breaks.add(len(text))
    return text, indexes, breaks | {len(text)}


def _find_quote_span(text: str, breaks: set[int], quote: str) -> tuple[int, int] | None:
    """The span of `quote`, or of its longest prefix, in `text`. None unless the match is unique."""
    length = len(quote)
    if quote not in text:
        length = MIN_PREFIX_LENGTH
        while length < len(quote) and quote[: length + 1] in text:
            length += 1
    found = list(_iter_occurrences(quote[:length], text)) if quote else []
    if len(found) > 1:  # such as "Placebo", which is in sentences too
        found = [span for span in found if breaks.issuperset(span)]
    return found[0] if len(found) == 1 else None


def _iter_occurrences(part: str, text: str) -> Iterator[tuple[int, int]]:
    end = 0
    while (start := text.find(part, end)) >= 0:
        end = start + len(part)
        yield start, end


def _compute_text_box(
    page: pdfium.PdfPage, text_page: pdfium.PdfTextPage, first: int, last: int
) -> BoundingBox | None:
    """Around these characters, on the page as it is displayed: cropped and turned."""
    width, height = (round(side * DEVICE_UNITS_PER_POINT) for side in page.get_size())
    xs, ys, x, y = [], [], c_int(), c_int()
    for n in range(text_page.count_rects(first, last - first + 1)):
        left, bottom, right, top = text_page.get_rect(n)
        for corner in ((left, bottom), (right, top)):
            raw.FPDF_PageToDevice(page, 0, 0, width, height, 0, *corner, x, y)
            xs.append(x.value / DEVICE_UNITS_PER_POINT)
            ys.append(y.value / DEVICE_UNITS_PER_POINT)
    return (min(xs), min(ys), max(xs), max(ys)) if xs else None
