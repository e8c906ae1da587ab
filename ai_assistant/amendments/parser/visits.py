"""Operations that add, remove and move visits."""

import re
from typing import Any

from ai_assistant.amendments.parser import activities, reference_resolution, windows
from ai_assistant.amendments.parser.lexicon import LIMITING, NEGATED
from ai_assistant.amendments.parser.state import (
    QUOTED,
    AmendmentParseState,
    ClauseParseError,
    match_full_text,
    search_text,
)
from ai_assistant.amendments.parser.time_expressions import (
    POINT,
    ScheduleCalendar,
    expand_timepoint_list,
    parse_duration_days,
)
from ai_assistant.amendments.parser.visit_timing import (
    RELATIVE,
    ParsedVisitTiming,
    build_repeating_timing,
    compute_visit_order,
    list_schedule_visits,
    parse_visit_timing,
)
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.checks.printed_timing import parse_printed_timing
from metricis.design.formatting import format_count, format_list
from metricis.text.numbers import parse_number


def add_visits(
    state: AmendmentParseState,
    time: str = "",
    window: str = "",
    forms: str = "",
    like: str = "",
    name: str = "",
    kind: str = "",
    number: str = "",
    arms: str = "",
    every: str = "",
    until: str = "",
    between: str = "",
    count: str = "",
) -> None:
    """`kind` is the noun that names it, such as "phone call". `between` and `count` are only verified."""
    values: dict[str, Any] = {"mandatory": not search_text("optional|unscheduled", kind), "number": number}
    if number and any(visit.number == number for visit in state.design.visits):
        raise ClauseParseError(f"The design already has a Visit {number}.")
    if window:
        values["window_before"], values["window_after"] = windows.parse_window_bounds(state, window)
    if arms:
        values["arms"] = [reference_resolution.resolve_arm(state, arm).oid for arm in arms.split(", ")]
    model = reference_resolution.resolve_visit(state, like) if like else None
    schedule = _choose_schedule(state, model)
    title = " ".join(re.sub(r"optional|\bvisits?$|time ?points?$", "", kind.lower()).split())
    if match_full_text("early termination", time):
        title, time = time.lower(), ""
    if time:
        timings = [
            parse_visit_timing(state, text, schedule)
            for text in ([time] if search_text(RELATIVE, time) else expand_timepoint_list(time))
        ]
    elif every:
        raise ClauseParseError("Say when the first one is, as in “every 4 weeks from Week 28 to Week 52”.")
    elif search_text("unscheduled|early termination", title):
        timings = [ParsedVisitTiming("", {"type": "unscheduled", "mandatory": False})]
    else:
        raise ClauseParseError(
            "Say when the new visit is, as in “at Week 10” or “30 days after the last dose”."
        )
    if every:
        if len(timings) > 1:
            raise ClauseParseError("A repeating visit starts at one time.")
        timings = [build_repeating_timing(state, timings[0], every, until, schedule)]
    if (name or number) and len(timings) > 1:
        raise ClauseParseError("Several visits cannot share one name or number.")
    if count and parse_number(count) != len(timings):
        raise ClauseParseError(
            f"It speaks of {count} visits, but gives {format_count(len(timings), 'time')}."
        )
    added = []
    for timing in timings:
        visit_name = (
            parse_visit_name(state, name)
            if name
            else _format_visit_name(title, timing.label.partition(" to ")[0] if until else timing.label)
        )
        given = values | timing.values | {"label": timing.label, "schedule": schedule}
        visit = StudyEventDef(
            event_oid=state.generate_oid(StudyEventDef, visit_name), name=visit_name, **given
        )
        visit = visit.model_copy(
            update=compute_visit_order(state, visit) | {"forms": model.forms if model else []}
        )
        if between:
            _check_between(state, visit, between)
        unstated = (
            "" if "window_after" in values or not time else "No window is stated, so it is left unknown."
        )
        endless = " No end is stated, so it repeats until they leave." if every and not until else ""
        state.put(visit, f"{unstated}{endless}".strip(), timing.questions)
        for battery in state.design.all(BatteryVersion):
            if model and activities.is_activity_at_visit(state, battery, model):
                activities.add_activity_to_visit(state, battery, visit)
        added.append(visit)
    if forms:
        activities.add_activities_to_visits(state, forms, added)
    state.subject = tuple(visit.oid for visit in added)


def _choose_schedule(state: AmendmentParseState, model: StudyEventDef | None) -> str:
    schedules = list(dict.fromkeys(visit.schedule for visit in state.design.visits))
    if len(schedules) > 1 and not model:
        state.add_confirmation_question(
            f"The study has several schedules. Does the new visit belong to “{schedules[0] or 'the first'}”?"
        )
    return model.schedule if model else next(iter(schedules), "")


def _format_visit_name(title: str, label: str) -> str:
    name = (
        f"{label} {title}" if match_full_text(rf"{POINT}(?: \(.*)?", label) else f"{title or 'visit'} {label}"
    )
    return (name[:1].upper() + name[1:]).strip()


def _check_between(state: AmendmentParseState, visit: StudyEventDef, pair: str) -> None:
    days = [other.target_day for other in reference_resolution.resolve_visits(state, pair)]
    known = [day for day in (days[0], visit.target_day, days[-1]) if day is not None]
    if len(known) < 3 or known != sorted(known):
        raise ClauseParseError(f"{visit.name} would not fall between {state.restore_quotes(pair)}.")


def parse_visit_name(state: AmendmentParseState, text: str) -> str:
    """A visit's name may have words, such as "Week" and "visit", that other new names may not."""
    if not match_full_text(QUOTED, text) and (search_text(rf",| and |{LIMITING}|{NEGATED}", text)):
        raise ClauseParseError(f"Put the name “{state.restore_quotes(text)}” in quotes.")
    reference_resolution.parse_new_name(
        state, re.sub(r"(?i)\b(?:visit|week|day|month|cycle)\b|[()]", "x", text)
    )
    name = state.restore_quotes(text)
    if any(visit.name == name for visit in state.design.visits):
        raise ClauseParseError(f"A visit is already called “{name}”.")
    return name


def remove_visits(state: AmendmentParseState, visits: str) -> None:
    found = reference_resolution.resolve_visits(state, visits)
    for visit in found:
        if visit.is_day_zero:
            raise ClauseParseError(f"{visit.name} is day 0, from which the other visits are counted.")
        timed = [v.name for v in state.design.visits if v.anchor_event_oid == visit.oid and v not in found]
        if timed:
            raise ClauseParseError(
                f"{format_list(timed)} is timed from {visit.name}. Move or remove that first."
            )
    state.remove(*found)


def _reschedule_visit(state: AmendmentParseState, visit: StudyEventDef, timing: ParsedVisitTiming) -> None:
    if visit.is_day_zero:
        raise ClauseParseError(f"{visit.name} is day 0, from which the other visits are counted.")
    if visit.repeat_every_days:
        raise ClauseParseError(f"{visit.name} repeats. Edit the visit to change when.")
    moved = visit.model_copy(update=timing.values | {"type": "scheduled"})
    if moved == visit:
        raise ClauseParseError(f"{visit.name} is already at that time.")
    name, label = visit.name, timing.label
    if (day := moved.target_day) is not None:
        calendar = ScheduleCalendar(list_schedule_visits(state, visit.schedule))
        name = calendar.update_label(name, day)
        if (
            name == visit.name
            and match_full_text(POINT, name)
            and not (parse_printed_timing(name).week and _is_within_week(visit, day))
        ):
            name = label if match_full_text(POINT, label) else f"Day {calendar.to_printed_day(day)}"
        if not label:
            label = calendar.update_label(visit.label, day)
            label = f"Day {calendar.to_printed_day(day)}" if label == visit.label else label
    note = f"It is renamed from “{visit.name}” to agree with its new time." if name != visit.name else ""
    state.put(
        moved.model_copy(update=compute_visit_order(state, moved) | {"name": name, "label": label}),
        note,
        timing.questions,
    )
    state.subject = (visit.oid,)


def _is_within_week(visit: StudyEventDef, day: int) -> bool:
    return visit.target_day is not None and abs(day - visit.target_day) < 7


def move_visit(
    state: AmendmentParseState, visits: str, time: str, old_time: str = "", amount: str = ""
) -> None:
    """`old_time` and `amount` are only verified."""
    visit, *others = reference_resolution.resolve_visits(state, visits)
    if others:
        raise ClauseParseError("Several visits cannot move to one time.")
    timing = parse_visit_timing(state, time, visit.schedule)
    if timing.values["anchor_event_oid"] == visit.oid:
        raise ClauseParseError("A visit cannot be timed from itself.")
    if old_time and old_time != visits:
        before = parse_visit_timing(state, old_time, visit.schedule)
        days = [option.changes["target_day"] for question in before.questions for option in question.options]
        if visit.target_day not in (*days, before.values["target_day"]):
            raise ClauseParseError(f"{visit.name} is not at {before.label} in the design.")
    if amount and abs((timing.values["target_day"] or 0) - (visit.target_day or 0)) != parse_duration_days(
        amount
    ):
        raise ClauseParseError(f"{timing.label} is not {amount} from {visit.name}.")
    _reschedule_visit(state, visit, timing)


def shift_visits(state: AmendmentParseState, visits: str, amount: str, direction: str = "") -> None:
    found, direction = reference_resolution.resolve_visits(state, visits), direction.lower()
    if direction not in ("earlier", "sooner", "forward", "later", "back"):
        raise ClauseParseError("Say whether the visit moves earlier or later.")
    sign = 1 if direction in ("later", "back") else -1
    if direction in ("back", "forward"):
        state.add_confirmation_question(f"Does “{direction}” mean {'later' if sign > 0 else 'earlier'}?")
    days = sign * parse_duration_days(amount)
    # The one in front goes first, so that it leaves its day free.
    for visit in found[::-sign]:
        if visit.target_day is not None:
            _reschedule_visit(state, visit, ParsedVisitTiming("", {"target_day": visit.target_day + days}))
        elif visit.anchor_offset_days is not None:
            offset = visit.anchor_offset_days + days
            label = f"{format_count(abs(offset), 'day')} {'before' if offset < 0 else 'after'} {visit.anchor}"
            _reschedule_visit(state, visit, ParsedVisitTiming(label, {"anchor_offset_days": offset}))
        else:
            raise ClauseParseError(f"{visit.name} has no day to move from.")
    state.subject = tuple(visit.oid for visit in found)


def restrict_visits_to_arms(state: AmendmentParseState, visits: str, arms: str) -> None:
    oids = [reference_resolution.resolve_arm(state, name).oid for name in expand_timepoint_list(arms)]
    for visit in reference_resolution.resolve_visits(state, visits):
        state.edit(visit, arms=oids)
