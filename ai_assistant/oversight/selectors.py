"""Queries for agents, finding counts and oversight reports, shared by the pages and the API."""

from collections import Counter
from uuid import UUID

from django.db.models import Count, Q
from django.utils import timezone

from ai_assistant.oversight.models import Finding, FindingStatus, Report, SafetyReport
from ai_assistant.oversight.registry import AGENT_DEFINITIONS, AgentDefinition
from metricis.studies.access import StudyAccess

OPEN = Q(status=FindingStatus.OPEN)


def list_permitted_agents(access: StudyAccess) -> list[AgentDefinition]:
    return [agent for agent in AGENT_DEFINITIONS.values() if access.can(agent.permission)]


def count_inbox(access: StudyAccess) -> dict[str, int]:
    """Count the user's findings and owed `reports`. `urgent` and `overdue` include both."""
    today = timezone.localdate()
    aggregates = Finding.objects.visible_to(access).aggregate(
        n_open=Count("pk", filter=OPEN),
        n_urgent=Count("pk", filter=OPEN & Q(urgent=True)),
        n_overdue=Count("pk", filter=OPEN & Q(due_on__lt=today)),
        n_decided=Count("pk", filter=~OPEN),
        n_lapsed=Count("pk", filter=OPEN & Q(lapsed=True)),
    )
    counts = Counter({name.removeprefix("n_"): count for name, count in aggregates.items()})
    # The deadline of a report whose finding is open has been counted with that finding.
    is_decided = Q(finding__status=FindingStatus.DECIDED)
    counts.update(
        SafetyReport.objects.visible_to(access)
        .filter_owed()
        .aggregate(
            reports=Count("pk"),
            urgent=Count("pk", filter=is_decided & Q(due_on=None)),
            overdue=Count("pk", filter=is_decided & Q(due_on__lt=today)),
        )
    )
    return dict(counts)


def find_oversight_report(
    access: StudyAccess, agent_definition: AgentDefinition, run_id: UUID | None = None
) -> Report | None:
    """Return the report of `run_id`, or the newest if it is None."""
    access.require(agent_definition.permission)
    reports = Report.objects.filter(run__study=access.study, run__task_type=agent_definition.task_type)
    return (reports.filter(run=run_id) if run_id else reports).order_by("created_at").last()
