"""Starts agents automatically: on new data, on changed settings, and on a daily schedule."""

import logging
from collections.abc import Sequence, Set
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from ai_assistant.models import ACTIVE_STATUSES, RunStatus
from ai_assistant.oversight import notifications
from ai_assistant.oversight.agents.exposure import filter_deceased
from ai_assistant.oversight.models import Finding
from ai_assistant.oversight.registry import ADVICE, DSMB, ELIGIBILITY, SUPERVISION, SUSAR, AgentDefinition
from ai_assistant.oversight.selectors import OPEN
from ai_assistant.services import get_disabled_reason, get_task, start_system_run
from metricis.jobs.models import Job
from metricis.jobs.queue import URGENT_QUEUE, JobHandler
from metricis.participants.models import AdverseEvent, Participant, ParticipantStatus
from metricis.studies.access import lock_study
from metricis.studies.models import Study

logger = logging.getLogger(__name__)

MONITORING_AGENTS = (SUSAR, DSMB, SUPERVISION)
SAFETY_DATA_KINDS = {"adverse_events", "exposures"}
POPULATION_DATA_KINDS = {"participants", "dispositions"}
SCREENING_DATA_KINDS = {"participants", "conditions", "medications", "screening_values"}
SCREENED_BEFORE = "screened"


def on_data_changed(study: Study, kinds: Set[str], participant: Participant | None, **signal: Any) -> None:
    if kinds & SAFETY_DATA_KINDS:
        request_agent_runs(study, *MONITORING_AGENTS)
    elif kinds & POPULATION_DATA_KINDS and _is_ready(study, DSMB.task_type):
        request_agent_runs(study, DSMB)
    findings = list_screening_findings(study)
    if participant is None:
        if "screening_values" in kinds:
            request_agent_runs(study, ELIGIBILITY)
        elif kinds & SCREENING_DATA_KINDS and findings.exists():
            request_agent_runs(study, ELIGIBILITY, target=SCREENED_BEFORE)
    elif kinds & SCREENING_DATA_KINDS:
        findings = findings.filter(participant=participant)
        if participant.status != ParticipantStatus.SCREENING:
            # The run lapses the finding of someone who has left screening.
            if findings.filter(OPEN, lapsed=False).exists():
                request_agent_runs(study, ELIGIBILITY, target=SCREENED_BEFORE)
        elif "screening_values" in kinds or findings.exists():
            request_agent_runs(study, ELIGIBILITY, target=participant.pk)


def on_finding_reopened(study: Study, finding: Finding) -> None:
    """Runs leave a decided finding as it was, so a reopened one is assessed again."""
    definition = finding.agent_definition
    if definition in MONITORING_AGENTS:
        request_agent_runs(study, definition)
    elif definition is ELIGIBILITY and finding.participant_id:
        request_agent_runs(study, definition, target=finding.participant_id)
    on_safety_changed(study)


def list_screening_findings(study: Study) -> QuerySet[Finding]:
    return study.findings.filter(task_type=ELIGIBILITY.task_type)


def on_safety_changed(study: Study) -> None:
    """Rerun open amendment advice, so that it does not still say "proceed" once a stopping rule is met."""
    for detail in study.findings.filter(OPEN, task_type=ADVICE.task_type).values_list("detail", flat=True):
        if report_id := detail.get("impact_report_id"):
            request_agent_runs(study, ADVICE, target=report_id)


def request_agent_runs(study: Study, *definitions: AgentDefinition, target: UUID | str = "") -> None:
    """Queue a job to start each agent, unless an identical one is pending. Call it under the
    study's lock.
    """
    for definition in definitions:
        if not is_run_requested(study, definition, target):
            start_job.enqueue(_build_job_subject(study, definition, target))


def is_run_requested(study: Study, definition: AgentDefinition, target: UUID | str = "") -> bool:
    subject = _build_job_subject(study, definition, target)
    return Job.objects.filter(handler=start_job.path, subject=subject, running=False).exists()


def has_active_run(study: Study, definitions: Sequence[AgentDefinition]) -> bool:
    """Whether a run of one of these agents is under way, or is about to be."""
    types = [definition.task_type for definition in definitions]
    requested = Job.objects.filter(handler=start_job.path, subject__startswith=str(study.pk))
    return requested.exists() or study.runs.filter(task_type__in=types, status__in=ACTIVE_STATUSES).exists()


def _build_job_subject(study: Study, definition: AgentDefinition, target: UUID | str) -> str:
    return f"{study.pk} {definition.task_type} {target}"


def run_daily_oversight() -> None:
    """Run by a django-q2 schedule, because visit windows close and deadlines pass without new data."""
    for study_id in Study.objects.filter(participants__isnull=False).distinct().values_list("pk", flat=True):
        with lock_study(study_id) as study:
            request_agent_runs(study, *MONITORING_AGENTS)
            notifications.send_reminders(study)


def _is_ready(study: Study, task_type: str) -> bool:
    if task_type == ADVICE.task_type:  # an active safety run requests advice again when it ends
        safety = study.runs.filter(task_type__in=[SUSAR.task_type, DSMB.task_type])
        return not safety.filter(status__in=ACTIVE_STATUSES).exists()
    if task_type == ELIGIBILITY.task_type:
        return study.versions.exists()
    if task_type == SUPERVISION.task_type:
        return study.participants.exists()
    if (
        AdverseEvent.objects.filter(study=study).exists()
        or study.findings.filter(task_type=task_type).exists()
    ):
        return True
    return task_type == DSMB.task_type and filter_deceased(study.participants.all()).exists()


def _build_run_inputs(study: Study, task_type: str, target: str) -> dict[str, Any]:
    if task_type == ADVICE.task_type:
        return {"impact_report_id": target}
    if not target:
        return {}
    # A participant may have left screening since the run was requested.
    candidates = study.participants.filter(status=ParticipantStatus.SCREENING)
    candidate = None if target == SCREENED_BEFORE else candidates.filter(pk=target).first()
    return {"participant_id": candidate.identifier} if candidate else {"screened_before": True}


def _start_agent_run(subject: str) -> None:
    study_id, task_type, target = subject.split(" ")
    with lock_study(study_id) as study:
        inputs = _build_run_inputs(study, task_type, target)
        pending_runs = study.runs.filter(task_type=task_type, status=RunStatus.PENDING)
        if inputs in pending_runs.values_list("input_artifacts", flat=True):
            return
        if not get_disabled_reason(study, get_task(task_type)) and _is_ready(study, task_type):
            start_system_run(study=study, task_type=task_type, input_artifacts=inputs)


def _log_start_failure(subject: str, message: str) -> None:
    logger.error("Could not start %s, which the daily schedule will try again: %s", subject, message)


start_job = JobHandler(f"{__name__}.start_job", _start_agent_run, _log_start_failure, URGENT_QUEUE)
