"""Tables with no vertical rules: the rules that they leave out, inferred from how their text lines up."""

import re
from itertools import pairwise
from statistics import median

from documents.reading.pdf.lattice import TableFrame
from documents.reading.pdf.page_objects import PageObjects, PageWord, RulingLine
from documents.reading.pdf.strips import (
    TextSegment,
    TextStrip,
    find_header_breaks,
    find_row_breaks,
    to_strips,
)
from documents.reading.tables import patterns as language

# As shares of the text's height.
MAX_LINE_GAP = 2.4
MARGIN = 0.4
MIN_NAME_LENGTH = 3
MAX_HEADER_LINES = 12
# A rule this share of the table's width parts two rows; a line with this share of the headings names columns.
MAJORITY_RATIO = 0.7

_NOTE = re.compile(r"(?:[a-z]|\d{1,2})[.)]? +[A-Z]|[*†‡]|(?i:abbreviations?|notes?):|.*=")

ColumnExtent = list[float]


def infer_frames(page_objects: PageObjects, words: list[PageWord]) -> list[TableFrame]:
    """A frame for each run of lines that have marks standing in columns."""
    strips = to_strips(words)
    if not strips:
        return []
    margin = min(s.phrases[0].left for s in strips) + MIN_NAME_LENGTH * median(s.size for s in strips)
    marked = {i: marks for i, strip in enumerate(strips) if (marks := strip.find_marks(margin))}
    edge = min((marks[0].left for marks in marked.values()), default=0)
    runs: list[list[int]] = []
    for index in marked:
        if runs and not _has_table_break(strips[runs[-1][-1] + 1 : index], edge):
            runs[-1].append(index)
        else:
            runs.append([index])
    frames, min_index = [], 0
    for run in runs:
        marks = [mark for index in run for mark in marked[index]]
        edge = min(mark.left for mark in marks)
        if run[0] < min_index:
            continue
        first, last = (
            _find_first_line(strips, run[0], min_index, edge),
            _find_last_line(strips, run[-1], edge),
        )
        count = max((i + 1 for i in range(first, run[0]) if _is_header_line(strips[i], edge)), default=first)
        if len(marks) > 1 or count > first:
            frames += _build_frame(page_objects, strips[first:count], strips[count : last + 1], marks)
            min_index = last + 1
    return frames


def _is_prose(strip: TextStrip, edge: float) -> bool:
    """A caption, footnote or paragraph runs from the names' column on under the marks."""
    first = strip.phrases[0]
    crosses = first.left < edge - MIN_NAME_LENGTH * strip.size and first.right > edge + strip.size
    return crosses or strip.is_note or bool(language.CAPTION.match(first.text) and len(strip.phrases) < 3)


def _has_table_break(between: list[TextStrip], edge: float) -> bool:
    """Whether a caption, a paragraph or a new header comes between two lines with marks."""
    return sum(_is_prose(strip, edge) for strip in between) > 1 or any(
        language.SCHEDULE_TITLE.search(strip.text)
        or (len(strip.phrases) > 3 and language.HEADER_LABEL.match(strip.text))
        for strip in between
    )


def _find_first_line(strips: list[TextStrip], start: int, min_index: int, edge: float) -> int:
    first, headings = start, 0
    while first > min_index and headings < MAX_HEADER_LINES:
        strip = strips[first - 1]
        heads = _is_header_line(strip, edge)
        max_gap = MAX_LINE_GAP * strip.size * (2 if headings and heads else 1)  # rotated headings need room
        apart = strips[first].top - strip.bottom > max_gap
        above_header = headings and not heads and not _is_header_line(strips[max(first - 2, 0)], edge)
        if apart or above_header or _is_prose(strip, edge) or language.SCHEDULE_TITLE.search(strip.text):
            break
        first, headings = first - 1, headings + heads
    return first


def _find_last_line(strips: list[TextStrip], last: int, edge: float) -> int:
    for above, strip in pairwise(strips[last:]):
        apart = strip.top - above.bottom > MAX_LINE_GAP / 2 * strip.size
        if apart or _is_prose(strip, edge) or _NOTE.match(strip.text) or strip.size > 1.1 * above.size:
            break
        last += 1
    return last


def _is_header_line(strip: TextStrip, edge: float) -> bool:
    label = strip.join_text_between(0, edge - strip.size)
    values = [phrase.text for phrase in strip.phrases if phrase.right > edge]
    if not values or (language.COMMON_ACTIVITY.search(label) and not language.HEADER_LABEL.search(label)):
        return False
    return len(values) > 1 or language.is_visit_like(values[0]) or bool(language.HEADER_LABEL.search(label))


def _build_frame(
    page_objects: PageObjects, header: list[TextStrip], body: list[TextStrip], marks: list[TextSegment]
) -> list[TableFrame]:
    size = median(strip.size for strip in body)
    columns = _infer_columns(header, body, marks)
    edge = min(mark.left for mark in marks)
    before = [column for column in columns if column[1] < edge]
    if not before:
        return []
    names = max(before, key=lambda column: sum(_is_name(strip.join_text_between(*column)) for strip in body))
    strips = header + body
    left = min(strip.phrases[0].left for strip in strips) - MARGIN * size
    right = max(strip.phrases[-1].right for strip in strips) + MARGIN * size
    top, bottom = strips[0].top - MARGIN * size, strips[-1].bottom + MARGIN * size
    xs = [_compute_column_boundary(one, other, size) for one, other in pairwise(columns)]
    names_left, names_right = [left, *xs][columns.index(names)], xs[columns.index(names)]
    if not header:  # some columns may be empty on this page, so a mark claims only the space around it
        mark_boundaries = [
            x for low, high in columns if low >= edge for x in (low - size / 2, high + size / 2)
        ]
        xs = sorted([*(x for x in xs if x < edge - size), *mark_boundaries])
        right = max(right, xs[-1])
    else:  # as much room after the last column as before it, so that its marks stand in its middle
        right = max(right, sum(columns[-1]) - xs[-1])

    drawn = [
        rule.at
        for rule in page_objects.horizontals
        if top + size < rule.at < bottom - size and rule.end - rule.start > MAJORITY_RATIO * (right - left)
    ]
    body_top = (header[-1].bottom + body[0].top) / 2 if header else top
    ruled = [y for y in drawn if y > body[0].bottom]
    each_ruled = ruled and len(ruled) + 1 >= MAJORITY_RATIO * sum(
        bool(strip.find_marks(names_right)) for strip in body
    )
    in_header = [y for y in drawn if header and y < header[-1].top] or find_header_breaks(header, names_right)
    in_body = ruled if each_ruled else find_row_breaks(body, names_left, names_right)
    ys = sorted({top, *in_header, body_top, *in_body, bottom})

    verticals = [RulingLine(left, top, bottom), RulingLine(right, top, bottom)]
    notes_headings = [p for strip in header for p in strip.phrases if language.NOTES_HEADER.search(p.text)]
    centres = [
        (low + high) / 2
        for low, high in columns
        if low > names_right and not any(low <= phrase.middle <= high for phrase in notes_headings)
    ]
    for upper, lower in pairwise(ys):
        inside = [
            p for strip in strips if upper < (strip.top + strip.bottom) / 2 < lower for p in strip.phrases
        ]
        if lower < body_top:
            inside += _extend_headings(
                [p for p in inside if p.left > names_right and p not in notes_headings], centres
            )
        verticals += [
            RulingLine(x, upper, lower) for x in xs if not any(p.left < x < p.right for p in inside)
        ]
    return [TableFrame([RulingLine(y, left, right) for y in ys], verticals)]


def _is_name(text: str) -> bool:
    return sum(map(str.isalpha, text)) >= MIN_NAME_LENGTH and not text.endswith(".")


def _compute_column_boundary(one: ColumnExtent, other: ColumnExtent, size: float) -> float:
    """Text is flush left in a wide column, so the boundary after it lies near the next column."""
    middle = (one[1] + other[0]) / 2
    return max(middle, other[0] - 2 * size) if one[1] - one[0] > 2 * (other[1] - other[0]) else middle


def _infer_columns(
    header: list[TextStrip], body: list[TextStrip], marks: list[TextSegment]
) -> list[ColumnExtent]:
    """Marks define the columns.

    Other text widens the column that it overlaps, or creates one if it overlaps none.
    """
    columns: list[ColumnExtent] = []

    def add_segment(phrase: TextSegment, *, can_create: bool = True, can_merge: bool = False) -> None:
        overlapping = [column for column in columns if column[0] < phrase.right and phrase.left < column[1]]
        if len(overlapping) == 1 or (can_merge and overlapping) or (can_create and not overlapping):
            for column in overlapping:
                columns.remove(column)
            spans = [*overlapping, [phrase.left, phrase.right]]
            columns.append([min(span[0] for span in spans), max(span[1] for span in spans)])

    for mark in marks:
        add_segment(mark)
    first, last = min(mark.left for mark in marks), max(mark.right for mark in marks)
    for strip in body:
        for phrase in strip.phrases:
            if phrase.right < first and (len(strip.phrases) > 1 or len(columns) < 2):
                add_segment(phrase, can_merge=True)
    fullest = max((len(strip.phrases) for strip in header), default=0)
    for strip in sorted(header, key=lambda strip: -len(strip.phrases)):
        for phrase in strip.phrases:
            outside = phrase.left > max(c[1] for c in columns) or phrase.right < min(c[0] for c in columns)
            centred = any(abs(sum(column) / 2 - phrase.middle) < strip.size / 2 for column in columns)
            aside = language.NOTES_HEADER.search(phrase.text)
            if outside or centred or aside or len(strip.phrases) > MAJORITY_RATIO * fullest:
                add_segment(phrase)
    for strip in body:
        for phrase in strip.phrases:
            if phrase.left > last or phrase.right < first:
                add_segment(
                    phrase, can_create=phrase.left > last or all(c[0] > phrase.right for c in columns)
                )
    return sorted(columns)


def _extend_headings(headings: list[TextSegment], centres: list[float]) -> list[TextSegment]:
    """Headings stretched over the run of columns that each is centred on."""
    pitch = min((b - a for a, b in pairwise(centres)), default=0)
    headings = sorted(headings, key=lambda phrase: phrase.left)
    widened, start = [], 0
    for heading, following in zip(headings, [*headings[1:], None], strict=False):
        ends = [
            end
            for end in range(start, len(centres))
            if (not following or centres[end] < following.left)
            and abs((centres[start] + centres[end]) / 2 - heading.middle) < pitch / 4
        ]
        if ends and (following or ends[0] + 1 == len(centres)):
            widened.append(TextSegment(heading.text, centres[start], centres[ends[0]]))
            start = ends[0] + 1
        else:
            start = sum(centre < heading.right for centre in centres)
    return widened
