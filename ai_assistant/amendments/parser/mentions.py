"""Splits a sentence into typed mentions: visits, windows, durations, verbs, function words and names."""

import re
from dataclasses import dataclass
from functools import lru_cache

from ai_assistant.amendments.parser import lexicon
from ai_assistant.amendments.parser.state import QUOTED, match_full_text, search_text
from ai_assistant.amendments.parser.time_expressions import AMOUNT, NUMBER, POINT
from metricis.design.artifacts.batteries import BatteryVersion
from metricis.design.design import Design
from metricis.text.durations import find_durations
from metricis.text.names import normalize_word
from metricis.text.windows import find_windows

VISIT_KIND = (
    r"(?:unscheduled|(?:tele)?phone|safety|follow[- ]?up|(?:in-)?clinic|home|remote|virtual|interim|pk|study"
    r"|telehealth|on-?site|in-person|final|last|long-term|post-?treatment|outpatient|office)"
)
VISIT_NOUN = r"(?:visit|call|contact|time ?point|check-?in|check-?up|column|follow[- ]?up)s?"
MILESTONE = (
    r"screening|baseline|randomi[sz]ation|early (?:termination|discontinuation|withdrawal)|(?-i:ET|EOT|EOS)"
    r"|end[- ]of[- ](?:study|treatment)"
)
VISIT_NUMBER = r"(?:visits? |v)\d{1,3}(?:\.\d{1,2}|[a-z])?\b(?![ -](?:day|week|month)s?\b(?! ?-?\d))"
# A bare number continues a list or a range, unless it starts a duration or a name such as "12-lead ECG".
MORE_NUMBERS = (
    rf"(?:(?:,? and |,? & |, ?|/| ?- ?| through )-?{NUMBER}(?![ -]?(?:days?|weeks?|months?|lead)\b))*"
)
ALL_VISITS = (
    r"(?:all|every|each)(?: of)?(?: the)?(?: (?:scheduled|study|clinic|other|remaining))*"
    r"(?: post-? ?(?:baseline|randomi[sz]ation))? visits?"
)
CRITERION_NUMBER = r"(?:number |no\.? ?|#)?[\[(]?\d{1,3}[a-z]?\b[\])]?"
CRITERION = (
    r"(?:(?:(?:in|ex)clusion|eligibility|entry) criteri(?:on|a)|(?:in|ex)clusions?(?! of\b)|criteri(?:on|a)"
    rf"|(?-i:[IE]C)(?= ?#?\d))(?: ?{CRITERION_NUMBER}(?:(?:,|,? and) {CRITERION_NUMBER})*)?"
    r"|exclusionary|exclude[sd]?|exclusion of|(?:in)?eligible|eligibility(?= age| range)"
)
# Of two matches the longer wins, and of two equally long ones the earlier.
FUNCTION_WORDS = {
    "reconsent": r"re-?consent(?:ing|ed)?|(?:consent|sign) again|(?:re-?)?sign (?:it|the (?:new|updated"
    r"|revised) (?:consent|icf|version)(?: form)?)",
    "criterion": CRITERION,
    "event": rf"(?:{VISIT_KIND} )*{VISIT_NOUN}",
    "window_noun": r"(?:(?:visit|time) )?(?:windows?|tolerance(?! test)|(?:permitted|allowed"
    r"|allowable) (?:deviation|variation|range))",
    "study": rf"(?:(?:from|in|to|on|throughout|of) )?(?:(?:the )?{lexicon.SCHEDULE}"
    r"|the (?:study|trial|protocol|design|(?:visit )?schedule)(?! (?:drug|visit))(?: (?:design|schedule))?)"
    r"|in (?:its|their) entirety|altogether|entirely|completely|everywhere",
    "contents": r"(?:and|with|along with|together with|including) (?:all )?(?:of )?(?:its|their|associated"
    r"|the associated)(?: associated| scheduled)? (?:assessments|procedures|forms|activities)",
    "like": r"(?:with |using |having |has |have )?(?:the )?(?:same|identical) (?:\w+ ){0,4}?(?:as|to)"
    r"(?: (?:those |that )?(?:performed |done |scheduled )?(?:at|of|for))?|identical to|mirror(?:s|ing)|like"
    r"|repeats(?= the (?:week|visit|day) )"
    r"|as a copy of|modell?ed on|(?:with )?(?:assessments|procedures) (?:identical to|matching|as (?:at|for))"
    r"(?: those (?:at|of))?|(?:repeating|duplicating|copying)(?: the (?:assessments|procedures) (?:of|at))?",
    "previous": r"previously|formerly|originally|(?:previous|original|former)(?= ±| window)|(?<=\()(?:was"
    r"|were|currently)|(?<=, )was(?= ±)|used to be"
    r"|currently(?= (?:at|±|\w+ed))",
    "instead": r"instead of|rather than|in (?:place|lieu) of|(?<=, )not(?= (?:at |on )?(?:week|day|visit|±))",
    "besides": r"in addition to|alongside|on top of",
    "ceased": r"no longer|not(?= .*\bany ?(?:more|longer)\b)|(?:(?<=will )|(?<=shall ))not(?= take place"
    r"| be (?!chang"
    r"|mov|remov))",
    "negation": r"not?|never|without|neither|nor|cannot|\w+n't|keep|leave|unchanged",
    "only": r"only|solely|exclusively",
    "also": r"also|additionally|in addition|as well|too|again",
    "may": r"may|can",
    "new": r"new|extra|additional|another|further",
    "need": r"optional|mandatory|compulsory",
    "direction": r"earlier|sooner|later|back|forward",
    "onward": r"onwards?|and (?:later|beyond|after|thereafter|onwards?|(?:at )?all (?:later|subsequent) "
    r"visits)|thereafter",
    "named": r"called|named",
    "pronoun": r"it|them|there(?! (?:will|is|are))|(?:that|this|the new|the same|those|these) visits?",
    "or": r"or",
    "limit": r"if|unless|when(?:ever)?|once|provided|pending|subject to|either|who|whose|where|some|certain"
    rf"|respectively|{lexicon.HEDGE}",
    "and": r"and|&|\+|plus|as well as|but|while|whereas|along with|together with",
    "relative": r"which|that",
    "at": r"at|on|during",
    "in": r"in|into|within|(?:as )?part of|under",
    "to": r"to|→|->|until|through|up to",
    "from": r"from",
    "starting": r"(?:starting|beginning)(?: (?:at|on|from|with|in))?",
    "with": r"with|(?:at|during|in) which|including|comprising|consist(?:ing|s)? of|containing|covering"
    r"|limited to(?= [a-z]+ )",
    "except": r"except(?: for| at)?|other than|apart from|excluding|with the exception of",
    "of": r"of|around",
    **{word: word for word in ("for", "by", "as", "after", "between")},
    "before": r"before|prior to",
    "punctuation": r"[,:()=]|-(?= )",
    "filler": lexicon.FILLER,
}
WORD = re.compile(rf"{QUOTED}|[^\s,:()?]+?(?='s\b|[\s,:()?]|$)|\S")


@dataclass
class DesignMention:
    """`kind` is a key of `FUNCTION_WORDS`, or "time", "window", "duration", "every", "verb" or "name"."""

    kind: str
    text: str
    start: int
    end: int
    action: str = ""
    """A verb's key in `lexicon.VERBS`."""
    role: str = ""
    """The kind of the preposition or marker that governs it."""
    noun: str = ""
    """The words with which a visit is called one, such as "phone call"."""
    is_indefinite: bool = False


@lru_cache(maxsize=32)
def _compile_patterns(
    visits: tuple[str, ...], activities: tuple[str, ...]
) -> list[tuple[str, re.Pattern[str]]]:
    def join_names(names: tuple[str, ...]) -> str:
        return "|".join(map(re.escape, sorted(names, key=len, reverse=True))) or "(?!)"

    point = rf"(?:(?:{POINT}(?!\.\d)|{VISIT_NUMBER}){MORE_NUMBERS}|{join_names(visits)}|{MILESTONE})"
    anchor = rf"(?:the )?(?:(?:last|final|first) dose(?: of study (?:drug|treatment))?|{point}(?: visit)?)"
    target = r"(?:the|their|its) (?:scheduled|target|planned|nominal)(?: visit)? (?:date|day)"
    patterns = [
        ("time", rf"{AMOUNT} (?:after|post|following|before|prior to)[ -]{anchor}"),
        ("time", r"(?:week|day|visit)s -?\d+ to \d+"),
        ("time", rf"{point}(?:(?: visits?)? \({point}\))?"),
        ("time", rf"{join_names(visits)}|{ALL_VISITS}"),
        ("time", rf"(?<=at )\d+ (?:weeks|months)|\d+-(?:week|month)(?= (?:{VISIT_KIND} )*{VISIT_NOUN})"),
        ("window", rf"[-+]{AMOUNT}|(?:up to )?{AMOUNT} (?:early|late|(?:before|after) {target})"),
        ("window", rf"up to {AMOUNT} (?:earlier|later)"),
        ("duration", rf"(?<=from ){AMOUNT}(?= to )"),
        ("every", rf"every (?:{AMOUNT}|day|week)"),
        *((f"verb {action}", phrase) for action, phrase in lexicon.VERB_PHRASES.items()),
        *FUNCTION_WORDS.items(),
        ("name", rf"{join_names(activities)}|battery \w"),
    ]
    return [(kind, re.compile(rf"(?i)(?:{pattern})(?:(?<!\w)|(?![\w-]))")) for kind, pattern in patterns]


def find_mentions(sentence: str, *designs: Design) -> list[DesignMention]:
    """Returns mentions that cover every word. Adjacent words outside the vocabulary form one "name"."""
    visits = {visit.name for design in designs for visit in design.visits}
    activities = {a.name for design in designs for a in (*design.forms, *design.all(BatteryVersion))}
    patterns = _compile_patterns(
        tuple(sorted(name for name in visits if search_text("[a-z]{2}", name) and not _is_visit_noun(name))),
        # Only a name that the vocabulary would split needs to be matched whole.
        tuple(sorted(name for name in activities if " " in name)),
    )
    values = {
        found.start: ("duration", found.end)
        for found in find_durations(sentence)
        if not (
            search_text("^an? ", found.text) and re.match(r" ?-?\d", sentence[found.end :])
        )  # "A Week 6 visit"
    }
    values |= {found.start: ("window", found.end) for found in find_windows(sentence)}
    mentions: list[DesignMention] = []
    position = 0
    while word := WORD.search(sentence, position):
        start = word.start()
        candidates = [(kind, m.end()) for kind, pattern in patterns if (m := pattern.match(sentence, start))]
        candidates += [values[start]] if start in values else []
        if action := _find_verb_action(word, mentions):
            candidates.append((f"verb {action}", word.end()))
        kind, position = max(candidates, key=lambda candidate: candidate[1], default=("name", word.end()))
        kind, _, action = kind.partition(" ")
        last = mentions[-1] if mentions else None
        if last and kind == last.kind == "name" and not search_text(QUOTED, last.text + word[0]):
            start = mentions.pop().start
        mentions.append(DesignMention(kind, sentence[start:position], start, position, action))
    return mentions


def _is_visit_noun(name: str) -> bool:
    return bool(match_full_text(FUNCTION_WORDS["event"], name))


def _find_verb_action(word: re.Match[str], earlier: list[DesignMention]) -> str:
    """Returns "" for a noun or an adjective, as in "study drug record" or "the scheduled ECG"."""
    action, form = lexicon.VERB_FORMS.get(word[0].lower(), ("", ""))
    last = earlier[-1] if earlier else None
    if not action or not last:
        return action
    if match_full_text(r"an?|the|its|their|this", last.text) or last.kind in ("new", "of"):
        return ""
    if form != "participle" and re.match(rf" {lexicon.AUXILIARY}\b", word.string[word.end() :]):
        return ""
    if form == "participle":
        return action
    if form == "gerund":
        return action if last.kind in ("verb", "by", "punctuation") else ""
    if last.kind == "name":
        return action if form == "present" and not is_generic_name(word[0]) else ""
    is_noun = is_generic_name(word[0]) and last.kind in ("time", "event", "verb", "at", "for", "from", "with")
    return "" if is_noun else action


def is_generic_name(text: str) -> bool:
    """Whether `text` has only words such as "assessment" or "requirement"."""
    return all(normalize_word(word) in lexicon.GENERIC_NOUNS for word in text.lower().split())
