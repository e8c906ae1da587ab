"""A schedule may mark its visits with nothing but a fill."""

import docx
import openpyxl
import pytest
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from openpyxl.styles import PatternFill

from documents.reading.reader import read
from tests.documents.reading.office.sample_schedule import ROWS, TITLE, read_and_verify_schedule

CELLS = [(row, column, text) for row, texts in enumerate(ROWS) for column, text in enumerate(texts)]


def write_workbook(path, get_fill, mark):
    book = openpyxl.Workbook()
    book.active["A1"] = TITLE
    for row, column, text in CELLS:
        cell = book.active.cell(row + 3, column + 1, (mark if text == "X" else text) or None)
        cell.fill = PatternFill("solid", fgColor=get_fill(text))
    book.save(path)
    return path


def write_docx(path, get_fill, mark):
    document = docx.Document()
    document.add_paragraph(TITLE, "Caption")
    table = document.add_table(len(ROWS), len(ROWS[0]))
    for row, column, text in CELLS:
        cell = table.cell(row, column)
        cell.text = mark if text == "X" else text
        shading = OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): get_fill(text)})
        cell._tc.get_or_add_tcPr().append(shading)
    document.save(path)
    return path


@pytest.mark.parametrize("save", [write_workbook, write_docx])
def test_fills_are_marks_when_there_are_no_others_and_the_reviewer_is_told(tmp_path, save):
    path = save(tmp_path / "schedule", lambda text: "999999" if text == "X" else "FFFFFF", "")
    read_and_verify_schedule(path)
    assert "shaded" in read(path).problems[0].message


@pytest.mark.parametrize("save", [write_workbook, write_docx])
def test_fills_beside_crosses_are_not_marks(tmp_path, save):
    read_and_verify_schedule(save(tmp_path / "schedule", lambda text: "FFFFFF" if text else "999999", "X"))
