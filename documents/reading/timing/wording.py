"""Rewrites synonyms to the wording that the phrase grammar parses, so that each is parsed whole."""

import re
from collections.abc import Callable

from metricis.text.windows import find_windows

_UNIT = r"(?:day|week|wk|month|year)s?"
# Wordings of a window that the shared window parser reads and the token grammar does not.
_WORDED_WINDOW = re.compile(
    r"(?i)either (?:side|way)|(?:before|earlier|early)\b.{1,22}\b(?:after|later|late)\b"
    r"|\bof (?:the|their|its|each) (?:scheduled|planned|target|nominal)"
    rf"|\d \(?-\d+ ?(?:{_UNIT} to \+|to 0 {_UNIT})"
)
_LATER_CYCLES = "subsequent cycles"

_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"(?-i:\bC[XxNn] ?D(?=\d))", f"{_LATER_CYCLES} Day "),
    (r"\b(?:further|additional|remaining|following|future|all other) cycles\b(?! ?\d)", _LATER_CYCLES),
    (r"^cycle [nx]\b(?=,? ?d(?:ay)? ?\d)", _LATER_CYCLES),
    (r"\b((?:cycles?|c) ?\d+) ?(?:-|to) ?(?:n|x+)\b(?=,? ?\(?d)", r"\1+ "),
    (r"\b(every|each) (?:subsequent|following|further|additional) (?=\d)", r"\1 "),
    (r"\b(?:semi-? ?annual(?:ly)?|half-? ?yearly|twice (?:yearly|(?:a|per) year))\b", "every 6 months"),
    (r"\balternat(?:e|ing) (day|week|month|cycle)s?\b", r"every 2 \1s"),
    (r"(?<=\d),? ?\.{3}(?![.\d])", ", etc "),
    (r"^(\d+)(?:st|nd|rd|th) (day|week|month|year|cycle)$", r"\2 \1"),
    (rf"\bbetween (\d+) and (\d+ {_UNIT})", r"\1 to \2"),
    (
        r"\b(?:at least|no (?:less|earlier) than) (\d+)(?: days)?,? (?:and|but) "
        r"(?:no|not) (?:more|later) than (\d+ days)",
        r"\1 to \2",
    ),
    (rf"(\d {_UNIT}) later$", r"\1 after previous visit"),
    # Completed weeks and days of a pregnancy: "36+0 to 37+6 weeks".
    (
        r"\b([1-4]\d) ?\+ ?([0-6]) ?(?:to|-) ?([1-4]\d) ?\+ ?([0-6]) ?w(?:ee)?ks?\b",
        lambda m: f"{7 * int(m[1]) + int(m[2])} to {7 * int(m[3]) + int(m[4])} days gestation",
    ),
]
REWRITES = [(re.compile(pattern, re.IGNORECASE), replacement) for pattern, replacement in _REWRITES]
# Most cells are as short as "Day 15", and none of the rewrites applies to them.
MIN_REWRITTEN_LENGTH = 4


def rewrite_wording(text: str) -> str:
    """`text` must be normalized."""
    if len(text) < MIN_REWRITTEN_LENGTH:
        return text
    for pattern, replacement in REWRITES:
        text = pattern.sub(replacement, text)
    for mention in reversed(find_windows(text)) if _WORDED_WINDOW.search(text) else ():
        if days := mention.value.exact_days:
            text = f"{text[: mention.start]}(-{days[0]}/+{days[1]} days){text[mention.end :]}"
    return text
