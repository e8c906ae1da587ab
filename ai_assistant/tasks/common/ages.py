"""Parses age ranges in English text. Does not import Django."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from ai_assistant.llm.grounding import normalize_text
from ai_assistant.tasks.common.document_text import DocumentText
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.catalogue.specification import MAX_AGE
from metricis.design.design import Design
from metricis.design.proposals import SourceCitation
from metricis.text import intervals

_HISTORY_CONTEXT = re.compile(r"(?:onset|diagnos|menopaus|since|before|began|first)(?:(?! and )[^;.]){0,50}$")
# "Men and postmenopausal women aged 50 or over" speaks of everyone.
_WITH_MEN = re.compile(r"\b((?:males?|m[ae]n),? (?:and|or) )post-?menopausal ")


@dataclass
class ParsedAgeRange:
    youngest: int | None = None
    oldest: int | None = None
    sources: list[SourceCitation] = field(default_factory=list)


def find_ages(text: str) -> Iterator[tuple[ParsedAgeRange, tuple[int, int]]]:
    """Yields each age range in `text`, in completed years up to `MAX_AGE`, with its span."""
    for mention in intervals.find_ages(text):
        youngest, oldest = mention.value.completed_years
        if (youngest or 0) <= (MAX_AGE if oldest is None else oldest) <= MAX_AGE:
            yield ParsedAgeRange(youngest, oldest), (mention.start, mention.end)


def find_study_ages(design: Design, protocol: DocumentText) -> ParsedAgeRange:
    """The widest ages in the inclusion criteria: the design's reviewed ones, or else the protocol's."""
    printed = {
        fact.text: [protocol.build_source(fact.place, fact.text)] for fact in protocol.reading.facts.inclusion
    }
    reviewed = [
        criterion.text for criterion in design.all(EligibilityCriterion) if criterion.kind == "inclusion"
    ]
    found = [
        ParsedAgeRange(ages.youngest, ages.oldest, printed.get(text, []))
        for text in reviewed or printed
        for words in [_WITH_MEN.sub(r"\1", normalize_text(re.sub(r"\([^()\d]*\)", "", text)))]
        for ages, (start, _) in find_ages(words)
        if not _HISTORY_CONTEXT.search(words[:start])
    ]
    # An upper bound alone usually concerns something else, such as the menopause.
    ranges = sorted(
        (ages for ages in found if ages.youngest is not None), key=lambda ages: ages.youngest or 0
    )
    if not ranges:
        return found[0] if len(found) == 1 else ParsedAgeRange()
    widest = ranges[0]
    for later in ranges[1:]:
        if widest.oldest is not None and (later.oldest is None or later.oldest > widest.oldest):
            widest.oldest = later.oldest
    return widest
