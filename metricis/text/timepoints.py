"""Time points with their lists and ranges, and periods that count from an event."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from metricis.text.durations import (
    DURATION,
    FREQUENCY,
    UNIT_SUFFIX,
    Duration,
    convert_duration,
    convert_frequency,
)
from metricis.text.grammar import Grammar, Mention
from metricis.text.intervals import Interval, canonicalize_comparisons, parse_interval
from metricis.text.units import TIME_UNIT, TIME_UNITS

MAX_EXPANDED_POINTS = 1000
_LABELS = TIME_UNITS | {"m": "month", "v": "visit", "visit": "visit", "visits": "visit"}
_LABELS |= dict.fromkeys(("cycles", "cycle", "c"), "cycle")
_NUMBER = r"[0-9]{1,4}(?:\.[0-9]{1,2})?(?!\.?[0-9])"
_LABEL = r"(?:study )?(?:(?:day|week|wk|month|year|hour|cycle|visit)s? ?|[dwmcv](?=-?[0-9])|[dw] )"
_CYCLE_DAY = r"(?:cycle ?|c)[0-9]{1,3},? ?(?:days? ?|d)"
_NAMED = r"(?:baseline|screening|randomi[sz]ation|enroll?ment|end of (?:treatment|study)|eo[ts])\b"
_STOP = (
    r"(?:and|or|but|with|at|in|on|for|to|if|is|are|was|were|will|must|should|may|that|which|who|unless"
    r"|until)\b"
)
# The name of an event ends at punctuation or a function word.
_EVENT = rf"(?!{_STOP})[a-z][a-z'-]*(?: (?!{_STOP})(?:[a-z][a-z'-]*|[0-9]{{1,3}}\b(?!{UNIT_SUFFIX}))){{0,7}}"
_BEFORE, _AFTER = r"(?:before|prior to|preceding|pre)", r"(?:after|following|post|since|from)"
_POINT = rf"(?:(?:{_CYCLE_DAY}|{_LABEL})-?{_NUMBER}|{_NUMBER}{UNIT_SUFFIX}(?! [0-9])|{_NAMED})"
# A bare number takes the unit of a neighbour. A word after it means that it counts something else.
_CONTINUATION = r"(?:through|thru|every|each|then|of|onwards?|visits?|post|pre|after|before)\b"
_BARE = rf"-?{_NUMBER}(?![ -]?(?!{_STOP}|{_CONTINUATION})[a-z%])"
_ITEM = rf"(?:{_POINT}|{_BARE})"
_TO = r"(?: (?:to|through|thru|until) |(?<=[0-9a-z]) ?- ?)"
_ONWARD = r"(?: onwards?| and (?:beyond|later|thereafter)|\+(?! ?[0-9]))"
_ENTRY = (
    rf"(?:(?P<leading>{FREQUENCY}),? (?:from |at |during ))?(?:from )?(?P<start>{_ITEM})"
    rf"(?:(?:{_TO}(?P<end>{_ITEM})|(?P<onward>{_ONWARD}))"
    rf"(?:,? (?P<trailing>{FREQUENCY})(?! from| thereafter)| \((?P<bracketed>{FREQUENCY})\))?)?"
)
_JOIN = r"(?:,? (?:and|&) (?:then )?|, ?(?:then )?)(?:at |on )?"
_ANY_ENTRY = re.sub(r"\?P<\w+>", "?:", _ENTRY)


@dataclass(frozen=True, slots=True)
class Timepoint:
    """A time as it is printed; the caller's schedule decides which study day that is.

    `unit` is a time unit, "cycle" or "visit". `is_elapsed` tells "6 weeks" from "Week 6". `anchor` is the
    event that it counts from, and a named event such as "baseline" is 0 days from itself.
    """

    unit: str
    number: float
    cycle: int | None = None
    anchor: str = ""
    is_elapsed: bool = False

    def __str__(self) -> str:
        if self.is_elapsed and self.anchor:
            offset = f"{Duration(abs(self.number), self.unit)} {'before' if self.number < 0 else 'after'} "
            return offset * bool(self.number) + self.anchor
        if self.is_elapsed:
            return str(Duration(self.number, self.unit))
        label = f"Cycle {self.cycle} " * (self.cycle is not None) + f"{self.unit.title()} {self.number:g}"
        return f"{label} after {self.anchor}" if self.anchor else label


@dataclass(frozen=True, slots=True)
class TimepointRange:
    """`end` is None for an open range, and `step` is None unless a frequency is stated."""

    start: Timepoint
    end: Timepoint | None
    step: Duration | None = None

    def expand_points(self) -> tuple[Timepoint, ...] | None:
        """Return each point, or None unless whole steps lead from `start` exactly to `end`."""
        start, end, step = self.start, self.end, self.step
        if not (end and step and start.unit in TIME_UNITS and replace(end, number=start.number) == start):
            return None
        if (start.unit in ("month", "year")) != (step.unit in ("month", "year")):
            return None
        size = step.convert_to(start.unit)
        count = round((end.number - start.number) / size, 6) if size else -1.0
        if not (count.is_integer() and 0 <= count < MAX_EXPANDED_POINTS):
            return None
        return tuple(replace(start, number=round(start.number + n * size, 6)) for n in range(int(count) + 1))


type Timepoints = tuple[Timepoint | TimepointRange, ...]


def _read_point(text: str) -> Timepoint:
    """Convert a match of `_ITEM`. The unit of a bare number is blank."""
    if not (numbers := re.findall(rf"-?{_NUMBER}", text)):
        return Timepoint("day", 0, anchor=text, is_elapsed=True)
    words = re.findall("[a-z]+", text)
    cycle = int(numbers[0]) if len(numbers) == 2 else None
    return Timepoint(_LABELS[words[-1]] if words else "", float(numbers[-1]), cycle, "", text[-1].isalpha())


def _share_units(points: list[Timepoint]) -> list[Timepoint] | None:
    """Give each bare number the label before it ("Weeks 4, 8") or the unit after it ("4, 8 weeks")."""
    shared: list[Timepoint] = []
    for index, point in enumerate(points):
        previous = shared[-1] if shared and not shared[-1].is_elapsed else None
        if not point.unit:
            following = next((other for other in points[index:] if other.unit), None)
            following = following if following and following.is_elapsed and not following.anchor else None
            if not (model := previous or following) or (
                previous and following and previous.unit != following.unit
            ):
                return None
            point = replace(model, number=point.number)
        elif previous and point.unit == "day" and point.cycle is None and not point.is_elapsed:
            point = replace(point, cycle=previous.cycle)
        shared.append(point)
    return shared


_timepoints: Grammar[Timepoints] = Grammar(
    not_after=r"\b(?:every|each|for|within|last|past|than|least|most|of|up to|over|aged?) (?=[0-9])"
    r"|[±+<>≤≥] ?|[0-9s] or |[0-9] ?(?:-|to) ?|\b(?:week|month|w) ?[0-9]+ (?=d)"
    r"|\bcycles? (?:[0-9]|[-, ]|and|to)+(?=d)|[0-9] of (?=c)",
    not_before=rf"(?: or | ?/ ?|{_TO})(?:{_LABEL})?-?[0-9]| (?:of (?:age|cycles?|each|every)|old)\b"
    r"| ?(?:days? ?|d)[0-9]",
)


@_timepoints.register(
    rf"(?:(?:at|on) )?(?P<text>(?>{_ANY_ENTRY})(?:{_JOIN}(?>{_ANY_ENTRY})){{0,99}})"
    rf"(?:,? (?:and then|and|then) (?P<repeat>{FREQUENCY})(?: thereafter)?(?:{_TO}(?P<until>{_POINT}))?)?"
    rf"(?: of cycle (?P<cycle>[0-9]{{1,3}})\b(?!{_JOIN}[0-9])"
    rf"|(?: ?\(?± ?{_NUMBER}(?:{UNIT_SUFFIX})?\)?)?"
    rf" (?:(?P<before>{_BEFORE})|(?!from){_AFTER})[ -](?:the )?(?P<anchor>{_EVENT}))?"
)
def _build_timepoints(
    text: str, repeat: str = "", until: str = "", cycle: str = "", before: str = "", anchor: str = ""
) -> Timepoints | None:
    entries = list(re.finditer(rf"(?>{_ENTRY})(?:{_JOIN}|$)", text))
    if "".join(entry[0] for entry in entries) != text:
        return None
    items = [item for entry in entries for item in entry.group("start", "end") if item]
    if not (points := _share_units([_read_point(item) for item in items])):
        return None
    for index, point in enumerate(points):
        # In "Day 1 and 2 hours after dosing", the anchor belongs only to the hours.
        if point.anchor or (anchor and point.is_elapsed != points[-1].is_elapsed):
            continue
        if (cycle and point.unit != "day") or (before and not point.is_elapsed):
            return None
        if cycle or anchor:
            number = -point.number if before else point.number
            points[index] = replace(
                point, number=number, anchor=anchor, cycle=int(cycle) if cycle else point.cycle
            )
    results = _group_ranges(entries, points, is_reversed=bool(before))
    if not (results and repeat):
        return results
    last, step = results[-1], convert_frequency(repeat)
    start = last if isinstance(last, Timepoint) else last.end
    if not (start and step) or (until and (anchor or cycle)):
        return None
    repeated = TimepointRange(start, _read_point(until) if until else None, step)
    return (*(results[:-1] if start is last else results), repeated)


def _group_ranges(
    entries: list[re.Match[str]], points: list[Timepoint], *, is_reversed: bool
) -> Timepoints | None:
    """Consume `points`, one or two for each match of `_ENTRY`. An invalid range gives None."""
    results: list[Timepoint | TimepointRange] = []
    for entry in entries:
        start, end = points.pop(0), points.pop(0) if entry["end"] else None
        frequency = entry["leading"] or entry["trailing"] or entry["bracketed"]
        if (
            end
            and start.is_elapsed != end.is_elapsed
            and entry["start"][-1].isdigit()
            and entry["end"][0].isdigit()
        ):
            return None
        if end and is_reversed:
            start, end = sorted((start, end), key=lambda point: point.number)
        if end and replace(end, number=start.number) == start and end.number < start.number:
            return None
        step = convert_frequency(frequency) if frequency else None
        if frequency and not step:
            return None
        results.append(TimepointRange(start, end, step) if end or step or entry["onward"] else start)
    return tuple(results)


def parse_timepoints(phrase: str) -> Timepoints | None:
    """Parse a list such as "at baseline, 6 weeks and 3 months" or "Weeks 68 to 140, every 12 weeks"."""
    return _timepoints.parse(phrase)


def parse_timepoint(phrase: str) -> Timepoint | None:
    points = parse_timepoints(phrase) or ()
    return points[0] if len(points) == 1 and isinstance(points[0], Timepoint) else None


def find_timepoints(text: str) -> list[Mention[Timepoints]]:
    """Find each list of time points as one mention.

    Alternatives ("Week 12 or 16") are left out, and so is a length of time with neither "at" nor an anchor.
    """
    return [
        mention
        for mention in _timepoints.find_mentions(text)
        if re.match(r"(?i)at\s", mention.text) or not all(map(_is_plain_duration, mention.value))
    ]


def _is_plain_duration(entry: Timepoint | TimepointRange) -> bool:
    point = entry.start if isinstance(entry, TimepointRange) else entry
    return point.is_elapsed and not point.anchor


@dataclass(frozen=True, slots=True)
class RelativePeriod:
    """`distance` from `anchor`, which may be blank. "Within 3 days of X" has the direction "either"."""

    distance: Interval
    direction: Literal["before", "after", "either"]
    anchor: str = ""


_periods: Grammar[RelativePeriod] = Grammar(
    not_after=r"\bnot |[0-9] ?(?:-|to|or|and) ?",
    not_before=r" or (?:[0-9]|before|after)| ?- ?[0-9]",
    canonicalize=canonicalize_comparisons,
)
_LINK = (
    rf" (?:(?P<either>before or after|of)|(?P<before>{_BEFORE})|(?P<after>{_AFTER}))"
    rf"[ -](?:the )?(?P<anchor>{_EVENT})"
)
_PAST = r"(?:last|past|previous|preceding|prior)"


@_periods.register(
    rf"(?:within (?:the )?|(?:in|during) the )(?P<length>{DURATION}){_LINK}",
    rf"(?:within|in|during) (?:the )?(?P<past>{_PAST}) (?P<length>{DURATION}|{TIME_UNIT})"
    rf"(?: (?:before|prior to|of) (?:the )?(?P<anchor>{_EVENT}))?",
    rf"within (?P<length>{DURATION})",
    rf"(?:within )?(?P<interval>[<>≤≥]{DURATION}|{_NUMBER}(?:{UNIT_SUFFIX})?{_TO}{DURATION}){_LINK}",
)
def _build_period(
    length: str = "", interval: str = "", anchor: str = "", **link: str
) -> RelativePeriod | None:
    duration = convert_duration(length)
    distance = parse_interval(interval) if interval else Interval(None, duration.amount, duration.unit)
    if distance is None or (interval and link.get("either") == "of"):
        return None
    if "before" in link or "past" in link:
        return RelativePeriod(distance, "before", anchor)
    return RelativePeriod(distance, "after" if "after" in link else "either", anchor)


def parse_relative_period(phrase: str) -> RelativePeriod | None:
    """Parse "within 6 months before screening", "in the past year" or "at least 4 weeks after surgery"."""
    return _periods.parse(phrase)


def find_relative_periods(text: str) -> list[Mention[RelativePeriod]]:
    return _periods.find_mentions(text)
