"""Heuristics that detect schedule pages from their plain text."""

import re
from functools import lru_cache
from itertools import groupby

from documents.reading.model import DocumentPage
from documents.reading.tables.patterns import CAPTION, GLYPHS, SCHEDULE_TITLE, count_activity_kinds

MIN_MARKS = 3
CONCLUSIVE_MARK_COUNT = 12
MAX_TITLE_WORDS = 16
MIN_WORDS = 4
MIN_KINDS = 4
# A page with less text than this has only a stamp or a number.
MIN_TEXT_LENGTH = 60
MIN_WORD_RATIO = 0.3

# A lone X, perhaps with footnotes, that no number follows as in "2 x 10".
_LETTER = re.compile(
    r"[Xx](?<![^\s(][Xx])(?:\)|[a-z]|\d\d?|[,*†‡§])*?(?=\s|$)(?! (?:\d{2}|ULN|ray|the|upper))"
)
# A dot or tick that is not a list's bullet.
_GLYPH = re.compile(rf"[{GLYPHS}](?= ?(?:[a-z\d,]{{0,3}} ?(?:\n|$)|[a-z\d,]{{0,3}} [{GLYPHS}]))")
# Signs that are marks only when they come in a row.
_RUNS = (" + + +", " Y Y Y", " Y N Y", "\nY\nY\nY", " S S S", " O O O", " Yes Yes Yes", " Required Required")
_IN_A_ROW = re.compile(rf"(?m)[Xx{GLYPHS}](?<!\S.)\w? ?(?:$|[Xx{GLYPHS}]\b|[{GLYPHS}])")
_TITLE_WORD = re.compile(
    r"chedule|CHEDULE|[Cc]hart|CHART|alendar|Events|EVENTS|tudy [Pp]lan|STUDY PLAN|imeline|utline"
)
_VISIT_WORD = re.compile(r"(?i)\b(?:screening|baseline|visit|week|day|cycle|month|follow)")
_WORD = re.compile(r"[A-Za-z][a-z]{2,}")
# Two visits side by side with nothing between them, as only a table's header has. A pattern that opens
# with fixed letters is searched for much faster than one that opens with a choice.
_NEXT_VISIT = r"\s+(?:[(±][^\n)]{1,12}\)?\s+)?(?:Baseline\s|(?:Day|Week|Month|Visit) -?\d+\s)"
_HEADERS = [
    re.compile(first + _NEXT_VISIT)
    for first in ("Screening", "Baseline", r"Day \d+", r"Week \d+", r"Month \d+", r"Visit \d+")
]
_FIGURE = re.compile(r"(?i)\bfigure\b|\bschema|\bdiagram")
_CONTENTS_ENTRY = re.compile(r"\.{4}|\. \. \.")


@lru_cache(maxsize=512)  # Called several times for each page.
def count_marks(text: str) -> int:
    glyphs = 0 if text.isascii() else len(_GLYPH.findall(text))
    return len(_LETTER.findall(text)) + glyphs + MIN_MARKS * sum(map(text.count, _RUNS))


def has_rows_of_marks(text: str) -> bool:
    """Whether marks end a line or follow one another, as they do in a table and seldom in prose."""
    return bool(_IN_A_ROW.search(text)) or any(run in text for run in _RUNS)


def has_title(text: str) -> bool:
    """Whether a line is a schedule's heading or caption, rather than a mention of one."""
    for word in _TITLE_WORD.finditer(text):
        end = text.find("\n", word.end())
        line = text[text.rfind("\n", 0, word.start()) + 1 : end if end >= 0 else None].strip()
        title = SCHEDULE_TITLE.search(line)
        if not title or len(line.split()) > MAX_TITLE_WORDS or line.endswith((".", ",", ";")):
            continue
        opens = CAPTION.match(line) or not line[: title.start()].strip("0123456789. ")
        if opens and not line[0].islower() and not _CONTENTS_ENTRY.search(text, word.end(), word.end() + 250):
            return True
    return False


def has_header(text: str) -> bool:
    """Whether the page has a row of visits and names activities, whatever its cells hold."""
    return any(header.search(text) for header in _HEADERS) and count_activity_kinds(text) >= MIN_KINDS


def is_schedule_candidate(page: DocumentPage) -> bool:
    return count_marks(page.text) >= MIN_MARKS or has_title(page.text) or has_header(page.text)


def is_probable_schedule(page: DocumentPage) -> bool:
    """Whether the evidence is strong enough to report a problem if no table is read from `page`."""
    marks = count_marks(page.text)
    if marks < MIN_MARKS:
        return False
    visits, activities = len(_VISIT_WORD.findall(page.text)), count_activity_kinds(page.text)
    if has_title(page.text) and has_rows_of_marks(page.text):
        return visits + activities >= MIN_WORDS
    in_rows = "\nX\nX\nX" in page.text or any(
        count_marks(line) >= MIN_MARKS for line in page.text.split("\n")
    )
    return marks >= CONCLUSIVE_MARK_COUNT and activities >= MIN_KINDS and (in_rows or visits >= 2 * MIN_WORDS)


def select_ocr_pages(pages: list[DocumentPage]) -> set[int]:
    """All scanned pages or, if the text has a schedule, those that may be another or part of it."""
    runs = [list(run) for scanned, run in groupby(pages, lambda page: page.scanned) if scanned]
    has_schedule = bool(runs) and any(map(is_probable_schedule, pages))
    selected = set()
    for run in runs:
        before, after = pages[max(run[0].number - 2, 0)], pages[min(run[-1].number, len(pages) - 1)]
        titled = any(has_title(page.text) for page in (before, *run))
        adjoins = any(
            has_rows_of_marks(page.text) and count_marks(page.text) >= MIN_MARKS for page in (before, after)
        )
        for page in run:
            is_figure = _FIGURE.search(page.text) and not has_title(page.text)
            wide = page.width > page.height and is_blank(page)
            if not has_schedule or (not is_figure and (titled or adjoins or wide)):
                selected.add(page.number)
    return selected


def is_gibberish(text: str) -> bool:
    """Whether little of the text is words. A table whose ticks have no character is not gibberish."""
    return sum(map(len, _WORD.findall(text))) < MIN_WORD_RATIO * len(text.replace(" ", "").replace("\n", ""))


def is_blank(page: DocumentPage) -> bool:
    return len(page.text) < MIN_TEXT_LENGTH
