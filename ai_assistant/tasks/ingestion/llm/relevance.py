"""Relevance scores of a passage for each kind of request. 0 means irrelevant."""

import re

from ai_assistant.llm.grounding import extract_numbers, normalize_text
from ai_assistant.tasks.ingestion.llm.evidence import ProtocolPassage

_TIME = r"\b(?:day|week|month)s? ?-?\d|\b(?:\d+|one|two|three|four|six|twelve)[ -](?:day|week|month)"
TIME = re.compile(_TIME, re.I)
WINDOW = re.compile(r"(?i)±|\+ ?/ ?-|plus or minus|\bwindows?\b|either side|\b(?:early|earlier) or late")
CYCLE = re.compile(r"(?i)\bcycles?\b")
VISIT = re.compile(r"(?i)\bvisits?\b|follow-?up|\bscreening\b|\bbaseline\b|end of (?:study|treatment)")
ATTENDING = re.compile(r"(?i)\bvisits?\b|\b(?:returns?|attends?|seen|telephoned|admitted|contacted)\b")
DESIGN = re.compile(r"(?i)synopsis|summary|design|schedule|visit|procedures|duration|follow-?up|periods?\b")
RISK = re.compile(r"(?i)unblind|interim|sub-?study|optional|extension|cross-?over|re-?screen|re-?consent")
VISIT_SECTION = re.compile(rf"(?i)\bvisits?\b|follow-?up|screening|baseline|schedule|{_TIME}")
CRITERIA = re.compile(r"(?i)(?:in|ex)clusion|eligible|; \d{1,2}\) ")
RECORDED = re.compile(r"(?i)record|measur|includ|collect|scor(?:e|ing)|scale|range|items|consists")
FILLER = frozenset(
    {"the", "and", "for", "with", "only", "per", "study", "test", "assessment", "sample", "review", "visit"}
)
MAX_COUNTED_MATCHES = 3


def _count_matches(pattern: re.Pattern[str], text: str) -> int:
    return min(len(pattern.findall(text)), MAX_COUNTED_MATCHES)


def extract_keywords(text: str) -> set[str]:
    """The words that carry meaning, in the singular."""
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]{3,}", text.casefold())} - FILLER


def contains_name(quote: str, name: str) -> bool:
    """Whether the quote has the name's words and numbers, in any order."""
    worded = (
        extract_keywords(name) <= extract_keywords(quote)
        if extract_keywords(name)
        else normalize_text(name) in normalize_text(quote)
    )
    return worded and extract_numbers(name) <= extract_numbers(quote)


def score_timing(passage: ProtocolPassage) -> float:
    text = passage.text
    if not TIME.search(text):
        return 0
    about = 3 * _count_matches(WINDOW, text) + 2 * _count_matches(CYCLE, text) + _count_matches(VISIT, text)
    return about and about + 2 * bool(DESIGN.search(passage.section))


def score_design(passage: ProtocolPassage) -> float:
    if (passage.section and not DESIGN.search(passage.section)) or CRITERIA.search(passage.text):
        return 0
    overall = re.search(r"(?i)synopsis|design", passage.section)
    return 3 * bool(overall) + _count_matches(RISK, passage.text) + _count_matches(TIME, passage.text)


def score_visits(passage: ProtocolPassage) -> float:
    """A list of procedures under "Visit 2" names neither a visit nor a time, so headings count."""
    timed = min(
        _count_matches(TIME, passage.text),
        _count_matches(ATTENDING, passage.text) + _count_matches(VISIT, passage.text),
    )
    return 4 * bool(VISIT_SECTION.search(passage.section)) + timed


def score_form(name: set[str], heading: set[str], body: set[str], passage: ProtocolPassage) -> float:
    """`name`, `heading` and `body` are the keywords of the form's name and the passage's heading
    and text.
    """
    if not name:
        return 0
    headed = len(name & heading) / len(name | heading) if 2 * len(name & heading) > len(name) else 0
    if not (headed or name <= body):
        return 0
    return 6 * headed + (name <= body) * _count_matches(RECORDED, passage.text)
