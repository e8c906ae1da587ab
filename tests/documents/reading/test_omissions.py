"""Tables, rows, cells and lists that are not read as printed are left out with a report, or asked about."""

import docx
import openpyxl
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from ai_assistant.tasks.ingestion.propose import propose_design
from changesets.review_actions import CONFIDENCE_THRESHOLD
from documents.reading.reader import read
from metricis.design.artifacts.schedule import StudyEventDef
from tests.documents.reading.scan.test_pages import needs_ocr
from tests.shared import CORPUS, needs_corpus

ROWS = ["Vital signs,X,X,X", "ECG,X,,X", "Adverse events,X,X,X", "Medical history,X,,"]
HEADER = "Procedure,Day 1,Week 4,Week 8"
CASES = CORPUS.parent / "cases" / "schedules"


@pytest.fixture
def read_csv(tmp_path):
    def read_lines(*lines):
        (tmp_path / "schedule.csv").write_text("\n".join(lines))
        return read(tmp_path / "schedule.csv")

    return read_lines


@pytest.fixture
def read_word(tmp_path):
    def read_blocks(*blocks, edit=lambda document: None):
        """Each block is a paragraph ("# " for a heading) or the lines of a table."""
        document = docx.Document()
        for block in blocks:
            if isinstance(block, str):
                document.add_paragraph(block.removeprefix("# "), "Heading 1" if block[0] == "#" else None)
                continue
            table = document.add_table(len(block), block[0].count(",") + 1)
            for row, line in zip(table.rows, block, strict=True):
                for cell, text in zip(row.cells, line.split(","), strict=True):
                    cell.text = text
        edit(document)
        document.save(tmp_path / "protocol.docx")
        return read(tmp_path / "protocol.docx")

    return read_blocks


def get_activity(reading, name):
    return next(activity for activity in reading.schedules[0].activities if activity.name == name)


def list_visit_proposals(reading):
    """The proposals for the schedule's columns, without the common event that holds the logs."""
    events = [one for one in propose_design(reading).proposals if isinstance(one.artifact, StudyEventDef)]
    return [one for one in events if one.artifact.type != "common"]


def test_a_row_removed_by_an_amendment_is_asked_about(read_csv):
    activity = get_activity(
        read_csv(HEADER, *ROWS, "*Saliva,X,X,X", "", "*Removed with Amendment 2"), "Saliva"
    )
    assert activity.doubts and {mark.condition for mark in activity.marks} == {"Removed with Amendment 2"}


def test_a_redacted_cell_is_not_a_mark(read_csv):
    reading = read_csv(HEADER, *ROWS, "Biopsy,X,CCI,", "Saliva,CCI,CCI,CCI")
    biopsy = get_activity(reading, "Biopsy")
    assert [mark.visit for mark in biopsy.marks] == [0] and "redacted" in biopsy.doubts[0].text
    assert any("redacted" in problem.message and "Saliva" in problem.message for problem in reading.problems)


def test_a_row_without_marks_is_reported(read_csv):
    (problem,) = read_csv(HEADER, "Biopsy,,,", *ROWS).problems
    assert "“Biopsy”" in problem.message


def test_a_cell_that_names_a_cycle_is_for_that_cycle_only(read_csv):
    reading = read_csv("Procedure,Day -1,Cycles 1-3 (21 days) Day 1,EOT", *ROWS, "Biopsy,,C2/D1,")
    visits = [proposal.artifact for proposal in list_visit_proposals(reading)]
    assert [visit.name for visit in visits if any("BIOPSY" in ref.form_oid for ref in visit.forms)] == [
        "Cycle 2 Day 1"
    ]


def test_an_activity_with_its_own_frequency_is_not_mandatory_in_each_cycle(read_csv):
    header = "Procedure,Day -1,Cycle 1 (21 days),Cycle 2 and beyond"
    activity = get_activity(read_csv(header, *ROWS, "Scan*,X,,X", "", "*Every 9 weeks."), "Scan")
    assert [mark.condition for mark in activity.marks] == ["", "Every 9 weeks."] and activity.doubts


def test_hidden_rows_and_columns_are_left_out_and_reported(tmp_path):
    workbook = openpyxl.Workbook()
    for line in (HEADER, *ROWS):
        workbook.active.append([text or None for text in line.split(",")])
    workbook.active.row_dimensions[3].hidden = workbook.active.column_dimensions["D"].hidden = True
    workbook.save(tmp_path / "schedule.xlsx")
    reading = read(tmp_path / "schedule.xlsx")
    assert [visit.name for visit in reading.schedules[0].visits] == ["Day 1", "Week 4"]
    assert "ECG" not in [activity.name for activity in reading.schedules[0].activities]
    assert "“Week 8” (D1), “ECG” (A3)" in reading.problems[0].message


def build_symbol(font, code):
    return f'<w:r {nsdecls("w")}><w:sym w:font="{font}" w:char="{code}"/></w:r>'


def build_form_field(state):
    field = (
        f'<w:fldChar w:fldCharType="begin"><w:ffData><w:checkBox>{state}</w:checkBox></w:ffData></w:fldChar>'
    )
    return f"<w:r {nsdecls('w')}>{field}</w:r>"


def build_content_control(value):
    return (
        f'<w:sdt {nsdecls("w", "w14")}><w:sdtPr><w14:checkbox><w14:checked w14:val="{value}"/></w14:checkbox>'
        "</w:sdtPr><w:sdtContent><w:r><w:t>o</w:t></w:r></w:sdtContent></w:sdt>"
    )


@pytest.mark.parametrize(
    "boxes",
    [
        (build_symbol("Wingdings 2", "F052"), build_symbol("Wingdings 2", "F0A3")),
        (build_symbol("Wingdings", "F0FE"), build_symbol("Wingdings", "F072")),
        (build_symbol("Webdings", "F061"), build_symbol("Webdings", "F063")),
        (build_form_field('<w:default w:val="0"/><w:checked/>'), build_form_field('<w:default w:val="0"/>')),
        (build_form_field('<w:default w:val="1"/>'), build_form_field('<w:checked w:val="0"/>')),
        (build_content_control(1), build_content_control(0)),
    ],
    ids=["wingdings 2", "wingdings", "webdings", "form field", "form field default", "content control"],
)
def test_only_a_checked_box_is_a_mark(read_word, boxes):
    def add_boxes(document):
        for cell, box in zip(document.tables[0].rows[-1].cells[1:], boxes, strict=False):
            cell.paragraphs[0]._p.append(parse_xml(box))

    reading = read_word([HEADER, *ROWS, "Biopsy,,,"], edit=add_boxes)
    assert [mark.visit for mark in get_activity(reading, "Biopsy").marks] == [0]


def test_a_table_of_untimed_stages_is_read(read_word):
    reading = read_word(["Procedure,Screening,Consenting,Ward stay", *ROWS], "# Later", [HEADER, *ROWS])
    assert [len(schedule.visits) for schedule in reading.schedules] == [3, 3]
    assert all(visit.doubts for visit in reading.schedules[0].visits)


def test_a_quoted_schedule_is_left_out(read_word):
    quoted = "# Table 1 Schedule of Activities previously read:"
    reading = read_word("# Table 1 Schedule of Activities", [HEADER, *ROWS], quoted, [HEADER, *ROWS])
    assert len(reading.schedules) == 1 and "summary of changes" in reading.problems[0].message


def test_illness_visits_are_optional_and_not_confident(read_word):
    illness = ["Procedure,Day 1,Day 4,Day 10", *ROWS]
    reading = read_word("# Table 1 Main Study", [HEADER, *ROWS], "# Table 2 Illness Visits", illness)
    proposals = list_visit_proposals(reading)
    assert [(p.artifact.mandatory, p.artifact.anchor_offset_days) for p in proposals[3:]] == [
        (False, 0),
        (False, 3),
        (False, 9),
    ]
    assert [proposal.confidence >= CONFIDENCE_THRESHOLD for proposal in proposals] == [True] * 3 + [False] * 3


def test_criteria_for_different_populations_are_labelled_and_others_are_reported(read_word):
    reading = read_word(
        *("# 4.1 Clinics", "# 4.1.1 Inclusion criteria", "• Employs a therapist."),
        *("# 4.2 Patients", "# 4.2.1 Inclusion criteria", "• Aged 18 or older."),
        *("# 5 Randomisation criteria", "• Completed the diary."),
    )
    expected = ["Clinics: Employs a therapist.", "Patients: Aged 18 or older."]
    assert [fact.text for fact in reading.facts.inclusion] == expected
    assert "“5 Randomisation criteria”" in reading.problems[0].message


@needs_corpus
def test_words_are_not_joined_after_an_overhanging_letter():
    assert get_activity(read(CASES / "of-joined.pdf"), "Quality of life")


@needs_corpus
def test_a_title_continues_past_a_subtitle_colon():
    assert read(CASES / "title-wrap.pdf").facts.title.text.endswith("Older Adults: A Feasibility Study")


@needs_corpus
@needs_ocr
def test_a_picture_in_a_word_file_is_read_by_ocr():
    activity = get_activity(read(CASES / "picture-schedule.docx"), "ECG")
    assert [mark.visit for mark in activity.marks] == [0, 2] and activity.place.page is None
