"""From the filled cells of a sheet or CSV file to tables, each with its title and footnotes."""

import re
from dataclasses import dataclass, field, replace

from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import TableNote, UnreadableDocumentError
from documents.reading.office import files
from documents.reading.office.paragraphs import (
    OfficeParagraph,
    build_cell,
    build_text_lines,
    is_caption,
    is_note_start,
)
from documents.reading.tables import patterns
from documents.reading.tables.captions_and_notes import NoteReader
from documents.reading.tables.notation import MIN_TICKED_ROWS, convert_boolean_marks, move_names_first

_WINDOW = re.compile(r"(?i)±|\+|window|toleran|^[-–−\d\s.]+$")


@dataclass(slots=True)
class SheetEntry:
    """A filled cell, and its lines as they are formatted."""

    cell: GridCell
    paragraphs: list[OfficeParagraph]


@dataclass(slots=True)
class SheetContent:
    name: str
    rows: list[list[SheetEntry]] = field(default_factory=list)
    # The row and column of each cell with a fill, whether or not it has text.
    shaded: set[tuple[int, int]] = field(default_factory=set)

    def add_cell(self, row: int, column: int, paragraphs: list[OfficeParagraph]) -> GridCell | None:
        """Cells come in reading order, counted from 0."""
        paragraphs = [paragraph for paragraph in paragraphs if paragraph.printed]
        if not paragraphs:
            return None
        if not self.rows or self.rows[-1][0].cell.row != row:
            self.rows.append([])
        cell = build_cell(row, column, paragraphs, self._format_locator(row, column))
        self.rows[-1].append(SheetEntry(cell, paragraphs))
        return cell

    def _format_locator(self, row: int, column: int) -> str:
        letters, column = "", column + 1
        while column:
            column, last = divmod(column - 1, 26)
            letters = chr(ord("A") + last) + letters
        if not self.name:
            return f"Row {row + 1}, column {letters}"
        name = self.name if self.name.isidentifier() else "'" + self.name.replace("'", "''") + "'"
        return f"{name}!{letters}{row + 1}"

    @property
    def text(self) -> str:
        return "\n".join(
            " ".join(each.printed for entry in row for each in entry.paragraphs) for row in self.rows
        )

    def build_grids(self, first: int) -> list[TableGrid]:
        """Its tables from the top down, numbered from `first`."""
        convert_boolean_marks([[entry.cell for entry in row] for row in self.rows])
        tables: list[list[list[SheetEntry]]] = []
        has_marks = True
        for row in self.rows:
            is_title = (
                len(row) == 1 and is_caption(row[0].cell.text) and not is_note_start(row[0].paragraphs[0])
            )
            if not tables or (has_marks and is_title):
                tables.append([])
                has_marks = False
            tables[-1].append(row)
            has_marks |= _has_marks(row)
        return [
            _build_grid(rows, number, self.name, self.shaded) for number, rows in enumerate(tables, first)
        ]


def _has_marks(row: list[SheetEntry]) -> bool:
    return any(patterns.is_mark(entry.cell.text) for entry in row[1:])


def _build_grid(
    rows: list[list[SheetEntry]], number: int, name: str, shaded: set[tuple[int, int]]
) -> TableGrid:
    # A title or a footnote, alone in the first column, stays there.
    if move_names_first([entry.cell for row in rows for entry in row if len(row) > 1 or entry.cell.column]):
        rows = [sorted(row, key=lambda entry: entry.cell.column) for row in rows]
        convert_boolean_marks([[entry.cell for entry in row] for row in rows])
    marked = [index for index, row in enumerate(rows) if _has_marks(row)]
    _require_names([rows[index][0].cell for index in marked])
    # Fills matter only where they are all that marks a visit.
    shaded = set() if marked else shaded
    marked = marked or _find_shaded_rows(rows, shaded)
    if not marked:
        return TableGrid(
            _fill_blank_cells([entry.cell for row in rows for entry in row], set()), number, name
        )
    left = min(row[0].cell.column for row in rows[marked[0] : marked[-1] + 1])
    start = next(index for index, row in enumerate(rows) if not _is_heading(row, left) or index == marked[0])
    end = next(
        (
            index
            for index in range(marked[-1] + 1, len(rows))
            if len(rows[index]) <= 2 and is_note_start(_parse_note_row(rows[index])[0][0])
        ),
        len(rows),
    )
    titles = [" ".join(entry.cell.text for entry in row) for row in rows[:start]]
    table = rows[start:end]
    cells = [entry.cell for row in table for entry in row]
    if _is_transposed(table):
        cells = [
            replace(c, row=c.column, column=c.row, row_span=c.column_span, column_span=c.row_span)
            for c in cells
        ]
        shaded = {(column, row) for row, column in shaded}
    elif all(cell.column_span == 1 for cell in cells):
        _extend_heading_spans(rows[start : marked[0]], left)
    caption = next(filter(is_caption, titles), titles[0] if titles else name)
    notes = [
        TableNote("", title, row[0].cell.place)
        for title, row in zip(titles, rows, strict=False)
        if title != caption
    ]
    grid = TableGrid(_fill_blank_cells(cells, shaded), number, caption, notes)
    reader = NoteReader(grid)
    for row in rows[end:]:
        reader.read(build_text_lines(_parse_note_row(row)))
    return grid


def _require_names(first_cells: list[GridCell]) -> None:
    """`first_cells` holds the first cell of each row that has marks."""
    marks = [cell for cell in first_cells if len(cell.text) == 1 and patterns.is_mark(cell.text)]
    if len(marks) >= MIN_TICKED_ROWS and 2 * len(marks) > len(first_cells):
        raise UnreadableDocumentError(
            f"The schedule's rows start with marks ({marks[0].place.locator}), not with names. "
            "Put each activity's name to the left of its marks."
        )


def _find_shaded_rows(rows: list[list[SheetEntry]], shaded: set[tuple[int, int]]) -> list[int]:
    """The rows that hold a name with no fill, and a fill elsewhere."""
    filled = {row for row, _ in shaded}
    names = [(index, row[0].cell) for index, row in enumerate(rows) if len(row) == 1]
    return [index for index, name in names if name.row in filled and (name.row, name.column) not in shaded]


def _is_heading(row: list[SheetEntry], left: int) -> bool:
    """A title, or a line such as "Sponsor: ...", above the table's own header."""
    first = row[0].cell
    if len(row) == 1:
        return first.column <= left or is_caption(first.text)
    return len(row) == 2 and first.column <= left and not patterns.is_visit_like(row[1].cell.text)


def _parse_note_row(row: list[SheetEntry]) -> list[tuple[OfficeParagraph, str]]:
    """A note may be in one cell, or have its mark in one and its text in the next."""
    if len(row) == 2 and len(mark := row[0].paragraphs[0].printed.strip(".()[]")) <= 2:
        cell = row[1].cell
        return [(OfficeParagraph(cell.place.quote, cell.text, lead=mark), cell.place.locator)]
    return [(paragraph, entry.cell.place.locator) for entry in row for paragraph in entry.paragraphs]


def _is_transposed(rows: list[list[SheetEntry]]) -> bool:
    """Whether the visits run down the side and the activities along the top."""
    top = [entry.cell.text for entry in max(rows[:2], key=len)[1:]]
    side = [row[0].cell.text for row in rows[1:]]

    def score_activity_names(texts: list[str]) -> float:
        return sum(
            bool(patterns.COMMON_ACTIVITY.search(text)) - patterns.is_visit_like(text) for text in texts
        ) / len(texts)

    return bool(top and side) and score_activity_names(top) > 0 and score_activity_names(side) < -0.5


def _extend_heading_spans(header: list[list[SheetEntry]], left: int) -> None:
    """CSV drops merges, leaving "Cycle 1" over the first of its days only. Windows are never spread."""
    if not header:
        return
    fullest = max(range(len(header)), key=lambda index: (len(header[index]), index))
    boundaries = {header[fullest][-1].cell.column + 1}
    for row in header[:fullest]:
        boundaries |= {entry.cell.column for entry in row}
        for cell in (entry.cell for entry in row):
            if cell.column > left and not _WINDOW.search(cell.text) and not _WINDOW.search(row[0].cell.text):
                cell.column_span = (
                    min(
                        (boundary for boundary in boundaries if boundary > cell.column),
                        default=cell.column + 1,
                    )
                    - cell.column
                )


def _fill_blank_cells(cells: list[GridCell], shaded: set[tuple[int, int]]) -> list[GridCell]:
    """The table logic expects the empty cells too. Rows and columns that are wholly empty are dropped."""
    rows = {row: index for index, row in enumerate(sorted({cell.row for cell in cells}))}
    columns = {column: index for index, column in enumerate(sorted({cell.column for cell in cells}))}
    files.check_limit(len(rows) * len(columns), files.MAX_CELLS, "cells in a table")
    taken: set[tuple[int, int]] = set()
    for cell in cells:
        cell.shaded = (cell.row, cell.column) in shaded
        down = [rows[row] for row in range(cell.row, cell.row + cell.row_span) if row in rows]
        across = [columns[at] for at in range(cell.column, cell.column + cell.column_span) if at in columns]
        cell.row, cell.row_span, cell.column, cell.column_span = down[0], len(down), across[0], len(across)
        taken.update((row, column) for row in down for column in across)
    blanks = [
        GridCell(row, column, "", shaded=(printed_row, printed_column) in shaded)
        for printed_row, row in rows.items()
        for printed_column, column in columns.items()
        if (row, column) not in taken
    ]
    return sorted(cells + blanks, key=lambda cell: (cell.row, cell.column))
