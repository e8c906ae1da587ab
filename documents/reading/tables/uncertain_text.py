"""Finds the text of a scanned table that OCR may have misread and that bears on a visit's timing."""

import re
from collections import defaultdict

from documents.reading.grid import GridCell
from documents.reading.model import ScheduleVisit
from documents.reading.tables import patterns
from documents.reading.tables.joining import JoinedTable
from documents.reading.tables.layout import ColumnBand
from documents.reading.timing.rows import WINDOW_WORDS

MIN_TEXT_CONFIDENCE = 0.9

_WINDOW_LABEL = re.compile(r"(?i)\W*(?:\w+ ){0,2}(?:window|tolerance)")
# OCR reads "±" as "t", "f" or "z".
_SHORT_NUMBER = re.compile(r"(?i)(?:\W{0,4}|[tfz] ?)\d[\d\W]{0,8}(?:[dw][a-z]{0,4})?\W?")


def list_uncertain_header_texts(band: ColumnBand, visit: ScheduleVisit) -> list[str]:
    """The header cells of `band` with low confidence, and the uncertain row labels that may hide a window."""
    texts = [cell.text for cell, _ in band.header if _is_uncertain(cell)]
    if visit.timing.window_after is None:
        texts += [
            f"{label.text}: {cell.text}"
            for cell, label in band.header
            if label and _is_uncertain(label) and not _is_uncertain(cell) and _may_be_window(cell, label)
        ]
    return texts


def find_misplaced_header_texts(table: JoinedTable) -> dict[int, str]:
    """By visit index, the label and cell of a scanned row of days or windows that was read as an activity.

    A misread word ends the header early, so its row and any header rows under it are in the table's body.
    """
    texts: dict[int, list[str]] = defaultdict(list)
    for line in table.lines:
        for row, fragment, columns in line.parts:
            cells = [*row.labels, *row.marks.values()]
            if all(cell.confidence == 1 for cell in cells):
                continue
            values = [cell.text for cell in row.marks.values()]
            is_numeric = 2 * sum(bool(_SHORT_NUMBER.fullmatch(text)) for text in values) >= len(values) > 0
            first_marked = next(
                (one for one in fragment.rows if any(patterns.is_mark(c.text) for c in one.marks.values())),
                row,
            )
            adjoins_header = row.cells[0].row <= first_marked.cells[0].row
            has_sign = any("±" in text for text in values)
            is_uncertain_row = not row.labels or any(map(_is_uncertain, cells))
            if _WINDOW_LABEL.match(row.name) or (
                is_numeric and (has_sign or adjoins_header or is_uncertain_row)
            ):
                has_illegible_cell = any(cell.confidence == 0 for cell in row.cells)
                for index in range(len(columns)) if has_illegible_cell else row.marks:
                    value = row.marks[index].text if index in row.marks else ""
                    texts[columns[index]].append(": ".join(filter(None, (row.name, value))))
    return {index: ", ".join(dict.fromkeys(found)) for index, found in texts.items()}


def _is_uncertain(cell: GridCell) -> bool:
    return cell.confidence < MIN_TEXT_CONFIDENCE


def _may_be_window(cell: GridCell, label: GridCell) -> bool:
    """Whether `cell` is a number or sign beside a `label` that is not plainly one of days or visits."""
    if patterns.TIME_LABEL.fullmatch(label.text) and not WINDOW_WORDS.search(label.text.lower()):
        return False
    return bool(_SHORT_NUMBER.fullmatch(cell.text)) or "±" in cell.text or "±" in label.text
