import pytest

from documents.reading.timing import parse_timing
from tests.documents.reading.timing.headers import format_timing

PHRASES = {
    "Day 1": "0",
    "Day 8": "7",
    "Day 8¹": "7",
    "Day 8 (see Section 9.1)": "7",
    "Day -1": "-1",
    "D−14": "-14",
    "Day \uf02d7": "-7",
    "Day 0": "0",
    "Week 10": "70",
    "Wk4": "28",
    "W 12": "84",
    "Week -2": "-14",
    "Week four": "28",
    "Month 6": "183",
    "M12": "365",
    "Year 2": "730",
    "6 months": "183",
    "12-week visit": "84",
    "Week 4 (Day 29)": "28",
    "Week 4/Day 28": "27",
    "Visit 3 Week 4": "28",
    "V3 (Week 4 ± 3 days)": "28 -3+3",
    "Week 2 Day 3": "16",
    "Day 15 ±3": "14 -3+3",
    "Day 15 +/- 3 days": "14 -3+3",
    "Day 15 \uf0b13d": "14 -3+3",
    "Day 15 (-1/+3)": "14 -1+3",
    "Day 15 -1/+3 days": "14 -1+3",
    "Day 15 (+3/-1)": "14 -1+3",
    "Day 15 (-1 to +3 days)": "14 -1+3",
    "Day 15 (+3)": "14 -0+3",
    "Day 15 + 3 days": "14 -0+3",
    "Day 15 (-2 days)": "14 -2+0",
    "Day 29 (Days 26-32)": "28 -3+3",
    "Day 29 (26 to 35)": "28 -3+6",
    "Week 12 ± 1 week": "84 -7+7",
    "Week 24 (±2 wks)": "168 -14+14",
    "Day 2 ± 4 h": "1 -0+0",
    "Day -28 to -1": "-28 -0+27",
    "Days –28 – –1": "-28 -0+27",
    "D-28 to D-2": "-28 -0+26",
    "Day -28 through Day -1": "-28 -0+27",
    "Day -1 to -28": "-28 -0+27",
    "Day -28~-1": "-28 -0+27",
    "Day -28 to -1d": "-28 -0+27",
    "Days 2-3": "1 -0+1",
    "Day 2-Day 5": "1 -0+3",
    "Week -10 to -3": "-70 -0+49",
    "-4 to -1 weeks": "-28 -0+21",
    "Up to Day -28": "-28 -0+27",
    "Within 28±2 days after last study treatment": "last dose:28 -2+2",
    "Day -30 to randomization": "-30 -0+29",
    "Within 28 days prior to randomization": "-28 -0+27",
    "≤ 14 days before first dose": "-14 -0+13",
    "Screening (≤28 days)": "-28 -0+27",
    "Screening within 28 days of C1D1": "-28 -0+27",
    "2 weeks after randomisation": "14",
    "28 to 35 days after Dose 1": "28 -0+7",
    "Day 1 pre-dose": "0",
    "Day 1, 2 h post-dose": "0",
    "48 h post-dose": "2",
    "30 days after last dose": "last dose:30",
    "30 days (±7 days) after the last dose of study drug": "last dose:30 -7+7",
    "30 (±7) days post last dose": "last dose:30 -7+7",
    "30 ± 7 days after last dose": "last dose:30 -7+7",
    "30 days after last dose (+7 days)": "last dose:30 -0+7",
    "Day 28 after last dose": "last dose:28",
    "Within 30 days of last dose": "last dose:0 -0+30",
    "28-35 days after Visit 2": "Visit 2:28 -0+7",
    "4 weeks - 6 weeks after discharge": "discharge:28 -0+14",
    "4 wks Post TxP": "end of treatment:28",
    "EOT + 30 days": "end of treatment:30",
    "EOT+30d (±3)": "end of treatment:30 -3+3",
    "every 12 weeks": "day 0 /84",
    "Q3W": "day 0 /21",
    "q 3 months": "day 0 /91",
    "every other week": "day 0 /14",
    "6-monthly": "day 0 /183",
    "Every 12 weeks (±7 days) until Week 96": "day 0 -7+7 /84 until 672",
    "Every 9 weeks after last dose": "last dose:63 /63",
    "Week 52 and at 52-week intervals thereafter": "day 0:364 /364",
    "Week 24, then every 12 weeks": "day 0:168 /84",
    "Every 12 weeks from Week 24": "day 0:168 /84",
    "Every 12 weeks after Week 48": "day 0:420 /84",
    "Every 3 months for 2 years": "day 0 /91 until 730",
    "C1D1": "0",
    "C2D8": "28",
    "Cycle 3 Day 1 (±3 days)": "42 -3+3",
    "Day 15 of Cycle 2": "35",
    "Cycle 2 Day 1 (28-day cycles)": "28",
    "Cycle 3 and beyond": "day 0:42 /21",
    "Cycle 3+ Day 8": "day 0:49 /21",
    "Cycles ≥2": "day 0:21 /21",
    "Cycle 2-n": "day 0:21 /21",
    "After Cycle 4": "day 0:84 /21",
    "Day 1 of each cycle": "day 0 /21",
    "Every 2 cycles": "day 0 /42",
}


@pytest.mark.parametrize(("text", "expected"), PHRASES.items())
def test_phrase(text, expected):
    assert format_timing(parse_timing(text, cycle_days=21)) == expected


@pytest.mark.parametrize(
    "text", ["", "Screening", "Visit 3", "7", "10 mg", "COVID-19", "±3", "Weeks 4, 8 and 12"]
)
def test_text_without_one_time_gives_none(text):
    assert parse_timing(text) is None


def test_with_a_day_zero_days_are_as_printed():
    assert parse_timing("Day 8", has_day_zero=True).target_day == 8


def test_an_unstated_window_is_unknown_and_a_stated_zero_is_zero():
    assert parse_timing("Day 15").window_before is None
    assert parse_timing("Day 15 ±0").window_before == 0


def test_a_cycle_of_unknown_length_has_no_day():
    assert format_timing(parse_timing("Cycle 2 Day 8")) == "start of Cycle 2:7"
