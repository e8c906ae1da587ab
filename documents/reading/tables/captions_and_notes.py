"""What is printed around a table: its caption above, and its footnotes below and on the next pages."""

import re
from dataclasses import dataclass, field, replace

from documents.reading.grid import TableGrid
from documents.reading.model import SourceLocation, TableNote
from documents.reading.tables import patterns
from documents.reading.tables.locations import merge_locations

CAPTION_LINES = 12
MAX_TITLE_LENGTH = 160
MAX_TITLE_WORDS = 13
MAX_STRAY_LINES = 2
# As shares of a line's height.
PARAGRAPH_GAP = 1.1
WRAP_GAP = 0.5
SAME_SIZE = 0.07
LARGER = 1.12

_TYPED_MARK = re.compile(
    r"(?:([*†‡§¶#]+)|[(\[]?([a-zA-Z]|([a-z])\3{1,2}|a[a-z]|\d{1,2})([.):\]]+|(?=\s)))\s*[=:–-]?\s*"
)
_GENERAL = re.compile(r"(?i)(?:abbreviations?|notes?|key|legend|footnotes?)\b|\(?[A-Z]\)?\s*=")
_HEADING = re.compile(r"\d{1,2}(?:\.\d{1,2})*\.?\s+[A-Z]")
_LEGEND = re.compile(r"[Xx]\s*=\s*")


@dataclass(slots=True)
class TextLine:
    """A line or paragraph outside any table.

    `lead` is a raised mark that opens it, and `gap` the space above it in line heights. In a `hanging` line,
    a tab or a wide space follows the first word.
    """

    text: str
    marks: list[str] = field(default_factory=list)
    lead: str = ""
    bold: bool = False
    size: float = 10
    gap: float = 1
    hanging: bool = False
    place: SourceLocation = field(default_factory=SourceLocation)


def split_caption(lines: list[TextLine]) -> tuple[list[TextLine], str, list[TableNote]]:
    """The lines above a table as those before its caption, the caption, and any remark after it."""
    for index in range(len(lines) - 1, max(len(lines) - CAPTION_LINES, 0) - 1, -1):
        if not is_title(lines[index]):
            continue
        first, end = index, index + 1
        if (
            index
            and not patterns.CAPTION.match(lines[index].text)
            and _is_wrapped_line(lines[index - 1], lines[index])
        ):
            first -= is_title(lines[index - 1])
        elif index and not _is_table_title(lines[index]) and _is_table_title(lines[index - 1]):
            first -= is_title(lines[index - 1])  # an arm's heading under the table's
        while end < len(lines) and end - index < 3 and _is_wrapped_line(lines[end - 1], lines[end]):
            end += 1
        rest = lines[end:]
        remarks = (
            [TableNote("", _join_lines(rest), merge_locations([line.place for line in rest]))] if rest else []
        )
        return lines[:first], _join_lines(lines[first:end]), remarks
    if lines and _is_plain_heading(lines[-1]):
        return lines[:-1], lines[-1].text, []
    return lines, "", []


def _is_table_title(line: TextLine) -> bool:
    return bool(patterns.CAPTION.match(line.text) or patterns.SCHEDULE_TITLE.search(line.text))


def _join_lines(lines: list[TextLine]) -> str:
    return " ".join(line.text for line in lines)


def is_title(line: TextLine) -> bool:
    text = line.text
    if not text or len(text) > MAX_TITLE_LENGTH or line.lead:
        return False
    sentence = text.endswith(".") and not patterns.CONTINUED.search(text)
    if caption := patterns.CAPTION.match(text):
        rest = text[caption.end() :]
        return line.bold or not (re.match(r"[),]|\.?\s+[a-z]", rest) or (sentence and len(rest) < 3))
    short = len(text.split()) <= MAX_TITLE_WORDS and not sentence
    if patterns.SCHEDULE_TITLE.search(text):
        return line.bold or (short and not text[0].islower())
    return _is_plain_heading(line) and bool(patterns.ARM.search(text))


def _is_plain_heading(line: TextLine) -> bool:
    short = len(line.text.split()) <= MAX_TITLE_WORDS and not line.text.endswith((".", ":"))
    return line.bold and short and not line.lead and sum(map(str.isalpha, line.text)) > 3


def _is_wrapped_line(above: TextLine, line: TextLine) -> bool:
    alike = abs(above.size - line.size) < SAME_SIZE * line.size and above.bold == line.bold
    max_gap = PARAGRAPH_GAP if patterns.UNFINISHED.search(above.text) else WRAP_GAP
    return alike and line.gap < max_gap and (line.bold or patterns.is_continuation(above.text, line.text))


class NoteReader:
    """Adds to a grid the notes in the lines that follow it, page after page."""

    def __init__(self, grid: TableGrid, cited: set[str] | None = None) -> None:
        """`cited` are marks in earlier grids of the same table, whose notes may come after this one."""
        self.notes = grid.notes
        self.pending_marks = {mark for cell in grid.cells for mark in cell.marks} | (cited or set())
        texts = {cell.text for cell in grid.cells if cell.text}
        self._signs = {text[-1] for text in texts if patterns.is_sign(text[-1])}
        # Marks that were typed on the line: the 1 of "X(1)", and letters that stand for an X.
        self._typed = {text for text in texts if len(text) == 1 and text.isupper()}
        for bare in filter(None, map(patterns.BARE_MARK.fullmatch, texts)):
            self._typed.update(re.findall(r"\d+", bare[2]))
        self._note: TableNote | None = None
        self._size = 0.0
        self._last_mark = ""

    def read(self, lines: list[TextLine], *, under_table: bool = True) -> bool:
        """Append the notes at the start of `lines`. Returns whether they may continue on the next page."""
        strays, first = 0, True
        for line in lines:
            mark, text = self._parse_leading_mark(line)
            general = bool(_GENERAL.match(line.text)) and (under_table or not _is_plain_heading(line))
            if not (mark or general) and self._is_heading(line):
                repeated_title = patterns.SCHEDULE_TITLE.search(line.text) or patterns.CONTINUED.search(
                    line.text
                )
                if first and not under_table and repeated_title:
                    continue
                return False
            alike = abs(line.size - self._size) < SAME_SIZE * line.size
            unfinished = self._note and not self._note.text.endswith(".")
            follows = unfinished if first else line.gap < PARAGRAPH_GAP
            if mark or general or (under_table and first):
                self._note = TableNote(mark, text, replace(line.place))
                self.notes.append(self._note)
                self.pending_marks.discard(mark)
                self._size, self._last_mark = line.size, mark or self._last_mark
            elif self._note and alike and (follows or (self.pending_marks and self._last_mark)):
                separator = "" if self._note.text.endswith("-") else " "
                self._note.text = f"{self._note.text}{separator}{line.text}".strip()
                self._note.place = merge_locations([self._note.place, line.place])
            elif (strays := strays + 1) > MAX_STRAY_LINES or not self.pending_marks:
                return False
            first = False
        return under_table or len(lines) > strays

    def _is_heading(self, line: TextLine) -> bool:
        if patterns.CAPTION.match(line.text) or _HEADING.match(line.text):
            return line.bold or 0 < LARGER * self._size < line.size or line.gap > PARAGRAPH_GAP
        if line.bold and patterns.SCHEDULE_TITLE.search(line.text):
            return True
        return _is_plain_heading(line) and not self.pending_marks and line.gap > PARAGRAPH_GAP

    def _parse_leading_mark(self, line: TextLine) -> tuple[str, str]:
        """The mark that opens the line, if any, and the rest of it."""
        if line.lead:
            return line.lead, line.text.lstrip(".:) ")
        if line.marks and (legend := _LEGEND.match(line.text)):
            return line.marks[0], line.text[legend.end() :]
        if line.text[:1] in self._signs and not _TYPED_MARK.match(line.text):
            return line.text[0], line.text[1:].lstrip(" =:–-")
        if (typed := _TYPED_MARK.match(line.text)) and not re.match(r"\d+\.\d", line.text):
            mark, rest = typed[1] or typed[2], line.text[typed.end() :]
            sentence = not rest[:1].islower() and (typed[4] or mark.islower())
            legend_entry = mark.isupper() and len(mark) == 1 and typed[0].rstrip().endswith(("=", ":"))
            opens_list = mark == "1" and typed[4] and not self._last_mark
            expected = (mark in self.pending_marks or mark == self._predict_next_mark() or opens_list) and (
                line.hanging or sentence
            )
            expected = expected or (mark in self._typed and rest[:1].isupper() and rest[1:2].islower())
            if (typed[1] or legend_entry or expected) and all(note.mark != mark for note in self.notes):
                return mark, rest
        return "", line.text

    def _predict_next_mark(self) -> str:
        if self._last_mark.isdigit():
            return str(int(self._last_mark) + 1)
        if len(self._last_mark) == 1 and self._last_mark.islower():
            return chr(ord(self._last_mark) + 1)
        return "a"
