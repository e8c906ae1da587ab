"""Visits from a schedule's header, with the questions that a person should settle."""

import re
from dataclasses import asdict, replace
from itertools import pairwise

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.model import (
    Ambiguity,
    AmbiguityOption,
    DocumentPage,
    DocumentSection,
    ExtractedTiming,
    ScheduleVisit,
    SourceLocation,
)
from documents.reading.timing import events, hours
from documents.reading.timing.accounting import MAX_QUOTE_LENGTH
from documents.reading.timing.alternatives import find_restriction, split_early_termination
from documents.reading.timing.checks import UNTIMED, check_timings
from documents.reading.timing.columns import read_columns
from documents.reading.timing.context import ConventionQuestion, TimingContext
from documents.reading.timing.conventions import infer_conventions
from documents.reading.timing.counting import TimingConventions
from documents.reading.timing.cycles import list_alternative_lengths
from documents.reading.timing.days import ResolvedTiming, resolve_timing
from documents.reading.timing.labels import format_timing_label
from documents.reading.timing.names import (
    build_visit_name,
    build_visit_names,
    expand_abbreviation,
    make_names_unique,
)
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import ProseIndex
from documents.reading.timing.restarts import find_restarts
from documents.reading.timing.siblings import apply_sibling_conventions
from documents.reading.timing.terms import HeaderWindow
from documents.reading.timing.windows import find_stated_windows, find_unparsed_window

# Questions about the protocol, not one table, are asked once for all its schedules.
PROTOCOL_WIDE = frozenset({"month"})
LASTING = re.compile(
    r"(?i)(?:followed|monitored|collected|reported|continue)\b.{0,20}\b(?:for|until|through)\b"
)


def parse_timing(
    text: str, *, has_day_zero: bool = False, cycle_days: int | None = None
) -> ExtractedTiming | None:
    """The timing that one phrase gives: "Week 10", "Day 15 ±3", "30 days after last dose", "every 12 weeks".

    None if it gives no time, lists several visits, or holds a number that is not understood.
    """
    (parsed,) = read_columns(ScheduleHeader("", [], [HeaderColumn([HeaderCell(text)])]))
    if "" in parsed.points or parsed.unread or not parsed.timed:
        return None
    conventions = TimingConventions(
        has_day_zero=has_day_zero or parsed.get_single_value("d") == 0,
        cycle_days=parsed.cycle_days or cycle_days,
    )
    timing = resolve_timing(parsed, conventions).timing
    return timing if timing.target_day is not None or timing.anchor else None


def read_visits(
    header: ScheduleHeader,
    pages: list[DocumentPage],
    sections: list[DocumentSection],
    siblings: list[TimingContext] | None = None,
) -> list[ScheduleVisit]:
    """One visit for each column of the header.

    `siblings` holds the conventions of the protocol's earlier tables. This table's are appended to it.
    """
    columns, prose = read_columns(header), ProseIndex(header, pages, sections)
    for parsed in columns:
        _read_notes(parsed, prose)
    context = infer_conventions(columns, prose)
    if siblings:
        apply_sibling_conventions(context, siblings[-1])
    if siblings is not None:
        siblings.append(context)
    find_restarts(context)
    if hours.compute_hour_overflow(columns):
        context.questions[hours.QUESTION.key] = hours.QUESTION
    conventions = context.rules
    windows = find_stated_windows(
        columns, [resolve_timing(parsed, conventions).timing for parsed in columns], prose
    )
    for index, ((window, location), *_) in windows.items():
        columns[index].window = window
        columns[index].window_source = f"page {location.page}" if location.page else "the text"
        columns[index].evidence.append(prose.add_section(location))
    resolved = [resolve_timing(parsed, conventions) for parsed in columns]
    names = build_visit_names(columns)
    visits = [_build_visit(*entry) for entry in zip(columns, resolved, names, strict=True)]
    _deduplicate_visit_names(visits)
    _mark_day_zero(visits, columns)

    prefix = f"timing:{min(header.pages, default=0)}:{header.title[:40]}:{len(columns)}"
    for question in context.questions.values():
        _attach_convention_question(question, prefix, visits, columns, conventions)
    for index, stated in windows.items():
        _attach_window_question(stated, prefix, visits[index], columns[index], conventions)
    for finding in check_timings(columns, resolved, names, context):
        answers = _build_answer_options([(finding.as_read, resolved[finding.column].timing), *finding.others])
        # Schedules for several arms often share a visit, and so the question about it.
        key = f"timing:{finding.text}" if finding.text.startswith(UNTIMED) else f"{prefix}:{finding.key}"
        visits[finding.column].doubts.append(Ambiguity(key, finding.text, answers))
    _attach_unparsed_window_question(visits, context)
    _link_anchors(visits)
    for visit, parsed in zip(visits, columns, strict=True):
        visit.condition = find_restriction(parsed) or context.condition
        visit.assumptions = _list_assumptions(visit, parsed, context)
        split_early_termination(visit, parsed, prose)
    _deduplicate_visit_names(visits)
    return visits


def _list_assumptions(visit: ScheduleVisit, parsed: ParsedColumn, context: TimingContext) -> list[str]:
    timing = visit.timing
    assumptions = {
        "The table does not print when the first of these visits is.": (
            timing.repeat_every_days
            and timing.anchor == events.DAY_ZERO
            and timing.anchor_offset_days is None
        ),
        "The event that it counts from was inferred from the table's title.": context.condition,
        f"The header gives several cycle lengths, and {parsed.cycle_days} days was used.": (
            set(list_alternative_lengths(parsed)) - {parsed.cycle_days}
        ),
        "That it counts from the start of screening was inferred from the order of the columns.": (
            parsed.anchor == events.START_OF_SCREENING
        ),
    }
    return [text for text, applies in assumptions.items() if applies]


def _attach_unparsed_window_question(visits: list[ScheduleVisit], context: TimingContext) -> None:
    """Asks about a sentence on visit windows that was not understood, if none of `visits` has a window."""
    later = [index for index, visit in enumerate(visits) if (visit.timing.target_day or 0) > 0]
    if not later or any(visits[index].timing.window_after is not None for index in later):
        return
    if not (unparsed := find_unparsed_window(context.prose)):
        return
    windows, location = unparsed
    text = f"“{location.quote[:MAX_QUOTE_LENGTH]}” was not understood. What is the visit window?"
    labels = ["Leave it unknown", *map(_format_window, windows)]
    for index in later:
        outcomes = [
            resolve_timing(replace(context.columns[index], window=one), context.rules)
            for one in (None, *windows)
        ]
        _add_ambiguity(visits[index], f"timing:{text}", text, labels, outcomes)
        visits[index].evidence.append(context.prose.add_section(location))


def _format_window(window: HeaderWindow) -> str:
    return (
        f"±{window.after} days" if window.before == window.after else f"-{window.before}/+{window.after} days"
    )


def _read_notes(parsed: ParsedColumn, prose: ProseIndex) -> None:
    """Spell out a column's abbreviation, and take its time from its own footnote if it prints none."""
    meaning = expand_abbreviation(parsed.title, prose)
    if meaning and (events.find_visit_kinds(meaning) or not events.find_visit_kinds(parsed.title)):
        guessed = events.find_visit_kinds(parsed.title)
        parsed.kinds = [
            *events.find_visit_kinds(meaning),
            *(kind for kind in parsed.kinds if kind not in guessed),
        ]
        parsed.title = meaning
    if parsed.timed or not parsed.has_any_kind(
        events.BEFORE_START | {events.FOLLOW_UP, events.END_OF_TREATMENT}
    ):
        return
    locations = [
        location for note in parsed.own_notes for location in prose.search_note(note, "day", "week", "month")
    ]
    # One note may time several visits, a sentence each.
    number = parsed.number and re.compile(rf"(?i)visit {re.escape(parsed.number)}\b")
    for location in [
        location for location in locations if number and number.search(location.quote)
    ] or locations:
        phrases = parse_timing_phrases(location.quote)
        for amount in phrases.amounts[:1] if not events.PROCEDURE.search(location.quote) else []:
            if LASTING.search(location.quote):
                continue
            anchor, early = events.normalize_anchor(amount.anchor), parsed.has_any_kind(events.BEFORE_START)
            if anchor == events.DAY_ZERO if early else anchor in events.TREATMENT_ENDS:
                parsed.amount, parsed.every = amount, phrases.every
                parsed.window = parsed.window or next(iter(phrases.windows), None)
                parsed.evidence.append(location)
                return


def _build_visit(parsed: ParsedColumn, resolved: ResolvedTiming, title: str) -> ScheduleVisit:
    return ScheduleVisit(
        header=[cell.text for cell in parsed.column.cells if cell.text],
        name=title,
        number=parsed.number,
        label=format_timing_label(parsed),
        period=parsed.period,
        timing=replace(resolved.timing),
        parts=[
            _build_visit(part, part_timing, build_visit_name(replace(part, title="")))
            for part, part_timing in resolved.parts
        ],
        explanation=resolved.explanation,
        evidence=list(parsed.evidence),
        notes=parsed.notes,
        place=parsed.column.place,
    )


def _deduplicate_visit_names(visits: list[ScheduleVisit]) -> None:
    all_visits = visits + [part for visit in visits for part in visit.parts]
    for visit, title in zip(all_visits, make_names_unique([visit.name for visit in all_visits]), strict=True):
        visit.name = title


def _link_anchors(visits: list[ScheduleVisit]) -> None:
    """An anchor that is a visit of the table ("Visit 2", a period's Day 1) takes that visit's name."""
    known: dict[str, ScheduleVisit | None] = {}
    for visit in visits:
        digits = "".join(filter(str.isdigit, visit.number))
        numbered = [f"visit {digits}", f"v{digits}"] if digits else []
        for text in {text.lower() for text in (visit.name, *visit.header, *numbered)}:
            known[text] = None if text in known or visit.parts else visit
    all_visits = [one for visit in visits for one in (visit, *visit.parts)]
    for visit in all_visits:
        timing = visit.timing
        starts = timing.anchor.startswith(events.START_OF) and timing.anchor_offset_days == 0
        if starts and not visit.parts and not timing.repeat_every_days:
            known.setdefault(timing.anchor.lower(), visit)
    known.pop(events.DAY_ZERO, None)
    for before, visit in pairwise(all_visits):
        if visit.timing.anchor == events.PREVIOUS_VISIT and not before.parts:
            visit.timing.anchor = before.name
    for visit in all_visits:
        printed_anchor = visit.timing.anchor
        if (anchor := known.get(printed_anchor.lower())) and anchor is not visit:
            visit.timing.anchor = anchor.name
            for answer in (answer for ambiguity in visit.doubts for answer in ambiguity.answers):
                if answer.changes.get("anchor") == printed_anchor:
                    answer.changes["anchor"] = anchor.name


def _mark_day_zero(visits: list[ScheduleVisit], columns: list[ParsedColumn]) -> None:
    candidates = [
        (one, parsed)
        for visit, parsed in zip(visits, columns, strict=True)
        for one in visit.parts or [visit]
        if one.timing.target_day == 0
    ]
    if candidates:
        chosen, _ = min(
            candidates, key=lambda entry: entry[1].has_any_kind(events.BEFORE_START - {events.RUN_IN})
        )
        chosen.is_day_zero = True


def _attach_convention_question(
    question: ConventionQuestion,
    prefix: str,
    visits: list[ScheduleVisit],
    columns: list[ParsedColumn],
    conventions: TimingConventions,
) -> None:
    """Put a question on each visit whose timing depends on the answer."""
    key = f"timing:{question.key}" if question.key in PROTOCOL_WIDE else f"{prefix}:{question.key}"
    labels = [text for text, _ in question.answers]
    for visit, parsed in zip(visits, columns, strict=True):
        if question.anchor not in ("", parsed.anchor):
            continue
        outcomes = [
            resolve_timing(
                # An answer that replaces the printed cycle lengths replaces this column's too.
                replace(parsed, cycle_days=None) if "cycle_lengths" in changes else parsed,
                replace(conventions, **changes),  # type: ignore[arg-type]
            )
            for _, changes in question.answers
        ]
        _add_ambiguity(visit, key, question.text, labels, outcomes)


def _attach_window_question(
    stated: list[tuple[HeaderWindow, SourceLocation]],
    prefix: str,
    visit: ScheduleVisit,
    parsed: ParsedColumn,
    conventions: TimingConventions,
) -> None:
    labels = [
        _format_window(window) + (f" (page {location.page})" if location.page else "")
        for window, location in stated
    ]
    outcomes = [resolve_timing(replace(parsed, window=window), conventions) for window, _ in stated]
    # Each of the windows may be right for some visits, so every visit has its own question.
    text = f"The text gives more than one window. For {visit.name}, is it {' or '.join(labels)}?"
    _add_ambiguity(visit, f"{prefix}:window:{visit.name}", text, labels, outcomes)


def _add_ambiguity(
    visit: ScheduleVisit, key: str, text: str, labels: list[str], outcomes: list[ResolvedTiming]
) -> None:
    affected = False
    for index, part in enumerate(visit.parts):
        if all(len(outcome.parts) == len(visit.parts) for outcome in outcomes):
            before = len(part.doubts)
            _add_ambiguity(part, key, text, labels, [outcome.parts[index][1] for outcome in outcomes])
            affected |= len(part.doubts) > before
    answers = _build_answer_options(
        [(words, outcome.timing) for words, outcome in zip(labels, outcomes, strict=True)]
    )
    if affected or (answers and answers[0].changes):
        visit.doubts.append(Ambiguity(key, text, answers))


def _build_answer_options(options: list[tuple[str, ExtractedTiming]]) -> list[AmbiguityOption]:
    """Each answer sets the fields on which the answers differ."""
    states = [asdict(timing) for _, timing in options]
    differing = [key for key in states[0] if any(state[key] != states[0][key] for state in states)]
    return [
        AmbiguityOption(words, {key: state[key] for key in differing})
        for (words, _), state in zip(options, states, strict=True)
    ]
