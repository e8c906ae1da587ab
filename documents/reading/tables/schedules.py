"""Selects the tables that are Schedules of Activities and builds their visits and activities."""

import re
from dataclasses import replace
from itertools import pairwise, takewhile

from documents.reading.grid import GridCell, TableGrid
from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.model import (
    Ambiguity,
    DocumentPage,
    DocumentSection,
    ExtractedSchedule,
    ReadingProblem,
    ScheduleActivity,
    ScheduleMark,
    SourceLocation,
    TableNote,
)
from documents.reading.tables import patterns
from documents.reading.tables.conditions import find_condition, find_mark_condition
from documents.reading.tables.footnotes import FootnoteIndex
from documents.reading.tables.fragments import ActivityRow, TableFragment, parse_fragments
from documents.reading.tables.frequencies import flag_own_frequencies
from documents.reading.tables.joining import JoinedRow, JoinedTable, join_fragments
from documents.reading.tables.keyed_notes import attach_keyed_notes
from documents.reading.tables.layout import ColumnBand, TableLayout
from documents.reading.tables.locations import merge_locations
from documents.reading.tables.notation import normalize_notation
from documents.reading.tables.uncertain_text import (
    MIN_TEXT_CONFIDENCE,
    find_misplaced_header_texts,
    list_uncertain_header_texts,
)
from documents.reading.tables.unread import (
    has_marks,
    is_named,
    is_quoted_table,
    report_omitted_content,
    report_unparsed_grids,
)
from documents.reading.timing import read_visits
from documents.reading.timing.context import TimingContext

DEFAULT_TITLE = "Schedule of Activities"
MAX_TITLE_LENGTH = 160
# How many kinds of common activity make a table a schedule, with and without a title that says so.
KINDS_IF_TITLED, KINDS_IF_UNTITLED, KINDS_IF_SIDE_TITLED = 1, 3, 6
MIN_MARKS = 3
MAX_TITLE_DISTANCE = 2
# With this share of its columns timed in hours, a table details one day rather than listing visits.
HOURLY_COLUMN_RATIO = 0.7

_UNNAMED = re.compile(r"[\ufffd\ue000-\uf8ff●] ?\d")
_STAGE = re.compile(r"(?i)screen|baseline|enrol|consent|follow-?up|admission|discharge")
_LEADING_NUMBER = re.compile(r"[-–−+]?\d")
_TITLE_OPENING = re.compile(r"(?i)\b(?:study|trial|visit|protocol|\d+)\b")
_EDGE_WORDS = re.compile(
    r"(?i)^(?:\W|(?:for|the|of|during|covering|section(?: [\d.]+)?)\b)+|(?:[^\w)]|\b(?:of|for))+$"
)


def find_schedules(
    grids: list[TableGrid], pages: list[DocumentPage], sections: list[DocumentSection]
) -> tuple[list[ExtractedSchedule], list[ReadingProblem]]:
    grids, problems = normalize_notation(grids)
    all_tables = join_fragments(_collect_fragments(grids))
    for table in all_tables:
        table.caption = table.caption or _find_section_title(sections, table.fragments[0].page)
    tables = [table for table in all_tables if any(has_marks(line) for line in table.lines)]
    chosen = [table for table in tables if _is_schedule(table)]
    if not any(map(_has_visits, chosen)):  # an unusual trial may share few activities with others
        chosen = [
            table
            for table in tables
            if _is_schedule(table) or (_has_visits(table) and _count_marks(table) >= 3 * MIN_MARKS)
        ]
    quoted = [table for index, table in enumerate(chosen) if is_quoted_table(table, chosen[:index], pages)]
    chosen = [table for table in chosen if not any(table is known for known in quoted)]
    near = {fragment.page + step for table in chosen for fragment in table.fragments for step in (0, 1)}
    schedules = []
    siblings: list[TimingContext] = []
    for table in all_tables:
        if any(table is known for known in chosen):
            attach_keyed_notes(table, grids)
            footnotes = FootnoteIndex(table.fragments)
            schedules.append(_build_schedule(table, footnotes, pages, sections, siblings))
            problems += report_omitted_content(table, _format_title(table), footnotes)
        elif any(table is known for known in quoted):
            message = "A summary of changes quotes part of a schedule here. The quotation was left out."
            problems.append(ReadingProblem(message, next(iter(_list_pages(table)), None), "warning"))
        elif _is_possible_schedule(table, table.fragments[0].page in near):
            name = f"“{_format_title(table)}”" if table.caption else "A table of visits"
            message = f"{name} was not read as a visit schedule. Check whether it adds to one."
            problems.append(ReadingProblem(message, next(iter(_list_pages(table)), None)))
    _set_scopes(schedules)
    problems += report_unparsed_grids(grids, all_tables, near)
    return schedules, problems


def _collect_fragments(grids: list[TableGrid]) -> list[TableFragment]:
    fragments: list[TableFragment] = []
    for grid in grids:
        previous: TableLayout | None = None
        if (
            fragments
            and grid.page - fragments[-1].page <= 1
            and (
                not grid.caption
                or patterns.CONTINUED.search(grid.caption)
                or grid.caption == fragments[-1].caption
                or (grid.page == fragments[-1].page and _is_group_heading(grid.caption))
            )
        ):
            previous = fragments[-1].layout
        found = parse_fragments(grid, previous)
        if not found and previous:
            fragments[-1].notes += [note for note in grid.notes if note.mark]
        fragments += found
    return fragments


def _is_group_heading(caption: str) -> bool:
    """Whether `caption` is a heading such as "Safety" between two parts of one table."""
    return not any(
        pattern.search(caption)
        for pattern in (patterns.CAPTION, patterns.SCHEDULE_TITLE, patterns.ARM, patterns.SIDE_TITLE)
    )


def _find_section_title(sections: list[DocumentSection], page: int) -> str:
    near = [s for s in sections if s.page and s.last_page and s.page <= page <= s.last_page]
    titled = [
        s
        for s in near
        if patterns.SCHEDULE_TITLE.search(s.title) and page - (s.page or 0) <= MAX_TITLE_DISTANCE
    ]
    return titled[-1].title if titled else ""


def _list_mark_cells(table: JoinedTable) -> list[GridCell]:
    return [cell for line in table.lines for row, _, _ in line.parts for cell in row.marks.values()]


def _count_marks(table: JoinedTable) -> int:
    return sum(
        patterns.is_mark(cell.text) or (len(cell.text) == 1 and cell.text.isalpha())
        for cell in _list_mark_cells(table)
    )


def _has_time_columns(table: JoinedTable) -> bool:
    """Whether the columns are times, rather than arms, drugs or answers."""
    timed = 0
    for band, _ in table.columns:
        numbered = any(
            patterns.HEADER_LABEL.search(text) and re.search(r"\d", text)
            for text in _list_labelled_headings(band)
        )
        # A heading such as "Study Visit (Day)" gives the unit of the bare numbers under it.
        numbered |= any(
            patterns.HEADER_LABEL.search(upper.text) and _LEADING_NUMBER.match(lower.text)
            for (upper, _), (lower, _) in pairwise(band.header)
        )
        timed += numbered or any(patterns.is_visit_like(cell.text) for cell, _ in band.header)
    # A screening visit often has a table to itself.
    alone = len(table.columns) == 1 and _count_marked_kinds(table) > KINDS_IF_UNTITLED
    return timed >= max(1 if alone else 2, len(table.columns) / 2)


def _list_labelled_headings(band: ColumnBand) -> list[str]:
    return [f"{label.text if label else ''} {cell.text}" for cell, label in band.header]


def _has_visits(table: JoinedTable) -> bool:
    hourly = sum(
        any(map(patterns.HOURS.search, _list_labelled_headings(band)[-1:])) for band, _ in table.columns
    )
    return _has_time_columns(table) and (
        hourly < HOURLY_COLUMN_RATIO * len(table.columns)
        or _count_marked_kinds(table) >= KINDS_IF_SIDE_TITLED
    )


def _count_marked_kinds(table: JoinedTable) -> int:
    return patterns.count_activity_kinds(" | ".join(line.name for line in table.lines if has_marks(line)))


def _count_named_kinds(table: JoinedTable) -> int:
    return patterns.count_activity_kinds(" | ".join(line.name for line in table.lines))


def _is_schedule(table: JoinedTable) -> bool:
    marks, cells = _count_marks(table), len({id(cell) for cell in _list_mark_cells(table)})
    if patterns.SIDE_TITLE.search(table.caption[:MAX_TITLE_LENGTH]):
        needed = KINDS_IF_SIDE_TITLED
    elif patterns.SCHEDULE_TITLE.search(table.caption):
        needed = KINDS_IF_TITLED if marks else KINDS_IF_UNTITLED
    else:
        needed = KINDS_IF_UNTITLED if marks >= max(MIN_MARKS, cells / 5) else KINDS_IF_SIDE_TITLED
    return (_has_visits(table) or _has_stage_columns(table)) and _count_marked_kinds(table) >= needed


def _is_possible_schedule(table: JoinedTable, is_near_schedule: bool) -> bool:
    """Whether a table that is not a schedule resembles one enough to be reported."""
    marks, is_titled = _count_marks(table), bool(patterns.SCHEDULE_TITLE.search(table.caption))
    if not _has_time_columns(table):
        return marks >= MIN_MARKS and (is_near_schedule or is_titled)
    return (
        marks >= (1 if is_near_schedule else MIN_MARKS)
        or _count_marked_kinds(table) >= KINDS_IF_UNTITLED
        or (is_titled and _count_named_kinds(table) >= KINDS_IF_UNTITLED)
    )


def _has_marked_activities(table: JoinedTable) -> bool:
    return _count_marks(table) >= MIN_MARKS and _count_marked_kinds(table) > KINDS_IF_UNTITLED


def _has_stage_columns(table: JoinedTable) -> bool:
    """Whether the columns are stages of a study that print no time, such as "Screening" and "Ward stay"."""
    headings = [cell.text for band, _ in table.columns for cell, _ in band.header]
    is_hourly = any(map(patterns.HOURS.search, headings))
    return not is_hourly and any(map(_STAGE.search, headings)) and _has_marked_activities(table)


def _list_pages(table: JoinedTable) -> list[int]:
    cells = (row.cells[0] for fragment in table.fragments for row in fragment.rows)
    return sorted({cell.place.page for cell in cells if cell.place.page})


def _format_title(table: JoinedTable) -> str:
    title = patterns.CONTINUED.sub("", table.caption).strip() or DEFAULT_TITLE
    return title if len(title) <= MAX_TITLE_LENGTH else title[:MAX_TITLE_LENGTH].rsplit(" ", 1)[0] + "…"


def _is_visit_type_row(line: JoinedRow) -> bool:
    """A row such as "Visit type: clinic, phone" belongs to the header, wherever it is printed."""
    cells = (cell for row, _, _ in line.parts for cell in row.marks.values())
    return bool(patterns.MANNER_LABEL.fullmatch(line.name)) and not all(
        patterns.is_mark(c.text) for c in cells
    )


def _build_schedule(
    table: JoinedTable,
    footnotes: FootnoteIndex,
    pages: list[DocumentPage],
    sections: list[DocumentSection],
    siblings: list[TimingContext],
) -> ExtractedSchedule:
    lines = [line for line in table.lines if has_marks(line) and is_named(line)]
    activities = [_build_activity(line, footnotes) for line in lines if not _is_visit_type_row(line)]
    notes = _deduplicate_notes([note for fragment in table.fragments for note in fragment.notes if note.text])
    if len(table.caption) > MAX_TITLE_LENGTH:
        notes.insert(0, TableNote("", table.caption, SourceLocation(next(iter(_list_pages(table)), None))))
    for note in notes:
        note.place = merge_locations([note.place], note.text)
    columns = [_build_header_column(band, fragment, footnotes) for band, fragment in table.columns]
    for line in filter(_is_visit_type_row, lines):
        row = _build_activity(line, footnotes)
        for mark in row.marks:
            columns[mark.visit].cells.append(HeaderCell(mark.text, row.name, 1, mark.notes, row.notes))
    for activity in activities:
        for mark in activity.marks:
            columns[mark.visit].activities.append(activity.name)
    header = ScheduleHeader(_format_title(table), _list_pages(table), columns, notes)
    visits = read_visits(header, pages, sections, siblings)
    misplaced = find_misplaced_header_texts(table)
    for index, (visit, (band, first)) in enumerate(zip(visits, table.columns, strict=True)):
        visit.repeats = [
            _locate_cells(cells, visit.place.quote)
            for other, fragment in table.printings[index]
            if fragment.has_header
            and fragment.page != first.page
            and (cells := _find_column_header_cells(other, fragment))
        ]
        own_marks = (mark for cell in _find_column_header_cells(band, first) for mark in cell.marks)
        visit.assumptions += [
            f"Its footnote {mark} was not found." for mark in own_marks if mark in footnotes.missing
        ]
        key = f"header:{table.fragments[0].page}:{index}"
        if index in misplaced:
            text = f"“{misplaced[index]}” was not read as timing. What are {visit.name}'s day and window?"
            visit.doubts.append(Ambiguity(f"{key}:row", text))
        if unsure := list_uncertain_header_texts(band, visit):
            visit.doubts.append(Ambiguity(key, f"Read from a scan as “{', '.join(unsure)}”: is that right?"))
        elif band.is_illegible:
            text = f"Part of the header of {visit.name} is illegible. What are its day and window?"
            visit.doubts.append(Ambiguity(key, text))
        elif band.is_redacted:
            text = f"Part of the header of {visit.name} is redacted. When is it?"
            visit.doubts += [] if visit.doubts else [Ambiguity(key, text)]
        elif garbled := [cell.text for cell, _ in band.header if _UNNAMED.search(cell.text)]:
            text = f"“{garbled[0]}” has a sign that could not be read. Is the timing of {visit.name} right?"
            visit.doubts.append(Ambiguity(key, text))
    flag_own_frequencies(activities, visits)
    return ExtractedSchedule(header.title, header.pages, visits, activities, notes=notes)


def _deduplicate_notes(notes: list[TableNote]) -> list[TableNote]:
    first: dict[tuple[str, str], TableNote] = {}
    for note in notes:
        first.setdefault((note.mark, note.text), note)
    return list(first.values())


def _locate_cells(cells: list[GridCell], quote: str) -> SourceLocation:
    return merge_locations([cell.place for cell in cells], quote)


def _count_spanned_columns(cell: GridCell, fragment: TableFragment) -> int:
    return sum(cell is other for band in fragment.layout.visits for other, _ in band.header)


def _find_column_header_cells(band: ColumnBand, fragment: TableFragment) -> list[GridCell]:
    """The header cells that stand over this column alone, or else the lowest."""
    cells = [cell for cell, _ in band.header]
    return [cell for cell in cells if _count_spanned_columns(cell, fragment) == 1] or cells[-1:]


def _build_header_column(band: ColumnBand, fragment: TableFragment, footnotes: FootnoteIndex) -> HeaderColumn:
    cells = []
    for cell, label in band.header:
        text, notes = footnotes.read(cell, fragment.page)
        row_label, row_notes = footnotes.read(label, fragment.page) if label else ("", [])
        cells.append(HeaderCell(text, row_label, _count_spanned_columns(cell, fragment), notes, row_notes))
    shown = _find_column_header_cells(band, fragment) or [
        cell for row in fragment.rows[:1] for cell in row.cells[:1]
    ]
    return HeaderColumn(cells, place=_locate_cells(shown, " | ".join(cell.text for cell in cells)))


def _build_activity(line: JoinedRow, footnotes: FootnoteIndex) -> ScheduleActivity:
    first, first_fragment, _ = next(part for part in line.parts if part[0].labels)
    label = first.labels[-1]
    name, _, remark = (part.strip() for part in line.name.partition(" Note: "))
    if name.count("(") > name.count(")") or not any(map(str.isalnum, name)):
        name, remark = line.name, ""
    name = footnotes.read(replace(label, text=patterns.LIST_MARK.sub("", name)), first_fragment.page)[
        0
    ].rstrip(":; ")
    notes = [TableNote("", remark, _locate_cells([label], remark))] if remark else []
    for row, fragment, _ in line.parts:
        notes += [note for label in row.labels[-1:] for note in footnotes.read(label, fragment.page)[1]]
        notes += [
            TableNote("", cell.text, _locate_cells([cell], cell.text))
            for cell in row.notes
            if len(cell.text) > 1
        ]
    limits = (find_condition(text, name) for text in (name, *(note.text for note in notes), line.group))
    for_all = next(filter(None, limits), "")
    if first.group_cell:
        notes += footnotes.read(first.group_cell, first_fragment.page)[1]

    marks: dict[int, ScheduleMark] = {}
    ambiguities: dict[str, Ambiguity] = {}
    for row, fragment, columns in line.parts:
        for index, cell in row.marks.items():
            text, cited = footnotes.read(cell, fragment.page)
            text = patterns.LINE.sub("—", text)
            width = sum(other is cell for other in row.marks.values()) if len(text) > 1 else 1
            condition = find_mark_condition(text, cited, width, name) or for_all
            marks.setdefault(columns[index], ScheduleMark(columns[index], text, condition, cited))
            if cell.row_span > 1 and not any(cell.row == label.row for label in row.labels[-1:]):
                key = f"merged:{fragment.page}:{cell.row}:{cell.column}"
                ambiguities[key] = Ambiguity(
                    key, f"One cell, “{text}”, covers several rows. Does it apply to each?"
                )
    if any(row.doubled for row, _, _ in line.parts):
        key = f"doubled:{first_fragment.page}:{label.row}"
        ambiguities[key] = Ambiguity(
            key, f"“{name}” has two rows of marks, which were read as one. Is that right?"
        )
    if any(set(row.hidden_visits) - row.marks.keys() for row, _, _ in line.parts):
        key = f"redacted:{first_fragment.page}:{label.row}"
        ambiguities[key] = Ambiguity(
            key, f"Some cells of “{name}” are redacted. Is it done at those visits too?"
        )
    if removal := next((note.text for note in notes if patterns.REMOVED.search(note.text)), ""):
        key = f"removed:{first_fragment.page}:{label.row}"
        ambiguities[key] = Ambiguity(
            key, f"A note on “{name}” says “{removal[:200]}”. Is it still collected?"
        )
        for mark in marks.values():
            mark.condition = mark.condition or removal
    if label.confidence < MIN_TEXT_CONFIDENCE:
        key = f"name:{first_fragment.page}:{label.row}"
        ambiguities[key] = Ambiguity(key, f"Read from a scan as “{name}”: is that right?")
    by_page = {fragment.page: row for row, fragment, _ in reversed(line.parts) if row.labels}
    location, *repeats = (_locate_row(by_page[page], name) for page in sorted(by_page))
    ordered = [marks[column] for column in sorted(marks)]
    return ScheduleActivity(
        name, ordered, line.group, list(ambiguities.values()), _deduplicate_notes(notes), location, repeats
    )


def _locate_row(row: ActivityRow, name: str) -> SourceLocation:
    label = row.labels[-1]
    return _locate_cells(
        [label, *(c for c in row.cells if c.row >= label.row and c.row_span <= label.row_span)], name
    )


def _set_scopes(schedules: list[ExtractedSchedule]) -> None:
    """Among several schedules, each is limited to whatever its title adds to “Schedule of…”."""
    if len(schedules) < 2:
        return
    titles = [patterns.CAPTION.sub("", schedule.title, count=1).split() for schedule in schedules]
    endings = zip(*map(reversed, titles), strict=False)
    shared = len(list(takewhile(lambda ending: len(set(ending)) == 1, endings)))
    # One shared word may be part of each name ("... Arm"), unless it is in brackets.
    shared *= shared > 1 or "".join(titles[0][-1:]).startswith("(")
    for schedule, title in zip(schedules, titles, strict=True):
        text = " ".join(title[: len(title) - shared])
        parts = [text]
        if named := patterns.SCHEDULE_TITLE.search(text):
            before, after = text[: named.start()], re.sub(r"^\w*(?: \(So[AE]\))?", "", text[named.end() :])
            parts = [before] if len(before.split()) > 2 else [after, _TITLE_OPENING.sub("", before)]
        schedule.scope = next(filter(None, (_EDGE_WORDS.sub("", part) for part in parts)), "")
