"""A document's running text, line by line, without its running headers and footers."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from documents.reading.model import DocumentPage

# How many lines at the top and at the foot of a page can be a running header or footer.
MARGIN_LINES = 14
# A running line recurs on this many pages with no more than RUNNING_GAP pages between one and the next.
RUNNING_PAGES = 3
RUNNING_GAP = 2

_VARYING = re.compile(r"[\d\s]+")
_VARYING_ASCII = bytes(code for code in range(128) if _VARYING.match(chr(code)))
# Lines that match are body text even when earlier pages start the same way.
_OPENER = re.compile(r"(?i)(appendix|attachment|annex) |(\d{1,2}[.)]|\d{1,2}(\.\d{1,2})+\.?)( |$)|[•\-–]")


class BodyLine(NamedTuple):
    """`page` is None in formats without pages. `row` counts the page's lines of running text from 0."""

    text: str
    page: int | None
    row: int


def extract_body_lines(pages: list[DocumentPage]) -> list[BodyLine]:
    """Every line that is not blank and not repeated in the margins of neighbouring pages."""
    return list(
        _extract_body_lines(tuple((page.number if page.width else None, page.text) for page in pages))
    )


@lru_cache(maxsize=1)  # Section and fact extraction both call this for the same document.
def _extract_body_lines(pages: tuple[tuple[int | None, str], ...]) -> list[BodyLine]:
    printed = [[text for line in whole.split("\n") if (text := line.strip())] for _, whole in pages]
    margins = [
        {text: _strip_digits_and_spaces(text) for text in (*texts[:MARGIN_LINES], *texts[-MARGIN_LINES:])}
        for texts in printed
    ]
    lines = []
    for (number, _), texts, keys, running in zip(
        pages, printed, margins, _find_running_lines(margins), strict=True
    ):
        margin_texts = {text for text, key in keys.items() if key in running and not _OPENER.match(text)}
        first, last = 0, len(texts)
        while first < last and texts[first] in margin_texts:
            first += 1
        while first < last and texts[last - 1] in margin_texts:
            last -= 1
        lines += [BodyLine(text, number, row) for row, text in enumerate(texts[first:last])]
    return lines


def _strip_digits_and_spaces(text: str) -> str:
    if text.isascii():  # several times quicker
        return text.encode().translate(None, _VARYING_ASCII).decode()
    return _VARYING.sub("", text)


def _find_running_lines(margins: list[dict[str, str]]) -> list[set[str]]:
    """For each page, which of its margin lines (digits aside) run over the neighbouring pages."""
    runs: dict[str, list[list[int]]] = defaultdict(list)
    for index, keys in enumerate(margins):
        for key in set(keys.values()):
            found = runs[key]
            if found and index - found[-1][-1] <= RUNNING_GAP:
                found[-1].append(index)
            else:
                found.append([index])
    running: list[set[str]] = [set() for _ in margins]
    for key, found in runs.items():
        for run in found:
            if len(run) >= RUNNING_PAGES:
                for index in run:
                    running[index].add(key)
    return running
