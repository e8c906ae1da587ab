"""Checks a visit's `target_day` against its name and its printed timing.

The parser here is deliberately simple and independent of the protocol reader's, so that it detects the
reader's errors as well as a user's. It handles only simple phrases such as "Week 4".
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.context import CheckContext, get_window_days
from metricis.design.checks.finding import DesignFinding, register_warning

NAME_CONTRADICTS_DAY = register_warning(
    "name_contradicts_day", "Correct the day or the wording. Days count from 0, so Day 8 is usually day 7."
)

DASHES = str.maketrans("−–—‐‑", "-----")
TIMING_PHRASE = re.compile(
    r"(?:\b|(?<=\d))(?P<unit>d|days?|w|wks?|weeks?|months?|c|cycles?)\s*(?P<first>-?\d{1,5})(?![.\d])"
    r"(?:\s*(?:to|through|-)\s*(?:d|days?|weeks?)?\s*(?P<last>-?\d{1,5})(?![.\d]))?"
)
# These patterns mean that a number is relative to something other than day 0, or is one of a list.
RELATIVE = re.compile(
    r"\b(?:after|post(?!-?dose)|before|prior|within|every|from|or|and|since)\b|[≤≥<>]|\d\s*[,&]\s*\d"
    r"|\b(?:period|part|course|year)\s*(?:[2-9]|i[iv]|[b-e]\b)"
)
# A day printed with a week may fall anywhere in that week, under any week-numbering convention.
WEEK_TOLERANCE = 7


class PrintedTiming(NamedTuple):
    """Each field is (first, last) as printed; the two are equal unless a range is printed."""

    day: tuple[int, int] | None = None
    week: tuple[int, int] | None = None
    month: tuple[int, int] | None = None
    cycle: tuple[int, int] | None = None


@lru_cache(maxsize=8192)
def parse_printed_timing(text: str) -> PrintedTiming:
    text = text.casefold().translate(DASHES)
    found: dict[str, tuple[int, int]] = {}
    if not RELATIVE.search(text):
        for match in TIMING_PHRASE.finditer(text):
            found.setdefault(match["unit"][0], (int(match["first"]), int(match["last"] or match["first"])))
    return PrintedTiming(*(found.get(unit) for unit in "dwmc"))


class NumberingConvention(NamedTuple):
    """A schedule's offsets from a printed day, and from 7 times a printed week, to `target_day`; and its
    cycle length.
    """

    day_shift: int
    week_shift: int
    cycle_days: int | None


def infer_numbering_convention(
    visits: list[tuple[StudyEventDef, PrintedTiming, PrintedTiming]],
) -> NumberingConvention:
    """Infers the convention by majority vote of `visits`, so that a single wrong visit is detected."""
    days: Counter[int] = Counter({-1: 1})
    weeks: Counter[int] = Counter({0: 1})
    cycles: Counter[int] = Counter()
    for visit, name, label in visits:
        day, week, _, cycle = (a or b for a, b in zip(label, name, strict=True))
        target = visit.target_day or 0
        if cycle and cycle[0] > 1:
            length, rest = divmod(target - (day[0] - 1 if day else 0), cycle[0] - 1)
            if not rest:
                cycles[length] += 1
        elif day and day[0] >= 0 and target - day[0] in (0, -1):
            days[target - day[0]] += len(visits) if day[0] == 0 else 1
        elif week and week[0] > 0 and target - 7 * week[0] in (0, -1, -7):
            weeks[target - 7 * week[0]] += 1
    return NumberingConvention(
        days.most_common(1)[0][0],
        weeks.most_common(1)[0][0],
        max(cycles, key=cycles.__getitem__, default=None),
    )


def _compute_expected_days(
    timing: PrintedTiming, other: PrintedTiming, convention: NumberingConvention
) -> tuple[int, int] | None:
    """Returns the earliest and latest `target_day` that `timing` allows.

    `other` is parsed from the visit's other text (name or label).
    """
    cycle = timing.cycle or other.cycle
    start = 0
    if cycle and cycle != (1, 1):
        if cycle[0] != cycle[1] or cycle[0] < 1 or convention.cycle_days is None:
            return None
        start = (cycle[0] - 1) * convention.cycle_days
    if timing.day:
        first, last = sorted(start + day + (convention.day_shift if day > 0 else 0) for day in timing.day)
        return first, last
    if timing.week and not cycle:
        tolerance = WEEK_TOLERANCE if other.day or timing.week[0] != timing.week[1] else 0
        first, last = sorted(7 * week + (convention.week_shift if week > 0 else 0) for week in timing.week)
        return first - tolerance, last + tolerance
    if timing.month and timing.month[0] > 0:
        return 28 * timing.month[0] - WEEK_TOLERANCE, 31 * timing.month[1] + WEEK_TOLERANCE
    return (start, start) if timing.cycle and not (other.day or timing.week or other.week) else None


def check_printed_timing(context: CheckContext) -> Iterator[DesignFinding]:
    for schedule in context.schedules:
        visits = [
            (v, parse_printed_timing(v.name), parse_printed_timing(v.label))
            for v in schedule
            if v.target_day is not None
        ]
        convention = infer_numbering_convention(visits)
        for visit, name, label in visits:
            for text, timing, other in ((visit.name, name, label), (visit.label, label, name)):
                expected = _compute_expected_days(timing, other, convention)
                if expected and not _matches_day_range(visit, *expected, is_range=bool(timing.day)):
                    days = " to ".join(map(str, dict.fromkeys(expected)))
                    yield NAME_CONTRADICTS_DAY.build_finding(
                        visit,
                        f"“{text}” means day {days}, but the visit is "
                        f"{_describe_actual_days(visit, expected)}.",
                    )
                    break


def _matches_day_range(visit: StudyEventDef, first: int, last: int, *, is_range: bool) -> bool:
    if is_range and first < last and visit.window_before is not None:
        return (
            get_window_days(visit)[0] <= first <= (visit.target_day or 0) <= last <= get_window_days(visit)[1]
        )
    return first <= (visit.target_day or 0) <= last


def _describe_actual_days(visit: StudyEventDef, expected: tuple[int, int]) -> str:
    first, last = get_window_days(visit)
    return (
        f"from day {first} to {last}"
        if expected[0] < expected[1] and first < last
        else f"on day {visit.target_day}"
    )
