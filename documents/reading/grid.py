"""A table as printed, whatever the file format: the input to the schedule logic."""

from dataclasses import dataclass, field

from documents.reading.model import SourceLocation, TableNote


@dataclass(slots=True)
class GridCell:
    """A cell at a 0-based row and column. Raised footnote marks are in `marks`, not in `text`."""

    row: int
    column: int
    text: str
    row_span: int = 1
    column_span: int = 1
    marks: list[str] = field(default_factory=list)
    place: SourceLocation = field(default_factory=SourceLocation)
    confidence: float = 1.0
    bold: bool = False
    redacted: bool = False
    shaded: bool = False


@dataclass(slots=True)
class TableGrid:
    """One piece of a table: what one page, sheet or Word table shows, with its caption and footnotes."""

    cells: list[GridCell]
    page: int
    caption: str = ""
    notes: list[TableNote] = field(default_factory=list)
    # Where each column starts and the last one ends, in any unit. If empty, columns are equally wide.
    edges: list[float] = field(default_factory=list)
