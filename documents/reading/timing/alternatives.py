"""Columns that are not simply one mandatory visit: "Week 52 or early termination", "Week 8 (optional)"."""

import re
from dataclasses import replace

from documents.reading.model import ExtractedTiming, ScheduleVisit
from documents.reading.timing import events
from documents.reading.timing.names import expand_abbreviation, format_time
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import ProseIndex

SEPARATOR = re.compile(r"(?<!\bE)/|\bor\b")
VISIT_SUFFIX = re.compile(r"(?i)\s*\([^()]*\)|\s+visit$")
ONLY_TIMEPOINTS = re.compile(
    r"(?i)(?=.*\d)(?:[\d\s,/&+()-]|end of|and|only|x\b|cycles?|days?|weeks?|months?|[cdwm](?= ?\d)){3,60}"
)
RESTRICTION = re.compile(
    r"(?i)\boptional\b|\b(?:if|as|when|where) (?:clinically )?(?:needed|required|indicated"
    r"|applicable|necessary)"
    r"|\b(?:arm|cohort|group|part|sub-?study|women|females?|males?|patients|subjects|participants|responders)"
    r"\b[^()]{0,30}\bonly\b|\bonly (?:for|in|if)\b"
)


def find_restriction(parsed: ParsedColumn) -> str:
    """The header cell that limits for whom the visit takes place, or "" if it is for everyone."""
    for cell, _, phrases in parsed.cells:
        # "Cycle 4 and beyond (if applicable)" is for everyone who reaches it.
        is_open_ended = any(point.onward for point in phrases.points)
        if RESTRICTION.search(cell.text) and not is_open_ended and (cell.span == 1 or not phrases.timed):
            return cell.text
    return ""


def is_mark_for_visit(mark_text: str, part: ScheduleVisit) -> bool:
    """Whether a mark in a column of several visits is for `part`. "C2/D1" is not for Cycle 3.

    Only a mark that consists of time points is restricted: any other wording is left to its condition.
    """
    if not ONLY_TIMEPOINTS.fullmatch(mark_text):
        return True
    named = parse_timing_phrases(mark_text).points
    for own in parse_timing_phrases(part.label).points:
        points = [point for point in named if point.unit == own.unit and point.spans]
        if (
            points
            and own.single is not None
            and not any(point.contains_number(own.single) for point in points)
        ):
            return False
    return True


def split_early_termination(visit: ScheduleVisit, parsed: ParsedColumn, prose: ProseIndex) -> None:
    """Gives a column that serves both a dated visit and an early termination one part for each."""
    if visit.parts or (visit.timing.target_day or 0) <= 0:
        return
    segments = [
        VISIT_SUFFIX.sub("", segment.strip())
        for cell, _, _ in parsed.cells
        if cell.span == 1 and SEPARATOR.search(cell.text)
        for segment in SEPARATOR.split(cell.text)
    ]
    for segment in segments:
        meaning = expand_abbreviation(segment, prose)
        kinds = events.find_visit_kinds(meaning) or events.find_visit_kinds(segment)
        if kinds and kinds[0] in (events.EARLY_TERMINATION, events.PROGRESSION):
            dated = replace(visit, name=format_time(parsed) or visit.name, timing=replace(visit.timing))
            dated.doubts, dated.notes = list(visit.doubts), []
            early = ScheduleVisit(
                visit.header,
                kinds[0] if meaning or kinds[0] == events.EARLY_TERMINATION else segment,
                label=segment,
                timing=ExtractedTiming("unscheduled"),
                explanation=f"The column also serves “{segment}”, which happens only when it is needed.",
                place=visit.place,
            )
            visit.name, visit.parts = f"{dated.name} / {segment}", [dated, early]
            return
