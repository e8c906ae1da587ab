"""Parses a whole criterion: its lists, exceptions and notes, around statements and time limits.

Words that are not understood never produce a result that they could reverse. An exception can only narrow an
exclusion, for example, so a value outside the exclusion's limit settles it, and one inside does not.
"""

import re
from functools import lru_cache

from ai_assistant.oversight.rules.eligibility.clauses import (
    AgeClause,
    CompoundClause,
    EligibilityClause,
    ManualReviewClause,
    MeasurementClause,
    OneSidedClause,
    UnanimousClause,
)
from ai_assistant.oversight.rules.eligibility.lookback import PARENTHESES, PERIOD, parse_time_limits
from ai_assistant.oversight.rules.eligibility.parser import (
    MAX_PARTS,
    QUALIFIED,
    normalize_criterion,
    parse_statement,
)
from metricis.text.sentences import split_sentences

MAX_CRITERION_LENGTH, MAX_LIST_LENGTH = 1000, 6000
_EXCEPT = r"(?:except(?:ions?:)?|unless|other than|excluding|with the exception of)"
TRAILING_EXCEPTION = re.compile(rf",? {_EXCEPT} .*$| \({_EXCEPT} (?:[^()]|\([^()]*\))*\)$", re.I)
INNER_EXCEPTION = re.compile(rf" \({_EXCEPT} [^()]*\)", re.I)
# After an exception, a new alternative may begin: "unless treated, or has had a stroke".
RESUMED = re.compile(r"\bor (?:has|have|is|are|any|history|current|prior)\b|;", re.I)
PERMISSIVE = re.compile(
    r"\b(?:(?:is|are) (?:allowed|permitted|acceptable|eligible)"
    r"|may (?:be (?:included|enrolled|approved|considered eligible)|participate)"
    r"|not (?:be )?(?:considered|exclu\w+|a reason for exclusion))\b|^exceptions? ",
    re.I,
)
RESTRICTIVE = re.compile(
    r"\bnot (?:be )?(?:considered )?(?:allowed|permitted|eligible|enrolled|acceptable)"
    r"|\b(?:must|should|however|but|only|also|no|(?:is|are) excluded)\b",
    re.I,
)
CONDITIONAL = re.compile(
    r"\b(?:if|when|where|for (?:[a-z]+ )?(?:patients|subjects|participants|those|women|men)|either|except\w*"
    r"|unless|may|can|allowed|permitted|acceptable|repeat\w*|re-?test\w*|no|not|wom[ae]n|m[ae]n|(?:fe)?males?)\b",
    re.I,
)
# A further sentence that only excludes more people.
ADDITIONAL_EXCLUSION = re.compile(
    r"\b(?:(?:is|are) (?:not eligible|(?:also )?excluded)|may not have)\b", re.I
)
# A heading or a revision mark, which adds no condition.
PREFIX = re.compile(
    r"^(?:criterion modified per amendment \d+\.\s+[\d.]+ "
    r"|(?:[\w-]+ ){0,3}(?:in|ex)clusion criteri(?:a|on): )",
    re.I,
)
EXAMPLES_LEAD = re.compile(
    r"(?:, including(?: the following)?| as evidenced by|^conditions that .*"
    r"|the following [\w ]*(?:therapies|medications|treatments)):$",
    re.I,
)
ITEM_MARKERS = (r"[a-z][.)]", r"[-•●—–]")
OTHER_QUANTIFIER = re.compile(
    r"\b(?:either|at least|or more|two|three|2|3|if|when|unless|except\w*|not|no|who)\b", re.I
)


def _is_numeric(clause: EligibilityClause | None) -> bool:
    """Whether `clause` compares only measurements and age."""
    if isinstance(clause, CompoundClause | UnanimousClause):
        return all(map(_is_numeric, clause.parts))
    return isinstance(clause, MeasurementClause | AgeClause)


def _parse_conditional_limit(text: str) -> EligibilityClause | None:
    """A limit with another for some people: "ALT ≤3 x ULN (≤5 x ULN if there are liver metastases)"."""
    pattern = r"([^<>≤≥]+)([<>≤≥][^<>≤≥(]+) \(([<>≤≥][^<>≤≥()]+?) (?:if|in|for) [^<>≤≥()\d]+\)"
    if match := re.fullmatch(pattern, text):
        texts = [match[1] + match[2], match[1] + match[3]]
    elif match := re.fullmatch(r"([^.]+)\. For [A-Z]\w+ only: ([^.]+)", text):
        texts = [match[1], match[2]]
    else:
        return None
    parts = tuple(filter(None, map(parse_statement, texts)))
    return UnanimousClause(parts) if len(parts) == 2 and all(map(_is_numeric, parts)) else None


def _parse_alternatives(text: str) -> EligibilityClause | None:
    """An exclusion's measurements, beside short alternatives that need judgement."""
    parts: list[EligibilityClause] = []
    for alternative in re.split(r",? or ", normalize_criterion(text, {}))[: MAX_PARTS + 1]:
        clause = parse_statement(alternative)
        if clause and _is_numeric(clause):
            parts.append(clause)
        # One word before a measurement may be part of its name: "supine or standing SBP <90".
        elif re.fullmatch(r"[A-Za-z-]+ [A-Za-z-]+" + r"|[A-Za-z-]+" * bool(parts), alternative):
            parts.append(ManualReviewClause(alternative))
        else:
            return None
    has_both = len({_is_numeric(part) for part in parts}) == 2
    is_plain = len(parts) <= MAX_PARTS and not QUALIFIED.search(text.lower())
    return CompoundClause(tuple(parts), every=False) if has_both and is_plain else None


def _parse_requirements(text: str) -> EligibilityClause | None:
    """An inclusion's requirements, of which only some are understood. Failing one of those fails it."""
    texts = re.split(r", and | who also ", text)
    if not 1 < len(texts) <= MAX_PARTS or CONDITIONAL.search(text):
        return None
    parts = [parse_statement(part) or parse_time_limits(part, exclusion=False) for part in texts]
    # A later "or" may offer an alternative to everything before it.
    if not any(parts) or any(
        " or " in part for part, clause in zip(texts[1:], parts[1:], strict=True) if not clause
    ):
        return None
    clauses = tuple(clause or ManualReviewClause(part) for part, clause in zip(texts, parts, strict=True))
    return CompoundClause(clauses, every=True)


def _parse_plain_sentence(text: str, exclusion: bool) -> EligibilityClause | None:
    label = re.fullmatch(r"(?:\w+ ){1,2}(?:impairment|hypertension|obesity) \((.+)\)", text)
    labelled = parse_statement(label[1]) if label and exclusion else None
    statement, time_limits = parse_statement(text), parse_time_limits(text, exclusion=exclusion)
    if statement and (_is_numeric(statement) or not time_limits):
        return statement
    return (
        time_limits
        or (labelled if _is_numeric(labelled) else None)
        or _parse_conditional_limit(text)
        or (_parse_alternatives(text) if exclusion else _parse_requirements(text))
    )


def _parse_sentence(text: str, exclusion: bool) -> EligibilityClause | None:
    text = text.strip(" .;,")
    exceptions = INNER_EXCEPTION.findall(text) if exclusion else []
    rest = INNER_EXCEPTION.sub("", text) if exclusion else text
    if trailing := TRAILING_EXCEPTION.search(rest):
        rest = rest[: trailing.start()]
        # A time limit after the exception may belong to the statement before it.
        hides_time_limit = PERIOD.search(trailing[0]) and not PERIOD.search(rest)
        if hides_time_limit or RESUMED.search(PARENTHESES.sub("", trailing[0])):
            return None
        exceptions.append(trailing[0])
    clause = _parse_plain_sentence(rest, exclusion)
    if not (clause and exceptions):
        return clause
    exception = " ".join(exceptions)
    # An exception may set a stricter limit for some people: "except in Japan, where it is 20".
    if re.search(r"\d" if _is_numeric(clause) else r"\b(?:where|in which case|for wh\w+)\b", exception):
        return None
    if exclusion:
        # "Use of X other than Y, or Z" may end with another alternative, not another exception.
        is_open_ended = trailing and "other than" in trailing[0].lower() and " or " in trailing[0]
        return None if is_open_ended else OneSidedClause(clause, trusted_result=False)
    is_waiver = re.match(r",? \(?except (?:in|for) (?:subjects|patients|participants) with ", exception)
    return OneSidedClause(clause, trusted_result=True) if is_waiver and _is_numeric(clause) else None


def _parse_paragraph(text: str, exclusion: bool) -> EligibilityClause | None:
    """A sentence and, on an exclusion, further sentences that only permit something."""
    if clause := _parse_conditional_limit(text.strip(" .")):
        return clause
    first, *others = [sentence for line in text.splitlines() for sentence in split_sentences(line)] or [""]
    if not others:
        return _parse_sentence(first, exclusion)
    if exclusion and all(ADDITIONAL_EXCLUSION.search(sentence) for sentence in others):
        is_narrowed = re.search(rf"\b(?:{_EXCEPT}|only|but|however|if)\b", " ".join(others), re.I)
        clause = None if is_narrowed else _parse_sentence(first, exclusion)
        return clause and OneSidedClause(clause, trusted_result=True)
    notes = [re.sub(r"^(?:note|nb): ", "", sentence, flags=re.I) for sentence in others]
    if not (exclusion and all(PERMISSIVE.search(note) and not RESTRICTIVE.search(note) for note in notes)):
        return parse_statement(text)
    clause = _parse_sentence(first, exclusion)
    # "May take part as long as it has been 8 weeks" can set a longer limit than the criterion's own.
    has_new_number = set(re.findall(r"\d+", " ".join(notes))) - set(re.findall(r"\d+", first))
    return OneSidedClause(clause, trusted_result=False) if clause and not has_new_number else None


def _split_list(text: str) -> tuple[str, list[str]]:
    """Split at the kind of marker that comes first. Other kinds stay inside the items."""
    starts = [(m.start(), marker) for marker in ITEM_MARKERS if (m := re.search(rf"\n{marker} ", text))]
    lead, *items = re.split(rf"\n{min(starts)[1]} ", text) if starts else [text]
    return lead.strip(), [item.strip() for item in items]


def _parse_list(text: str, exclusion: bool) -> EligibilityClause | None:
    """A lead-in and its items. Any item meets an exclusion, and an inclusion needs them all."""
    lead, items = _split_list(text)
    wrong_join = r"\band\W*$" if exclusion else r"\bor\W*$"
    if not items or "\n" in lead or any(re.search(wrong_join, item, re.I) for item in items):
        return None
    # Text after the last item may qualify any item, and a nested list's items may not stand alone.
    if "\n" in items[-1] or "\nii" in text or any(item.endswith(":") for item in items):
        return None
    quantifier = r"\b(?:all|both|and the following)\b" if exclusion else r"\b(?:any|one|1)\b"
    if OTHER_QUANTIFIER.search(lead) or re.search(quantifier, lead, re.I):
        return None
    opening = re.fullmatch(r"(.*?) ?(?:any (?:one )?of )?the following(?: conditions)? ?:?", lead, re.I)
    is_laboratory = re.search(r"\b(?:laboratory|organ|marrow|hematologic\w*)\b", lead, re.I)
    has_examples = exclusion and EXAMPLES_LEAD.search(lead)
    if is_laboratory or has_examples:
        prefix = ""
    elif exclusion and opening:
        prefix = f"{opening[1]} "
    else:
        return None
    parts: list[EligibilityClause] = []
    for item in items:
        item = re.sub(r"[,;]?\s(?:or|and)$", "", item, flags=re.I)
        clause = _parse_paragraph(prefix + item, exclusion) if len(item) <= MAX_CRITERION_LENGTH else None
        parts.append(clause or ManualReviewClause(item))
    if all(isinstance(part, ManualReviewClause) for part in parts):
        return None
    # With examples, or with a condition on when the values were measured, passing every item is not enough.
    if has_examples or (is_laboratory and re.search(r"\d|without", lead)):
        parts.append(ManualReviewClause(lead))
    return CompoundClause(tuple(parts), every=not exclusion)


@lru_cache(maxsize=2**11)
def parse_criterion(text: str, *, exclusion: bool) -> tuple[EligibilityClause | None, bool]:
    """Return the clause, and whether its results hold for the whole criterion.

    A clause for only a prefix is used as evidence only.
    """
    text = PREFIX.sub("", text.strip())
    whole = _parse_list(text, exclusion) if len(text) <= MAX_LIST_LENGTH else None
    if not whole and len(text) <= MAX_CRITERION_LENGTH:
        whole = _parse_paragraph(text, exclusion)
    if whole:
        return whole, True
    opening = text[:MAX_CRITERION_LENGTH]
    stops = re.finditer(r"\n|\. | \(|,? (?:except|unless|other than|with|and|or|as|if)\b", opening)
    for stop in reversed(list(stops)[:MAX_PARTS]):
        if clause := parse_statement(opening[: stop.start()]):
            return clause, False
    return None, False
