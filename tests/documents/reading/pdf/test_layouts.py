"""Ways of printing a schedule that differ in more than style."""

import pytest
from reportlab.lib import colors

from documents.reading.grid import GridCell, TableGrid
from documents.reading.tables.schedules import find_schedules
from tests.documents.reading.pdf.builders import (
    GRID,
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

ALL, HEAD, BODY = ((0, 0), (-1, -1)), ((0, 0), (-1, 0)), ((0, 1), (-1, -1))
HEADER, ROWS = PLAIN.strip().split("\n", 1)
SAME = {
    "white rules on a dark header": build_table(
        PLAIN,
        ("BACKGROUND", *HEAD, colors.navy),
        ("GRID", *HEAD, 1, colors.white),
        ("GRID", *BODY, 0.5, colors.black),
    ),
    "white rules on shading": build_table(
        PLAIN, ("BACKGROUND", *ALL, colors.lightblue), ("GRID", *ALL, 1.5, colors.white)
    ),
    "long dashes": build_table(PLAIN, ("GRID", *ALL, 0.5, colors.black, None, (6, 4))),
    "numbered rows": build_table(
        f"{HEADER}\n" + "\n".join(f"{n}. {r}" for n, r in enumerate(ROWS.split("\n"), 1))
    ),
    "plus and minus": build_table(PLAIN.replace("X", "+").replace("| |", "| - |")),
    "yes and no": build_table(PLAIN.replace("X", "Y").replace("| |", "| N |")),
    "the word required": build_table(PLAIN.replace("X", "Required")),
    "days under the last row": build_table(f"| Screening | Baseline | Treatment | <\n{ROWS}\n{HEADER}"),
    "two header rows in one": build_table(f"Visit~Day | 1~-14 | 2~1 | 3~29 | 4~57\n{ROWS}"),
    "a row of sampling times": build_table(
        f"{HEADER}\nSampling timepoints | | Pre-Vacc | Post-Vacc |\n{ROWS}"
    ),
    "a row for fasting": build_table(f"{HEADER}\nFasting status | NF | F | NF | F\n{ROWS}"),
    "visits as rows": build_table(
        """
        Day | Informed consent | Vital signs | ECG | Adverse events
        -14 | X | X | X |
        1 | | X | X | X
        29 | | X | | X
        57 | | X | X | X
        """
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_schedule_is_read(tmp_path, name):
    reading = read_parts(tmp_path, TITLE, SAME[name])
    assert summarize_schedules(reading) == [(PLAIN_DAYS, PLAIN_MARKS)]
    assert not reading.problems


def test_shading_is_a_mark_only_where_there_is_no_other(tmp_path):
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN.replace("X", "#")))
    assert summarize_schedules(reading) == [(PLAIN_DAYS, PLAIN_MARKS)]
    assert "shaded cell" in reading.problems[0].message
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN.replace("| |", "| # |")))
    assert summarize_schedules(reading) == [(PLAIN_DAYS, PLAIN_MARKS)]


def test_struck_through_text_is_deleted_and_reported(tmp_path):
    deleted = "<strike>Chest X-ray</strike> | <strike>X</strike> | | |"
    reading = read_parts(
        tmp_path, TITLE, build_table(PLAIN.replace("57", "<strike>50</strike> 57") + deleted)
    )
    assert summarize_schedules(reading) == [(PLAIN_DAYS, PLAIN_MARKS)]
    assert [problem.message for problem in reading.problems] == [
        "Struck-through text was read as deleted (page 1)."
    ]


def test_a_level_watermark_is_not_part_of_a_cell(tmp_path):
    def draw_watermark(canvas):
        canvas.setFont("Helvetica", 30)
        canvas.drawString(300, 30, "DRAFT")

    assert summarize_schedules(
        read_parts(tmp_path, TITLE, build_table(PLAIN), CanvasFlowable(draw_watermark))
    ) == [(PLAIN_DAYS, PLAIN_MARKS)]


def test_a_page_whose_only_mark_is_in_the_last_column(tmp_path):
    header = """
        | Section | Screening | Cycle 1 | Cycle 1 | Follow-up
        Day of cycle | | -14 | 1 | 15 |
    """.strip()
    rows = "\n".join(row.replace("|", "| 8.1 |", 1) for row in ROWS.split("\n"))
    last = "Survival | 8.2 | | | | X"
    reading = read_parts(
        tmp_path, TITLE, build_table(f"{header}\n{rows}"), NEW_PAGE, build_table(f"{header}\n{last}")
    )
    assert [format_marks(schedule) for schedule in reading.schedules] == [PLAIN_MARKS | {"Survival": "...X"}]


def test_a_line_between_two_marks_ends_where_it_is_printed(tmp_path):
    short = f"X{'-' * 32}X{'&nbsp;' * 8}"
    lines = build_table(f"{HEADER}\nDiary | {short} | < | < | <\nSerious events | X{'-' * 78}X | < | < | <")
    reading = read_parts(tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, lines)
    assert summarize_schedules(reading) == [
        (PLAIN_DAYS, PLAIN_MARKS | {"Diary": ".XX.", "Serious events": "XXXX"})
    ]


def test_a_screening_visit_with_a_table_to_itself(tmp_path):
    rows = ["Informed consent", "Medical history", "Vital signs", "Pregnancy test"]
    text = "\n".join(["Procedure | Screening (Day -28) | Notes", *(f"{name} | X |" for name in rows)])
    reading = read_parts(tmp_path, "<b>Table 2-1: Screening Procedural Outline</b>", build_table(text))
    assert summarize_schedules(reading) == [("-28", dict.fromkeys(rows, "X"))]


def test_cohorts_in_one_table_stay_apart(tmp_path):
    text = f"<b>Cohort A</b> | < | < | < | <{PLAIN}<b>Cohort B</b> | < | < | < | <{PLAIN.replace('57', '85')}"
    reading = read_parts(tmp_path, TITLE, build_table(text))
    assert summarize_schedules(reading) == [(PLAIN_DAYS, PLAIN_MARKS), ("-14 | 0 | 28 | 84", PLAIN_MARKS)]
    assert [schedule.scope for schedule in reading.schedules] == ["Cohort A", "Cohort B"]


def test_rows_and_headers_are_cited_on_every_page_that_prints_them(tmp_path):
    later = PLAIN.replace("-14 | 1 | 29 | 57", "85 | 113 | 141 | 169")
    (tiled,) = read_parts(tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, build_table(later)).schedules
    assert [location.page for location in tiled.activities[1].repeats] == [2]
    more = build_table(f"{HEADER}\nUrinalysis | X | X | X |")
    (long,) = read_parts(tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, more).schedules
    assert [location.page for location in long.visits[0].repeats] == [2]


def test_a_sign_that_its_font_does_not_name_raises_a_question():
    rows = [line.split("|") for line in PLAIN.replace("-14", "\ufffd14").strip().splitlines()]
    cells = [GridCell(r, c, text.strip()) for r, row in enumerate(rows) for c, text in enumerate(row)]
    (schedule,), _ = find_schedules([TableGrid(cells, 1)], [], [])
    assert "a sign that could not be read" in schedule.visits[0].doubts[-1].text


def _draw_outlined_text(canvas):
    for index in range(400):
        canvas.circle(8 * (index % 80), -12 * (index // 80), 2, stroke=0, fill=1)


def _draw_unmapped_text(canvas):
    for line in range(20):
        canvas.addLiteral(f"BT /F1 9 Tf 0 {-12 * line} Td (" + r"6FKHGXOH\003RI\003\024\025" * 4 + ") Tj ET")


@pytest.mark.parametrize("draw", [_draw_outlined_text, _draw_unmapped_text])
def test_text_that_cannot_be_extracted_is_treated_as_a_picture(tmp_path, draw):
    reading = read_parts(
        tmp_path, TITLE, build_table(PLAIN), NEW_PAGE, "Notes", NEW_PAGE, CanvasFlowable(draw)
    )
    assert [page.scanned for page in reading.pages] == [False, False, True]
    assert [problem.page for problem in reading.problems] == [3]


UNREADABLE = {
    "marks with no header": build_table(ROWS + "\nUrinalysis | X | X | X | X"),
    "a header with no marks": build_table(PLAIN.replace("X", ""), GRID),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_what_looks_like_a_schedule_is_reported(tmp_path, name):
    reading = read_parts(tmp_path, "Introduction", NEW_PAGE, TITLE, UNREADABLE[name])
    assert not reading.schedules
    assert [(problem.page, problem.severity) for problem in reading.problems] == [(2, "high")]
