"""Detects a table's ruling lines and arrows in a page bitmap."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np

from documents.reading.pdf.lattice import DASH_GAP, INTERSECTION_TOLERANCE
from documents.reading.pdf.page_objects import PageObjects, RulingLine
from documents.reading.scan.faint_rules import find_faint_segments
from documents.reading.scan.pixels import GreyArray, MaskArray, PageBitmap, apply_closing, find_runs

# In points.
MIN_RULE_LENGTH = 7.0
SIDE_OFFSET = 1.5
TOUCH_TOLERANCE = 1.1
SAME_LINE = 1.3
MIN_CELL_SIZE = 5.5
LONG_RULE_LENGTH = 40.0
HEAD_LENGTH = 9.0
SHAFT = 2.0
# A rule is darker than its surroundings by this fraction of their brightness, and by `MIN_CONTRAST` grey
# levels.
CONTRAST = 0.14
MIN_CONTRAST = 11
BLACK = 8
# The gap between two lines of white text is dark and long too, but has a clear edge for less of its length.
CLEAR_EDGE = 0.7
CLEAR_OF_TEXT = 0.15
MOSTLY_LIGHT = 0.8
STROKES_PER_POINT = 0.3
# With no upright rules to hold it, a rule must cross this share of the page.
MIN_UNANCHORED_RATIO = 0.4
MAX_ALIGNED_ARROWS = 3

_MARGINS = np.maximum(np.arange(256) * CONTRAST, MIN_CONTRAST)
_DARKER = np.maximum(np.arange(256) - _MARGINS, 0).astype(np.uint8)


def add_rules(image: PageBitmap, page_objects: PageObjects) -> None:
    """Add the lines that connect into tables to `page_objects`.

    Letter strokes and underlines are unconnected.
    """
    verticals = _detect_lines(image.grey, image)
    across = np.ascontiguousarray(image.grey.T)
    horizontals = []
    level = _detect_lines(across, image)
    for rule in level:
        if _has_arrowhead(image, rule) and not _is_table_width(rule, level):
            page_objects.arrows.append(
                (rule.start, rule.at - HEAD_LENGTH / 3, rule.end, rule.at + HEAD_LENGTH / 3)
            )
        else:
            horizontals.append(rule)
    for _ in range(3):
        verticals = _filter_connected_rules(
            verticals, horizontals, MIN_UNANCHORED_RATIO * page_objects.height
        )
        horizontals = _filter_connected_rules(
            horizontals, verticals, MIN_UNANCHORED_RATIO * page_objects.width
        )
    verticals = _add_faint_segments(image.grey, image, verticals, horizontals)
    horizontals = _add_faint_segments(across, image, horizontals, verticals)
    page_objects.horizontals = sorted(page_objects.horizontals + horizontals, key=lambda rule: rule.at)
    page_objects.verticals = sorted(page_objects.verticals + verticals, key=lambda rule: rule.at)


def _add_faint_segments(
    grey: GreyArray, image: PageBitmap, rules: list[RulingLine], crossing: list[RulingLine]
) -> list[RulingLine]:
    segments = find_faint_segments(grey, image.scale, rules, crossing)
    return _merge_segments(sorted(rules + segments, key=lambda rule: rule.at)) if segments else rules


def _detect_lines(grey: GreyArray, image: PageBitmap) -> list[RulingLine]:
    """Dark lines, and the edges of dark areas, that run down this array."""
    reach, shortest = image.to_pixels(SIDE_OFFSET), image.to_pixels(MIN_RULE_LENGTH)
    if min(grey.shape) <= 2 * reach:
        return []
    lasting = apply_closing(grey, shortest)
    found = np.zeros(grey.shape, bool)
    beside = np.maximum(lasting[:, : -2 * reach], lasting[:, 2 * reach :])
    margin = np.maximum(beside // round(1 / CONTRAST), MIN_CONTRAST)
    found[:, reach:-reach] = np.maximum(beside, margin) - margin > lasting[:, reach:-reach]
    segments = _detect_dashed_lines(grey, image)
    for x, start, end in _iter_long_runs(found, shortest):
        if _is_line(grey[start:end, x - reach : x + reach + 1 : reach], image):
            segments.append(RulingLine((x + 0.5) / image.scale, start / image.scale, end / image.scale))
    return _remove_blur_artifacts(_merge_segments(sorted(segments, key=lambda rule: rule.at)))


def _is_line(strip: GreyArray, image: PageBitmap) -> bool:
    """Whether the middle of these three columns is a rule, going by what lies to each side of it."""
    line, sides = strip[:, 1:2], strip[:, ::2]
    length = len(strip) / image.scale
    if (line < _DARKER[sides]).sum(axis=0).max() < CLEAR_EDGE * len(strip):
        return False
    if length < LONG_RULE_LENGTH:
        # The end of a redaction bar is black all along one side; a rule is only where another crosses it.
        return bool(2 * (sides < BLACK).sum(axis=0).max() < len(strip))
    light = sides > (int(sides.max()) + int(line[len(line) // 2, 0])) // 2
    if light.sum(axis=0).max() > MOSTLY_LIGHT * len(strip):
        return True
    return bool(np.count_nonzero(np.diff(light, axis=0)) < STROKES_PER_POINT * length)


def _detect_dashed_lines(grey: GreyArray, image: PageBitmap) -> list[RulingLine]:
    """Long dotted or dashed lines: thin dark runs at short intervals, with clear background on
    both sides.
    """
    reach = image.to_pixels(SIDE_OFFSET)
    beside = np.minimum(grey[:, : -2 * reach], grey[:, 2 * reach :])
    thin = np.zeros(grey.shape, bool)
    thin[:, reach:-reach] = beside - (beside >> 2) > grey[:, reach:-reach]
    columns = np.flatnonzero(thin[::3].sum(axis=0, dtype=np.int32) > LONG_RULE_LENGTH * image.scale / 6)
    segments = []
    for index, start, end in _iter_long_runs(
        apply_closing(thin[:, columns], image.to_pixels(DASH_GAP)), image.to_pixels(2 * LONG_RULE_LENGTH)
    ):
        x = int(columns[index])
        sides = beside[start:end, x - reach]
        if (sides < _DARKER[sides.max()] * 0.8).mean() < CLEAR_OF_TEXT:
            segments.append(RulingLine((x + 0.5) / image.scale, start / image.scale, end / image.scale))
    return segments


def _iter_long_runs(found: MaskArray, min_length: int) -> Iterator[tuple[int, int, int]]:
    """The column, first row and end of each run of at least this many true values."""
    columns = np.flatnonzero(found.any(axis=0))
    padded = np.zeros((len(columns), len(found) + 2), bool)
    padded[:, 1:-1] = found[:, columns].T
    lines, rows = np.divmod(np.flatnonzero(np.diff(padded.ravel())), len(found) + 2)
    long = rows[1::2] - rows[::2] >= min_length
    return zip(
        columns[lines[::2][long]].tolist(), rows[::2][long].tolist(), rows[1::2][long].tolist(), strict=True
    )


def _remove_blur_artifacts(rules: list[RulingLine]) -> list[RulingLine]:
    """Without the short lines that run close beside a long one: small print blurs into such lines."""
    long = [rule for rule in rules if rule.end - rule.start >= LONG_RULE_LENGTH]
    positions = [rule.at for rule in long]
    return [
        rule
        for rule in rules
        if rule.end - rule.start >= LONG_RULE_LENGTH
        or not any(
            other.start <= rule.start + INTERSECTION_TOLERANCE
            and rule.end - INTERSECTION_TOLERANCE <= other.end
            for other in long[
                bisect_left(positions, rule.at - MIN_CELL_SIZE) : bisect_right(
                    positions, rule.at + MIN_CELL_SIZE
                )
            ]
        )
    ]


def _merge_segments(segments: list[RulingLine]) -> list[RulingLine]:
    """One rule from the neighbouring runs of pixels that make up a thick, broken or slightly bent line."""
    merged: list[RulingLine] = []
    growing: list[tuple[RulingLine, float, float]] = []
    for segment in segments:
        at, weight = segment.at, segment.end - segment.start
        near = []
        for entry in growing:
            rule, latest, own = entry
            if at - latest > SAME_LINE:
                merged.append(rule)
            elif rule.start - DASH_GAP <= segment.end and segment.start <= rule.end + DASH_GAP:
                middle = (segment.at * weight + rule.at * own) / (weight + own)
                segment, weight = (
                    RulingLine(middle, min(rule.start, segment.start), max(rule.end, segment.end)),
                    weight + own,
                )
            else:
                near.append(entry)
        growing = [*near, (segment, at, weight)]
    return sorted(merged + [rule for rule, _, _ in growing], key=lambda rule: rule.at)


def _filter_connected_rules(
    rules: list[RulingLine], crossing: list[RulingLine], min_unanchored_length: float
) -> list[RulingLine]:
    positions = [rule.at for rule in crossing]
    connected = []
    for rule in rules:
        length = rule.end - rule.start
        # A tall letter in a tight row comes near the rules above and below it, but does not touch both.
        reach = INTERSECTION_TOLERANCE if length >= LONG_RULE_LENGTH else TOUCH_TOLERANCE
        near = crossing[
            bisect_left(positions, rule.start - reach) : bisect_right(positions, rule.end + reach)
        ]
        intersecting = [
            other
            for other in near
            if other.start - INTERSECTION_TOLERANCE <= rule.at <= other.end + INTERSECTION_TOLERANCE
            and other.end - other.start >= 1.5 * MIN_RULE_LENGTH
        ]
        joins_two = len(intersecting) > 1 and intersecting[-1].at - intersecting[0].at >= MIN_CELL_SIZE
        is_part_of_grid = any(other.end - other.start >= LONG_RULE_LENGTH for other in intersecting)
        if length >= min_unanchored_length or (is_part_of_grid and (joins_two or length >= LONG_RULE_LENGTH)):
            connected.append(
                (rule, intersecting[0].at, intersecting[-1].at) if joins_two else (rule, rule.start, rule.end)
            )
    starts, ends = (
        sorted(rule.start for rule, _, _ in connected),
        sorted(rule.end for rule, _, _ in connected),
    )
    return [
        RulingLine(rule.at, _trim_rule_end(rule.start, first, starts), _trim_rule_end(rule.end, last, ends))
        for rule, first, last in connected
    ]


def _trim_rule_end(end: float, crossing: float, others: list[float]) -> float:
    """A rule runs on into any letter that is in line with it. An open table's rules all run on alike."""
    alike = bisect_right(others, end + TOUCH_TOLERANCE) - bisect_left(others, end - TOUCH_TOLERANCE)
    return crossing if abs(end - crossing) < 2 * MIN_RULE_LENGTH and 2 * alike < len(others) else end


def _is_table_width(rule: RulingLine, level: list[RulingLine]) -> bool:
    alike = sum(
        abs(other.start - rule.start) <= INTERSECTION_TOLERANCE
        and abs(other.end - rule.end) <= INTERSECTION_TOLERANCE
        for other in level
    )
    return alike > MAX_ALIGNED_ARROWS


def _has_arrowhead(image: PageBitmap, rule: RulingLine) -> bool:
    """Whether a horizontal line ends in an arrowhead: dark pixels on both sides, widening away from
    the tip.
    """
    if rule.end - rule.start < 2 * HEAD_LENGTH:
        return False
    y, length = int(rule.at * image.scale), image.to_pixels(HEAD_LENGTH)
    half, lean = length // 2, image.to_pixels(TOUCH_TOLERANCE)
    start, end = round(rule.start * image.scale), round(rule.end * image.scale)
    # Small print also blurs into a line, but has dark pixels beside it along its whole length.
    third, clear = (end - start) // 3, image.to_pixels(SHAFT)
    beside = image.grey[max(y - clear, 0) : y + clear + 1 : 2 * clear, start + third : end - third]
    if (beside < 0.7 * beside.max()).any(axis=0).mean() > 2 * CLEAR_OF_TEXT:
        return False
    # An arrow drawn by hand is seldom quite level, so its ends may lie above or below its middle.
    for row in range(max(y - lean, half), min(y + lean + 1, len(image.grey) - half)):
        band = image.grey[row - half : row + half + 1]
        tips = band[:, start : start + length], band[:, end - length : end][:, ::-1]
        if any(_is_arrowhead(tip, image) for tip in tips):
            return True
    return False


def _is_arrowhead(tip: GreyArray, image: PageBitmap) -> bool:
    half = len(tip) // 2
    dark = tip < tip.max() * 0.55
    paired = dark[:half][::-1] & dark[half + 1 :]
    widths = np.where(dark[0] | dark[-1], -1, (paired * np.arange(1, half + 1)[:, None]).max(axis=0))
    for first, last in find_runs(widths > 0):
        head = widths[first:last]
        peak = int(head.argmax())
        if head[peak] >= image.to_pixels(SIDE_OFFSET) and len(set(head[: peak + 1].tolist())) >= 3:
            return bool((np.diff(head[: peak + 1]) >= 0).all())
    return False
