"""Finds superscript footnote marks in the image of one line of text."""

import numpy as np

from documents.reading.scan.pixels import MaskArray, find_runs

# As shares of the height of a line's tall letters.
RAISED_BOTTOM = 0.22
RAISED_HEIGHT = 0.36
WORD_GAP = 0.28
# A mark that touches its word stands this much higher than the line's other letters, and is this wide.
MIN_RISE, MAX_RISE = 0.06, 0.35
MIN_WIDTH = 0.25
MIN_GLYPHS = 3


def find_superscript_spans(mask: MaskArray) -> list[tuple[int, int, bool]]:
    """The first column and the end of each stretch of the line, and whether it is raised."""
    height, width = mask.shape
    has_foreground = mask.any(axis=0)
    column_tops = np.where(has_foreground, mask.argmax(axis=0), height)
    column_bottoms = np.where(has_foreground, height - mask[::-1].argmax(axis=0), 0)
    glyphs = _split_touching_superscript(find_runs(has_foreground), column_tops, column_bottoms)
    starts = [start for start, _ in glyphs]
    tops = np.minimum.reduceat(column_tops, starts)
    bottoms = np.maximum.reduceat(column_bottoms, starts)
    sizes = bottoms - tops
    on_baseline = np.sort(bottoms[(sizes >= 0.5 * sizes.max()) & (bottoms >= 0.68 * height)])
    if not on_baseline.size:
        return [(0, width, False)]
    baseline = on_baseline[(len(on_baseline) - 1) // 2]
    size = baseline - tops[bottoms > baseline - 0.15 * height].min()
    high = (baseline - bottoms >= max(RAISED_BOTTOM * size, 2)) & (baseline - tops >= 0.92 * size)
    # A comma between two raised marks hangs lower and is smaller than they are.
    off_line = baseline - bottoms >= max(RAISED_BOTTOM * 0.7 * size, 2)
    marks = high & (sizes >= RAISED_HEIGHT * size) & (sizes >= 4)
    spans: list[tuple[int, int, bool]] = []
    done = 0
    for first, last in find_runs(off_line):
        found = np.flatnonzero(marks[first:last]) + first
        if not found.size:
            continue
        # An apostrophe, or the bowl of a broken P, is as high as a mark but is inside a word.
        is_followed = last < len(glyphs) and sizes[last] > RAISED_HEIGHT * size
        if first and is_followed and starts[last] - glyphs[last - 1][1] < WORD_GAP * size:
            continue
        if found[0] > done:
            spans.append((starts[done], glyphs[found[0] - 1][1], False))
        spans.append((starts[found[0]], glyphs[found[-1]][1], True))
        done = int(found[-1]) + 1
    return [*spans, (starts[done], width, False)] if done < len(glyphs) else spans


def _split_touching_superscript(
    glyphs: list[tuple[int, int]], tops: np.ndarray, bottoms: np.ndarray
) -> list[tuple[int, int]]:
    """Cuts a mark from the letter that it touches. The arm of a T or an f overhangs too, but no higher."""
    baseline = np.median([bottoms[start:end].max() for start, end in glyphs])
    on_baseline = sorted(
        (int(tops[start:end].min()), start, end)
        for start, end in glyphs
        if bottoms[start:end].max() >= baseline - 1
    )
    if len(on_baseline) < MIN_GLYPHS:
        return glyphs
    (top, start, end), (others, _, _) = on_baseline[:2]
    size = baseline - others
    cut = start + int(np.flatnonzero(bottoms[start:end] > baseline - RAISED_BOTTOM * size).max(initial=0)) + 1
    is_mark = end - cut >= max(MIN_WIDTH * size, 1) and tops[cut:end].min() == top
    if not (is_mark and MIN_RISE * size <= others - top <= MAX_RISE * size):
        return glyphs
    return sorted([*(glyph for glyph in glyphs if glyph[0] != start), (start, cut), (cut, end)])
