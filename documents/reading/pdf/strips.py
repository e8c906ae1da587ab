"""Splits a table's lines into whitespace-separated segments, and finds row boundaries where there are no
ruling lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from documents.reading.pdf.lines import to_lines
from documents.reading.pdf.page_objects import PageWord
from documents.reading.tables import patterns as language

# As shares of the text's height.
PHRASE_GAP = 0.55
NUMBER_GAP = 0.2
ROW_GAP = 0.15
# A heading for several columns makes its line this much emptier than the next.
MAX_HEADING_PHRASE_RATIO = 0.7
BULLETS = "•▪○◦■●"


@dataclass(slots=True)
class TextSegment:
    text: str
    left: float
    right: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


@dataclass(slots=True)
class TextStrip:
    """A line of text, or the height that a row of rotated headings takes up."""

    phrases: list[TextSegment]
    top: float
    bottom: float
    size: float
    is_note: bool = False
    bold: bool = False

    @property
    def text(self) -> str:
        return " ".join(phrase.text for phrase in self.phrases)

    def join_text_between(self, left: float, right: float) -> str:
        return " ".join(phrase.text for phrase in self.phrases if left < phrase.middle < right)

    def find_marks(self, right_of: float) -> list[TextSegment]:
        """Marks that stand alone. One that has only prose after it is a bullet."""
        marks = [p for p in self.phrases if p.left > right_of and language.BARE_MARK.fullmatch(p.text)]
        is_bullet = len(marks) == 1 and marks[0].text in BULLETS and marks[0] is self.phrases[0]
        return [] if is_bullet and len(self.phrases) > 1 else marks


def to_strips(words: list[PageWord], borders: Sequence[float] = ()) -> list[TextStrip]:
    """Segments end at wide spaces and at `borders`, the x positions of vertical rules."""
    strips = []
    for line in to_lines([word for word in words if not word.turn]):
        phrases: list[TextSegment] = []
        for word in line.words:
            numbers = phrases and word.text.isdigit() and phrases[-1].text.lstrip("-–−±").isdigit()
            near = (
                phrases
                and word.left - phrases[-1].right < (NUMBER_GAP if numbers else PHRASE_GAP) * line.size
            )
            if near and not any(phrases[-1].right - 1 < x < word.left + 1 for x in borders):
                phrases[-1].text += word.text if word.joined else f" {word.text}"
                phrases[-1].right = max(phrases[-1].right, word.right)
            else:
                phrases.append(TextSegment(word.text, word.left, word.right))
        strips.append(
            TextStrip(phrases, line.top, line.bottom, line.size, bool(line.lead), line.words[0].bold)
        )
    for rotated in _build_rotated_strips([word for word in words if word.turn % 2]):
        beside = [s for s in strips if rotated.top < (s.top + s.bottom) / 2 < rotated.bottom]
        rotated.phrases = _merge_segments(
            rotated.phrases + [phrase for s in beside for phrase in s.phrases], 0
        )
        rotated.top = min(strip.top for strip in (rotated, *beside))
        strips = [strip for strip in strips if strip not in beside] + [rotated]
    return sorted(strips, key=lambda strip: strip.top)


def _build_rotated_strips(words: list[PageWord]) -> list[TextStrip]:
    """Rows of rotated headings. A lone line of rotated text is a margin's stamp."""
    if not words:
        return []
    size = median(word.right - word.left for word in words)
    strips: list[TextStrip] = []
    for word in sorted(words, key=lambda word: word.top):
        if not strips or word.top > strips[-1].bottom + PHRASE_GAP * size:
            strips.append(TextStrip([], word.top, word.bottom, size))
        strips[-1].phrases.append(TextSegment(word.text, word.left, word.right))
        strips[-1].bottom = max(strips[-1].bottom, word.bottom)
    for strip in strips:
        strip.phrases = _merge_segments(strip.phrases, 2 * ROW_GAP * size)
    return [strip for strip in strips if len(strip.phrases) > 1]


def _merge_segments(phrases: list[TextSegment], gap: float) -> list[TextSegment]:
    merged: list[TextSegment] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.left):
        if merged and phrase.left < merged[-1].right + gap:
            merged[-1] = TextSegment(
                f"{merged[-1].text} {phrase.text}", merged[-1].left, max(merged[-1].right, phrase.right)
            )
        else:
            merged.append(phrase)
    return merged


def find_row_breaks(strips: list[TextStrip], left: float, right: float) -> list[float]:
    """The y positions of row boundaries in an unruled body whose activity names lie between `left` and
    `right`.
    """
    own = [
        (s, s.join_text_between(left, right) or _extract_group_heading(s, left), bool(s.find_marks(right)))
        for s in strips
    ]
    own = [(strip, label, marked) for strip, label, marked in own if label or marked]
    gaps = [(below[0].top - above[0].bottom, above[2] and below[2]) for above, below in pairwise(own)]
    # Lines of one name are often closer together than rows are.
    usual = min((gap for gap, are_rows in gaps if are_rows), default=0)
    breaks = []
    name, has_marks = "", False
    for index, (strip, label, marked) in enumerate(own):
        if index:
            close = gaps[index - 1][0] < usual - ROW_GAP * strip.size
            wrapped = close or not label or not name or language.is_continuation(name, label)
            if not wrapped or (has_marks and marked):
                breaks.append(_find_widest_gap(strips, own[index - 1][0], strip))
                name, has_marks = "", False
        name, has_marks = f"{name} {label}".strip(), has_marks or marked
    return breaks


def _extract_group_heading(strip: TextStrip, left: float) -> str:
    """A group's heading starts in the first column, even where that holds notes and the names come next."""
    text = strip.join_text_between(0, left)
    return text if strip.bold and len(strip.phrases) == 1 else ""


def _find_widest_gap(strips: list[TextStrip], above: TextStrip, below: TextStrip) -> float:
    """Lines of a notes column may come between two rows' own."""
    between = [strip for strip in strips if above.top <= strip.top <= below.top]
    upper, lower = max(
        reversed(list(pairwise(between))), key=lambda pair: round(pair[1].top - pair[0].bottom)
    )
    return (upper.bottom + lower.top) / 2


def find_header_breaks(strips: list[TextStrip], names_right: float) -> list[float]:
    """A header line starts a row if it has its own label, or lies under a heading for several columns."""
    valued = [(s, count) for s in strips if (count := sum(p.middle > names_right for p in s.phrases))]
    breaks = []
    for (upper, upper_count), (strip, count) in pairwise(valued):
        since = [s for s in strips if upper.top < s.top <= strip.top] or [strip]
        under = since[0]
        label = " ".join(s.join_text_between(0, names_right) for s in since).strip()
        labelled = label and not language.is_continuation(upper.join_text_between(0, names_right), label)
        if labelled or upper_count < MAX_HEADING_PHRASE_RATIO * count:
            breaks.append((upper.bottom + under.top) / 2)
    return breaks
