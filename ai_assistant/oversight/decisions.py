"""Records reviewers' decisions on findings, and computes their rate of agreement with each agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from ai_assistant.oversight import notifications, triggers
from ai_assistant.oversight.agents.base import compute_review_due_date
from ai_assistant.oversight.models import Decision, Finding, FindingStatus
from ai_assistant.oversight.registry import (
    CLOSED,
    DSMB,
    ELIGIBILITY,
    REFER_TO_ETHICS_BOARD,
    REOPENED,
    SUSAR,
    UNDETERMINED_VERDICTS,
    AgentDefinition,
)
from ai_assistant.oversight.rules.eligibility.screening import ELIGIBLE
from ai_assistant.oversight.rules.susar import SUSAR_REQUIRED
from ai_assistant.oversight.safety_reports.tracking import apply_decision
from ai_assistant.oversight.selectors import OPEN
from ai_assistant.oversight.study_settings import get_conduct_settings
from metricis.audit.trail import AuditEvent, log_events
from metricis.core.errors import ConflictError, InvalidInputError
from metricis.design.artifacts.base import replace_unprintable
from metricis.participants.bulk import iter_batches
from metricis.studies.access import lock_and_authorize
from metricis.studies.models import Member, Study
from metricis.studies.roles import PERMISSIONS

AGREEMENT_WINDOW_SIZE, MIN_DECISIONS = 50, 5
MAX_REASON_LENGTH = 4000


@dataclass(frozen=True)
class ReviewerAgreement:
    """Agreement between reviewers and one agent, over its most recently decided findings."""

    agent_definition: AgentDefinition
    agreed: int
    decided: int
    threshold: float | None
    reviewer_count: int

    @property
    def rate(self) -> float | None:
        return self.agreed / self.decided if self.decided else None

    @property
    def is_below_threshold(self) -> bool:
        return self.decided >= MIN_DECISIONS and self.agreed / self.decided < (self.threshold or 0)

    @property
    def second_reviewer(self) -> bool:
        """A second reviewer is required only while the study has one."""
        return self.is_below_threshold and self.reviewer_count > 1


def list_reviewers(study: Study, agent_definition: AgentDefinition) -> QuerySet[Member]:
    return study.members.filter(role__in=PERMISSIONS[agent_definition.permission], user__is_active=True)


def has_other_reviewer(finding: Finding, reviewer: User) -> bool:
    return list_reviewers(finding.study, finding.agent_definition).exclude(user=reviewer).exists()


def compute_agreement(study: Study, agent_definition: AgentDefinition) -> ReviewerAgreement:
    decided_findings = study.findings.filter(
        task_type=agent_definition.task_type, agreed__isnull=False
    ).order_by("-decided_at")
    recent = list(decided_findings.values_list("agreed", flat=True)[:AGREEMENT_WINDOW_SIZE])
    return ReviewerAgreement(
        agent_definition,
        recent.count(True),
        len(recent),
        get_conduct_settings(study).agreement_threshold,
        list_reviewers(study, agent_definition).count(),
    )


def find_first_decision(finding: Finding) -> Decision | None:
    """Return the decision that awaits a second reviewer. Decisions on an earlier revision are ignored."""
    current = finding.decisions.filter(revision=finding.revision).select_related("reviewer")
    return current.exclude(verdict=REFER_TO_ETHICS_BOARD).first()


def validate_reason(reason: str) -> str:
    reason = replace_unprintable(reason).strip()
    if not reason or len(reason) > MAX_REASON_LENGTH:
        raise InvalidInputError(f"Give the reason, in at most {MAX_REASON_LENGTH:,} characters.")
    return reason


def list_open_criteria(criteria: Sequence[dict[str, Any]]) -> list[str]:
    """The labels of the criteria, from a finding's `detail`, that are unanswered or that exclude."""
    return [
        f"{row['label']} ({'excludes' if row['bars'] else 'unanswered'})"
        for row in criteria
        if row["bars"] or row["state"] == "marginal"
    ]


def _build_audit_event(action: str, finding: Finding, reason: str, **data: Any) -> AuditEvent:
    after = {"status": finding.status}
    # The safety officer is unblinded, so their reason may reveal an arm.
    if finding.agent_definition.unblinded:
        return AuditEvent(action, finding, after=after, blinded=data | {"reason": reason})
    return AuditEvent(action, finding, after=after, data=data, reason=reason)


def decide_finding(
    *, finding: Finding, actor: User, verdict: str, reason: str, revision: int | None = None
) -> Finding:
    """Record a decision. `revision` is the one that the reviewer read.

    If two reviewers differ, the more severe verdict applies.
    """
    agent_definition = finding.agent_definition
    with lock_and_authorize(finding.study_id, actor, agent_definition.permission) as access:
        finding.refresh_from_db()
        if verdict not in agent_definition.choices:
            raise InvalidInputError(f"Choose one of: {', '.join(agent_definition.choices)}.")
        reason = validate_reason(reason)
        if not finding.is_open:
            raise ConflictError("This finding is already decided.")
        if revision not in (None, finding.revision):
            raise ConflictError("The finding has changed since you read it. Read it again, and then decide.")
        first = find_first_decision(finding)
        if verdict == REFER_TO_ETHICS_BOARD:
            if finding.referred_at:
                raise ConflictError("It is already with the ethics board. Record the board's answer.")
            action, finding.referred_at = "ai_finding_refer", timezone.now()
        elif first and first.reviewer == actor and has_other_reviewer(finding, actor):
            raise ConflictError("You gave the first decision. The second must be someone else's.")
        elif not first and compute_agreement(access.study, agent_definition).second_reviewer:
            action = "ai_finding_review"
            notifications.notify_reviewers(access.study, agent_definition)
        else:
            action = "ai_finding_decide"
            _close_finding(
                finding, agent_definition.get_most_severe(verdict, first.verdict if first else verdict)
            )
        finding.save()
        decision = Decision(
            finding=finding, revision=finding.revision, reviewer=actor, verdict=verdict, reason=reason
        )
        data = {"decision": verdict, "agent_verdict": finding.verdict, "outcome": finding.outcome}
        if agent_definition is ELIGIBILITY and verdict == ELIGIBLE:
            decision.open_criteria = list_open_criteria(finding.detail["criteria"])
            data |= {"open_criteria": ", ".join(decision.open_criteria)} if decision.open_criteria else {}
        decision.save()
        log_events(finding.study_id, actor, [_build_audit_event(action, finding, reason, **data)])
        # A second reviewer cannot lower SUSAR_REQUIRED, so its reports are owed from the first decision.
        if agent_definition is SUSAR and (finding.outcome or verdict == SUSAR_REQUIRED):
            apply_decision(finding, actor, finding.outcome or verdict, reason)
        if agent_definition in (SUSAR, DSMB):
            triggers.on_safety_changed(access.study)
        return finding


def _close_finding(finding: Finding, outcome: str) -> None:
    finding.status, finding.outcome, finding.decided_at = FindingStatus.DECIDED, outcome, timezone.now()
    if outcome == SUSAR_REQUIRED:
        due = finding.detail["report_due_on"]
        finding.due_on = due and date.fromisoformat(due)
    # Resolving an undetermined verdict, or overriding a fallback after a failed model call, is not
    # disagreement.
    no_opinion = finding.verdict in UNDETERMINED_VERDICTS or finding.lapsed or finding.model.get("failed")
    finding.agreed = None if no_opinion else outcome == finding.verdict


def reopen_finding(*, finding: Finding, actor: User, reason: str) -> Finding:
    """Return a decided finding to the inbox. Its decisions stay on record, and its reports stay owed."""
    agent_definition = finding.agent_definition
    with lock_and_authorize(finding.study_id, actor, agent_definition.permission) as access:
        finding.refresh_from_db()
        reason = validate_reason(reason)
        if finding.is_open:
            raise ConflictError("This finding is already open.")
        same_subject = access.study.findings.filter(task_type=finding.task_type, key=finding.key)
        if same_subject.filter(created_at__gt=finding.created_at).exists():
            raise ConflictError("A newer finding on the same subject replaces this one. Use that one.")
        previous_outcome = finding.outcome
        finding.decisions.create(revision=finding.revision, reviewer=actor, verdict=REOPENED, reason=reason)
        finding.status, finding.outcome = FindingStatus.OPEN, ""
        finding.decided_at = finding.agreed = None
        finding.revision += 1
        finding.urgent = finding.urgent and not finding.lapsed
        if not (finding.urgent or finding.due_on):
            finding.due_on = compute_review_due_date()
        finding.save()
        event = _build_audit_event("ai_finding_reopen", finding, reason, previous_outcome=previous_outcome)
        log_events(finding.study_id, actor, [event])
        notifications.notify_reviewers(access.study, agent_definition)
        triggers.on_finding_reopened(access.study, finding)
        return finding


def close_lapsed_findings(
    *, study: Study, actor: User, reason: str, finding_ids: Sequence[UUID] | None = None
) -> int:
    """Close the actor's open findings that are no longer found, and return their count.

    `finding_ids` narrows the selection. A finding that is not lapsed is never closed.
    """
    with lock_and_authorize(study.pk, actor, "see_runs") as access:
        reason, closed_at = validate_reason(reason), timezone.now()
        lapsed = Finding.objects.visible_to(access).filter(OPEN, lapsed=True).defer("detail", "model")
        selected = None if finding_ids is None else set(finding_ids)
        findings = [finding for finding in lapsed if selected is None or finding.pk in selected]
        for batch in iter_batches(findings):
            Finding.objects.filter(pk__in=[finding.pk for finding in batch]).update(
                status=FindingStatus.DECIDED, outcome=CLOSED, decided_at=closed_at
            )
        Decision.objects.bulk_create(
            Decision(
                finding=finding, revision=finding.revision, reviewer=actor, verdict=CLOSED, reason=reason
            )
            for finding in findings
        )
        for finding in findings:
            finding.status = FindingStatus.DECIDED
        events = (_build_audit_event("ai_finding_decide", f, reason, outcome=CLOSED) for f in findings)
        log_events(study.pk, actor, events)
        return len(findings)
