"""Parses a grid into activity rows under visit columns: one fragment of a schedule."""

import re
from dataclasses import dataclass, field, replace

from documents.reading.grid import GridCell, TableGrid
from documents.reading.model import TableNote
from documents.reading.tables import patterns
from documents.reading.tables.layout import (
    MAX_HEADING_LENGTH,
    PROSE_LENGTH,
    CellMatrix,
    ColumnBand,
    TableLayout,
    derive_continuation_layout,
    find_layout,
    split_header,
)

_LETTERED = re.compile(r"([a-z])[.)]? +(?=[A-Z])")
_ARM = re.compile(r"(?i)(?:arm|cohort|group|part) \w{1,3}\b")


@dataclass(slots=True)
class ActivityRow:
    """`marks` is keyed by index into the fragment's visit columns.

    `cells` are all cells that the row covers.
    """

    name: str
    labels: list[GridCell]
    cells: list[GridCell]
    group: str = ""
    group_cell: GridCell | None = None
    marks: dict[int, GridCell] = field(default_factory=dict)
    notes: list[GridCell] = field(default_factory=list)
    redacted: bool = False
    # The indexes of the visit columns in which the row's cell is redacted.
    hidden_visits: list[int] = field(default_factory=list)
    # Two printed rows of marks share this name.
    doubled: bool = False


@dataclass(slots=True)
class TableFragment:
    page: int
    caption: str
    layout: TableLayout
    has_header: bool
    rows: list[ActivityRow]
    notes: list[TableNote]


def parse_fragments(grid: TableGrid, previous: TableLayout | None) -> list[TableFragment]:
    """One fragment, or several where the header repeats. A grid without a header uses the
    layout `previous`.
    """
    matrix = CellMatrix(grid)
    rows, caption, notes = matrix.rows, grid.caption, list(grid.notes)
    fragments: list[TableFragment] = []
    while rows:
        banners = next((i for i, row in enumerate(rows) if not _is_title_row(matrix, row)), len(rows))
        header, body = split_header(matrix, rows[banners:])
        if header:
            for cell in (cell for row in rows[:banners] for cell in row if cell.text):
                if patterns.CAPTION.match(cell.text) or (
                    not caption and len(cell.text) < 2 * MAX_HEADING_LENGTH
                ):
                    caption = cell.text
                else:
                    notes.append(TableNote("", cell.text, cell.place))
            end = _find_header_restart(matrix, header, body)
            body, rows = body[:end], body[end:]
            layout: TableLayout | None = find_layout(matrix, header, body)
        else:
            body, rows = rows, []
            layout = derive_continuation_layout(matrix, previous) if previous else None
        if not layout or not layout.visits or not layout.names:
            break
        notes += _extract_side_notes(matrix, layout, header + body)
        notes += _extract_header_notes(matrix, layout, header)
        fragments.append(
            TableFragment(
                grid.page, caption, layout, bool(header), _parse_rows(matrix, layout, body, notes), notes
            )
        )
        caption, previous = "", layout
    return fragments


def _extract_side_notes(
    matrix: CellMatrix, layout: TableLayout, rows: list[list[GridCell]]
) -> list[TableNote]:
    """Footnotes that are printed in a notes column, each opening with its letter. They leave their cells."""
    cells = [cell for row in rows for cell in row if cell.text]
    notes = []
    for cell in _filter_cells_in_bands(matrix, cells, layout.notes):
        if opening := _LETTERED.match(cell.text):
            notes.append(TableNote(opening[1], cell.text[opening.end() :], replace(cell.place)))
            cell.text = ""
    return notes


def _extract_header_notes(
    matrix: CellMatrix, layout: TableLayout, header: list[list[GridCell]]
) -> list[TableNote]:
    """The sentences in a notes column beside the header's rows, which are about the visits."""
    cells = {id(cell): cell for row in header for cell in row if len(cell.text) > PROSE_LENGTH}
    beside = _filter_cells_in_bands(matrix, list(cells.values()), layout.notes)
    return [
        TableNote("", cell.text, replace(cell.place))
        for cell in beside
        if not _filter_cells_in_bands(matrix, [cell], layout.visits)
    ]


def _is_title_row(matrix: CellMatrix, row: list[GridCell]) -> bool:
    """A title over the table: a banner or, in a spreadsheet, a lone first cell."""
    filled = [cell for cell in row if cell.text]
    lone = len(filled) == 1 and filled[0].column == 0 and filled[0].row_span == 1
    return matrix.is_banner(row) or (
        lone and bool(patterns.SCHEDULE_TITLE.search(filled[0].text) or _ARM.match(filled[0].text))
    )


def _find_header_restart(matrix: CellMatrix, header: list[list[GridCell]], body: list[list[GridCell]]) -> int:
    labels = {row[0].text for row in header if row[0].text}
    for index, row in enumerate(body):
        values = [cell.text for cell in row[1:] if cell.text]
        if index and row[0].text in labels and len(values) > 1 and not any(map(patterns.is_mark, values)):
            above = body[index - 1]
            title = above[0].text if sum(bool(cell.text) for cell in above) == 1 else ""
            titled = patterns.CAPTION.match(title) or patterns.ARM.search(title)
            untitled_top = not above[0].text and not any(patterns.is_mark(cell.text) for cell in above)
            return max(index - bool(titled or untitled_top), 1)
    return len(body)


def _parse_rows(
    matrix: CellMatrix, layout: TableLayout, body: list[list[GridCell]], notes: list[TableNote]
) -> list[ActivityRow]:
    rows: list[ActivityRow] = []
    heading: GridCell | None = None
    # A name with no marks, which rows such as "Serum" and "Urine" under it complete.
    stem = ""
    first = layout.visits[0]
    for cells in body:
        filled = [cell for cell in cells if cell.text]
        named = _filter_cells_in_bands(matrix, filled, layout.names)
        others = [cell for cell in filled if not any(cell is label for label in named)]
        withdrawn = [cell for cell in others if patterns.WITHDRAWN.search(cell.text)]
        others = [cell for cell in others if cell not in withdrawn] if withdrawn else others
        labels = [cell for cell in named if not cell.text.isdigit()] or named
        marks = _map_marks_to_visits(matrix, layout.visits, others)
        remarks = [
            cell
            for cell in _filter_cells_in_bands(matrix, others, layout.notes)
            if not any(cell is m for m in marks.values())
        ]
        remarks += withdrawn
        label = labels[-1] if labels else None
        last = rows[-1] if rows else None
        hidden = any(cell.redacted for cell in _filter_cells_in_bands(matrix, cells, layout.names[-1:]))

        redacted = bool(patterns.REDACTED.fullmatch(label.text)) if label else hidden
        if (
            label
            and not marks
            and not redacted
            and (matrix.overlaps_band(label, first) or (label.bold and label.row_span == 1))
        ):
            if len(label.text) <= MAX_HEADING_LENGTH:
                heading, stem = label, ""
            else:
                notes.append(TableNote("", label.text, label.place))
            continue
        same_label = last and label and last.labels and label is last.labels[-1]
        only_prose = all(len(cell.text) > PROSE_LENGTH or cell.column_span > 2 for cell in marks.values())
        shared = label is not None and label.row_span > 1
        variant = _find_variant_cell(marks) if shared else None
        if variant:
            marks = {index: cell for index, cell in marks.items() if cell is not variant}
        elif last and (same_label or (not label and not hidden and only_prose)):
            last.cells += cells
            if only_prose and last.marks:
                remarks += [
                    cell for cell in others if not patterns.is_mark(cell.text) and cell not in remarks
                ]
                marks = {index: cell for index, cell in marks.items() if patterns.is_mark(cell.text)}
            if last.marks and any(
                patterns.is_mark(cell.text) for i, cell in marks.items() if i not in last.marks
            ):
                if label and (label.redacted or patterns.REDACTED.search(label.text[-4:])):
                    rows.append(ActivityRow("", [], [*cells], marks=marks, redacted=True))
                    continue
                last.doubled = True
            last.marks = marks | last.marks
            last.notes += [cell for cell in remarks if cell not in last.notes]
            continue
        name = label.text if label else ""
        parent = labels[-2] if len(labels) > 1 else heading
        if variant:
            name = f"{name} - {variant.text}"
        elif len(labels) > 1 and _needs_parent(labels[-2], name):
            name, parent = f"{labels[-2].text} - {name}", heading
        elif stem and " " not in name and patterns.QUALIFIER.fullmatch(name):
            name = f"{stem} - {name}"
        else:
            stem = "" if marks else name
        rows.append(
            ActivityRow(
                name, labels, [*cells], parent.text if parent else "", parent, marks, remarks, redacted
            )
        )
        covered = [cell for cell in cells if cell.redacted or patterns.REDACTED.fullmatch(cell.text)]
        rows[-1].hidden_visits = [
            index
            for index, band in enumerate(layout.visits)
            if any(matrix.overlaps_band(cell, band) for cell in covered)
        ]
    return rows


def _find_variant_cell(marks: dict[int, GridCell]) -> GridCell | None:
    """Rows that share a name may each open with a word, such as "Predose", that tells them apart."""
    first = marks.get(0)
    if first is None or patterns.is_mark(first.text) or not 3 < len(first.text) < PROSE_LENGTH:
        return None
    return first if any(patterns.is_mark(cell.text) for cell in marks.values()) else None


def _needs_parent(parent: GridCell, name: str) -> bool:
    """ "Serum" under "Pregnancy test" says too little alone; "Weight" under a category does not."""
    return not parent.bold and bool(patterns.QUALIFIER.fullmatch(name))


def _filter_cells_in_bands(
    matrix: CellMatrix, cells: list[GridCell], bands: list[ColumnBand]
) -> list[GridCell]:
    return (
        [cell for cell in cells if any(matrix.overlaps_band(cell, band) for band in bands)] if bands else []
    )


def _map_marks_to_visits(
    matrix: CellMatrix, visits: list[ColumnBand], cells: list[GridCell]
) -> dict[int, GridCell]:
    marks: dict[int, GridCell] = {}
    opened: tuple[int, GridCell] | None = None
    for cell in cells:
        if patterns.NO_MARK.fullmatch(cell.text) and not (opened and len(cell.text) > 1):
            continue
        if patterns.REDACTED.fullmatch(cell.text):
            continue
        left, right = matrix.get_extent(cell)
        covered = [
            i
            for i, band in enumerate(visits)
            if band.left < right and left < band.right and matrix.overlaps_band(cell, band)
        ]
        if not covered:
            continue
        marks |= dict.fromkeys(covered, cell)
        # An arrow typed as "←" in one cell and "→" in another covers the cells between them.
        if patterns.ENDS_ARROW.search(cell.text):
            if opened:
                marks = dict.fromkeys(range(opened[0], covered[0]), opened[1]) | marks
            opened = None
        elif patterns.STARTS_ARROW.search(cell.text):
            opened = covered[0], cell
    return dict(sorted(marks.items()))
