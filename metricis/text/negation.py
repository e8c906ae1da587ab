"""Negation cues, and the words that each one governs."""

import re
from dataclasses import dataclass

MAX_SUBJECT_LENGTH = 120
# These look like cues but negate nothing: "no more than 3" is a comparison.
_PSEUDO_CUE = (
    r"not? (?:be )?(?:(?:more|less|fewer|greater|higher|lower|older|younger|longer|shorter|later"
    r"|earlier) than|(?:exceed(?:ing)?|over|under|above|below) [0-9])|not (?:only|limited to)|no\.? ?[0-9]"
)
_CUE = (
    r"no longer|not?|never|neither|nor|without|cannot|[a-z]+n['’]t|dont|nothing|free (?:of|from)|absence of"
    r"|lacking|except(?: for)?|exclud(?:e|es|ing)|avoid(?:ing)?|skip|omit|drop(?![ -]?out)|leav(?:e|ing) out"
    r"|(?:everything|anything|all) but|apart from|other than|instead of|rather than|in place of"
)
_BE = r"(?:is|are|was|were|will|shall|should|must)"
_TRAILING_CUE = (
    rf"(?:{_BE}(?: not| no longer|n['’]t)|won['’]t) (?:be )?(?:used|included|given|administered|required"
    r"|assessed|needed|measured|wanted|part|suitable|done|performed|taken|collected|allowed|permitted)"
    r"|not (?:needed|required|wanted)(?= ?(?:$|[,;.)]))"
    rf"|(?:{_BE}|ha(?:s|ve))(?: be| been)? (?:considered (?:but|and) )?"
    r"(?:excluded|dropped|removed|rejected|omitted)"
)
_CUES = (
    rf"(?i)\b(?:with (?:or|and) without|whether or not|{_PSEUDO_CUE})"
    rf"|\b(?:(?P<trailing>{_TRAILING_CUE})|(?P<leading>{_CUE}))\b|\b(?P<prefix>non)[- ]"
)
# Words between a cue and its object, as in "not be asked to have an MRI".
_BRIDGE = (
    r"(?: (?:be|been|to|asked|have|has|had|get|do|take|taking|us(?:e|ing)|includ(?:e|ing)|involve|undergo"
    r"|perform|collect|give|want|needs?|assess|test|measure|like|the|an?|any|your|of|for|with|on)\b)*"
)
_BOUNDARY = (
    rf"(?:{_BE}|and|n?or|but|however|although|unless|because|if|when|while|then|so|who|which|that|with|within|at"
    r"|in|for|before|after|during|until|we|you|they|it|has|have|may|can|add|use|include|keep|only|no|not|without"
    r"|except)\b(?!-)"
)
_ITEM = rf"(?!{_BOUNDARY})\w[\w'’/-]*(?: (?!{_BOUNDARY})\w[\w'’/-]*){{0,5}}(?: \([^()]{{0,40}}\))?"
# Commas continue a list only if a conjunction closes it: "no A, B or C" negates all, "no A, B" only A.
_LIST = rf"(?>{_ITEM})(?:(?:(?:, (?>{_ITEM})){{1,20}},?)?(?: (?:and/or|and|n?or) (?>{_ITEM})){{1,20}})?"


@dataclass(frozen=True, slots=True)
class Negation:
    """The spans of a cue and of the words that it negates. `scope` is empty if they cannot be identified."""

    cue: tuple[int, int]
    scope: tuple[int, int]
    follows_scope: bool = False


def find_negations(text: str) -> list[Negation]:
    """Find the negations in one sentence whose words are separated by single spaces."""
    negations = []
    for cue in re.finditer(_CUES, text):
        if cue["trailing"]:
            subject = re.compile(rf"(?i)(?<![\w'’/-])({_LIST})(?: (?:at|in|for|with) {_ITEM})?:? $")
            scope = subject.search(text, max(cue.start() - MAX_SUBJECT_LENGTH, 0), cue.start())
        elif cue["leading"]:
            scope = re.compile(rf"(?i){_BRIDGE}:? ({_LIST})").match(text, cue.end())
        elif cue["prefix"]:
            scope = re.compile(r"(\w+)").match(text, cue.end())
        else:
            continue
        span = scope.span(1) if scope else (cue.end(), cue.end())
        negations.append(Negation(cue.span(), span, follows_scope=bool(cue["trailing"])))
    return negations


def has_negation(text: str) -> bool:
    return bool(find_negations(text))


def is_negated(text: str, start: int, end: int) -> bool:
    """Return whether `text[start:end]` overlaps the scope of a negation."""
    return any(
        max(start, negation.scope[0]) < min(end, negation.scope[1]) for negation in find_negations(text)
    )
