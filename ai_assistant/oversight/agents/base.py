"""The result types that agents return, and helpers that de-identify data sent to the model."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from typing import Any
from uuid import UUID

from django.utils import timezone

from metricis.participants.dates import compute_study_day, parse_date_range

REVIEW_DAYS = 7
SHORT_WORDS = {"RASH", "PAIN", "FALL", "GOUT", "ACNE", "COMA", "CYST"}
_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
)
_DATES_AND_CODES = re.compile(
    rf"(?:\d{{1,2}}(?:st|nd|rd|th)?[ -]?)?(?<![a-z]){_MONTH}\.?[ ,-]*\d[\d ,-]*"
    rf"|\d{{1,2}}(?:st|nd|rd|th)? ?{_MONTH}\b"
    r"|\d+(?:[-/.]\d+){2,}|\d+/\d+|[\w-]*\d{3}[\w-]*",
    re.I,
)


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def compute_review_due_date() -> date:
    return timezone.localdate() + timedelta(REVIEW_DAYS)


@dataclass
class AgentResult:
    """The rules' verdict on one `subject`.

    After a decision, it is raised again only if `basis` changes or `weight` grows by 50%. `llm_payload` is
    all that a model may be shown, and `escalation_verdicts` are the verdicts to which the model may raise
    this one. `deadline` is independent of the run's date; without one, the finding is due a week after it is
    raised. A `quiet` result creates no finding unless its verdict is escalated. `is_missing_data` marks a
    fallback verdict caused by unknown data.
    """

    subject: Any
    title: str
    verdict: str
    reasons: list[str]
    basis: Any = None
    weight: int = 0
    missing: list[str] = field(default_factory=list)
    detail: dict[str, Any] = field(default_factory=dict)
    participant_id: UUID | None = None
    question: dict[str, Any] | None = None
    escalation_verdicts: tuple[str, ...] = ()
    deadline: FindingDeadline | None = None
    quiet: bool = False
    is_missing_data: bool = False
    is_urgent: bool = False

    @cached_property
    def key(self) -> str:
        return hash_json(self.subject)

    @property
    def basis_hash(self) -> str:
        return hash_json([self.verdict, self.basis])


@dataclass(frozen=True)
class FindingDeadline:
    """Applies when the final verdict is `verdict`. A `day` of None means urgent."""

    verdict: str
    day: date | None


@dataclass
class AgentAssessment:
    """The output of one run.

    With `whole`, existing findings that are not in `results` are marked lapsed. `on_finish` runs under the
    study's lock, after the findings are stored.
    """

    results: list[AgentResult]
    report: dict[str, Any] | None = None
    shared: dict[str, Any] = field(default_factory=dict)
    whole: bool = True
    on_finish: Callable[[], None] | None = None


def redact_identifiers(text: str, identifier: str) -> str:
    """Remove the participant's ID, dates and long numbers from free text."""
    without_id = re.sub(rf"(?<!\w){re.escape(identifier)}(?!\w)", "…", text, flags=re.I)
    return _DATES_AND_CODES.sub("… ", without_id).strip()


def to_study_days(iso_date: str, anchor: date | None) -> int | list[int] | None:
    """Convert a date to a study day, or a partial date to its first and last study days."""
    bounds = parse_date_range(iso_date)
    if not (bounds and anchor):
        return None
    first, last = (compute_study_day(anchor, day) for day in bounds)
    return first if first == last else [first, last]


def format_term(term: str) -> str:
    """Convert an upper-case SDTM term to sentence case.

    Short terms are probably abbreviations, and are unchanged.
    """
    return term.capitalize() if term.isupper() and (len(term) > 4 or term in SHORT_WORDS) else term
