"""Layout analysis of a scanned page without OCR, and OCR of its text regions."""

import re
from collections import Counter
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from documents.reading.pdf.page_objects import PageObjects, PageWord
from documents.reading.scan.line_detection import add_rules
from documents.reading.scan.pixels import PageBitmap, apply_closing
from documents.reading.scan.recogniser import LONG_LINE, load_recogniser
from documents.reading.scan.segmentation import (
    FOREGROUND_THRESHOLD,
    ScanLayout,
    TextRegion,
    extract_text_regions,
)

# In points.
LETTER_GAP = 2.0
WORD_LENGTH = 15.0
# A page is taken for a schedule when it has this many marks in a table, or twice as many crosses in none.
MIN_MARKS = 4
MIN_COLUMNS = 3
RETRY_CONFIDENCE = 0.75
MIN_CONFIDENCE = 0.35
# A confidence of 1 is reserved for text that did not come from OCR.
MAX_OCR_CONFIDENCE = 0.999
SAMPLE_REGIONS = 5
SAMPLE_ASPECT = 10

# A lone stroke in a cell, or one after the letter for a day, week, cycle or visit.
_ONE = re.compile(r"^[l|!]$|(?<=^[DWCV])[lI](?=\d?[a-z]?$)(?!s$)")
_SMALL_LETTERS = str.maketrans("CKOPSUVWXZ", "ckopsuvwxz")


@dataclass(slots=True)
class ScannedPage:
    """The page after `turns` clockwise quarter turns, which set it upright or upside down."""

    picture: PageBitmap
    turns: int
    page_objects: PageObjects
    layout: ScanLayout

    @property
    def is_schedule(self) -> bool:
        marks = [region for region in self.layout.regions if region.is_small and not region.raised]
        in_cells = [region for region in marks if region.cell is not None and region.text != "-"]
        if self.layout.columns >= MIN_COLUMNS and len(in_cells) >= MIN_MARKS:
            return sum(bool(region.text) for region in in_cells) >= 2 or len(in_cells) >= 3 * MIN_MARKS
        return sum(region.text == "X" for region in marks) >= 2 * MIN_MARKS

    def correct_orientation(self) -> ScannedPage:
        """The page rotated by 180 degrees if OCR of a few samples shows that it is upside down."""
        long = sorted(self.layout.regions, key=lambda region: len(region.grey) - region.grey.shape[1])
        samples = [region.grey[:, : SAMPLE_ASPECT * len(region.grey)] for region in long[:SAMPLE_REGIONS]]
        forward = [_score_legibility(sample) for sample in samples[:2]]
        if sum(forward) > 2 * SAMPLE_ASPECT or not samples:
            return self
        forward += [_score_legibility(sample) for sample in samples[2:]]
        if sum(forward) >= sum(_score_legibility(sample[::-1, ::-1]) for sample in samples):
            return self
        return _rotate_and_analyze(self.picture, self.page_objects.number, 2, self.turns + 2)

    def read(self, regions: list[TextRegion], pool: Executor) -> list[PageWord]:
        """Adds `regions` to `page_objects` as words or, when small, illegible and alone in a cell,
        as shapes.
        """
        words = pool.map(_recognize_region, regions)
        region_counts = Counter(region.cell for region in regions if not region.raised)
        for region, word in zip(regions, words, strict=True):
            # An illegible fragment beside other text stays a word, whose low confidence raises a question.
            is_fragment = region.cell is not None and region_counts[region.cell] > 1
            if word.text and (
                word.confidence >= MIN_CONFIDENCE or not region.is_small or region.raised or is_fragment
            ):
                self.page_objects.words.append(word)
            elif region.is_small and region.cell is not None and not region.raised:
                self.page_objects.shapes.append(region.box)
            elif region.cell is not None and not region.raised:
                self.page_objects.illegible.append(region.box)
        return self.page_objects.words


def analyze_scanned_page(picture: PageBitmap, number: int) -> ScannedPage:
    turns = int(_is_sideways(picture))
    return _rotate_and_analyze(picture, number, turns, turns)


def _rotate_and_analyze(picture: PageBitmap, number: int, extra_turns: int, turns: int) -> ScannedPage:
    picture = replace(picture, grey=np.ascontiguousarray(np.rot90(picture.grey, -extra_turns)))
    height, width = picture.grey.shape
    page_objects = PageObjects(number, width / picture.scale, height / picture.scale)
    add_rules(picture, page_objects)
    return ScannedPage(picture, turns, page_objects, extract_text_regions(picture, page_objects))


def _is_sideways(picture: PageBitmap) -> bool:
    """Letters close up into words along the way that they are read."""
    dark = picture.grey < FOREGROUND_THRESHOLD
    length = picture.to_pixels(WORD_LENGTH)
    letters = dark & apply_closing(~dark, length) & apply_closing(np.ascontiguousarray(~dark.T), length).T

    def count_word_pixels(mask: np.ndarray) -> int:
        return int(
            np.count_nonzero(~apply_closing(~apply_closing(mask, picture.to_pixels(LETTER_GAP)), length))
        )

    return count_word_pixels(letters) > 1.3 * count_word_pixels(np.ascontiguousarray(letters.T))


def _score_legibility(grey: np.ndarray) -> float:
    """Roughly how many letters can be read in it."""
    text, confidence = load_recogniser().read(grey)
    return sum(map(str.isalpha, text)) * confidence


def _recognize_region(region: TextRegion) -> PageWord:
    if region.text:
        return PageWord(region.text, *region.box, confidence=MAX_OCR_CONFIDENCE)
    if region.turn:
        readings = [(*load_recogniser().read(np.rot90(region.grey, -turn)), turn) for turn in (1, 3)]
        text, confidence, turn = max(readings, key=lambda reading: reading[1] * len(reading[0]) ** 0.5)
    else:
        (text, confidence), turn = load_recogniser().read(region.grey), 0
        if (
            confidence < RETRY_CONFIDENCE
            and region.cell is not None
            and region.grey.shape[1] > LONG_LINE * len(region.grey)
        ):
            text, confidence = max(
                (text, confidence), load_recogniser().read(region.grey, 1), key=lambda read: read[1]
            )
    if region.cell is not None and not region.raised:
        text = _ONE.sub("1", text)
    elif region.raised and confidence >= MIN_CONFIDENCE:
        # Size alone tells c from C, and a mark has nothing beside it to be measured against. It sets no day.
        text, confidence = text.translate(_SMALL_LETTERS), MAX_OCR_CONFIDENCE
    return PageWord(text, *region.box, turn, region.raised, confidence=min(confidence, MAX_OCR_CONFIDENCE))
