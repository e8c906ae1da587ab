"""Extracts the tables, and the text lines outside them, from one PDF page."""

import re
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import BoundingBox, SourceLocation
from documents.reading.pdf import preprocessing, unruled
from documents.reading.pdf.cell_contents import populate_lattice
from documents.reading.pdf.geometry import AffineMatrix, compute_centre, contains_point, transform_box
from documents.reading.pdf.lattice import (
    CellSpan,
    Lattice,
    TableFrame,
    extract_arrows,
    find_frames,
    merge_collinear_rules,
    repair_redacted_rules,
    to_lattice,
)
from documents.reading.pdf.lines import WordLine, extract_cell_text, to_lines
from documents.reading.pdf.orientation import detect_orientation, rotate_upright
from documents.reading.pdf.page_objects import PageObjects, PageWord
from documents.reading.tables import patterns as language
from documents.reading.tables.captions_and_notes import TextLine
from documents.reading.tables.keyed_notes import has_keyed_notes

MIN_COLUMNS = 3
MAX_SQUARES = 40_000
MAX_HEADING_WORDS = 6
# In points.
INDENT = 40
ARROW_OVERLAP = 4
# A bar over this share of a cell hides what it says.
HIDDEN_SHARE = 0.2
# A table's own rules are trusted when at least this share of its marks have a cell to themselves.
RULED_SHARE = 0.5
# The share of a page's height, at the top and at the foot, in which running lines are looked for.
RUNNING_MARGIN = 0.16
ARROW = "→"

# An unruled table's own header repeats from page to page too, but has none of these.
_PAGE_WORDS = re.compile(
    r"(?i)\b(?:version|confidential|amendment|page \d|(?:19|20)\d\d)\b|^\W*protocol\b.*\d{3}"
)


@dataclass(slots=True, eq=False)
class PageTable:
    grid: TableGrid
    top: float
    bottom: float
    marks: int
    words: list[PageWord]


@dataclass(slots=True)
class PageLayout:
    """A page turned upright: its tables, and the lines of text outside them."""

    number: int
    height: float
    tables: list[PageTable]
    lines: list[WordLine]
    to_display: AffineMatrix
    turns: int
    deleted: list[PageWord]

    @property
    def has_deletions(self) -> bool:
        return any(t.top < word.top < t.bottom for t in self.tables if t.marks for word in self.deleted)

    def locate_box(self, box: BoundingBox) -> SourceLocation:
        return SourceLocation(self.number, bbox=transform_box(box, self.to_display))

    def extract_text_lines(self, top: float, bottom: float) -> list[TextLine]:
        found = []
        previous_bottom = top
        for line in self.lines:
            if top <= line.top < bottom:
                first, size = line.words[0], line.size or 1
                found.append(
                    TextLine(
                        line.text,
                        line.marks,
                        line.lead,
                        bold=all(word.bold for word in line.words if word.text.isalpha()) and first.bold,
                        size=size,
                        gap=(line.top - previous_bottom) / size,
                        hanging=len(line.words) > 1 and line.words[1].left - first.right > size / 2,
                        place=self.locate_box(line.box),
                    )
                )
                previous_bottom = line.bottom
        return found


def analyze_page_layout(
    page_objects: PageObjects,
    is_word: Callable[[str], bool],
    is_running: Callable[[str], bool],
    turns: int | None = None,
) -> PageLayout:
    """`turns` is how the page before was turned, if it held a table that may go on here."""
    turns = detect_orientation(page_objects, turns)
    page_objects, to_display = rotate_upright(page_objects, turns)
    preprocessing.classify_dark_areas(page_objects)
    deleted = preprocessing.remove_struck_words(page_objects)
    words = preprocessing.remove_watermarks(page_objects.words)
    preprocessing.convert_underlined_signs(words, page_objects.horizontals)
    page_objects.verticals = merge_collinear_rules(page_objects.verticals)
    repair_redacted_rules(page_objects)
    page_objects.horizontals, page_objects.verticals = (
        merge_collinear_rules(page_objects.horizontals),
        merge_collinear_rules(page_objects.verticals),
    )
    extract_arrows(page_objects)
    drawn = preprocessing.detect_drawn_marks(page_objects.shapes, words)
    page_layout = PageLayout(page_objects.number, page_objects.height, [], [], to_display, turns, deleted)
    unassigned = words + drawn
    for frame in find_frames(page_objects):
        unassigned = _add_table(page_layout, page_objects, frame, unassigned, is_word)
    if any(
        language.BARE_MARK.fullmatch(word.text)
        for word in unassigned
        if len(word.text) < 4 and word.text != "•"
    ) or _has_dots(unassigned):
        running = {
            id(word)
            for line in to_lines([word for word in unassigned if not word.turn])
            if _is_header_or_footer(line, page_objects.height, is_running) and _PAGE_WORDS.search(line.text)
            for word in line.words
        }
        unassigned = [word for word in unassigned if id(word) not in running]
        # A boxed header with no marks may belong to an unruled body below it.
        boxed = [table for table in page_layout.tables if not table.marks]
        for frame in unruled.infer_frames(
            page_objects, unassigned + [word for table in boxed for word in table.words]
        ):
            absorbed = [
                table for table in boxed if frame.box[1] < (table.top + table.bottom) / 2 < frame.box[3]
            ]
            page_layout.tables = [table for table in page_layout.tables if table not in absorbed]
            unassigned = _add_table(
                page_layout, page_objects, frame, unassigned + [w for t in absorbed for w in t.words], is_word
            )
    page_layout.tables.sort(key=lambda table: table.top)
    shapes = set(map(id, drawn))
    lines = to_lines([word for word in unassigned if not word.turn and id(word) not in shapes])
    page_layout.lines = [
        line for line in lines if not _is_header_or_footer(line, page_objects.height, is_running)
    ]
    return page_layout


def _is_header_or_footer(line: WordLine, height: float, is_running: Callable[[str], bool]) -> bool:
    at_top = line.top <= RUNNING_MARGIN * height
    if line.lead or not (at_top or line.top >= (1 - RUNNING_MARGIN) * height):
        return False
    return not (at_top and language.SCHEDULE_TITLE.search(line.text)) and is_running(line.text)


def _has_dots(words: list[PageWord]) -> bool:
    """Whether bullets occur at more horizontal positions than a list's indents would explain."""
    return len({round(word.left / INDENT) for word in words if word.text == "•"}) > 2


def _add_table(
    page_layout: PageLayout,
    page_objects: PageObjects,
    frame: TableFrame,
    words: list[PageWord],
    is_word: Callable[[str], bool],
) -> list[PageWord]:
    """Adds the table in `frame`, if any, to `page_layout`. Returns the words that are still unassigned."""
    lattice = to_lattice(frame)
    if len(lattice.xs) < MIN_COLUMNS or not 0 < len(lattice.xs) * (len(lattice.ys) - 1) < MAX_SQUARES:
        return words
    lattice, owners, contents = populate_lattice(frame, lattice, words)
    first, rows = _find_table_row_range(page_objects, lattice, owners, contents)
    cells = {}
    for span in dict.fromkeys(span for row in owners[first:rows] for span in row):
        box = lattice.compute_box(span)
        cell = cells[span] = GridCell(
            span[0], span[1], "", span[2], span[3], place=page_layout.locate_box(box)
        )
        if own := contents.get(span):
            cell.text, cell.marks = extract_cell_text(own, box, is_word)
            cell.bold = own[0].bold and own[len(own) // 2].bold
            cell.confidence = min(word.confidence for word in own)
            if span[3] > 1 and language.FROM_X_TO_X.fullmatch(cell.text):
                _trim_column_span(cell, own, lattice)
    _add_drawings(page_objects, lattice, owners, cells)
    marks = sum(language.is_mark(cell.text) for cell in cells.values())
    printed = sum(
        word.text in ("X", "x", "✓", "●")
        for span, cell in cells.items()
        if not language.FROM_X_TO_X.fullmatch(cell.text)
        for word in contents.get(span, [])
    )
    if not cells or marks < RULED_SHARE * printed - 1:
        return words
    inside = [word for span in cells for word in contents.get(span, [])]
    grid = TableGrid(list(cells.values()), page_objects.number, edges=lattice.xs)
    if len(lattice.xs) == MIN_COLUMNS and not has_keyed_notes(grid):
        return words  # any other pair of columns, such as footnotes beside their marks, is read as text
    page_layout.tables.append(PageTable(grid, lattice.ys[first], lattice.ys[rows], marks, inside))
    taken = set(map(id, inside))
    return [word for word in words if id(word) not in taken]


def _trim_column_span(cell: GridCell, words: list[PageWord], lattice: Lattice) -> None:
    """A line typed from one X to another reaches only as far as it is printed, unless centred in its cell."""
    left, right = min(word.left for word in words), max(word.right for word in words)
    if (
        abs(left + right - lattice.xs[cell.column] - lattice.xs[cell.column + cell.column_span])
        < ARROW_OVERLAP
    ):
        return
    first = max(bisect_right(lattice.xs, left + ARROW_OVERLAP) - 1, cell.column)
    end = min(bisect_right(lattice.xs, right - ARROW_OVERLAP), cell.column + cell.column_span)
    if end - first > 1:
        cell.column, cell.column_span = first, end - first


def _find_table_row_range(
    page_objects: PageObjects,
    lattice: Lattice,
    owners: list[list[CellSpan]],
    contents: dict[CellSpan, list[PageWord]],
) -> tuple[int, int]:
    """The first row and the end. A title or footnotes boxed in with the table are left to be read as text."""
    banners = [row[0][3] == len(row) for row in owners]
    first = banners.index(False) if False in banners else 0
    opening = [word.text for span in set(owners[first]) for word in contents.get(span, [])]
    if any(map(language.BARE_MARK.fullmatch, opening)) or len(opening) < MIN_COLUMNS:
        first = 0  # no header follows, so they are group headings
    end = len(owners)
    while end and banners[end - 1]:
        span = owners[end - 1][0]
        words = contents.get(span, [])
        is_heading = 0 < len(words) <= MAX_HEADING_WORDS and not re.search(
            "[=.:]", "".join(w.text for w in words)
        )
        if is_heading or (
            not words
            and any(
                contains_point(bar, *compute_centre(lattice.compute_box(span))) for bar in page_objects.bars
            )
        ):
            break
        end = span[0]
    return first, end


def _add_drawings(
    page_objects: PageObjects, lattice: Lattice, owners: list[list[CellSpan]], cells: dict[CellSpan, GridCell]
) -> None:
    def find_cell(x: float, y: float) -> GridCell | None:
        square = lattice.find_square(x, y)
        return cells.get(owners[square[0]][square[1]]) if square else None

    for box in page_objects.illegible:
        if cell := find_cell(*compute_centre(box)):
            cell.confidence = 0
    for arrow in page_objects.arrows:
        for left, right in pairwise(lattice.xs):
            if min(right, arrow[2]) - max(left, arrow[0]) > ARROW_OVERLAP:
                cell = find_cell((left + right) / 2, compute_centre(arrow)[1])
                if cell and not cell.text:
                    cell.text = ARROW
    if not any(language.is_mark(cell.text) for cell in cells.values()):
        for span, cell in cells.items():
            x, y = compute_centre(lattice.compute_box(span))
            cell.shaded = any(contains_point(fill, x, y) for fill in page_objects.fills)
    for bar in page_objects.bars:
        for span, cell in cells.items():
            box = lattice.compute_box(span)
            width, height = (
                min(box[2], bar[2]) - max(box[0], bar[0]),
                min(box[3], bar[3]) - max(box[1], bar[1]),
            )
            covered = width > 0 and width * height > HIDDEN_SHARE * (box[2] - box[0]) * (box[3] - box[1])
            if covered or contains_point(box, *compute_centre(bar)):
                cell.redacted = True
                # The letters of a redaction's label are often drawn as shapes, which are not marks.
                cell.text = "" if set(cell.text) <= {"●", " "} else cell.text
