"""Removes the line numbers that journals and ethics committees require in the margin of a manuscript."""

import re
from itertools import pairwise

from documents.reading.model import DocumentPage
from documents.reading.pdf.page_objects import PageWord

# Every page is examined only if one of the pages at this interval has line numbers.
SAMPLE_INTERVAL = 4
MIN_NUMBERED_LINES = 10
MIN_NUMBERED_RATIO = 0.5
# A list numbers only the start of a sentence. Margin numbers also fall on this many wrapped lines of a page.
MIN_WRAPPED_LINES = 3
# A superscript can move a number into the middle of its line, which leaves a gap in the sequence.
MAX_STEP = 4
MAX_OPEN_SEQUENCES = 20

# PDFium puts a margin number before or after its line's text, depending on the order of drawing.
_LEADING = re.compile(r"\s*(\d{1,5})(?: +|$)")
_TRAILING = re.compile(r"(?:^| )(\d{1,5})\s*$")

type _Sequence = list[tuple[int, re.Match[str]]]


def remove_line_numbers(pages: list[DocumentPage]) -> None:
    """Removes margin numbers from the `text` of each page, and records their range in `line_numbers`."""
    for pattern in (_LEADING, _TRAILING):
        if not any(_is_numbered_prose(page, pattern) for page in pages[::SAMPLE_INTERVAL]):
            continue
        numbered = [_is_numbered_prose(page, pattern) for page in pages]
        # A page that is mostly a table has a few numbers, which continue those of an adjacent page.
        for order, step in ((range(len(pages)), 1), (range(len(pages) - 1, -1, -1), -1)):
            expected = None
            for index in order:
                page = pages[index]
                if not page.line_numbers:
                    lines = page.text.split("\n")
                    sequences = _find_sequences(lines, pattern)
                    if not numbered[index]:
                        sequences = [s for s in sequences if _is_continuation(s, expected, step)]
                    if sequences:
                        _remove_sequence(page, lines, max(sequences, key=len))
                if page.line_numbers:
                    expected = page.line_numbers[step > 0] + step


def remove_line_number_words(words: list[PageWord], line_numbers: tuple[int, int]) -> list[PageWord]:
    """`words` without the leftmost column of numbers in the range `line_numbers`."""
    first, last = line_numbers
    printed = set(map(str, range(first, last + 1)))
    numbers = [word for word in words if word.text in printed]
    margin = min((word.right for word in numbers), default=0)
    removed = {id(word) for word in numbers if word.left < margin}
    return [word for word in words if id(word) not in removed]


def _match_number(line: str, pattern: re.Pattern[str]) -> re.Match[str] | None:
    return pattern.match(line) if pattern is _LEADING else pattern.search(line, max(len(line) - 9, 0))


def _find_sequences(lines: list[str], pattern: re.Pattern[str]) -> list[_Sequence]:
    """Each run of rising numbers, as pairs of a line's index and the match in that line."""
    sequences: list[_Sequence] = []
    for index, line in enumerate(lines):
        if match := _match_number(line, pattern):
            number = int(match[1])
            candidates = (
                s for s in sequences[-MAX_OPEN_SEQUENCES:] if 0 < number - int(s[-1][1][1]) <= MAX_STEP
            )
            if not (sequence := max(candidates, key=len, default=[])):
                sequences.append(sequence)
            sequence.append((index, match))
    return sequences


def _is_continuation(sequence: _Sequence, expected: int | None, step: int) -> bool:
    """Whether `sequence` starts (for a `step` of 1) or ends (for -1) at about the `expected` number."""
    number = int(sequence[0 if step > 0 else -1][1][1])
    return expected is not None and 0 <= (number - expected) * step < MAX_STEP


def _is_numbered_prose(page: DocumentPage, pattern: re.Pattern[str]) -> bool:
    lines = page.text.split("\n")
    sequence = max(_find_sequences(lines, pattern), key=len, default=[])
    if len(sequence) < max(MIN_NUMBERED_LINES, MIN_NUMBERED_RATIO * len(lines)):
        return False
    texts = (_strip_match(match).lstrip() for _, match in sequence)
    return sum(text[:1].islower() for text in texts) >= MIN_WRAPPED_LINES


def _strip_match(match: re.Match[str]) -> str:
    return match.string[: match.start()] + match.string[match.end() :]


def _remove_sequence(page: DocumentPage, lines: list[str], sequence: _Sequence) -> None:
    for index, match in sequence:
        lines[index] = _strip_match(match)
    for (start, earlier), (end, later) in pairwise(sequence):
        for number in range(int(earlier[1]) + 1, int(later[1])):
            for index in range(start + 1, end):
                lines[index] = re.sub(rf"(?<!\S){number}(?: |$)", "", lines[index], count=1)
    page.text = "\n".join(lines)
    page.line_numbers = int(sequence[0][1][1]), int(sequence[-1][1][1])
