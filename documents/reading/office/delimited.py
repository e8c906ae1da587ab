"""A schedule saved as CSV, with any of the separators that spreadsheets write."""

import csv
import io
import re

from documents.reading.grid import TableGrid
from documents.reading.model import UnreadableDocumentError
from documents.reading.office import files
from documents.reading.office.paragraphs import build_paragraph
from documents.reading.office.sheet import SheetContent

SEPARATORS = ",;\t|"
SAMPLE_CHARACTERS = 100_000

_DECLARED = re.compile(r'"?sep=(.)"?$', re.MULTILINE)


def read_delimited(text: str) -> tuple[str, list[TableGrid]]:
    if declared := _DECLARED.match(text):
        separator, text = declared[1], text[declared.end() + 1 :]
    else:
        # csv.Sniffer is misled by titles and footnotes, whose rows are shorter than the table's.
        separator = max(SEPARATORS, key=lambda each: _score_separator(text[:SAMPLE_CHARACTERS], each))
    sheet = SheetContent("")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    cells = 0
    try:
        for row, values in enumerate(reader):
            filled = [(column, each) for column, each in enumerate(values) if each.strip()]
            if not filled:
                continue
            cells += len(filled)
            files.check_limit(len(sheet.rows) + 1, files.MAX_ROWS, "rows")
            files.check_limit(filled[-1][0] + 1, files.MAX_COLUMNS, "columns")
            files.check_limit(cells, files.MAX_CELLS, "filled cells")
            for column, each in filled:
                sheet.add_cell(row, column, [build_paragraph([(False, line)]) for line in each.split("\n")])
    except csv.Error as error:
        message = (
            f"Line {reader.line_num} is not valid CSV ({error}). Look for a stray quotation mark up to there."
        )
        raise UnreadableDocumentError(message) from error
    return sheet.text, sheet.build_grids(1)


def _score_separator(text: str, separator: str) -> int:
    """How many short cells this separator makes. Commas in prose make long ones."""
    rows = csv.reader(io.StringIO(text), delimiter=separator)
    return sum(len(each.strip()) <= 3 for row in rows for each in row[1:]) + (separator in text)
