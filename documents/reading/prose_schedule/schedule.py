"""Builds a schedule from the visits that running text describes, or from visits that a person typed."""

import re
from dataclasses import dataclass, field

from documents.reading.model import (
    Ambiguity,
    AmbiguityOption,
    DocumentPage,
    DocumentSection,
    ExtractedSchedule,
    ExtractedTiming,
    ScheduleActivity,
    ScheduleMark,
    ScheduleVisit,
    SourceLocation,
    UnreadableDocumentError,
)
from documents.reading.prose_schedule.activities import SEPARATOR, find_activity_names, split_activity_names
from documents.reading.prose_schedule.passages import BULLET, ProsePassage, split_passages
from documents.reading.prose_schedule.visit_times import (
    ProseVisitTime,
    find_visit_times,
    infer_conventions,
    parse_visit_times,
)
from documents.reading.timing import parse_timing
from documents.reading.timing.events import EARLY_TERMINATION, UNSCHEDULED, find_visit_kinds
from metricis.text.normalization import fold_case

TITLE = "Visits described in the text"
# A sentence gives visit times only if it also says that something is done to, or by, participants.
CONTACT = re.compile(
    r"(?i)\b(?:assess|measur|visit|collect|record|perform|evaluat|complet|follow(?:ed)?[- ]?up|meet|return"
    r"|attend|obtain|conduct|examin|test|sampl|survey|questionnaire|interview|contact|call|scan|seen|drawn)"
)
HAS_TIME = re.compile(r"(?i)day|week|wk|month|year|baseline|screening|treatment|intervention|\b[dwm]\d")
# "Visit 2 (Week 4):" or "Month 3", as the heading of a list of assessments.
HEADING = re.compile(
    r"(?i)(?:(?:study )?(?:visit|day|week|month)s? -?\d|\d+[- "
    r"](?:day|week|month)|baseline|screening|follow-up)"
    r"[^.:]{0,60}(?::|$)"
)
MAX_VISITS = 200
MAX_QUOTE_LENGTH = 300
TYPED_LINE = re.compile(r"(?P<visit>[^:\t]+)(?:[:\t]+(?P<activities>.*))?")
NAMED_TIMING = re.compile(r"(?P<name>[^,(]+?) ?(?:, |\()(?P<timing>.+)")


@dataclass
class _ScheduleBuilder:
    """Merges the visits that fall at the same time, and the activities that have the same name."""

    visits: dict[object, ScheduleVisit] = field(default_factory=dict)
    activities: dict[str, tuple[ScheduleActivity, list[ScheduleVisit]]] = field(default_factory=dict)

    def add_visit(self, time: ProseVisitTime, location: SourceLocation, key: object) -> ScheduleVisit:
        new = ScheduleVisit([time.name], time.name, timing=time.timing, explanation=time.explanation)
        visit = self.visits.setdefault(key, new)
        if visit is new:
            visit.place = location
        elif location not in (visit.place, *visit.evidence):
            visit.evidence.append(location)
        if visit.timing.window_after is None:
            visit.timing.window_before, visit.timing.window_after = (
                time.timing.window_before,
                time.timing.window_after,
            )
        return visit

    def add_activities(self, names: list[str], visits: list[ScheduleVisit], location: SourceLocation) -> None:
        for name in names if visits else []:
            self.activities.setdefault(fold_case(name), (ScheduleActivity(name, place=location), []))[
                1
            ].extend(visits)

    def build_schedule(self, visits: list[ScheduleVisit]) -> ExtractedSchedule:
        if day_zero := next((visit for visit in visits if visit.timing.target_day == 0), None):
            day_zero.is_day_zero = True
        for activity, marked in self.activities.values():
            identities = set(map(id, marked))
            activity.marks = [
                ScheduleMark(index) for index, visit in enumerate(visits) if id(visit) in identities
            ]
        pages = sorted({visit.place.page for visit in visits if visit.place.page})
        return ExtractedSchedule(TITLE, pages, visits, [activity for activity, _ in self.activities.values()])


def find_prose_schedule(
    pages: list[DocumentPage], sections: list[DocumentSection]
) -> ExtractedSchedule | None:
    """Returns None unless the text describes at least two visits. Every visit and activity has a question."""
    passages = list(split_passages(pages, sections))
    conventions, builder = infer_conventions([passage.text for passage in passages]), _ScheduleBuilder()
    list_owners: list[ScheduleVisit] = []
    for passage in passages:
        is_heading = bool(HEADING.match(passage.text))
        is_relevant = HAS_TIME.search(passage.text) and (is_heading or CONTACT.search(passage.text))
        times = find_visit_times(passage.text, conventions) if is_relevant else []
        if times and len(builder.visits) < MAX_VISITS:
            visits = [builder.add_visit(time, passage.location, _build_key(time)) for time in times]
            builder.add_activities(_find_names(passage), visits, passage.location)
            list_owners = visits if is_heading or passage.text.endswith(":") else []
        elif passage.is_list_item:
            builder.add_activities(split_activity_names(passage.text), list_owners, passage.location)
        else:
            list_owners = []
    if len(builder.visits) < 2:
        return None
    schedule = builder.build_schedule(sorted(builder.visits.values(), key=_get_order))
    schedule.is_from_prose = True
    for visit in schedule.visits:
        text = (
            f"“{visit.name}” was read from “{visit.place.quote[:MAX_QUOTE_LENGTH]}”. "
            "Is it a visit, at that time?"
        )
        visit.doubts = [Ambiguity(f"prose:{visit.name}", text, [AmbiguityOption("Yes")])]
    for activity in schedule.activities:
        text = "These forms are named from sentences, not from a schedule table. Are they all assessments?"
        activity.doubts = [Ambiguity("prose:activities", text, [AmbiguityOption("Yes")])]
    return schedule


def parse_typed_schedule(text: str) -> ExtractedSchedule:
    """Parses lines such as "Week 4 ±3 days: ECG, vital signs" or "Follow-up (30 days after last dose)".

    Raises `UnreadableDocumentError`, naming the line, if a number in a visit is not understood.
    """
    lines = [
        BULLET.sub("", line, count=1) if BULLET.match(line) else line
        for line in map(str.strip, text.splitlines())
    ]
    conventions, builder = infer_conventions(lines), _ScheduleBuilder()
    for number, line in enumerate(lines, 1):
        if not line:
            continue
        match, location = (
            TYPED_LINE.fullmatch(line),
            SourceLocation(quote=line, locator=f"Typed line {number}"),
        )
        visit = match["visit"].strip() if match else ""
        times = _parse_typed_visit(visit, conventions.has_day_zero) or parse_visit_times(visit, conventions)
        if not times and visit and not re.search(r"\d", re.sub(r"(?i)\bvisit ?\d+", "", visit)):
            is_unscheduled = {UNSCHEDULED, EARLY_TERMINATION} & set(find_visit_kinds(visit))
            times = [ProseVisitTime(visit, ExtractedTiming("unscheduled" if is_unscheduled else "scheduled"))]
        if not (match and times):
            raise UnreadableDocumentError(
                f"Line {number}, “{line[:100]}”, gives no time that can be read. "
                "Write a visit like “Week 4 ±3 days: ECG, vital signs”."
            )
        visits = [builder.add_visit(time, location, fold_case(time.name)) for time in times]
        names = SEPARATOR.split(re.sub(r"\t+", ", ", match["activities"] or ""))
        builder.add_activities([name.strip() for name in names if name.strip()], visits, location)
    if not 0 < len(builder.visits) <= MAX_VISITS:
        raise UnreadableDocumentError(f"Type between 1 and {MAX_VISITS} visits, one on each line.")
    return builder.build_schedule(list(builder.visits.values()))


def _parse_typed_visit(text: str, has_day_zero: bool) -> list[ProseVisitTime]:
    """Parses one visit, with or without a name before its time."""
    named = NAMED_TIMING.fullmatch(text)
    if named and not parse_timing(named["name"]):
        phrase = named["timing"].removesuffix(")") if "(" not in named["timing"] else named["timing"]
        if not named["name"][-1].isdigit() or re.match(r"(?i)v(?:isit)? ?\d+$", named["name"]):
            timing = parse_timing(phrase, has_day_zero=has_day_zero)
            return [ProseVisitTime(named["name"], timing)] if timing else []
    timing = parse_timing(text, has_day_zero=has_day_zero)
    return [ProseVisitTime(re.split(r" ?\(?(?:±|\+/-)", text)[0], timing)] if timing else []


def _find_names(passage: ProsePassage) -> list[str]:
    """Returns the assessments that the sentence names, or that follow the colon after a visit's time."""
    heading = HEADING.match(passage.text)
    listed = split_activity_names(passage.text[heading.end() :]) if heading else []
    return find_activity_names(passage.text) or listed


def _build_key(time: ProseVisitTime) -> object:
    timing = time.timing
    return (
        fold_case(time.name) if timing.target_day is None else (timing.target_day, timing.repeat_every_days)
    )


def _get_order(visit: ScheduleVisit) -> tuple[int, int]:
    """Sorts screening first, then the visits with a day, then the others as they were mentioned."""
    if visit.timing.target_day is None:
        return (0 if visit.name == "Screening" else 2), 0
    return 1, visit.timing.target_day
