"""Infers a table's conventions: Day 0 or Day 1, the first week, month and cycle lengths, and
start events.
"""

import re
from collections import Counter
from dataclasses import replace
from itertools import takewhile

from documents.reading.timing import events
from documents.reading.timing.context import TimingContext
from documents.reading.timing.cycles import (
    infer_cycle_lengths,
)
from documents.reading.timing.days import resolve_timing
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.prose import ProseIndex
from documents.reading.timing.terms import HeaderTimepoint
from metricis.text.tokens import DAYS_PER_SYMBOL

UNIT_NAMES = {"d": "Days", "w": "Weeks", "m": "Months"}
EVENT_DRIVEN = re.compile(
    r"(?i)\b(illness|sick|relapse|flare|exacerbation|attack|recurrence|convalescent)(?:[- ]\w+)?? "
    r"(?:visits?|episodes?|assessments|schedule)\b|\bwho (?:develop|experience|present with)\b"
)
FOUR_WEEKS = 28
FROM_START = ("", events.DAY_ZERO)
SECOND_COURSE = re.compile(r"re-?treatment|second course|re-?challenge", re.IGNORECASE)
LATER_PART = re.compile(r"extension|cross-?over|roll-?over|maintenance|continued access", re.IGNORECASE)
# Days that are counted from an event, which is therefore Day 0.
ELAPSED_DAY = re.compile(r"(?i)\b(days?|d) ?\+ ?\d|\bPOD\b|post-?\s?op\w*(?: day|$)")
DOSING_ACTIVITY = re.compile(r"administ|\bdos(e|ing)\b|infusion|injection|vaccination", re.IGNORECASE)


def infer_conventions(columns: list[ParsedColumn], prose: ProseIndex) -> TimingContext:
    context = TimingContext(columns, prose)
    for step in (
        _infer_screening_anchor,
        _infer_bare_unit,
        _infer_day_zero,
        infer_cycle_lengths,
        _infer_week_origin,
        _resolve_within_direction,
        _infer_start_events,
        _infer_month_length,
        _infer_later_part_anchor,
    ):
        step(context)
    return context


def _infer_screening_anchor(context: TimingContext) -> None:
    """Screening that has its own Week 1 or Day 1, to the left of the study's, counts from its own start."""

    def is_first(parsed: ParsedColumn) -> bool:
        return 1 in (parsed.get_single_value("d"), parsed.get_single_value("w"))

    def is_screening(parsed: ParsedColumn) -> bool:
        return parsed.has_any_kind(events.BEFORE_START) and not parsed.has_any_kind(events.AT_START)

    screening = list(takewhile(is_screening, context.columns))
    start = next(iter(context.columns[len(screening) :]), None)
    if not start or not any(map(is_first, screening)) or any(one.anchor for one in screening):
        return
    restarts = is_first(start) or 0 in (start.get_single_value("d"), start.get_single_value("w"))
    if restarts or (start.has_any_kind(events.AT_START) and not start.timed):
        for parsed in screening:
            if parsed.points and all(point.spans and point.first > 0 for point in parsed.points.values()):
                parsed.anchor = events.START_OF_SCREENING


def _infer_bare_unit(context: TimingContext) -> None:
    numbers = [parsed.points[""].first for parsed in context.columns if "" in parsed.points]
    if not numbers:
        return
    # Days run 1, 8, 15 or 0, 7, 14; weeks 0, 4, 8, 12; months 0, 3, 6, 12.
    later = [number for number in numbers if number > 1]
    by_sevens = 2 * sum(number % 7 in (0, 1) for number in later) > len(later)
    units = "dwm" if by_sevens or max(numbers) > 160 else "mwd" if all(n % 3 == 0 for n in later) else "wdm"
    context.rules = replace(context.rules, bare_unit=units[0], has_day_zero=0 in numbers)
    listed = ", ".join(f"{number:g}" for number in numbers[:4])
    text = f"Are the header's numbers ({listed}) days, weeks or months?"
    context.add_question("unit", text, [(UNIT_NAMES[unit], {"bare_unit": unit}) for unit in units])


def _infer_day_zero(context: TimingContext) -> None:
    days = [(parsed, parsed.points["d"]) for parsed in context.columns if "d" in parsed.points]
    days = [(parsed, point) for parsed, point in days if point.spans]
    if not days:
        return
    days = [(parsed, point) for parsed, point in days if not parsed.anchor]
    zero = next((parsed for parsed, point in days if point.first == 0 or (0, 0) in point.spans), None)
    one = next((parsed for parsed, point in days if point.first == 1), None)
    if zero:
        has_zero = True
        is_certain = not (one and _is_study_start(one) and not _is_study_start(zero))
    elif any(parsed.matches_pattern(ELAPSED_DAY) for parsed, _ in days):
        has_zero = is_certain = True
    elif one:
        has_zero = any(
            parsed.get_single_value("w") == 0 and parsed is not one for parsed in context.columns
        ) and not (one.get_single_value("w") == 0 or _is_study_start(one))
        is_certain = True
    else:
        has_zero, is_certain = _infer_unprinted_day_zero(context, [point for _, point in days])
    context.rules = replace(context.rules, has_day_zero=has_zero)
    example = next((point.first for _, point in days if point.first > 1), 1)
    if not is_certain:
        answers: list[tuple[str, dict[str, object]]] = [
            (f"{example - 1:g} days: it starts on Day 1", {"has_day_zero": False}),
            (f"{example:g} days: it starts on Day 0", {"has_day_zero": True}),
        ]
        text = f"Is Day {example:g} {example - 1:g} or {example:g} days after the study starts?"
        context.add_question("day-zero", text, answers[::-1] if has_zero else answers)


def _infer_unprinted_day_zero(context: TimingContext, days: list[HeaderTimepoint]) -> tuple[bool, bool]:
    """Whether there is a Day 0, and whether that is sure, for a table that shows neither Day 0 nor Day 1."""
    later = [point.first for point in days if point.first > 1]
    if not later or (len(later) > 1 and all(day % 7 == 1 for day in later)):
        return False, True
    zeros, ones = context.prose.count_mentions("Day 0"), context.prose.count_mentions("Day 1")
    if zeros or ones:
        # A protocol with a Day 0 has a Day 1 too, but one without never mentions Day 0.
        return 4 * zeros > ones, not zeros or zeros > ones
    return all(day % 7 == 0 or day % 30 == 0 for day in later), False


def _is_study_start(parsed: ParsedColumn) -> bool:
    activities = [] if events.SCREENING in parsed.kinds else parsed.column.activities
    started = (events.START_ACTIVITY.search(one) or DOSING_ACTIVITY.search(one) for one in activities)
    return parsed.has_any_kind(events.AT_START) or any(started)


def _infer_week_origin(context: TimingContext) -> None:
    """Week N is 7N days from Week 0, unless the study starts in Week 1."""
    weeks = [
        (parsed, week)
        for parsed in context.columns
        if (week := parsed.get_single_value("w")) is not None and parsed.anchor != events.START_OF_SCREENING
    ]
    first = next((parsed for parsed, week in weeks if week == 1), None)
    if not first or any(week == 0 for _, week in weeks):
        return
    before = context.columns[: next(i for i, parsed in enumerate(context.columns) if parsed is first)]
    if first.get_single_value("d") is not None:
        starts = first.points["d"].first <= 1
    elif any(
        one.get_single_value("d") in (0, 1) or (one.has_any_kind(events.AT_START) and not one.timed)
        for one in before
    ):
        starts = False
    else:
        # With only screening before it, no other column can hold the start.
        only_screening = bool(before) and all(events.SCREENING in one.kinds for one in before)
        starts = (_is_study_start(first) or only_screening) and not any(
            _is_study_start(one) and not one.timed for one in before
        )
    if not starts and (
        before
        and (
            first.get_single_value("d")
            or any(_is_study_start(one) or one.get_single_value("d") for one in before)
        )
    ):
        return
    later = [week for parsed, week in weeks if week > 1 and "d" not in parsed.points]
    shifts = Counter(
        7 * w - d for one, w in weeks if w > 1 and (d := one.get_single_value("d")) is not None and d > 7
    )
    # Weeks 1, 5, 9, 13 are four weeks apart; Weeks 1, 4, 8, 12 were probably counted from a Week 0.
    odd = all(week % 2 for week in later) or all(week % 3 == 1 for week in later)
    if shifts:
        starts = shifts.most_common(1)[0][0] > 3
    context.rules = replace(context.rules, starts_in_week_one=starts)
    first.is_start = starts and first.points.keys() == {"w"}
    # "Week 2, Day 1" counts days within each week, which makes Week 1, Day 1 the first day.
    by_week = starts and any(w > 1 and one.get_single_value("d") == 1 for one, w in weeks)
    if later and not shifts and not by_week and not (starts and odd) and "c" not in first.points:
        week = later[0]
        answers: list[tuple[str, dict[str, object]]] = [
            (f"Day {7 * week:g}: {week:g} full weeks after the start", {"starts_in_week_one": False}),
            (f"Day {7 * week - 7:g}: the study starts in Week 1", {"starts_in_week_one": True}),
        ]
        text = f"Is Week {week:g} day {7 * week - 7:g} or day {7 * week:g}?"
        context.add_question("weeks", text, answers[::-1] if starts else answers)


def _resolve_within_direction(context: TimingContext) -> None:
    """ "Within 14 days of randomisation" is before it, in a column to the left of the start."""
    start = next(
        (
            i
            for i, one in enumerate(context.columns)
            if one.has_any_kind(events.AT_START) or one.get_single_value("d") in (0, 1)
        ),
        0,
    )
    for parsed in context.columns[:start]:
        amount = parsed.amount
        if amount and amount.bound == "most" and not amount.direction:
            parsed.amount = replace(amount, direction=-1)


def _infer_month_length(context: TimingContext) -> None:
    def is_timed_in_months(parsed: ParsedColumn) -> bool:
        units = {*parsed.points, parsed.amount and parsed.amount.unit}
        return (
            "m" in units
            and units.isdisjoint("dw")
            and resolve_timing(parsed, context.rules).timing.anchor in FROM_START
        )

    if not any(is_timed_in_months(parsed) for parsed in context.columns) and context.rules.bare_unit != "m":
        return
    if stated := context.prose.find_month_length():
        context.rules = replace(context.rules, month_days=stated.days)
        context.add_evidence(stated, "m")
        return
    answers: list[tuple[str, dict[str, object]]] = [("A calendar month (30.44 days)", {})]
    answers += [(f"{days} days", {"month_days": days}) for days in (30, 28)]
    # "Month 1 (Week 4)" and "Month 2 (Week 8)" suggest the length for the months that print no week.
    ratios = [
        7 * week / month
        for parsed in context.columns
        if (week := parsed.get_single_value("w")) and (month := parsed.get_single_value("m"))
    ]
    if len(ratios) > 1 and set(ratios) == {FOUR_WEEKS}:
        context.rules = replace(context.rules, month_days=FOUR_WEEKS)
        answers = [answers[2], (answers[0][0], {"month_days": DAYS_PER_SYMBOL["m"]}), answers[1]]
    context.add_question("month", "How long is a month in this protocol?", answers)


def _infer_start_events(context: TimingContext) -> None:
    """Find day 0 where no column prints it, and the events in "7 days after surgery" that are day 0."""
    columns = context.columns
    start = next((one for one in columns if resolve_timing(one, context.rules).timing.target_day == 0), None)
    untimed = [one for one in columns if not one.timed and not one.has_any_kind(events.AFTER_TREATMENT)]
    # Columns that count from randomisation make the randomisation column day 0, whatever else prints a Day 0.
    if any(
        one.amount and one.amount.direction > 0 and "random" in one.amount.anchor.lower() for one in columns
    ):
        for parsed in [one for one in untimed if events.RANDOMISATION in one.kinds][:1]:
            start, parsed.is_start = parsed, True
    if not start:
        randomised = [one for one in untimed if any(map(events.START_ACTIVITY.search, one.column.activities))]
        named = [
            one for kind in (events.RANDOMISATION, events.BASELINE) for one in untimed if kind in one.kinds
        ]
        once = [one for one in untimed if events.ONE_OFF.match(one.title)]
        # After screening, enrolment is the start; as the first column, it may be the screening.
        enrolled = [one for one in untimed if events.ENROLMENT in one.kinds and one is not columns[0]]
        if start := next(iter(randomised[:1] + once + named + enrolled), None):
            start.is_start = True
    names = set()
    if start:
        digits = re.sub(r"\D", "", start.number)
        names = {
            start.title.lower(),
            *(f"{word}{digits}" for word in ("v", "v0", "v ", "visit ") if digits),
        } - {""}
    anchors = {one.amount.anchor.lower() for one in columns if one.amount and one.amount.unit != "h"}
    guessed = sorted(anchor for anchor in anchors - names if events.ONE_OFF.match(anchor))
    context.rules = replace(context.rules, starts=frozenset([*names, *guessed]))
    for anchor in [] if start and events.ONE_OFF.match(start.title) else guessed[:1]:
        answers: list[tuple[str, dict[str, object]]] = [("Yes", {})]
        answers.append(("No: time these visits from it", {"starts": frozenset(names)}))
        context.add_question("start", f"Visits are timed from “{anchor}”. Is that day 0?", answers)


def _infer_later_part_anchor(context: TimingContext) -> None:
    """A schedule for retreatment, or perhaps for an extension, counts from its own first dose."""
    title = context.prose.header.title
    if (event := EVENT_DRIVEN.search(title)) and not any(
        one.has_any_kind(events.BEFORE_START | events.AT_START) for one in context.columns
    ):
        context.rules = replace(context.rules, anchor=events.START_OF + (event[1] or "episode").lower())
        context.condition = title
        return
    part = SECOND_COURSE.search(title) or LATER_PART.search(title)
    if not part or not any(
        resolve_timing(one, context.rules).timing.target_day == 0 for one in context.columns
    ):
        return
    anchor = events.START_OF + part[0].lower()
    if part.re is SECOND_COURSE:
        context.rules = replace(context.rules, anchor=anchor)
    elif not any(one.has_any_kind(events.BEFORE_START) for one in context.columns):
        text = f"Does this schedule count from the study's day 0, or from the {anchor}?"
        context.add_question("part", text, [("From day 0", {}), (f"From the {anchor}", {"anchor": anchor})])
