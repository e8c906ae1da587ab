"""What is found from pixels alone, with no OCR."""

import numpy as np
import pypdfium2 as pdfium
import pytest
from reportlab.pdfgen.canvas import Canvas

from documents.reading.scan.page_analysis import analyze_scanned_page
from documents.reading.scan.pixels import PageBitmap, render_deskewed_page
from tests.documents.reading.office.sample_schedule import MARKS, ROWS
from tests.documents.reading.scan.scanner import simulate_scan


def analyze_first_page(path):
    with pdfium.PdfDocument(path) as document:
        return analyze_scanned_page(render_deskewed_page(document[0]), 1)


def draw_and_analyze(tmp_path, draw_page):
    canvas = Canvas(str(tmp_path / "page.pdf"), (300, 200))
    draw_page(canvas)
    canvas.save()
    return analyze_first_page(tmp_path / "page.pdf")


@pytest.mark.parametrize(
    "scanner",
    [{}, {"skew": 0}, {"skew": 3}, {"dpi": 150}, {"dpi": 300, "bilevel": True}, {"noise": 14}, {"turns": 1}],
    ids=str,
)
def test_rules_and_crosses_survive_the_scanner(tmp_path, printed, scanner):
    page = analyze_first_page(simulate_scan(printed, tmp_path / "scan.pdf", **scanner))
    assert page.is_schedule
    assert (len(page.page_objects.horizontals), page.layout.columns) == (len(ROWS) + 1, len(ROWS[0]))
    assert sum(region.text == "X" for region in page.layout.regions) == sum(map(len, MARKS.values()))


def test_short_rules_over_two_rows_are_rules_and_a_redaction_bar_is_not(tmp_path):
    def draw_page(canvas):
        canvas.setLineWidth(1.5)
        canvas.grid([20, 100, 280], [40, 100, 115, 130])
        canvas.line(160, 100, 160, 130)
        canvas.rect(130, 60, 80, 14, stroke=0, fill=1)

    page = draw_and_analyze(tmp_path, draw_page)
    assert [rule.at for rule in page.page_objects.verticals] == pytest.approx([20, 100, 160, 280], abs=1)
    assert len(page.page_objects.bars) == 1


def test_an_arrow_in_a_tight_row_is_an_arrow_and_small_print_is_not(tmp_path):
    def draw_page(canvas):
        canvas.grid([20, 120, 170, 220, 280], [80, 100, 110, 130])
        canvas.line(140, 105.5, 260, 104.5)
        head = canvas.beginPath()
        head.moveTo(265, 104.5)
        head.lineTo(259, 107.5)
        head.lineTo(259, 101.5)
        canvas.drawPath(head, stroke=0, fill=1)
        canvas.setFont("Times-Bold", 6)
        canvas.drawString(22, 103, "Body measurements and glucose")

    ((left, _, right, _),) = draw_and_analyze(tmp_path, draw_page).page_objects.arrows
    assert (left, right) == pytest.approx((140, 265), abs=2)


@pytest.mark.parametrize("gap", [1, -1.2], ids=["apart", "touching"])
def test_a_raised_mark_is_a_piece_of_its_own(tmp_path, gap):
    def draw_page(canvas):
        canvas.setFont("Times-Roman", 12)
        canvas.drawString(20, 60, "Proof of GGT")
        canvas.drawRightString(120, 100, "Informed Consent")
        canvas.setFont("Times-Roman", 8)
        canvas.drawString(120 + gap, 104.5, "4")

    assert [region.raised for region in draw_and_analyze(tmp_path, draw_page).layout.regions] == [
        False,
        True,
        False,
    ]


def test_prose_is_no_schedule(tmp_path):
    def draw_page(canvas):
        for line in range(10):
            canvas.drawString(15, 20 + 16 * line, "An X-ray is taken at Visit 1 if it is needed.")

    page = draw_and_analyze(tmp_path, draw_page)
    assert (page.is_schedule, page.page_objects.verticals, len(page.layout.regions)) == (False, [], 10)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (400, 400)])
@pytest.mark.parametrize("level", [0, 255])
def test_blank_pictures_hold_nothing(shape, level):
    assert not analyze_scanned_page(PageBitmap(np.full(shape, level, np.uint8), 2), 1).layout.regions
