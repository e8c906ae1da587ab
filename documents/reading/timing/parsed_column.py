"""What one column of a schedule's header prints."""

import re
from dataclasses import dataclass, field

from documents.reading.header import HeaderCell, HeaderColumn
from documents.reading.model import SourceLocation, TableNote
from documents.reading.timing.terms import (
    HeaderDuration,
    HeaderRowFormat,
    HeaderTimepoint,
    HeaderWindow,
    TimingPhrases,
)

type ParsedCell = tuple[HeaderCell, HeaderRowFormat, TimingPhrases]


@dataclass(slots=True)
class ParsedColumn:
    """One column as printed. `points` are by unit, and `anchor` is set when its days restart at an event."""

    column: HeaderColumn
    cells: list[ParsedCell] = field(default_factory=list)
    points: dict[str, HeaderTimepoint] = field(default_factory=dict)
    amount: HeaderDuration | None = None
    window: HeaderWindow | None = None
    allowed_days: HeaderTimepoint | None = None
    window_is_general: bool = False
    day_of_cycle: HeaderTimepoint | None = None
    every: HeaderDuration | None = None
    until: HeaderTimepoint | None = None
    cycle_days: int | None = None
    moment: str = ""
    hours: float | None = None
    # Whole days by which its hours run past the day that it is printed under.
    days_later: int = 0
    either: bool = False
    kinds: list[str] = field(default_factory=list)
    title: str = ""
    number: str = ""
    period: str = ""
    unread: list[str] = field(default_factory=list)
    anchor: str = ""
    # Set when a heading says that the column counts from day 0.
    counts_from_start: bool = False
    cycle_parity: int | None = None
    is_paired: bool = False
    is_start: bool = False
    evidence: list[SourceLocation] = field(default_factory=list)
    window_source: str = ""

    @property
    def timed(self) -> bool:
        return bool(self.points or self.amount or self.every or self.allowed_days or self.until)

    @property
    def notes(self) -> list[TableNote]:
        notes = (note for cell in self.column.cells for note in cell.notes)
        return list({(note.mark, note.text): note for note in notes}.values())

    @property
    def own_notes(self) -> list[TableNote]:
        """The footnotes of the cells that stand over this column alone."""
        return [note for cell in self.column.cells if cell.span == 1 for note in cell.notes]

    def get_single_value(self, unit: str) -> float | None:
        return self.points[unit].single if unit in self.points else None

    def matches_pattern(self, pattern: re.Pattern[str]) -> bool:
        """Whether a cell, or its row's label, has these words."""
        return any(pattern.search(text) for cell in self.column.cells for text in (cell.text, cell.row_label))

    def has_any_kind(self, kinds: frozenset[str] | set[str]) -> bool:
        return not kinds.isdisjoint(self.kinds)
