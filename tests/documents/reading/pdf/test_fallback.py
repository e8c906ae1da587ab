"""The second table finder, and schedule headers that resemble a missed table."""

import subprocess
import sys

import pypdfium2 as pdfium
import pytest
from reportlab.lib import colors

from documents.reading.pdf import document
from documents.reading.pdf.fallback import find_cell_boxes
from documents.reading.reader import read
from tests.documents.reading.pdf.builders import (
    PLAIN,
    PLAIN_DAYS,
    PLAIN_MARKS,
    TITLE,
    build_table,
    read_parts,
    summarize_schedules,
    write_pdf,
)
from tests.shared import CORPUS, ROOT, SHARED, needs_corpus

ROWS = PLAIN.strip().split("\n", 1)[1]


@pytest.fixture
def white_border_pdf(tmp_path):
    """A Y/N grid with white borders, in which the first finder detects no table."""
    text = PLAIN.replace("X", "Y").replace("| |", "| N |")
    return write_pdf(
        tmp_path / "white.pdf", TITLE, build_table(text, ("GRID", (0, 0), (-1, -1), 0.5, colors.white))
    )


@pytest.mark.parametrize("crop_box", [None, (30, 20, 800, 560)])
def test_pdfplumber_cells_give_the_schedule(white_border_pdf, tmp_path, monkeypatch, crop_box):
    path = tmp_path / "cropped.pdf"
    with pdfium.PdfDocument(white_border_pdf) as pdf:
        if crop_box:
            pdf[0].set_cropbox(*crop_box)
        pdf.save(path)
    assert summarize_schedules(read(path)) == [(PLAIN_DAYS, PLAIN_MARKS)]
    monkeypatch.setattr(document, "find_cell_boxes", lambda path, page_number: [])
    assert not read(path).schedules


def test_pdfplumber_is_not_imported_when_the_first_finder_succeeds(tmp_path):
    path = write_pdf(tmp_path / "ruled.pdf", TITLE, build_table(PLAIN))
    script = (
        "import pathlib, sys; from documents.reading.reader import read;"
        "assert read(pathlib.Path(sys.argv[1])).schedules and 'pdfplumber' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script, path], cwd=ROOT, check=False).returncode == 0


def test_a_file_that_pdfminer_rejects_gives_no_cells(tmp_path):
    path = tmp_path / "truncated.pdf"
    path.write_bytes(b"%PDF-1.7\n")
    assert find_cell_boxes(path, 1) == []


def test_a_spanning_heading_gives_the_unit_of_bare_numbers(tmp_path):
    text = f"| Study Visit (Day) | < | < | <\nAssessment | -14 | 1 | 29 | 57\n{ROWS}"
    assert summarize_schedules(read_parts(tmp_path, TITLE, build_table(text))) == [(PLAIN_DAYS, PLAIN_MARKS)]


def test_numbered_treatments_are_visits(tmp_path):
    reading = read_parts(tmp_path, TITLE, build_table(f"| Screening | Tx 1 | Tx 2 | Tx 3\n{ROWS}"))
    assert [marks for _, marks in summarize_schedules(reading)] == [PLAIN_MARKS]


@needs_corpus
def test_corpus_schedule_with_a_spanning_day_heading():
    schedule = read(CORPUS / "NCT03283098" / "protocol.pdf").schedules[0]
    assert {32, 34} <= set(schedule.pages)
    assert [visit.timing.target_day for visit in schedule.visits[1:6]] == [-2, 0, 1, 2, 5]


@needs_corpus
def test_corpus_schedule_with_numbered_treatments():
    (schedule,) = read(SHARED / "corpus-unlabelled" / "NCT06152900.pdf").schedules
    assert (schedule.pages, len(schedule.visits), len(schedule.activities)) == ([19, 20], 11, 12)
