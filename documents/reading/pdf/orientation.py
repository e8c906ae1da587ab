"""Detects a page's orientation and rotates it so that its table reads from left to right."""

from collections import Counter
from dataclasses import replace

from documents.reading.model import BoundingBox
from documents.reading.pdf.geometry import AffineMatrix, build_rotation_matrix, transform_box
from documents.reading.pdf.page_objects import PageObjects, PageWord, RulingLine

# A mark is one letter but says more about the table's direction than a rotated heading does.
MARK_WEIGHT = 20
# The previous page's rotation is kept if this fraction of the page's text has that rotation.
MIN_CONTINUATION_RATIO = 0.15


def detect_orientation(page_objects: PageObjects, before: int | None) -> int:
    """How many quarter turns suit the page's table, or else most of its text."""
    votes: Counter[int] = Counter()
    for word in page_objects.words:
        votes[word.turn] += MARK_WEIGHT if word.text in ("X", "x") else len(word.text)
    marks = Counter(word.turn for word in page_objects.words if word.text in ("X", "x"))
    if (
        before is not None
        and votes[before] > MIN_CONTINUATION_RATIO * votes.total()
        and marks[before] == marks.total()
    ):
        return before
    return max(votes, key=votes.__getitem__, default=0)


def rotate_upright(page_objects: PageObjects, turns: int) -> tuple[PageObjects, AffineMatrix]:
    """The page turned, and the transform back to the displayed page."""
    page = rotate_page_objects(page_objects, turns) if turns else page_objects
    return page, build_rotation_matrix(-turns, page.width, page.height)


def rotate_page_objects(page_objects: PageObjects, turns: int) -> PageObjects:
    """`page_objects` rotated clockwise by `turns` quarter turns."""
    matrix = build_rotation_matrix(turns, page_objects.width, page_objects.height)
    size = (
        (page_objects.height, page_objects.width) if turns % 2 else (page_objects.width, page_objects.height)
    )
    across = [
        transform_box((rule.start, rule.at, rule.end, rule.at), matrix) for rule in page_objects.horizontals
    ]
    down = [
        transform_box((rule.at, rule.start, rule.at, rule.end), matrix) for rule in page_objects.verticals
    ]
    if turns % 2:
        across, down = down, across

    def transform_boxes(boxes: list[BoundingBox]) -> list[BoundingBox]:
        return [transform_box(box, matrix) for box in boxes]

    return replace(
        page_objects,
        width=size[0],
        height=size[1],
        words=[rotate_word(word, turns, matrix) for word in page_objects.words],
        horizontals=[RulingLine(top, left, right) for left, top, right, _ in across],
        verticals=[RulingLine(left, top, bottom) for left, top, _, bottom in down],
        fills=transform_boxes(page_objects.fills),
        bars=transform_boxes(page_objects.bars),
        arrows=transform_boxes(page_objects.arrows),
        shapes=transform_boxes(page_objects.shapes),
        images=transform_boxes(page_objects.images),
        illegible=transform_boxes(page_objects.illegible),
    )


def rotate_word(word: PageWord, turns: int, matrix: AffineMatrix) -> PageWord:
    box = transform_box((word.left, word.top, word.right, word.bottom), matrix)
    return PageWord(
        word.text, *box, (word.turn - turns) % 4, word.raised, word.joined, word.bold, word.confidence
    )
