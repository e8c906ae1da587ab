"""A cycle length in the header is checked against the one in the protocol's text."""

import pytest

from documents.reading.model import DocumentPage
from documents.reading.timing import read_visits
from tests.documents.reading.timing.headers import build_header, format_visit_timings, parse_header_visits

HEADER = "Cycle (21 days) | 1 | 2 | 3\nDay | 1 | 1 | 1"
SPANNING = " | Cycle 1 (21 days) | < | Cycle 2 (21 days)\nDay | 1 | 8 | 1"
TWO_ARMS = "Arm A is treated in 21-day cycles. Arm B is treated in 28-day cycles. "


def list_answer_days(visit):
    (question,) = visit.doubts
    return [(answer.label, answer.changes["target_day"]) for answer in question.answers]


@pytest.mark.parametrize(
    ("header", "expected", "days"), [(HEADER, "0 | 21! | 42!", (42, 56)), (SPANNING, "0 | 7 | 21!", (21, 28))]
)
def test_a_different_length_in_the_text_is_asked_with_both_answers(header, expected, days):
    visits = parse_header_visits(header, "Treatment is given in 28-day cycles.")
    assert format_visit_timings(visits) == expected
    assert list_answer_days(visits[2]) == [
        ("21 days, as in the header", days[0]),
        ("28 days (page 20)", days[1]),
    ]
    assert visits[2].evidence[0].quote == "Treatment is given in 28-day cycles."


def test_a_different_length_in_a_footnote_is_asked():
    visits = parse_header_visits(HEADER, notes=["Each cycle is 28 days."])
    assert format_visit_timings(visits) == "0 | 21! | 42!"


def test_the_header_in_the_text_of_its_page_does_not_confirm_itself():
    pages = [
        DocumentPage(5, 595, 842, "Cycle (21 days) 1 2 3\nDay 1 1 1"),
        DocumentPage(9, 595, 842, "Treatment is given in 28-day cycles."),
    ]
    assert format_visit_timings(read_visits(build_header(HEADER), pages, [])) == "0 | 21! | 42!"


@pytest.mark.parametrize("prose", ["", "Treatment is given in 21-day cycles.", TWO_ARMS])
def test_text_that_states_the_printed_length_raises_no_question(prose):
    assert format_visit_timings(parse_header_visits(HEADER, prose)) == "0 | 21 | 42"


@pytest.mark.parametrize(("arm", "expected"), [("A", "0 | 21 | 42"), ("B", "0 | 21! | 42!")])
def test_the_length_of_the_arm_in_the_title_is_the_one_compared(arm, expected):
    pages = [DocumentPage(number, 595, 842, TWO_ARMS) for number in (9, 20)]
    header = build_header(HEADER, title=f"Schedule for Arm {arm}")
    assert format_visit_timings(read_visits(header, pages, [])) == expected


def test_a_length_too_short_for_the_printed_days_raises_no_question():
    header = " | Cycle 1 (28 days) | < | Cycle 2 (28 days)\nDay | 1 | 22 | 1"
    assert format_visit_timings(parse_header_visits(header, "Induction has 14-day cycles.")) == "0 | 21 | 28"


def test_a_second_length_in_the_header_is_asked():
    header = " | Cycle = 21 days (or 28 days for Cohort B) | <\nCycle | 1 | 2\nDay | 1 | 1"
    visits = parse_header_visits(header, "Day 22 is for 28-day cycles only.")
    assert format_visit_timings(visits) == "0 | 21!"
    assert [day for _, day in list_answer_days(visits[1])] == [21, 28]
