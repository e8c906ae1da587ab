"""Points in time, lengths of time and windows, counted as the design counts them."""

import re
from dataclasses import dataclass
from statistics import median

from ai_assistant.amendments.parser.state import ClauseParseError, match_full_text
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.printed_timing import infer_numbering_convention, parse_printed_timing
from metricis.text.durations import parse_duration
from metricis.text.numbers import SMALL_NUMBERS
from metricis.text.timepoints import parse_timepoint
from metricis.text.units import DAYS_PER_UNIT
from metricis.text.windows import parse_window

NUMBER = rf"(?:[0-9]{{1,4}}(?![0-9]|\.[0-9])|(?:{'|'.join(SMALL_NUMBERS)})\b)"
UNIT = r"(?:days?|d|weeks?|wks?|w|months?|mo)\b"
AMOUNT = rf"(?:{NUMBER}|an?(?= ))[ -]?(?:calendar )?{UNIT}"
POINT = (
    rf"(?:(?:cycle |c){NUMBER}(?:,? ?(?:day |d){NUMBER})?"
    rf"|(?:study )?(?:days?|weeks?|wks?|months?|[dwm](?= ?-?[0-9])) ?-?{NUMBER})"
)
AND = r"(?:,? and |,? & |[,;] ?|/)"


def parse_duration_days(text: str) -> int:
    """Raises `ClauseParseError` unless `text` is a whole number of days. A month has no fixed length."""
    duration = parse_duration(text)
    if duration is None or duration.exact_days is None:
        raise ClauseParseError(f"Give “{text}” in days or weeks.")
    return duration.exact_days


def parse_window_days(text: str) -> tuple[int, int]:
    """Returns the days allowed before and after the target day, or raises `ClauseParseError`."""
    window = parse_window(text)
    if window is None or window.exact_days is None:
        raise ClauseParseError(f"Give “{text}” in days or weeks.")
    return window.exact_days


def expand_timepoint_list(text: str) -> list[str]:
    """ "Weeks 4, 8 and 12" as "Week 4", "Week 8" and "Week 12". Other names stay as they are."""
    names, unit = [], ""
    for part in re.split(rf"{AND}(?:(?:at|on|to|from) )?", text.strip(), flags=re.IGNORECASE):
        if first := match_full_text(r"(?:the )?(?:study )?(day|week|wk|month|visit|cycle)s? ?(-?\d.*)", part):
            unit, part = first[1], f"{first[1]} {first[2]}"
        elif unit and match_full_text(rf"-?{NUMBER}(?: visits?)?", part):
            part = f"{unit} {part}"
        names.append(part)
    return names


@dataclass(frozen=True)
class ResolvedTimepoint:
    """A point in time: its label and its day. With a `ambiguity`, `other` is the day that it might
    be instead.
    """

    label: str
    day: int
    ambiguity: str = ""
    other: int | None = None


class ScheduleCalendar:
    """How one schedule's printed days, weeks, months and cycles turn into days from day 0."""

    def __init__(self, visits: list[StudyEventDef]) -> None:
        dated = [
            (v, parse_printed_timing(v.name), parse_printed_timing(v.label))
            for v in visits
            if v.target_day is not None
        ]
        self.counting = infer_numbering_convention(dated)
        stated_timings = [(visit.target_day or 0, words) for visit, *both in dated for words in both]
        self.prints_days = any(words.day and words.day[1] >= 0 for _, words in stated_timings)
        months = [day / words.month[0] for day, words in stated_timings if words.month and words.month[0] > 0]
        self.month = median(months) if months else None

    def to_printed_day(self, day: int) -> int:
        return day - self.counting.day_shift if day >= 0 and self.prints_days else day

    def parse_timepoint(self, text: str) -> ResolvedTimepoint | None:
        """None unless the text is one point in time."""
        point = parse_timepoint(text)
        units = ("week", "month") if point and point.is_elapsed else ("day", "week", "month", "cycle")
        if not point or point.anchor or point.unit not in units or point.number % 1:
            return None
        count = int(point.number)
        if point.unit == "cycle":
            return self._resolve_cycle_day(count, 1)
        if point.cycle is not None:
            return self._resolve_cycle_day(point.cycle, count)
        label = f"{point.unit.title()} {count}"
        if point.unit == "week":
            return ResolvedTimepoint(label, 7 * count + (self.counting.week_shift if count > 0 else 0))
        if point.unit == "month":
            day = round(count * (self.month or DAYS_PER_UNIT["month"]))
            ambiguity = (
                "" if self.month else f"The design has no months. How many days after day 0 is {label}?"
            )
            return ResolvedTimepoint(label, day, ambiguity, 28 * count)
        if count > 0 and not self.prints_days:
            ambiguity = (
                f"The design prints no days, and counts from day 0. How many days after that is {label}?"
            )
            return ResolvedTimepoint(label, count, ambiguity, count - 1)
        if count == 0 and self.prints_days and self.counting.day_shift:
            raise ClauseParseError("This schedule has no Day 0: Day 1 follows Day -1.")
        return ResolvedTimepoint(label, count + (self.counting.day_shift if count > 0 else 0))

    def _resolve_cycle_day(self, cycle: int, day: int) -> ResolvedTimepoint:
        length = self.counting.cycle_days
        if length is None:
            raise ClauseParseError(
                "The design does not show how long a cycle is. Give the time in days or weeks."
            )
        if not (cycle > 0 and 0 < day <= length):
            raise ClauseParseError(f"A {length}-day cycle has no Cycle {cycle} Day {day}.")
        return ResolvedTimepoint(f"Cycle {cycle} Day {day}", (cycle - 1) * length + day - 1)

    def update_label(self, text: str, day: int) -> str:
        """A name or label with its day and week brought into line with a new day, where they can be."""
        words, length = parse_printed_timing(text), self.counting.cycle_days
        weeks, rest = divmod(day - (self.counting.week_shift if day > 0 else 0), 7)
        values = {"d(?:ay)?": self.to_printed_day(day)} if words.day else {}
        if words.cycle and length and day >= 0:
            values = {"c(?:ycle)?": day // length + 1, "d(?:ay)?": day % length + 1}
        elif words.week and not rest:
            values["w(?:ee)?k?"] = weeks
        elif words.month and self.month and abs(day - round(day / self.month) * self.month) < 2:
            values["month"] = round(day / self.month)
        for unit, value in values.items():
            span = r"-?\d+(?: ?(?:to|-) ?-?\d+)?"
            text = re.sub(
                rf"(?<![a-z])({unit})s?( ?){span}", rf"\g<1>\g<2>{value}", text, flags=re.IGNORECASE
            )
        return text
