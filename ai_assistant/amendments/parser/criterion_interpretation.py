"""Finds the change that a clause makes to an eligibility criterion, whose wording is free text."""

import re

from ai_assistant.amendments.parser import criteria
from ai_assistant.amendments.parser.clauses import Clause
from ai_assistant.amendments.parser.lexicon import AUXILIARY, CHANGE_PARTICIPLE, HEDGE, PEOPLE
from ai_assistant.amendments.parser.mentions import DesignMention, is_generic_name
from ai_assistant.amendments.parser.state import (
    QUOTED,
    AmendmentParseState,
    ChangeRequest,
    ClauseParseError,
    build_request,
    match_full_text,
    search_text,
)
from metricis.text.names import normalize_name

VALUE = rf"(?:{QUOTED}|{criteria.QUANTITY})"
VALUE_CHANGES = (
    rf"\bfrom (?P<old>{VALUE})(?: of age)? (?:to|→|->) (?P<new>{VALUE})",
    rf"(?P<new>{VALUE})(?: of age| old| washout| period)?,? \(?(?:instead of|rather than|previously|formerly"
    r"|was|(?:up "
    r"|down )?from) "
    rf"(?P<old>{VALUE})\)?",
    rf"(?P<old>{VALUE}) (?:(?:{AUXILIARY} )*{CHANGE_PARTICIPLE} (?:with|by|to)|→|->) (?P<new>{VALUE})",
    rf"\b(?:change|replace)d? (?P<old>{VALUE}) (?:with|by|to) (?P<new>{VALUE})",
    rf"(?:\b{CHANGE_PARTICIPLE}|^(?:raise|lower|change|set|increase|reduce|extend|shorten)\b).*?(?<!\d) to "
    rf"(?P<new>{criteria.QUANTITY})|\b(?:is|are) now (?P<current>{criteria.QUANTITY})",
)
NEW_WORDING = (
    r"(?:\b(?:now |should |will |to )(?:reads?|(?:says?|states?)(?=:| [\ue000-\uefff]))(?: as follows)?"
    r"|\breads):? (?!that\b)(.+)"
    rf"|\b(?:to|with|by|as(?: follows(?=:? {QUOTED}))?)(?: the following)?(?:: (.+)|:? ({QUOTED}))"
    rf"|: ({QUOTED})"
)
# Words that say which number or part of a criterion is meant.
DESCRIPTORS = frozenset(
    normalize_name(
        "upper lower minimum maximum max min limit bound threshold cutoff cut off range score age period "
        "look "
        "back lookback washout window time frame timeframe interval duration history prior previous recent "
        "word wording phrase term list listed condition example item entry eligibility enrolment enrollment "
        "qualifying requirement required disorder disease sub bullet reference excluded exclusionary use for "
        "specify raise increase reduce extend shorten level value allowed permitted eligible text further "
        "year old of"
    )
)
ABOUT = r"(?:on|about|regarding|concerning|relat(?:ed|ing) to|addressing|covering|pertaining to)"
LEADING_WORDS = (
    rf"(?:[,:()-] ?|(?:{AUXILIARY}|an?|the|new|additional|further|following|now|also|please|we|to|as|from|in"
    r"|of|for|with|that|which|requir(?:es?|ing)|exclud(?:es?|ing)|stat(?:es?|ing)|lists?(?! of)|mentions?"
    r"|specif(?:y|ies)|so|namely|hereby|therefore|under"
    r"|new(?=\))"
    rf"|(?:words?|phrase|text|term)(?= {QUOTED}))(?: |$|(?=\))))*"
)
TRAILING_WORDS = rf"(?:[,:(-]|\b(?:{AUXILIARY}|an?|the|new|additional|now|also|to|as|from|in|of|under)| )*"
EXAMPLE = r",? as (?:an?|another) (?:\w+ )?(?:example|item|condition)\b.*"
# These describe an addition to a criterion, and are not its wording.
NOT_AN_ITEM = (
    r"^(?:(?:one|two|three|more|other|another) )*(?:conditions?|disorders?|diseases?|medications?|drugs?)$"
    r"|\b(?:exception|exemption|note|clarification|text|language|statement|wording|requirement|threshold"
    r"|limit|example|item|detail|definition|time ?frame)s?\b"
)
VAGUE = (
    r"\b(?:certain|some|specific|various|several)\b|(?:function|status|levels?|values?|thresholds?|age"
    r"|safety|criteria|requirements?|limits?)$"
    r"|^\S+ (?:conditions|disorders|diseases|abnormalities|parameters|medications|history|findings|risks?)$"
)


def is_criterion_clause(state: AmendmentParseState, clause: Clause) -> bool:
    if clause.find("criterion") or search_text(
        r"\b(?:upper|lower|m(?:ax|in)(?:imum)?) age|age limit|years of age", clause.text
    ):
        return True
    is_limit = search_text(r"\b(?:cut-?off|threshold|score|range|washout|look-?back)\b", clause.text)
    return bool(is_limit and not clause.find("time") and search_text(VALUE_CHANGES[0], clause.text))


def interpret_criterion_clause(state: AmendmentParseState, clause: Clause) -> list[ChangeRequest]:
    references = clause.find("criterion")
    reference = next((m for m in references if search_text(r"\d", m.text)), next(iter(references), None))
    kinds = [m.text for m in references if search_text("clu", m.text)]
    kind = "" if not kinds else "inclusion" if search_text("^in", kinds[0]) else "exclusion"
    kind = kind or {"IC": "inclusion", "EC": "exclusion"}.get(reference.text[:2] if reference else "", "")
    numbers = re.findall(r"\d+[a-z]?", reference.text) if reference else []
    criterion = f"{kind} {', '.join(numbers)}".strip()
    offset, end = clause.source[0].start, clause.source[-1].end
    if search_text(HEDGE, clause.text):
        raise ClauseParseError("It is not decided. State only what changes.")
    if reference and re.match(r"\.\d", clause.sentence[reference.end :]):
        raise ClauseParseError("The criterion's number has a decimal part. Choose the criterion in the form.")
    colon = next((m.start for m in clause.source if m.text == ":"), end)
    verbs = [m for m in clause.source if m.kind == "verb" and m.action != "do"]
    is_new = bool(
        reference and search_text(rf"\b(?:new|additional) {re.escape(reference.text)}|\(new\)", clause.text)
    )
    if is_new or any(verb.start < colon for verb in verbs):
        verbs = [verb for verb in verbs if verb.start < colon]
    if (
        len(verbs) > 1
        and verbs[0].action in ("change", "fix", "widen")
        and verbs[1].action in ("add", "remove")
    ):
        frame, verbs = verbs[:2], verbs[1:]
    else:
        frame = verbs[:1]
    action = verbs[0].action if verbs else "add" if is_new else ""
    ceased = [m for m in clause.source if m.kind == "ceased" and m.start < colon]

    if action not in ("add", "remove", "stop") and not ceased and not is_new:
        wording = search_text(rf"(?:{NEW_WORDING})$", clause.text)
        # The criterion's own number is not one of its values.
        unnumbered = (
            clause.text.replace(reference.text, "_" * len(reference.text)) if reference else clause.text
        )
        change = next(filter(None, (search_text(pattern, unnumbered) for pattern in VALUE_CHANGES)), None)
        if (
            wording
            and numbers
            and not (change and change.start() < wording.start() and "old" in change.groupdict())
        ):
            _take_description(state, clause, criterion, (offset + wording.start(), end))
            text = next(filter(None, wording.groups()))
            return [build_request("reword_criterion", criterion=criterion, text=text)]
        # Without a verb of change, "from 10 to 26" may be the new range.
        if change and (action or not change[0].lower().startswith("from")):
            values = {name: text for name, text in change.groupdict().items() if text}
            spans = [(offset + change.start(name), offset + change.end(name)) for name in values]
            old, new = values.get("old", ""), values.get("new") or values["current"]
            criterion = _take_description(state, clause, criterion, *spans)
            bound = search_text(
                r"\b(?:upper|max(?:imum)?)\b|\b(?P<low>lower(?! the)|min(?:imum)?)\b", clause.text
            )
            limit = "" if not bound or old else "lower" if bound["low"] else "upper"
            return [
                build_request(
                    "replace_criterion_text", criterion=criterion, old_text=old, text=new, limit=limit
                )
            ]

    including = [
        m for m in clause.source if m.kind == "verb" and search_text("^(?:includ|requir|appl)", m.text)
    ]
    if numbers and including and (ceased or action in ("", "change", "widen")):
        frame, action = [*frame, including[0]], "add" if search_text("^incl", including[0].text) else ""
    if not reference:
        raise ClauseParseError("Say what the limit becomes, as in “from 75 to 80”.")
    is_predicate = bool(search_text("exclusionary|exclude|eligible", reference.text))
    negations = [m for m in clause.source if m.kind == "negation" and m.end + 1 == reference.start]
    if search_text("eligible", reference.text):
        # "No longer eligible" adds an exclusion, and "now eligible" lifts one.
        if not (ceased or negations or search_text("^in", reference.text)):
            raise ClauseParseError("Name the criterion that changes, and give its new wording in quotes.")
        frame, ceased, kind = [*frame, *ceased, *negations], [], "exclusion"
    frame += [m for m in references if m.start < colon and not search_text(r"\d", m.text)]
    segments = _split_free_text(clause, [reference, *frame, *ceased])
    action = "remove" if ceased or action == "stop" else action or ("add" if is_predicate else "")
    clause.remaining = [DesignMention("name", text, 0, 0) for _, text in segments[1:]]
    link, text = segments[0] if segments else ("", "")
    if search_text(rf"\b{AUXILIARY} {CHANGE_PARTICIPLE}|re-?consent|^(?:not?|never|may|can)$", text):
        raise ClauseParseError("Put the criterion's wording in quotes, or give it a sentence of its own.")
    if action == "remove":
        is_inside = search_text(r"\b(?:from|in|of)\b[^,]*$", clause.sentence[offset : reference.start])
        is_topic = search_text(r"^(?:the )?exclusion of", clause.text) or (
            search_text(rf"\b(?:{ABOUT}|for)\b|\(", link) and not is_inside
        )
        if text and not is_topic:
            is_attribute = clause.sentence[offset : reference.start].rstrip().endswith(text)
            if not is_attribute:
                part = re.sub(rf"(?i)^{PEOPLE} with (?:an? )?", "", text)
                return [build_request("remove_criterion_text", criterion=criterion or "exclusion", text=part)]
        return [
            build_request("remove_criterion", criterion=f"{criterion} {f'about {text}' * bool(text)}".strip())
        ]
    if action == "add" and numbers and not is_new and criteria.has_criterion(state, criterion):
        if not search_text(r"\b(?:to|in|includes?)\b|:", clause.text):
            raise ClauseParseError(f"The design already has criterion {numbers[0]}.")
        if not search_text(QUOTED, text) and search_text(rf"{VAGUE}|{NOT_AN_ITEM}", text):
            request = build_request("add_criterion_text", criterion=criterion)
            raise ClauseParseError("Give the words that are added, in quotes.", request=request)
        return [build_request("add_criterion_text", criterion=criterion, text=text)]
    if action == "add":
        is_population = search_text(
            rf"^(?:\w+ )?(?:{PEOPLE}|people|persons|individuals|those|anyone|women|men)\b", text
        )
        if is_predicate and not is_population and not search_text("exclusionary", clause.text):
            raise ClauseParseError("Say “add an exclusion criterion”, with its wording in quotes.")
        is_vague: object = not search_text(rf"\d|{QUOTED}", text) and (
            search_text(VAGUE, text) or search_text(rf"\b{ABOUT}\b", link)
        )
        # In "a cardiac exclusion criterion", the word before it is its topic and not its wording.
        is_vague = is_vague or (text and clause.sentence[: reference.start].rstrip().endswith(text))
        if is_vague or (is_predicate and search_text(r"\bfrom\b", text)):
            raise ClauseParseError(
                "Give the criterion's wording.", request=build_request("add_criterion", kind=kind)
            )
        return [build_request("add_criterion", kind=kind, text=text, number="".join(numbers[:1]))]
    clause.remaining = []
    request = build_request("reword_criterion", criterion=criterion if numbers else "")
    raise ClauseParseError("Give the criterion's new wording, or the old and the new value.", request=request)


def _split_free_text(clause: Clause, frame: list[DesignMention]) -> list[tuple[str, str]]:
    """Returns the stretches of text outside `frame`, each with the function words that lead to it."""
    masked = list(clause.sentence[: clause.source[-1].end])
    for mention in [*frame, *(m for m in clause.source if m.kind == "study")]:
        masked[mention.start : mention.end] = "\0" * (mention.end - mention.start)
    segments = []
    for part in re.split("\0+", re.sub(f"(?i){EXAMPLE}", "", "".join(masked[clause.source[0].start :]))):
        found = match_full_text(rf"({LEADING_WORDS}(?:{ABOUT} )?)(.*?){TRAILING_WORDS}", part)
        link, text = found.groups() if found else ("", part)
        text = text.removesuffix(")") if text.count(")") > text.count("(") else text
        is_container: object = search_text(r"^(?:list|examples?)\b|\b(?:listed|list)$", text)
        is_container = is_container or (
            search_text(r"\b(?:to|from) the\b", link)
            and search_text(r"(?:conditions|disorders|diseases)$", text)
        )
        is_container = is_container or is_generic_name(text)
        if not is_container or search_text(rf"\d|{QUOTED}", text):
            segments.append((link, text))
    return segments


def _take_description(
    state: AmendmentParseState, clause: Clause, criterion: str, *spans: tuple[int, int]
) -> str:
    """Takes the words outside `spans` that describe the criterion, and returns a reference to it."""
    masked = clause.sentence
    for start, end in spans:
        masked = masked[:start] + " " * (end - start) + masked[end:]
    outside = [m for m in clause.source if masked[m.start : m.end].strip()]
    words = [
        word
        for mention in outside
        if mention.kind in ("name", "time", "duration", "event", "window", "every")
        for word in masked[mention.start : mention.end].split()
        if not set(normalize_name(word)) <= DESCRIPTORS or search_text("^age", word)
    ]
    clause.remaining = [m for m in outside if m.kind in ("negation", "limit", "or", "may", "only", "except")]
    if search_text(r"\d", criterion):
        words = [word for word in words if not match_full_text("reads?|says?|states?", word)]
    about = f"about {' '.join(words)}" * bool(words)
    return f"{criterion} {about}".strip()
