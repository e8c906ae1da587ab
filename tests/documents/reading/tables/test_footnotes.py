"""Footnotes and conditions reach the right cell, row or column."""

import pytest

from documents.reading.tables.conditions import find_mark_condition
from tests.documents.reading.pdf.builders import NEW_PAGE, PLAIN, TITLE, build_table, format_marks, read_parts

NOTES = ["This visit may be by telephone.", "After five minutes of rest.", "Only if clinically indicated."]


def build_annotated_table(visit, row, cell):
    text = PLAIN.replace("29", visit).replace("Vital signs", f"Vital signs{row}")
    return build_table(text.replace("ECG | X | X", f"ECG | X | X{cell}"))


def format_footnotes(*openings):
    return [f"{opening} {text}" for opening, text in zip(openings, NOTES, strict=True)]


STYLES = {
    "raised letters": [build_annotated_table("29{a}", "{b}", "{c}"), *format_footnotes("{a}", "{b}", "{c}")],
    "raised numbers, overleaf": [
        build_annotated_table("29{1}", "{2}", "{3}"),
        NEW_PAGE,
        *format_footnotes("1.", "2.", "3."),
    ],
    "typed letters": [build_annotated_table("29 (a)", " (b)", "c"), *format_footnotes("a)", "b)", "c)")],
    "typed numbers": [
        build_annotated_table("29 [1]", " (2)", " (3)"),
        *format_footnotes("(1)", "(2)", "(3)"),
    ],
    "numbers run into the name": [
        build_annotated_table("29{1}", "2", "3"),
        *format_footnotes("1.", "2.", "3."),
    ],
    "stars": [build_annotated_table("29*", "**", "***"), *format_footnotes("*", "**", "***")],
}


@pytest.mark.parametrize("style", STYLES)
def test_each_note_reaches_its_owner(tmp_path, style):
    reading = read_parts(tmp_path, TITLE, *STYLES[style])
    (schedule,) = reading.schedules
    owners = schedule.visits[2], schedule.activities[1], schedule.activities[2].marks[1]
    assert [[note.text for note in owner.notes] for owner in owners] == [[text] for text in NOTES]
    assert schedule.visits[2].timing.target_day == 28
    assert format_marks(schedule)["Vital signs"] == "XXXX"
    assert format_marks(schedule)["ECG"] == "Xc.X"
    assert not reading.problems


def test_a_footnote_that_is_cited_but_not_found_is_reported(tmp_path):
    (problem,) = read_parts(tmp_path, TITLE, build_annotated_table("29", "{b}", "")).problems
    assert problem.message.endswith("cites footnotes whose text was not found: b.")


def test_a_row_with_a_note_and_no_mark_is_reported(tmp_path):
    text = PLAIN.replace("\n", " |\n").replace("57 |", "57 | Notes").lstrip(" |\n")
    reading = read_parts(
        tmp_path, TITLE, build_table(text + "Biopsy | | | | | To be taken before any treatment")
    )
    assert ["“Biopsy”" in problem.message for problem in reading.problems] == [True]


def test_a_footnote_in_the_notes_column(tmp_path):
    text = """
        Day | 1 | 29 | Notes
        Vital signs | X | X |
        Urinalysis | X | X{a} |
        ECG | X | X{a} | a If indicated.
    """
    reading = read_parts(tmp_path, TITLE, build_table(text))
    assert format_marks(reading.schedules[0]) == {"Vital signs": "XX", "Urinalysis": "Xc", "ECG": "Xc"}


def test_a_heading_or_a_name_can_limit_a_whole_row(tmp_path):
    more = """For Germany only: HIV test | X | | |
        <b>Premedication, Arm B only</b> | < | < | < | <
        Antihistamine | | X | X | X"""
    found = format_marks(read_parts(tmp_path, TITLE, build_table(PLAIN + more)).schedules[0])
    assert (found["For Germany only: HIV test"], found["Antihistamine"]) == ("c...", ".ccc")


@pytest.mark.parametrize(
    "text",
    ["(X)", "C3D1, C6D1", "X (every 2 cycles)", "Q16wk", "See Appendix 2", "Optional", "X Arm B ONLY", "PRN"],
)
def test_conditional_cells(text):
    assert find_mark_condition(text, [], 1)


@pytest.mark.parametrize("text", ["X", "X (-3 days)", "Predose", "0, 2, 4 h", "X and at C4D15", "Continuous"])
def test_unconditional_cells(text):
    assert not find_mark_condition(text, [], 1)
