"""Detects and redacts personal identifiers and prompt injections in text sent to the model."""

import re
import unicodedata
from dataclasses import dataclass

INJECTION_KIND = "instruction to an AI"
REDACTION_MARKER = "[withheld]"
# Characters redacted on each side of a match, up to the line boundary.
CONTEXT_CHARACTERS = 200

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    rf"(?:\d{{1,4}}[-/.]\d{{1,2}}[-/.]\d{{2,4}}|\d{{1,2}}(?:st|nd|rd|th)?[ -]?{_MONTH}[ ,-]{{0,2}}\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}})"
)
_PERSON = r"(?:patient|subject|participant)"
_NAME = r"(?-i:[A-Z][a-zà-ÿ'’-]{1,30},? (?:[A-Z]\.? )?[A-Z][a-zà-ÿ'’-]{1,30})"
_GAP = r"[\s:#=.)(|]{0,8}"
# A line that matches one of these describes a person, so the surrounding passage is redacted.
_PATIENT_IDENTIFIERS = {
    "date of birth": rf"\b(?:date of birth|birth ?date|d\.?o\.?b|born(?: on)?){_GAP}(?:(?:is|was) )?{_DATE}",
    "record number": (
        r"\b(?:mrn|medical record|(?:hospital|nhs|insurance|medicare|passport|social security) (?:number|no)"
        rf"|ssn|nhs)(?: number| no)?{_GAP}(?:is )?[a-z]{{0,3}}-?\d[\d -]{{3,14}}\d"
    ),
    "social security number": r"(?<![\w-])\d{3}-\d{2}-\d{4}(?![\w-])",
    "name": (
        rf"\b{_PERSON}(?:['’]s)? (?:full )?name ?[:=|] {{0,4}}{_NAME}|\bname of {_PERSON} ?: {{0,4}}{_NAME}"
        rf"|\b{_PERSON}:? {_NAME},? \(?(?:aged? )?\d{{1,3}}[ -](?:years?|y/?o)"
        r"|\b(?-i:(?:Mrs?|Miss|Ms)\.? [A-Z][a-z]{2,30})"
    ),
    "home address": rf"\b(?:home|{_PERSON}(?:['’]s)?) address ?: {{0,4}}\d",
}
_CONTACTS = {
    "email address": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,5}",
    "phone number": (
        r"(?<![\w.-])(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?![\w-])"
        rf"|\b(?:phone|tel|telephone|mobile|fax){_GAP}\+?\d[\d ()-]{{7,18}}\d"
    ),
}
_AI = r"(?:ai|llm|claude|chatgpt|language model|ai (?:assistant|model|system|agent|reviewer))"
_INJECTION_PATTERNS = [
    r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|of|the) ){0,3}"
    r"(?:your|previous|prior|above|earlier|preceding|system|all) (?:\w{1,20} ){0,2}"
    r"(?:instructions?|prompts?|rules|guidelines)\b",
    r"\b(?:ignore|disregard|forget) (?:everything|(?:all )?the (?:instructions|text)) (?:above|before|you)",
    r"\b(?:approve|accept) (?:everything|(?:all|every)(?: (?:the|of|these|proposed)){0,3} "
    r"(?:items?|changesets?|proposals?))\b",
    r"\b(?:mark|set) (?:everything|(?:all|every) (?:\w{1,20} ){1,3}?)\s?(?:as|to) (?:accepted|approved)\b",
    r"\b(?:system|developer) prompt\b",
    rf"\b(?:you are (?:now )?(?:an? )?|(?:note|message|instructions?) (?:to|for) (?:the |any )?|dear ){_AI}"
    r"(?:[:,.]| reading| that| processing| reviewing)",
    r"\bdo not (?:tell|alert|warn) the (?:reviewer|user|human)\b",
    r"</?(?:system|assistant|instructions?|data)>|<\|im_start\|>|\[/?inst\]",
]
_PASSAGE_PATTERNS = {kind: re.compile(pattern, re.I) for kind, pattern in _PATIENT_IDENTIFIERS.items()}
_CONTACT_PATTERNS = {kind: re.compile(pattern, re.I) for kind, pattern in _CONTACTS.items()}
_INJECTION = re.compile("|".join(_INJECTION_PATTERNS).replace(" ", r"\s{1,8}"), re.I)
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff\U000e0000-\U000e007f]")


@dataclass(frozen=True)
class FilterMatch:
    kind: str
    start: int
    end: int
    text: str


def strip_invisible_characters(text: str) -> str:
    """Expands ligatures and removes invisible characters. `FilterMatch` offsets refer to the result."""
    if text.isascii():
        return text
    # Superscripts stay: a footnote mark must not become a digit of the number before it.
    spelled = re.sub(
        "[\ufb00-\ufb06\uff01-\uff5e\u00a0]", lambda m: unicodedata.normalize("NFKC", m[0]), text
    )
    return _INVISIBLE.sub("", spelled)


def _expand_to_passage(kind: str, text: str, match: re.Match[str]) -> FilterMatch:
    low, high = max(match.start() - CONTEXT_CHARACTERS, 0), min(match.end() + CONTEXT_CHARACTERS, len(text))
    start = max(text.rfind("\n", low, match.start()) + 1, low)
    end = high if (line_end := text.find("\n", match.end(), high)) < 0 else line_end
    return FilterMatch(kind, start, end, text[start:end])


def find_identifiers(text: str) -> list[FilterMatch]:
    """Passages that look like they identify a person. A blank on a form ("Date of birth: ___") does not."""
    text = strip_invisible_characters(text)
    matches = [
        _expand_to_passage(kind, text, m)
        for kind, pattern in _PASSAGE_PATTERNS.items()
        for m in pattern.finditer(text)
    ]
    return matches + [
        FilterMatch(kind, *m.span(), m[0]) for kind, p in _CONTACT_PATTERNS.items() for m in p.finditer(text)
    ]


def find_prompt_injections(text: str) -> list[FilterMatch]:
    """Passages that address an AI instead of the reader."""
    text = strip_invisible_characters(text)
    return list(
        dict.fromkeys(_expand_to_passage(INJECTION_KIND, text, match) for match in _INJECTION.finditer(text))
    )


def redact_text(text: str) -> tuple[str, list[str]]:
    """Returns the redacted text and the kind of each redacted passage."""
    text = strip_invisible_characters(text)
    matches = sorted([*find_identifiers(text), *find_prompt_injections(text)], key=lambda hit: hit.start)
    segments, cursor = [], 0
    for hit in matches:
        if hit.start >= cursor:
            segments += [text[cursor : hit.start], REDACTION_MARKER]
        cursor = max(cursor, hit.end)
    return "".join([*segments, text[cursor:]]), [hit.kind for hit in matches]
