"""Assigns words to table cells, and splits cells whose marks show that a ruling line is missing."""

import re
from collections import Counter
from itertools import pairwise
from operator import itemgetter

from documents.reading.pdf.lattice import CellSpan, Lattice, TableFrame, to_lattice
from documents.reading.pdf.lines import SMALLER, to_lines
from documents.reading.pdf.page_objects import PageWord, RulingLine
from documents.reading.pdf.strips import TextStrip, find_header_breaks, find_row_breaks, to_strips
from documents.reading.tables import patterns as language

# In points: how far marks may overlap and still be one above the other.
STACKED_OVERLAP = 2
HEADER_ROWS = 4

_HEADER_LINE = re.compile(r"(?:[A-Z]\w+ )?(?i:visit|week|day|month|cycle|window)")
_VALUE = re.compile(r"[^\W\d]{0,2}[-–−±+/ ]*\d+")


def populate_lattice(
    frame: TableFrame, lattice: Lattice, words: list[PageWord]
) -> tuple[Lattice, list[list[CellSpan]], dict[CellSpan, list[PageWord]]]:
    """The lattice with any missing rules, the cell of each of its squares, and the words of each cell."""
    owners, contents = _assign_words(lattice, words)
    if breaks := _infer_row_rules(lattice, contents) or _infer_header_rules(lattice, contents):
        lattice = to_lattice(TableFrame(frame.horizontals + breaks, frame.verticals))
        owners, contents = _assign_words(lattice, words)
    if _add_missing_borders(lattice, contents):
        owners, contents = _assign_words(lattice, words)
    return lattice, owners, contents


def _assign_words(
    lattice: Lattice, words: list[PageWord]
) -> tuple[list[list[CellSpan]], dict[CellSpan, list[PageWord]]]:
    owners = lattice.compute_spans()
    contents: dict[CellSpan, list[PageWord]] = {}
    for word in words:
        if square := lattice.find_square((word.left + word.right) / 2, (word.top + word.bottom) / 2):
            contents.setdefault(owners[square[0]][square[1]], []).append(word)
    return owners, contents


def _extract_marks(words: list[PageWord]) -> list[PageWord]:
    """The marks of a cell that, but for their footnotes, holds nothing else."""
    if len(words) == 1:
        return words if language.BARE_MARK.fullmatch(words[0].text) else []
    size = max((word.bottom - word.top for word in words), default=0)
    full = [word for word in words if word.bottom - word.top > SMALLER * size and not word.raised]
    return full if all(language.BARE_MARK.fullmatch(word.text) for word in full) else []


def _infer_row_rules(lattice: Lattice, contents: dict[CellSpan, list[PageWord]]) -> list[RulingLine]:
    """Rules for the rows of a band in which marks stand one above another, and of the header over it."""
    marked = {span: marks for span, words in contents.items() if span[1] and (marks := _extract_marks(words))}
    # Under a header with no other rule, marks on different lines are in different rows.
    pooled = len(lattice.ys) <= 3
    stacks: dict[tuple[int, int, int], list[PageWord]] = {}
    for (row, column, rows, _), marks in marked.items():
        stacks.setdefault((row, row + rows, 0 if pooled else column), []).extend(marks)
    bands = {
        (top, bottom)
        for (top, bottom, _), marks in stacks.items()
        if max(word.top for word in marks) > min(word.bottom for word in marks) - STACKED_OVERLAP
    }
    if not bands:
        return []
    lines = Counter(
        column
        for column, _ in {
            (span[1], round(word.top))
            for span, words in contents.items()
            for word in words
            if span[0] >= min(bands)[0]
            and span[1] < min(marked, key=itemgetter(1))[1]
            and word.text.istitle()
        }
    )
    names = max(lines, key=lines.__getitem__, default=0)
    left, right = lattice.xs[names], lattice.xs[names + 1]

    def build_band_strips(top: int, bottom: int) -> list[TextStrip]:
        inside = [words for span, words in contents.items() if top <= span[0] <= bottom - span[2]]
        return to_strips([word for words in inside for word in words], lattice.xs)

    ys = [y for band in bands for y in find_row_breaks(build_band_strips(*band), left, right)]
    if min(bands)[0] == 1:
        ys += find_header_breaks(build_band_strips(0, 1), right)
    return [RulingLine(y, lattice.xs[0], lattice.xs[-1]) for y in ys]


def _infer_header_rules(lattice: Lattice, contents: dict[CellSpan, list[PageWord]]) -> list[RulingLine]:
    """Rules for header rows that share their cells: "Visit" over "Week" beside "3" over "4"."""
    rules = []
    for (row, column, rows, _), label in contents.items():
        if column or row >= HEADER_ROWS or rows > 1 or any(word.turn for word in label):
            continue
        names = to_lines(label)
        if len(names) < 2 or not all(_HEADER_LINE.match(line.text) for line in names):
            continue
        cells = [to_lines(words) for span, words in contents.items() if span[0] == row and span[1]]
        level = [
            lines
            for lines in cells
            if len(lines) == len(names)
            and all(abs(a.bottom - b.bottom) < STACKED_OVERLAP for a, b in zip(lines, names, strict=True))
            and all(_VALUE.fullmatch(line.text) for line in lines)
        ]
        if len(level) > 1 and 2 * len(level) >= len(cells):
            rules += [
                RulingLine((a.bottom + b.top) / 2, lattice.xs[0], lattice.xs[-1]) for a, b in pairwise(names)
            ]
    return rules


def _add_missing_borders(lattice: Lattice, contents: dict[CellSpan, list[PageWord]]) -> bool:
    """Splits each merged cell that has marks side by side in separate columns.

    Returns whether any was split.
    """
    added = False
    for (row, column, rows, columns), words in contents.items():
        if columns == 1:
            continue
        named = [word for word in words if word.left < lattice.xs[1]] if column == 0 else []
        rest = [word for word in words if word.left >= lattice.xs[1]] if named else words
        if len(_extract_marks(rest)) > (0 if named else 1):
            for borders in lattice.left[row : row + rows]:
                borders[column : column + columns] = [True] * columns
            added = True
    return added
