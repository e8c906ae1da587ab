"""Columns timed in hours that run past the day which heads them: "Day 1" over 0, 4, 24 and 48 h."""

from itertools import groupby

from documents.reading.timing.context import ConventionQuestion
from documents.reading.timing.labels import find_finest_point
from documents.reading.timing.parsed_column import ParsedColumn

HOURS_PER_DAY = 24

QUESTION = ConventionQuestion(
    "hours",
    "Some columns are timed in hours that run past the day which heads them. On which day do they fall?",
    [
        ("The day that the hours reach", {"hours_run_on": True}),
        ("The heading's day", {"hours_run_on": False}),
    ],
)


def compute_hour_overflow(columns: list[ParsedColumn]) -> bool:
    """Sets each column's `days_later`. Returns whether any is moved."""
    first_day = 0 if any(parsed.get_single_value("d") == 0 for parsed in columns) else 1
    for _, group in groupby(columns, lambda parsed: parsed.points):
        run = list(group)
        point = find_finest_point(run[0]) or run[0].points.get("c")
        if not point or any(low != high for low, high in point.spans):
            continue
        timed = [(parsed, parsed.hours or 0) for parsed in run if parsed.moment]
        earliest = min((hours for _, hours in timed), default=0)
        # "Day 2" over 18 or 24 h has already counted a day from the dose.
        counted = (
            max(earliest // HOURS_PER_DAY, earliest > HOURS_PER_DAY / 2)
            if run[0].get_single_value("d") != first_day
            else 0
        )
        for parsed, hours in timed:
            parsed.days_later = max(0, int(hours // HOURS_PER_DAY - counted))
    return any(parsed.days_later for parsed in columns)
