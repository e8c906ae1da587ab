"""Every time expression is used whole, or becomes a question ("!") whose answers include it."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from documents.reading.model import SourceLocation, TableNote
from documents.reading.timing import read_visits
from tests.documents.reading.timing.headers import build_header, format_visit_timings, parse_header_visits

PROSE = "Each cycle lasts 21 days. A month is defined as 30 days."
CELLS = {
    "W4 W8 W12": "{28, 56, 84}",
    "M1 (W4) M2 (W8)": "{28, 56}",
    "Calls at 3, 4, and 5 months": "{90, 120, 150}",
    "30, 60 and 90 days after last dose": "{last dose:30, last dose:60, last dose:90}",
    "Wk 152 or PD": "{1064, unscheduled}",
    "Day 85 and every subsequent 84 days": "day 0:84 /84",
    "Semi-annual visits": "day 0 /183",
    "1 month after last dose (28+5d)": "last dose:28 -0+5",
    "Within 7 to 10 days after last dose": "last dose:7 -0+3",
    "At least 28 days and no more than 35 days after last dose": "last dose:28 -0+7",
    "2 weeks later": "Day 1:14",
    "Month 3 (Week 24)": "168!",
    "Year 2 Month 3": "90!",
    "Day 28 or discharge": "27!",
    "Day 2 to discharge": "1!",
    "Week 52 onwards": "day 0:364!",
    "Day 29 ±2 working days": "28 -2+2!",
    "ED admission": "?!",
}
CYCLE_CELLS = {
    "C2D15 and C3D1": "{35, 42}",
    "Day 1 of odd cycles": "day 0:42 /42",
    "Day 1 of even-numbered cycles": "day 0:21 /42",
    "Cycles 3, 5, 7... Day 1": "day 0:42 /42",
    "Further cycles Day 1": "day 0:21 /21",
    "Cycle 3-n Day 1": "day 0:42 /21",
    "Cycle 2 Day 15-21": "35 -0+6",
    "Cycle 2 Day -1": "20",
    "Cycle 2 Day 1 (Day 29)": "28!",
}
HEADERS = {
    "| Screening | Cycles 1-4\nDay | -14 | 1, 22, 43, 64": "-14 | {0, 21, 42, 63}",
    "| Days -42, -28 and -14 | Day 0": "{-42, -28, -14} | 0",
    "Day | Screening | 1\nWeek | -4 to -1 (28 days) | 1": "-28 -0+27 | 0",
    "Window (days) | Visit Week | <\nWindow (days) | 28 | 32\nWindow (days) | (±7) | (±7)": (
        "196 -7+7 | 224 -7+7"
    ),
    "Visit (a window of ±7 days is allowed) | D1 | W4": "0 | 28 -7+7",
    "| Screening | < | Treatment | <\n| Week 1 | End of Week 2 | Day 1 | Day 8": (
        "start of screening:0 | Screening (Week 1):13 | 0 | 7"
    ),
    "| Surgery | Post-operative | <\n| | Day 1 | 2 weeks": "0 | 1 | 14",
    "| Day 1 | Post-radiotherapy | <\n| | 4 weeks | 8 weeks": "0 | 28! | 56!",
    "| Week 1, day 1 | Week 2, day 1 | Week 4, day 7 | Week 5": "0 | 7 | 27 | 28",
    "| Day 1 | 12 18 24 weeks | <": "0 | 168! | 168!",
    "| Day 1 | Weeks 1-12 | <\nWeek | | 4 | 40": "0 | 28 | 280!",
}
WINDOW_SENTENCES = {
    "The visit window is ±3 days for the first 4 weeks and ±7 days for the remainder.": "14 -3+3 | 84 -7+7",
    "Visit windows are ±3 days up to Week 4 and ±7 days from Week 8.": "14 -3+3 | 84 -7+7",
    "Visits should occur within 3 days of the scheduled time.": "14 -3+3 | 84 -3+3",
    "Assessments/procedures are done within 48 hours of the scheduled day.": "14 -2+2 | 84 -2+2",
    "The visit window extends over some 5 days.": "14! | 84!",
}


def list_answers(visit, field):
    return [answer.changes.get(field) for ambiguity in visit.doubts for answer in ambiguity.answers]


@pytest.mark.parametrize(("cell", "expected"), CELLS.items())
def test_cell(cell, expected):
    assert format_visit_timings(parse_header_visits(f"| Day 1 | {cell}", PROSE)) == f"0 | {expected}"


@pytest.mark.parametrize(("cell", "expected"), CYCLE_CELLS.items())
def test_cycle_cell(cell, expected):
    assert format_visit_timings(parse_header_visits(f"| Cycle 1 Day 1 | {cell}", PROSE)) == f"0 | {expected}"


@pytest.mark.parametrize(("text", "expected"), HEADERS.items())
def test_header(text, expected):
    assert format_visit_timings(parse_header_visits(text)) == expected


@pytest.mark.parametrize(("sentence", "expected"), WINDOW_SENTENCES.items())
def test_window_sentence(sentence, expected):
    assert (
        format_visit_timings(parse_header_visits("| Day 1 | Day 15 | Week 12", sentence)) == f"0 | {expected}"
    )


@pytest.mark.parametrize(
    ("cell", "expected_day"),
    [
        ("Year 1 (Week 104)", 365),
        ("Year 2 Month 3", 455),
        ("Week 12 or 16", 112),
        ("Day 15 (A) Day 22 (B)", 14),
    ],
)
def test_the_unused_expression_is_an_answer(cell, expected_day):
    assert expected_day in list_answers(parse_header_visits(f"| Day 1 | {cell}", PROSE)[1], "target_day")


def test_a_footnote_that_times_the_visit_differently_is_an_answer():
    header = build_header("| Day 1 | Day 200")
    text = "This visit is 30 days after the last dose."
    header.columns[1].cells[0].notes.append(TableNote("a", text, SourceLocation(page=5)))
    assert 30 in list_answers(read_visits(header, [], [])[1], "anchor_offset_days")


def test_the_text_supplies_answers_for_an_untimed_visit():
    visits = parse_header_visits("| Day 1 | Survival follow-up", "Survival follow-up is every 16 weeks.")
    assert visits[1].timing.repeat_every_days is None
    assert list_answers(visits[1], "repeat_every_days")[1] == 112


def test_conflicting_windows_are_answered_for_each_visit():
    _, *later = parse_header_visits("| Day 1 | Week 4 | Week 8", "Visits are ±3 days. Visits are ±7 days.")
    assert len({visit.doubts[0].key for visit in later}) == 2


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Week | 0 | 4 | 8", "| 12 | 16 | 28", "84 | 112 | 196"),
        ("Week | 0 | 4 | 8", "Day | 12 | 16 | 20", "84! | 112! | 140!"),
        ("Day | 0 | 7 | 14", "Day | 29 | 57", "29 | 57"),
        ("| Screening | Baseline Week 1 | Week 5", "Week | 9 | 13", "56 | 84"),
    ],
)
def test_conventions_hold_across_tables(first, second, expected):
    siblings = []
    read_visits(build_header(first), [], [], siblings)
    assert format_visit_timings(read_visits(build_header(second), [], [], siblings)) == expected


def test_a_restricted_visit_has_its_condition():
    visits = parse_header_visits("| Day 1 | Week 8 (Arm A only) | Week 12 (optional)")
    assert [visit.condition for visit in visits] == ["", "Week 8 (Arm A only)", "Week 12 (optional)"]


@settings(derandomize=True, max_examples=60)
@given(
    st.lists(st.integers(2, 60).map(lambda n: 2 * n), min_size=2, max_size=5, unique=True).map(sorted),
    st.sampled_from([", ", " and ", "/", " ", " or ", "; ", " then "]),
    st.sampled_from([("Weeks ", "", ""), ("", "Week ", ""), ("", "W", ""), ("", "", " weeks")]),
)
def test_a_list_is_never_silently_reduced_to_a_fragment(weeks, separator, style):
    opening, prefix, ending = style
    assume(separator != " " or not ending)  # "4 6 weeks" is Visit 4, at 6 weeks
    cell = opening + separator.join(f"{prefix}{week}" for week in weeks) + ending
    visit = parse_header_visits(f"| Day 1 | {cell}")[1]
    assert visit.doubts or [part.timing.target_day for part in visit.parts] == [7 * week for week in weeks]
