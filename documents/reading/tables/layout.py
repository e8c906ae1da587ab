"""Which rows of a grid are its header, and which columns hold names, visits and notes."""

import re
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from documents.reading.grid import GridCell, TableGrid
from documents.reading.tables import patterns

MAX_HEADER_ROWS = 12
MAX_LABEL_LENGTH = 70
MAX_HEADING_LENGTH = 90
PROSE_LENGTH = 25
# Shares of a width.
FULL_WIDTH = 0.85
OVERLAP = 0.5
OFF_CENTRE = 0.25

_DESCRIBES_VISIT = re.compile(r"(?i)^(?:\w+ time ?point\W?s?\W?|fasting (?:status|state)|location|setting)$")


@dataclass(slots=True)
class ColumnBand:
    """A printed column: where it lies, and its header cells from the top, each with its row's label."""

    left: float
    right: float
    header: list[tuple[GridCell, GridCell | None]] = field(default_factory=list)

    # Whether a redaction covers a header cell of this column.
    is_redacted: bool = False
    # Whether a header cell of this column holds ink from which OCR read no text.
    is_illegible: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        return tuple(key for cell, _ in self.header if (key := patterns.to_comparison_key(cell.text)))


@dataclass(slots=True)
class TableLayout:
    names: list[ColumnBand]
    visits: list[ColumnBand]
    notes: list[ColumnBand]
    edges: list[float]


class CellMatrix:
    """A grid's cells by row. A cell that spans rows is in each of them."""

    def __init__(self, grid: TableGrid) -> None:
        self.width = max((cell.column + cell.column_span for cell in grid.cells), default=0)
        self.edges = grid.edges or [float(column) for column in range(self.width + 1)]
        by_row: dict[int, list[GridCell]] = {}
        for cell in sorted(grid.cells, key=lambda cell: cell.column):
            for row in range(cell.row, cell.row + cell.row_span):
                by_row.setdefault(row, []).append(cell)
        self.rows = [
            cells
            for _, cells in sorted(by_row.items())
            if any(c.text or c.redacted or c.marks for c in cells)
        ]

    def get_extent(self, cell: GridCell) -> tuple[float, float]:
        return self.edges[cell.column], self.edges[cell.column + cell.column_span]

    def overlaps_band(self, cell: GridCell, band: ColumnBand) -> bool:
        left, right = self.get_extent(cell)
        shared = min(right, band.right) - max(left, band.left)
        return shared > OVERLAP * min(right - left, band.right - band.left)

    def is_banner(self, row: list[GridCell]) -> bool:
        """One cell across the whole table."""
        filled = [cell for cell in row if cell.text]
        if len(filled) != 1:
            return False
        left, right = self.get_extent(filled[0])
        return filled[0].column == 0 and right - left > FULL_WIDTH * (self.edges[-1] - self.edges[0])


def _find_first_visit_column(rows: list[list[GridCell]]) -> int:
    """Where the marks start or, on a page whose first visits have none, the headings above them."""
    marked = [[cell.column for cell in row if cell.column and patterns.is_mark(cell.text)] for row in rows]
    columns = [column for own in marked for column in own]
    for row in rows[: min(next((i for i, own in enumerate(marked) if own), 0), MAX_HEADER_ROWS)]:
        timed = [cell.column for cell in row if cell.column and patterns.is_visit_like(cell.text)]
        columns += timed[:1] * (len(timed) > 2)
    return min(columns, default=1)


def split_header(
    matrix: CellMatrix, rows: list[list[GridCell]]
) -> tuple[list[list[GridCell]], list[list[GridCell]]]:
    """The header's rows and the body's. A grid that continues another may have no header."""
    start = _find_first_visit_column(rows)
    chosen: list[int] = []
    strict = False
    for index, row in enumerate(rows[:MAX_HEADER_ROWS]):
        labels = [cell for cell in row if cell.text and cell.column + cell.column_span <= start]
        values = [
            cell for cell in row if cell.text and cell.column and cell.column + cell.column_span > start
        ]
        label = labels[0] if labels else None
        marks = sum(patterns.is_mark(cell.text) for cell in values)
        if chosen and label and _is_redacted_header_row(row, label, rows[chosen[-1]], matrix.width):
            chosen.append(index)
            continue
        if not values or matrix.is_banner(row):
            only_labels = labels and all(_is_column_label(cell.text) for cell in labels)
            if only_labels and not strict:
                chosen.append(index)
            else:
                strict = bool(chosen)
            continue
        if chosen and not label and _is_rest_of_note(values):
            break
        titled = label is not None and _is_header_label(label.text)
        if marks:
            if not titled and (strict or not chosen):
                break
            strict = True  # such as "Fasting visit", which more header rows may follow
            continue
        inherited = label is None or (chosen and any(label is cell for cell in rows[chosen[-1]]))
        timed = 2 * sum(patterns.is_visit_like(cell.text) for cell in values) > len(values)
        activity = label is not None and patterns.COMMON_ACTIVITY.search(label.text)
        if strict:
            belongs = titled and not activity and 2 * len(values) > matrix.width
        else:
            several = len(values) > 1 and not activity
            belongs = titled or inherited or (timed and (several or not chosen)) or (several and not chosen)
            named = label is not None and (
                _is_column_label(label.text)
                or _DESCRIBES_VISIT.search(label.text)
                or (not chosen and patterns.COLUMN_LABEL.fullmatch(labels[-1].text))
            )
            belongs = belongs or bool(named)
        if not belongs:
            break
        chosen.append(index)
    # Days and windows are sometimes printed under the last activity.
    for index in range(len(rows) - 1, max(chosen, default=len(rows)) + 1, -1):
        label, *values = rows[index]
        if not patterns.TIME_LABEL.fullmatch(label.text) or any(
            patterns.is_mark(cell.text) for cell in values
        ):
            break
        if all(label.text != rows[above][0].text for above in chosen):
            chosen.append(index)
    header = [rows[index] for index in sorted(chosen)]
    if not _has_visit_headings(header):
        return [], rows
    return header, [row for index, row in enumerate(rows) if index not in chosen]


def _is_redacted_header_row(row: list[GridCell], label: GridCell, above: list[GridCell], width: int) -> bool:
    """Whether `row` is mostly redacted, and has a header label or shares a bar with `above`."""
    hidden = [cell for cell in row if cell.redacted]
    is_same_bar = any(cell is other for cell in hidden for other in above)
    is_mostly_hidden = 2 * sum(cell.column_span for cell in hidden) > width
    return is_mostly_hidden and (is_same_bar or _is_header_label(label.text)) and not label.redacted


def _is_rest_of_note(values: list[GridCell]) -> bool:
    """Prose in one column under a repeated header is what the page break cut from the last row."""
    cell, *others = values
    return not others and cell.column_span == cell.row_span == 1 and len(cell.text) > MAX_HEADING_LENGTH


def _is_column_label(text: str) -> bool:
    return bool(
        patterns.COLUMN_LABEL.fullmatch(text)
        or (len(text) < PROSE_LENGTH and patterns.NOTES_HEADER.search(text))
    )


def _is_header_label(text: str) -> bool:
    """ "Study day" and "Weeks from randomisation" are; "24-hour urine" and "Diary (7 days)" are not."""
    label = patterns.HEADER_LABEL.search(text)
    activity = patterns.COMMON_ACTIVITY.search(text)
    if not label or text[: label.start()].rstrip(" -")[-1:].isdigit():
        return False
    first = not activity or label.start() < activity.start()
    return first and (len(text) <= MAX_LABEL_LENGTH or label.start() < PROSE_LENGTH)


def _has_visit_headings(header: list[list[GridCell]]) -> bool:
    cells = [cell for row in header for cell in row if cell.text]
    short = [cell for cell in cells if cell.column and len(cell.text) <= MAX_HEADING_LENGTH]
    return len({cell.column for cell in short}) > 1 and any(
        patterns.is_visit_like(cell.text) or _is_header_label(cell.text) for cell in cells
    )


def find_layout(matrix: CellMatrix, header: list[list[GridCell]], body: list[list[GridCell]]) -> TableLayout:
    layout = TableLayout([], [], [], matrix.edges)
    filled = [cell for row in body if not matrix.is_banner(row) for cell in row if cell.text]
    names: list[str] = []
    for band in _find_column_bands(matrix, header, body):
        width = band.right - band.left
        own = [
            cell.text
            for cell in filled
            if (extent := matrix.get_extent(cell))[1] - extent[0] < 1.5 * width
            and matrix.overlaps_band(cell, band)
        ]
        marks = sum(map(patterns.is_mark, own))
        headings = [cell for cell, _ in band.header if cell.column or not layout.names]
        narrow = [cell.text for cell in headings if (e := matrix.get_extent(cell))[1] - e[0] < 1.5 * width]
        timed = any(patterns.is_visit_like(cell.text) or _has_number(cell.text) for cell in headings)
        prose = 2 * sum(len(text) > PROSE_LENGTH for text in own) > len(own)
        is_notes = any(patterns.NOTES_HEADER.search(text) for text in narrow) and not any(
            _is_column_label(text) and not patterns.NOTES_HEADER.search(text) for text in narrow
        )
        if is_notes and (layout.names or _has_only_notes_headings(narrow)) and not (marks and timed):
            layout.notes.append(band)
        elif not layout.names:
            if own or band.header:
                layout.names.append(band)
                names = own
        elif marks:
            layout.visits.append(band)
        elif not layout.visits and (not timed or _is_name_column(own, body)):
            references = own and all(map(patterns.REFERENCE.fullmatch, own))
            if references or (
                narrow
                and not any(
                    _is_header_label(text) or patterns.COLUMN_LABEL.fullmatch(text) for text in narrow
                )
                and _is_descriptive_column(own, names)
            ):
                layout.notes.append(band)
            else:
                layout.names.append(band)
                names = own
        elif (
            own and (prose or not timed) and not any(map(patterns.is_visit_like, _filter_short_texts(narrow)))
        ):
            layout.notes.append(band)
        elif narrow or (headings and own):
            layout.visits.append(band)
    _assign_row_labels(matrix, header, layout)
    return layout


def _has_only_notes_headings(headings: list[str]) -> bool:
    return all(len(text) < PROSE_LENGTH and patterns.NOTES_HEADER.search(text) for text in headings)


def _filter_short_texts(texts: list[str]) -> list[str]:
    return [text for text in texts if len(text) <= MAX_HEADING_LENGTH]


def _has_number(text: str) -> bool:
    return any(map(str.isdigit, text))


def _is_name_column(texts: list[str], body: list[list[GridCell]]) -> bool:
    return 2 * sum(len(text) > 8 for text in set(texts)) > len(body)


def _is_descriptive_column(texts: list[str], names: list[str]) -> bool:
    """Whether a column says something about the activities named before it, such as who does them."""
    kinds, named_kinds = (patterns.count_activity_kinds(" | ".join(each)) for each in (texts, names))
    if (
        2 * sum(len(text) > MAX_LABEL_LENGTH // 2 for text in texts) > len(texts)
        and named_kinds > kinds
        and len(texts) < len(names)
    ):
        return True
    repetitive = 2 * len(set(texts)) <= len(set(names)) <= 2 * len(texts)
    return len(set(texts)) <= len(set(names)) and (named_kinds > 2 * kinds + 1 or (repetitive and not kinds))


def _find_column_bands(
    matrix: CellMatrix, header: list[list[GridCell]], body: list[list[GridCell]]
) -> list[ColumnBand]:
    """The columns that the header draws. Borders that miss each other leave slivers, which are dropped."""
    stacks: list[list[GridCell]] = [[] for _ in range(matrix.width)]
    for row in header:
        for cell in row:
            for stack in stacks[cell.column : cell.column + cell.column_span]:
                if not (stack and stack[-1] is cell):
                    stack.append(cell)
    # Under one heading, the body may still have two columns of marks, or of names.
    parted = {
        other.column
        for row in body
        for one, other in pairwise(row)
        if one.text
        and other.text
        and [*map(id, stacks[one.column])] == [*map(id, stacks[other.column + other.column_span - 1])]
    }
    bands, part = [], 0
    keys = []
    for column, stack in enumerate(stacks):
        part += column in parted or not stack
        keys.append((part, *map(id, stack)))
    for _, group in groupby(range(matrix.width), keys.__getitem__):
        columns = list(group)
        band = ColumnBand(matrix.edges[columns[0]], matrix.edges[columns[-1] + 1])
        band.header = [(cell, None) for cell in stacks[columns[0]] if cell.text]
        band.is_redacted = any(
            cell.redacted or patterns.REDACTED.fullmatch(cell.text) for cell in stacks[columns[0]]
        )
        band.is_illegible = any(cell.confidence == 0 for cell in stacks[columns[0]])
        near = [*stacks[columns[0]], *(cell for row in body for cell in row if cell.column in columns)]
        if any((e := matrix.get_extent(cell))[1] - e[0] < 2 * (band.right - band.left) for cell in near):
            bands.append(band)
    return bands


def _assign_row_labels(matrix: CellMatrix, header: list[list[GridCell]], layout: TableLayout) -> None:
    if not layout.visits:
        return
    labels: dict[int, GridCell | None] = {}
    for row in header:
        left = [cell for cell in row if cell.text and matrix.get_extent(cell)[1] <= layout.visits[0].left]
        label = next(
            (cell for cell in reversed(left) if _is_header_label(cell.text)), left[0] if left else None
        )
        for cell in row:
            # A cell that spans rows takes the label of the first that has one.
            labels[id(cell)] = labels.get(id(cell)) or label
        if not label and any(
            cell.confidence == 0 and matrix.get_extent(cell)[1] <= layout.visits[0].left for cell in row
        ):
            # Without its label, what the row's cells mean is unknown.
            for band in layout.visits:
                band.is_illegible |= any(cell is own for cell in row for own, _ in band.header)
    for band in layout.visits:
        band.header = [(cell, labels[id(cell)]) for cell, _ in band.header]


def derive_continuation_layout(matrix: CellMatrix, previous: TableLayout) -> TableLayout | None:
    """The layout of the table that a grid with no header continues, moved onto that grid, if it fits."""
    old, new = previous.edges, matrix.edges
    marks = [matrix.get_extent(cell) for row in matrix.rows for cell in row if patterns.is_mark(cell.text)]
    middles = [(left + right) / 2 for left, right in marks]

    def is_aligned(shift: float) -> bool:
        """Whether the marks stand under the middles of the earlier columns."""
        centred = sum(
            any(
                abs(x - shift - (b.left + b.right) / 2) < OFF_CENTRE * (b.right - b.left)
                for b in previous.visits
            )
            for x in middles
        )
        return bool(marks) and centred >= FULL_WIDTH * len(marks)

    shift = next(filter(is_aligned, (0.0, new[0] - old[0])), None)
    if shift is not None:
        position = {x: x + shift for x in old}
    elif len(old) == len(new):
        position = dict(zip(old, new, strict=True))
    else:
        return None

    def shift_bands(bands: list[ColumnBand]) -> list[ColumnBand]:
        return [ColumnBand(position[band.left], position[band.right], band.header) for band in bands]

    return TableLayout(
        shift_bands(previous.names),
        shift_bands(previous.visits),
        shift_bands(previous.notes),
        sorted(position.values()),
    )
