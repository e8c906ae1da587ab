"""Which tokens may stand together. Knowing each word is not enough: each must also qualify the participant.
Otherwise the description raises a question.
"""

import re
from collections.abc import Sequence

from ai_assistant.plans.parser.errors import AmbiguousInputError
from ai_assistant.plans.parser.lexicon import ATTENDED
from ai_assistant.plans.parser.phrases import TIMING_MESSAGE
from ai_assistant.plans.parser.tokens import PopulationToken

REPHRASE = "Please put it another way, or build it on the Cohorts page."
TRAITS = (
    "age sex race ethnicity country site status started arm end_reason enrolled died visit missed_visit "
    "consent"
)
LIMITED = "record"
STARTS = f"noun cue not quantity all {LIMITED} {TRAITS}"
AFTER_PEOPLE = f"end verb join nor except not cue quantity {TRAITS}"
FOLLOWERS = {
    "start": f"end verb except {STARTS}",
    "all": f"end except noun cue verb record {TRAITS}",
    "noun": f"{AFTER_PEOPLE} noun",
    "verb": f"end verb except {STARTS}",
    "join": f"join verb except {STARTS}",
    "except": f"verb {STARTS}",
    "not": f"verb cue not {LIMITED} {TRAITS}",
    "nor": f"verb cue {LIMITED} {TRAITS}",
    "cue": f"verb cue not quantity {LIMITED} {TRAITS}",
    "quantity": f"verb cue noun {LIMITED} {TRAITS}",
    "record": f"{AFTER_PEOPLE} noun record",
} | dict.fromkeys(TRAITS.split(), f"{AFTER_PEOPLE} noun {LIMITED}")
"""What may come straight after each kind of word. A pair that is not listed is not understood."""

SURELY_AGE = re.compile(r"age|old|young|their", re.I)
ADULT = 18


def build_ambiguity_error(text: str, reason: str) -> AmbiguousInputError:
    return AmbiguousInputError(f"I cannot tell who is meant by “{text}”: {reason}. {REPHRASE}")


def validate_token_sequence(text: str, words: Sequence[PopulationToken]) -> None:
    tokens = [word for word in words if word.part != "filler"]
    start, end = (
        PopulationToken("start", None, 0, 0, ""),
        PopulationToken("end", None, len(text), len(text), ""),
    )
    for n, (word, after) in enumerate(zip([start, *tokens], [*tokens, end], strict=True)):
        pair = text[word.start : after.end]
        is_unfinished = word.part == "verb" and after is end and not text[word.end :].strip()
        if is_unfinished or after.kind not in FOLLOWERS[word.kind].split():
            raise build_ambiguity_error(
                text, "it seems unfinished" if after is end else f"I cannot place “{pair}”"
            )
        if _is_record_qualifier(word, after):
            raise build_ambiguity_error(
                text, f"“{pair}” is about a single record, and I can only ask whether someone has one"
            )
        _check_modifier_target(tokens[:n], after)
        if (
            after.kind == "visit"
            and word.kind in ("record", "status", "end_reason", "died")
            and not re.match(rf"(?i){ATTENDED}", after.text)
        ):
            raise AmbiguousInputError(TIMING_MESSAGE.format(after.text))
        if (
            word.kind == "visit"
            and after.value == "medication"
            and re.fullmatch(r"(?i)on|\w+ing", after.text)
        ):
            raise AmbiguousInputError(TIMING_MESSAGE.format(text[word.start :]))
        if word.part == "except":
            _check_exception(text, tokens[: n - 1], word, after)
        elif word.part == "quantity":
            _check_quantity(text, word, tokens[n:])
        elif word.part == "all" and after.kind == "record" and n > 1:
            raise build_ambiguity_error(text, f"I cannot place “{pair}”")
        elif after.kind == "age":
            _check_age(word, after, text[word.end : after.start].strip())


def _is_record_qualifier(word: PopulationToken, after: PopulationToken) -> bool:
    """As "non-aspirin" and "discontinued taking" are."""
    if word.text.lower() == "non":
        return after.kind in LIMITED.split() or after.part == "cue"
    if word.kind == "status" and not word.names_people:
        return after.kind == "record" or (after.part == "cue" and after.text.lower().endswith("ing"))
    return (
        word.part == "cue"
        and bool(word.value)
        and after.part == "trait"
        and after.kind not in ("site", "arm")
    )


def _check_modifier_target(before: Sequence[PopulationToken], word: PopulationToken) -> None:
    """After a record, "that was discontinued" or "treated" may be said of it and not of the participant."""
    kinds, lowercase_text = [one.kind for one in before], word.text.lower()
    if lowercase_text in ("treated", "dosed") and "record" in kinds:
        meant = "randomised"
    elif lowercase_text in ("that", "which", "withdrawn") and kinds[-1:] == ["record"]:
        meant = "who" if word.part == "verb" else "who withdrew"
    elif (
        lowercase_text == "discontinued"
        and kinds[-1:] == ["record"]
        and before[-1].value != {"kind": "adverse_event"}
    ):
        meant = "who withdrew"
    else:
        return
    record = next(one for one in reversed(before) if one.kind == "record")
    question = f"Is “{word.text}” about the participant? I cannot tell what became of “{record.text}”."
    raise AmbiguousInputError(question, word.text, {f"Yes, say “{meant}”": meant})


def _check_exception(
    text: str, before: Sequence[PopulationToken], word: PopulationToken, after: PopulationToken
) -> None:
    """The words "an event other than rash" leave out rows, where an exclusion leaves out people."""
    if (
        after.kind in LIMITED.split()
        and word.text.lower() != "but not"
        and any(w.kind == "record" for w in before)
    ):
        raise AmbiguousInputError(
            f"Should I leave out everyone who has “{text[after.start :]}”? To ignore only those records, "
            "exclude the term from a concept set on the Cohorts page.",
            word.text,
            {"Yes, leave out everyone who has it": f"{word.text} those with"},
        )


def _check_quantity(text: str, word: PopulationToken, rest: Sequence[PopulationToken]) -> None:
    """After "any of" must come "or", and after "both", "and"."""
    joins = (one.value for one in rest if one.part == "join" and one.value != ",")
    leads_people = word.value == "or" and (rest[0].names_people or rest[0].kind in ("site", "visit"))
    if next(joins, "") != word.value and not leads_people:
        raise build_ambiguity_error(text, f"“{word.text}” should go on with “{word.value}”")


def _check_age(before: PopulationToken, age: PopulationToken, between: str) -> None:
    """A bare number after a record or a status may be how often, or for how long."""
    if SURELY_AGE.search(age.text):
        return
    in_years, is_small = "y" in age.text.lower(), min(v for k, v in age.value.items() if k != "kind") < ADULT
    follows_a_spell = (
        before.kind in ("record", "status", "started", "enrolled", "end_reason", "died", "visit")
        or "in " in between.lower()
    )
    if follows_a_spell and (in_years or is_small):
        question = (
            f"Is “{age.text}” an age? I cannot filter by how often something happened, or for how long."
        )
        raise AmbiguousInputError(question, age.text, {"Yes, an age": f"aged {age.text}"})
