"""Whether a study has minors, and from what ages they assent and consent."""

import re
from dataclasses import dataclass

from ai_assistant.llm.grounding import normalize_text
from ai_assistant.tasks.common.ages import ParsedAgeRange, find_ages
from ai_assistant.tasks.common.document_text import DocumentText
from metricis.design.proposals import SourceCitation

DEFAULT_MAJORITY_AGE = 18
DEFAULT_ASSENT_AGE = 7
MAJORITY_AGES = (18, 16, 19, 21)
ASSENT_AGES = (7, 6, 10, 12)

ASSENT = re.compile(r"(?i)\bassent")
GUARDIAN = re.compile(r"(?i)\b(?:parents?|guardians?|parental)\b.{0,80}\b(?:consent|permission|sign)")
FOR_A_CHILD = re.compile(r"(?i)\byour child\b")
COMING_OF_AGE = re.compile(
    r"(?i)age of majority|legal age|(?:turns?|reach(?:es)?|becomes?)(?: the age of| age)? (?:1[6-9]"
    r"|2[01])\b(?! ?(?:[%.]\d|%|(?:[km]?g|month|week|day)s?\b))"
)
_MAJORITY_AGE = re.compile(r"(?:majority|legal age|turns?|reach(?:es)?|becomes?)\D{0,25}\b(1[6-9]|2[01])\b")


@dataclass
class MinorConsentRules:
    """An age whose source is None is the default, which a reviewer must confirm."""

    ages: ParsedAgeRange
    majority: int
    majority_source: SourceCitation | None
    assent_from: int
    assent_source: SourceCitation | None
    guardian_sources: list[SourceCitation]


def find_minors(
    ages: ParsedAgeRange, protocol: DocumentText, consent: DocumentText
) -> MinorConsentRules | None:
    """Decides from the inclusion ages, because adult protocols also mention assent; failing that, from the
    consent.
    """
    sentences = [*consent.sentences, *protocol.sentences]
    stated = (
        (int(match[1]), s)
        for s in sentences
        if COMING_OF_AGE.search(s.quote)
        and re.search(r"(?i)consent|majority|sign", s.quote)
        and (match := _MAJORITY_AGE.search(normalize_text(s.quote)))
    )
    majority, majority_source = next(stated, (DEFAULT_MAJORITY_AGE, None))
    addressed = consent.find_sentences(FOR_A_CHILD)
    if ages.youngest is None:
        if not (addressed or (ages.oldest is not None and ages.oldest <= majority)):
            return None
    elif ages.youngest >= majority:
        return None
    starts = [
        (found.youngest, sentence)
        for sentence in sentences
        if ASSENT.search(sentence.quote)
        for found, _ in find_ages(sentence.quote)
        if found.youngest is not None and found.youngest < majority
    ]
    assent_from, assent_source = min(starts, key=lambda start: start[0], default=(DEFAULT_ASSENT_AGE, None))
    guardians = [*consent.find_sentences(GUARDIAN)[:1], *protocol.find_sentences(GUARDIAN)[:1]] or addressed[
        :1
    ]
    return MinorConsentRules(ages, majority, majority_source, assent_from, assent_source, guardians)
