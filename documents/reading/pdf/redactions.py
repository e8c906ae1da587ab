"""Detects redaction bars and strikethrough in criteria, neither of which appears in the extracted text."""

from collections import defaultdict
from functools import partial

import pypdfium2 as pdfium

from documents.reading.model import Ambiguity, BoundingBox, ProtocolFact
from documents.reading.pdf.object_extraction import read_page_objects
from documents.reading.pdf.page_objects import PageObjects
from documents.reading.pdf.preprocessing import classify_dark_areas, remove_struck_words

# In points: a bar that starts this close to a criterion's lower left corner stands where the next one would.
NEXT_ITEM_TOLERANCE = 20


def flag_redacted_criteria(document: pdfium.PdfDocument, criteria: list[ProtocolFact]) -> None:
    """The locations of `criteria` must already have a `bbox`."""
    boxes: dict[int, list[tuple[ProtocolFact, BoundingBox]]] = defaultdict(list)
    for fact in criteria:
        for location in (fact.place, *fact.overleaf):
            if location.page and location.bbox:
                boxes[location.page].append((fact, location.bbox))
    for number, on_page in boxes.items():
        page = document[number - 1]
        page_objects = read_page_objects(page, number, partial(_has_bar_or_rule, [box for _, box in on_page]))
        page.close()
        classify_dark_areas(page_objects)
        deleted = [word for word in remove_struck_words(page_objects) if any(map(str.isalnum, word.text))]
        # An upright bar hides a stamp in the margin.
        bars = [bar for bar in page_objects.bars if bar[2] - bar[0] > bar[3] - bar[1]]
        between = [
            bar for bar in bars if not any(_is_vertically_within(box, bar[1], bar[3]) for _, box in on_page)
        ]
        for fact, box in on_page:
            key = f"criteria:{number}:{box[1]:.0f}"
            if struck := " ".join(
                word.text for word in deleted if _is_vertically_within(box, word.top, word.bottom)
            ):
                question = f"“{struck[:120]}” is struck through in this criterion. Remove it?"
                fact.doubts.append(Ambiguity(f"{key}:struck", question))
            if any(_is_vertically_within(box, bar[1], bar[3]) for bar in bars):
                question = f"A bar on page {number} hides part of this criterion. What does it say?"
                fact.doubts.append(Ambiguity(f"{key}:bar", question))
            if any(_is_next_item(box, bar) for bar in between):
                question = f"A bar on page {number} follows this criterion. Does it hide another?"
                fact.doubts.append(Ambiguity(f"{key}:next", question))


def _is_next_item(box: BoundingBox, bar: BoundingBox) -> bool:
    return abs(bar[0] - box[0]) < NEXT_ITEM_TOLERANCE and bar[1] - NEXT_ITEM_TOLERANCE < box[3] < bar[3]


def _has_bar_or_rule(boxes: list[BoundingBox], page_objects: PageObjects) -> bool:
    spans = [(rule.at, rule.at) for rule in page_objects.horizontals] + [
        (bar[1], bar[3]) for bar in page_objects.bars
    ]
    return any(_is_vertically_within(box, *span) for box in boxes for span in spans)


def _is_vertically_within(box: BoundingBox, top: float, bottom: float) -> bool:
    return box[1] < (top + bottom) / 2 < box[3]
