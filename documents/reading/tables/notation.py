"""Normalizes other schedule notations (shading, Y/N, transposed tables) to marks under visit columns."""

from dataclasses import replace
from itertools import groupby

from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import ReadingProblem
from documents.reading.tables import patterns

SHADED = "■"
EMPTY_BOXES = (*"□☐❏❐❑❒◻◽⬜▢", "[ ]", "[]", "( )")
TICKS = {"1": "X", "y": "X", "true": "X", "0": "", "n": "", "false": ""}
MIN_TICKED_ROWS = 2
MAX_NUMBERED_HEADERS = 3
MIN_SHADED = 5
MIN_KINDS = 3
MIN_VISITS = 3
# With this share of its rows headed by a time, a table lists its visits downwards.
TIMED_ROWS = 0.7


def normalize_notation(grids: list[TableGrid]) -> tuple[list[TableGrid], list[ReadingProblem]]:
    for grid in grids:
        if move_names_first(grid.cells):
            grid.edges = []
        _convert_yes_no_cells(grid)
    grids = [_transpose_grid(grid) if _has_visits_as_rows(grid) else grid for grid in grids]
    runs: list[list[TableGrid]] = []
    for grid in grids:
        if runs and grid.page - runs[-1][-1].page <= 1:
            runs[-1].append(grid)
        else:
            runs.append([grid])
    problems = []
    for run in runs:
        texts = {cell.text for grid in run for cell in grid.cells if cell.column}
        # Beside any other mark, shading means "not at this visit" or is decoration.
        if patterns.SCHEDULE_TITLE.search(run[0].caption) and not any(map(patterns.is_mark, texts)):
            problems += _mark_shading(run)
    return grids, problems


def convert_boolean_marks(rows: list[list[GridCell]]) -> None:
    """A table with no crosses may say 1 and 0, Y and N, or TRUE and FALSE. `rows` hold the filled cells."""
    if any(patterns.is_mark(cell.text) for row in rows for cell in row[1:]):
        return
    ticked = [
        row[1:]
        for row in rows
        if len(row) > 1
        and all(cell.text.lower() in TICKS for cell in row[1:])
        and not patterns.HEADER_LABEL.fullmatch(row[0].text.removeprefix("Study ").partition(" (")[0])
    ]
    # Among other numbers, a 1 is an amount.
    counted = [row for row in rows if len(row) > 1 and all(cell.text.isdigit() for cell in row[1:])]
    if len(ticked) >= max(MIN_TICKED_ROWS, len(counted) - MAX_NUMBERED_HEADERS):
        for cell in (cell for row in ticked for cell in row):
            cell.text = TICKS[cell.text.lower()]


def _convert_yes_no_cells(grid: TableGrid) -> None:
    """Where cells answer yes or no, only a yes is a mark."""
    cells = sorted((cell for cell in grid.cells if cell.text), key=lambda cell: (cell.row, cell.column))
    texts = {cell.text for cell in cells}
    answers = {"N": ""} if "Y" in texts else {}
    if answers and not any(map(patterns.is_mark, texts)):
        answers["Y"] = "X"
    # An empty box is a mark only where the legend gives it a meaning.
    answers |= {box: "" for box in EMPTY_BOXES if not any(box in n.mark + n.text for n in grid.notes)}
    for cell in cells:
        cell.text = answers.get(cell.text, cell.text) if cell.column else cell.text
    convert_boolean_marks([list(row) for _, row in groupby(cells, lambda cell: cell.row)])


def move_names_first(cells: list[GridCell]) -> bool:
    """Move the column of activities to the left, if marks come before it. Returns whether it moved."""
    marked = {cell.column for cell in cells if len(cell.text) < 4 and patterns.is_mark(cell.text)}
    marked = marked or {cell.column for cell in cells if cell.text.lower() in TICKS}
    texts: dict[int, list[str]] = {}
    for cell in cells:
        if cell.text:
            texts.setdefault(cell.column, []).append(cell.text)
    first = min(marked, default=0)
    before = " | ".join(text for column, own in texts.items() if column < first for text in own[1:])
    if not marked or patterns.COMMON_ACTIVITY.search(before):
        return False
    kinds = {
        column: patterns.count_activity_kinds(" | ".join(own))
        + MIN_KINDS * bool(patterns.COLUMN_LABEL.fullmatch(own[0]))
        for column, own in texts.items()
        if column > first and column not in marked and not patterns.NOTES_HEADER.search(own[0])
    }
    names = max(kinds, key=kinds.__getitem__, default=0)
    crossed = any(cell.column_span > 1 and 0 <= names - cell.column < cell.column_span for cell in cells)
    if not names or kinds[names] < MIN_KINDS or crossed:
        return False
    for cell in cells:
        cell.column = 0 if cell.column == names else cell.column + (cell.column < names)
    return True


def _has_visits_as_rows(grid: TableGrid) -> bool:
    marks = [
        cell for cell in grid.cells if cell.column and len(cell.text) < 4 and patterns.is_mark(cell.text)
    ]
    if not marks:
        return False
    row, column = min(cell.row for cell in marks), min(cell.column for cell in marks)
    across = [cell.text for cell in grid.cells if cell.row < row and cell.column >= column and cell.text]
    down = [cell for cell in grid.cells if cell.row >= row and cell.column < column and cell.text]
    corner = [cell.text for cell in grid.cells if cell.row < row and cell.column < column]
    numbered = any(map(patterns.HEADER_LABEL.match, corner))
    timed = {c.row for c in down if patterns.is_visit_like(c.text) or (numbered and c.text[-1].isdigit())}
    return (
        len(timed) >= max(MIN_VISITS, TIMED_ROWS * len({cell.row for cell in down}))
        and 2 * sum(map(patterns.is_visit_like, across)) < len(across)
        and patterns.count_activity_kinds(" | ".join(across)) >= MIN_KINDS
    )


def _transpose_grid(grid: TableGrid) -> TableGrid:
    cells = [
        replace(c, row=c.column, column=c.row, row_span=c.column_span, column_span=c.row_span, bold=False)
        for c in grid.cells
    ]
    return replace(grid, cells=cells, edges=[])


def _mark_shading(run: list[TableGrid]) -> list[ReadingProblem]:
    """Where a schedule prints no marks, its shaded cells are the marks. A shaded name is a heading."""
    shaded: list[GridCell] = []
    for grid in run:
        plain = {c.row for c in grid.cells if not c.column and c.text and not (c.shaded or c.redacted)}
        shaded += [c for c in grid.cells if c.row in plain and (c.shaded or c.redacted) and not c.text]
    if len(shaded) < MIN_SHADED:
        return []
    for cell in shaded:
        cell.text, cell.redacted = SHADED, False
    message = "The schedule has no marks, so each shaded cell was read as “done at this visit”. Check that."
    return [ReadingProblem(message, shaded[0].place.page)]
