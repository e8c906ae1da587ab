"""Evaluates one participant against a design's eligibility criteria."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ai_assistant.oversight.rules.eligibility.clauses import (
    INCOMPLETE_MESSAGE,
    ClauseResult,
    ScreeningCandidate,
    ValueInput,
)
from ai_assistant.oversight.rules.eligibility.structure import parse_criterion
from ai_assistant.oversight.rules.eligibility.vocabulary import is_mentioned_in
from metricis.design.artifacts.schedule import EligibilityCriterion

ELIGIBLE, MARGINAL, EXCLUDED = "ELIGIBLE", "MARGINAL", "EXCLUDED"
MANUAL_REVIEW_MESSAGE = "This needs a person's judgement."
MAX_ENTRIES_LISTED = 4
STATES = {True: "met", False: "not_met", None: "marginal"}


class CriterionResult(NamedTuple):
    """`state` is met, not_met or marginal. `bars` is true if that state makes the participant ineligible.

    `computed` is the result from the data alone, and `inputs` are the values that it asked for.
    """

    oid: str
    label: str
    state: str
    bars: bool
    evidence: str
    computed: bool | None = None
    inputs: tuple[ValueInput, ...] = ()


def build_criterion_labels(criteria: Sequence[EligibilityCriterion]) -> list[str]:
    """Labels such as "Inclusion 3", from the printed number.

    The OID is used if the number is missing or duplicated.
    """
    printed = [f"{c.kind.title()} {c.number.strip('[]().: ')}".strip() for c in criteria]
    return [
        label if criterion.number and printed.count(label) == 1 else criterion.oid
        for label, criterion in zip(printed, criteria, strict=True)
    ]


def evaluate_criterion(
    criterion: EligibilityCriterion,
    label: str,
    candidate: ScreeningCandidate,
    checklist_answer: bool | None = None,
) -> CriterionResult:
    """`checklist_answer`, or else a yes or no entered under `label`, decides a criterion that the data
    cannot. It never overrides the data.
    """
    exclusion = criterion.kind == "exclusion"
    clause, is_complete = parse_criterion(criterion.text, exclusion=exclusion)
    candidate.inputs.clear()
    answer = clause.evaluate(candidate) if clause else ClauseResult(None, "")
    if clause and answer.holds is exclusion:
        # Absence from the record never excludes a participant: the disease under study is often not in MH.
        answer = clause.evaluate(replace(candidate, complete=False))
    if not is_complete:
        answer = ClauseResult(None, _build_manual_review_evidence(criterion.text, answer, candidate))
    elif answer.holds is None:
        mentioned = _describe_mentioned_records(criterion.text, candidate, answer.evidence)
        answer = ClauseResult(None, f"{answer.evidence} {mentioned}".strip())
    answer = answer._replace(evidence=_restore_capitalization(answer.evidence, criterion.text))
    computed, entered_answer = answer.holds, candidate.find_boolean_answer(label, criterion.oid)
    if checklist_answer is not None:
        entered_answer = ClauseResult(checklist_answer, "Yes." if checklist_answer else "No.")
    inputs = tuple(
        each._replace(
            name=_find_original_case(each.name, criterion.text),
            unit=_find_original_case(each.unit, criterion.text),
        )
        for each in candidate.inputs.values()
    )
    if entered_answer:
        if answer.holds is None:
            answer = ClauseResult(entered_answer.holds, f"Answered at screening: {entered_answer.evidence}")
        elif entered_answer.holds is not answer.holds:
            answer = ClauseResult(
                None, f"{answer.evidence} The answer at screening differs: {entered_answer.evidence}"
            )
    return CriterionResult(
        criterion.oid,
        label,
        STATES[answer.holds],
        answer.holds is exclusion,
        answer.evidence,
        computed,
        inputs,
    )


def _build_manual_review_evidence(
    text: str, partial_result: ClauseResult, candidate: ScreeningCandidate
) -> str:
    """Evidence for a reviewer: the part that could be computed, and the records that the
    criterion mentions.
    """
    parts = [MANUAL_REVIEW_MESSAGE]
    if partial_result.holds is not None:
        parts = [partial_result.evidence, INCOMPLETE_MESSAGE]
    return " ".join([*parts, _describe_mentioned_records(text, candidate)]).strip()


def _describe_mentioned_records(text: str, candidate: ScreeningCandidate, evidence: str = "") -> str:
    """List the history and medication entries that `text` mentions and `evidence` does not, or return ""."""
    named = {
        e.coded or e.term: e
        for e in (*candidate.conditions, *candidate.medications)
        if (is_mentioned_in(text, e.coded) or is_mentioned_in(text, e.term)) and str(e) not in evidence
    }
    more = f"; and {len(named) - MAX_ENTRIES_LISTED} more" if len(named) > MAX_ENTRIES_LISTED else ""
    return f"See: {'; '.join(map(str, list(named.values())[:MAX_ENTRIES_LISTED]))}{more}." if named else ""


def _find_original_case(phrase: str, text: str) -> str:
    """Return `phrase` as `text` capitalizes it."""
    if phrase.endswith(" ULN"):
        return f"{_find_original_case(phrase.removesuffix(' ULN'), text)} ULN"
    match = re.search(rf"(?<![a-z]){re.escape(phrase)}", text, re.I)
    return match[0] if match else phrase


def _restore_capitalization(evidence: str, text: str) -> str:
    """Give the quoted names in `evidence` the capitalization that they have in `text`."""
    return re.sub("(?<=“)[^”]+", lambda quoted: _find_original_case(quoted[0], text), evidence)


def compute_overall_verdict(criterion_results: Sequence[CriterionResult]) -> str:
    if any(result.bars for result in criterion_results):
        return EXCLUDED
    return (
        ELIGIBLE
        if criterion_results and all(result.state != "marginal" for result in criterion_results)
        else MARGINAL
    )
