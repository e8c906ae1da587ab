"""Finds the times of visits in one sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from documents.reading.model import ExtractedTiming
from documents.reading.timing.events import END_OF_TREATMENT
from metricis.text.durations import Duration, find_durations, find_frequencies
from metricis.text.grammar import canonicalize_text
from metricis.text.timepoints import Timepoint, TimepointRange, find_timepoints, parse_timepoints
from metricis.text.windows import Window, find_windows

TREATMENT_END = END_OF_TREATMENT.lower()
_TREATMENT = r"(?:treatment|intervention|therapy|program(?:me)?|training)"
DAY_ZERO_EVENT = re.compile(
    r"(?:baseline|randomi[sz]ation|enroll?ment|inclusion|study entry|first "
    rf"dose|start of|{_TREATMENT} (?:start|init))"
)
TREATMENT_END_EVENT = re.compile(rf"(?:(?:end|completion) of (?:the )?)?{_TREATMENT}\b(?: period)?$|eot$")
AFTER_TREATMENT = re.compile(rf"(?i)^(?:after|following) (?:the )?(?:end of )?{_TREATMENT},")
# Wordings that metricis.text does not read as time points, and the equivalent that it does.
REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\b((?:\d+-?(?:,| and|, and) )*\d+)[- ](day|week|month|year)s? (?=follow[- ]?up(?! "
        r"period)|visit\b(?!/)|assessment|time ?point)": r"at \1 \2s ",
        r"(?<=\d)-(?=,| and)": "",
        r"/ ?m[23]\b": "",
        r"\bevery (?=\d+, \d+)": "at ",
        r"\bafter (\d+ (?:day|week|month)s?)(?: of \w+)?": r"at \1",
        r"\b(?:approximately|about|around|again) ": "",
        r"\b(?:before|prior to) (?:the )?(?:start of (?:the "
        rf")?)?{_TREATMENT}\b(?<!\d)|\bpre-?{_TREATMENT}": "at baseline",
        r"(?<!day )(?<!days )(?<!week )(?<!weeks )(?<!month )(?<!months )(?<!year )(?<!years "
        rf")\b(?:immediately after (?:the )?|immediately post-?){_TREATMENT}": "at end of treatment",
        r"\b(at|and|,) (?:an? |the )?at ": r"\1 ",
    }.items()
]
PERIOD = re.compile(r"\b(\d+-(?:day|week|month)) ((?:[a-z-]+ ){1,3}?(?:period|phase))")
TREATMENT_LENGTH = re.compile(
    r"(?i)\b(?:given|applied|administered|treated|taken|receive|undertake|deliver\w*)\b[^.]*?\bfor "
    r"(?=\S+[ -](?:day|week))"
)
DAY_UNITS = ("day", "week", "month", "year")


@dataclass(frozen=True)
class ProseVisitTime:
    name: str
    timing: ExtractedTiming
    explanation: str = ""


@dataclass(frozen=True)
class ProseConventions:
    """`treatment_days` is the stated length of treatment, which dates the visits that follow its end."""

    has_day_zero: bool = False
    treatment_days: int | None = None


def infer_conventions(sentences: list[str]) -> ProseConventions:
    lengths = {
        mention.value.exact_days
        for sentence in sentences
        for match in TREATMENT_LENGTH.finditer(sentence)
        for mention in find_durations(sentence[match.end() :])
        if mention.start == 0
    }
    has_day_zero = any(re.search(r"(?i)\b(?:day ?|d)0\b", sentence) for sentence in sentences)
    return ProseConventions(has_day_zero, lengths.pop() if len(lengths) == 1 else None)


def find_visit_times(sentence: str, conventions: ProseConventions) -> list[ProseVisitTime]:
    text = canonicalize_text(sentence).text
    if periods := list(_iter_period_starts(text)):
        return periods
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    default_anchor = TREATMENT_END if AFTER_TREATMENT.match(sentence) else ""
    windows, times = find_windows(text), []
    for mention in find_timepoints(text):
        if not _is_occasion(text, mention.start, mention.end):
            continue
        window = next((w.value for w in windows if mention.start < w.start <= mention.end + 2), None)
        for entry in mention.value:
            times += _convert_entry(entry, conventions, default_anchor, window)
    if not times and re.search(r"follow(?:ed)?[- ]up|visits?\b", text):
        times = [_build_repeating_visit(m.value) for m in find_frequencies(text)[:1] if m.value.days >= 7]
    return [replace(time, name=_restore_abbreviations(time.name, sentence)) for time in times]


def _restore_abbreviations(name: str, sentence: str) -> str:
    """Time points are parsed in lower case, so "ASCT" must be capitalized again."""
    abbreviations = {word.lower(): word for word in re.findall(r"\b[A-Z]{2,}\b", sentence)}
    return " ".join(abbreviations.get(word, word) for word in name.split())


def parse_visit_times(phrase: str, conventions: ProseConventions) -> list[ProseVisitTime]:
    """Parses a phrase that holds only time points, such as "Weeks 4, 8 and 12"."""
    entries = parse_timepoints(phrase) or ()
    return [time for entry in entries for time in _convert_entry(entry, conventions, "", None)]


def _is_occasion(text: str, start: int, end: int) -> bool:
    """False where a named event only qualifies a noun or starts a period, as in "baseline weight"."""
    if re.search(r"\d|,| and ", text[start:end]):
        is_limit = re.search(r"\b(?:within|from|until|through|by|than) $", text[:start])
        return not is_limit and not (start == 0 and text.startswith(" of the ", end))
    is_visit = re.match(r" (?:visit|assessment)|\s*[:(]|$", text[end:])
    return bool(is_visit or text.startswith("at ", start) or text.endswith("at the ", 0, start))


def _iter_period_starts(text: str) -> Iterator[ProseVisitTime]:
    """Yields the start of each of several consecutive periods, and the end of the last."""
    periods, day = PERIOD.findall(text), 0.0
    if len(periods) < 2:
        return
    explanation = "The periods are taken to follow one another from day 0."
    for length, name in periods:
        yield ProseVisitTime(f"Start of {name}", ExtractedTiming(target_day=round(day)), explanation)
        day += sum(mention.value.days for mention in find_durations(length))
    yield ProseVisitTime(f"End of {periods[-1][1]}", ExtractedTiming(target_day=round(day)), explanation)


def _build_repeating_visit(step: Duration) -> ProseVisitTime:
    return ProseVisitTime(f"Follow-up every {step}", ExtractedTiming(repeat_every_days=round(step.days)))


def _convert_entry(
    entry: Timepoint | TimepointRange, conventions: ProseConventions, anchor: str, window: Window | None
) -> list[ProseVisitTime]:
    if isinstance(entry, Timepoint):
        points: tuple[Timepoint, ...] = (entry,)
    elif not (points := entry.expand_points() or ()):
        return _convert_range(entry, conventions, anchor)
    times = [time for point in points if (time := _convert_point(point, conventions, anchor))]
    for time in times:
        time.timing.window_before, time.timing.window_after = (window and window.exact_days) or (None, None)
    return times


def _convert_range(entry: TimepointRange, conventions: ProseConventions, anchor: str) -> list[ProseVisitTime]:
    """A range with a step repeats. One with no step is a single visit whose window spans it."""
    first = _convert_point(entry.start, conventions, anchor)
    last = entry.end and _convert_point(entry.end, conventions, anchor)
    if not first or not (entry.step or last):
        return []
    timing, name = (
        first.timing,
        f"{entry.start} to {entry.end}" if entry.end else f"Every {entry.step} from {entry.start}",
    )
    if entry.end and entry.end.unit == entry.start.unit and entry.end.is_elapsed:
        name = f"{entry.start.number:g} to {entry.end}"
    if entry.step:
        timing.repeat_every_days = round(entry.step.days) or None
        timing.repeat_until_day = last.timing.target_day if last else None
    elif last and None not in (days := [_get_offset(time.timing) for time in (first, last)]):
        timing.window_before, timing.window_after = 0, max((days[1] or 0) - (days[0] or 0), 0)
    return [ProseVisitTime(name, timing, first.explanation)]


def _get_offset(timing: ExtractedTiming) -> int | None:
    return timing.anchor_offset_days if timing.target_day is None else timing.target_day


def _convert_point(
    point: Timepoint, conventions: ProseConventions, default_anchor: str
) -> ProseVisitTime | None:
    if point.unit not in DAY_UNITS or point.cycle is not None:
        return None
    anchor, days = point.anchor or default_anchor, round(Duration(point.number, point.unit).days)
    if point.unit == "day" and not point.is_elapsed and days > 0 and not conventions.has_day_zero:
        days -= 1
    is_event = bool(point.anchor) and not point.number
    name = point.anchor.capitalize() if is_event else f"{point.unit.title()} {point.number:g}"
    if not anchor or DAY_ZERO_EVENT.match(anchor):
        return ProseVisitTime(name, ExtractedTiming(target_day=days))
    if not is_event:
        name = str(Timepoint(point.unit, point.number, None, anchor, point.is_elapsed))
    if TREATMENT_END_EVENT.match(anchor) and days >= 0 and conventions.treatment_days:
        explanation = f"The text gives treatment as {conventions.treatment_days} days."
        return ProseVisitTime(
            name, ExtractedTiming(target_day=conventions.treatment_days + days), explanation
        )
    return ProseVisitTime(
        name, ExtractedTiming() if is_event else ExtractedTiming(anchor=anchor, anchor_offset_days=days)
    )
