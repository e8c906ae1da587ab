"""Groups words into lines of text and separates superscript footnote marks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from documents.reading.model import BoundingBox
from documents.reading.pdf.geometry import build_rotation_matrix
from documents.reading.pdf.orientation import rotate_word
from documents.reading.pdf.page_objects import PageWord
from documents.reading.tables.superscripts import MARK, is_footnote_marks, split_superscript_marks

# As shares of the height of a line's text.
SAME_LINE = 0.62
SMALLER = 0.9
RISE = 0.12
FULL_SIZE_RISE = 0.25
TOUCHING = 0.05
JOINED = 0.35
# A line this close to both borders of its cell may have been broken in the middle of a word.
CRAMPED = 1.6
LONG_WORD = 8

_LETTER_MARKS = re.compile(r"[a-z](?:, ?[a-z])*")


@dataclass(slots=True)
class WordLine:
    """`lead` is a raised mark that opens the line, as in a footnote. It is in `marks` too."""

    words: list[PageWord]
    top: float
    bottom: float
    text: str = ""
    marks: list[str] = field(default_factory=list)
    lead: str = ""

    @property
    def size(self) -> float:
        return self.bottom - self.top

    @property
    def box(self) -> BoundingBox:
        return self.words[0].left, self.top, self.words[-1].right, self.bottom


def to_lines(words: list[PageWord]) -> list[WordLine]:
    """Upright words as lines from the top down."""
    lines: list[WordLine] = []
    nearest: WordLine | None = None
    # The largest words create the lines; superscripts then join the nearest line.
    for word in sorted(words, key=lambda word: (round(word.top - word.bottom), word.top)):
        if nearest and word.top == nearest.top and word.bottom == nearest.bottom:
            nearest.words.append(word)
            continue
        middle = (word.top + word.bottom) / 2
        nearest, min_distance = None, SAME_LINE
        for line in lines:
            if line.top - 3 < middle < line.bottom + 3:
                distance = abs(middle - (line.top + line.bottom) / 2) / (line.bottom - line.top or 1)
                if distance < min_distance:
                    nearest, min_distance = line, distance
        if nearest:
            nearest.words.append(word)
        else:
            nearest = WordLine([word], word.top, word.bottom)
            lines.append(nearest)
    lines.sort(key=lambda line: line.top)
    for line in lines:
        line.words.sort(key=lambda word: word.left)
        _set_line_text(line)
    return lines


def _set_line_text(line: WordLine) -> None:
    words, size = line.words, line.size
    if len(words) == 1 and not words[0].raised:
        line.text = words[0].text
        return
    # OCR boxes fit their letters tightly, so only the `raised` flag identifies a superscript.
    measured = words[0].confidence == 1
    full = sorted(word.bottom for word in words if word.bottom - word.top >= SMALLER * size) or [line.bottom]
    baseline = full[len(full) // 2]
    runs: list[list] = []
    right = words[0].left
    for word in words:
        raised = word.raised
        if measured and word.bottom < baseline:
            smaller = word.bottom - word.top < SMALLER * size
            raised = raised or baseline - word.bottom > (RISE if smaller else FULL_SIZE_RISE) * size
        text = (
            word.text if word.left - right < (JOINED if word.joined else TOUCHING) * size else f" {word.text}"
        )
        if runs and runs[-1][0] == raised:
            runs[-1][1] += text
        else:
            runs.append([raised, text])
        right = word.right
    line.text, line.marks, line.lead = split_superscript_marks([(raised, run) for raised, run in runs])


def extract_cell_text(
    words: list[PageWord], box: BoundingBox, is_word: Callable[[str], bool]
) -> tuple[str, list[str]]:
    """The text of a cell in reading order, and its footnote marks."""
    if len(words) == 1 and not words[0].raised:
        return words[0].text, []
    parts, marks = [], []
    for turn in sorted({word.turn for word in words}, reverse=True):
        matrix = build_rotation_matrix(turn, 0, 0)
        own = [rotate_word(word, turn, matrix) if turn else word for word in words if word.turn == turn]
        lines = to_lines(own)
        size = max(line.size for line in lines)
        width = box[3] - box[1] if turn % 2 else box[2] - box[0]
        text, cramped = "", False
        for line, below in zip(lines, [*lines[1:], None], strict=True):
            marks += line.marks
            is_raised = line.size < SMALLER * size or (below is not None and _is_superscript_of(line, below))
            if is_raised and is_footnote_marks(line.text) and own[0].confidence == 1:
                marks += MARK.findall(line.text)  # a mark that wrapped onto a line of its own
            elif line.text:
                text = _join_wrapped_line(text, line.text, cramped, is_word)
                cramped = " " not in line.text and width - (line.box[2] - line.box[0]) < CRAMPED * size
        parts.append(text)
    return " ".join(parts).strip(), marks


def _is_superscript_of(line: WordLine, below: WordLine) -> bool:
    """Whether `line` is full-size letters that are raised so far from the end of `below` that they form a
    line.
    """
    is_at_end = abs(line.box[0] - below.box[2]) < below.size
    return (
        is_at_end
        and below.top < line.bottom + TOUCHING * below.size
        and bool(_LETTER_MARKS.fullmatch(line.text))
    )


def _join_wrapped_line(text: str, line: str, cramped: bool, is_word: Callable[[str], bool]) -> str:
    """Join a line to the text above it, mending a word that the cell's width broke."""
    if not text:
        return line
    before, after = re.search(r"[^\W\d]*-?$", text), re.match(r"[^\W\d]*", line)
    head, tail = before[0] if before else "", after[0] if after else ""
    if text.endswith("-") and not text.endswith(" -"):
        whole = tail.islower() and len(head) > 1 and not is_word(head + tail) and is_word(head[:-1] + tail)
        return (text[:-1] if whole else text) + line
    long = len(head + tail) >= LONG_WORD and len(tail) < len(head) and " " not in text
    if (cramped or long) and tail.islower() and head and is_word(head + tail):
        return text + line
    return f"{text} {line}"
