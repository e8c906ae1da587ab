"""Splits text into sentences, and removes their context: bullets, section prefixes and rationale."""

import re

from ai_assistant.amendments.parser.lexicon import (
    AUXILIARY,
    CHANGE_PARTICIPLE,
    CHANGE_VERB,
    DOCUMENT_PART,
    HEDGE,
    SCHEDULE,
)
from ai_assistant.amendments.parser.state import QUOTED, mask_quotations, match_full_text, search_text
from metricis.design.artifacts.base import replace_unprintable
from metricis.text.normalization import GLYPHS, PLUS_MINUS
from metricis.text.sentences import split_sentences

# An unquoted criterion is stored as typed, so fractions are not rewritten.
SIGNS = GLYPHS | {ord("½"): "½"}
BULLET = re.compile(r"(?:^|(?<=[;:.] ))[ \t]*(?:[-*•·◦▪●]|\(?\d{1,2}[.)]|\(?[a-h]\))[ \t]+", re.MULTILINE)
HEADING = (
    r"(?:(?:protocol )?amendment(?: (?:no\.? ?|#)?[\d.]+| \(?[a-z]\)?)?|(?:summary of |description of )?"
    r"changes?(?: \d+)?|(?:please )?(?:make|apply) (?:the following|these) (?:changes|amendments))"
    r" ?(?::|-|$) ?"
)
SECTION_PREFIX = (
    rf"(?:{DOCUMENT_PART}|\d+(?:\.\d+)+\.?|synopsis|{SCHEDULE}|(?:title|cover|signature) page|throughout"
    r"|global)(?P<title>[^:]{0,120}?)(?::| - ) ?(?P<rest>.+)"
)
SECTION_INSTRUCTION = (
    rf"(?:update|revise|modify) {DOCUMENT_PART}(?P<title>[^:]{{0,120}}?) to (?P<rest>{CHANGE_VERB}.+)"
)
RATIONALE_LABEL = r"\(?(?:brief |overall )?(?:rationale|reasons?|justification)(?: for [\w ]{1,20})? ?[:-]"
# These cues introduce the reason for a change wherever they stand.
REASON_CUE = (
    r"to (?:protect|ensure) (?=(?:\w+ ){0,2}safety)|"
    r"(?:in order |so as )?to (?:align|harmoni[sz]e|reduce|lessen|ease|minimi[sz]e|simplify|streamline"
    r"|improve"
    r"|enhance|facilitate|broaden|better|coincide|match|accommodate|address|strengthen|be consistent|spare)"
    r"|(?:as )?(?:requested|recommended|advised) by|as (?:requested|recommended|agreed)|in (?:line"
    r"|keeping) with"
    r"|(?:at|on) the (?:request|recommendation|advice) of|at the [\w ]{1,30}'s request|in response to"
    r"|for (?:\w+ )?(?:reasons|clarity|consistency|flexibility|convenience|alignment)|for safety(?=$|[,)])"
    r"|in (?:the )?light of|in view of|as a (?:safety )?precaution|(?:rationale|reason):"
)
# These may also be part of a criterion's wording, as in "admitted due to heart failure".
AMBIGUOUS_REASON_CUE = (
    r"(?:in order |so as )?to (?:avoid|help|support|give|allow(?! (?:the )?(?:week|visit))|enable|ensure"
    r"|provide"
    r"|permit|keep|limit|prevent|protect|reflect|comply|confirm|characteri[sz]e|monitor|detect|offer|maintain"
    r"|increase|decrease|lower|shorten|make|meet|obtain (?:more|additional|longer)|capture (?:early|late"
    r"|longer)"
    r"|speed|aid|assist|optimi[sz]e|mitigate|account|save|cut|fit|follow(?![- ]?up)|explore|inform|boost"
    r"|expand|widen"
    r"|(?:assess|evaluate|track|check)(?= (?:long|early|safety|tolerab|durab|whether|change|the effect)))"
    r"|because|due to|owing to|so that|so (?=it|the|sites|patients)|since|given(?= the| that| its)|based on"
    r"|following(?= (?:an? |the )?(?:\w+ ){0,2}(?:feedback|review|request|advice|recommend|report"
    r"|discussion))"
    r"|per (?:the )?(?:\w+ )?(?:request|feedback|recommendation|advice)|consistent with|in accordance with"
    r"|as (?:it|they|this|these|no|the \w+(?: \w+)?) (?:is|are|was|were|has|have|adds?|provides?|did|does)"
    r"|(?<=, )(?:reducing|allowing|giving|reflecting|aligning|which (?:reduces|allows|gives|aligns))"
)
ALIGNMENT_CUE = r"align|coincide|match|because|since|so |as |consistent|in line|harmoni|rationale|given|keep"
CONDITION = r"\b(?:if|unless|only|except|excluding|provided|pending|subject to|but|until)\b"
UNCHANGED = (
    r"[^,:]*\b(?:(?:is|are|remains?|stays?) (?:otherwise )?(?:unchanged|the same|unaffected|as before)"
    r"|(?:is|are|was|were|has|have|does|do) not (?:been )?(?:changed?|affected|altered))"
    r"|[^,:]*\b(?:retained|will (?:still|continue to) be \w+|continues? to be \w+)(?: (?:at|in) [^,:]*)?"
    r"|no (?:\w+ ){1,3}(?:is|are|was|were|has been|have been) (?:changed|affected|altered)"
    r"|no \w+ changes?|(?:there (?:is|are|was|were) |with )?no (?:other )?(?:changes?|impact|effect)\b[^,:]*"
)


def extract_sentences(text: str, quotes: list[str]) -> list[str]:
    """Returns the sentences of `text`. Their quotations are masked, and appended to `quotes`."""
    text = re.sub(r"[“\"'‘]X[”\"'’]", "X", text)  # A mark in the schedule is not a quotation.
    text = mask_quotations(re.sub(QUOTED, " ", replace_unprintable(text).replace("\r", "\n")), quotes)
    text = re.sub(rf"(?im)^({DOCUMENT_PART}[^:\t\n]*)\t+", r"\1: ", text)  # A row pasted from a table.
    text = re.sub(r"(?i)(?<=days )(?:early or late|earlier or later)\b", "either side", text)
    text = PLUS_MINUS.sub("±", text.translate(SIGNS))
    text = re.sub(r"(?i)\bw/ ", "with ", re.sub(r"(?i)\bminus (\d+),? (?:to |and )?plus ", r"-\1/+", text))
    text = re.sub(rf"(?i)({QUOTED}) (?={RATIONALE_LABEL})", r"\1. ", BULLET.sub("", text))
    # Masked so that "Remove Week 4? Maybe not" and "(Week 4; Visit 5)" each stay in one sentence.
    text = re.sub(r";(?=[^()\n]*\))", ",", text).replace("?", "\0")
    # A visit before a colon applies to the whole line: "Week 12: ECG added; urinalysis removed".
    text = re.sub(r"(?im)^((?:at )?(?:week|visit|day)s? \d[^:;\n]*:[^;.\n]*);(?=[^\d\n]*$)", r"\1,", text)
    parts = (" ".join(part.replace("\0", "?").split()) for part in split_sentences(text, informal=True))
    found = (re.sub(f"(?i)^{HEADING}", "", part.rstrip(".!;").strip(" ,")) for part in parts)
    return [part for part in found if search_text(rf"\w|{QUOTED}", part)]


def is_context_sentence(sentence: str) -> bool:
    """Whether `sentence` only gives a reason, a section number, or says that something stays as it is."""
    if re.match(RATIONALE_LABEL, sentence, re.IGNORECASE) or match_full_text(DOCUMENT_PART, sentence):
        return True
    if match_full_text(UNCHANGED, sentence):
        sentence = re.sub(r"(?i)^no\b.* (?:changed|altered)$", "", sentence)
        return not search_text(rf"{CONDITION}|(?<!not )(?<!not been )\b{CHANGE_PARTICIPLE}|\bnow\b", sentence)
    remainder = strip_reasons(re.sub(r"(?i)^this(?: change)? (?:is|was)(?: made| done)? ", "", sentence))
    return not remainder or bool(
        match_full_text(r"this(?: change)? (?:reduces|aligns|allows|gives|reflects|avoids) \D+", sentence)
        and not search_text(CONDITION, sentence)
    )


def split_section_prefix(sentence: str) -> tuple[str, str]:
    """Returns the section's title, which may be empty, and the sentence without its prefix."""
    prefix = match_full_text(SECTION_INSTRUCTION, sentence) or match_full_text(SECTION_PREFIX, sentence)
    if not prefix or search_text(
        rf"{CONDITION}|\b{CHANGE_PARTICIPLE}|\b(?:cohort|arm|sites?|countr\w+|sub-?study)\b", prefix["title"]
    ):
        return "", sentence
    title = re.sub(rf"(?i){DOCUMENT_PART}|{SCHEDULE}|[(),]", " ", prefix["title"])
    return " ".join(title.split()).strip(" .-"), prefix["rest"]


def strip_reasons(sentence: str, *, keep_ambiguous: bool = False) -> str:
    """Removes each reason, unless it may hide a condition or another change.

    With `keep_ambiguous`, an ambiguous cue counts only at the start, or after a comma or the verb.
    """
    cues = rf"(?i)(?:^|,? \(?)(?:(?:{REASON_CUE})|(?P<ambiguous>{AMBIGUOUS_REASON_CUE}))(?:\b|(?<=[: ]))"
    for cue in re.finditer(cues, sentence):
        before, after = sentence[: cue.start()], sentence[cue.end() :]
        is_delimited = not before or cue[0][0] == "," or search_text(rf"\b{CHANGE_PARTICIPLE}$", before)
        if cue["ambiguous"] and keep_ambiguous and not is_delimited:
            continue
        ending = re.search(r"\)" if "(" in cue[0] else r"[,:](?![^()]*\))|$", after)
        if not ending:
            continue
        reason, rest = after[: ending.start()], after[ending.end() :]
        if before and not search_text(rf"\d|{QUOTED}|\b(?:{AUXILIARY}|{CHANGE_VERB})\b", rest):
            reason, rest = (reason, rest) if "(" in cue[0] else (after, "")
        has_time = search_text(r"\b(?:week|day|month|visit)s? -?\d|±", reason)
        if (
            search_text(rf"{CONDITION}|{HEDGE}|re-?consent", reason)
            or search_text(rf"\b(?:and|then|also|while)\b.*\b(?:{CHANGE_PARTICIPLE}|{AUXILIARY}\b)", reason)
            or search_text(r"\b(?:and|then) (?:also )?(?:add|remove|drop|delete|move|at)\b", reason)
            or (
                search_text(r"(?:amended|revised|updated|modified|changed)$", before)
                and search_text(r"\d", reason)
            )
            or (has_time and not search_text(ALIGNMENT_CUE, cue[0]))
            or (not before and not rest and search_text(rf"\b(?:{AUXILIARY}|{CHANGE_PARTICIPLE})\b", reason))
        ):
            continue
        joint = "," if before and ending[0] == "," and cue[0][0] != "," and rest else ""
        return strip_reasons(f"{before}{joint}{rest}".strip(" ,"), keep_ambiguous=keep_ambiguous)
    aside = search_text(rf"(?:,? (?:but|while) |, (?:and )?| \()((?:{UNCHANGED}))\)?$", sentence)
    return sentence[: aside.start()] if aside and is_context_sentence(aside[1]) else sentence
