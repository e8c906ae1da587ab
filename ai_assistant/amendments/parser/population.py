"""Operations on arms and planned enrolment, and renaming."""

import re
from contextlib import suppress

from ai_assistant.amendments.parser import activities, reference_resolution, visits
from ai_assistant.amendments.parser.clauses import Clause
from ai_assistant.amendments.parser.lexicon import LIMITING, NEGATED
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ChangeRequest,
    ClauseParseError,
    build_request,
    match_full_text,
    search_text,
)
from metricis.design.artifacts.forms import FormDef
from metricis.design.artifacts.schedule import Arm, StudyInfo

ENROLMENT = (
    r"\b(?:sample size|enrol?lment|recruitment target|number of (?:\w+ )?(?:participant|patient|subject)s)\b"
)
ENROLMENT_WORDS = (
    r"(?:(?:sample|size|enrol?lment|recruitment|number|total|overall|planned|target|estimated|study"
    r"|randomi[sz]ed"
    r"|enrolled|approximately|about|[\d,]+) ?)+"
)


def interpret_enrolment_clause(clause: Clause) -> list[ChangeRequest]:
    """Returns [] unless the clause gives the study a new number of participants."""
    count = r"(?:approximately |about )?(\d{1,3}(?:,\d{3})+|\d{1,7})\b"
    new = search_text(rf"\b(?:to|now|be) {count}", clause.text)
    if not new or not search_text(ENROLMENT, clause.text) or clause.find("criterion"):
        return []
    old = search_text(rf"\b(?:from|previously|was|instead of|rather than) {count}", clause.text)
    clause.take_mentions([m for m in clause.peek("name") if match_full_text(ENROLMENT_WORDS, m.text)])
    return [build_request("set_enrolment", enrolment=new[1], old_enrolment=old[1] if old else "")]


def set_enrolment(state: AmendmentParseState, enrolment: str, old_enrolment: str = "") -> None:
    new, old = (text.replace(",", "") for text in (enrolment, old_enrolment))
    if not match_full_text(r"[0-9]{1,7}", new):
        raise ClauseParseError(f"“{enrolment}” is not a number of participants.")
    info = next(iter(state.design.all(StudyInfo)), StudyInfo(name="Study"))
    if old and info.estimated_enrollment is not None and old != str(info.estimated_enrollment):
        raise ClauseParseError(f"The planned enrolment is {info.estimated_enrollment}, not {old_enrolment}.")
    state.put(info.model_copy(update={"estimated_enrollment": int(new)}))


def _parse_arm_name(state: AmendmentParseState, text: str) -> str:
    if search_text(rf"{LIMITING}|{NEGATED}", text):
        raise ClauseParseError(f"Put the name “{state.restore_quotes(text)}” in quotes.")
    reference_resolution.parse_new_name(
        state, re.sub(r"(?i)\b(?:arm|cohort|daily|weekly|twice)\b", "x", text)
    )
    name, tokenize_name = state.restore_quotes(text), reference_resolution.tokenize_name
    if any(tokenize_name(arm.name) == tokenize_name(name) for arm in state.design.all(Arm)):
        raise ClauseParseError(f"An arm is already called “{name}”.")
    return name[:1].upper() + name[1:]


def add_arm(state: AmendmentParseState, name: str) -> None:
    name = _parse_arm_name(state, name)
    state.put(Arm(arm_oid=state.generate_oid(Arm, name), name=name))


def remove_arm(state: AmendmentParseState, arms: str) -> None:
    """A visit with no arms is for every arm, so one that only this arm had must go with it."""
    arm = reference_resolution.resolve_arm(state, arms)
    state.remove(arm, *(visit for visit in state.design.visits if visit.arms == [arm.oid]))


def rename_artifact(state: AmendmentParseState, subject: str, name: str) -> None:
    if search_text(r"\b(?:arm|cohort|group)\b", subject):
        state.edit(reference_resolution.resolve_arm(state, subject), name=_parse_arm_name(state, name))
        return
    found = []
    with suppress(ClauseParseError):
        found = reference_resolution.resolve_visits(state, subject)
    if len(found) > 1:
        raise ClauseParseError("Several visits cannot share one name.")
    if found:
        state.edit(found[0], name=visits.parse_visit_name(state, name))
    elif isinstance(form := activities.resolve_existing_activity(state, subject), FormDef):
        state.edit(form, name=reference_resolution.parse_new_name(state, name))
    else:
        raise ClauseParseError("A battery is renamed in the battery designer, which gives it a new version.")
