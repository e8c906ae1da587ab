"""Whether a cell's words or its footnotes make a mark conditional."""

import re
from functools import lru_cache

from documents.reading.model import TableNote
from documents.reading.tables import patterns

MAX_BRIEF_WORDS = 14
MIN_PROSE_WORDS = 3

_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\beg)\.\s+(?=[A-Z])|;\s")
_DONE = r"performed|collected|conducted|obtained|required|completed|assessed|measured|done|taken|drawn"
_POPULATION = (
    r"wom[ae]n|females?|males?|men|WO?CBP|participants|patients|subjects|those|sites|smokers|(?:arm"
    r"|cohort|group)s?"
    r"|part [A-Z\d]\b"
)
# These limit an activity however long the sentence is.
_LIMIT = re.compile(
    r"(?i)^\W*optional\b|\(optional\)|\b(?:is|are) (?:an )?optional|\bPRN\b|\((?:if not|unless) [^,)]+\)"
    rf"|\bonly (?:be \w+ |\w+ed )?(?:if|when|(?:for|in|from|to|by|at) (?:\w+ ){{0,2}}(?:{_POPULATION}))\b"
    rf"|^\W*only (?:{_POPULATION})|\b(?:{_DONE})(?: at this visit)? (?:if|unless)\b"
    r"|(?:^\W*|\(|\b(?:for|in) )(?:all )?(?:(?:wom[ae]n|females?)(?: \w+)? of child-? ?bearing|WO?CBP)"
    r"|^\W*(?:for|in|at) [\w ]{2,30} only\b"
    rf"|^\W*(?:not (?:{_DONE}|needed|necessary|applicable)|except) "
    rf"(?:for|in|to) (?:\w+ ){{0,2}}(?:{_POPULATION})\b"
    r"|\b(?:need not be|not need to be|not have to be) repeated if\b|\b(?:may|can) be (?:omitted|waived) if\b"
    r"|^\W*(?:at |in )?(?:selected|participating|designated) (?:sites|cent)"
    r"|^\W*(?:if|as|when) (?:clinically |medically )?(?:needed|indicated|necessary)\b(?!,)"
)
# In a long sentence, these usually qualify one of its details.
_BRIEF_LIMIT = re.compile(
    r"(?i)\b(?:if|as|when|where) (?:clinically |medically )?"
    r"(?:needed|indicated|applicable|necessary|warranted|available)\b(?!,)"
    rf"|(?:^\W*|(?:{_DONE}) )(?:at|per) (?:the )?(?:investigator\W?s? )?discretion"
    rf"|\b(?:{_POPULATION})\b[^,]{{0,50}}\bonly\b"
    rf"|^\W*(?:required for (?!all)\w+ |(?:for|in) )(?:all (?=fe|wo|m[ae]))?(?:{_POPULATION})\b"
    r"|\bin (?:a |the )?(?:\w+ )?sub-?(?:set|group|population|study)|^\W*if\b[^,]*$|\w \(?if (?!not\b)\w"
)
# These widen what a mark asks for, or offer another way: the mark itself still stands.
_WIDENING = re.compile(
    r"(?i)\b(?:additional(?:ly)?|also|other (?:visits|time)|more (?:often|frequent)|repeat(?!ed if)"
    r"|thereafter|acceptable|unscheduled|includ|confirm|continue"
    r"|(?:and|or|then) (?:as|if|when|at the|optional)\b)"
)
# A later sentence is about the whole activity if it has no subject, or if that is "this test" or its name.
_NO_SUBJECT = re.compile(
    rf"(?i)(?:only\b(?! if[^,]*,)|optional|(?:need|does) not|(?:may|can) be (?:omit|waiv)"
    rf"|(?:not |to be )?(?:{_DONE}|needed|applicable|applies|perform|collect)\b"
    r"|(?:for|in|at|if|as|when)\b[^,]*$|(?:it|this) (?:is|will|should)"
    r"|(?:this|these|the) (?:test|assessment|procedure|sample|scan|exam))"
)
_SUBJECT = re.compile(r"(?i)(?:(?:the|an?) )?([a-z][\w -]{1,40}?) (?:is|are|will|should|must|need)\b")
_FIRM = re.compile(r"(?i)\bonly\b|\boptional\b|\bnot\b|\bunless\b")
# When in the visit, or how long before it: not whether.
_MOMENT = re.compile(r"(?i)(?:X ?\(?)?(?:pre-|post-|within \d)[^.;,]*")
_AT_SOME_VISITS = re.compile(r"(?i)^(?=.*\bonly\b).*\b(?:cycle|week|day|month|visit)s? \d")
# A cell that names its own times, or points to them, does not mean every visit of its column.
_OWN_TIMES = re.compile(
    r"(?i)\b(?:C\d+(?:[ /]?D\d|\b)|(?:cycle|week|wk|month|visit)s? ?\d|Q ?\d+ ?[wm]"
    r"|every (?:\w+ ){0,2}(?:week|wk|month|cycle)|(?:odd|even) cycle|(?:see|refer to) \w|only\b|option)"
)
_THROUGHOUT = re.compile(
    r"(?i)[<>←→↔]|continu|throughout|ongoing|daily|\b(?:each|every|all) visit|^\W*from\b"
)


@lru_cache(maxsize=1024)
def find_condition(text: str, activity: str = "") -> str:
    """The sentence that limits for whom or when the activity is done. Most later ones only give detail."""
    first, *later = (sentence.strip() for sentence in _SENTENCE_END.split(text))
    whole = (sentence for sentence in later if _is_about(sentence, activity))
    return first if _is_condition(first) else next(filter(_is_condition, whole), "")


def _is_about(sentence: str, activity: str) -> bool:
    if not sentence[:1].isupper() or _WIDENING.search(sentence):
        return False
    if _NO_SUBJECT.match(sentence):
        return True
    subject = _SUBJECT.match(sentence)
    if not subject or not _FIRM.search(sentence):
        return False
    named, name = (set(re.findall(r"\b\w{3,5}", text.lower())) for text in (subject[1], activity))
    return 2 * len(named & name) >= max(len(named), 1) and 2 * len(named & name) >= len(name - {"for", "and"})


def _is_condition(sentence: str) -> bool:
    brief = len(sentence.split()) <= MAX_BRIEF_WORDS
    found = _LIMIT.search(sentence) or (brief and _BRIEF_LIMIT.search(sentence))
    return bool(found and not _WIDENING.search(sentence, 0, found.end()))


def find_mark_condition(text: str, notes: list[TableNote], columns: int, activity: str = "") -> str:
    """The condition of a mark that spans `columns` columns, or "" if it applies unconditionally at each."""
    if len(text) > 1 and (own := find_condition(text, activity)):
        return own
    for note in notes:
        if condition := find_condition(note.text, activity):
            return condition
        if len(note.text.split()) <= MAX_BRIEF_WORDS and _AT_SOME_VISITS.match(note.text):
            return note.text
    if re.fullmatch(r"[(\[].[)\]]", text):
        return notes[0].text if notes else f"Printed in brackets, as {text}"
    if notes and re.fullmatch(r"(?i)see (?:foot)?notes?", text):
        return notes[0].text
    if _OWN_TIMES.search(text) and not _THROUGHOUT.match(text) and not re.match(r"[Xx],? (?:and|&)", text):
        return text
    if columns == 1 and _MOMENT.fullmatch(text):
        return ""
    is_prose = len(re.findall(r"[^\W\d]{2,}", text)) >= MIN_PROSE_WORDS or (columns > 1 and len(text) > 12)
    return text if is_prose and not _THROUGHOUT.search(text) and not patterns.HOURS.search(text) else ""
