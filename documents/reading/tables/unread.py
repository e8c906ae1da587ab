"""Reports the tables, rows and cells that were seen and are not in any schedule."""

from documents.reading.grid import TableGrid
from documents.reading.model import DocumentPage, ReadingProblem
from documents.reading.tables import patterns
from documents.reading.tables.footnotes import FootnoteIndex
from documents.reading.tables.joining import JoinedRow, JoinedTable
from documents.reading.tables.layout import PROSE_LENGTH
from documents.reading.tables.locations import format_page_list

MIN_MARKS = 3
MIN_KINDS = 3
MAX_LISTED_NAMES = 12


def has_marks(line: JoinedRow) -> bool:
    return any(row.marks for row, _, _ in line.parts)


def is_named(line: JoinedRow) -> bool:
    return any(map(str.isalnum, line.name)) and not line.parts[0][0].redacted


def is_quoted_table(table: JoinedTable, earlier: list[JoinedTable], pages: list[DocumentPage]) -> bool:
    """Whether `table` is a summary of changes' copy of one of the `earlier` schedules."""
    number = table.fragments[0].page
    texts = [table.caption, *(page.text for page in pages if page.width and page.number == number)]
    if not any(map(patterns.QUOTED_VERSION.search, texts)):
        return False
    keys = {band.key for band, _ in table.columns}
    return any(2 * len(keys & {band.key for band, _ in other.columns}) > len(keys) for other in earlier)


def report_unparsed_grids(
    grids: list[TableGrid], tables: list[JoinedTable], near: set[int]
) -> list[ReadingProblem]:
    """Grids of marked activities whose header was not found. Fewer activities suffice on the pages `near`."""
    parsed = {
        id(cell) for table in tables for part in table.fragments for row in part.rows for cell in row.cells
    }
    problems = {}
    for grid in grids:
        marks = [
            cell for cell in grid.cells if cell.column and not cell.redacted and patterns.is_mark(cell.text)
        ]
        if (
            len(marks) < MIN_MARKS
            or len({cell.column for cell in marks}) < 2
            or any(id(cell) in parsed for cell in marks)
        ):
            continue
        rows = {cell.row for cell in marks}
        names = [
            cell for cell in grid.cells if not cell.column and cell.row in rows and cell.text[:1].isalpha()
        ]
        kinds = patterns.count_activity_kinds(" | ".join(cell.text for cell in names))
        if names and (grid.page in near or kinds >= MIN_KINDS):
            message = (
                f"A table with marks was not read, because its visits were not found. It has these rows: "
                f"{_format_names([cell.text for cell in names])}."
            )
            problems[grid.page] = ReadingProblem(message, marks[0].place.page)
    return list(problems.values())


def report_omitted_content(table: JoinedTable, title: str, footnotes: FootnoteIndex) -> list[ReadingProblem]:
    return [
        *_report_unnamed_rows(table, title),
        *_report_unmarked_rows(table),
        *_report_missing_notes(table, title, footnotes),
    ]


def _format_names(names: list[str]) -> str:
    more = len(names) - MAX_LISTED_NAMES
    return ", ".join(f"“{name}”" for name in names[:MAX_LISTED_NAMES]) + f" and {more} more" * (more > 0)


def _get_page(line: JoinedRow) -> int | None:
    return line.parts[0][0].cells[0].place.page


def _report_unnamed_rows(table: JoinedTable, title: str) -> list[ReadingProblem]:
    unnamed = [line.parts[0][0] for line in table.lines if not is_named(line)]
    rows = [row for row in unnamed if row.marks or row.redacted]
    if not rows:
        return []
    pages = [page for row in rows if (page := row.cells[0].place.page)]
    page_suffix = f" ({format_page_list(pages)})" if pages else ""
    message = f"“{title}” has rows whose names are redacted or missing{page_suffix}. They were left out."
    return [ReadingProblem(message, min(pages, default=None))]


def _report_unmarked_rows(table: JoinedTable) -> list[ReadingProblem]:
    """Every named row that has no mark, by its likeliest cause."""
    hidden: list[JoinedRow] = []
    noted: list[JoinedRow] = []
    blank: list[JoinedRow] = []
    for line in table.lines:
        rows = [row for row, _, _ in line.parts]
        if not is_named(line) or has_marks(line):
            continue
        if any(row.hidden_visits for row in rows):
            hidden.append(line)
        elif not line.name.endswith("."):  # a sentence is a remark
            is_noted = any(len(cell.text) > PROSE_LENGTH for row in rows for cell in row.notes)
            (noted if is_noted else blank).append(line)
    problems = [
        (hidden, ReadingProblem("The marks of these rows are redacted, so the rows were left out")),
        (
            noted,
            ReadingProblem(
                "These rows have a note but no mark at any visit, so they were left out", None, "warning"
            ),
        ),
        (
            blank,
            ReadingProblem(
                "These rows have no mark, so they were read as headings or left out", None, "info"
            ),
        ),
    ]
    return [
        ReadingProblem(
            f"{one.message}: {_format_names([line.name for line in lines])}.",
            _get_page(lines[0]),
            one.severity,
        )
        for lines, one in problems
        if lines
    ]


def _report_missing_notes(table: JoinedTable, title: str, footnotes: FootnoteIndex) -> list[ReadingProblem]:
    if not footnotes.missing:
        return []
    message = f"“{title}” cites footnotes whose text was not found: {', '.join(footnotes.missing)}."
    has_pages = any(map(_get_page, table.lines))
    return [ReadingProblem(message, min(footnotes.missing.values()) if has_pages else None, "warning")]
