"""Formats a `Reading` as text for a terminal."""

import re
import textwrap

from documents.reading.model import (
    Ambiguity,
    ExtractedSchedule,
    Reading,
    ScheduleActivity,
    ScheduleVisit,
)
from documents.reading.tables.locations import format_page_list
from documents.reading.timing.formatting import format_timing

WIDTH = 110
NAME_WIDTH = 44
LISTED_NAMES = 4

# A document's text must not be able to send commands to the terminal.
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def collect_questions(reading: Reading) -> list[tuple[Ambiguity, list[str]]]:
    """Each question once, with the names of the visits or activities that it is about."""
    found: dict[str, tuple[Ambiguity, list[str]]] = {}
    for schedule in reading.schedules:
        owners: list[ScheduleVisit | ScheduleActivity] = [*schedule.visits, *schedule.activities]
        for owner in owners:
            for ambiguity in owner.doubts:
                found.setdefault(ambiguity.key, (ambiguity, []))[1].append(owner.name)
    return list(found.values())


def format_reading(reading: Reading) -> str:
    facts = reading.facts
    counts = (
        (facts.arms, "Arms"),
        (facts.inclusion, "Inclusion criteria"),
        (facts.exclusion, "Exclusion criteria"),
    )
    about = [f"Phase {facts.phase.text}"] if facts.phase else []
    about += [f"{name}: {len(found)}" for found, name in counts if found]
    blocks = [[_wrap_text(text) for text in (facts.title and facts.title.text, ". ".join(about)) if text]]
    for schedule in reading.schedules:
        title = schedule.title + (f" ({format_page_list(schedule.pages)})" if schedule.pages else "")
        blocks += [
            [_wrap_text(title), "=" * min(len(title), WIDTH)],
            _format_visits(schedule),
            _format_grid(schedule),
        ]
        blocks.append(_format_conditions(schedule))
    question_lines = [
        line for ambiguity, names in collect_questions(reading) for line in _format_question(ambiguity, names)
    ]
    unread = [_wrap_text(f"Page {p.page}: " * bool(p.page) + p.message, "  ! ") for p in reading.problems]
    blocks += [
        [heading, *lines] for heading, lines in (("Questions", question_lines), ("To check", unread)) if lines
    ]
    return _CONTROL.sub(" ", "\n\n".join("\n".join(block) for block in blocks if block))


def _wrap_text(text: str, lead: str = "") -> str:
    return textwrap.fill(text, WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))


def _fit_name(name: str) -> str:
    name = " ".join(name.split())
    return (name if len(name) < NAME_WIDTH else name[: NAME_WIDTH - 2] + "…").ljust(NAME_WIDTH)


def _format_name_list(names: list[str]) -> str:
    more = len(names) - LISTED_NAMES
    return ", ".join(names[:LISTED_NAMES]) + f" and {more} more" * (more > 0)


def _format_visits(schedule: ExtractedSchedule) -> list[str]:
    lines = []
    for number, visit in enumerate(schedule.visits, 1):
        timing_text = f"{len(visit.parts)} visits:" if visit.parts else format_timing(visit.timing)
        timing_text += " (optional)" * bool(visit.condition)
        lines.append(f"{number:>3} {_fit_name(visit.name)}{timing_text}{'  ?' * bool(visit.doubts)}")
        lines += [f"    {_fit_name('· ' + part.name)}{format_timing(part.timing)}" for part in visit.parts]
    return lines


def _format_grid(schedule: ExtractedSchedule) -> list[str]:
    numbers = range(len(schedule.visits))
    lines = [" " * (NAME_WIDTH + 4) + "".join(f"{index + 1:^3}" for index in numbers).rstrip()]
    for activity in schedule.activities:
        cells = {mark.visit: "(X)" if mark.condition else " X " for mark in activity.marks}
        lines.append(
            f"    {_fit_name(activity.name)}{''.join(cells.get(i, ' . ') for i in numbers)}".rstrip()
        )
    return lines


def _format_conditions(schedule: ExtractedSchedule) -> list[str]:
    return [
        _wrap_text(activity.name + f": {condition}" * (condition != activity.name), "(X) ")
        for activity in schedule.activities
        for condition in dict.fromkeys(mark.condition for mark in activity.marks)
        if condition
    ]


def _format_question(ambiguity: Ambiguity, names: list[str]) -> list[str]:
    lines = [_wrap_text(ambiguity.text, "  ? ")]
    if len(names := list(dict.fromkeys(names))) > 1:
        lines.append(_wrap_text(f"Affects {_format_name_list(names)}.", "    "))
    answers = enumerate(ambiguity.answers)
    return lines + [
        _wrap_text(answer.label + " (as read)" * (index == 0), "    - ") for index, answer in answers
    ]
