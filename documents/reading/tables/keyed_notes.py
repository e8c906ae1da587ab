"""Notes that are printed in a table of their own, each beside its activity's name."""

from documents.reading.grid import GridCell, TableGrid
from documents.reading.tables import patterns
from documents.reading.tables.joining import MAX_PAGE_GAP, JoinedTable

MAX_COLUMNS = 3
MAX_NAME_LENGTH = 80
MIN_ENTRIES = 2


def has_keyed_notes(grid: TableGrid) -> bool:
    if any(cell.column >= MAX_COLUMNS or patterns.is_mark(cell.text) for cell in grid.cells):
        return False
    names = (cell.text for cell in grid.cells if not cell.column and len(cell.text) <= MAX_NAME_LENGTH)
    return patterns.count_activity_kinds(" | ".join(names)) >= MIN_ENTRIES


def attach_keyed_notes(table: JoinedTable, grids: list[TableGrid]) -> None:
    """Give the schedule's rows their notes from any such table that follows it closely."""
    rows = {patterns.to_comparison_key(line.name): line.parts[0][0] for line in table.lines if line.name}
    first, last = table.fragments[0].page, table.fragments[-1].page + MAX_PAGE_GAP
    for grid in grids:
        if not (first <= grid.page <= last and has_keyed_notes(grid)):
            continue
        own = {id(cell) for fragment in table.fragments for row in fragment.rows for cell in row.cells}
        if any(id(cell) in own for cell in grid.cells):
            continue
        names = {cell.row: patterns.to_comparison_key(cell.text) for cell in grid.cells if not cell.column}
        notes: list[GridCell] = [c for c in grid.cells if c.column and c.text and names.get(c.row) in rows]
        if len({cell.row for cell in notes}) >= MIN_ENTRIES:
            for cell in notes:
                rows[names[cell.row]].notes.append(cell)
