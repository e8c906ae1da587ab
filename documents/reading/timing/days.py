"""Computes a column's timing, in days from day 0, from its parsed header and the table's conventions."""

import re
from dataclasses import dataclass, field, replace

from documents.reading.model import ExtractedTiming
from documents.reading.timing import events
from documents.reading.timing.counting import TimingConventions, is_equivalent_day
from documents.reading.timing.labels import find_finest_point, format_timing_label
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.terms import HeaderDuration, HeaderTimepoint
from metricis.text.tokens import UNIT_BY_SYMBOL

# A column that stands for more visits than this is kept as one repeating visit.
MAX_PARTS = 60
# Days beyond this are a misreading, and more than a design can store.
MAX_DAY = 50_000
END_OF_WEEK = re.compile(r"(?i)\bend of (week|wk|w) ?\d")
END_OF_CYCLE = re.compile(r"(?i)\bend of (cycle|c) ?\d")


@dataclass(slots=True)
class ResolvedTiming:
    """A timing, one sentence on how it was reached, and the visits that the column stands for, if several."""

    timing: ExtractedTiming
    explanation: str
    parts: list[tuple[ParsedColumn, ResolvedTiming]] = field(default_factory=list)


def resolve_timing(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming:
    if "" in parsed.points:
        points = {
            conventions.bare_unit: replace(parsed.points[""], unit=conventions.bare_unit)
        } | parsed.points
        parsed = replace(parsed, points={unit: point for unit, point in points.items() if unit})
    if parsed.anchor and parsed.cycle_days:
        # A period that restarts its cycles has its own length for them.
        conventions = replace(conventions, cycle_days=parsed.cycle_days, cycle_lengths=())
    resolved = (
        _resolve_listed_visits(parsed, conventions)
        or _resolve_multiple_visits(parsed, conventions)
        or _resolve_repeating_visit(parsed, conventions)
        or _resolve_single_visit(parsed, conventions)
    )
    timing = resolved.timing
    days = (timing.target_day, timing.anchor_offset_days, timing.repeat_every_days, timing.repeat_until_day)
    window = parsed.window
    sizes = (timing.window_before, timing.window_after, window and window.before, window and window.after)
    if any(abs(day or 0) > MAX_DAY for day in days + sizes):
        return ResolvedTiming(ExtractedTiming(), "The printed time is too far away to be a visit's.")
    # A window over a whole row or period is for the visits that are counted from day 0, not for day 0.
    exempt = parsed.window_is_general and timing.target_day is not None and timing.target_day <= 0
    if window and not exempt and (parsed.timed or timing.target_day is not None or timing.anchor):
        timing.window_before = (timing.window_before or 0) + window.before
        timing.window_after = (timing.window_after or 0) + window.after
    anchor = parsed.anchor if parsed.anchor not in conventions.ignored_anchors else ""
    if anchor := anchor or conventions.anchor:
        _apply_anchor(resolved, parsed, anchor, conventions)
    if parsed.window_source:
        resolved.explanation = f"{resolved.explanation[:-1]}; the window is from {parsed.window_source}."
    return resolved


def _apply_anchor(
    resolved: ResolvedTiming, parsed: ParsedColumn, anchor: str, conventions: TimingConventions
) -> None:
    timing = resolved.timing
    if timing.anchor == events.DAY_ZERO:
        timing.anchor, timing.repeat_until_day = anchor, None
    elif timing.target_day is not None:
        # A period has its own Day 1, but follow-up "Day 30" is 30 days after the event.
        day: int | None = timing.target_day
        if anchor in (*events.TREATMENT_ENDS, *events.AGES, events.START_OF_SCREENING):
            is_ordinal = anchor == events.START_OF_SCREENING
            counting = replace(conventions, has_day_zero=not is_ordinal, starts_in_week_one=is_ordinal)
            day = _resolve_single_visit(parsed, counting).timing.target_day
        timing.target_day, timing.anchor, timing.anchor_offset_days = None, anchor, day
        resolved.explanation = (
            f"{format_timing_label(parsed) or 'This visit'} is counted from {anchor}, not from day 0."
        )


def _resolve_listed_visits(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming | None:
    """ "3, 6 and 9 months", "C2D15 and C3D1"."""
    amount, columns = parsed.amount, []
    if amount and amount.series and not parsed.points and not parsed.every:
        name = UNIT_BY_SYMBOL[amount.unit]
        event = f" {'before' if amount.direction < 0 else 'after'} {amount.anchor}" * bool(amount.anchor)
        for count in amount.series:
            text = f"{count:g} {name}{'s' * (count != 1)}{event}"
            columns.append(
                replace(parsed, amount=replace(amount, low=count, high=count, text=text, series=()))
            )
    elif parsed.is_paired and (lists := {u: p for u, p in parsed.points.items() if len(p.spans) > 1}):
        for spans in zip(*(point.spans for point in lists.values()), strict=False):
            points = {unit: HeaderTimepoint(unit, (span,)) for unit, span in zip(lists, spans, strict=True)}
            columns.append(replace(parsed, points=parsed.points | points, is_paired=False))
    if not 0 < len(columns) <= MAX_PARTS:
        return None
    parts = [(replace(part, number=""), _resolve_part(part, conventions)) for part in columns]
    return ResolvedTiming(ExtractedTiming(), _describe_parts(parts), parts)


def _describe_parts(parts: list[tuple[ParsedColumn, ResolvedTiming]]) -> str:
    return f"This column stands for {len(parts)} visits, each timed on its own."


def _resolve_multiple_visits(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming | None:
    """ "Weeks 4, 8 and 12", "Cycles 2-6", "Weeks 12-24, every 4 weeks"."""
    point = parsed.points.get("c")
    if not point or point.single is not None or conventions.days_run_through_cycles:
        point = find_finest_point(parsed)
    if not point or point.onward or point.single is not None or not point.spans:
        return None
    every = parsed.every
    step = every.low if every and every.unit == point.unit else 1 if point.unit == "c" and not every else 0
    if (not step and (every or len(point.spans) == 1)) or (step and parsed.until):
        return None
    spans = list(point.spans)
    if step:
        counts = [int((high - low) / step) + 1 for low, high in spans]
        if sum(counts) > MAX_PARTS:
            return None
        spans = [(low + i * step,) * 2 for (low, _), n in zip(spans, counts, strict=True) for i in range(n)]
    parts: list[tuple[ParsedColumn, ResolvedTiming]] = []
    for index, span in enumerate(spans):
        points = parsed.points | {point.unit: HeaderTimepoint(point.unit, (span,))}
        for unit, other in parsed.points.items():
            if (
                point.unit not in ("c", unit)
                and unit != "c"
                and len(other.spans) == len(point.spans) == len(spans)
            ):
                points[unit] = HeaderTimepoint(unit, (other.spans[index],))
        cycle = parsed.points.get("c")
        if cycle and point is not cycle and conventions.days_run_through_cycles:
            numbers = [n for low, high in cycle.spans for n in range(int(low), int(high) + 1)]
            if len(numbers) == len(spans):
                points["c"] = HeaderTimepoint("c", ((numbers[index], numbers[index]),))
        part = replace(parsed, points=points, every=None, number="")
        resolved = _resolve_part(part, conventions)
        parts += resolved.parts or [(part, resolved)]
        if len(parts) > MAX_PARTS:
            return None
    return ResolvedTiming(ExtractedTiming(), _describe_parts(parts), parts)


def _resolve_part(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming:
    """One of a column's visits. A window from the text is not for the visit that the others count from."""
    resolved = resolve_timing(parsed, conventions)
    if parsed.window_source and resolved.timing.target_day == 0:
        return resolve_timing(replace(parsed, window=None, window_source=""), conventions)
    return resolved


def _resolve_repeating_visit(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming | None:
    """ "Every 12 weeks", "Week 52 and yearly thereafter", "Cycle 3 and beyond"."""
    cycle, point, every = parsed.points.get("c"), find_finest_point(parsed), parsed.every
    cycles = (
        cycle is not None and cycle.single is None and not (conventions.days_run_through_cycles and point)
    )
    if not (every or cycles or (point and point.onward)):
        return None
    cycle_days = conventions.cycle_days if cycle and cycle.single is None else None
    interval = conventions.to_days(every.low, every.unit) if every else cycle_days
    if interval and not every and cycle and cycle.onward and len(cycle.spans) > 1:
        interval *= int(cycle.spans[-1][0] - cycle.spans[-2][1])  # "Cycles 3, 5, 7, etc."
    if not interval and point and len(point.spans) > 1:
        interval = conventions.to_days(point.spans[-1][0] - point.spans[-2][0], point.unit)
    firsts = {u: HeaderTimepoint(u, ((p.first, p.first),)) for u, p in parsed.points.items() if p.spans}
    if cycle and point and point.spans:
        firsts[point.unit] = HeaderTimepoint(point.unit, point.spans[:1])
    # "Day 1 of every second cycle" does not say which is the first.
    if (cycle and not cycle.spans) or (not cycle and every and every.unit == "c" and "d" in firsts):
        firsts = {}
    amount = parsed.amount
    if amount and not amount.anchor and amount.low < amount.high and not amount.bound:
        # "2-5 years, annually"
        until = HeaderTimepoint(amount.unit, ((amount.high, amount.high),))
        parsed = replace(parsed, amount=replace(amount, high=amount.low), until=until)
    timing = _resolve_single_visit(replace(parsed, points=firsts, every=None, until=None), conventions).timing
    if timing.target_day is not None and (firsts or parsed.amount):
        skipped = interval if interval and point and point.exclusive else 0
        timing.anchor, timing.anchor_offset_days = events.DAY_ZERO, timing.target_day + skipped
    elif every and every.anchor and not timing.anchor:
        timing.anchor, timing.anchor_offset_days = events.normalize_anchor(every.anchor), interval
    elif not timing.anchor or timing.anchor_offset_days is None:
        after = parsed.has_any_kind(events.AFTER_TREATMENT)
        timing.anchor = events.END_OF_TREATMENT.lower() if after else events.DAY_ZERO
    timing.type, timing.target_day = "scheduled", None
    timing.repeat_every_days = interval if interval and interval > 0 else None
    timing.repeat_until_day = (
        _compute_last_day(parsed, conventions) if timing.anchor == events.DAY_ZERO else None
    )
    frequency = f"every {interval} days" if interval else "at an interval that the table does not give"
    first = timing.anchor_offset_days
    start = "" if first is None else f", first {first} days after {timing.anchor}"
    resolved = ResolvedTiming(timing, f"This visit repeats {frequency}{start}, so it has no single day.")
    if cycle and cycle.onward and cycle.spans and cycle.first == 1 and not every:
        # The first cycle holds day 0, which the later ones are counted from.
        for one in (HeaderTimepoint("c", ((1, 1),)), HeaderTimepoint("c", ((2, 2),), onward=True)):
            part = replace(parsed, points=parsed.points | {"c": one})
            part_timing = _resolve_part(part, conventions)
            resolved.parts += part_timing.parts or [(part, part_timing)]
    return resolved


def _compute_last_day(parsed: ParsedColumn, conventions: TimingConventions) -> int | None:
    end = parsed.until or parsed.points.get("c") or find_finest_point(parsed)
    if not end or not end.spans or (not parsed.until and (end.onward or end.single is not None)):
        return None
    last = end.spans[-1][1]
    if end.unit != "c":
        return conventions.to_day_offset(last, end.unit)
    following = conventions.compute_cycle_start(last + 1)
    return None if following is None else following - 1


def _resolve_single_visit(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming:
    if parsed.is_start:
        return ResolvedTiming(
            ExtractedTiming(target_day=0), "The study starts at this visit, so it is day 0."
        )
    amount = parsed.amount
    has_point = bool(parsed.points or parsed.allowed_days)
    # "Week 58 or 8 weeks after the last dose" has no fixed day.
    if amount and (not has_point or (parsed.either and amount.anchor)):
        return _from_amount(parsed, amount, conventions)
    if amount and amount.unit in "dw" and parsed.points.keys() <= {"m", "y"} and not parsed.allowed_days:
        # In "Month 6 (180 days)" the days win.
        elapsed, nominal = _from_amount(parsed, amount, conventions), _from_points(parsed, conventions)
        if is_equivalent_day(elapsed.timing.target_day, nominal.timing.target_day):
            return elapsed
    if has_point or parsed.until:
        resolved = _from_points(parsed, conventions)
        if is_screening_length(parsed, resolved.timing, conventions):
            return _resolve_range(resolved.timing.target_day or 0, -1, format_timing_label(parsed))
        if amount and amount.bound == "most":
            # "Week -5" with "≤35 days before Visit 2" is the first day of a range.
            bounded = _from_amount(parsed, amount, conventions)
            if bounded.timing.target_day == resolved.timing.target_day:
                return bounded
        return (
            _apply_hour_overflow(resolved, parsed)
            if parsed.days_later and conventions.hours_run_on
            else resolved
        )
    return _from_kind(parsed)


def is_screening_length(
    parsed: ParsedColumn, timing: ExtractedTiming, conventions: TimingConventions
) -> bool:
    """Whether the column's duration is the length of a range that ends before day 0: "Weeks -4 to -1 (28
    days)".
    """
    amount, point = parsed.amount, find_finest_point(parsed)
    if not amount or amount.anchor or not point or not point.spans or point.spans[-1][1] != -1:
        return False
    return point.single is None and timing.target_day == -(conventions.to_days(amount.high, amount.unit) or 0)


def _apply_hour_overflow(resolved: ResolvedTiming, parsed: ParsedColumn) -> ResolvedTiming:
    timing = resolved.timing
    if timing.target_day is not None:
        timing.target_day += parsed.days_later
        resolved.explanation = (
            f"{format_timing_label(parsed)} is day {timing.target_day}: its hours run past its heading."
        )
    elif timing.anchor_offset_days is not None:
        timing.anchor_offset_days += parsed.days_later
    return resolved


def _from_points(parsed: ParsedColumn, conventions: TimingConventions) -> ResolvedTiming:
    point, allowed, until = (
        find_finest_point(parsed) or parsed.allowed_days,
        parsed.allowed_days,
        parsed.until,
    )
    cycle, week = parsed.get_single_value("c"), parsed.get_single_value("w")
    if not point and cycle is None:
        if until and until.first < 0 and until.unit != "c":
            return _resolve_range(conventions.to_day_offset(until.first, until.unit), -1, f"Up to {until}")
        return ResolvedTiming(
            ExtractedTiming(), "The column prints no time that a visit could be planned on."
        )
    if not point:
        day = (
            (parsed.cycle_days or conventions.cycle_days or 1) if parsed.matches_pattern(END_OF_CYCLE) else 1
        )
        point = HeaderTimepoint("d", ((day, day),))
    low, high = (conventions.to_day_offset(end, point.unit) for end in point.spans[0])
    reason = _describe_convention(point, conventions)
    if point == HeaderTimepoint("d", ((0, 0),)) and not conventions.has_day_zero:
        low = high = -1
    if point.unit == "w" and conventions.starts_in_week_one and parsed.matches_pattern(END_OF_WEEK):
        low = high = high + 6
    if until and until.unit != "c":
        high = max(high, conventions.to_day_offset(until.first, until.unit))
    if (
        cycle is not None
        and (point.first >= 0 or cycle > 1)
        and _is_cycle_relative(parsed, point, conventions)
    ):
        start = conventions.compute_cycle_start(cycle)
        if start is None:
            timing = ExtractedTiming(anchor=f"{events.START_OF}Cycle {cycle:g}", anchor_offset_days=low)
            return ResolvedTiming(
                timing, "The cycle's length is not stated, so the day cannot be worked out."
            )
        within = replace(
            conventions,
            starts_in_week_one=True,
            has_day_zero=conventions.has_day_zero and "d" in parsed.points,
        )
        low, high = (start + within.to_day_offset(end, point.unit) for end in point.spans[0])
        reason = f"Cycle {cycle:g} starts on day {start}" + f" ({conventions.cycle_days}-day cycles)" * (
            cycle > 1 and start == (cycle - 1) * (conventions.cycle_days or 0)
        )
    elif point.unit == "d" and week and week > 1 and 1 <= point.first <= 7 and "c" not in parsed.points:
        low, high = (conventions.to_day_offset(week, "w") + int(end) - 1 for end in point.spans[0])
        reason = "its days are counted within the week"
    if low != high:
        nominal = None if week is None or point.unit != "d" or cycle else conventions.to_day_offset(week, "w")
        return _resolve_range(low, high, format_timing_label(parsed), nominal)
    timing = ExtractedTiming(target_day=low)
    if allowed and allowed is not point and not parsed.window:
        first, last = (conventions.to_day_offset(end, "d") for end in allowed.spans[0])
        if point.unit != "d" and not first <= low <= last:
            return _resolve_range(first, last, str(allowed))
        timing.window_before, timing.window_after = max(0, low - first), max(0, last - low)
    return ResolvedTiming(timing, f"{format_timing_label(parsed)} is day {low}: {reason}.")


def _is_cycle_relative(parsed: ParsedColumn, point: HeaderTimepoint, conventions: TimingConventions) -> bool:
    if find_finest_point(parsed) is None:
        return True
    return point.unit in "dw" and not conventions.days_run_through_cycles


def _describe_convention(point: HeaderTimepoint, conventions: TimingConventions) -> str:
    if point.unit == "d":
        if point.first < 0:
            return "days before the start are as printed"
        return (
            "the protocol has a Day 0" if conventions.has_day_zero else "there is no Day 0, so Day 1 is day 0"
        )
    if point.unit == "w":
        return f"weeks are 7 days, counted from {'Week 1' if conventions.starts_in_week_one else 'Week 0'}"
    return (
        f"a month is taken as {conventions.month_days:.4g} days"
        if point.unit == "m"
        else "a year is 365.25 days"
    )


def _resolve_range(low: int, high: int, range_label: str, nominal: int | None = None) -> ResolvedTiming:
    """A range. Its target is the nominal day, if that is inside it, or else its first day."""
    low, high = sorted((low, high))
    target = nominal if nominal is not None and low <= nominal <= high else low
    timing = ExtractedTiming(target_day=target, window_before=target - low, window_after=high - target)
    return ResolvedTiming(timing, f"{range_label} is a range: from day {low} to day {high}.")


def _from_amount(
    parsed: ParsedColumn, amount: HeaderDuration, conventions: TimingConventions
) -> ResolvedTiming:
    """Elapsed time, which no Day 1 convention shifts."""
    low, high = (conventions.to_days(end, amount.unit) or 0 for end in (amount.low, amount.high))
    anchor = (
        events.DAY_ZERO
        if amount.anchor.lower() in conventions.starts
        else events.normalize_anchor(amount.anchor)
    )
    early = parsed.has_any_kind(events.BEFORE_START | {events.BASELINE}) and not parsed.has_any_kind(
        events.AFTER_TREATMENT
    )
    before = amount.direction < 0 or low < 0 or (not amount.direction and early and bool(amount.bound))
    if amount.unit == "h" and (not anchor or events.ONE_OFF.match(anchor)):
        anchor, low, high = events.DAY_ZERO, low * (not before or low >= 1), high * (not before or high >= 1)
    if amount.bound == "most":
        low, high = min(int(before), abs(high)), abs(high)
    if before and low >= 0:
        low, high = -high, -low
    if not anchor and amount.bound and not before:
        anchor = (
            events.LAST_DOSE
            if parsed.has_any_kind(events.AFTER_TREATMENT | {events.EARLY_TERMINATION})
            else ""
        )
    if anchor and anchor != events.DAY_ZERO:
        timing = ExtractedTiming(
            anchor=anchor, anchor_offset_days=high if amount.bound == "least" and before else low
        )
        if low != high:
            timing.window_before, timing.window_after = 0, high - low
        return ResolvedTiming(
            timing, f"This visit is timed from {anchor}, so its day differs between participants."
        )
    text = format_timing_label(parsed) or amount.text
    if low != high:
        return _resolve_range(low, high, text)
    reason = (
        f"a month is taken as {conventions.month_days:.4g} days"
        if amount.unit == "m"
        else "it is counted from day 0"
    )
    return ResolvedTiming(ExtractedTiming(target_day=low), f"{text} is day {low}: {reason}.")


def _from_kind(parsed: ParsedColumn) -> ResolvedTiming:
    """A column that prints no time."""
    if events.ONGOING in parsed.kinds:
        return ResolvedTiming(
            ExtractedTiming("common"), "These forms are kept throughout the study, not at one visit."
        )
    if parsed.has_any_kind({events.END_OF_TREATMENT}) and events.UNSCHEDULED not in parsed.kinds:
        timing = ExtractedTiming(anchor=events.END_OF_TREATMENT.lower())
        return ResolvedTiming(
            timing, "This visit happens when a participant's treatment ends, so it has no fixed day."
        )
    if events.END_OF_STUDY in parsed.kinds:
        timing = ExtractedTiming(anchor=events.END_OF_STUDY.lower())
        return ResolvedTiming(
            timing, "This visit happens when a participant's study ends, so it has no fixed day."
        )
    if events.DISCHARGE in parsed.kinds:
        return ResolvedTiming(
            ExtractedTiming(anchor="discharge"), "This visit happens at discharge, so it has no fixed day."
        )
    if parsed.has_any_kind({events.UNSCHEDULED, events.EARLY_TERMINATION, events.PROGRESSION}):
        return ResolvedTiming(
            ExtractedTiming("unscheduled"), "This visit happens only when it is needed, so it has no day."
        )
    return ResolvedTiming(ExtractedTiming(), "The table prints no time for this visit.")
