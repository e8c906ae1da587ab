"""Builds headers from text: one row per line, label first, with cells separated by "|". "<" extends the
previous cell.
"""

from documents.reading.header import HeaderCell, HeaderColumn, ScheduleHeader
from documents.reading.model import DocumentPage, SourceLocation, TableNote
from documents.reading.timing import read_visits


def build_header(text, title="Schedule of Activities", notes=(), activities=None):
    rows = [[cell.strip() for cell in line.split("|")] for line in text.strip().splitlines()]
    columns = [HeaderColumn([]) for _ in rows[0][1:]]
    for label, *cells in rows:
        starts = [index for index, cell in enumerate(cells) if cell != "<"]
        for start, end in zip(starts, [*starts[1:], len(cells)], strict=True):
            for column in columns[start:end] if cells[start] else []:
                column.cells.append(HeaderCell(cells[start], label, end - start))
    for index, names in (activities or {}).items():
        columns[index].activities = names
    return ScheduleHeader(
        title, [5], columns, [TableNote("a", note, SourceLocation(page=5)) for note in notes]
    )


def parse_header_visits(text, prose="", **options):
    return read_visits(build_header(text, **options), [DocumentPage(20, 595, 842, prose)], [])


def format_timing(timing):
    """ "28", "28 -3+3", "last dose:30", "day 0:84 /28", "unscheduled" or "?"."""
    text = "?" if timing.target_day is None else str(timing.target_day)
    if timing.anchor:
        text = timing.anchor + ("" if timing.anchor_offset_days is None else f":{timing.anchor_offset_days}")
    if timing.window_before is not None:
        text += f" -{timing.window_before}+{timing.window_after}"
    if timing.repeat_every_days:
        text += f" /{timing.repeat_every_days}"
    if timing.repeat_until_day:
        text += f" until {timing.repeat_until_day}"
    return text if timing.type == "scheduled" else timing.type


def format_visit_timings(visits):
    """Each visit in brief, its parts in braces, and "!" where there is a question."""
    return " | ".join(
        (
            "{" + format_visit_timings(visit.parts).replace(" |", ",") + "}"
            if visit.parts
            else format_timing(visit.timing)
        )
        + "!" * bool(visit.doubts)
        for visit in visits
    )
