"""Which scanned pages are read, and how much of each.

OCR costs seconds a page and finding rules a small part of that. So every page is surveyed, but only
schedules and their footnotes are read in full; of a long scan, also the cover, the design and the criteria,
which are found by reading the headings alone.
"""

import math
import os
import re
from collections.abc import Callable, Container
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby

import pypdfium2 as pdfium

from documents.reading.model import ReadingProblem
from documents.reading.pdf.geometry import compute_centre
from documents.reading.pdf.lines import to_lines
from documents.reading.pdf.orientation import rotate_page_objects
from documents.reading.pdf.page_objects import PageObjects, PageWord
from documents.reading.scan.line_detection import add_rules
from documents.reading.scan.page_analysis import MIN_COLUMNS, ScannedPage, analyze_scanned_page
from documents.reading.scan.pixels import render_deskewed_page
from documents.reading.scan.recogniser import find_model_path
from documents.reading.scan.segmentation import TextRegion

MAX_THREADS = 4
# A scan of up to this many pages is read in full.
MAX_SHORT_SCAN_PAGES = 12
COVER_PAGES = 2
MAX_CRITERIA_PAGES = 10
MAX_DESIGN_PAGES = 3
# A heading is shorter than this share of the page's width, and has this much of its height clear above it.
HEADING_WIDTH = 0.5
HEADING_SPACE = 0.7
INSTALL_HINT = (
    "OCR needs Python 3.14 and the OCR extra, which has no build for later Python versions. "
    "Install Metricis on Python 3.14 with pip install 'metricis[ocr]', then read the document again."
)

_CRITERIA = re.compile(r"(?im)^[\d. ]*(?:\w+ ){0,2}(in|ex)clusion ?criteria\W*$")
_DESIGN = re.compile(r"(?im)^[\d. ]*(?:\w+ ){0,3}design\W*$")
_NEXT_SECTION = re.compile(r"(?m)^\d+\.\d[\d.]* ?(?!.*(?i:criteri))[A-Z].{3,60}$")


@dataclass(slots=True)
class ScanResults:
    """By page number: the page objects of pages that may hold a schedule, and the recognized text."""

    objects_by_page: dict[int, PageObjects] = field(default_factory=dict)
    texts: dict[int, str] = field(default_factory=dict)
    problems: list[ReadingProblem] = field(default_factory=list)


def add_image_rules(page: pdfium.PdfPage, page_objects: PageObjects) -> None:
    """Add the ruling lines in the image of `page` to `page_objects`, and deskew its words to match."""
    image = render_deskewed_page(page)
    add_rules(image, page_objects)
    if image.skew:
        sine, cosine = math.sin(math.radians(image.skew)), math.cos(math.radians(image.skew))
        for word in page_objects.words:
            x, y = compute_centre((word.left, word.top, word.right, word.bottom))
            x, y = x - page_objects.width / 2, y - page_objects.height / 2
            right, down = x * cosine + y * sine - x, y * cosine - x * sine - y
            word.left, word.right = word.left + right, word.right + right
            word.top, word.bottom = word.top + down, word.bottom + down


def read_scans(
    document: pdfium.PdfDocument,
    numbers: list[int],
    progress: Callable[[int, int], None] | None = None,
    prose: Container[int] = (),
) -> ScanResults:
    """Read the pages in `numbers` (1-based), which have no text.

    `progress` receives the completed and total page counts.

    Pages in `prose` are always read in full.
    """
    scans = ScanResults()
    reader = _ScanReader(
        scans, is_scan=2 * len(numbers) > len(document), is_short=len(numbers) <= MAX_SHORT_SCAN_PAGES
    )
    # PDFium stays on this thread, which prepares the next page while the previous one is recognized.
    with (
        ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS)) as pool,
        ThreadPoolExecutor(1) as sequencer,
    ):
        previous: Future[None] | None = None
        for done, number in enumerate(numbers):
            if progress:
                progress(done, len(numbers))
            page = document[number - 1]
            scanned_page = analyze_scanned_page(render_deskewed_page(page), number)
            page.close()
            if previous:
                previous.result()
            previous = sequencer.submit(reader.read, scanned_page, pool, number in prose)
        if previous:
            previous.result()
    if progress and numbers:
        progress(len(numbers), len(numbers))
    if reader.unread:
        is_lost = reader.is_scan and not reader.has_ocr
        scans.problems.append(
            ReadingProblem(reader.describe_unread_pages(), reader.unread[0], "high" if is_lost else "warning")
        )
    return scans


@dataclass(slots=True)
class _ScanReader:
    """Goes through the pages in order. `is_scan` means that most of the document is pictures."""

    scans: ScanResults
    is_scan: bool
    is_short: bool
    has_ocr: bool = field(default_factory=lambda: find_model_path() is not None)
    unread: list[int] = field(default_factory=list)
    last_schedule: int = -1
    criteria_until: int = 0
    in_exclusions: bool = False
    design_pages: int = 0

    def read(self, page: ScannedPage, pool: Executor, is_required: bool) -> None:
        number = page.page_objects.number
        if not page.layout.regions:
            return
        follows = number == self.last_schedule + 1
        is_schedule = page.is_schedule or (follows and page.layout.columns >= MIN_COLUMNS)
        if is_schedule:
            self.last_schedule = number
        if not self.has_ocr and is_schedule:
            message = (
                f"Page {number} is a picture that looks like a schedule, and was not read. {INSTALL_HINT}"
            )
            self.scans.problems.append(ReadingProblem(message, number))
        elif not self.has_ocr and is_required:
            message = f"Page {number} is a picture among the criteria, and was not read. {INSTALL_HINT}"
            self.scans.problems.append(ReadingProblem(message, number))
        elif not (self.has_ocr and (is_schedule or follows or is_required or self.is_scan)):
            self.unread.append(number)
        else:
            page = page.correct_orientation()
            is_required |= self.is_short or number <= max(COVER_PAGES, self.criteria_until)
            self.scans.texts[number] = self._recognize_text(page, pool, is_required or is_schedule or follows)
            if is_schedule or follows:
                self.scans.objects_by_page[number] = rotate_page_objects(page.page_objects, -page.turns % 4)

    def _recognize_text(self, page: ScannedPage, pool: Executor, in_full: bool) -> str:
        number, regions = page.page_objects.number, page.layout.regions
        if not in_full:
            headings = _find_heading_regions(page)
            text = _join_words(page.read(headings, pool))
            is_design = bool(_DESIGN.search(text)) and self.design_pages < MAX_DESIGN_PAGES
            if not (is_design or _CRITERIA.search(text)):
                self.unread.append(number)
                return text
            self.design_pages += is_design
            read = set(map(id, headings))
            regions = [region for region in regions if id(region) not in read]
        text = _join_words(page.read(regions, pool))
        rest = text
        for match in _CRITERIA.finditer(text):
            self.criteria_until, rest = number + MAX_CRITERIA_PAGES, text[match.end() :]
            self.in_exclusions = match[1].lower() == "ex"
        if self.in_exclusions and _NEXT_SECTION.search(rest):
            self.criteria_until = 0
        return text

    def describe_unread_pages(self) -> str:
        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(self.unread), lambda pair: pair[1] - pair[0])
        ]
        pages = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        subject = f"Pages {pages} are pictures" if len(self.unread) > 1 else f"Page {pages} is a picture"
        if not self.is_scan:
            return f"{subject} with no sign of a schedule, so the text there was not read."
        if self.has_ocr:
            return (
                f"{subject} with no sign of a schedule or of criteria, so only the headings there were read."
            )
        return f"{subject}, so the text there was not read. {INSTALL_HINT}"


def _find_heading_regions(page: ScannedPage) -> list[TextRegion]:
    """Short lines with space above them, outside tables."""
    regions = [region for region in page.layout.regions if region.cell is None]
    lines = to_lines([PageWord(str(index), *region.box) for index, region in enumerate(regions)])
    headings: list[TextRegion] = []
    above = 0.0
    for line in lines:
        left, top, right, bottom = line.box
        if right - left < HEADING_WIDTH * page.page_objects.width and top - above > HEADING_SPACE * (
            bottom - top
        ):
            headings += [regions[int(word.text)] for word in line.words]
        above = bottom
    return headings


def _join_words(words: list[PageWord]) -> str:
    return "\n".join(" ".join(word.text for word in line.words) for line in to_lines(words))
