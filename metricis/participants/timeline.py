"""One participant's visits as done and as planned. Plain Python."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

from metricis.design.artifacts.schedule import StudyEventDef
from metricis.participants.dates import DateWindow, compute_study_day, parse_date_range
from metricis.participants.impact import ParticipantState
from metricis.participants.impact.schedule import VisitSchedule

VisitStatus = Literal["done", "due", "upcoming", "overdue", "missed", "not_done", "not_applicable"]
PENDING_STATUSES = ("overdue", "due", "upcoming")
TREATMENT_PERIOD = re.compile(
    r"^(?!.*(?:follow|post|end of|after|pre)).*(?:treatment|cycle|dosing|maintenance)", re.I
)


class AttendedVisit(NamedTuple):
    """A visit that took place. `start` may be partial."""

    id: int
    event_oid: str
    name: str
    start: str
    day: date | None
    version: int


@dataclass(frozen=True)
class TimelineVisit:
    """`in_window` is None when there is no date, or no stated window, to judge by."""

    event_oid: str
    name: str
    status: VisitStatus
    version: int
    window: DateWindow | None = None
    attended: AttendedVisit | None = None
    in_window: bool | None = None
    study_day: int | None = None
    note: str = ""

    @property
    def day(self) -> date | None:
        return self.attended.day if self.attended else self.window.target if self.window else None


def build_timeline(
    schedules: Mapping[int, VisitSchedule],
    person: ParticipantState,
    attended: Sequence[AttendedVisit],
    today: date,
    excused: Set[str] = frozenset(),
    hidden: Set[str] = frozenset(),
) -> list[TimelineVisit]:
    """In time order. A visit that took place is judged by the version that it was done under."""
    schedule = schedules[person.version]
    rows = [_build_attended_row(schedules, person, visit) for visit in attended]
    planned = list(iter_planned_rows(schedule, person, today, excused, hidden))
    listed = {(row.event_oid, row.window.target) for row in (*rows, *planned) if row.window}
    skipped = _iter_past_occurrences(schedules, person, today, hidden)
    rows += [*planned, *(row for row in skipped if (row.event_oid, row.day) not in listed)]
    order = {oid: index for index, oid in enumerate(schedule.visits)}
    rows.sort(key=lambda row: order.get(row.event_oid, len(order)))
    # An undated visit sorts directly after its predecessor in the design.
    keyed, last = [], date.min
    for row in rows:
        bounds = parse_date_range(row.attended.start) if row.attended else None
        last = row.day or (bounds[0] if bounds else last)
        keyed.append((last, row))
    return [row for _, row in sorted(keyed, key=lambda pair: pair[0])]


def _build_attended_row(
    schedules: Mapping[int, VisitSchedule], person: ParticipantState, visit: AttendedVisit
) -> TimelineVisit:
    current_schedule, visit_schedule, anchor = (
        schedules[person.version],
        schedules.get(visit.version),
        person.anchor,
    )
    window = None
    if visit_schedule and visit.event_oid in visit_schedule.visits:
        day_zero_visit = current_schedule.visits.get(visit_schedule.day_zero or "")
        if (
            anchor and day_zero_visit and day_zero_visit.target_day
        ):  # an amendment has since moved day 0 to another visit
            anchor = person.done.get(day_zero_visit.oid) or anchor + timedelta(day_zero_visit.target_day)
        others = {oid: day for oid, day in person.done.items() if oid != visit.event_oid}
        window = _find_attended_window(visit_schedule, visit, anchor, others)
    # The visit keeps the name that it has in the version it was done under.
    naming_schedules = (s for s in (visit_schedule, current_schedule) if s and visit.event_oid in s.visits)
    name = next((s.get_visit_name(visit.event_oid) for s in naming_schedules), visit.name)
    in_window = window.contains(visit.day) if window and visit.day else None
    day = compute_study_day(person.anchor, visit.day) if person.anchor and visit.day else None
    note = "" if visit.event_oid else "Not a visit of the design"
    return TimelineVisit(visit.event_oid, name, "done", visit.version, window, visit, in_window, day, note)


def _find_attended_window(
    schedule: VisitSchedule, visit: AttendedVisit, anchor: date | None, done: Mapping[str, date | None]
) -> DateWindow | None:
    """For a repeating visit, the window of the nearest occurrence."""
    first = schedule.compute_first_window(visit.event_oid, anchor, done)
    every, bounds = schedule.visits[visit.event_oid].repeat_every_days, parse_date_range(visit.start)
    if not (first and bounds and every and every > 0):
        return first
    day = visit.day or bounds[0] + (bounds[1] - bounds[0]) / 2
    nearest = first.target + timedelta(every * max(0, round((day - first.target).days / every)))
    return schedule.compute_window(visit.event_oid, anchor, done, nearest)


def _iter_past_occurrences(
    schedules: Mapping[int, VisitSchedule], person: ParticipantState, today: date, hidden: Set[str]
) -> Iterator[TimelineVisit]:
    """Each occurrence of a repeating visit whose day has come, under `person`'s version at the time."""
    since, last_day = date.min, min(today, person.end_date or today)
    if person.ended and not person.end_date:
        return
    for number, until in (*person.moves, (person.version, date.max)):
        schedule = schedules.get(number) or schedules[person.version]
        for oid, visit in schedule.visits.items():
            every = visit.repeat_every_days
            if (
                not every
                or visit.type != "scheduled"
                or oid in hidden
                or not schedule.is_applicable(oid, person.arm)
            ):
                continue
            for window in schedule.iter_occurrences(oid, person.anchor, person.done, last_day):
                if since <= window.last_day < until:
                    status, note = _determine_status(schedule, visit, window, person, today)
                    is_overtaken = window.target + timedelta(every) <= last_day
                    if visit.mandatory and status in ("overdue", "not_done") and is_overtaken:
                        status, note = "missed", ""
                    day = compute_study_day(person.anchor, window.target) if person.anchor else None
                    yield TimelineVisit(oid, visit.name, status, number, window, study_day=day, note=note)
        since = until


def iter_planned_rows(
    schedule: VisitSchedule, person: ParticipantState, today: date, excused: Set[str], hidden: Set[str]
) -> Iterator[TimelineVisit]:
    """The scheduled visits that have not taken place. A repeating one appears as its next occurrence."""
    visible_visits = (visit for oid, visit in schedule.visits.items() if oid not in hidden)
    return filter(
        None, (_build_planned_row(schedule, visit, person, today, excused) for visit in visible_visits)
    )


def find_next_visit(
    schedule: VisitSchedule, person: ParticipantState, today: date, excused: Set[str], hidden: Set[str]
) -> TimelineVisit | None:
    """The earliest planned visit that can still take place. Visits with a later `target_day` are skipped."""
    best, offset = None, math.inf
    for oid, visit in schedule.visits.items():
        if oid in hidden or (visit.target_day is not None and visit.target_day > offset):
            continue
        row = _build_planned_row(schedule, visit, person, today, excused)
        if (
            row
            and row.status in PENDING_STATUSES
            and (best is None or (row.day or date.max) < (best.day or date.max))
        ):
            best, offset = row, (row.day - person.anchor).days if row.day and person.anchor else math.inf
    return best


def _build_planned_row(
    schedule: VisitSchedule, visit: StudyEventDef, person: ParticipantState, today: date, excused: Set[str]
) -> TimelineVisit | None:
    oid = visit.event_oid
    if visit.type != "scheduled" or schedule.is_done(oid, person.done):
        return None
    if (applies := schedule.is_applicable(oid, person.arm)) is False:
        return None
    window = schedule.compute_window(oid, person.anchor, person.done, today)
    last, every = person.done.get(oid), visit.repeat_every_days
    if window and last and every and round((window.target - last).days / every) <= 0:
        return None  # the final occurrence is done
    status: VisitStatus
    if applies is None and person.get_stage(today) != "left":
        status, note = "upcoming", "Only for some arms, and theirs is not known"
    elif oid in excused and not schedule.is_ahead(oid, window, person.done, today):
        status, note = "not_applicable", "An amendment put it in their past"
    else:
        status, note = _determine_status(schedule, visit, window, person, today)
    day = compute_study_day(person.anchor, window.target) if person.anchor and window else None
    return TimelineVisit(oid, visit.name, status, person.version, window, study_day=day, note=note)


def _determine_status(
    schedule: VisitSchedule,
    visit: StudyEventDef,
    window: DateWindow | None,
    person: ParticipantState,
    today: date,
) -> tuple[VisitStatus, str]:
    """Only a mandatory visit whose stated window has closed is "missed"."""
    left = person.get_stage(today) == "left"
    if left and not (window and person.end_date and window.last_day < person.end_date):
        return "not_applicable", "They had left the study"
    stopped = person.off_treatment_on
    if stopped and window and window.target > stopped and TREATMENT_PERIOD.search(visit.period or visit.name):
        return "not_applicable", "They had stopped treatment"
    if schedule.is_ahead(visit.oid, window, person.done, today):
        return "due" if window and (window.opens or window.target) <= today else "upcoming", ""
    if not visit.mandatory:
        return "not_done", "Optional"
    if window and window.closes:
        return "missed", ""
    moved_on = left or any(later in person.done for later in schedule.list_later_visits(visit.oid))
    return "not_done" if moved_on else "overdue", "No window is stated" if window else ""
