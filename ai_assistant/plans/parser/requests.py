"""Splits a request into clauses, and dispatches each to its intent."""

import re
from contextlib import suppress

from ai_assistant.plans.parser import cohort_intents, design_intents
from ai_assistant.plans.parser.builder import PlanBuilder
from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.intents import intents
from ai_assistant.plans.parser.patterns import PEOPLE
from ai_assistant.plans.parser.question_frames import COUNT, Question, parse_question
from ai_assistant.plans.parser.questions import ask_question
from metricis.design.artifacts.base import replace_unprintable
from metricis.text.rules import NoMatchError

MAX_CLAUSES = 12
CONTRACTIONS = {"s": "is", "re": "are", "ve": "have"}
VERBS = (
    "build|create|make|define|set up|generate|regenerate|refresh|draft|configure|"
    "export|download|save|count|compare|"
    "characteri[sz]e|describe|summari[sz]e|clone|copy|duplicate|rename|delete|show|give|tell|list|find|read|"
    "import|link|run|assess|analy[sz]e|restrict|limit|narrow|filter|add|remove|drop(?! ?-?out)|how many|what|"
    "accept|approve|apply|sign|publish|submit|activate|unblind"
)
BREAK = re.compile(
    r'"[^"]*"|(?P<cut>(?:[;?!]|(?<!\bvs)(?<!\b[a-z])\.) |,? (?:and )?then,? |'
    rf"(?:,? and|,) (?:also |finally |please )?(?=(?:{VERBS})\b))",
    re.I,
)
COURTESY = re.compile(
    r"^(?:(?:please|kindly|now|also|then|first|next|finally|and|ok(?:ay)?|hi|hello|just|help me(?: to)?|"
    r"hey|so|quick (?:question|one|check)[:,]?|(?:do|would) you know|any idea|i (?:was|am) wondering|"
    r"i wonder|remind me|let me know|"
    r"(?:check|find out|work out|confirm)(?= how many)|"
    r"for (?:the|my|our) (?:\w+ ){1,3}(?:report|meeting|slides?|update)[:,]?|pls|"
    r"let's|(?:can|could|would|will) you|i(?: would like|'d like| want| need)(?: you)? to(?! know| see))"
    r"[,!:]?(?: -)? )+|(?:,? (?:please|pls|plz|for me|thanks|thx|thank you|cheers|if you can))+$",
    re.I,
)
WISH = re.compile(
    r"^(?:i(?: would like|'d like| want| need)(?: to (?:know|see))?|(?:can|could) i (?:get|have|see)) ", re.I
)
DESIGN_VERBS = re.compile(
    r"\b(amend|add|remov|drop(?![ -]?out)|mov|widen|narrow|renam|replac|swap|chang|insert|delet|mak|extend|"
    r"requir)(e|e?d)?\b",
    re.I,
)


def normalize_request(request: str) -> str:
    return " ".join(replace_unprintable(request).translate(str.maketrans("“”‘’", "\"\"''")).split())


def _is_fragment(clause: str) -> bool:
    """Whether `clause` is neither a command nor a question by itself."""
    return not re.match(rf"(?i)(?:{VERBS})\b", clause) and not COUNT.search(clause)


def _split_clauses(text: str) -> list[str]:
    """A fragment stays with its question, as in "Of the women, how many died?"."""
    clauses: list[str] = []
    start, separator = 0, ""
    for match in [*(match for match in BREAK.finditer(text) if match["cut"]), None]:
        clause = _normalize_clause(text[start : match.start() if match else None])
        previous = clauses[-1] if clauses else ""
        is_fronted = separator == ", " and re.match(r"(?i)how many|what|count|list|give|show|tell", clause)
        if (
            previous
            and _is_fragment(previous)
            and not DESIGN_VERBS.match(previous)
            and (is_fronted or COUNT.fullmatch(clause))
        ):
            clauses[-1] = f"{previous}, {clause}"
        elif COUNT.search(previous) and re.match(r"(?i)(incl(ude|uding)?|count(ing)?) (the )?screen", clause):
            clauses[-1] = f"{previous}, {re.sub(r'(?i)^count(ing)?', 'including', clause)}"
        elif clause and not re.fullmatch(
            "(?i)thanks|thank you|thx|cheers|please|hi|hello|hey|quick (question|one)", clause
        ):
            clauses.append(clause)
        if match:
            start, separator = match.end(), match[0]
    return clauses


def _normalize_clause(clause: str) -> str:
    clause = WISH.sub("show me ", COURTESY.sub("", clause.strip(" .?!;")))
    clause = re.sub(r"(?i)\bwhat'?s (?=the|its|their|our)", "what is ", clause)
    clause = re.sub(
        r"(?i)\b(that|who|which)'(s|re|ve)\b", lambda m: f"{m[1]} {CONTRACTIONS[m[2].lower()]}", clause
    )
    clause = re.sub(
        rf"(?i)\b({PEOPLE})(?:'s?)(?= (?:medical|history|mh|reason|disposition))", r"\1 whose", clause
    )
    clause = re.sub(r"(?<![\w=])'([^']+)'(?!\w)", r'"\1"', clause)
    clause = re.sub(r"(?i)^(?:what|how) about (?=by )", "", clause)
    return re.sub(r"(?i)\b(do|does|did|are|is|were|was|have|has|had)n'?t\b", r"\1 not", clause)


def _is_participant_description(draft: PlanBuilder, clause: str) -> bool:
    """Whether a clause with no verb, such as "screen failures at site 708", asks for a count."""
    with suppress(AmbiguousInputError):
        return any(token.names_people for token in draft.tokenizer.link_words(clause)[1])
    return bool(cohort_intents.SOMEONE.match(clause))


def parse_request(draft: PlanBuilder, request: str) -> None:
    if re.search(r"(?i)how many \S+,? and how many", request):
        raise AmbiguousInputError(
            "Please ask about each group in full: “How many men have …? How many women have …?”"
        )
    request = re.sub(r"(?i),? exported(?= (as|to|in) (an? )?csv\b)", " and export it", request)
    clauses = _split_clauses(re.sub(r"(?i)\b(incl?|excl|no|num|pts|approx|vit|hx)\.(?= )", r"\1", request))
    if len(clauses) > MAX_CLAUSES:
        raise AmbiguousInputError("That is a lot at once. Please ask for it in parts.")
    changes: list[str] = []
    for clause in clauses:
        if changes and not DESIGN_VERBS.match(clause):
            design_intents.draft_amendment(draft, changes)
            changes = []
        with suppress(NoMatchError):
            intents.dispatch(clause, draft)
            continue
        is_design_change = DESIGN_VERBS.search(clause) and not re.search(r"(?i)how many|^which", clause)
        if not is_design_change and (question := parse_question(clause)):
            ask_question(draft, question)
        elif not draft.calls and not is_design_change and _is_participant_description(draft, clause):
            ask_question(draft, Question([clause]))
        elif DESIGN_VERBS.search(clause) and draft.study.versions.exists():
            changes.append(clause)
        elif DESIGN_VERBS.match(clause):
            raise AmbiguousInputError(
                f"I did not understand “{clause}”. If it changes the design, there is no design yet."
            )
        else:
            raise AmbiguousInputError(
                f"I did not understand “{clause}”. I can answer questions about participants, build, "
                "compare and export "
                "cohorts, read a protocol, draft an amendment and show its impact, and compare or export "
                "versions."
            )
    if changes:
        design_intents.draft_amendment(draft, changes)
    if not draft.calls:
        raise AmbiguousInputError("What would you like me to do?")
