"""Completes the hairline rules of a scanned table, which noise breaks into pieces."""

from itertools import pairwise

import numpy as np

from documents.reading.pdf.page_objects import RulingLine
from documents.reading.scan.pixels import GreyArray

# In points.
SIDE_OFFSET = 1.5
END_MARGIN = 1.2
SAME_POSITION = 1.5
MIN_LENGTH = 5.0
# A shorter rule may be the stroke of a letter, so it is not continued.
MIN_GUIDE_LENGTH = 30.0
# Grey levels. The median along a known position is far less noisy than a single pixel.
MIN_MEDIAN_CONTRAST = 7
MIN_PARTS = 5
MAX_PART_PIXELS = 8


def find_faint_segments(
    grey: GreyArray, scale: float, rules: list[RulingLine], crossing: list[RulingLine]
) -> list[RulingLine]:
    """Returns the segments that continue `rules`, which run down `grey`, between two `crossing` rules."""
    segments = []
    for collinear in _group_by_position(rules):
        longest = max(collinear, key=lambda rule: rule.end - rule.start)
        if longest.end - longest.start < MIN_GUIDE_LENGTH:
            continue
        position = longest.at
        stops = [rule.at for rule in crossing if rule.start + MIN_LENGTH < position < rule.end - MIN_LENGTH]
        for start, end in pairwise(sorted(stops)):
            is_drawn = any(
                r.start <= start + SAME_POSITION and end - SAME_POSITION <= r.end for r in collinear
            )
            if end - start >= MIN_LENGTH and not is_drawn and _is_ruled(grey, scale, position, start, end):
                segments.append(RulingLine(position, start, end))
    return segments


def _group_by_position(rules: list[RulingLine]) -> list[list[RulingLine]]:
    groups: list[list[RulingLine]] = []
    for rule in sorted(rules, key=lambda rule: rule.at):
        if groups and rule.at - groups[-1][0].at <= SAME_POSITION:
            groups[-1].append(rule)
        else:
            groups.append([rule])
    return groups


def _is_ruled(grey: GreyArray, scale: float, position: float, start: float, end: float) -> bool:
    """True if every part of the segment is darker than both sides. Text leaves the ends of a cell clear."""
    x, reach = int(position * scale), round(SIDE_OFFSET * scale)
    if not reach < x < grey.shape[1] - reach - 1:
        return False
    rows = slice(round((start + END_MARGIN) * scale), round((end - END_MARGIN) * scale))
    strip = grey[rows, x - reach - 1 : x + reach + 2].astype(np.int16)
    if len(strip) < MIN_PARTS:
        return False
    centre = strip[:, reach + int(strip[:, reach : reach + 3].sum(axis=0).argmin())]
    # A letter darkens one side at a time, so each side is judged by its lighter pixels.
    paper = np.percentile(strip[:, [0, -1]], 60, axis=0).min()
    parts = np.array_split(centre, max(MIN_PARTS, len(centre) // MAX_PART_PIXELS))
    return all(paper - np.median(part) >= MIN_MEDIAN_CONTRAST for part in parts)
