import numpy as np

from documents.reading.pdf.page_objects import RulingLine
from documents.reading.scan.faint_rules import find_faint_segments

SCALE = 3


def test_a_faint_rule_is_continued_but_not_through_a_merged_cell_with_text():
    grey = np.random.default_rng(0).normal(235, 6, (100 * SCALE, 100 * SCALE))
    grey[40 * SCALE : 60 * SCALE, 50 * SCALE] -= 18
    grey[66 * SCALE : 74 * SCALE, 50 * SCALE] = 30  # the stroke of a letter
    horizontals = [RulingLine(at, 0, 100) for at in (0, 40, 60, 80)]

    segments = find_faint_segments(
        grey.clip(0, 255).astype(np.uint8), SCALE, [RulingLine(50, 0, 40)], horizontals
    )

    assert [(segment.at, segment.start, segment.end) for segment in segments] == [(50, 40, 60)]
