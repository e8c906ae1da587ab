"""Word files, spreadsheets and plain text. None has pages, so each is one `DocumentPage` with no size."""

from pathlib import Path

from documents.reading.grid import TableGrid
from documents.reading.model import DocumentPage, ReadingProblem, UnreadableDocumentError


def read_office(path: Path) -> tuple[list[DocumentPage], list[TableGrid], list[ReadingProblem]]:
    """Its text, its tables and what was not read. A grid's `page` counts the tables or sheets from 1."""
    from documents.reading.office import files

    problems: list[ReadingProblem] = []
    kind = files.detect_file_kind(path)
    if kind == "word":
        from documents.reading.office.word import read_word

        text, grids, problems = read_word(path)
    elif kind == "workbook":
        from documents.reading.office.workbook import read_workbook

        text, grids, problems = read_workbook(path)
    elif path.suffix.lower() in (".txt", ".md"):
        text, grids = files.read_text(path), []
    else:
        from documents.reading.office.delimited import read_delimited

        text, grids = read_delimited(files.read_text(path))
    if not text.strip():
        raise UnreadableDocumentError(
            "The file holds no text. If it holds pictures of pages, save it as a PDF."
        )
    return [DocumentPage(number=1, width=0, height=0, text=text)], grids, problems
