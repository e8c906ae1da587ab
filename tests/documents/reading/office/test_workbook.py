import datetime

import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.styles import Font
from openpyxl.worksheet.cell_range import CellRange

from documents.reading.model import UnreadableDocumentError
from documents.reading.reader import read
from tests.documents.reading.office.sample_schedule import NOTE, ROWS, TITLE, read_and_verify_schedule

RAISED = InlineFont(vertAlign="superscript")


@pytest.fixture
def sheet():
    sheet = Workbook().active
    sheet.title = "Visit plan"
    for row in [[TITLE], [], *ROWS]:
        sheet.append([int(text) if text.lstrip("-").isdigit() else text or None for text in row])
    sheet.merge_cells("A1:F1")
    sheet.merge_cells("C3:E3")
    return sheet


@pytest.fixture
def save(sheet, tmp_path):
    def save_workbook():
        sheet.parent.save(tmp_path / "plan.xlsx")
        return tmp_path / "plan.xlsx"

    return save_workbook


def test_merged_cells_and_citations(save):
    schedule = read_and_verify_schedule(save())
    assert schedule.title == TITLE
    assert "Treatment" in schedule.visits[3].header
    location = schedule.activities[1].place
    assert (location.page, location.locator) == (None, "'Visit plan'!A8")


def test_a_raised_digit_is_a_footnote_and_not_part_of_the_day(sheet, save):
    sheet["D5"] = CellRichText("15", TextBlock(RAISED, "2"))
    sheet["A13"] = CellRichText(TextBlock(RAISED, "2"), " By telephone.")
    assert [note.text for note in read_and_verify_schedule(save()).visits[2].notes] == ["By telephone."]


def test_a_comment_is_a_note(sheet, save):
    sheet["B10"].comment = Comment(NOTE, "dm")
    assert read_and_verify_schedule(save()).activities[3].marks[0].condition == NOTE


def test_cells_are_read_as_displayed(sheet, save):
    sheet["D6"], sheet["D6"].number_format = 2, '"±"0'
    sheet["B7"], sheet["B7"].font = "ü", Font(name="Wingdings")
    sheet["C7"], sheet["C7"].font = "X", Font(strike=True)
    sheet["XFD1048576"].font = Font(bold=True)
    read_and_verify_schedule(save())


def test_a_range_that_became_a_date_is_not_a_day(sheet, save):
    sheet["D5"] = datetime.date(2026, 1, 3)
    visit = read(save()).schedules[0].visits[2]
    assert visit.timing.target_day is None
    assert visit.doubts


def test_other_sheets_and_hidden_ones(sheet, save):
    sheet.parent.create_sheet("Read me", 0).append(["Draft", "for review"])
    old = sheet.parent.copy_worksheet(sheet)
    old["A7"], old.sheet_state = "Superseded", "hidden"
    read_and_verify_schedule(save())


def test_a_formula_with_no_result_is_refused(sheet, save):
    sheet["E5"] = "=D5+14"
    with pytest.raises(UnreadableDocumentError, match="E5 has no saved result"):
        read(save())


def test_a_vast_merged_range_is_refused_before_loading(sheet, save):
    sheet.merged_cells.add(CellRange("A20:XFD1048576"))
    with pytest.raises(UnreadableDocumentError, match="more than 200,000 cells"):
        read(save())
