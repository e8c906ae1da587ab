"""Wording that is easily read as some other time. Each is read right, or asked about ("!")."""

import pytest

from tests.documents.reading.timing.headers import format_visit_timings, parse_header_visits

HEADERS = {
    "| D0 | D+1 | D+7 ±1": "0 | 1 | 7 -1+1",
    "| Day -7 | Day +30": "-7 | 30",
    "| Surgery | POD 1 | POD 3": "0 | 1 | 3",
    "| 20 weeks gestation | Week 32 of pregnancy": "start of pregnancy:140 | start of pregnancy:224",
    "| 36+0 to 37+6 weeks": "start of pregnancy:252 -0+13",
    "| Birth | 6 weeks of age | 2 years corrected age": "0 | 42 | term:730",
    "| Day 1 | Week 8 (old formulation)": "0 | 56",
    "| Day 1 | Week 24 (22-26) | Week 52 (50 to 56 weeks)": "0 | 168 -14+14 | 364 -14+28",
    "| Baseline | 30 days (23-37 days)": "0 | 30 -7+7",
    "| Day 1 | Day 8 (Dose 1 + 7) | Week 4 + 1 day": "0 | 7 | 28 -0+1!",
    "| Day 1 | Month 2 + 7 days\nDay | 1 | 68\nAllowed days | | 68-71": "0 | 67 -0+3",
    "| Day 1 | Day 7/8 | Day 14 or 15 | Week 12 or 16": "0 | 6 -0+1 | 13 -0+1 | 84!",
    "| Day 1 | Week 12 (Cohort 1) or Week 16 (Cohort 2)": "0 | 84!",
    "| Day 1 | Day 15\nEarliest day | 1 | 13\nLatest day | 1 | 18": "0 | 14 -2+3",
    "| Day 1 | Day 15\nWindow before | | 1\nWindow after | | 3": "0 | 14 -1+3",
    "| Day 1 | Day 15 | Day 29\nWindow | | within 3 days | ±3 (Arm A), ±7 (Arm B)": "0 | 14 -3+3 | 28 -3+3!",
    "| Day 1 | Day 168 ± 10%": "0 | 167 -10+10!",
    "| Day 1 | By Day 60 | Day 90 or discharge, whichever is first": "0 | 59! | 89!",
    "| Cycles 1-4 (21 days) | Cycles 5+ (28 days)": "{0, 21, 42, 63} | day 0:84 /28",
    "| Cycle 0 (7 days) | Cycle 1 (28 days) | End of Cycle 2": "-7 | 0 | 55",
    "| Induction (21-day cycles) | < | Maintenance (28-day cycles) | <\nCycle | 1 | 2 | 1 | 2": (
        "0 | 21 | start of Maintenance:0! | Cycle 1 (Maintenance):28!"
    ),
    "| Pre-study | Wk 1 | Wk 2": "?! | 0 | 7!",
    "| Screening | Entry | Week 4": "?! | 0 | 28",
    "| Year 1 | <\n| Baseline | Week 26": "0 | 182",
    "| Day 1 | Week 8 | Post-treatment Week 12": "0 | 56 | last dose:84!",
    "| Day 1 | End of treatment | Follow-up Week 4": "0 | end of treatment | last dose:28!",
    "| Day 1 | Post-discharge | <\n| | Week 3 | Week 6": "0 | 21! | 42!",
    "| Day 1 | Week 4 | OLE Week 12": "0 | 28 | 84!",
    "| Day 1 | Every 8 weeks, then every 12 weeks | Every 2-3 months": "0 | day 0 /56! | day 0 /61!",
}


@pytest.mark.parametrize(("text", "expected"), HEADERS.items())
def test_header(text, expected):
    assert format_visit_timings(parse_header_visits(text)) == expected


WINDOWS = {
    "Visits should be within 3 days of the target day.": "28 -3+3 | 56 -3+3 | 84 -3+3",
    "Visits may be 2 days earlier or 5 days later than scheduled.": "28 -2+5 | 56 -2+5 | 84 -2+5",
    "Visits between Week 4 and Week 12 have a window of ±3 days.": "28 -3+3 | 56 -3+3 | 84 -3+3",
    "Visits before Week 12 have a window of ±3 days.": "28 -3+3 | 56 -3+3 | 84",
    "There is no window for Week 4; all other visits are ±3 days.": "28 | 56 -3+3 | 84 -3+3",
    "Telephone visits have a window of ±2 days.": "28 | 56 -2+2 | 84",
    "In Part B, the visit window is ±7 days.": "28 | 56 | 84",
    "The mean time between visits was 28 ± 4 days.": "28 | 56 | 84",
}


@pytest.mark.parametrize(("sentence", "expected"), WINDOWS.items())
def test_window(sentence, expected):
    assert (
        format_visit_timings(parse_header_visits("| Day 1 | Week 4 | Week 8 (phone) | Week 12", sentence))
        == f"0 | {expected}"
    )


def test_a_window_for_the_start_of_a_cycle_is_not_for_its_later_days():
    note = "The start of each cycle may be ±3 days from the scheduled day."
    assert (
        format_visit_timings(parse_header_visits("| Cycle 2 (28 days) | <\n| D1 | D8", notes=[note]))
        == "28 -3+3 | 35"
    )
