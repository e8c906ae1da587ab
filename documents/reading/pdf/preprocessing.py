"""Preprocessing of page objects before table detection: underlined signs, strikethrough, watermarks and drawn
marks.
"""

from bisect import bisect_left, bisect_right
from statistics import median

from documents.reading.model import BoundingBox
from documents.reading.pdf.geometry import compute_centre, contains_point
from documents.reading.pdf.page_objects import PageObjects, PageWord, RulingLine
from documents.reading.symbols import UNDERLINED
from documents.reading.tables import patterns as language
from documents.reading.tables.superscripts import is_footnote_marks

MAX_DRAWN_MARKS = 1000
# In points.
MAX_TEXT_HEIGHT = 40
POSITION_TOLERANCE = 2.0
# A word this many times the usual height is a watermark.
WATERMARK_HEIGHT_RATIO = 2.5
# A line through a word lies between these shares of its height, and words lie along this much of the line.
STRIKE_FROM, STRIKE_TO, STRIKE_COVER = 0.35, 0.68, 0.7


def remove_watermarks(words: list[PageWord]) -> list[PageWord]:
    median_height = median([word.bottom - word.top for word in words if not word.turn] or [0])
    return [
        word
        for word in words
        if word.turn
        or (height := word.bottom - word.top) < WATERMARK_HEIGHT_RATIO * median_height
        or (height < MAX_TEXT_HEIGHT and (len(word.text) < 4 or word.confidence < 1))
    ]


def convert_underlined_signs(words: list[PageWord], rules: list[RulingLine]) -> None:
    for word in words:
        if word.text in UNDERLINED and any(
            abs(rule.at - word.bottom) < POSITION_TOLERANCE
            and abs(rule.start - word.left) < 0.6 * POSITION_TOLERANCE
            and word.right - POSITION_TOLERANCE < rule.end < word.right + 3 * (word.bottom - word.top)
            for rule in rules
        ):
            word.text = UNDERLINED[word.text]


def remove_struck_words(page_objects: PageObjects) -> list[PageWord]:
    """Remove struck-through words and their lines, as tracked changes print them. Returns the words."""
    level = sorted(
        (w for w in page_objects.words if not w.turn and w.confidence == 1), key=lambda word: word.top
    )
    tops = [word.top for word in level]
    struck: set[int] = set()
    for rule in page_objects.horizontals:
        crossed = [
            word
            for word in level[bisect_left(tops, rule.at - MAX_TEXT_HEIGHT / 4) : bisect_right(tops, rule.at)]
            if STRIKE_FROM * (word.bottom - word.top)
            < rule.at - word.top
            < STRIKE_TO * (word.bottom - word.top)
            and rule.start - POSITION_TOLERANCE < word.left
            and word.right < rule.end + POSITION_TOLERANCE
        ]
        if sum(word.right - word.left for word in crossed) > STRIKE_COVER * (rule.end - rule.start):
            struck.update(map(id, (rule, *crossed)))
    if struck:
        page_objects.words = [word for word in page_objects.words if id(word) not in struck]
        page_objects.horizontals = [rule for rule in page_objects.horizontals if id(rule) not in struck]
    return [word for word in level if id(word) in struck]


def classify_dark_areas(page_objects: PageObjects) -> None:
    """A dark area with text on it is a heading's background. Only a redaction code may stand on a bar."""
    bars: list[BoundingBox] = []
    for bar in page_objects.bars:
        near = (
            bar[0] - POSITION_TOLERANCE,
            bar[1] - POSITION_TOLERANCE,
            bar[2] + POSITION_TOLERANCE,
            bar[3] + POSITION_TOLERANCE,
        )
        own = [
            w.text
            for w in page_objects.words
            if contains_point(near, w.left, w.top) and contains_point(near, w.right, w.bottom)
        ]
        is_shading = own and not any(map(language.REDACTED.fullmatch, [*own, "".join(own)]))
        (page_objects.fills if is_shading else bars).append(bar)
    page_objects.bars = bars


def detect_drawn_marks(shapes: list[BoundingBox], words: list[PageWord]) -> list[PageWord]:
    """Dots and ticks that are drawings or pictures: small shapes that stand clear of text and each other."""
    if not shapes or not words or len(shapes) > MAX_DRAWN_MARKS:
        return []
    size = median(word.bottom - word.top for word in words)
    taken = [
        (w.left, w.top, w.right, w.bottom) for w in words if not is_footnote_marks(w.text) or w.text == "X"
    ]
    marks = []
    for shape in shapes:
        y = compute_centre(shape)[1]
        near = (shape[0] - size / 2, y, shape[2] + size / 2, y)
        if not any(box[0] < near[2] and near[0] < box[2] and box[1] <= y <= box[3] for box in taken):
            marks.append(PageWord("●", shape[0], y - size / 2, shape[2], y + size / 2))
        taken.append(shape)
    return marks
