"""Finds the standard concepts in an activity name, and whether they cover the whole name."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache

from metricis.design.library.definitions import CONCEPTS, StandardConcept

MAX_NAME_LENGTH = 300
BRACKETS = re.compile(r"[(\[][^()\[\]]*[)\]]?")
SEPARATOR = re.compile(r"[,/&+;:]|\b(?:and|or|including|incl)\b")
# Words that say how, where or for whom something is done, without changing what is recorded.
QUALIFIERS = re.compile(
    r"\b(?:review(ed)?|record(ing)?|collect(ion)?|obtain(ed)?|sign(ed)?|written|confirm(ation)?|check"
    r"|verify|assess|(assessment|evaluation|measurement|test|sample|level|panel|parameter|value|specimen)s?"
    r"|testing|sampling|monitoring|reporting|profile|information|data|characteristics|update|follow up|draw"
    r"|of|for|the|in|on|to|a"
    r"|local|central|clinical|safety|routine|standard|general|full|complete|comprehensive|brief|initial|main"
    r"|targeted|directed|limited|abbreviated|symptom|focused|relevant|pre ?specified"
    r"|past|detailed|baseline|screening"
    r"|supine|sitting|seated|resting|standing|orthostatic|single|triplicate|qualitative|fasting|serum|plasma|blood"
    r"|patient|participant|subject|study|ixrs|iwrs|ivrs|irt|ctcae|grading|\d+)\b"
)
CONDITION = re.compile(r"\b(?:if|as|when|where|only|including assessment) [^()]*")
# With these words, "administration", "consent" or "PK" refers to a related activity, not the concept itself.
RELATED_ACTIVITY = re.compile(
    r"\b(?:train|instruct|diar|dair|log|remind|questionnaire|survey|scale|card|educat|complian|counsel"
    r"|hand out|review|test|interview|pros?\b|c ssrs|instrument|prior to|before|after|premedic|eligib|analys"
    r"|contrast|rescue|oxygen|fluid|meal|background|route|cog|mmse|moca|qol|index|inventory)"
)
VITAL_SIGN_ABBREVIATIONS = {
    "t": "temperature",
    "p": "pulse",
    "pr": "pulse",
    "hr": "heart rate",
    "rr": "respiratory rate",
}
ADDS_TO_GROUP = re.compile(r"\bincl|\bplus\b|\bwith\b")


@dataclass(frozen=True)
class ConceptMatch:
    """The concepts to record, and the parts of the name that none of them covers."""

    concepts: tuple[StandardConcept, ...]
    uncovered: tuple[str, ...]


@cache
def _compile_concept_pattern() -> re.Pattern[str]:
    return re.compile("|".join(rf"\b(?P<{concept.key}>{concept.pattern})\b" for concept in CONCEPTS))


def _normalize_name(name: str) -> str:
    text = "".join(
        c for c in name[:MAX_NAME_LENGTH] if not unicodedata.decomposition(c).startswith("<super>")
    )
    text = re.sub(r"[^\w,/&+;:()\[\]]+|_", " ", unicodedata.normalize("NFKC", text).lower()).strip(" :")
    if "vital" in text:
        text = re.sub(r"\b(t|p|pr|hr|rr)\b", lambda short: VITAL_SIGN_ABBREVIATIONS[short[0]], text)
    return text


def _find_mentions(text: str) -> list[tuple[re.Match[str], StandardConcept]]:
    by_key = {concept.key: concept for concept in CONCEPTS}
    found = [(match, by_key[str(match.lastgroup)]) for match in _compile_concept_pattern().finditer(text)]
    return [entry for entry in found if entry[1].key != "dosing" or not RELATED_ACTIVITY.search(text)]


@lru_cache(maxsize=4096)
def concepts(activity_name: str) -> frozenset[str]:
    """The keys of the standard concepts that a name mentions: {"ecg"} for "12-lead electrocardiogram"."""
    found = [concept for _, concept in _find_mentions(_normalize_name(activity_name))]
    # "Laboratory (Urinalysis)" is about urinalysis.
    if any(concept.domain == "LB" and not concept.general for concept in found):
        found = [concept for concept in found if concept.key != "laboratory"]
    return frozenset(concept.key for concept in found)


def match_activity_name(activity_name: str) -> ConceptMatch | None:
    """None unless the name starts with a standard concept and is, for the most part, made of them."""
    text = CONDITION.sub("", _normalize_name(activity_name))
    head = BRACKETS.sub(lambda bracket_match: " " * len(bracket_match[0]), text)
    mentions = [(match, concept) for match, concept in _find_mentions(text) if concept.domain]
    outside = [(match, concept) for match, concept in mentions if head[match.start()] != " "]
    masked = list(head)
    for match, _ in outside:
        masked[match.start() : match.end()] = "_" * len(match[0])
    covered: list[StandardConcept] = []
    uncovered: list[str] = []
    start = 0
    for end in [*(cut.start() for cut in SEPARATOR.finditer("".join(masked))), len(head)]:
        inside = [concept for match, concept in outside if start <= match.start() < end]
        words = SEPARATOR.sub(" ", "".join(masked[start:end])).replace("_", " ")
        extra = QUALIFIERS.sub(" ", words).strip(" )]")
        allows_extra_words = any(one.takes_any_name for one in inside) and not RELATED_ACTIVITY.search(extra)
        if inside and (not extra or allows_extra_words):
            covered += [one for one in inside if not extra or one.takes_any_name]
        elif extra and not covered:
            return None
        elif extra:
            uncovered.append(" ".join(SEPARATOR.sub(" ", head[start:end]).split()))
        start = end
    if not covered or len(uncovered) > len(covered):
        return None
    bracketed = [concept for match, concept in mentions if head[match.start()] == " "]
    return ConceptMatch(_replace_groups_with_members(covered, bracketed, text), tuple(uncovered))


def _replace_groups_with_members(
    covered: list[StandardConcept], bracketed: list[StandardConcept], text: str
) -> tuple[StandardConcept, ...]:
    """Replaces a general concept with its listed members: "Vital signs (BP, pulse)". Other bracketed concepts
    are ignored.
    """
    chosen: list[StandardConcept] = []
    for concept in covered:
        members = [
            one for one in bracketed if concept.general and one.domain == concept.domain and not one.general
        ]
        others = [one for one in covered if one.domain == concept.domain and not one.general]
        replaced = bool(members or others) if concept.key == "laboratory" else bool(members)
        if not replaced or (concept.key != "laboratory" and ADDS_TO_GROUP.search(text)):
            chosen.append(concept)
        chosen += members
    return tuple(dict.fromkeys(chosen))
