"""Resolves the footnote marks in a cell to their notes."""

import re

from documents.reading.grid import GridCell
from documents.reading.model import TableNote
from documents.reading.tables import patterns
from documents.reading.tables.fragments import TableFragment

_TYPED = re.compile(
    r"\s*(?:([*†‡§¶]+)|\[\w{1,2}(?:, ?\w{1,2})*\]|(?<=[ X\d])\([a-z](?:, ?[a-z])*\)"
    r"|(?<=[^\W\d] )\(\d{1,2}(?:, ?\d{1,2})*\))$"
)
# A mark that was not raised: "Follow-Upa", "Informed consent2".
_FUSED = re.compile(
    r"(?:(?i:follow-? ?up|screening|visit|treatment|baseline|\))([a-rt-z])|[a-z]{4}(\d{1,2}))$"
)
# One entry of a legend such as "X = required; O = optional".
_ENTRY = re.compile(r"(?:^|[;,.:] )(\S) ?= ?(.+?)(?=[;,.] \S{1,5} ?=|$)")
_LEADING = re.compile(r"([*†‡§¶#]+)(?=[^\W\d])")
_MARK = re.compile(r"[a-z]+|\d+|[*†‡§¶#]+")


def _split_legend_entries(note: TableNote) -> list[TableNote]:
    """A footnote as it is, and a legend as one note for each letter or sign."""
    if note.mark and not (note.mark.isupper() or patterns.is_sign(note.mark)):
        return [note]
    entries = _ENTRY.findall(f"{note.mark} = {note.text}" if note.mark else note.text)
    if note.mark and len(entries) < 2:
        return [note]
    return [
        TableNote(mark, text, note.place) for mark, text in entries if not (mark.islower() or mark.isdigit())
    ]


class FootnoteIndex:
    """A table's notes. A mark means the nearest note at or after its own page, else the last before."""

    def __init__(self, pieces: list[TableFragment]) -> None:
        self.missing: dict[str, int] = {}
        self.by_mark: dict[str, list[tuple[int, TableNote]]] = {}
        # Unlike a legend's letters, these may be cited in the other case.
        self.listed = {note.mark for piece in pieces for note in piece.notes}
        for piece in pieces:
            for note in piece.notes:
                for entry in _split_legend_entries(note):
                    self.by_mark.setdefault(entry.mark, []).append((piece.page, entry))

    def find(self, mark: str, page: int) -> TableNote | None:
        found = self.by_mark.get(mark, [])
        return next((note for at, note in found if at >= page), found[-1][1] if found else None)

    def read(self, cell: GridCell, page: int) -> tuple[str, list[TableNote]]:
        """The cell's text without the marks typed after it, and the notes that it cites."""
        text, marks = cell.text, list(cell.marks)
        if bare := patterns.BARE_MARK.fullmatch(text):
            typed = _MARK.findall(bare[2])
            if all(mark in self.by_mark for mark in typed):
                text, marks = bare[1], marks + typed
        while (suffix := _TYPED.search(text)) and suffix.start():
            typed = _MARK.findall(suffix[0])
            if not (suffix[1] or (typed and all(mark in self.by_mark for mark in typed))):
                break
            text, marks = text[: suffix.start()], typed + marks
        if (prefix := _LEADING.match(text)) and prefix[1] in self.by_mark:
            text, marks = text[prefix.end() :], [prefix[1], *marks]
        while len(text) > 1 and patterns.is_sign(text[-1]) and text[-1] in self.by_mark:
            text, marks = text[:-1].rstrip(), [text[-1], *marks]
        if not marks and (fused := _FUSED.search(text)) and (mark := fused[1] or fused[2]) in self.by_mark:
            text, marks = text.removesuffix(mark), [mark]
        marks = [m.swapcase() if m not in self.by_mark and m.swapcase() in self.listed else m for m in marks]
        for mark in marks:
            if mark not in self.by_mark:
                self.missing.setdefault(mark, page)
        if len(text) == 1 and (text.isupper() or patterns.is_sign(text)) and text != "X":
            marks.append(text)  # a letter or sign that the legend explains
        return text, [note for mark in dict.fromkeys(marks) if (note := self.find(mark, page))]
