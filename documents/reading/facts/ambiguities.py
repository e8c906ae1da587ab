"""Checks for miscounted lists of criteria and truncated criteria.

Each finding becomes a question for the reviewer.
"""

import re
from dataclasses import dataclass

from documents.reading.facts.numbering import ListMarker, is_sub_item_start, parse_number_in_style
from documents.reading.facts.outline import DocumentOutline, parse_bullet, unwrap_lines
from documents.reading.model import Ambiguity, ProtocolFact
from documents.reading.tables.locations import format_page_list

MAX_EXCERPT_LENGTH = 120
# How far past the end of a list its next number is looked for, in lines.
LOOKAHEAD_LINES = 25
COMPARED_LETTERS = 30

_WITHDRAWN = re.compile(
    r"(?i)\W*(this )?((in|ex)clusion )?(criteri\w+ )?(#?\d+ )?(has been |was |is )?"
    r"(deleted|removed|not applicable|no longer applicable|intentionally (left )?blank)\b.{0,80}"
)
_REDACTED = re.compile(r"^\W*(PPD)?\W*$|(?<!\()\bCCI\b(?!\))|(?i:\bredacted\b)|█")
_UNFINISHED = re.compile(
    r"(?:[:(<>≤≥=]|\b(?:of|in|with|to|the|an?|for|by|than|within|least|as|including))\s*$"
)
_QUALIFIES = re.compile(r"[<>≤≥]|\b(?:allowed|permitted|except|exception|may (?:be )?(?:enrol|included))")
_SUBPOPULATION = re.compile(
    r"(?i)\b(?:females?|males?|women|men|healthy|children|adolescents|caregivers?|\w+s (?:with|who))\b"
)
_THRESHOLD = re.compile(r"[<>≤≥]|\d (?:years|kg)\b")
_ANY_OF = re.compile(r"(?i)(?<!not )\b(?:meet|have|fulfil+|satisfy) (?:at least one|any|one|either)\b")
_OWN_NUMBERING = re.compile(r"(?i)criteri|clusion|lifestyle|restriction|prohibit")


@dataclass(slots=True)
class ParsedCriterion:
    """A criterion as read, and the lines before and after it that belong to no criterion.

    `above` is the subheading among the `lead_in`, unless that is already in the criterion's text.
    """

    marker: ListMarker
    lines: list[str]
    text: str
    lead_in: list[str]
    above: list[str]
    after: list[str]


def check_criterion(kind: str, item: ParsedCriterion, start: int) -> list[Ambiguity]:
    """`start` is the index of the first line of the list that contains `item`."""
    marker, text = item.marker, item.text
    name = f"{kind} criterion {marker.label}" if marker.label else f"this {kind} criterion"
    questions = {}
    if marker.skipped:
        questions["gap"] = f"The numbering jumps to {name}. Was one before it deleted, or not read?"
    if _WITHDRAWN.fullmatch(text):
        questions["withdrawn"] = f"It seems that {name} was withdrawn. Leave it out?"
    if _REDACTED.search(text):
        questions["redacted"] = f"Text of {name} is hidden or missing. What does it say?"
    elif _UNFINISHED.search(text) or (text.rfind("(") > text.rfind(")") and text[-1] != "."):
        questions["cut"] = f"The text of {name} stops at “…{text[-40:].strip()}”. Does it go on?"
    if embedded := _find_embedded_criterion(item):
        questions["buried"] = (
            f"“{_format_excerpt([embedded])}” was read as part of {name}. Is it one of its own?"
        )
    if item.above and _SUBPOPULATION.search(item.above[-1]):
        questions["scope"] = (
            f"“{_format_excerpt(item.above[-1:])}” stands above {name}. Which criteria does it limit?"
        )
    if any(_THRESHOLD.search(line) or parse_bullet(line) for line in item.lead_in):
        questions["lead"] = (
            f"“{_format_excerpt(item.lead_in)}” precedes {name}, and was left out. Is it a criterion?"
        )
    if kind == "inclusion" and (_ANY_OF.search(unwrap_lines(item.lead_in)) or text.endswith(("\nOR", " OR"))):
        questions["any"] = (
            f"It seems that {name} is one of several alternatives. Should they be one criterion?"
        )
    if any(_QUALIFIES.search(line) or (is_sub_item_start(line) and ":" not in line) for line in item.after):
        questions["tail"] = (
            f"“{_format_excerpt(item.after)}” follows {name}, and was left out. Is it part of it?"
        )
    return [Ambiguity(f"{kind}:{start + marker.line}:{key}", question) for key, question in questions.items()]


def _find_embedded_criterion(item: ParsedCriterion) -> str:
    """Text that is numbered like a criterion, where nothing announces a list of sub-items."""
    for index, line in enumerate(item.lines[1:], 1):
        if parse_number_in_style(line, item.marker) is not None and re.search(r"[A-Za-z]{3}", line):
            before = item.lines[:index]
            announced = any(each[-1] == ":" or "following" in each for each in before)
            # Or else a number that ends a sentence has wrapped: "at Visit" and then "2. The dose ...".
            wraps = re.search(r"(?i)\b(visit|day|week|cycle|section|table|appendix|grade|type)$", before[-1])
            if not (announced or wraps):
                return line
    run_in = re.search(rf"[a-z)][.;] (\[?{item.marker.value + 1}[.)\]] [A-Z].*)", item.text)
    return run_in[1] if run_in and item.marker.label.isdigit() else ""


def check_list_extent(
    kind: str, outline: DocumentOutline, start: int, end: int, last: ListMarker
) -> list[Ambiguity]:
    """Checks whether the list on lines `start` to `end` continues after `end` or on an unread
    scanned page.
    """
    ambiguities = []
    beyond = [line.text for line in outline.lines[end : end + LOOKAHEAD_LINES]]
    if beyond and not _OWN_NUMBERING.search(beyond[0]):
        numbered = (
            (value, text)
            for index, text in enumerate(beyond, end)
            if index not in outline.starts and (value := parse_number_in_style(text, last))
        )
        value, text = next(numbered, (0, ""))
        if value == last.value + 1:
            question = (
                f"The numbering goes on with “{_format_excerpt([text])}”. Are there more {kind} criteria?"
            )
            ambiguities.append(Ambiguity(f"{kind}:{start}:overrun", question))
    first, final = (outline.lines[index].page for index in (start - 1, min(end, len(outline.lines) - 1)))
    if unread := [page for page in outline.unread if first and final and first < page < final]:
        question = (
            f"A picture among the {kind} criteria was not read "
            f"({format_page_list(unread)}). Does it hold any?"
        )
        ambiguities.append(Ambiguity(f"{kind}:{start}:picture", question))
    return ambiguities


def flag_list_ambiguities(
    outline: DocumentOutline, inclusion: list[ProtocolFact], exclusion: list[ProtocolFact]
) -> None:
    numbers = {_parse_criterion_number(fact) for fact in (*inclusion, *exclusion)}
    follows_on = [_parse_criterion_number(inclusion[-1]) + 1] if inclusion else []
    for kind, facts, starts in (("inclusion", inclusion, []), ("exclusion", exclusion, follows_on)):
        if (
            facts
            and min(map(_parse_criterion_number, facts)) % 100 > 1
            and _parse_criterion_number(facts[0]) not in starts
        ):
            question = (
                f"The {kind} criteria start at {facts[0].number}. Were earlier ones deleted, or not read?"
            )
            facts[0].doubts.append(Ambiguity(f"{kind}:start", question))
        for fact in facts:
            # Bracketed numbers are assigned across both lists, in any order.
            number = _parse_criterion_number(fact)
            if fact.place.quote.startswith("[") and number % 100 > 1 and number - 1 not in numbers:
                question = f"There is no criterion {number - 1}. Was it deleted, or not read?"
                fact.doubts.append(Ambiguity(f"criteria:gap:{number}", question))
            if fact.place.page in outline.scanned:
                question = (
                    "These criteria were read from a picture. Do their numbers and signs match the page?"
                )
                fact.doubts.append(Ambiguity("criteria:scanned", question))


def flag_omitted_lists(kind: str, chosen: list[ProtocolFact], others: list[list[ProtocolFact]]) -> None:
    """Flags each list in `others`, such as a substudy's, unless it repeats `chosen`."""
    known = _extract_letters(" ".join(fact.text for fact in chosen))
    for other in others:
        new = sum(_extract_letters(fact.text)[:COMPARED_LETTERS] not in known for fact in other)
        if chosen and len(other) > 1 and 2 * new > len(other):
            location = other[0].place
            location_label = f"Page {location.page}" if location.page else f"“{location.section}”"
            question = (
                f"{location_label} lists {len(other)} other {kind} criteria, "
                "which were left out. Do they apply?"
            )
            chosen[-1].doubts.append(Ambiguity(f"{kind}:other:{location_label}", question))


def _parse_criterion_number(fact: ProtocolFact) -> int:
    """The 4 of "4", "4b", "E04" or "4.1". Subsection numbers and bullets give 0."""
    match = re.fullmatch(r"\D*(\d+)(?:[a-z]|\.\d)?", fact.number)
    is_subsection = "." in fact.number and fact.place.section.startswith(fact.number.partition(".")[0] + " ")
    return int(match[1]) if match and not is_subsection else 0


def _extract_letters(text: str) -> str:
    return re.sub(r"[^a-z]+", "", text.lower())


def _format_excerpt(lines: list[str]) -> str:
    text = unwrap_lines(lines)
    return text if len(text) <= MAX_EXCERPT_LENGTH else text[:MAX_EXCERPT_LENGTH].rsplit(" ", 1)[0] + "…"
