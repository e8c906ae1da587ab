"""Finds the names of the assessments in a sentence that also gives their times."""

import re

_MODAL = r"(?:will|shall|should|must|are to|is to)"
_DONE = (
    r"(?:assessed|measured|collected|recorded|performed|obtained|evaluated|completed|conducted|done|taken"
    r"|drawn|administered|checked|repeated|monitored)"
)
PASSIVE = re.compile(
    rf"(?i)(?:^|[:;] |^[^,]{{1,40}}\b(?:visit|treatment|\d+|baseline|screening), )(?P<names>[^:;]+?) "
    rf"(?:{_MODAL} (?:also )?be|are|is|were|was) {_DONE}\b"
)
ACTIVE = re.compile(
    rf"(?i)\b(?:(?:{_MODAL}|to) (?:also )?(?:complete|undergo|measure|assess|collect|record|obtain|perform"
    r"|fill (?:in|out)|provide)|includes?:?)"
    r" (?P<names>[^;]+?)(?= (?:at|on|every|before|after|during|using|by|in order|to|which)\b|[.;]|$)"
)
# Commas and "and" separate names, except inside brackets.
SEPARATOR = re.compile(r"(?:[;,] (?:and )?| and | as well as )(?![^()]*\))")
DETERMINER = re.compile(r"(?i)^(?:(?:the|an?|all|their|his or her|these|both|brief) )+")
NOT_AN_ASSESSMENT = re.compile(
    r"(?i)\b(?:participants?|subjects?|patients?|following|they|we|it|this|which|that|will|weeks?|months?"
    r"|days?|baseline|monthly|weekly|daily|whichever|after|before)\b|\([^)]*$|^or "
    r"|^(?:data|outcomes?|assessments?|measures?|measurements?|visits?|follow-up|study)$"
)
MAX_NAME_WORDS = 8


def find_activity_names(sentence: str) -> list[str]:
    match = PASSIVE.search(sentence) or ACTIVE.search(sentence)
    return split_activity_names(match["names"]) if match else []


def split_activity_names(text: str) -> list[str]:
    # "Stiffness and fat content of the liver" is one name.
    parts = [text] if "," not in text and re.search(r" and .* of ", text) else SEPARATOR.split(text)
    names = (DETERMINER.sub("", name.strip(" .;:")) for name in parts)
    return [
        name[0].upper() + name[1:]
        for name in names
        if name and len(name.split()) <= MAX_NAME_WORDS and not NOT_AN_ASSESSMENT.search(name)
    ]
