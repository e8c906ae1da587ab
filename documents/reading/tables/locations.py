"""Merges source locations and formats page ranges."""

from dataclasses import replace
from itertools import groupby

from documents.reading.model import SourceLocation

MAX_QUOTE_LENGTH = 300


def merge_locations(locations: list[SourceLocation], quote: str = "") -> SourceLocation:
    """The first of `locations`, with its box extended to cover the others on its page."""
    location = replace(locations[0] if locations else SourceLocation(), quote=quote[:MAX_QUOTE_LENGTH])
    if boxes := [each.bbox for each in locations if each.bbox and each.page == location.page]:
        left, top, right, bottom = zip(*boxes, strict=True)
        location.bbox = round(min(left), 1), round(min(top), 1), round(max(right), 1), round(max(bottom), 1)
    return location


def format_page_list(numbers: list[int]) -> str:
    """Such as "page 4" or "pages 4–6, 9"."""
    ordered = sorted(set(numbers))
    runs = [[n for _, n in run] for _, run in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0])]
    spans = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"page{'s' * (len(ordered) > 1)} {spans}"
