"""Separates superscript footnote marks from the text that they follow."""

import re

FOOTNOTE_MARKS = re.compile(
    r"[\s,;]*(?:[(\[]?(?:[a-zA-Z]{1,2}|([a-z])\1\1|\d{1,2}|[*†‡§¶#]+)[)\].]?(?:[\s,;]+|$|(?=[*†‡§¶])))+"
)
MARK = re.compile(r"[a-zA-Z]+|\d+|[*†‡§¶#]+")
# Raised, yet part of the text: 1st, mg/m2, 10^9. A NUL stands where the raised run starts.
_RAISED_TEXT = re.compile(r"(?:\d\0(?:st|nd|rd|th)|(?:/m|\b[cm]m|\d ?m)\0[23]|[×x] ?10\0\d+|\0TM)$")
MAX_MARKS_LENGTH = 24


def is_footnote_marks(text: str) -> bool:
    return len(text) <= MAX_MARKS_LENGTH and bool(FOOTNOTE_MARKS.fullmatch(text))


def split_superscript_marks(runs: list[tuple[bool, str]]) -> tuple[str, list[str], str]:
    """From `runs` of (is superscript, text), returns the text, its marks, and its leading mark or ""."""
    text, lead = "", ""
    marks: list[str] = []
    for raised, run in runs:
        if raised and is_footnote_marks(run) and not _RAISED_TEXT.search(f"{text[-8:]}\0{run}"):
            found = MARK.findall(run)
            marks += found
            if not text.strip() and not lead:
                lead = found[0]
            text += " " * run.endswith(" ")
        elif not raised or run.strip() != ",":
            text += run
    return " ".join(text.split()), marks, lead
