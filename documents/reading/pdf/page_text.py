"""Opens a PDF and reads the text layer of its pages, in one process or two."""

import mmap
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_ushort
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from documents.reading import symbols
from documents.reading.forking import fork_task
from documents.reading.limits import MAX_PAGES
from documents.reading.model import DocumentPage, UnreadableDocumentError
from documents.reading.pdf import schedule_detection
from documents.reading.pdf.object_extraction import compute_image_coverage, has_outlined_text

ProgressCallback = Callable[[str], None]

# A page with fewer characters than this may be a scanned image.
SPARSE_TEXT_LENGTH = 600
MIN_IMAGE_COVERAGE = 0.2
# Text with this share of characters that their font does not name may be of no use.
MAX_UNMAPPED_RATIO = 0.08
PROGRESS_EVERY = 100

_SPECIAL = re.compile("[" + "".join(chr(code) for code in symbols.ANY_FONT if code != ord("\r")) + "]")


class PagePrefetch(NamedTuple):
    """A child process that reads from the last page backwards, until it meets the parent."""

    # Shared memory, by page index: 1 once either process has started on that page.
    started: mmap.mmap
    wait_for_pages: Callable[[], dict[int, DocumentPage] | None]


@contextmanager
def prefetch_pages(path: Path) -> Iterator[PagePrefetch]:
    """Starts reading `path` on a second core. It has no effect on a file that is not a readable PDF."""
    with (
        mmap.mmap(-1, MAX_PAGES) as started,
        fork_task(partial(_read_last_pages, path, started), path.is_file()) as wait_for_pages,
    ):
        yield PagePrefetch(started, wait_for_pages)


def _read_last_pages(path: Path, started: mmap.mmap) -> dict[int, DocumentPage]:
    pages = {}
    with open_pdf(path) as document:
        for index in reversed(range(len(document))):
            if started[index]:
                break
            started[index] = 1
            pages[index] = _read_page(document, index + 1)
    return pages


def read_page_texts(
    document: pdfium.PdfDocument, progress: ProgressCallback, prefetch: PagePrefetch | None = None
) -> list[DocumentPage]:
    """Reads every page that `prefetch` does not deliver. If both start on one page, it is read twice."""
    pages = []
    prefetched: dict[int, DocumentPage] = {}
    for index in range(len(document)):
        if index % PROGRESS_EVERY == 0:
            progress(f"Reading page {index + 1} of {len(document)}")
        if prefetch and prefetch.started[index]:
            prefetched, prefetch = prefetch.wait_for_pages() or {}, None
        elif prefetch:
            prefetch.started[index] = 1
        pages.append(prefetched.get(index) or _read_page(document, index + 1))
    return pages


@contextmanager
def open_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    try:
        document = pdfium.PdfDocument(path)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise UnreadableDocumentError("The PDF is encrypted. Save a copy without a password.") from error
        raise UnreadableDocumentError(
            "The PDF is damaged or truncated. Download or export it again."
        ) from error
    with document:
        if len(document) > MAX_PAGES:
            raise UnreadableDocumentError(f"The PDF has {len(document):,} pages; the limit is {MAX_PAGES:,}.")
        try:
            yield document
        except pdfium.PdfiumError as error:
            raise UnreadableDocumentError(
                "The PDF is damaged or truncated: a page could not be opened."
            ) from error


def _read_page(document: pdfium.PdfDocument, number: int) -> DocumentPage:
    page = document[number - 1]
    text_page = raw.FPDFText_LoadPage(page)
    count = max(raw.FPDFText_CountChars(text_page), 0)
    buffer = (c_ushort * (2 * count + 1))()
    length = raw.FPDFText_GetText(text_page, 0, count, buffer)
    raw.FPDFText_ClosePage(text_page)
    text = bytes(buffer)[: 2 * max(length - 1, 0)].decode("utf-16-le", "ignore").replace("\r", "")
    spaces_lost = text.count("\x03")
    text = _SPECIAL.sub(lambda match: symbols.ANY_FONT[ord(match[0])], text)
    garbled = spaces_lost + text.count(symbols.UNKNOWN) > MAX_UNMAPPED_RATIO * len(
        text
    ) and schedule_detection.is_gibberish(text)
    text = "" if garbled else text
    sparse = (
        len(text) < SPARSE_TEXT_LENGTH and schedule_detection.count_marks(text) < schedule_detection.MIN_MARKS
    )
    scanned = garbled or (
        sparse and (compute_image_coverage(page) > MIN_IMAGE_COVERAGE or has_outlined_text(page))
    )
    result = DocumentPage(number, page.get_width(), page.get_height(), text, scanned)
    page.close()
    return result
