"""Whole headers in the styles of several fields. "!" marks a visit with a question."""

import pytest

from tests.documents.reading.timing.headers import format_visit_timings, parse_header_visits

TABLES = {
    "weeks with a window row": (
        """
        Visit | V1 | V2 | P3 | V4 | ET
        Timing of visit (weeks) | -1 | 0 | 2 | 4 |
        Visit window (days) | -7 to 0 | 0 | ±3 | 0 to +5 |
        """,
        "-7 -7+0 | 0 -0+0 | 14 -3+3 | 28 -0+5 | unscheduled",
    ),
    "a day wins over its week": (
        """
        Week | -4 to -1 | 0 | 4 | 8 | 12
        Study day | -28 to -1 | 1 | 29 | 57 | 85
        Window (± days) | | | 3 | 3 | 5
        """,
        "-28 -0+27 | 0 | 28 -3+3 | 56 -3+3 | 84 -5+5",
    ),
    "a permitted interval": (
        """
        Day | 0 | 28 | 56
        Permitted interval (days) | | 25-31 | 53-60
        """,
        "0 | 28 -3+3 | 56 -3+4",
    ),
    "allowed days under elapsed weeks": (
        """
        Visit | Surgery | 2 weeks | 6 weeks
        Window | | 10-18 days | 35-50 days
        """,
        "0 | 14 -4+4 | 42 -7+8",
    ),
    "days in brackets win over months": ("Visit | Baseline | 6 Months (180 ± 30 days)", "0 | 180 -30+30"),
    "within so many days of a later start": (
        "Timing | Within 14 days of randomisation | Randomisation | Week 4",
        "-14 -0+13 | 0 | 28",
    ),
    "months from the first visit": (
        """
        Visit | 1 | 2 | 3
        Timing | Day 1 | V01 + 28 days | V1 + 6 months
        """,
        "0 | 28 | 183!",
    ),
    "days from the visit before": (
        """
        Visit | Baseline | 2 | 3
        Days after previous visit | | 7-28 | 28±3
        """,
        "0 | Baseline:7 -0+21 | Visit 2:28 -3+3",
    ),
    "any later cycle": ("Cycle = 21 days | C1D1 | C2D1 | CXD1", "0 | 21 | day 0:42 /21"),
    "weeks of a phase": ("Week | I-0 | I-4 | I-8", "0 | 28 | 56"),
    "repeats after progression": ("| Day 1 | After PD (Q16W)", "0 | disease progression:112 /112"),
    "a day of no cycle": (
        """
        | Cycle 1 | End of treatment
        Day of cycle | 1 | 1
        """,
        "0 | end of treatment",
    ),
    "day 0": ("Day | -14 | 0 | 1 | 7 | 28 ± 2", "-14 | 0 | 1 | 7 | 28 -2+2"),
    "a window row in weeks": (
        """
        Week | 0 | 12 | 24
        Window (weeks) | | ±1 | ±2
        """,
        "0 | 84 -7+7 | 168 -14+14",
    ),
    "allowed days instead of a window": (
        """
        Study day | 1 | 8 | 29
        Visit window (days) | 1 | 7-10 | Day 26 to 36
        """,
        "0 | 7 -1+2 | 28 -3+7",
    ),
    "the window in the label": ("Week (±3 days) | 0 | 4 | 8", "0 | 28 -3+3 | 56 -3+3"),
    "the window in a spanning cell": (
        """
        | Screening | Treatment (visits ±5 days) | < | <
        Week | -2 | 0 | 4 | 8
        """,
        "-14 | 0 | 28 -5+5 | 56 -5+5",
    ),
    "days and windows in one row": (
        """
        Trial period | Screening | Randomised treatment | < | < | < | Follow-up
        Visit | 1 | 2 | 3 | 4 | EOT | FU
        Trial week | -3 | 1 | 4 | 12 | EOT | EOT + 30 days
        Days from randomisation (window) | -28 to -4 | 1 | 29 ±7 | 85 ±7 | --- | ±7
        """,
        "-21 -7+17 | 0 | 28 -7+7 | 84 -7+7 | end of treatment | End of treatment:30 -7+7",
    ),
    "two units in one row": ("Week (Day) | 0 (1) | 2 (15) | 4 (29)", "0 | 14 | 28"),
    "visit and week in one row": ("Visit/Week | 1/0 | 2/4 | 3/8", "0 | 28 | 56"),
    "the unit in a heading": (
        """
        | Screening | Treatment period (study days) | < | < | Follow-up
        | -21 to -2 | -1 | 1 | 2 | 14 (± 2 days)
        """,
        "-21 -0+19 | -1 | 0 | 1 | 13 -2+2",
    ),
    "the unit printed once": ("| Week 0 | 2 | 6 | 12", "0 | 14 | 42 | 84"),
    "no unit at all": ("| 0 | 4 | 8 | 16", "0 | 28! | 56! | 112!"),
    "baseline and weeks": (
        "Activity | Screening D-35 to D-1 | Baseline | Wk 2 | Wk 14 | Wk 48/PD | 30-Day F/U Visit",
        "-35 -0+34 | 0 | 14 | 98 | {336, unscheduled} | last dose:30",
    ),
    "a period's length is not a time": (
        """
        | Screening (4 weeks) | Treatment period (Weeks 0-12) | < | < | Follow-up (4 weeks)
        Week | -4 | 0 | 6 | 12 | 16
        """,
        "-28 | 0 | 42 | 84 | 112",
    ),
    "the study starts in week 1": (
        """
        Week | 1 | 5 | 9
        Day | 1 | |
        """,
        "0 | 28 | 56",
    ),
    "week 1 or week 0": ("| Baseline Week 1 | Week 4 | Week 8", "0 | 21! | 49!"),
    "week 1 follows baseline": ("| Baseline | Week 1 | Week 4", "0 | 7 | 28"),
    "days within weeks": (
        """
        Week | 1 | < | 2 | < | 4
        Day | 1 | 3 | 1 | 3 | 1
        """,
        "0 | 2 | 7 | 9 | 21",
    ),
    "months": ("| Baseline | Month 1 | 6 months | Year 1", "0 | 30! | 183! | 365"),
    "months with days": (
        """
        Month | 0 | 1 | 6
        Day | 0 | 30 | 180
        """,
        "0 | 30 | 180",
    ),
    "cycles": (
        """
        | Screening | Treatment (1 cycle = 21 days) | < | < | < | < | End of treatment | Follow-up | Survival
        Cycle | | 1 | < | 2 | 3-4 | 5+ | | |
        Day of cycle | -28 to -1 | 1 | 8 | 1 | 1 | 1 | | Day 90 | Q12W
        Window | | | ±1 | ±3 | ±3 | ±3 | | ±7 | ±14
        """,
        "-28 -0+27 | 0 | 7 -1+1 | 21 -3+3 | {42 -3+3, 63 -3+3} | day 0:84 -3+3 /21 | end of treatment"
        " | last dose:90 -7+7! | End of treatment -14+14 /84",
    ),
    "cycles of different lengths": (
        """
        | Cycle 1 (28 days) | < | Cycle 2 (21 days) | Cycle 3 (21 days)
        | D1 | D15 | D1 | D1
        """,
        "0 | 14 | 28 | 49",
    ),
    "study days under cycles": (
        """
        Cycle | 1 | < | 2 | 3
        Study day | 1 | 8 | 22 | 43
        """,
        "0 | 7 | 21 | 42",
    ),
    "cycle days and study days": (
        """
        Cycle | 1 | < | 2 | < | 3
        Cycle day | 1 | 8 | 1 | 8 | 1
        Study day | 1 | 8 | 22 | 29 | 43
        """,
        "0 | 7 | 21 | 28 | 42",
    ),
    "weeks under cycles": (
        """
        Cycle | 1 | < | 2 | 3
        Week | 1 | 2 | 4 | 7
        Day | 1 | 8 | 1 | 1
        """,
        "0 | 7 | 21 | 42",
    ),
    "a cycle of unknown length": ("| C1D1 | C1D8 | C2D1", "0 | 7 | start of Cycle 2:0!"),
    "numbered follow-up after cycles": (
        "| Cycle 1 (28-day cycles) | Subsequent cycles | EOT | 30-Day Safety Follow Up | 90-Day Follow Up",
        "0 | day 0:28 /28 | end of treatment | last dose:30 | last dose:90",
    ),
    "vaccination visits": (
        """
        Visit number | 1 | 2 | 3 | 4
        Visit description | Vaccination 1 | Vaccination 2 | 1-Month Follow-up | 6-Month Follow-up
        Window | Day 1 | 19 to 23 Days After Visit 1 | 28 to 35 Days After V2 | 168-196 Days After Visit 1
        """,
        "0 | 19 -0+4 | Vaccination 2:28 -0+7 | 168 -0+28",
    ),
    "surgery": (
        "| Within 30 days before surgery | Surgery | Discharge | 6 weeks post-op (±7 d) | 1 year ± 30 days",
        "-30 -0+29 | 0 | discharge | 42 -7+7 | 365 -30+30",
    ),
    "hours": (
        """
        Day | -1 | 1 | < | < | 2
        Hours after dose | | Predose | 0.5 | 4 | 24
        """,
        "-1 | 0 | 0 | 0 | 1",
    ),
    "hours that run past their day": (
        """
        Day | -1 | 1 | < | < | < | 8 | < | 15
        Hours after dose | | Predose | 4 | 24 | 48 | 0.5 | 24 |
        """,
        "-1 | 0 | 0 | 1! | 2! | 7 | 8! | 14",
    ),
    "hours that their day has counted": (
        """
        | Day 1 | Day 2 | < | < | Day 8 | < | <
        | 0 h | 18 h | 24 h | 36 h | 168 h | 172 h | 192 h
        """,
        "0 | 1 | 1 | 1 | 7 | 7 | 8!",
    ),
    "a day after a Day 0, in hours": ("| Day 0 | Day 1 (24 h) | Day 2 (48 h)", "0 | 1 | 2"),
    "crossover periods": (
        """
        | Period 1 | < | < | Period 2 | < | <
        Day | -1 | 1 | 3 | -1 | 1 | 3
        """,
        "-1 | 0 | 2 | Day 1 (Period 2):-1 | start of Period 2:0 | Day 1 (Period 2):2",
    ),
    "arms side by side": (
        """
        | Arm A | < | Arm B | <
        Day | 1 | 15 | 1 | 22
        """,
        "0 | 14 | 0 | 21",
    ),
    "follow-up weeks start again": (
        """
        | Treatment | < | < | Post-treatment | <
        Week | 0 | 4 | 12 | 4 | 24
        """,
        "0 | 28 | 84 | last dose:28! | last dose:168!",
    ),
    "a heading that names the event": (
        """
        | Weeks | < | Weeks after last dose | <
        | 0 | 12 | 4 | 24
        """,
        "0 | 84 | last dose:28 | last dose:168",
    ),
    "several visits in a column": (
        """
        Visit | 2 | 3, 4, 5 | 6-8
        Week | 0 | 4, 8, 12 | 24 to 48 (every 12 weeks)
        Window | | ±3 | ±7
        """,
        "0 | {28 -3+3, 56 -3+3, 84 -3+3} | {168 -7+7, 252 -7+7, 336 -7+7}",
    ),
    "several days in each cycle": (
        """
        21-day cycle | 1 | 2
        Day | 1, 8 | 1, 8
        """,
        "{0, 7} | {21, 28}",
    ),
    "one visit or many": ("Week | 0 | 4 | 8-24", "0 | 28 | 56 -0+112!"),
    "a day that contradicts its week": (
        """
        Week | 0 | 4 | 8 | 12 | 16
        Day | 1 | 29 | 57 | 58 | 113
        """,
        "0 | 28 | 56 | 57! | 112",
    ),
    "a footnote digit joined to a day": ("Day | 1 | 81 | 15 | 22", "0 | 80! | 14 | 21"),
    "a lost minus sign": (
        """
        | Screening | Treatment | <
        Day | 14 | 1 | 8
        """,
        "13! | 0 | 7",
    ),
    "a number that is not understood": ("| Day 1 | Day 15 3", "0 | 14!"),
    "a window of one day or one week": ("| Week 0 | Week 12 ±1", "0 | 84 -1+1!"),
    "a label beside the whole header": (
        """
        Assessment window (days) | Screening | Treatment (21-day cycles) | Discontinuation
        Assessment window (days) | -28 to -1 | Day 1 of each cycle | ≤ 30 days after last dose
        """,
        "-28 -0+27 | {0, day 0:21 /21} | last dose:0 -0+30",
    ),
    "days in a row labelled as windows": (
        "Days from randomisation Visit window | -28 to -4 | 1 | 29±7 | 85 ±7",
        "-28 -0+24 | 0 | 28 -7+7 | 84 -7+7",
    ),
    "weeks under a heading, beside a day": (
        """
        | | End of week | < | Post Week 8
        | Day 1 | 4 | 8 | Every 12 weeks
        """,
        "0 | 28 | 56 | day 0:140 /84",
    ),
    "days, then weeks": (
        "Study day/week | -7 | Day 1 | Wk 2 | 4 | 12/ET",
        "-7 | 0 | 14 | 28 | {84, unscheduled}",
    ),
    "a row that restates the days": (
        """
        Study day | D1 | D8 | D29 | D57
        Window allowance (days) | | [+3] | [-3, +7] | [D50-D64]
        Days since most recent vaccination | 0 | 7 | 28/0 | 28
        """,
        "0 | 7 -0+3 | 28 -3+7 | 56 -7+7",
    ),
    "a heading that names the event over two units": (
        """
        | Time since last dose | <
        | Day (±3) | Weeks (±1 week)
        | 30 | 12
        """,
        "last dose:30 -3+3 | last dose:84 -7+7",
    ),
    "a row of cycle lengths": (
        """
        Cycle | 1 | 2, 4 | ≥ 5 | EOT
        Day | 1 | 1 | 1 | Last dose + 14 days
        Cycle length | 28 days | 28 days | 28 days |
        """,
        "0 | {28, 84} | day 0:112 /28 | last dose:14",
    ),
    "one dosing day in each period": (
        """
        | Period 1 | Wash-out | Period 2
        | Day 1 | 3 to 14 days | Day 1
        """,
        "0 | ?! | start of Period 2:0",
    ),
    "months with elapsed days": ("| Procedure | 30 days | 6 months (180 ± 30 days)", "0 | 30 | 180 -30+30"),
    "gestational age": (
        "Gestational age (weeks) | 24 | 28",
        "start of pregnancy:168 | start of pregnancy:196",
    ),
    "letter-spaced labels": ("Week sfromrandomization | 0 | 4", "0 | 28"),
    "a repeat with no start": ("| Day 1 | Week 48 | Every 12 weeks", "0 | 336 | day 0 /84!"),
    "a week inside its range of days": ("| Day 1 | Week 4 (Days 26-32)", "0 | 28 -3+3"),
    "days beside a month": ("| Baseline | Month 6 (180 days)", "0 | 180"),
    "a lost ± sign": ("| Day 1 | Day 15 (3 days)", "0 | 14!"),
    "footnote letters that look like units": ("Week | -4 to -1 | 0 | 12d", "-28 -0+21 | 0 | 84"),
    "early termination under a period's weeks": (
        """
        | Weeks 0-12 | < | < | <
        | Week 0 | Week 12 | ET | EOT
        """,
        "0 | 84 | unscheduled | end of treatment",
    ),
    "follow-up after a period that restarts": (
        """
        | Period 1 | < | Period 2 | < | Follow-up
        Day | 1 | 3 | 1 | 3 | 15
        """,
        "0 | 2 | start of Period 2:0! | Day 1 (Period 2):2! | Day 1 (Period 2):14!",
    ),
    "no times": ("Visit | 1 | 2 | Unscheduled | Ongoing", "?! | ?! | unscheduled | common"),
}


@pytest.mark.parametrize(("text", "expected"), TABLES.values(), ids=TABLES)
def test_table(text, expected):
    assert format_visit_timings(parse_header_visits(text)) == expected
