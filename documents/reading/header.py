"""A schedule's header: the input that table parsing passes to the timing parser."""

from dataclasses import dataclass, field

from documents.reading.model import SourceLocation, TableNote


@dataclass(slots=True)
class HeaderCell:
    """A header cell above one column. `row_label` is the text at the left of its row ("Study day")."""

    text: str
    row_label: str = ""
    span: int = 1
    notes: list[TableNote] = field(default_factory=list)
    row_notes: list[TableNote] = field(default_factory=list)


@dataclass(slots=True)
class HeaderColumn:
    """A visit column: its header cells, top to bottom, and the activities marked in it."""

    cells: list[HeaderCell]
    activities: list[str] = field(default_factory=list)
    place: SourceLocation = field(default_factory=SourceLocation)


@dataclass(slots=True)
class ScheduleHeader:
    title: str
    pages: list[int]
    columns: list[HeaderColumn]
    notes: list[TableNote] = field(default_factory=list)
