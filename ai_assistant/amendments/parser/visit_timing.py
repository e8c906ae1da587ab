"""Timing, repetition and sort order of a new or moved visit."""

from typing import Any, NamedTuple

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.state import AmendmentParseState, ClauseParseError, match_full_text
from ai_assistant.amendments.parser.time_expressions import (
    AMOUNT,
    POINT,
    ScheduleCalendar,
    parse_duration_days,
)
from documents.reading.timing.events import LAST_DOSE
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.formatting import format_count
from metricis.design.proposals import ProposalQuestion

RELATIVE = rf"({AMOUNT}) (after|post|following|from|before|prior to)[ -](.+?)"
START = r"(?:the )?(?:baseline|randomi[sz]ation|first dose|day 0)"
UNDATED = {"target_day": None, "anchor": "", "anchor_event_oid": None, "anchor_offset_days": None}


class ParsedVisitTiming(NamedTuple):
    label: str
    values: dict[str, Any]
    questions: tuple[ProposalQuestion, ...] = ()


def list_schedule_visits(state: AmendmentParseState, schedule: str) -> list[StudyEventDef]:
    return [visit for visit in state.design.visits if visit.schedule == schedule]


def parse_visit_timing(state: AmendmentParseState, text: str, schedule: str) -> ParsedVisitTiming:
    calendar = ScheduleCalendar(list_schedule_visits(state, schedule))
    if both := match_full_text(rf"(?P<first>{POINT}) \((?P<second>{POINT})\)", text):
        return _reconcile_timepoints(calendar, both["first"], both["second"])
    if moment := calendar.parse_timepoint(text):
        options = [(format_count(day, "day"), {"target_day": day}) for day in (moment.day, moment.other or 0)]
        asked = (state.build_question(moment.ambiguity, options),) if moment.ambiguity else ()
        return ParsedVisitTiming(moment.label, UNDATED | {"target_day": moment.day}, asked)
    if not (relative := match_full_text(RELATIVE, text)):
        raise ClauseParseError(
            f"“{state.restore_quotes(text)}” is not understood as a time, such as Week 10 or Day 71."
        )
    offset = parse_duration_days(relative[1]) * (-1 if relative[2].lower() in ("before", "prior to") else 1)
    if match_full_text(START, relative[3]):
        return ParsedVisitTiming(state.restore_quotes(text), UNDATED | {"target_day": offset})
    if match_full_text(r"(?:the )?(?:last|final) dose(?: of study (?:drug|treatment))?", relative[3]):
        return ParsedVisitTiming(
            state.restore_quotes(text), UNDATED | {"anchor": LAST_DOSE, "anchor_offset_days": offset}
        )
    base = reference_resolution.resolve_visit(state, relative[3])
    anchored = {"anchor": base.name, "anchor_event_oid": base.oid, "anchor_offset_days": offset}
    label = state.restore_quotes(text)
    if base.target_day is None or not match_full_text(POINT, relative[3]):
        return ParsedVisitTiming(label, UNDATED | anchored)
    # "Week 8" names both a visit and a planned day.
    answers: list[tuple[str, dict[str, Any]]] = [
        ("The actual date", {}),
        ("The planned day", UNDATED | {"target_day": base.target_day + offset}),
    ]
    question = state.build_question(
        f"Is “{label}” counted from the visit's actual date or its planned day?", answers
    )
    return ParsedVisitTiming(label, UNDATED | anchored, (question,))


def _reconcile_timepoints(calendar: ScheduleCalendar, *points: str) -> ParsedVisitTiming:
    """ "Week 10 (Day 71)": a day that is sure wins, if the two lie within a week."""
    moments = [moment for point in points if (moment := calendar.parse_timepoint(point))]
    if len(moments) < 2:
        raise ClauseParseError(f"“{points[0]} ({points[1]})” is not understood as a time.")
    if abs(moments[0].day - moments[1].day) >= 7:
        raise ClauseParseError(
            f"{moments[0].label} and {moments[1].label} are not the same time in this design."
        )
    best = min(moments, key=lambda moment: (bool(moment.ambiguity), not moment.label.startswith("Day")))
    return ParsedVisitTiming(f"{moments[0].label} ({moments[1].label})", UNDATED | {"target_day": best.day})


def compute_visit_order(state: AmendmentParseState, visit: StudyEventDef) -> dict[str, Any]:
    """The order that puts a visit where its time does. Refuses a day that is taken."""
    others = [other for other in list_schedule_visits(state, visit.schedule) if other.oid != visit.oid]
    day, base = visit.target_day, state.design.get(StudyEventDef, visit.anchor_event_oid)
    if base and base.target_day is not None:
        day = base.target_day + (visit.anchor_offset_days or 0)
    if day is None:
        return {"order": max((other.order for other in others), default=0)}
    dated = [other for other in others if other.target_day is not None]
    for other in dated:
        if other.target_day == day and (not (visit.arms and other.arms) or set(visit.arms) & set(other.arms)):
            raise ClauseParseError(
                f"{other.name} is already on that day. Change that visit, or choose another day."
            )
    earlier = [other for other in dated if (other.target_day or 0) < day]
    return {"order": earlier[-1].order if earlier else 0}


def build_repeating_timing(
    state: AmendmentParseState, first: ParsedVisitTiming, every: str, until: str | None, schedule: str
) -> ParsedVisitTiming:
    """`every` is a length of time, and `until` the time of the last occurrence."""
    days = parse_duration_days(every if match_full_text(AMOUNT, every) else f"1 {every}")
    if not days:
        raise ClauseParseError("A visit cannot repeat every 0 days.")
    label, values = f"every {every.lower()} from {first.label}", first.values | {"repeat_every_days": days}
    if not until:
        return ParsedVisitTiming(label, values, first.questions)
    last, start = parse_visit_timing(state, until, schedule), first.values["target_day"]
    end = last.values["target_day"]
    if start is None or end is None or first.questions or last.questions:
        raise ClauseParseError(
            "Give the first and the last time of a repeating visit as the design counts time."
        )
    if end < start + days:
        raise ClauseParseError(f"A visit {label} would not repeat by {last.label}.")
    return ParsedVisitTiming(f"{label} to {last.label}", values | {"repeat_until_day": end})
