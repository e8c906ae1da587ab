"""Extraction of a protocol's title, phase, arms and eligibility criteria, each with its source location."""

from documents.reading.facts.arms import find_arms
from documents.reading.facts.criteria import find_criteria
from documents.reading.facts.outline import DocumentOutline
from documents.reading.facts.title import find_phase, find_title
from documents.reading.model import DocumentPage, DocumentSection, ProtocolFacts


def find_facts(pages: list[DocumentPage], sections: list[DocumentSection]) -> ProtocolFacts:
    """`sections` is what `find_sections` gave for these pages. What is not printed is left out."""
    outline = DocumentOutline(pages, sections)
    title = find_title(pages)
    inclusion, exclusion = find_criteria(outline)
    return ProtocolFacts(title, find_phase(pages, title), find_arms(outline), inclusion, exclusion)
