"""Checks a table's timings. Each finding is a question about one column, with likely timings."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from documents.reading.model import ExtractedTiming
from documents.reading.timing import events
from documents.reading.timing.accounting import find_unused_expressions
from documents.reading.timing.consistency import (
    TimingFinding,
    check_column_order,
    check_days_against_weeks,
    check_repeat_starts,
)
from documents.reading.timing.context import TimingContext
from documents.reading.timing.counting import TimingConventions, is_equivalent_day
from documents.reading.timing.days import ResolvedTiming, is_screening_length, resolve_timing
from documents.reading.timing.formatting import format_timing
from documents.reading.timing.labels import find_finest_point, format_timing_label
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.prose import ProseIndex
from documents.reading.timing.suggestions import suggest_timings
from documents.reading.timing.terms import HeaderWindow

# A range after day 0 that is printed in weeks or months may be one visit or several.
MAX_SINGLE_VISIT_RANGE_DAYS = 14
# "±1" under "Week 12" may be a day or a week; "±3" is days.
MAX_AMBIGUOUS_WINDOW = 1
USUAL_INTERVALS = (28, 56, 84, 182, 365)
USUAL_SCREENING = (28, 14)
USUAL_FOLLOW_UP = (84, 56, 182)
LASTING_FOLLOW_UP = re.compile(r"(?i)survival|long-term|until")
PLUS_DAYS = re.compile(r"(?i)\b(?:week|month|wk|[wm]) ?\d+ ?\+ ?\d+ ?d")
LIMIT = re.compile(r"(?i)^(?:[≤≥<>]|by|before|prior to) ?(?:day|week|month|cycle) ?\d.*|.*\bwhichever\b.*")
LATER_EVENT = re.compile(
    r"(?i:\b(?:post|after)[- ]?(discharge|partum|delivery|progression|relapse))"
    r"|\b(?:OLE?|LTE|Ext(?:ension)?)[ -]?(?:W|D|Month)"
)
POST_HEADING = re.compile(r"(?i)(?:post|after)[- ]?(\w+)(?: (?:visits?|period|phase|follow-?up))?")
UNTIMED = "The table gives no time for"
UNKNOWN = ("Leave the day unknown", ExtractedTiming())

ColumnQuestion = tuple[str, str, list[tuple[str, ExtractedTiming]]]
"""A question, the label of the answer as read, and the other answers."""


def check_timings(
    columns: list[ParsedColumn],
    resolved: list[ResolvedTiming],
    names: list[str],
    context: TimingContext,
) -> list[TimingFinding]:
    conventions, prose = context.rules, context.prose
    timings = [one.timing for one in resolved]
    contradictions = [
        *check_column_order(columns, timings, names),
        *check_days_against_weeks(columns, timings, conventions),
    ]
    findings = list({finding.column: finding for finding in contradictions}.values())
    findings += check_repeat_starts(columns, resolved, names, conventions)
    for index, parsed in enumerate(columns):
        # One question about a column is enough to make a person look at it.
        checks = (
            partial(_check_untimed, prose),
            partial(_check_unparsed_text, prose),
            _check_conflicting_times,
            _check_plus_days,
            _check_later_anchor,
            _check_open_bound,
            _check_wide_range,
            partial(_check_unused_expressions, prose),
            partial(_check_day_against_cycle, context.stated_cycle_lengths),
            _check_missing_interval,
        )
        if question := next(
            filter(None, (check(parsed, resolved[index], names[index], conventions) for check in checks)),
            None,
        ):
            findings.append(TimingFinding(index, f"column:{index}", *question))
        findings += _check_window_unit(index, parsed, conventions)
    return findings


def _check_untimed(
    prose: ProseIndex,
    parsed: ParsedColumn,
    resolved: ResolvedTiming,
    name: str,
    conventions: TimingConventions,
) -> ColumnQuestion | None:
    timing = resolved.timing
    if timing.target_day is not None or timing.type != "scheduled" or timing.anchor or resolved.parts:
        return None
    others = [("Only when needed", ExtractedTiming("unscheduled"))]
    if parsed.has_any_kind(events.BEFORE_START):
        stated = prose.find_screening_lengths() if events.SCREENING in parsed.kinds else []
        pages = {int(one.days): one.place.page for one in stated} or dict.fromkeys(USUAL_SCREENING)
        others = [
            (
                f"In the {n} days before day 0" + f" (page {page})" * bool(page),
                ExtractedTiming("scheduled", -n, 0, n - 1),
            )
            for n, page in pages.items()
        ]
    elif LASTING_FOLLOW_UP.search(name):
        ending = events.END_OF_TREATMENT.lower()
        others[:0] = [
            (
                f"Every {n // 7} weeks after treatment",
                ExtractedTiming(anchor=ending, anchor_offset_days=n, repeat_every_days=n),
            )
            for n in USUAL_FOLLOW_UP
        ]
    elif events.FOLLOW_UP in parsed.kinds:
        others.insert(
            0,
            ("30 days after the last dose", ExtractedTiming(anchor=events.LAST_DOSE, anchor_offset_days=30)),
        )
    stated_timings = suggest_timings(parsed, name, conventions, prose)
    others = stated_timings + [other for other in others if all(other[1] != one for _, one in stated_timings)]
    return f"{UNTIMED} {name}. When is it?", "Leave the day unknown", others


def _check_unparsed_text(
    prose: ProseIndex,
    parsed: ParsedColumn,
    resolved: ResolvedTiming,
    name: str,
    conventions: TimingConventions,
) -> ColumnQuestion | None:
    if not parsed.unread:
        return None
    text = f"“{parsed.unread[0]}” in the header of {name} was not understood. Is its timing right?"
    unused = find_unused_expressions(parsed, resolved, conventions, prose)
    timings = [timing for expression in unused for timing in expression.timings]
    # The options of "Week 12 or 16" that were not taken.
    for point in (point for _, _, phrases in parsed.cells for point in phrases.alternatives):
        timings.append(resolve_timing(replace(parsed, points={point.unit: point}), conventions).timing)
    return text, resolved.explanation, _build_labelled_timings(timings, resolved.timing)


def _check_unused_expressions(
    prose: ProseIndex,
    parsed: ParsedColumn,
    resolved: ResolvedTiming,
    name: str,
    conventions: TimingConventions,
) -> ColumnQuestion | None:
    if not (unused := find_unused_expressions(parsed, resolved, conventions, prose)):
        return None
    source = "A footnote on" if unused[0].in_footnote else "The header of"
    text = f"{source} {name} also says “{unused[0].text.rstrip('.')}”. When is this visit?"
    timings = [timing for expression in unused for timing in expression.timings]
    return (
        text,
        format_timing(resolved.timing).capitalize(),
        _build_labelled_timings(timings, resolved.timing),
    )


def _build_labelled_timings(
    timings: list[ExtractedTiming], as_read: ExtractedTiming
) -> list[tuple[str, ExtractedTiming]]:
    """The distinct `timings` other than `as_read`, each with a label, and then the unknown timing."""
    labelled = {format_timing(timing): timing for timing in timings if timing not in (as_read, UNKNOWN[1])}
    return [*((text[0].upper() + text[1:], timing) for text, timing in labelled.items()), UNKNOWN]


def _check_day_against_cycle(
    stated_lengths: list[int],
    parsed: ParsedColumn,
    resolved: ResolvedTiming,
    name: str,
    conventions: TimingConventions,
) -> ColumnQuestion | None:
    """A day must fall within its cycle, at the length that the protocol states."""
    cycle, number, day = (
        parsed.get_single_value("c"),
        parsed.get_single_value("d"),
        resolved.timing.target_day,
    )
    if not cycle or number is None or day is None or number < 1:
        return None
    if conventions.days_run_through_cycles and cycle > 1:
        within = parsed.day_of_cycle.first if parsed.day_of_cycle and parsed.day_of_cycle.spans else None
        starts = [round((cycle - 1) * length) for length in stated_lengths]
        if within:
            days = [start + int(within) - 1 for start in starts]
            agrees = not days or day in days
        else:
            days = [*starts, *(start + day for start in starts)]
            agrees = not days or conventions.cycle_days in stated_lengths
        length = next(iter(stated_lengths), 0)
    else:
        length = dict(conventions.cycle_lengths).get(int(cycle)) or conventions.cycle_days or 0
        days = [conventions.to_day_offset(number, "d")]
        agrees = not length or number <= length + 1
    if agrees:
        return None
    text = f"{name} reads as day {day}, which does not fit cycles of {length} days. When is it?"
    return (
        text,
        f"Day {day}",
        _build_labelled_timings([replace(resolved.timing, target_day=n) for n in days], resolved.timing),
    )


def _check_missing_interval(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    """ "Week 52 onwards" repeats, but does not say how often."""
    timing, point = resolved.timing, find_finest_point(parsed)
    if not point or not point.onward or timing.repeat_every_days or "c" in parsed.points:
        return None
    timings = [replace(timing, repeat_every_days=days) for days in USUAL_INTERVALS]
    return f"How often is “{name}”?", "Leave it unknown", _build_labelled_timings(timings, timing)[:-1]


def _check_conflicting_times(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    """Flags a column that prints both a day and a duration that are not equivalent."""
    amount = parsed.amount
    if not amount or amount.unit == "h" or amount.bound or amount.direction < 0 or not parsed.points:
        return None
    if is_screening_length(parsed, resolved.timing, conventions):
        return None
    if not amount.anchor and amount.text in parsed.title:
        # "Follow-up (4 weeks)" says how long that lasts.
        return None
    by_amount = resolve_timing(replace(parsed, points={}, allowed_days=None), conventions).timing
    by_day = resolve_timing(replace(parsed, amount=None), conventions).timing
    if by_day.target_day is None or is_equivalent_day(by_amount.target_day, by_day.target_day):
        return None
    answers = [(f"On day {by_day.target_day}", by_day), (amount.text, by_amount)]
    (as_read, _), *others = answers[::-1] if resolved.timing == by_amount else answers
    if amount.anchor:
        return f"Is {name} on a fixed day, or “{amount.text}”?", as_read, others
    size = abs(conventions.to_days(amount.high, amount.unit) or 0)
    others.append((f"{as_read}, ±{size} days", replace(by_day, window_before=size, window_after=size)))
    return f"What does “{amount.text}” mean in the header of {name}?", as_read, others


def _check_plus_days(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    """ "Week 4 + 1 day" may be a window, or the day after Week 4."""
    day, window = resolved.timing.target_day, parsed.window
    if (
        day is None
        or not window
        or window.before
        or "d" in parsed.points
        or not parsed.matches_pattern(PLUS_DAYS)
    ):
        return None
    others = [(f"On day {day + window.after}", ExtractedTiming(target_day=day + window.after))]
    return f"Is “+{window.after}” in the header of {name} a window, or a later day?", "A window", others


def _check_later_anchor(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    """ "Week 6" under "Post-discharge", and "OLE Week 12", may count from day 0 or from that event."""
    found = next(filter(None, (LATER_EVENT.search(cell.text) for cell in parsed.column.cells)), None)
    if not found and parsed.amount and not parsed.amount.anchor and not parsed.points:
        # A bare duration under "Post-radiotherapy" has no numbering that would tie it to day 0.
        headings = (POST_HEADING.fullmatch(cell.text) for cell in parsed.column.cells)
        found = next((one for one in headings if one and not _is_day_zero_event(one[1], conventions)), None)
    if not found or (resolved.timing.target_day or 0) <= 0 or len(parsed.points) > 1:
        return None
    event = events.normalize_anchor(found[1].lower()) if found[1] else f"{events.START_OF}extension"
    others = [(f"From {event}", resolve_timing(replace(parsed, anchor=event), conventions).timing)]
    return f"Is {name} counted from day 0, or from {event}?", "From day 0", others


def _is_day_zero_event(event: str, conventions: TimingConventions) -> bool:
    return (
        events.is_start_anchor(event)
        or bool(events.ONE_OFF.match(event))
        or event.lower() in conventions.starts
    )


def _check_open_bound(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    amount, day = parsed.amount, resolved.timing.target_day
    limits = [cell.text for cell in parsed.column.cells if cell.span == 1 and LIMIT.match(cell.text)]
    if limits and not amount and day is not None and day > 0:
        return f"“{limits[0]}” does not fix a day. When is {name}?", resolved.explanation, [UNKNOWN]
    if not amount or not amount.bound or parsed.points or day is None:
        return None
    if amount.bound == "most" and (day < 0 or amount.anchor):
        return None
    return f"“{amount.text}” does not fix a day. When is {name}?", resolved.explanation, [UNKNOWN]


def _check_wide_range(
    parsed: ParsedColumn, resolved: ResolvedTiming, name: str, conventions: TimingConventions
) -> ColumnQuestion | None:
    point, day, width = (
        find_finest_point(parsed),
        resolved.timing.target_day,
        resolved.timing.window_after or 0,
    )
    if not point or point.unit == "d" or (point.single is not None and not parsed.until):
        return None
    if day is None or day < 0 or width <= MAX_SINGLE_VISIT_RANGE_DAYS:
        return None
    repeat = ExtractedTiming(anchor=events.DAY_ZERO, anchor_offset_days=day, repeat_until_day=day + width)
    others = [(f"Every {n} days", replace(repeat, repeat_every_days=n)) for n in (7, 14, 28)]
    return (
        f"Is “{format_timing_label(parsed)}” one visit in that range, or a visit that repeats?",
        "One visit",
        others,
    )


def _check_window_unit(
    index: int, parsed: ParsedColumn, conventions: TimingConventions
) -> Iterator[TimingFinding]:
    window, point = parsed.window, find_finest_point(parsed)
    if (
        window
        and point
        and window.unitless
        and point.unit in "wm"
        and 0 < window.after <= MAX_AMBIGUOUS_WINDOW
    ):
        size, units = conventions.to_days(1, point.unit) or 1, "weeks" if point.unit == "w" else "months"
        wider = resolve_timing(
            replace(parsed, window=HeaderWindow(window.before * size, window.after * size)), conventions
        )
        text = f"Are the windows in days or in {units}?"
        yield TimingFinding(index, f"window-unit:{units}", text, "Days", [(units.capitalize(), wider.timing)])
