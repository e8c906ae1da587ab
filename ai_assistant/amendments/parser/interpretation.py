"""Finds the changes that a clause asks for, from its verb and the roles of its mentions."""

import re
from contextlib import suppress
from itertools import pairwise

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.clauses import Clause
from ai_assistant.amendments.parser.fields import find_fields
from ai_assistant.amendments.parser.mentions import ALL_VISITS, DesignMention, is_generic_name
from ai_assistant.amendments.parser.state import (
    QUOTED,
    AmendmentParseState,
    ChangeRequest,
    ClauseParseError,
    build_request,
    match_full_text,
    search_text,
)
from ai_assistant.amendments.parser.time_expressions import parse_window_days
from metricis.text.durations import find_durations
from metricis.text.numbers import parse_number

ARM = r"\b(?:arm|cohort|group)s?\b"
LOCATIVE = ("at", "to", "in", "for", "from", "of", "")
REMOVING = ("remove", "stop")
MOVING = ("move", "delay", "advance")
NOT_UNDERSTOOD = "It names no change to a visit, form, field, battery, consent, criterion, arm or enrolment."


def interpret_schedule_clause(state: AmendmentParseState, clause: Clause) -> list[ChangeRequest]:
    """Takes from `clause` the mentions that the returned requests explain."""
    _merge_compound_names(state, clause)
    if clause.action == "rename" or (clause.find("named") and clause.action not in ("add", "do")):
        return [_interpret_rename(clause)]
    is_creating = clause.action in ("add", "do", "") or search_text(r"\b(?:call|contact) .*made", clause.text)
    if is_creating and (visit := _find_new_visit(state, clause)):
        return [_interpret_new_visit(clause, visit)]
    for event in clause.peek("event"):
        event.kind = "time"
        if match_full_text(r"(?:study |clinic )?(?:visit|column|time ?point)s?", event.text):
            clause.take_mentions([event])
    names = clause.peek("name")
    if not names and clause.action in ("do", "") and (like := clause.take_text("time", "like")):
        visits = clause.take_text("time", "") or clause.take_text("pronoun", "")
        return [build_request("copy_forms", visits=visits, like=like)]
    if any(search_text(ARM, name.text) for name in names):
        return _interpret_arm_change(clause)
    if clause.peek("window_noun") or (clause.peek("window") and not clause.peek("time", "to")):
        return [_interpret_window_change(clause)]
    need = clause.peek("need") or [m for m in clause.find("verb")[1:] if m.text.lower() == "required"]
    if need and clause.action in ("make", "change", ""):
        clause.take_mentions(need)
        forms, visits = _join_names(clause.take_list("", "of")), _take_visits(clause)
        return [build_request("set_requirement", forms=forms, visits=visits, requirement=need[0].text)]
    if names or (clause.peek("pronoun", "") and state.last_forms and clause.peek("time")):
        return _interpret_activity_change(state, clause)
    if clause.action in REMOVING:
        clause.take("contents")
        is_attended = clause.action == "stop" and search_text(r"attend|return|come back", clause.text)
        visits = clause.take_text("time", "", *["at", "for"] * bool(is_attended))
        return [build_request("remove_visit", visits=visits or clause.take_text("pronoun", ""))]
    if clause.peek("time") and clause.action in (*MOVING, "change", "do", ""):
        return _interpret_visit_move(clause)
    if clause.action in MOVING and clause.peek("pronoun"):
        return _interpret_visit_move(clause)
    raise ClauseParseError(NOT_UNDERSTOOD)


def _join_names(names: list[DesignMention]) -> str:
    return ", ".join(name.text for name in names)


def _is_form(state: AmendmentParseState, text: str, *, is_whole: bool = False) -> bool:
    with suppress(ClauseParseError):
        form, is_exact = reference_resolution.resolve_form(state, text)
        return bool(form) and (is_exact or not is_whole)
    return not is_whole  # The name fits several forms.


def _is_existing_visit(state: AmendmentParseState, text: str) -> bool:
    with suppress(ClauseParseError):
        return bool(reference_resolution.resolve_visits(state, text))
    return False


def _merge_compound_names(state: AmendmentParseState, clause: Clause) -> None:
    """Joins names that mean one form: "plasma sampling for xanomeline", "electrocardiogram (ECG)"."""
    names = clause.peek("name")
    for left, right in pairwise(names):
        gap = clause.sentence[left.end : right.start].strip()
        text = f"{left.text} ({right.text})" if gap == "(" else clause.sentence[left.start : right.end]
        is_abbreviation = gap == "(" and match_full_text(r"(?-i:[A-Z][\w+-]*[A-Z][\w+-]*)", right.text)
        if is_abbreviation or (gap in ("for", "of", "(", "'s") and _is_form(state, text, is_whole=True)):
            right.text, right.start, right.role = text, left.start, left.role
            clause.take_mentions([left])
            clause.mentions.remove(left)


def _take_visits(clause: Clause, *, from_is_start: bool = False) -> str:
    """Returns the visits at which a change applies, in the wording that `resolve_visits` reads."""
    every = [m for m in clause.peek("time", *LOCATIVE) if match_full_text(ALL_VISITS, m.text)]
    if every and clause.peek("time", "from", "starting", "after", "before", "between") not in ([], every):
        clause.take_mentions(every)
        from_is_start = True
    if clause.peek("time", "from", "starting") and clause.peek("time", "to"):
        visits = f"{clause.take_text('time', 'from', 'starting')} to {clause.take_text('time', 'to')}"
    elif located := clause.peek("time", *LOCATIVE)[:1]:
        visits = clause.take_mentions(located)[0].text
        if clause.action == "stop" and clause.find("or"):
            visits = "; ".join([visits, *(m.text for m in clause.take("time", located[0].role))])
        if clause.peek("time", "to") and located[0].role in ("at", "for", ""):
            visits = f"{visits} to {clause.take_text('time', 'to')}"
        elif clause.take("onward") or (from_is_start and located[0].role == "from"):
            visits = f"{visits} onwards"
    elif bounded := clause.take_mentions(clause.peek("time", "after", "before", "starting")[:1]):
        clause.take("onward")
        visits = f"{bounded[0].role} {bounded[0].text}"
    else:
        visits = clause.take_text("pronoun", "at", "to", "from", "for") or "".join(
            m.text for m in clause.take_mentions([m for m in clause.peek("pronoun") if m.text == "there"])
        )
    excepted = clause.take_text("time", "except") if visits else ""
    return f"{visits} except {excepted}" if excepted else visits


def _find_new_visit(state: AmendmentParseState, clause: Clause) -> DesignMention | None:
    for mention in clause.peek("time", "", "for", "of", "as") + clause.peek("event", "", "for"):
        if mention.is_indefinite and mention.noun:
            return mention
        is_added = clause.action == "add" or search_text("(?:schedul|includ)ed?$", clause.text)
        if is_added and mention.role == "" and (mention.noun or not clause.peek("name", "")):
            is_known = _is_existing_visit(state, mention.text) or match_full_text(ALL_VISITS, mention.text)
            if not is_known or not clause.peek("name"):
                return mention
    return None


def _interpret_new_visit(clause: Clause, visit: DesignMention) -> ChangeRequest:
    clause.take_mentions([visit])
    clause.take("window_noun")
    if clause.peek("every"):
        clause.take("onward")
    noun, time = visit.noun, visit.text if visit.kind == "time" else ""
    clause.take_mentions([m for m in clause.peek("event") if m.text.lower() == "column"])
    number = search_text(r"(?:^|\()visit (\w+)\)?$|^visit (\w+) (?=\()", time)
    time = time.replace(number[0], "").strip(" ()") if number else time
    if not search_text(r"\d", time) and clause.peek("time", "at", "for", "in", "", "from", "starting"):
        noun, time = f"{time} {noun}".strip(), ""
    every = clause.peek("every")
    # In "with ECG every 4 weeks" it may be only the ECG that repeats.
    repeats = every and not any(name.start < every[0].start for name in clause.peek("name"))
    if not time and (
        timed := clause.peek("time", "at", "for", "in", "", *["from", "starting"] * bool(repeats))
    ):
        time, noun = clause.take_mentions(timed[:1])[0].text, timed[0].noun or noun
    names = clause.peek("name")
    counts = [m for m in names if m.end <= visit.start and parse_number(m.text) is not None]
    quoted = [m for m in names if match_full_text(QUOTED, m.text) and m.start == visit.end + 1]
    arms = [m for m in names if m.role in ("for", "in") and search_text(ARM, m.text)]
    name = clause.take_text("name", "named") or clause.take_text("time", "named")
    clause.take_mentions([*counts, *quoted, *arms])
    forms = [m for m in clause.peek("name", "with", "for", "") if m.start > visit.end + 1 or m.role]
    forms = clause.take_list(*{form.role for form in forms}) if forms == clause.peek("name") != [] else []
    if forms or arms:
        clause.take("only")
    optional = clause.take_mentions([m for m in clause.peek("need") if m.end + 1 == visit.start])
    return build_request(
        "add_visit",
        time=time,
        kind=" ".join([*(m.text for m in optional), re.sub(r"(?i)\b(?:study|column)\b", "", noun)]).strip(),
        name=name or _join_names(quoted),
        number=number[1] or number[2] if number else "",
        count=_join_names(counts),
        window=clause.take_text("window")
        or (clause.take_text("duration") if clause.find("window_noun") else ""),
        like=clause.take_text("time", "like"),
        between=clause.take_text("time", "between"),
        arms=_join_names(arms),
        every=clause.take_text("every").partition(" ")[2] if repeats else "",
        until=clause.take_text("time", "to") if repeats else "",
        forms=_join_names(forms),
    )


def _interpret_rename(clause: Clause) -> ChangeRequest:
    subject = next((m for m in clause.remaining if m.kind in ("time", "event", "name", "pronoun")), None)
    start = max(m.end for m in [*clause.find("named"), clause.verb, subject] if m)
    name = re.sub(r"(?i)^(?:to|as) ", "", clause.sentence[start : clause.source[-1].end].strip())
    clause.take_mentions([m for m in clause.remaining if m.start >= start or m is subject])
    return build_request("rename", subject=subject.text if subject else "", name=name)


def _interpret_arm_change(clause: Clause) -> list[ChangeRequest]:
    if clause.action == "narrow" and clause.peek("time", ""):
        clause.take("only")
        visits, arms = clause.take_text("time", ""), _join_names(clause.take_list("to"))
        return [build_request("restrict_visit", visits=visits, arms=arms)]
    if clause.find("time") or clause.action not in ("add", *REMOVING):
        raise ClauseParseError("A form or a window cannot differ by arm, and a dose is edited on its arm.")
    arm = clause.take_text("name", "")
    if clause.action in REMOVING:
        return [build_request("remove_arm", arms=arm)]
    is_unnamed = match_full_text(rf"(?:(?:second|third|fourth|treatment|study|dose) )*{ARM}", arm)
    name = clause.take_text("name") if is_unnamed else re.sub(r"(?i) (?:treatment )?arm$", "", arm)
    return [build_request("add_arm", name=name)]


def _interpret_window_change(clause: Clause) -> ChangeRequest:
    if clause.action in (*REMOVING, "delay", "advance"):
        raise ClauseParseError("Say what the window becomes, as in “to ±5 days”.")
    clause.take("window_noun")
    clause.take("may")
    every = clause.take_mentions([m for m in clause.peek("name") if match_full_text("all|every", m.text)])
    visits = _take_visits(clause) or clause.take_text("pronoun") or ("all visits" if every else "it")
    direction = clause.action if clause.action in ("widen", "narrow") else ""
    sizes = [m for m in clause.remaining if m.kind in ("window", "duration") or parse_number(m.text)]
    if direction and (step := [size for size in sizes if size.role == "by"]):
        amount = clause.take_mentions(step[:1])[0].text
        return build_request("adjust_window", visits=visits, direction=direction, amount=amount)
    old = [size for size in sizes if size.role in ("from", "previous", "instead")]
    if not old and [size.role for size in sizes][1:] == ["to"]:
        old = sizes[:1]
    new = [size for size in sizes if size not in old and size.role != "by"]
    if clause.action == "add" and any(size.kind != "window" for size in new):
        raise ClauseParseError("Say what the window becomes, as in “to ±5 days”.")
    sides = [_parse_single_side(size.text) for size in new]
    values = {side[0]: side[1] for side in sides if side}
    if len(values) != len(new) or not new:
        new, values = new[:1], {"window": "".join(size.text for size in new[:1])}
    clause.take_mentions([*old[:1], *new])
    old_window = "".join(size.text for size in old[:1])
    return build_request("set_window", visits=visits, old_window=old_window, direction=direction, **values)


def _parse_single_side(text: str) -> tuple[str, str] | None:
    """Returns ("late", "7 days") for "up to 7 days late", which says nothing of the other side."""
    sides = [
        side for side, words in (("early", "earl|before"), ("late", "late|after")) if search_text(words, text)
    ]
    durations = find_durations(text)
    return (sides[0], durations[0].text) if len(sides) == len(durations) == 1 else None


def _interpret_visit_move(clause: Clause) -> list[ChangeRequest]:
    visits = clause.take_text("time", "", "of") or clause.take_text("pronoun", "")
    if match_full_text(ALL_VISITS, visits) and clause.peek("time", "after", "from", "starting"):
        visits = _take_visits(clause, from_is_start=True)
    old = clause.take_text("time", "from", "previous", "instead")
    time = clause.take_text("time", "to", *["at", "in", "for"] * (clause.action not in MOVING))
    if not (time or clause.peek("duration") or clause.action in MOVING):
        raise ClauseParseError(NOT_UNDERSTOOD)
    words = [m.text.lower() for m in clause.take("direction")]
    direction = "".join(words[:1]) or {"delay": "later", "advance": "earlier"}.get(clause.action, "")
    if search_text(r"\b(?:(?:bring|brought|pull)\w*\b.* forward|push\w*\b.* back)\b", clause.text):
        direction = "earlier" if direction == "forward" else "later"
    amount = clause.take_text("duration", "by", "")
    if amount and not time:
        return [build_request("shift_visit", visits=visits, amount=amount, direction=direction)]
    requests = [build_request("move_visit", visits=visits or old, time=time, old_time=old, amount=amount)]
    if window := clause.take_text("window"):
        parse_window_days(window)
        requests.append(build_request("set_window", visits="it", window=window))
    return requests


def _interpret_activity_change(state: AmendmentParseState, clause: Clause) -> list[ChangeRequest]:
    is_everywhere = all(match_full_text(r"(?:all|every|each) visits?", m.text) for m in clause.peek("time"))
    if is_everywhere and (requests := _interpret_field_change(state, clause)):
        clause.take("time")
        return requests
    action = clause.action
    is_switch = action == "change" and clause.peek("name", "to")
    if (action == "replace" or is_switch or clause.peek("name", "instead")) and not clause.peek("time", "to"):
        return [_interpret_replacement(clause)]
    names = clause.take_list(
        "", "of", *["for"] * bool(search_text(r"\b(?:x|mark|row)\b(?!-| ray)", clause.text))
    )
    forms = _join_names(names) or (state.last_forms if clause.take("pronoun", "") else "")
    if action in REMOVING:
        visits = _take_visits(clause, from_is_start=action == "stop")
        is_study_wide = clause.find("study") or (action == "stop" and state.is_alone and not state.subject)
        if not visits and is_study_wide and not search_text(r"\b(?:an?|one) ", clause.text):
            visits = "the study"
        return [build_request("remove_form", forms=forms, visits=visits)]
    old = clause.take_text("time", "previous", "instead")
    if (
        action == "do"
        and not old
        and clause.peek("time", "at")
        and search_text(r"\b(?:now|instead)\b", clause.text)
    ):
        old = clause.take_text("time", "")  # "The Week 12 ECG will now be done at Week 16."
    is_repeated = clause.find("also", "new") or search_text(r"\b(?:repeat|add(?:ed)?\b)", clause.text)
    if (
        action in (*MOVING, "change", "replace")
        or clause.find("instead")
        or (old and not is_repeated and not clause.peek("only", "", "at"))
    ):
        clause.take("direction")
        target = clause.take_text("time", "to") or (clause.take_text("time", "at") if old else "")
        source = old or clause.take_text("time", "from", "at", "")
        return [build_request("move_form", forms=forms, old_visits=source, visits=target)]
    clause.take("only", "previous")
    if (action in ("do", "") and clause.take("only")) or (action == "narrow" and clause.peek("time", "to")):
        clause.take("only")
        kept = clause.take_text("time", "to" if action == "narrow" else "at")
        scope = _take_visits(clause, from_is_start=True)
        return [build_request("restrict_form", forms=forms, visits=kept, scope=scope, old_visits=old)]
    if action not in ("add", "do") and not (action in ("", "widen") and (is_repeated or action)):
        raise ClauseParseError(NOT_UNDERSTOOD)
    if len(names) == 1 and (modifiers := clause.take("need") or clause.find("new")):
        forms = f"{'optional' if modifiers[0].text.lower() == 'optional' else 'additional'} {forms}"
    old = old or clause.take_text("time", "besides")
    return [
        build_request(
            "add_form", forms=forms, visits=_take_visits(clause, from_is_start=True), old_visits=old
        )
    ]


def _interpret_replacement(clause: Clause) -> ChangeRequest:
    old, new = clause.take_text("name", "instead"), clause.take_text("name", "with", "for", "by", "to")
    if old:
        new = new or clause.take_text("name", "")
    elif new:
        old = clause.take_text("name", "", "from") or "the battery"
    elif len(clause.peek("name", "")) == 2:
        new, old = clause.take_text("name", ""), clause.take_text("name", "")
    if search_text(r"\bsubstitut.* for ", clause.text):
        old, new = new, old
    visits = _take_visits(clause, from_is_start=True)
    return build_request("replace_form", forms=old, new_form=new, visits=visits)


def _interpret_field_change(state: AmendmentParseState, clause: Clause) -> list[ChangeRequest]:
    """Returns [] unless the clause names a form and something in it, or a field that only one form has."""
    names = clause.peek("name")
    forms = [m for m in names if m.role in ("to", "from", "in", "at", "with") and _is_form(state, m.text)]
    if clause.action == "replace":
        forms = [form for form in forms if form.role != "with"]
    subject = names[0] if names else None
    if not forms and subject and len(names) > 1 and _is_form(state, subject.text):
        between = [m for m in clause.mentions if subject.end <= m.start < names[1].start]
        forms = [subject] * any(m.kind == "verb" or m.text in (":", "-") for m in between)
        forms *= clause.action != "replace" or len(names) > 2
    if not forms and not (
        clause.action in REMOVING
        and all(not _is_form(state, m.text, is_whole=True) and find_fields(state, m.text) for m in names)
    ):
        return []
    form = _join_names(clause.take_mentions(forms[:1]))
    if search_text(r"\b(?:already|existing|current(?:ly)?|other)\b", clause.text):
        clause.take("name", "besides")
    clause.take_mentions([m for m in clause.peek("name", "besides") if find_fields(state, m.text, form)])
    clause.take_mentions([m for m in clause.peek("name") if is_generic_name(m.text)])
    fields = _join_names(
        clause.take_list("", "of", *["for"] * bool(search_text("field|question", clause.text)))
    )
    if clause.action in REMOVING:
        return [build_request("remove_field", fields=fields, form=form)]
    if clause.action == "replace" or clause.peek("name", "instead"):
        old, new = _join_names(clause.take_list("instead")), _join_names(clause.take_list("with", "by"))
        return [
            build_request("remove_field", fields=old or fields, form=form),
            build_request("add_field", fields=fields if old else new, form=form),
        ]
    if clause.action not in ("add", "do") and not search_text(r"\b(?:now|will be) part of", clause.text):
        raise ClauseParseError("Say whether the field is added or removed.")
    return [build_request("add_field", fields=fields, form=form)]
