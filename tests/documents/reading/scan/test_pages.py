import subprocess
import sys

import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from documents.reading.reader import read
from documents.reading.scan import pages, read_scans
from documents.reading.scan.recogniser import find_model_path
from tests.documents.reading.office.sample_schedule import DAYS, MARKS, NOTE, TITLE, map_activity_visits
from tests.documents.reading.scan.scanner import simulate_scan
from tests.shared import ROOT

needs_ocr = pytest.mark.skipif(find_model_path() is None, reason="the ocr extra is not installed")


@needs_ocr
def test_a_schedule_scanned_askew_and_upside_down(tmp_path, printed):
    messages = []
    reading = read(simulate_scan(printed, tmp_path / "scan.pdf", skew=1, turns=2), messages.append)
    (schedule,) = reading.schedules
    assert (schedule.title, map_activity_visits(schedule), reading.problems) == (TITLE, MARKS, [])
    assert [visit.timing.target_day for visit in schedule.visits] == DAYS
    assert [visit.timing.window_after for visit in schedule.visits[2:]] == [2, 2, 5]
    assert [note.text for note in schedule.activities[3].notes] == [NOTE]
    # The citation is of the page as it is displayed, where the names are on the right.
    assert schedule.activities[0].place.bbox[2] > 0.9 * reading.pages[0].width
    assert "Reading scanned pages: 1 of 1" in messages


def test_without_the_extra_the_message_says_what_to_install(tmp_path, printed, monkeypatch):
    monkeypatch.setattr(pages, "find_model_path", lambda: None)
    reading = read(simulate_scan(printed, tmp_path / "scan.pdf"))
    (problem,) = reading.problems
    assert (reading.schedules, problem.page, problem.severity) == ([], 1, "high")
    assert "looks like a schedule" in problem.message
    assert "metricis[ocr]" in problem.message
    assert "needs Python 3.14" in problem.message


@needs_ocr
def test_a_picture_of_prose_in_a_typed_document_is_read_only_when_wanted(tmp_path):
    canvas = Canvas(str(tmp_path / "prose.pdf"), (300, 100))
    for _ in range(3):
        canvas.drawString(20, 50, "4. Aged 18 to 65 years.")
        canvas.showPage()
    canvas.save()
    with pdfium.PdfDocument(tmp_path / "prose.pdf") as document:
        skipped, requested = read_scans(document, [2]), read_scans(document, [2], prose={2})
    assert (skipped.texts, [problem.severity for problem in skipped.problems]) == ({}, ["warning"])
    assert (requested.texts, requested.problems) == ({2: "4. Aged 18 to 65 years."}, [])


@needs_ocr
def test_ocr_never_loads_opencv_which_may_want_display_libraries():
    script = (
        "import sys; from documents.reading.scan.recogniser import load_recogniser; load_recogniser();"
        "print({'cv2', 'rapidocr'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "set()"
