"""Windows, cycle lengths and conventions that are given outside the header."""

import pytest

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.model import DocumentPage, DocumentSection, SourceLocation, TableNote
from documents.reading.timing import read_visits
from tests.documents.reading.timing.headers import build_header, format_visit_timings, parse_header_visits

WEEKS = """
Visit | 1 | 2 | 3 | 4 | 5
Week | -2 | 0 | 4 | 12 | 24
"""
CYCLES = "Cycle | 1 | 2 | 3"


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A ±7-day visit window is allowed.", "28 -7+7 | 84 -7+7 | 168 -7+7"),
        ("All visits have a window of \uf0b1 3 days.", "28 -3+3 | 84 -3+3 | 168 -3+3"),
        ("There is a 3 day window for each visit.", "28 -3+3 | 84 -3+3 | 168 -3+3"),
        ("The visit window is -2/+5 days.", "28 -2+5 | 84 -2+5 | 168 -2+5"),
        ("Visits may be +/- 1 week, except Week 4.", "28 | 84 -7+7 | 168 -7+7"),
        ("Visits 3 and 5 should occur within 3 days of their scheduled date.", "28 -3+3 | 84 | 168 -3+3"),
        ("The window is ±3 days for Visits 3-4 and ±7 days for Visit 5.", "28 -3+3 | 84 -3+3 | 168 -7+7"),
        ("Visit 3 has a window of ±2 days, and Visits 4 and 5 of ±5 days.", "28 -2+2 | 84 -5+5 | 168 -5+5"),
        (
            "Up to Week 12 the visit window is ±3 days. After Week 12, the visit window is ±14 days.",
            "28 -3+3 | 84 -3+3 | 168 -14+14",
        ),
        ("From Week 12 the visit window is ±7 days.", "28 | 84 -7+7 | 168 -7+7"),
        ("Visits are ±3 days. The Week 24 visit is ±7 days.", "28 -3+3 | 84 -3+3 | 168 -7+7"),
        ("The visit window is ±3 days. Each visit may be ±5 days.", "28 -3+3! | 84 -3+3! | 168 -3+3!"),
        ("Tumour imaging has a visit window of ±7 days.", "28 | 84 | 168"),
        ("A visit takes place 30 days (±7 days) after the last dose.", "28 | 84 | 168"),
        ("Changed the visit window to ±7 days.", "28 | 84 | 168"),
        ("The window for the dose at each visit is ±30 minutes.", "28 | 84 | 168"),
        ("Visits outside a window of ±7 days are excluded from the analysis.", "28 | 84 | 168"),
    ],
)
def test_windows_in_prose(sentence, expected):
    assert format_visit_timings(parse_header_visits(WEEKS, sentence)) == f"-14 | 0 | {expected}"


def test_a_window_in_the_text_spares_the_first_of_a_columns_visits():
    visits = parse_header_visits("Cycle = 21 days | Cycles 1-2 Day 1", "All visits have a window of ±3 days.")
    assert format_visit_timings(visits) == "{0, 21 -3+3}"


def test_a_window_for_some_participants_is_not_the_visits():
    text = "For patients who have been discharged, visits may be within ±3 days of the scheduled day."
    assert format_visit_timings(parse_header_visits("Day | 1 | 3", text)) == "0 | 2"


def test_one_note_times_each_follow_up_visit():
    note = TableNote(
        "a",
        "Participants must be followed for at least 150 days after last dose. Follow-up Visit 1 occurs 30 "
        "days (± 7 days) from last dose. Follow-up Visit 2 occurs 100 days (± 7 days) from last dose.",
    )
    columns = [HeaderColumn([HeaderCell(f"Follow-up Visit {number}", notes=[note])]) for number in (1, 2)]
    visits = read_visits(ScheduleHeader("", [1], columns), [], [])
    assert format_visit_timings(visits) == "last dose:30 -7+7 | last dose:100 -7+7"


def test_a_screening_period_in_the_text_is_offered_but_not_assumed():
    visits = parse_header_visits(
        "| Screening | Day 1", "Screening must be completed within 35 days before the first dose."
    )
    assert format_visit_timings(visits) == "?! | 0"
    answer = visits[0].doubts[0].answers[1]
    assert (answer.label, answer.changes["target_day"]) == ("In the 35 days before day 0 (page 20)", -35)


def test_a_footnote_outranks_the_prose_and_the_table_outranks_both():
    options = {"prose": "Visits are ±7 days.", "notes": ["The visit window is ±3 days."]}
    assert (
        format_visit_timings(parse_header_visits("| Day 1 | Day 8 | Day 15 | Day 22 ±1", **options))
        == "0 | 7 -3+3 | 14 -3+3 | 21 -1+1"
    )


def test_evidence_is_quoted_with_its_page_and_section():
    text = "Dosing is daily. The visit window\r\nis ±3 days. Meals are free."
    sections = [DocumentSection("6.1", "Visits", 20, 20, text)]
    visit = read_visits(build_header(WEEKS), [DocumentPage(20, 595, 842, text)], sections)[2]
    assert visit.evidence == [SourceLocation(20, "6.1 Visits", "The visit window is ±3 days.")]
    assert "page 20" in visit.explanation


def test_a_note_on_a_header_cell_belongs_to_its_visit():
    table = build_header("| Day 1 | Day 8 | Follow-up")
    fasting = TableNote("1", "Fast for 8 hours.")
    table.columns[1].cells[0].notes = [fasting]
    table.columns[2].cells[0].notes = [TableNote("2", "By phone 30 days (±5 days) after the last dose.")]
    visits = read_visits(table, [], [])
    assert format_visit_timings(visits) == "0 | 7 | last dose:30 -5+5"
    assert (visits[0].notes, visits[1].notes) == ([], [fasting])


@pytest.mark.parametrize(
    "sentence",
    [
        "Treatment is given in 21-day cycles.",
        "Dosing is on Day 1 of every 21-day [3-week] cycle.",
        "Each cycle is 3 weeks.",
        "A cycle is defined as 21 days.",
        "One treatment cycle consists of 21 days.",
        "Cycle length: 21 days.",
        "There are six cycles of 21 days. A menstrual cycle is 28 days.",
        "Dosing is in three-week treatment cycles.",
    ],
)
def test_cycle_length_in_prose(sentence):
    visits = parse_header_visits(CYCLES, sentence)
    assert format_visit_timings(visits) == "0 | 21 | 42"
    assert visits[1].evidence[0].quote in sentence


def test_the_title_picks_between_the_arms_cycle_lengths():
    prose = "Alphamab is given in 21-day cycles. Betanib is given in 28-day cycles. " * 2
    assert (
        format_visit_timings(parse_header_visits(CYCLES, prose, title="Schedule for Betanib"))
        == "0 | 28 | 56"
    )
    assert format_visit_timings(parse_header_visits(CYCLES, prose)) == "0 | 21! | 42!"


def test_a_dosing_interval_only_suggests_the_cycle_length():
    visits = parse_header_visits(CYCLES, "The drug is given Q2W.")
    assert format_visit_timings(visits) == "0 | 14! | 28!"
    assert [answer.changes["target_day"] for answer in visits[2].doubts[0].answers] == [28, 42, 56]


def test_a_stated_month_length_needs_no_question():
    assert (
        format_visit_timings(parse_header_visits("Month | 0 | 1 | 6", "A month is defined as 4 weeks."))
        == "0 | 28 | 168"
    )


def test_a_later_table_takes_day_zero_from_the_prose():
    assert (
        format_visit_timings(parse_header_visits("Day | 90 | 180", "Dosing starts on Day 0.")) == "90 | 180"
    )
    assert (
        format_visit_timings(parse_header_visits("Day | 90 | 180", "Dosing starts on Day 1.")) == "89 | 179"
    )
    assert format_visit_timings(parse_header_visits("Day | 90 | 180")) == "90! | 180!"


def test_retreatment_counts_from_its_own_start():
    visits = parse_header_visits("Day | 1 | 22", title="Retreatment schedule")
    assert format_visit_timings(visits) == "start of retreatment:0 | Day 1:21"
    assert not any(visit.is_day_zero for visit in visits)


def test_abbreviations_are_spelled_out():
    visits = parse_header_visits(
        "| Day 1 | PD | RV", notes=["PD = premature discontinuation; RV = relapse visit."]
    )
    assert [visit.name for visit in visits] == ["Day 1", "Early termination", "Relapse"]
