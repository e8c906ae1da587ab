"""Cells that are not crosses, columns that are not visits, and notes that are not footnotes."""

import pytest
from reportlab.platypus import Spacer

from documents.reading.tables.conditions import find_condition, find_mark_condition
from tests.documents.reading.pdf.builders import (
    NEW_PAGE,
    PLAIN,
    PLAIN_DAYS,
    PLAIN_MARKS,
    TITLE,
    CanvasFlowable,
    build_table,
    format_marks,
    read_parts,
    summarize_schedules,
)

HEADER = "Data | Day -14 | Day 1 | Day 29 | Day 57"
ROWS = [[cell.strip() for cell in line.split("|")] for line in PLAIN.strip().splitlines()[1:]]
MORE = "\nUrinalysis | X | | |\nMedical history | X | | |"


def format_table_text(yes, no=""):
    lines = [" | ".join([name, *(yes if cell else no for cell in cells)]) for name, *cells in ROWS]
    return "\n".join([HEADER, *lines])


@pytest.mark.parametrize(("yes", "no"), [("1", "0"), ("X", "NR"), ("Both eyes", "")])
def test_ways_to_say_yes_and_no(tmp_path, yes, no):
    assert summarize_schedules(read_parts(tmp_path, TITLE, build_table(format_table_text(yes, no)))) == [
        (PLAIN_DAYS, PLAIN_MARKS)
    ]


@pytest.mark.parametrize("label", ["Visit type", "Type of contact"])
@pytest.mark.parametrize("overleaf", [False, True])
def test_a_row_of_visit_types_at_the_foot_joins_the_header(tmp_path, label, overleaf):
    foot = f"{MORE}\n{label} | Clinic | Clinic | Phone | In person"
    top = PLAIN.strip().splitlines()[0]
    parts = (
        [build_table(PLAIN), NEW_PAGE, build_table(top + foot)]
        if overleaf
        else [build_table(PLAIN.rstrip() + foot)]
    )
    reading = read_parts(tmp_path, TITLE, *parts)
    assert summarize_schedules(reading) == [
        (PLAIN_DAYS, PLAIN_MARKS | {"Urinalysis": "X...", "Medical history": "X..."})
    ]
    assert [(visit.name, visit.header[-1]) for visit in reading.schedules[0].visits[2:]] == [
        ("Day 29", "Phone"),
        ("Day 57", "In person"),
    ]


def test_an_untitled_table_of_words_is_read(tmp_path):
    (schedule,) = read_parts(
        tmp_path, build_table(format_table_text("Clinic") + MORE.replace("X", "Postal"))
    ).schedules
    assert format_marks(schedule) == PLAIN_MARKS | {"Urinalysis": "X...", "Medical history": "X..."}


def test_one_with_few_known_activities_is_reported(tmp_path):
    reading = read_parts(
        tmp_path,
        TITLE,
        build_table(PLAIN),
        NEW_PAGE,
        "Text",
        NEW_PAGE,
        build_table(format_table_text("Clinic")),
    )
    assert [problem.page for problem in reading.problems] == [3]


def test_a_schedule_that_is_a_list_is_reported(tmp_path):
    reading = read_parts(
        tmp_path, TITLE, build_table("Assessment | When\nECG | Screening\nVital signs | Week 4")
    )
    assert ([problem.page for problem in reading.problems], reading.schedules) == ([1], [])


def test_visits_as_rows_of_y_and_n(tmp_path):
    columns = zip(
        *(
            line.split(" | ")
            for line in (
                format_table_text("Y", "N") + "\nUrinalysis | Y | Y | Y | Y\nWeight | Y | Y | Y | Y"
            ).splitlines()
        ),
        strict=True,
    )
    reading = read_parts(tmp_path, build_table("\n".join(map(" | ".join, columns))))
    assert summarize_schedules(reading) == [
        (PLAIN_DAYS, PLAIN_MARKS | {"Urinalysis": "XXXX", "Weight": "XXXX"})
    ]


def test_a_column_about_the_activities_does_not_name_them(tmp_path):
    staff = ["Staff", "Doctor", "Nurse", "Nurse", "Doctor"]
    lines = [
        line.replace("|", f"| {role} |", 1)
        for line, role in zip(format_table_text("X").splitlines(), staff, strict=True)
    ]
    assert summarize_schedules(read_parts(tmp_path, TITLE, build_table("\n".join(lines)))) == [
        (PLAIN_DAYS, PLAIN_MARKS)
    ]


def test_names_to_the_right_of_the_marks(tmp_path):
    rows = [line.split(" | ") for line in format_table_text("X").splitlines()]
    text = "\n".join(" | ".join([*cells, name]) for name, *cells in rows)
    assert summarize_schedules(read_parts(tmp_path, TITLE, build_table(text))) == [(PLAIN_DAYS, PLAIN_MARKS)]


def test_a_name_with_no_marks_completes_those_under_it(tmp_path):
    more = "Pregnancy test | | | |\nSerum | X | | |\nUrine | | X | |\nSerum chemistry | X | | |"
    names = list(format_marks(read_parts(tmp_path, TITLE, build_table(PLAIN + more)).schedules[0]))
    assert names[-3:] == ["Pregnancy test - Serum", "Pregnancy test - Urine", "Serum chemistry"]


def test_a_line_centred_in_a_merged_cell_marks_all_of_it(tmp_path):
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN + "Diary | X------------X | < | < | <"))
    assert format_marks(reading.schedules[0])["Diary"] == "XXXX"


def test_a_running_header_is_not_a_row_of_an_unruled_table(tmp_path):
    def draw_running_header(canvas):
        for x, text in ((130, "Protocol AB-123"), (300, "Version 2"), (440, "4 May 2020")):
            canvas.drawString(x, 4, text)

    unruled = ("LINEBELOW", (0, 0), (-1, 0), 0.1, "white")
    rest = "Urinalysis | X | X | X | X\nWeight | X | X | X | X"
    pages = [
        CanvasFlowable(draw_running_header),
        Spacer(1, 30),
        TITLE,
        build_table(PLAIN, unruled),
        NEW_PAGE,
        CanvasFlowable(draw_running_header),
        build_table(rest, unruled),
    ]
    assert list(format_marks(read_parts(tmp_path, *pages).schedules[0])) == [
        *PLAIN_MARKS,
        "Urinalysis",
        "Weight",
    ]


def test_a_table_of_notes_by_activity(tmp_path):
    notes = "Assessment | Notes\nVital signs | Seated.\nECG | Only if indicated.\nBiopsy | Fresh."
    (schedule,) = read_parts(tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, build_table(notes)).schedules
    assert format_marks(schedule) == PLAIN_MARKS | {"ECG": "cc.c"}
    assert [(note.text, note.place.page) for note in schedule.activities[1].notes] == [("Seated.", 2)]


@pytest.mark.parametrize(
    ("cell", "note"),
    [
        ("O", "X = required; O = optional; S = source only."),
        ("O", "Key: X = required, O = if clinically indicated"),
        ("X£", "£ Optional."),
        ("X(2)", "2 For women of childbearing potential."),
    ],
)
def test_a_legend_or_a_sign_gives_the_condition(tmp_path, cell, note):
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN + f"Biopsy | X | {cell} | |"), note)
    assert format_marks(reading.schedules[0]) == PLAIN_MARKS | {"Biopsy": "Xc.."}


@pytest.mark.parametrize(
    "sentence",
    [
        "Required only for subjects with bone metastases.",
        "Not required if done within 72 hours.",
        "Need not be repeated if done at screening.",
        "This test is optional.",
        "The bone scan is only required if there is pain.",
        "At selected sites only.",
    ],
)
def test_a_later_sentence_about_the_whole_activity_is_its_condition(sentence):
    assert find_condition(f"Use one method throughout. {sentence}", "Bone scan") == sentence


@pytest.mark.parametrize(
    "sentence",
    [
        "Contrast is required only if there is pain.",
        "To be performed as clinically indicated at other times.",
        "If abnormal, repeat it.",
        "Visit 9: the bone scan is optional.",
    ],
)
def test_a_later_sentence_about_a_detail_is_not(sentence):
    assert not find_condition(f"Use one method throughout. {sentence}", "Bone scan")


@pytest.mark.parametrize("text", ["X (within 14 days prior to first dose)", "Pre-insulin infusion"])
def test_a_moment_is_not_a_condition(text):
    assert not find_mark_condition(text, [], 1)


def test_continued_access_is_a_schedule_of_its_own(tmp_path):
    later = [
        "<b>Continued Access Schedule of Activities</b>",
        build_table(PLAIN.replace("29 | 57", "85 | 99")),
    ]
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, *later)
    assert [schedule.scope for schedule in reading.schedules] == ["", "Continued Access"]


def test_a_page_that_holds_only_the_rest_of_a_note(tmp_path):
    head, *rows = format_table_text("X").splitlines()
    head, rest = f"{head} | Notes", "and then again whenever the participant telephones the site " * 2
    first = "\n".join([head, *(f"{row} | Ask" for row in rows)])
    (schedule,) = read_parts(
        tmp_path, TITLE, build_table(first), NEW_PAGE, build_table(f"{head}\n| | | | | {rest}")
    ).schedules
    assert schedule.pages == [1, 2]
    assert [note.text for note in schedule.activities[-1].notes] == ["Ask", rest.strip()]


def test_an_activity_that_is_waived_by_an_earlier_result_is_conditional():
    for name in ("Chest X-ray (if not done in the last 6 months)", "Biopsy (unless archival tissue exists)"):
        assert find_condition(name) == name
    assert not find_condition("Serum sample (if not available, use plasma)")
