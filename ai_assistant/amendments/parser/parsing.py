"""Entry point of the amendment parser: applies the clauses that parse, and reports the others."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ai_assistant.amendments.parser.clauses import Clause, iter_gapped_splits, split_clauses
from ai_assistant.amendments.parser.consent import interpret_consent_clause
from ai_assistant.amendments.parser.criterion_interpretation import (
    interpret_criterion_clause,
    is_criterion_clause,
)
from ai_assistant.amendments.parser.interpretation import interpret_schedule_clause
from ai_assistant.amendments.parser.lexicon import BACK_REFERENCE, HEDGE, LIMITING, NEGATED
from ai_assistant.amendments.parser.mentions import DesignMention, find_mentions
from ai_assistant.amendments.parser.non_design import classify_non_design_clause
from ai_assistant.amendments.parser.operations import apply_request
from ai_assistant.amendments.parser.population import interpret_enrolment_clause
from ai_assistant.amendments.parser.sentences import (
    extract_sentences,
    is_context_sentence,
    split_section_prefix,
    strip_reasons,
)
from ai_assistant.amendments.parser.state import (
    AmendmentParseState,
    ChangeRequest,
    ClauseEdit,
    ClauseParseError,
    ReconsentPolicy,
    build_request,
    match_full_text,
    search_text,
)
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.design import Design
from metricis.design.formatting import format_list
from metricis.design.proposals import Proposal, SourceCitation

MAX_TEXT_LENGTH, MAX_SENTENCE_LENGTH, MAX_CONJUNCTIONS = 4000, 600, 24
HIGH_CONFIDENCE, LOW_CONFIDENCE = 0.95, 0.6
IS_NEGATED = "It says what not to do. State only what changes."
IS_LIMITED = "It has a condition or an exception that the design cannot hold as worded."
CORRECTED_NOTE = "You corrected how it was read."
CRITERION_COPIES_NOTE = "The eligibility checklist and edit checks are not updated with it: edit them too."
SCOPE = r"\b(?:sites?|countr\w+|arms?|cohorts?|participants?|patients?|subjects?|women|men)\b"
# "No re-consent" may follow another clause with no "and" between them.
RECONSENT_ASIDE = (
    r"(.+?),? (?:\(([^()]*re-?consent[^()]*)\)|((?:with|without|requiring|which requires) "
    r"(?:no |requiring )?re-?consent))"
)
FREE_TEXT_OPERATIONS = ("add_criterion", "reword_criterion", "add_criterion_text", "update_consent")

type Corrections = Mapping[str, Sequence[ChangeRequest]]


@dataclass(frozen=True)
class UnparsedClause:
    """A clause that was not applied, and the reason."""

    text: str
    why: str


@dataclass(frozen=True)
class ClauseReading:
    """How a clause was read. With a `problem` it was not applied, and `changes` may be incomplete."""

    text: str
    changes: list[ChangeRequest]
    problem: str = ""
    is_corrected: bool = False

    @property
    def status(self) -> str:
        """Returns "unread", "no_change", "dose_or_risk" or "read"."""
        operations = {change.operation for change in self.changes} - {"no_change"}
        if self.problem:
            return "unread"
        return "no_change" if not operations else "dose_or_risk" if operations == {"dose_or_risk"} else "read"


@dataclass
class ParsedAmendment:
    """`reconsent` is what the text itself says of re-consent, if anything."""

    design: Design
    proposals: list[Proposal]
    readings: list[ClauseReading]
    reconsent: ReconsentPolicy | None = None
    risk_clauses: tuple[str, ...] = ()

    @property
    def read(self) -> list[str]:
        return [reading.text for reading in self.readings if not reading.problem]

    @property
    def unread(self) -> list[UnparsedClause]:
        return [UnparsedClause(reading.text, reading.problem) for reading in self.readings if reading.problem]


@dataclass(frozen=True)
class _ParseProgress:
    state: AmendmentParseState
    corrections: Corrections
    readings: tuple[ClauseReading, ...] = ()

    def apply_requests(
        self, text: str, requests: Sequence[ChangeRequest], problem: str = "", is_alone: bool = True
    ) -> _ParseProgress:
        """Applies the user's correction of `text` or, if there is none and no `problem`, `requests`."""
        state = self.state.begin_clause(text, is_alone)
        changes = [
            ChangeRequest(
                r.operation, {k: state.restore_quotes(v, marks=True) for k, v in r.arguments.items()}
            )
            for r in requests
        ]
        if is_corrected := state.clause in self.corrections:
            changes, problem = list(self.corrections[state.clause]), ""
        try:
            for change in [] if problem else changes:
                apply_request(state, change)
        except ClauseParseError as error:
            problem = error.reason
        if is_corrected:
            count = len(self.state.edits)
            noted = (
                edit._replace(note=f"{CORRECTED_NOTE} {edit.note}".strip()) for edit in state.edits[count:]
            )
            state.edits = (*state.edits[:count], *noted)
        reading = ClauseReading(state.clause, changes, problem, is_corrected)
        return replace(self, state=self.state if problem else state, readings=(*self.readings, reading))

    def list_readings_since(self, earlier: _ParseProgress) -> tuple[ClauseReading, ...]:
        return self.readings[len(earlier.readings) :]

    def has_problem_since(self, earlier: _ParseProgress) -> bool:
        return any(reading.problem for reading in self.list_readings_since(earlier))

    def withhold_since(self, earlier: _ParseProgress, text: str, problem: str) -> _ParseProgress:
        """Returns `earlier` with everything read since as one clause, `text`, that is not applied."""
        changes = [change for reading in self.list_readings_since(earlier) for change in reading.changes]
        return earlier.apply_requests(text, changes, problem)


def parse_amendment(
    text: str,
    design: Design,
    published: Design | None = None,
    reworded: Mapping[str, str] | None = None,
    corrections: Corrections | None = None,
) -> ParsedAmendment:
    """What `text` would change in `design`.

    `reworded` has a model's wording of unread clauses, and `corrections` the user's reading of any clause.
    """
    if len(text) > MAX_TEXT_LENGTH:
        reason = f"It is longer than {MAX_TEXT_LENGTH:,} characters."
        return ParsedAmendment(design, [], [ClauseReading(f"{text[:80]}…", [], reason)])
    progress = earlier = _ParseProgress(AmendmentParseState(design, design, published), corrections or {})
    sentences, previous = extract_sentences(text, progress.state.quotes), list[str]()
    for index, sentence in enumerate(sentences):
        if is_context_sentence(sentence) and len(sentences) > 1:
            progress = progress.apply_requests(sentence, [build_request("no_change", topic="context")])
            continue
        outcome = _parse_sentence(progress, sentence)
        is_unread = all(reading.problem for reading in outcome.list_readings_since(progress))
        if is_unread and sentence.endswith(":"):
            reason = "Its heading may limit the changes under it. Word each change in full."
            progress = progress.apply_requests(f"{sentence} {'; '.join(sentences[index + 1 :])}", [], reason)
            break
        if is_unread and previous and _is_qualifier_sentence(sentence):
            reason = f"“{progress.state.restore_quotes(sentence)}” may limit what comes before it."
            previous.append(sentence)
            progress = progress.withhold_since(earlier, "; ".join(previous), reason)
        else:
            earlier, progress, previous = progress, outcome, [sentence]
    for reading in progress.readings:
        if reading.problem and (wording := (reworded or {}).get(reading.text)):
            progress = _apply_rewording(progress, reading, wording)
    state = progress.state
    return ParsedAmendment(
        state.design, _build_proposals(state), list(progress.readings), state.reconsent, state.risk_clauses
    )


def _is_qualifier_sentence(sentence: str) -> bool:
    opening = (
        rf"(?:{LIMITING}|{BACK_REFERENCE}|{HEDGE}|not\b|however|applies|(?:for|in|at) [^,]*{SCOPE}[^,]*$)"
    )
    return bool(
        match_full_text(rf"\(?(?:and |also )?{opening}.*", sentence)
        or search_text(rf"\b(?:it|that|this|them)$|{HEDGE}", sentence)
    )


def _parse_sentence(progress: _ParseProgress, sentence: str) -> _ParseProgress:
    if len(sentence) > MAX_SENTENCE_LENGTH or len(re.findall(r",| and ", sentence)) > MAX_CONJUNCTIONS:
        return progress.apply_requests(
            sentence, [], "It is too long. Give each change a sentence of its own."
        )
    if search_text(r"^(?:please )?(?:do not|don'?t|never)\b", sentence):
        return progress.apply_requests(sentence, [], IS_NEGATED)
    title, body = split_section_prefix(re.sub(r"(?i)^(?:can|could) (?:you|we) (.+?)\??$", r"\1", sentence))
    if aside := match_full_text(RECONSENT_ASIDE, body):
        body = f"{aside[1]}, {aside[2] or aside[3]}"
    outcome = _parse_clauses(progress, strip_reasons(body) or body, sentence)
    changes = [change for reading in outcome.list_readings_since(progress) for change in reading.changes]
    if any(change.operation in FREE_TEXT_OPERATIONS for change in changes):
        outcome = _parse_clauses(progress, strip_reasons(body, keep_ambiguous=True) or body, sentence)
    if title and outcome.has_problem_since(progress):
        # The title may name the form or the kind of criterion: "Section 5.2 Exclusion criteria: added ...".
        titled = _parse_clauses(progress, f"{title}: {strip_reasons(body, keep_ambiguous=True)}", sentence)
        return outcome if titled.has_problem_since(progress) else titled
    return outcome


def _parse_clauses(progress: _ParseProgress, text: str, sentence: str) -> _ParseProgress:
    """`text` is `sentence` without its context."""
    state = progress.state
    parts = split_clauses(find_mentions(text, state.design, state.base))
    if len(parts) == 1 or state.restore_quotes(sentence, marks=True) in progress.corrections:
        return _parse_clause(progress, Clause(text, parts[0]), sentence, is_alone=True)
    outcome, previous = progress, None
    for part in parts:
        clause = Clause(text, part, _list_implied_mentions(previous, part))
        outcome, previous = _parse_clause(outcome, clause, clause.text, is_alone=False), clause
    problems = [reading.problem for reading in outcome.list_readings_since(progress) if reading.problem]
    # Clauses stand on their own, unless something may bear on them all.
    if problems and search_text(rf"{LIMITING}|{NEGATED}|{BACK_REFERENCE}|{SCOPE}|{HEDGE}|:|\bwhich\b", text):
        return outcome.withhold_since(progress, sentence, problems[0])
    return outcome


def _list_implied_mentions(previous: Clause | None, mentions: list[DesignMention]) -> list[DesignMention]:
    """The subject or the leading visits that a clause shares with the previous one."""
    if not previous or not previous.verb:
        return []
    leading = [m for m in previous.mentions if m.start < previous.verb.start]
    kinds = {mention.kind for mention in mentions}
    if "name" in kinds and not kinds & {"time", "event", "study", "criterion", "reconsent"}:
        first = next((m for m in leading if m.kind in ("time", "name")), None)
        return (
            [replace(first, role="at")]
            if first and first.kind == "time" and (first.role or not first.noun or ":" in previous.text)
            else []
        )
    opening = next((m for m in mentions if m.kind not in ("filler", "also", "ceased")), None)
    if "name" not in kinds and "time" in kinds and opening and opening.kind == "verb":
        is_passive = search_text(r"(?:ed|done|taken|drawn)$", opening.text)
        return [replace(m) for m in leading if m.kind == "name" and is_passive]
    return []


def _parse_clause(progress: _ParseProgress, clause: Clause, text: str, is_alone: bool) -> _ParseProgress:
    state = progress.state.begin_clause(text, is_alone)
    try:
        requests = _interpret_clause(state, clause, text)
        problem = _describe_unexplained_words(state, clause)
    except ClauseParseError as error:
        requests, problem = [error.request] if error.request else [], error.reason
    outcome = progress.apply_requests(text, requests, problem, is_alone)
    if outcome.readings[-1].problem and clause.verb and not outcome.readings[-1].is_corrected:
        for head, tail in iter_gapped_splits(clause.source):
            with suppress(ClauseParseError):
                return progress.apply_requests(text, _interpret_gapped_clauses(state, clause, head, tail))
    return outcome


def _interpret_gapped_clauses(
    state: AmendmentParseState, clause: Clause, head: list[DesignMention], tail: list[DesignMention]
) -> list[ChangeRequest]:
    """Raises `ClauseParseError` unless both parts are the same operation, and both apply."""
    shared = [m for m in head if m.kind in ("verb", "ceased", "window_noun")]
    requests, trial = [], replace(state)
    for part in (Clause(clause.sentence, head), Clause(clause.sentence, tail, shared)):
        requests += interpret_schedule_clause(trial, part)
        if part.remaining or requests[0].operation != requests[-1].operation or clause.find("criterion"):
            raise ClauseParseError("The two parts are not parallel.")
        apply_request(trial, requests[-1])
    return requests


def _interpret_clause(state: AmendmentParseState, clause: Clause, sentence: str) -> list[ChangeRequest]:
    if requests := interpret_consent_clause(clause) or interpret_enrolment_clause(clause):
        return requests
    if topic := classify_non_design_clause(state, clause, sentence):
        clause.remaining = []
        return [
            build_request("dose_or_risk")
            if topic == "dose or risk"
            else build_request("no_change", topic=topic)
        ]
    if is_criterion_clause(state, clause):
        return interpret_criterion_clause(state, clause)
    return interpret_schedule_clause(state, clause)


def _describe_unexplained_words(state: AmendmentParseState, clause: Clause) -> str:
    kinds = {mention.kind for mention in clause.remaining}
    if kinds & {"negation", "ceased"}:
        return IS_NEGATED
    if kinds & {"limit", "or", "only"}:
        return IS_LIMITED
    words = format_list([f"“{state.restore_quotes(mention.text)}”" for mention in clause.remaining], 6)
    return (
        f"It is not clear what {words} {'means' if len(clause.remaining) == 1 else 'mean'} here."
        if kinds
        else ""
    )


def _apply_rewording(progress: _ParseProgress, unread: ClauseReading, wording: str) -> _ParseProgress:
    """Applies a model's wording of a clause, if all of it is understood, and asks whether it is right."""
    attempt = _ParseProgress(replace(progress.state, edits=()), {})
    for sentence in extract_sentences(wording[:MAX_TEXT_LENGTH], attempt.state.quotes):
        attempt = _parse_sentence(attempt, sentence)
    state = attempt.state
    if (
        any(r.status != "read" for r in attempt.readings)
        or not state.edits
        or state.reconsent != progress.state.reconsent
    ):
        return progress
    asked = state.build_question(f"Claude read “{unread.text}” as “{wording}”. Is that right?", [("Yes", {})])
    edits = [
        e._replace(clause=unread.text, questions=(asked, *e.questions), by_model=True) for e in state.edits
    ]
    read = ClauseReading(unread.text, [change for reading in attempt.readings for change in reading.changes])
    readings = tuple(read if reading is unread else reading for reading in progress.readings)
    return replace(progress, state=replace(state, edits=(*progress.state.edits, *edits)), readings=readings)


def _build_proposals(state: AmendmentParseState) -> list[Proposal]:
    by_key: dict[tuple[str, str], list[ClauseEdit]] = {}
    for edit in state.edits:
        by_key.setdefault(edit.key, []).append(edit)
    proposals = []
    for key, edits in by_key.items():
        before, after = state.base.by_key.get(key), state.design.by_key.get(key)
        if before == after or not (artifact := after or before):
            continue
        clauses = list(dict.fromkeys(edit.clause for edit in edits))
        notes = dict.fromkeys(edit.note for edit in edits if edit.note)
        if isinstance(artifact, EligibilityCriterion) and any(
            f.cdash_domain == "IE" for f in state.design.forms
        ):
            notes[CRITERION_COPIES_NOTE] = None
        questions = {question.key: question for edit in edits for question in edit.questions}
        proposals.append(
            Proposal(
                artifact,
                " ".join([*(f"You asked: “{clause}”." for clause in clauses), *notes]),
                LOW_CONFIDENCE if questions else HIGH_CONFIDENCE,
                [SourceCitation(section="The amendment as described", quote=clause) for clause in clauses],
                list(questions.values()),
                "model" if any(edit.by_model for edit in edits) else "code",
                remove=after is None,
            )
        )
    return proposals
