"""A scanned window row is either read or asked about, whichever of its words OCR was unsure of."""

import pytest

from documents.reading.grid import GridCell, TableGrid
from documents.reading.tables.schedules import find_schedules
from tests.documents.reading.timing.headers import format_visit_timings

DAYS = "Day | 1 | 29 | 57"
ACTIVITIES = ["Vital signs | X | X | X", "ECG | X | | X", "Adverse events | X | X | X", "Weight | X | | X"]


def read_scanned_visits(*lines):
    """A cell that ends in "?" has low confidence, and a lone "?" is ink from which no text was read."""
    cells = [
        GridCell(row, column, text.rstrip("?"), confidence=0 if text == "?" else 0.5 if "?" in text else 0.99)
        for row, line in enumerate([*lines, *ACTIVITIES])
        for column, text in enumerate(map(str.strip, line.split("|")))
    ]
    (schedule,), _ = find_schedules([TableGrid(cells, 1, "Schedule of Activities")], [], [])
    return schedule.visits


def test_a_legible_window_row_raises_no_question():
    visits = read_scanned_visits(DAYS, "Window | | ±3 | ±5")
    assert format_visit_timings(visits) == "0 | 28 -3+3 | 56 -5+5"


@pytest.mark.parametrize("label", ["Window?", "Wlndovv?", "Wlndovv (days)?", "Visit vvindow?", "?"])
@pytest.mark.parametrize("cells", ["±3 | ±5", "3 | 5", "+3 | +5", "●? | ±5", "? | ±5", "t3? | t5?"])
def test_a_window_row_with_an_uncertain_word_is_read_or_asked_about(label, cells):
    visits = read_scanned_visits(DAYS, f"{label} | | {cells}")
    for visit, days in zip(visits[1:], (3, 5), strict=True):
        assert visit.doubts or visit.timing.window_after == days


def test_a_window_row_under_a_misread_header_row_is_read_or_asked_about():
    visits = read_scanned_visits(DAYS, "Pcriocl? | Trcatmcnt? | | ", "Window | | 3 | 5")
    assert all(visit.doubts or visit.timing.window_after for visit in visits[1:])


def test_an_illegible_window_is_asked_about_for_its_visit_only():
    visits = read_scanned_visits(DAYS, "Window | | ? | ±5")
    assert format_visit_timings(visits) == "0 | 28! | 56 -5+5"
