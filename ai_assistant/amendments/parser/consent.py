"""Changes to consents, and to whether participants must sign again or be told."""

import re
from typing import Any

from ai_assistant.amendments.parser import reference_resolution
from ai_assistant.amendments.parser.clauses import Clause
from ai_assistant.amendments.parser.lexicon import CHANGE_VERB, LIMITING, NEGATED
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ChangeRequest,
    ClauseParseError,
    ReconsentPolicy,
    build_request,
    match_full_text,
    search_text,
)
from metricis.design.artifacts.consent import ConsentOption, ConsentVersion
from metricis.design.formatting import format_list
from metricis.participants.impact.consent import FALLBACK_CONSENT, list_entry_consents

MINOR_ERROR = (
    r"(?:an? |the |some |two |several )?(?:minor |small )?(?:typos?|spelling(?: "
    r"(?:mistake|error)s?)?|formatting"
    r"|(?:typographical|grammatical|clerical) errors?|grammar|punctuation|(?:minor|cosmetic|editorial"
    r"|administrative) (?:change|edit|correction)s?"
    r"|(?:contact"
    r"|phone) (?:details|number))"
)
CONSENT = r"(?:[\w-]+ ){0,3}?(?:consent|assent|icf)(?: (?:form|document|text|wording|sheet))?s?"
POLICY_WORDS = (
    r"(?:(?:necessary|needs?|triggers?|requiring|request|ask|this|these|changes?|amendment|does) ?)+"
)
MUST_SIGN = "Must those who signed the earlier consent sign the new one?"


def interpret_consent_clause(clause: Clause) -> list[ChangeRequest]:
    """Returns [] unless the clause is about re-consent, notifying participants or a consent's text."""
    if clause.take("reconsent") or clause.action == "notify":
        clause.take_mentions([m for m in clause.peek("name") if match_full_text(POLICY_WORDS, m.text)])
        clause.take("pronoun")
        if clause.action == "notify":
            clause.take("only")
            return [build_request("notify")]
        is_waived = clause.take_text("negation") or clause.action in ("remove", "stop")
        return [build_request("waive_reconsent" if is_waived else "require_reconsent")]
    consent = next((m for m in clause.peek("name") if match_full_text(CONSENT, m.text)), None)
    if (
        not consent
        or clause.find("time", "criterion")
        or clause.action not in ("add", "change", "fix", "make", "")
    ):
        return []
    clause.take_mentions([consent])
    others = clause.peek("name")
    if others and all(match_full_text(rf"{MINOR_ERROR}(?: (?:fix|correction)\w*)?", m.text) for m in others):
        clause.take_mentions(others)
        return [build_request("correct_consent", consent=consent.text)]
    end = clause.source[-1].end
    subject = re.compile(
        r"(?i) (?:to (?:add|include|describe|mention|cover|reflect|explain)|with) (.+)"
    ).search(clause.sentence, consent.end, end)
    if clause.action == "add" and clause.verb and not subject:
        subject = re.compile(r"(?i) (.+?) (?:to|in) (?:the )?$").search(
            clause.sentence, clause.verb.end, consent.start
        )
    if subject:
        clause.take_mentions([m for m in clause.remaining if subject.start() <= m.start < subject.end()])
    return [build_request("update_consent", consent=consent.text, text=subject[1] if subject else "")]


def _resolve_consent(state: AmendmentParseState, which: str) -> ConsentVersion:
    consents = state.design.all(ConsentVersion)
    if not consents:
        raise ClauseParseError("The design has no consent yet. Set one up, or say only “require re-consent”.")
    asked = set(reference_resolution.tokenize_name(which)) - {
        "consent",
        "informed",
        "icf",
        "study",
        "form",
        "document",
        "text",
        "wording",
        "sheet",
    }
    found = [c for c in consents if asked <= {*reference_resolution.tokenize_name(c.name), c.kind}]
    if not asked and len(found) > 1:
        found = [consent for consent in found if consent.kind == "main"] or found
    if not found:
        raise ClauseParseError(f"The design has no consent “{which}”.")
    if len(found) > 1:
        raise ClauseParseError(
            f"“{which}” could be {format_list([c.name for c in found])}. Name the one you mean."
        )
    return found[0]


def _update_consent_version(
    state: AmendmentParseState, consent: ConsentVersion, note: str, again: bool = False, **values: Any
) -> None:
    """A consent gets one new version in an amendment, and a re-consent already asked for in it stands."""
    signed = (state.published or state.base).get(ConsentVersion, consent.oid)
    is_new = signed is None or consent.version > signed.version
    again = again or (is_new and consent.requires_reconsent)
    state.edit(consent, note, version=consent.version + (not is_new), requires_reconsent=again, **values)


def _list_revised_consents(state: AmendmentParseState) -> list[ConsentVersion]:
    return [c for c in state.design.all(ConsentVersion) if c != state.base.by_key.get(c.key)]


def _set_reconsent_policy(state: AmendmentParseState, reconsent: ReconsentPolicy) -> None:
    if state.reconsent and (state.reconsent == "required") != (reconsent == "required"):
        raise ClauseParseError("The text both asks for re-consent and rules it out.")
    state.reconsent = "notice" if state.reconsent == "notice" else reconsent
    touches, state.edits = state.edits, ()
    for touch in touches:
        unanswered = tuple(question for question in touch.questions if question.text != MUST_SIGN)
        state.edits += (touch._replace(questions=unanswered),)
        if unanswered != touch.questions:
            state.edit(state.design.by_key[touch.key], requires_reconsent=reconsent == "required")


def correct_consent_wording(state: AmendmentParseState, consent: str) -> None:
    _update_consent_version(
        state, _resolve_consent(state, consent), "Only its wording is corrected, so nobody signs again."
    )


def update_consent(state: AmendmentParseState, consent: str, text: str = "") -> None:
    version = _resolve_consent(state, consent)
    if text and search_text(rf"{LIMITING}|{NEGATED}|re-?consent|(?:,| and) {CHANGE_VERB}", text):
        raise ClauseParseError("Put what the consent is to say in quotes.")
    values: dict[str, Any] = {}
    if text and search_text(r"^(?:an? )?option(?:al)?\b", text):
        option = state.restore_quotes(
            re.sub(r"(?i)^(?:an? )?option(?:al)? (?:(?:part|section) )?(?:for )?", "", text)
        )
        code = state.generate_oid(ConsentVersion, option).partition(".")[2]
        values["options"] = [*version.options, ConsentOption(code=code, text=option)]
    elif text:
        values["summary"] = f"{version.summary}\nAmended to cover: {state.restore_quotes(text)}.".strip()
    if state.reconsent is None:
        answers = [("Yes", {"requires_reconsent": True}), ("No", {"requires_reconsent": False})]
        values["ask"] = [state.build_question(MUST_SIGN, answers)]
    _update_consent_version(state, version, "", again=state.reconsent in (None, "required"), **values)


def require_reconsent(state: AmendmentParseState) -> None:
    _set_reconsent_policy(state, "required")
    for consent in _list_revised_consents(state) or list_entry_consents(state.design):
        if consent is not FALLBACK_CONSENT:
            _update_consent_version(
                state, consent, "Those who signed an earlier version must sign this one.", again=True
            )


def disable_reconsent(state: AmendmentParseState) -> None:
    _set_reconsent_policy(state, "none")


def notify_participants(state: AmendmentParseState) -> None:
    if state.reconsent != "required":
        _set_reconsent_policy(state, "notice")
