"""Runs an agent: applies its rules, asks Claude to review new results, and stores the findings."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from ai_assistant.llm.service import get_unavailable_reason, link_reply
from ai_assistant.models import AgentRun
from ai_assistant.oversight import notifications, triggers
from ai_assistant.oversight.agents.base import (
    AgentAssessment,
    AgentResult,
    compute_review_due_date,
    hash_json,
)
from ai_assistant.oversight.llm_review import ReviewedVerdict, build_unreviewed_verdict, request_reviews
from ai_assistant.oversight.models import Finding, Report
from ai_assistant.oversight.registry import DSMB, ELIGIBILITY, SUSAR, AgentDefinition
from ai_assistant.oversight.selectors import OPEN
from ai_assistant.oversight.study_settings import get_conduct_settings
from ai_assistant.services import get_task
from ai_assistant.task import RunContext, TaskResult
from metricis.audit.trail import AuditEvent, log_events
from metricis.participants.bulk import iter_batches
from metricis.studies.access import lock_study
from metricis.studies.models import Study

REOPEN_WEIGHT_FACTOR = 1.5
NOT_OPTED_IN = "the study has not opted in to sending participant data"
NOTHING_TO_ADD = "it could not change this result"
NOT_IN_A_RUN = "it reviews only the results of a run"
AUDITED_FIELDS = ["title", "verdict", "rule_verdict", "reasons", "missing", "due_on", "urgent"]
UPDATED_FIELDS = [*AUDITED_FIELDS, "detail", "model", "fallback", "lapsed", "basis", "weight"]


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value, cls=DjangoJSONEncoder))


def _load_latest_findings(
    study: Study, definition: AgentDefinition, results: Sequence[AgentResult]
) -> dict[str, Finding]:
    """Each subject's newest finding."""
    findings = study.findings.filter(task_type=definition.task_type).order_by("created_at")
    return {
        finding.key: finding
        for batch in iter_batches(results)
        for finding in findings.filter(key__in=[result.key for result in batch])
    }


def _has_same_basis(finding: Finding | None, result: AgentResult) -> bool:
    """Whether `finding` is based on the same facts as `result`."""
    if finding is None or finding.lapsed or finding.basis != result.basis_hash:
        return False
    return result.weight <= finding.weight or result.weight < finding.weight * REOPEN_WEIGHT_FACTOR


def _is_already_reviewed(finding: Finding | None, result: AgentResult) -> bool:
    """Whether a reviewer has decided, or the model has successfully reviewed, these same facts."""
    if not (finding and _has_same_basis(finding, result)):
        return False
    if not finding.is_open:
        return True
    answered = finding.model["asked"] and not finding.model["failed"]
    return answered and finding.model["question"] == hash_json(result.question)


@dataclass(frozen=True)
class AgentRunner:
    """`assess` applies the rules. With `sends_participant_data`, each LLM payload describes
    one participant.
    """

    agent_definition: AgentDefinition
    assess: Callable[[Study, Any], AgentAssessment]
    sends_participant_data: bool = False

    def __call__(self, context: RunContext, inputs: Any) -> TaskResult:
        study, started_at = context.study, timezone.now()
        context.report_progress("Applying the rules")
        assessment = self.assess(study, inputs)
        disabled_reason = get_unavailable_reason(study, get_task(self.agent_definition.task_type))
        if (
            not disabled_reason
            and self.sends_participant_data
            and not get_conduct_settings(study).send_participant_data
        ):
            disabled_reason = NOT_OPTED_IN
        context.run.model_note = (
            f"Claude was not used: {disabled_reason or 'there was nothing new to ask it'}."
        )
        reviewable = [result for result in assessment.results if result.question and not disabled_reason]
        latest = _load_latest_findings(study, self.agent_definition, reviewable)
        new = [result for result in reviewable if not _is_already_reviewed(latest.get(result.key), result)]
        answers = request_reviews(context, self.agent_definition, new, assessment.shared)
        reviews = {result.key: answer for result, answer in zip(new, answers, strict=True)}
        writer = FindingWriter(
            study, self.agent_definition, started_at, reviews, disabled_reason or NOTHING_TO_ADD, context.run
        )
        # The lock is released between batches. The last batch is written when the run completes.
        *early, last = list(iter_batches(assessment.results)) or [[]]
        for batch in early:
            context.report_progress(f"Keeping findings: {len(writer.verdicts_by_key):,} so far")
            with lock_study(study.pk):
                writer.write(batch)
        return TaskResult(write=lambda run: writer.finish(run, last, assessment))


def store_result(study: Study, definition: AgentDefinition, result: AgentResult) -> Finding:
    """Store one result at once, outside any run, and return its subject's newest finding.

    Call it under the study's lock.
    """
    writer = FindingWriter(study, definition, timezone.now(), {}, NOT_IN_A_RUN)
    [finding] = writer.write([result])
    if writer.should_notify:
        notifications.notify_reviewers(study, definition)
    return finding


@dataclass
class FindingWriter:
    """Writes results under the study's lock, with at most one open finding for each subject."""

    study: Study
    agent_definition: AgentDefinition
    started_at: datetime
    reviews: dict[str, ReviewedVerdict]
    skip_reason: str
    run: AgentRun | None = None

    def __post_init__(self) -> None:
        self.verdicts_by_key: dict[str, str] = {}
        self.events: list[AuditEvent] = []
        self.new, self.should_notify = 0, False

    def write(self, results: Sequence[AgentResult]) -> list[Finding]:
        latest = _load_latest_findings(self.study, self.agent_definition, results)
        upserted = (self._upsert_finding(result, latest.get(result.key)) for result in results)
        found = [finding for finding in upserted if finding]
        self.new += len(Finding.objects.bulk_create(f for f in found if f._state.adding))
        if self.run:
            # An interrupted run has already linked some of these findings.
            through = Finding.runs.through
            run_links = [through(finding_id=finding.pk, agentrun_id=self.run.pk) for finding in found]
            through.objects.bulk_create(run_links, ignore_conflicts=True)
        for finding in found:
            self.verdicts_by_key[finding.key] = finding.verdict
            if finding.key in self.reviews:
                link_reply(self.reviews[finding.key].reply, finding)
        log_events(self.study.pk, None, self.events)
        self.events = []
        return found

    def finish(self, run: AgentRun, results: Sequence[AgentResult], assessment: AgentAssessment) -> None:
        self.write(results)
        if assessment.whole:
            findings = run.study.findings.filter(task_type=run.task_type).order_by("created_at")
            newest = {
                key: (pk, is_lapsed) for key, pk, is_lapsed in findings.values_list("key", "pk", "lapsed")
            }
            unseen = [
                pk
                for key, (pk, is_lapsed) in newest.items()
                if not is_lapsed and key not in self.verdicts_by_key
            ]
            # An eligibility decision still stands when its participant leaves screening.
            lapsing = findings.filter(OPEN) if self.agent_definition is ELIGIBILITY else findings
            for finding in lapsing.in_bulk(unseen).values():
                self._mark_lapsed(finding)
            log_events(run.study_id, None, self.events)
        if assessment.on_finish:
            assessment.on_finish()
        if assessment.report:
            earlier = Report.objects.filter(run__study=run.study, run__task_type=run.task_type)
            earlier.filter(run__created_by=None, created_at__lt=self.started_at).delete()
            Report.objects.create(run=run, created_at=self.started_at, content=as_json(assessment.report))
        verdicts = dict(Counter(self.verdicts_by_key.values()))
        run.result = {"findings": len(self.verdicts_by_key), "new": self.new, "verdicts": verdicts}
        if self.should_notify:
            notifications.notify_reviewers(run.study, self.agent_definition)
        if self.agent_definition in (SUSAR, DSMB):
            triggers.on_safety_changed(run.study)

    def _upsert_finding(self, result: AgentResult, old: Finding | None) -> Finding | None:
        answer = self.reviews.get(result.key)
        if old and (old.assessed_at > self.started_at or (not old.is_open and _has_same_basis(old, result))):
            return old
        if old and not answer and _has_same_basis(old, result) and old.model["asked"]:
            # A verdict from Claude, or from its failure, is not reverted by a run that did not call it.
            verdict, model = old.verdict, old.model
        else:
            answer = answer or build_unreviewed_verdict(result, self.skip_reason)
            verdict, model = answer.verdict, answer.model | {"question": hash_json(result.question)}
        if result.quiet and verdict == self.agent_definition.verdicts[0]:
            return None
        values = self._build_field_values(result, verdict, model, old if old and old.is_open else None)
        if old is None or not old.is_open:
            identity = {
                "study": self.study,
                "task_type": self.agent_definition.task_type,
                "key": result.key,
            }
            new = Finding(
                **identity, participant_id=result.participant_id, assessed_at=self.started_at, **values
            )
            self._log("ai_finding_create", new)
            self.should_notify = True
            return new
        if any(getattr(old, name) != value for name, value in values.items()):
            before = {
                name: getattr(old, name) for name in AUDITED_FIELDS if getattr(old, name) != values[name]
            }
            if (old.basis, old.verdict, old.lapsed) != (values["basis"], verdict, False):
                old.revision += 1
                self.should_notify = True
            for name, value in values.items():
                setattr(old, name, value)
            old.assessed_at = self.started_at
            old.save(update_fields=[*UPDATED_FIELDS, "revision", "assessed_at"])
            self._log("ai_finding_update", old, previously=before)
        return old

    def _build_field_values(
        self, result: AgentResult, verdict: str, model: dict[str, Any], old: Finding | None
    ) -> dict[str, Any]:
        deadline = result.deadline if result.deadline and result.deadline.verdict == verdict else None
        return {
            "title": result.title[:300],
            "verdict": verdict,
            "rule_verdict": result.verdict,
            "reasons": result.reasons,
            "missing": result.missing,
            "due_on": deadline.day if deadline else (old and old.due_on) or compute_review_due_date(),
            "urgent": result.is_urgent or bool(deadline and deadline.day is None),
            "detail": as_json(result.detail),
            "model": model,
            "fallback": model["failed"] or result.is_missing_data,
            "lapsed": False,
            "basis": result.basis_hash,
            "weight": result.weight,
        }

    def _mark_lapsed(self, finding: Finding) -> None:
        """An open finding stays open for a reviewer to close.

        If a decided one recurs, a new finding is created.
        """
        if finding.assessed_at > self.started_at:
            return
        finding.lapsed, finding.assessed_at = True, self.started_at
        if finding.is_open:
            finding.urgent, finding.due_on = False, finding.due_on or compute_review_due_date()
            finding.revision += 1
        finding.save()
        self._log("ai_finding_lapse", finding)

    def _log(self, action: str, finding: Finding, **extra_data: Any) -> None:
        facts = {"run_id": self.run and self.run.pk, **finding.model["usage"], "fallback": finding.fallback}
        finding_data = {name: getattr(finding, name) for name in AUDITED_FIELDS} | {
            "claude": finding.model["note"],
            **extra_data,
        }
        is_unblinded = self.agent_definition.unblinded
        self.events.append(
            AuditEvent(
                action,
                finding,
                data=facts if is_unblinded else facts | finding_data,
                blinded=finding_data if is_unblinded else None,
            )
        )
