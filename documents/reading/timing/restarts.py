"""Detects columns whose days count from a later event than day 0."""

import re
from itertools import dropwhile

from documents.reading.timing import events
from documents.reading.timing.context import TimingContext
from documents.reading.timing.days import resolve_timing
from documents.reading.timing.labels import format_timing_label
from documents.reading.timing.parsed_column import ParsedColumn

SIDE_BY_SIDE = re.compile(r"\b(arm|cohort|group)s?\b", re.IGNORECASE)
NUMBERED_PERIOD = re.compile(r"(?i)\bperiod [2-9]\b")
POST_TREATMENT_TIME = re.compile(
    r"(?:(?i:post[- ]?treatment)|\b(?:PT|FU)) ?(?i:w(?:eek|k)?|month)s?(?![a-z])"
)
# A period that restarts begins in its first week, or in the first quarter of the time that went before.
FIRST_WEEK = 7
EARLY_SHARE = 0.25


def find_restarts(context: TimingContext) -> None:
    """Sets `anchor` on columns whose days reset at a new period, and on follow-up after an open-ended
    treatment.
    """
    latest, ended, anchor, previous = -1, False, "", None
    for parsed in (parsed for parsed in context.columns if not parsed.anchor):
        resolved = resolve_timing(parsed, context.rules)
        timing = (resolved.parts[0][1] if resolved.parts else resolved).timing
        day, following = timing.target_day, events.FOLLOW_UP in parsed.kinds
        if parsed.counts_from_start:
            anchor = ""
        elif day is not None and not (parsed.amount and parsed.amount.anchor):
            new_period, found, is_certain = _is_period_start(parsed, previous), "", False
            if (
                anchor != events.LAST_DOSE
                and parsed.has_any_kind(events.AFTER_TREATMENT)
                and "c" not in parsed.points
            ):
                found, is_certain = _infer_follow_up_anchor(parsed, previous, ended, day, latest)
            if new_period and SIDE_BY_SIDE.search(parsed.period):
                anchor, latest = "", -1
            elif found or (anchor == events.LAST_DOSE and following):
                anchor = events.LAST_DOSE
            elif previous and new_period and _is_day_count_reset(parsed, previous, day, latest):
                found = anchor = events.START_OF + parsed.period
                # A numbered period that starts again at Day 1 has no other consistent reading.
                is_certain = day <= 0 and _has_only_numbered_periods(context.columns, parsed)
                latest = -1
            if found and not is_certain:
                text = (
                    f"Is {format_timing_label(parsed) or parsed.period} counted "
                    f"from the {anchor}, or from day 0?"
                )
                ignored: dict[str, object] = {"ignored_anchors": frozenset([anchor])}
                context.add_question(
                    anchor, text, [(f"From the {anchor}", {}), ("From day 0", ignored)], anchor
                )
        parsed.anchor = anchor if day is not None or anchor != events.LAST_DOSE else ""
        ended |= _is_open_ended(parsed)
        if day is not None:
            latest, previous = max(latest, day), parsed


def _has_only_numbered_periods(columns: list[ParsedColumn], first: ParsedColumn) -> bool:
    """Whether `first`, and every later one of `columns` that prints a day, is in a numbered period."""
    later = dropwhile(lambda parsed: parsed is not first, columns)
    return all(NUMBERED_PERIOD.search(parsed.period) for parsed in later if parsed.points)


def _is_period_start(parsed: ParsedColumn, previous: ParsedColumn | None) -> bool:
    if not previous or previous.has_any_kind(events.BEFORE_START):
        return False
    return parsed.period not in ("", previous.period)


def _is_day_count_reset(parsed: ParsedColumn, previous: ParsedColumn, day: int, latest: int) -> bool:
    # "Period 2" has its own Day 1 even when "Period 1" had no later day.
    numbered = re.sub(r"\d", "", parsed.period) == re.sub(r"\d", "", previous.period)
    earlier = day < latest or (day == latest == 0 and numbered)
    return earlier and latest >= 0 and day <= max(FIRST_WEEK, EARLY_SHARE * latest)


def _is_open_ended(parsed: ParsedColumn) -> bool:
    """Whether treatment has no fixed last day, so that nothing after it has a fixed day either."""
    cycle = parsed.points.get("c")
    if cycle and (cycle.onward or not cycle.spans):
        return True
    return events.END_OF_TREATMENT in parsed.kinds and not parsed.points


def _infer_follow_up_anchor(
    parsed: ParsedColumn, previous: ParsedColumn | None, ended: bool, day: int, latest: int
) -> tuple[str, bool]:
    """What the time of a follow-up or closing visit counts from ("" for day 0), and whether that is sure."""
    following = events.FOLLOW_UP in parsed.kinds
    if parsed.matches_pattern(POST_TREATMENT_TIME):
        return events.LAST_DOSE, day < latest and ended
    if max(day, latest) <= 0 or (previous and events.FOLLOW_UP in previous.kinds):
        return "", True
    in_cycles = ended and previous is not None and "c" in previous.points
    if parsed.amount and not parsed.points and following:
        # "30-day follow-up" is counted from the end of any treatment that lasts.
        if ended or day < latest or ((latest > 0 or not previous) and parsed.amount.unit == "d"):
            return events.LAST_DOSE, in_cycles or day < latest
    elif in_cycles or (following and (day < latest or (ended and latest <= 0))):
        return events.LAST_DOSE, in_cycles and following and day < latest
    return "", True
