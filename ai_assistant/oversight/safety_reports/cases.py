"""Loads adverse events as SUSAR cases, and computes their facts and deadlines."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import QuerySet

from ai_assistant.oversight.rules.susar import (
    CRITERIA,
    SUSAR_REQUIRED,
    SusarCase,
    SusarEvaluation,
    determine_grade,
)
from metricis.participants.models import AdverseEvent

AdverseEventValues = dict[str, Any]
# A change to any of these on a confirmed case is new information, and raises a follow-up.
FACT_LABELS = {
    "term": "Reported term",
    "coded_term": "Preferred term",
    "start": "Onset",
    "end": "End",
    "grade": "Grade",
    "severity": "Severity",
    "serious": "Serious",
    **{name: label.capitalize() for name, label in CRITERIA.items()},
    "causality": "Causality",
    "outcome": "Outcome",
    "action_taken": "Action taken",
}
EVENT_FIELDS = [*FACT_LABELS, "aware_on", "worsened_on"]


def load_event_rows(events: QuerySet[AdverseEvent]) -> QuerySet[AdverseEvent, AdverseEventValues]:
    participant_columns = ("participant_id", "participant__identifier", "participant__anchor_date")
    return events.values("id", *participant_columns, "cancer", "overdose", *EVENT_FIELDS)


def build_susar_case(row: AdverseEventValues, reported: bool = False) -> SusarCase:
    return SusarCase(
        row["coded_term"] or row["term"],
        {name: row[name] for name in CRITERIA},
        row["serious"],
        determine_grade(row["grade"], row["severity"]),
        row["cancer"],
        row["causality"],
        row["outcome"],
        row["aware_on"],
        row["worsened_on"],
        reported,
    )


def serialize_date(value: Any) -> Any:
    return value.isoformat() if isinstance(value, date) else value


def parse_optional_date(text: str | None) -> date | None:
    return date.fromisoformat(text) if text else None


def serialize_event(row: AdverseEventValues) -> AdverseEventValues:
    return {name: serialize_date(row[name]) for name in EVENT_FIELDS}


def get_earliest[T: (date, str)](*dates: T | None) -> T | None:
    return min(filter(None, dates), default=None)


@dataclass(frozen=True)
class PreviousAssessment:
    """The newest finding on an event. `verdict` is its outcome, once it has one."""

    verdict: str
    is_confirmed: bool
    basis_hash: str
    detail: Mapping[str, Any]


def build_deadline_detail(
    case: SusarCase, evaluation: SusarEvaluation, previous: PreviousAssessment | None
) -> dict[str, Any]:
    """The deadlines for a finding's `detail`, as ISO dates.

    A change in severity never postpones an unsent report: the deadlines that applied before it are kept in
    `deadline_limits`. Only a corrected `aware_on` clears them.
    """
    names = ("report_due_on", "full_report_due_on")
    limits: list[str | None] = [None, None]
    if (
        previous
        and previous.verdict == SUSAR_REQUIRED
        and not case.reported
        and previous.detail["event"]["aware_on"] == serialize_date(case.aware_on)
    ):
        detail = previous.detail
        # Findings stored by 0.1.0 have no `severity_rank`, and their deadlines are always kept.
        has_same_severity = detail.get("severity_rank") == case.severity_rank
        limits = detail["deadline_limits"] if has_same_severity else [detail[name] for name in names]
    computed = map(serialize_date, (evaluation.due_on, evaluation.full_report_on))
    deadlines = [day and get_earliest(day, limit) for day, limit in zip(computed, limits, strict=True)]
    return dict(zip(names, deadlines, strict=True)) | {
        "days": evaluation.days,
        "severity_rank": case.severity_rank,
        "deadline_limits": limits,
    }
