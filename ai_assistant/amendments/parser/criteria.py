"""Operations on eligibility criteria and on parts of their text."""

import re
from contextlib import suppress
from typing import Literal

from ai_assistant.amendments.parser.state import (
    QUOTED,
    AmendmentParseState,
    ClauseParseError,
    match_full_text,
    search_text,
)
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.library import concepts
from metricis.text.names import STOP_WORDS, normalize_name
from metricis.text.numbers import SMALL_NUMBERS, replace_number_words

DIGITS = r"\d+(?:\.\d+)?"
COMPARATOR = r"(?:[<>≤≥]=?|(?:at least|at most|(?:more|less|greater) than) )"
UNIT = (
    r"(?:%|[ -]?(?:(?:day|week|month|year|second|point)s?|bpm|beats per minute|msec|ms|mmhg"
    r"|[a-zµ]+/[a-z]+)\b)"
)
AMOUNT = rf"(?<![\w.])(?:{DIGITS}|(?:{'|'.join(SMALL_NUMBERS)})\b)"
QUANTITY = rf"(?:{COMPARATOR} ?)?{AMOUNT}(?:(?: ?- ?| to ){DIGITS})?{UNIT}?(?!\w|\.\d| ?- ?\d)"
LIST_ITEM = re.compile(r"(?m)^(?P<marker>[a-z]|\d{1,2})\) (?P<text>.*)$")
REFERENCE = (
    r"(?P<kind>inclusion|exclusion)? ?(?:criteri(?:on|a) ?)?(?P<numbers>\d+[a-z]?(?:, \d+[a-z]?)*)?"
    r" ?(?:about (?P<about>.+))?"
)
UNINFORMATIVE_WORDS = STOP_WORDS | {"patient", "participant", "subject", "with", "patients", "participants"}


def _capitalize_text(text: str) -> str:
    return text[:1].upper() + text[1:] if text.split()[:1] == text.lower().split()[:1] else text


def _restore_wording(state: AmendmentParseState, text: str) -> str:
    if search_text(rf"^{QUOTED}.", text):
        raise ClauseParseError("Put the criterion's whole wording in quotes.")
    return state.restore_quotes(text, marks=not match_full_text(QUOTED, text))


def _is_about(criterion: EligibilityCriterion, topic: str) -> bool:
    """Whether the criterion has every word of `topic`, in any inflection or as the same standard concept."""
    words = normalize_name(criterion.text)
    return all(
        any(word == known or (len(word) > 2 and word[:6] == known[:6].removesuffix("d")) for known in words)
        or any(len(word) > 5 and word[:6] == known[:6] for known in words)
        for part in topic.split()
        if not concepts(part) or not concepts(part) <= concepts(criterion.text)
        for word in normalize_name(part, UNINFORMATIVE_WORDS)
    )


def _find_criteria(design: Design, reference: re.Match[str], number: str) -> list[EligibilityCriterion]:
    kind = (reference["kind"] or "").lower()
    pool = [c for c in design.all(EligibilityCriterion) if kind in ("", c.kind)]
    if not number:
        return pool
    printed = {c.oid: (c.number or c.name.split()[-1]).strip(".()[] ").lower().lstrip("0") for c in pool}
    # A revised criterion may be printed as "16b" and still be called 16.
    return [c for c in pool if printed[c.oid] == number.lower()] or [
        c for c in pool if printed[c.oid][:-1] == number and printed[c.oid][-1].isalpha()
    ]


def _resolve_criteria(
    state: AmendmentParseState, text: str, containing: str = "", design: Design | None = None
) -> list[EligibilityCriterion]:
    """`text` is a kind, numbers and "about" words, each optional. `containing` is a pattern for its text."""
    if not (reference := match_full_text(REFERENCE, text)):
        raise ClauseParseError(f"Name the criterion by kind and number, as in “exclusion 3”, not “{text}”.")
    topic, resolved = state.restore_quotes(reference["about"] or ""), []
    if not (reference["numbers"] or topic or containing):
        raise ClauseParseError("Give the criterion's number.")
    for number in (reference["numbers"] or "").split(", "):
        pool = _find_criteria(design or state.design, reference, number)
        found = [c for c in pool if _is_about(c, topic) and (number or search_text(containing, c.text))]
        description = f"{reference['kind'] or ''} criterion {number}".strip().lower()
        description += f" about “{topic}”" * bool(topic)
        if not found:
            raise ClauseParseError(f"The design has no {description}{' with that text' * (not number)}.")
        if len(found) > 1:
            names = format_list([criterion.name for criterion in found], 8)
            raise ClauseParseError(f"The {description} could be {names}. Give its kind and number.")
        resolved += found
    return resolved


def _resolve_criterion(state: AmendmentParseState, text: str, containing: str = "") -> EligibilityCriterion:
    first, *others = _resolve_criteria(state, text, containing)
    if others:
        raise ClauseParseError("Give each criterion a sentence of its own.")
    return first


def has_criterion(state: AmendmentParseState, text: str) -> bool:
    with suppress(ClauseParseError):
        return bool(_resolve_criteria(state, text))
    return False


def add_criterion(state: AmendmentParseState, kind: str, text: str, number: str = "") -> None:
    if kind.lower() not in ("inclusion", "exclusion"):
        raise ClauseParseError("The kind must be “inclusion” or “exclusion”.")
    if number and has_criterion(state, f"{kind} {number}"):
        raise ClauseParseError(f"The design already has {kind} criterion {number}.")
    which: Literal["inclusion", "exclusion"] = "inclusion" if kind.lower() == "inclusion" else "exclusion"
    criteria = state.design.all(EligibilityCriterion)
    numbers = [
        (c.kind, int(found[0])) for c in criteria if (found := re.search(r"\d{1,4}", c.number or c.name))
    ]
    # Where the two kinds share one run of numbers, a new one goes to the end of it.
    is_one_run = len({n for _, n in numbers}) == len(set(numbers))
    number = number or str(1 + max((n for of, n in numbers if of == which or is_one_run), default=0))
    name, wording = f"{which.capitalize()} {number}", _capitalize_text(_restore_wording(state, text))
    oid = state.generate_oid(EligibilityCriterion, name)
    state.put(EligibilityCriterion(criterion_oid=oid, name=name, kind=which, number=number, text=wording))


def remove_criteria(state: AmendmentParseState, criterion: str) -> None:
    """A criterion that an earlier sentence removed may be named again."""
    found = _resolve_criteria(state, criterion, design=state.base.with_changes(state.design))
    topic = criterion.partition("about ")[2]
    if topic and not search_text(r"^\D*\d.* about ", criterion) and not _is_main_topic(found[0], topic):
        remove_criterion_text(state, found[0].name, topic)
    elif present := [criterion for criterion in found if criterion.key in state.design.by_key]:
        state.remove(*present)
    else:
        state.is_restatement = True


def _is_main_topic(criterion: EligibilityCriterion, topic: str) -> bool:
    """Whether `topic` is in the criterion's opening line, and not only in an item of its list."""
    return _is_about(criterion.model_copy(update={"text": criterion.text.partition("\n")[0]}), topic)


def reword_criterion(state: AmendmentParseState, criterion: str, text: str) -> None:
    state.edit(_resolve_criterion(state, criterion), text=_capitalize_text(_restore_wording(state, text)))


def _build_text_pattern(text: str) -> str:
    """Matches `text` as whole words, with any spacing and either apostrophe."""
    words = (re.sub("['’]", "['’]", re.escape(word)) for word in text.split())
    return rf"(?<![\w.]){r'\s+'.join(words)}(?!\w|\.\d)"


def _find_single_match(criterion: EligibilityCriterion, pattern: str, text: str) -> re.Match[str]:
    matches = list(re.finditer(pattern, criterion.text, re.IGNORECASE))
    if len(matches) != 1:
        raise ClauseParseError(
            f"{criterion.name} has “{text}” {len(matches)} times. Give its whole new wording in quotes."
        )
    return matches[0]


def replace_criterion_text(
    state: AmendmentParseState, criterion: str, text: str, old_text: str = "", limit: str = ""
) -> None:
    """Without `old_text`, `text` replaces the criterion's only number, or its "upper" or "lower" `limit`."""
    is_literal = search_text(QUOTED, old_text + text) or not match_full_text(QUANTITY, text)
    old, new = state.restore_quotes(old_text), state.restore_quotes(text)
    if is_literal and old:
        found = _resolve_criterion(state, criterion, _build_text_pattern(old))
        match = _find_single_match(found, _build_text_pattern(old), old)
        state.edit(found, text=found.text[: match.start()] + new + found.text[match.end() :])
        return
    parts = (
        rf"(?P<comparator>{COMPARATOR})? ?(?P<low>{DIGITS})(?:(?: ?- ?"
        rf"| to )(?P<high>{DIGITS}))?(?P<unit>{UNIT})?"
    )
    before, after = (match_full_text(parts, replace_number_words(value)) for value in (old, new))
    if not after or (old and not before):
        raise ClauseParseError("Give the old and the new text in quotes.")
    pattern = rf"(?<![\w.])(?P<low>{re.escape(before['low']) if before else DIGITS})"
    if after["high"] or (before and before["high"]):
        high = re.escape(before["high"]) if before and before["high"] else DIGITS if not before else "(?!)"
        pattern += rf"(?: ?[-–] ?| to | and )(?P<high>{high if after['high'] else '(?!)'})"
    unit = ((before and before["unit"]) or after["unit"] or "").strip()
    pattern += rf"(?![\w)]|\.\d)(?P<unit>{UNIT})?"
    found = _resolve_criterion(state, criterion, pattern)
    matches = list(re.finditer(pattern, found.text, re.IGNORECASE))
    if len(matches) > 1 and unit and not limit:
        matches = [m for m in matches if _is_same_unit(m["unit"] or "", unit)]
    if limit and not old:
        matches = _select_limit(found, matches, limit)
    if len(matches) != 1:
        raise ClauseParseError(
            f"{found.name} has no single value “{old or limit or 'to change'}”. Give its new wording in "
            "quotes."
        )
    match = matches[0]
    printed_unit, lead = match["unit"] or "", found.text[: match.start()]
    if before and unit and printed_unit and not _is_same_unit(printed_unit, unit):
        raise ClauseParseError(f"{found.name} has “{match[0]}”, not “{old}”.")
    if after["comparator"] and not (before and before["comparator"] == after["comparator"]):
        printed = search_text(rf"{COMPARATOR} ?$", lead)
        if not printed:
            raise ClauseParseError(
                f"{found.name} words its limit differently. Give its new wording in quotes."
            )
        lead = lead[: printed.start()] + after["comparator"]
    value = after["low"]
    if after["high"]:
        value += found.text[match.end("low") : match.start("high")] + after["high"]
    is_time = printed_unit and search_text("day|week|month|year", after["unit"] or "")
    value += (
        after["unit"].replace("-", " ")
        if is_time and not (after["unit"][0] == "-" and _is_same_unit(printed_unit, after["unit"]))
        else printed_unit
    )
    wording = lead + value + found.text[match.end() :]
    if _count_reversed_ranges(wording) > _count_reversed_ranges(found.text):
        raise ClauseParseError(f"{found.name} would have a reversed range. Give its new wording in quotes.")
    state.edit(found, text=wording)


def _count_reversed_ranges(text: str) -> int:
    ranges = re.findall(rf"({DIGITS})(?: ?[-–] ?| to | and )({DIGITS})", text)
    return sum(float(low) >= float(high) for low, high in ranges)


def _is_same_unit(first: str, second: str) -> bool:
    units = [re.sub(r"beats per minute", "bpm", unit.strip(" -").lower()) for unit in (first, second)]
    return bool(first) and units[0][:2] == units[1][:2]


def _select_limit(
    criterion: EligibilityCriterion, numbers: list[re.Match[str]], limit: str
) -> list[re.Match[str]]:
    """Returns the end of a range, or the only number if the text makes it that kind of limit."""
    if len(numbers) == 2 and search_text(r"\d\D{0,12}(?:to|and|-|–)\D{0,4}\d", criterion.text):
        return [numbers[limit == "upper"]]
    is_minimum = search_text(r"at least|≥|>|or (?:more|older|above|over)", criterion.text)
    is_maximum = search_text(r"at most|up to|≤|<|or (?:less|younger|below|under)", criterion.text)
    if criterion.kind == "exclusion":
        is_minimum, is_maximum = is_maximum, is_minimum
    return numbers if (is_maximum if limit == "upper" else is_minimum) else []


def remove_criterion_text(state: AmendmentParseState, criterion: str, text: str) -> None:
    """Removes a quotation, items of the criterion's list, or a whole criterion that is only about `text`."""
    phrase, is_numbered = state.restore_quotes(text), search_text(r"\d", criterion)
    found = _resolve_criterion(state, criterion if is_numbered else f"{criterion} about {text}")
    remaining = found.text
    items = {m["text"].rstrip(".;, ").casefold(): m for m in LIST_ITEM.finditer(remaining)}
    names = [phrase] if phrase.casefold() in items else re.split(r",? and |, ", phrase)
    listed = [
        item
        for name in names
        for key, item in items.items()
        if normalize_name(key) == normalize_name(re.sub(r"(?i)^history of ", "", name))
    ]
    if len(listed) == len(names):
        for item in listed:
            remaining = remaining.replace(f"\n{item[0]}", "", 1)
    elif not is_numbered and not match_full_text(QUOTED, text) and _is_main_topic(found, phrase):
        if search_text(r"\b(?:or|and)\b", found.text.partition("\n")[0]):
            state.add_confirmation_question(f"Does the whole of {found.name} go?")
        state.remove(found)
        return
    else:
        match = _find_single_match(found, _build_text_pattern(phrase), phrase)
        before, after = remaining[: match.start()].rstrip(" "), remaining[match.end() :].lstrip(" ")
        if not match_full_text(QUOTED, text) or search_text(r"(?:\bor|\band|,)$", before):
            before, joints = re.subn(r"(?:,? (?:or|and)|,)$", "", before)
            after = after if joints else re.sub(r"^(?:,|or\b|and\b) ?", "", after)
            if not match_full_text(QUOTED, text):
                state.add_confirmation_question(f"Is {found.name} worded correctly without “{phrase}”?")
        remaining = f"{before}{' ' * bool(re.match(r'[\w(]', after))}{after}".strip()
    state.edit(found, text=remaining[:1].upper() + remaining[1:])


def add_criterion_text(state: AmendmentParseState, criterion: str, text: str) -> None:
    """Appends an item to the criterion's list. Without a simple list, the wording must be confirmed."""
    found, phrase = _resolve_criterion(state, criterion), _restore_wording(state, text)
    if search_text(_build_text_pattern(phrase), found.text):
        raise ClauseParseError(f"{found.name} already has “{phrase}”.")
    markers = "".join(item["marker"] for item in LIST_ITEM.finditer(found.text))
    body, stop = found.text.removesuffix("."), "." * found.text.endswith(".")
    if markers and "abcdefghijklmnopqrstuvwxy".startswith(markers):
        wording = f"{body}\n{chr(ord(markers[-1]) + 1)}) {_capitalize_text(phrase)}{stop}"
    else:
        wording = f"{body}, {'or' if found.kind == 'exclusion' else 'and'} {phrase}{stop}"
        state.add_confirmation_question(f"Is “{phrase}” in the right position in {found.name}?")
    state.edit(found, text=wording)
