"""The eligibility screening agent: one finding per screened participant."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet
from pydantic import Field

from ai_assistant.oversight.agents.base import AgentAssessment, AgentResult, redact_identifiers, to_study_days
from ai_assistant.oversight.models import ChecklistAnswer, EligibilityOverride
from ai_assistant.oversight.rules.eligibility.clauses import (
    CandidateHistoryEntry,
    CandidateValue,
    ScreeningCandidate,
)
from ai_assistant.oversight.rules.eligibility.screening import (
    MARGINAL,
    CriterionResult,
    build_criterion_labels,
    compute_overall_verdict,
    evaluate_criterion,
)
from ai_assistant.oversight.selectors import OPEN
from ai_assistant.oversight.study_settings import get_conduct_settings
from ai_assistant.oversight.triggers import list_screening_findings
from ai_assistant.task import TaskInputs
from metricis.core.errors import InvalidInputError
from metricis.design.artifacts.base import Line
from metricis.design.artifacts.schedule import EligibilityCriterion
from metricis.design.models import MetadataVersion
from metricis.participants.models import Condition, Medication, Participant, ParticipantStatus, ScreeningValue
from metricis.participants.version_history import VersionHistory, get_site_today
from metricis.studies.models import Study

MAX_AGE_SENT = 90
MAX_CRITERIA_NAMED = 6
STORED_FIELDS = ("oid", "label", "state", "bars", "evidence")


class ScreeningInputs(TaskInputs):
    participant_id: Line | None = Field(
        default=None, title="Participant ID", description="Leave it empty for everyone in screening."
    )
    screened_before: bool = Field(default=False, title="Only those who have been screened before")

    def validate_for_study(self, study: Study) -> None:
        if self.participant_id and not study.participants.filter(identifier=self.participant_id).exists():
            raise InvalidInputError(f"This study has no participant {self.participant_id!r}.")


def list_labelled_criteria(version: MetadataVersion | None) -> list[tuple[str, EligibilityCriterion]]:
    """Return (label, criterion) pairs: inclusions and then exclusions, each in numeric order."""
    found = version.design.all(EligibilityCriterion) if version else []
    found.sort(key=lambda c: (c.kind == "exclusion", int("".join(filter(str.isdecimal, c.number))[:9] or 0)))
    return list(zip(build_criterion_labels(found), found, strict=True))


def _group_by_participant(rows: QuerySet[Any], row_type: Any, *columns: str) -> dict[UUID, list[Any]]:
    grouped = defaultdict(list)
    for key, *values in rows.values_list("participant_id", *columns).iterator():
        grouped[key].append(row_type(*values))
    return grouped


@dataclass(frozen=True)
class Screening:
    """One participant against the criteria of `version`. `results` are in the order of `criteria`."""

    participant: Participant
    version: MetadataVersion | None
    criteria: list[tuple[str, EligibilityCriterion]]
    candidate: ScreeningCandidate
    answers: dict[str, bool | None]
    results: list[CriterionResult]
    override: EligibilityOverride | None


def iter_screenings(study: Study, participants: QuerySet[Participant]) -> Iterator[Screening]:
    """Screen each participant against their own design version or, if none is published, against
    the draft.
    """
    selected = {"participant__in": participants.values("pk")}
    conditions, medications = (
        _group_by_participant(
            rows.order_by("pk"), CandidateHistoryEntry, "term", "coded_term", "start", "end"
        )
        for rows in (Condition.objects.filter(**selected), Medication.objects.filter(**selected))
    )
    value_columns = ("name", "value", "number", "unit", "measured_on")
    values = _group_by_participant(ScreeningValue.objects.filter(**selected), CandidateValue, *value_columns)
    answer_columns = ("participant_id", "criterion_oid", "criterion_text", "answer")
    stored_answers = {
        tuple(key): answer
        for *key, answer in ChecklistAnswer.objects.filter(**selected).values_list(*answer_columns)
    }
    overrides = {
        override.participant_id: override
        for override in EligibilityOverride.objects.filter(**selected).select_related("actor")
    }
    version_history, newest = VersionHistory(study), study.versions.last()
    list_criteria = cache(list_labelled_criteria)
    for participant in participants.select_related("site"):
        key, version = participant.pk, version_history.get_version(participant.version_id) or newest
        candidate = ScreeningCandidate(
            get_site_today(participant.site),
            participant.age,
            participant.sex,
            participant.enrolled_on,
            participant.anchor_date,
            values[key],
            conditions[key],
            list(dict.fromkeys(medications[key])),
        )
        criteria = list_criteria(version)
        answers = {c.oid: stored_answers.get((key, c.oid, c.text)) for _, c in criteria}
        results = [evaluate_criterion(c, label, candidate, answers[c.oid]) for label, c in criteria]
        yield Screening(participant, version, criteria, candidate, answers, results, overrides.get(key))


def _select_participants(study: Study, inputs: ScreeningInputs) -> QuerySet[Participant]:
    """The named participant, or those in screening and those whose start the PI has still to review."""
    if inputs.participant_id:
        return study.participants.filter(identifier=inputs.participant_id)
    findings = list_screening_findings(study)
    in_screening = Q(status=ParticipantStatus.SCREENING)
    if inputs.screened_before:
        in_screening &= Q(pk__in=findings.values("participant"))
    overridden = findings.filter(OPEN, participant__eligibility_overrides__isnull=False)
    return study.participants.filter(in_screening | Q(pk__in=overridden.values("participant")))


def assess_eligibility(study: Study, inputs: ScreeningInputs) -> AgentAssessment:
    opted_in = get_conduct_settings(study).send_participant_data
    assessment = AgentAssessment([], whole=not inputs.participant_id)
    for screening in iter_screenings(study, _select_participants(study, inputs)):
        result = build_screening_result(screening)
        if opted_in and screening.version and screening.results:
            name = f"criteria_v{screening.version.number}"
            assessment.shared.setdefault(
                name, {label: f"({c.kind}) {c.text}" for label, c in screening.criteria}
            )
            identifier = screening.participant.identifier
            payload = _build_llm_payload(identifier, screening.candidate, screening.results)
            result.question = {"criteria": name, **payload}
        assessment.results.append(result)
    return assessment


def build_screening_result(screening: Screening) -> AgentResult:
    participant, results, override = screening.participant, screening.results, screening.override
    verdict = compute_overall_verdict(results)
    marginal_labels = [row.label for row in results if row.state == "marginal"]
    reasons = [f"{row.label} is {row.state.replace('_', ' ')}. {row.evidence}" for row in results if row.bars]
    if marginal_labels:
        named = f": {', '.join(marginal_labels)}" if len(marginal_labels) <= MAX_CRITERIA_NAMED else ""
        reasons.append(
            f"The record does not settle {len(marginal_labels)} of the {len(results)} criteria{named}."
        )
    missing = []
    if not results:
        missing = [
            "The design has no eligibility criteria. Read them from the protocol, or add them by hand."
        ]
    elif verdict == MARGINAL:
        missing = [
            "A value, or a Yes or No, for each open criterion. The coordinator fills in the checklist."
        ]
    elif not reasons:
        reasons = ["Every inclusion criterion is met, and no exclusion criterion is."]
    title = f"Eligibility of {participant.identifier}"
    basis: list[Any] = [(row.oid, row.state) for row in results]
    if override:
        state = "although excluded" if override.was_excluded else "before eligibility was decided"
        title = f"{participant.identifier} was started {state}"
        reasons.insert(0, f"Started by {override.actor or 'the system'}: {override.reason}")
        basis.append(override.pk)
    return AgentResult(
        participant.pk,
        title,
        verdict,
        reasons,
        basis=basis,
        missing=missing,
        detail={
            "version": screening.version and screening.version.number,
            "was_in_screening": participant.status == ParticipantStatus.SCREENING,
            "criteria": [{name: getattr(row, name) for name in STORED_FIELDS} for row in results],
        },
        participant_id=participant.pk,
        escalation_verdicts=(MARGINAL,),
        is_missing_data=verdict == MARGINAL,
        is_urgent=override is not None,
    )


def _build_llm_payload(
    identifier: str, candidate: ScreeningCandidate, criterion_results: list[CriterionResult]
) -> dict[str, Any]:
    def serialize_entries(rows: Any) -> list[dict[str, Any]]:
        return [
            {
                "term": row.coded or redact_identifiers(row.term, identifier),
                "start_day": to_study_days(row.start, candidate.screened_on),
                "end_day": to_study_days(row.end, candidate.screened_on),
            }
            for row in rows
        ]

    return {
        "rules": {criterion_result.label: criterion_result.state for criterion_result in criterion_results},
        "age": candidate.age and min(candidate.age, MAX_AGE_SENT),
        "sex": candidate.sex,
        # Only numbers that a criterion asked for: any other value might identify someone.
        "values": [
            {"name": redact_identifiers(value.name, identifier), "value": value.number, "unit": value.unit}
            for value in candidate.used_values
            if value.number is not None
        ],
        "conditions": serialize_entries(candidate.conditions),
        "medications": serialize_entries(candidate.medications),
    }
