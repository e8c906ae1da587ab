"""A PDF's text, and the tables on those pages where a schedule may be."""

import re
from functools import cached_property, partial
from pathlib import Path

import pypdfium2 as pdfium

from documents.reading.facts.scanned_criteria import find_scanned_criteria_pages
from documents.reading.grid import TableGrid
from documents.reading.model import DocumentPage, ReadingProblem
from documents.reading.pdf import schedule_detection
from documents.reading.pdf.fallback import find_cell_boxes, replace_rules
from documents.reading.pdf.geometry import contains_point
from documents.reading.pdf.grids import PageLayout, PageTable, analyze_page_layout
from documents.reading.pdf.line_numbers import remove_line_number_words, remove_line_numbers
from documents.reading.pdf.object_extraction import (
    read_page_objects,
)
from documents.reading.pdf.page_objects import PageObjects
from documents.reading.pdf.page_text import (
    MIN_IMAGE_COVERAGE,
    PagePrefetch,
    ProgressCallback,
    read_page_texts,
)
from documents.reading.tables.captions_and_notes import NoteReader, split_caption
from documents.reading.tables.keyed_notes import has_keyed_notes
from documents.reading.tables.locations import format_page_list
from documents.reading.tables.patterns import HEADER_LABEL, SCHEDULE_TITLE, is_visit_like

MIN_TABLE_RULES = 4
HEADER_ROWS = 3
MAX_NOTE_PAGES = 8
ORPHAN_CAPTION_LINES = 3
RULE_OVERLAP = 2
# Running lines are looked for this many pages away, beyond the notes that a table may repeat.
RUNNING_DISTANCES = (-9, -5, -2, -1, 1, 2, 5, 9)
RUNNING_SHARE = 0.6

_LETTERS = re.compile(r"[^\W\d_]+")


def read_pages(
    document: pdfium.PdfDocument, progress: ProgressCallback, prefetch: PagePrefetch | None = None
) -> tuple[list[DocumentPage], dict[int, PageObjects], list[ReadingProblem]]:
    """Returns the pages, the page objects of scanned pages that may hold a schedule, and any problems."""
    pages = read_page_texts(document, progress, prefetch)
    remove_line_numbers(pages)
    return pages, *_read_scanned_pages(document, pages, progress)


def read_grids(
    document: pdfium.PdfDocument, path: Path, pages: list[DocumentPage], scans: dict[int, PageObjects]
) -> tuple[list[TableGrid], list[ReadingProblem]]:
    search = _GridFinder(document, path, pages, scans)
    grids, problems = search.find_grids(), []
    if struck := search.with_deletions:
        message = f"Struck-through text was read as deleted ({format_page_list(struck)})."
        problems.append(ReadingProblem(message, struck[0], "warning"))
    return grids, problems


def _read_scanned_pages(
    document: pdfium.PdfDocument, pages: list[DocumentPage], progress: ProgressCallback
) -> tuple[dict[int, PageObjects], list[ReadingProblem]]:
    """Sets the text of scanned pages by OCR. Returns the page objects of those that may hold a schedule, and
    any problems.
    """
    prose = find_scanned_criteria_pages(pages)
    selected = schedule_detection.select_ocr_pages(pages) | prose
    skipped = [
        p.number for p in pages if p.scanned and p.number not in selected and schedule_detection.is_blank(p)
    ]
    problems = []
    if skipped:
        message = f"Pictures far from any schedule were not read ({format_page_list(skipped)})."
        problems.append(ReadingProblem(message, skipped[0], "warning"))
    if not selected:
        return {}, problems
    from documents.reading.scan import read_scans

    scans = read_scans(
        document,
        sorted(selected),
        lambda done, total: progress(f"Reading scanned pages: {done} of {total}"),
        prose,
    )
    for number, text in scans.texts.items():
        pages[number - 1].text = max(text, pages[number - 1].text, key=len)
    return scans.objects_by_page, problems + scans.problems


class _GridFinder:
    """Finds tables. Geometry analysis is slow, so it runs only on candidate pages and on the pages that
    continue a table.
    """

    def __init__(
        self,
        document: pdfium.PdfDocument,
        path: Path,
        pages: list[DocumentPage],
        scans: dict[int, PageObjects],
    ) -> None:
        self.document = document
        self.path = path
        self.pages = pages
        self.scans = scans
        self.with_deletions: list[int] = []

    def find_grids(self) -> list[TableGrid]:
        grids: list[TableGrid] = []
        notes: NoteReader | None = None
        caption, turns = "", 0
        for page in self.pages:
            distance = page.number - grids[-1].page if grids else MAX_NOTE_PAGES + 1
            if distance > MAX_NOTE_PAGES:
                notes = None
            expected = bool(notes or caption or page.number in self.scans)
            if not (expected or distance == 1 or schedule_detection.is_schedule_candidate(page)):
                continue
            is_relevant = expected or schedule_detection.has_rows_of_marks(page.text)
            page_layout = self._analyze_page(page, is_relevant, turns if distance == 1 else None)
            turns = page_layout.turns
            if page_layout.has_deletions:
                self.with_deletions.append(page.number)
            previous_bottom = 0.0
            for table in page_layout.tables:
                if not (
                    table.marks
                    or distance == 1
                    or _has_visits(table)
                    or (notes and has_keyed_notes(table.grid))
                ):
                    continue
                above = page_layout.extract_text_lines(previous_bottom, table.top)
                before, table.grid.caption, table.grid.notes = split_caption(above)
                if not above and not previous_bottom:
                    table.grid.caption = caption
                if notes:
                    notes.read(before, under_table=bool(previous_bottom))
                notes = NoteReader(table.grid, notes.pending_marks if notes else None)
                grids.append(table.grid)
                previous_bottom = table.bottom - RULE_OVERLAP
            below = page_layout.extract_text_lines(previous_bottom, page_layout.height)
            if notes and not notes.read(below, under_table=bool(previous_bottom)):
                notes = None
            # A caption can be at the bottom of the page before its table.
            caption = split_caption(below[-ORPHAN_CAPTION_LINES:])[1]
            caption = caption if SCHEDULE_TITLE.search(caption) else ""
        return grids

    def _load_page_objects(self, page: DocumentPage, is_relevant: bool) -> PageObjects:
        pdf_page = self.document[page.number - 1]
        is_relevant = is_relevant or schedule_detection.has_title(page.text)
        page_objects = read_page_objects(
            pdf_page, page.number, lambda page_objects: is_relevant or _has_drawing(page_objects)
        )
        if page.line_numbers:
            page_objects.words = remove_line_number_words(page_objects.words, page.line_numbers)
        area = sum((right - left) * (bottom - top) for left, top, right, bottom in page_objects.images)
        pictured = (
            is_relevant
            and area > MIN_IMAGE_COVERAGE * page.width * page.height
            and len(page_objects.verticals) < MIN_TABLE_RULES
        )
        if pictured and any(
            contains_point(box, word.left, word.top)
            for box in page_objects.images
            for word in page_objects.words
        ):
            from documents.reading.scan import add_image_rules

            add_image_rules(pdf_page, page_objects)
        pdf_page.close()
        return page_objects

    def _analyze_page(self, page: DocumentPage, is_relevant: bool, turns: int | None) -> PageLayout:
        """Unless `is_relevant`, words are measured only if the page has images or ruling lines."""
        page_objects = (
            self.scans[page.number]
            if page.number in self.scans
            else self._load_page_objects(page, is_relevant)
        )
        is_running = partial(self._is_running_line, number=page.number)
        page_layout = analyze_page_layout(page_objects, self._is_word, is_running, turns)
        if page_layout.tables or page.scanned or not schedule_detection.is_probable_schedule(page):
            return page_layout
        if not (cell_boxes := find_cell_boxes(self.path, page.number)):
            return page_layout
        page_objects = self._load_page_objects(page, is_relevant=True)  # read_sheet mutates its argument
        replace_rules(page_objects, cell_boxes)
        fallback_sheet = analyze_page_layout(page_objects, self._is_word, is_running, turns)
        has_schedule = any(table.marks or _has_visits(table) for table in fallback_sheet.tables)
        return fallback_sheet if has_schedule else page_layout

    @cached_property
    def _vocabulary(self) -> set[str]:
        spelled = {word for page in self.pages for word in page.text.split()}
        return {word.strip(".,;:()").lower() for word in spelled}

    def _is_word(self, text: str) -> bool:
        return text.lower() in self._vocabulary

    def _is_running_line(self, text: str, number: int) -> bool:
        """Whether the line's words, numbers aside, are on most of the pages around this one."""
        words = _LETTERS.findall(text)
        others = [
            self.pages[i].text
            for step in RUNNING_DISTANCES
            if 0 <= (i := number - 1 + step) < len(self.pages)
        ]
        found = sum(all(word in other for word in words) for other in others)
        return not words or (bool(others) and found >= RUNNING_SHARE * len(others))


def _has_drawing(page_objects: PageObjects) -> bool:
    return (
        bool(page_objects.images)
        or min(len(page_objects.verticals), len(page_objects.horizontals)) >= MIN_TABLE_RULES
    )


def _has_visits(table: PageTable) -> bool:
    """Whether a table with no crosses is headed by visits, or is a grid of Y and N."""
    if sum(cell.text == "Y" for cell in table.grid.cells) >= schedule_detection.CONCLUSIVE_MARK_COUNT:
        return True
    top = [cell for cell in table.grid.cells if cell.row < HEADER_ROWS]
    timed_rows = {cell.row for cell in top if not cell.column and HEADER_LABEL.search(cell.text)}
    return sum(is_visit_like(c.text) or (c.row in timed_rows and c.text.isdigit()) for c in top) > 2
