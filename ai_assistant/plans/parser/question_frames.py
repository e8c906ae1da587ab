"""Separates what a question asks for (its measure and breakdown) from whom it asks about."""

import re
from dataclasses import dataclass, field

from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.intents import SHOW
from ai_assistant.plans.parser.patterns import DRUGS, EVENTS, LEAVING, PEOPLE

LEAD = rf"(?:(?:{SHOW}|what(?: is| was| are| were)?|calculate|compute|need|provide) )?(?:the |an? |our )?"
COUNT = re.compile(
    rf"(?:{SHOW} )?\b(?:how|hw|hwo) ?(?:many|mnay|mny|manny|may|mant|amny)\b"
    rf"|{LEAD}(?:total |overall )?(?:\b(?:number|nubmer|numbr|num|no|nr|n|(?:head)?count|tally|total)|#) of\b"
    rf"|^{LEAD}(?:total )?(?:(?:(?:{PEOPLE}) |head ?)?count(?: up| for)?|tally|total(?: number)?|"
    r"n(?: for)?|#)(?=[ :]|$)"
    rf"|(?:(?<=[-–—,:(] )|(?<=\()|(?<=\?)){LEAD}(?:(?:(?:{PEOPLE}) |head ?)?count|n|total|"
    r"number)(?: ?=)?\)?$|\bcount$",
    re.I,
)
LIST = re.compile(
    rf"^{LEAD}list(?:ing)? of\b|^(?:which|what)(?: ones)?(?= (?!is|are|was|were))|^(?=who\b)|"
    r"(?<=, )(?:which|list)\b"
    rf"|^(?:{SHOW}|find|identify|select|name)(?: me)?(?: which)?\b",
    re.I,
)
EXISTS = re.compile(
    r"^(?:(?:are|were|is|was) there|do we have|did|do|does|has|have|are|were|is|was) (?=any)", re.I
)
PERCENTAGE = re.compile(rf"{LEAD}(?:\b(?:percentage|percent|proportion|share|fraction|pct)\b|%)", re.I)
STATISTICS = {
    "sd_age": r"(?:standard deviation|sd) (?:of|in) (?:the )?age",
    "mean_age": r"(?:average|mean|avg) age|age on average|on average,? how old (?:are|were)",
    "median_age": "median age",
    "min_age": r"(?:minimum|min|lowest|youngest) age|(?:how old (?:is|was)|age of) the youngest",
    "max_age": r"(?:maximum|max|highest|oldest) age|(?:how old (?:is|was)|age of) the oldest",
}
GROUPINGS = {
    "site": r"(?:study )?(?:sites?|cent(?:re|er)s?)",
    "sex": "sex|gender",
    "age": r"age(?: (?:group|band|decade)s?)?",
    "race": "race",
    "ethnicity": "ethnicity",
    "country": "country",
    "status": "status",
    "end_reason": rf"(?:{LEAVING} )?reasons?(?: for {LEAVING})?|disposition",
    "arm": r"(?:treatment |study )?arms?|treatment(?: groups?)?|dose groups?",
    "visit": "visits?",
    "severity": "severity|intensity",
    "causality": "causality|relationship|relatedness",
    "outcome": "outcomes?",
    "body_system": "socs?|system organ class(?:es)?|body systems?",
    "adverse_event": rf"{EVENTS}|(?:preferred )?terms?",
    "medication": rf"{DRUGS}|drugs?",
    "condition": r"(?:medical history )?conditions?|medical history(?: terms?)?",
}
BREAKDOWN_LEAD = (
    rf"(?:{LEAD}(?:breakdown|split|distribution)(?: of)?|break(?: (?:it|that|this|them))?(?: down)?|"
    r"split(?: (?:it|that|them))?)"
)
BREAKDOWN_PATTERNS = [
    r"(?:,? ?\b(?:broken down|split|grouped|stratified|down))?,? ?\b(?:by|per|(?:for|in|at|from|with|"
    r"of) each|each) (?:{0})(?![\w-]| #?\d)",
    rf"^{LEAD}(?:{{0}}) (?:breakdown|distribution|split)(?: (?:of|for|among))?\b",
    rf"^(?:{LEAD}|which (?:is|are|were) the )(?:most (?:common|frequent)|commonest|top) (?:{{0}})(?: (?:of|"
    r"for|in|among))?\b",
    r"^which (?:{0}) (?:has|had|have) the most\b",
]
DISCONTINUATION_QUESTION = re.compile(rf"(?:why did (?P<who>.+)|{LEAD}reasons for {LEAVING})", re.I)
SEXES = re.compile(r"\b(?:men|males?|women|females?) (?:vs\.?|versus) (?:men|males?|women|females?)\b", re.I)
FRONTED = re.compile(
    r"^(?:(?:out )?of|among(?:st)?|for|in(?= (?:all |the )?(?:wo)?men)|across|looking at|considering)"
    r" (?!all sites)",
    re.I,
)
PRONOUN = re.compile(
    rf"(?:them|they|their|who are they|these(?: (?:{PEOPLE}))?)\b|(?:those(?: (?:{PEOPLE}))?|that|it|this)$"
    r"|those(?= (?!who|with|on |at |in |that|aged|over|under|from|randomi|screened|enrolled|treated|dosed|"
    r"not |\w+ing )"
    rf"(?!(?:{PEOPLE})\b))",
    re.I,
)


@dataclass
class Question:
    """`segments` are the descriptions before and after the question words, which must all be met."""

    segments: list[str] = field(default_factory=list)
    measure: str = ""
    group_by: str | None = None
    is_follow_up: bool = False
    """It is about the participants last spoken of."""
    is_refinement: bool = False
    """It changes the last question, and keeps its measure and breakdown."""


def _extract_breakdown(text: str) -> tuple[str, str | None]:
    if match := DISCONTINUATION_QUESTION.fullmatch(text):
        return match["who"] or "participants who discontinued", "end_reason"
    if SEXES.search(text):
        return SEXES.sub("participants", text), "sex"
    for template in BREAKDOWN_PATTERNS:
        matches = [
            (m, name)
            for name, pattern in GROUPINGS.items()
            if (m := re.search(template.replace("{0}", pattern), text, re.I))
        ]
        if matches:
            match, name = max(matches, key=lambda pair: len(pair[0][0]))
            if re.match(
                rf"(?i),? (?:and|by) (?:by )?(?:{'|'.join(GROUPINGS.values())})$", text[match.end() :]
            ):
                raise AmbiguousInputError("I can break an answer down by one thing at a time.")
            rest = f"{text[: match.start()]} {text[match.end() :]}".strip()
            return re.sub(rf"(?i)^{BREAKDOWN_LEAD}(?: |$)", "", rest), name
    return text, None


def _find_measure(text: str) -> tuple[str, re.Match[str] | None]:
    for name, pattern in STATISTICS.items():
        if match := re.search(rf"(?i){LEAD}(?:(?<=their )|\b)(?:{pattern})\b(?: in years)?", text):
            return name, match
    for name, expression in (("percentage", PERCENTAGE), ("count", COUNT), ("list", EXISTS), ("list", LIST)):
        if match := expression.search(text):
            return name, match
    return "", None


def _clean_segment(segment: str) -> str:
    segment = FRONTED.sub("", segment.strip(" ,:;?-–—").removesuffix("(").strip())
    # "How many subjects does site 701 have" says "subjects at site 701".
    return re.sub(r"(?i)\b(?:does|do|did) (sites? .+) have$", r"at \1", segment)


def parse_question(clause: str) -> Question | None:
    """Return None if `clause` has neither question words nor a breakdown."""
    text, group_by = _extract_breakdown(clause)
    measure, match = _find_measure(text)
    if not (match or group_by):
        return None
    if match and measure == "list" and (COUNT.fullmatch(rest := text[match.end() :].strip()) or not rest):
        measure = "count"
    parts = [text[: match.start()], text[match.end() :]] if match else [text]
    question = Question(measure="count" if group_by and measure == "list" else measure, group_by=group_by)
    for segment in map(_clean_segment, parts):
        segment = re.sub(rf"(?i)^(?:what (?:is|was)|{SHOW})(?: |$)", "", segment)
        pronoun = PRONOUN.match(segment)
        is_prefix = match is not None and not question.segments and segment != _clean_segment(parts[-1])
        if pronoun and not (is_prefix and segment[pronoun.end() :]):
            # After a fronted description, the pronoun refers to that description.
            question.is_follow_up |= not question.segments
            segment = segment[pronoun.end() :].strip()
        if segment:
            question.segments.append(segment)
    is_bare = not question.segments and not question.is_follow_up
    question.is_refinement = (
        bool(group_by)
        and not question.segments
        and not measure
        and bool(re.search(r"(?i)\b(by|per)\b", clause))
    )
    question.is_follow_up |= question.is_refinement or (is_bare and measure == "count" and not group_by)
    return question
