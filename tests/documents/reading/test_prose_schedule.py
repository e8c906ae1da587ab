import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from documents.reading.model import DocumentPage, UnreadableDocumentError
from documents.reading.prose_schedule import find_prose_schedule, parse_typed_schedule
from documents.reading.reader import read
from documents.reading.sections import find_sections
from tests.shared import SHARED

PROSE_CORPUS = SHARED / "corpus-prose"


def read_text(text):
    pages = [DocumentPage(1, 612, 792, text)]
    return find_prose_schedule(pages, find_sections(pages))


def list_marks(schedule):
    return {activity.name: [mark.visit for mark in activity.marks] for activity in schedule.activities}


@pytest.mark.parametrize(
    ("text", "expected_days"),
    [
        ("Weight is measured at baseline, 6 weeks and 3 months.", [0, 42, 91]),
        ("Participants return on Days 1, 8 and 15.", [0, 7, 14]),
        ("Samples are drawn on Day 0 and Day 7.", [0, 7]),
        (
            "Surveys are completed before the intervention and at the 6- and 12-month follow-up.",
            [0, 183, 365],
        ),
        ("Visits take place every 4 weeks from Week 4 to Week 12.", [28, 56, 84]),
        ("Pain is assessed at 2 and 6 weeks after randomisation.", [14, 42]),
        ("Pain is assessed at 2 and 6 weeks after surgery.", [None, None]),
        ("The cream is applied for 3 weeks. After treatment, skin is assessed at 1 and 2 weeks.", [28, 35]),
        ("They complete a 2-week run-in period and a 4-week diet period.", [0, 14, 42]),
    ],
)
def test_visit_days_are_read_from_sentences(text, expected_days):
    schedule = read_text(text)
    assert [visit.timing.target_day for visit in schedule.visits] == expected_days
    assert all(
        visit.doubts and visit.place.quote in text and visit.place.page == 1 for visit in schedule.visits
    )


@pytest.mark.parametrize(
    "text",
    [
        "An earlier trial showed that pain measured at 6 weeks and 3 months improved.",
        "The drug is given at 1.3 mg/m2 on d1, 8 and 15.",
        "Records are kept for 5 years. Enrolment takes 12 months.",
    ],
)
def test_other_times_are_not_visits(text):
    assert read_text(text) is None


def test_assessments_come_from_the_sentence_or_the_list_below_a_heading():
    schedule = read_text(
        "Blood pressure and weight will be measured at baseline and Week 4.\n"
        "Visit 3 (Week 8 ± 3 days):\n• ECG\n• Weight\nThe study then ends.\n• Publication"
    )
    assert list_marks(schedule) == {"Blood pressure": [0, 1], "Weight": [0, 1, 2], "ECG": [2]}
    assert (schedule.visits[2].timing.window_before, schedule.visits[2].timing.window_after) == (3, 3)


def test_typed_visits_keep_their_order_windows_and_assessments():
    schedule = parse_typed_schedule(
        "Screening: consent, ECG\n\n- Visit 2 (Day 1)\nWeek 4 ±3 days: ECG\nWeeks 8 and 12\tlabs\tECG\n"
        "Follow-up (30 days after last dose)\nEarly termination"
    )
    timings = {visit.name: visit.timing for visit in schedule.visits}
    assert [timing.target_day for timing in timings.values()] == [None, 0, 28, 56, 84, None, None]
    assert (timings["Week 4"].window_before, timings["Follow-up"].anchor_offset_days) == (3, 30)
    assert timings["Early termination"].type == "unscheduled"
    assert list_marks(schedule) == {"consent": [0], "ECG": [0, 2, 3, 4], "labs": [3, 4]}


def test_a_typed_number_that_is_not_understood_is_refused():
    with pytest.raises(UnreadableDocumentError, match="Line 2, “Sometime about 17”"):
        parse_typed_schedule("Day 1\nSometime about 17")


@given(st.lists(st.integers(1, 200), min_size=2, max_size=8, unique=True).map(sorted))
def test_any_list_of_weeks_gives_those_weeks(weeks):
    text = f"Weight is measured at Weeks {', '.join(map(str, weeks[:-1]))} and {weeks[-1]}."
    assert [visit.timing.target_day for visit in read_text(text).visits] == [7 * week for week in weeks]


@pytest.mark.skipif(not PROSE_CORPUS.is_dir(), reason="the prose protocols are absent")
def test_three_quarters_of_the_fixed_time_points_in_real_protocols_are_found():
    outcomes = []
    for protocol in json.loads((PROSE_CORPUS / "time_points.json").read_text())["protocols"]:
        schedules = read(PROSE_CORPUS / protocol["file"]).schedules
        days = {visit.timing.target_day for schedule in schedules for visit in schedule.visits}
        outcomes += [point["day"] in days for point in protocol["time_points"] if point["day"] is not None]
    assert sum(outcomes) >= 0.75 * len(outcomes)
