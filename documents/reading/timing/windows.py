"""Windows that the table leaves out and a footnote or the prose supplies, and the visits that each covers."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, pairwise

from documents.reading.model import ExtractedTiming, SourceLocation
from documents.reading.timing import events
from documents.reading.timing.parsed_column import ParsedColumn
from documents.reading.timing.phrases import parse_timing_phrases
from documents.reading.timing.prose import ProseIndex
from documents.reading.timing.terms import HeaderTimepoint, HeaderWindow
from metricis.text.normalization import normalize_label
from metricis.text.tokens import DAYS_PER_SYMBOL

SIGNS = (
    "±",
    "\uf0b1",
    "+/",
    "indow",
    "of the scheduled",
    "scheduled da",
    "target da",
    "planned da",
    "days earlier",
)
ABOUT_VISITS = re.compile(
    r"\bvisits?\b|\ball (study |other )?(assessments|procedures)|\bassessments?(/| and )procedures?\b"
    r"|(each|every|subsequent) cycles?\b.{0,40}may",
    re.I,
)
WITHIN = re.compile(
    r"(?:within|up to) (\w+ (?:calendar )?(?:day|week)s?) (?:of|before or after|either side of) "
    r"(?:the|their|its|each) (?:scheduled|planned|target|nominal|specified)",
    re.IGNORECASE,
)
UNEVEN = re.compile(
    r"(?i)(?:up to )?(\d+) days? (?:before|earlier) (?:or|and|to) (?:up to )?(\d+) days? (?:after|later)"
)
BETWEEN = re.compile(r"(?i)\bbetween ((?:visit|week|day|month|cycle)s? \d+) and\b")
CYCLE_START = re.compile(r"(?i)\b(?:start|beginning|first day) of (?=(?:each|every|a) cycle)")
OTHER_VISITS = re.compile(r"(?i)\b(?:other|remaining) (?:\w+ )?visits")
# A statistic, or a table's header that ran into the sentence after it.
NO_RULE = re.compile(r"\b(?:[Mm]ean|[Mm]edian|[Aa]verage|SD)\b|(?:\bD\d+ ){3}")
# A window for one sort of visit, or one part of the study, is for the columns or the table that name it.
VISIT_TYPE = re.compile(
    r"(?i)(phone|\bhome|\bremote|\bvirtual|\bdosing|\bendpoint|\bmonitoring) (?:visits?|contacts?|calls?)\b"
    r"|\b(extension|sub-?study|(?:part|cohort|arm|period) (?-i:[A-Z]|\d))\b"
)
# A window for only some participants is not the visit's.
SUBPOPULATION = re.compile(
    r"^(?:Note: )?(?:For|In|If) (?:a |the )?(?:patient|subject|participant)s? (?:who|is|are|has)"
)
VISIT_WINDOW = re.compile(
    r"(?i)\bvisit windows?\b|\bwindows?\b.{0,40}\bvisits\b|\bvisits\b.{0,60}(?:\bwindow|±)"
)
OTHER_WINDOW = re.compile(r"(?i)screen|last dose|follow-up visit|\bX X\b|\bhours?\b")
WHOLE_DAYS_IN_HOURS = re.compile(r"\b(24|48|72|96) hours(?= of the (?:scheduled|planned))")
FIRST_PERIOD = re.compile(r"(?i)\b(?:for|during|in|through) the first (\d+) (day|week|month|cycle)s\b")
WINDOW_MENTION = re.compile(r"window|±")
EXCEPT = re.compile(r"\b(?:except|exception of|excluding|other than|apart from)\b([^,.()]*)", re.IGNORECASE)
CLAUSE_BREAK = re.compile(r",? (?:and|but|then|while|whereas) |[,;] ")
SIZE_FIRST = re.compile(r"±[^,]{0,25}\b(for|at|from|after|during|through|until|up to)\b", re.IGNORECASE)
LATER_THAN = re.compile(r"\b(after|beyond|following)(?: the)? $|\b(from|starting (?:at|with|from)) $", re.I)
EARLIER_THAN = re.compile(r"(?i)\b(?:before|prior to)(?: the)? $")
NAMED_KINDS = frozenset(events.VOCABULARY) - {events.RANDOMISATION, events.BASELINE, events.ONGOING}


@dataclass(frozen=True, slots=True)
class WindowScope:
    """The visits that a statement is about. An empty scope is about all of them."""

    points: tuple[HeaderTimepoint, ...] = ()
    kinds: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.points or self.kinds)

    def contains_column(self, parsed: ParsedColumn) -> bool:
        if not self.points:
            return parsed.has_any_kind(self.kinds)
        by_unit: dict[str, bool] = {}
        for point in self.points:
            number = _get_column_number(parsed, point.unit)
            if number is None and point.single is None:
                number = _convert_column_number(parsed, point.unit)
            by_unit[point.unit] = by_unit.get(point.unit, False) or (
                number is not None and point.contains_number(number)
            )
        # "Cycle 1 Day 8" needs both; "Visit 4 (Week 8)" either.
        return all(by_unit.values()) if "c" in by_unit else any(by_unit.values())


@dataclass(frozen=True, slots=True)
class WindowStatement:
    window: HeaderWindow
    scope: WindowScope
    excepted: WindowScope
    sorts: tuple[str, ...] = ()

    def is_applicable(self, parsed: ParsedColumn, title: str) -> bool:
        named = " ".join([title, *(cell.text for cell in parsed.column.cells)]).lower()
        of_the_sort = not self.sorts or bool(self.scope.points) or any(sort in named for sort in self.sorts)
        return of_the_sort and not self.excepted.contains_column(parsed)


def find_stated_windows(
    columns: list[ParsedColumn], timings: list[ExtractedTiming], prose: ProseIndex
) -> dict[int, list[tuple[HeaderWindow, SourceLocation]]]:
    """For each column that prints no window, those stated for it: the likeliest, then any in conflict."""
    missing_indexes = [
        index
        for index, timing in enumerate(timings)
        if timing.window_before is None and timing.type == "scheduled" and columns[index].timed
    ]
    found: dict[int, list[tuple[HeaderWindow, SourceLocation]]] = {}
    for index in missing_indexes:
        if own := find_note_windows(columns[index], timings[index], prose):
            found[index] = own
    # Where a table has a row of windows, a gap in it is deliberate.
    if 2 * sum(column.window is not None for column in columns) > len(columns):
        return found
    for search in (prose.search_notes, prose.search_own_pages, prose.search_text):
        missing_indexes = [index for index in missing_indexes if index not in found]
        statements = _collect_statements(list(search(*SIGNS))) if missing_indexes else []
        for index in missing_indexes:
            applicable = [
                entry for entry in statements if entry[0].is_applicable(columns[index], prose.header.title)
            ]
            if stated := _select_applicable_windows(columns[index], timings[index], applicable):
                found[index] = stated
    return found


def find_note_windows(
    parsed: ParsedColumn, timing: ExtractedTiming, prose: ProseIndex
) -> list[tuple[HeaderWindow, SourceLocation]]:
    """The windows that the footnotes on a column's header give it."""
    locations = [location for note in parsed.notes for location in prose.search_note(note, *SIGNS)]
    statements = [
        entry
        for entry in _collect_statements(locations, on_header=True)
        if not entry[0].excepted.contains_column(parsed)
    ]
    return _select_applicable_windows(parsed, timing, statements, attached=True)


def find_unparsed_window(prose: ProseIndex) -> tuple[list[HeaderWindow], SourceLocation] | None:
    """The nearest sentence that sizes the visit windows and gave no statement, and its possible windows."""
    for location in chain(prose.search_notes(*SIGNS), prose.search_text(*SIGNS)):
        text = normalize_label(location.quote)
        is_excluded = any(
            pattern.search(text) for pattern in (events.PROCEDURE, SUBPOPULATION, NO_RULE, OTHER_WINDOW)
        )
        if is_excluded or not VISIT_WINDOW.search(text) or parse_window_statements(location.quote):
            continue
        phrases = parse_timing_phrases(text)
        sizes = [
            round(a.high * DAYS_PER_SYMBOL[a.unit]) for a in phrases.amounts if a.unit in "dw" and a.high > 0
        ]
        windows = [HeaderWindow(window.before, window.after) for window in phrases.windows]
        windows += [HeaderWindow(before, size) for size in sizes for before in (size, 0)]
        if windows:
            return list(dict.fromkeys(windows)), location
    return None


def _collect_statements(
    locations: list[SourceLocation], on_header: bool = False
) -> list[tuple[WindowStatement, SourceLocation]]:
    found: dict[WindowStatement, SourceLocation] = {}
    for location in locations:
        if SUBPOPULATION.search(location.quote) or NO_RULE.search(location.quote):
            continue
        if (on_header or ABOUT_VISITS.search(location.quote)) and not events.PROCEDURE.search(location.quote):
            for statement in parse_window_statements(location.quote):
                found.setdefault(statement, location)
    return list(found.items())


def _select_applicable_windows(
    parsed: ParsedColumn,
    timing: ExtractedTiming,
    statements: list[tuple[WindowStatement, SourceLocation]],
    attached: bool = False,
) -> list[tuple[HeaderWindow, SourceLocation]]:
    # Day 0 is the day that the others count from: only a note on the column itself can give it a window.
    if timing.target_day == 0 and not attached:
        return []
    named = [entry for entry in statements if entry[0].scope.contains_column(parsed)]
    after_start = timing.target_day is None or timing.target_day > 0
    general = [entry for entry in statements if not entry[0].scope and (after_start or attached)]
    windows: dict[HeaderWindow, SourceLocation] = {}
    for statement, location in [entry for entry in named if entry[0].scope.points] or named or general:
        windows.setdefault(statement.window, location)
    return list(windows.items())


@lru_cache(maxsize=1024)
def parse_window_statements(sentence: str) -> tuple[WindowStatement, ...]:
    """ "Visits 4 and 5 have a window of ±3 days and later visits ±7 days" is two statements."""
    text = WHOLE_DAYS_IN_HOURS.sub(lambda m: f"{int(m[1]) // 24} days", normalize_label(sentence))
    text = FIRST_PERIOD.sub(r"up to \2 \1", WITHIN.sub(r"± \1 ", text))
    text = UNEVEN.sub(r"window -\1/+\2 days,", BETWEEN.sub(r"\1 to", CYCLE_START.sub("Day 1 of ", text)))
    if not WINDOW_MENTION.search(text):
        return ()
    excepted = _parse_scope(" ".join(EXCEPT.findall(text)))
    statements = []
    for clause in _split_clauses(EXCEPT.sub("", text)):
        phrases = parse_timing_phrases(clause)
        # "30 days (±7) after the last dose" is about that one visit, whichever column it is.
        about_another = any(amount.anchor for amount in phrases.amounts) or (
            phrases.every and "visit window" not in clause.lower()
        )
        scope, excluded = _parse_scope(clause), excepted
        if (others := OTHER_VISITS.search(clause)) and "±" in clause[others.end() :]:
            scope, excluded = (
                _parse_scope(clause[others.end() :]),
                excepted or _parse_scope(clause[: others.start()]),
            )
        if len(phrases.windows) != 1 or (about_another and not scope):
            continue
        window = phrases.windows[0]
        if not (window.unitless and "window" not in text) and not re.search(r"± ?[\d.]+ ?(%|h|min)", clause):
            sorts = tuple((visit or part).lower() for visit, part in VISIT_TYPE.findall(clause))
            statements.append(
                WindowStatement(HeaderWindow(window.before, window.after), scope, excluded, sorts)
            )
    return tuple(statements)


def _split_clauses(text: str) -> list[str]:
    """The text cut so that each piece has one ±, with the visits it is about."""
    signs = [match.start() for match in re.finditer("±", text)]
    cuts = [0]
    for left, right in pairwise(signs):
        breaks = [match.end() for match in CLAUSE_BREAK.finditer(text, left, right)] or [right]
        cuts.append(breaks[-1] if SIZE_FIRST.match(text, signs[0]) else breaks[0])
    return [text[start:end] for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True)]


def _parse_scope(text: str) -> WindowScope:
    phrases = parse_timing_phrases(text)
    points = [point for point in phrases.points if point.unit and point.spans]
    for index, point in enumerate(points):
        start = text.lower().find(str(point).lower())
        if point.single is not None and start > 0 and (later := LATER_THAN.search(text[:start])):
            points[index] = replace(point, onward=True, exclusive=bool(later[1]))
        elif point.single is not None and start > 0 and EARLIER_THAN.search(text[:start]):
            points[index] = HeaderTimepoint(point.unit, ((0.5, point.single - 0.5),))
    if until := phrases.until:
        opened = next((point for point in points if point.unit == until.unit), None)
        points = [point for point in points if point is not opened]
        points.append(HeaderTimepoint(until.unit, ((opened.first if opened else 0.5, until.first),)))
    return WindowScope(tuple(points), NAMED_KINDS.intersection(events.find_visit_kinds(text)))


def _convert_column_number(parsed: ParsedColumn, unit: str) -> float | None:
    """The column's time in `unit`, for a range such as "up to Week 4" when the column is "Day 29"."""
    own = next((parsed.points[one] for one in "dwm" if one in parsed.points), None)
    if not own or not own.spans or own.first <= 0 or unit not in ("d", "w", "m") or "c" in parsed.points:
        return None
    days = own.first * DAYS_PER_SYMBOL[own.unit]
    return days if unit == "d" else max(round(days / DAYS_PER_SYMBOL[unit]), 0.5)


def _get_column_number(parsed: ParsedColumn, unit: str) -> float | None:
    if unit == "v":
        digits = re.search(r"\d{1,4}", parsed.number)
        return float(digits[0]) if digits else None
    point = parsed.points.get(unit)
    return point.first if point and point.spans else None
