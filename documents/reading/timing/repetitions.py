"""Merges time points that one cell lists with repeated units: "W4 W8", "C2D15, C3D1"."""

import re
from itertools import batched, pairwise

from documents.reading.timing.terms import HeaderTimepoint, TimingPhrases

# Token symbols: the same one or two units, each with a number, at least twice, and no other words.
REPETITION = re.compile(
    r"([cwmyd])n(?:[,(/]?(?!\1)([dwm])n\)?)?(?:[,&;/]{0,2}\1n(?(2)[,(/]?\2n\)?))+(?:\(?pn[dw]?\)?)?"
)


def merge_repeated_points(phrases: TimingPhrases, symbols: str) -> None:
    """Replaces `phrases.points` by one list for each unit, if `symbols` is a rising repetition."""
    if len(phrases.points) < 2 or not (match := REPETITION.fullmatch(symbols)):
        return
    units = [unit for unit in match.groups() if unit]
    if any(point.single is None for point in phrases.points) or len(phrases.points) % len(units):
        return
    groups = [[point.first for point in group] for group in batched(phrases.points, len(units), strict=True)]
    if len(groups) > 1 and all(earlier < later for earlier, later in pairwise(groups)):
        phrases.points = [
            HeaderTimepoint(unit, tuple((group[index], group[index]) for group in groups))
            for index, unit in enumerate(units)
        ]
        phrases.is_paired = len(units) > 1
