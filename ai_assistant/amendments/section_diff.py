"""Finds the sections whose text differs between two versions of a protocol. Does not import Django.

A design holds the schedule, the arms and the criteria; a new risk or dose may appear only in the prose.
"""

import re
from collections.abc import Iterator, Sequence

from documents.reading.model import DocumentSection

DESIGN_SECTION_PATTERN = re.compile(
    r"schedule of (?:activities|assessments|events)|(?:in|ex)clusion criteria", re.I
)


def _normalize_text(text: str) -> str:
    """Casefold `text`, and remove whitespace and hyphenation so that line breaks do not
    affect comparison.
    """
    return re.sub(r"\s+|(?<=[a-z])-(?=\s*[a-z])", "", text.casefold())


def _iter_unmatched_sections(
    sections: Sequence[DocumentSection], others: Sequence[DocumentSection]
) -> Iterator[DocumentSection]:
    other_text = "".join(_normalize_text(section.text) for section in others)
    return (
        s
        for s in sections
        if not DESIGN_SECTION_PATTERN.search(s.title) and _normalize_text(s.text) not in other_text
    )


def find_changed_sections(old: Sequence[DocumentSection], new: Sequence[DocumentSection]) -> list[str]:
    """Names of the added, changed and removed sections.

    Sections that only moved or were renumbered are excluded.
    """
    numbers = {section.title: section.number for section in (*old, *new)}
    names = [(section.number, section.title) for section in _iter_unmatched_sections(new, old)]
    names += [(numbers[section.title], section.title) for section in _iter_unmatched_sections(old, new)]
    return list(dict.fromkeys(f"“{f'{number} {title}'.strip()}”" for number, title in names))
