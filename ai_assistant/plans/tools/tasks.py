"""A tool for each task in the task registry, and tools for amendments."""

from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from pydantic import BaseModel, Field

from ai_assistant.amendments.models import ImpactReport
from ai_assistant.amendments.parser import parse_amendment
from ai_assistant.amendments.selectors import REPORT_BLINDED_MESSAGE, get_impact_counts
from ai_assistant.amendments.task import AMENDMENT_TASK
from ai_assistant.models import AgentRun
from ai_assistant.plans.models import StepStatus, ToolRisk
from ai_assistant.plans.tools.base import PlanningScope, PlanTool, ToolResult
from ai_assistant.registry import get_task_registry
from ai_assistant.services import start_run
from ai_assistant.task import TaskDefinition, TaskInputs
from changesets.models import ChangeSetStatus
from changesets.services import reject_changeset
from metricis.cohorts.schemas import CohortSchema
from metricis.cohorts.services import get_cohort_members
from metricis.core.errors import ConflictError, InvalidInputError, PermissionDeniedError
from metricis.design.formatting import format_count
from metricis.design.models import get_working_design
from metricis.participants.impact import TOTALS
from metricis.studies.access import StudyAccess

ROLLBACK_REJECTS = "Rejects its ChangeSet. The run stays on record."
ROLLBACK_KEEPS_FINDINGS = "Refused if it has findings, as only a person's decision closes one."


class DesignChangeParameters(CohortSchema):
    description: str = Field(min_length=1, max_length=2000, description="The changes, in plain sentences.")


class ImpactParameters(CohortSchema):
    run_id: UUID = Field(description="A run of amendment_analysis.")
    cohort_id: UUID | None = Field(default=None, description="Counts only this cohort's participants.")


def build_tool_name(task: TaskDefinition) -> str:
    return f"start_{task.task_type}"


def _simulate_start(access: StudyAccess, task_type: str, parameters: BaseModel) -> dict[str, Any]:
    """Return the inputs that the run would have.

    It is started and rolled back, so that the same validation applies.
    """
    with transaction.atomic():
        run = _start_task(task_type, access, parameters).run
        transaction.set_rollback(True)
    return run.input_artifacts if run else {}


def _explain_task(task: TaskDefinition, scope: PlanningScope, parameters: TaskInputs) -> list[str]:
    study = scope.access.study
    inputs = task.inputs.model_validate(_simulate_start(scope.access, task.task_type, parameters))
    lines = []
    for name, value in inputs.model_dump(mode="json", exclude_defaults=True).items():
        if name in inputs.get_document_fields():
            scope.defaults[name] = value
            value = study.documents.get(pk=value)
        elif name == "changeset_id":
            value = study.changesets.get(pk=value)
        lines.append(
            f"{type(inputs).model_fields[name].title or name.replace('_', ' ').capitalize()}: {value}"
        )
    return [task.name, *lines, *["It drafts a ChangeSet for you to review."] * task.proposes]


def _explain_draft(scope: PlanningScope, parameters: DesignChangeParameters) -> list[str]:
    study = scope.access.study
    _simulate_start(scope.access, AMENDMENT_TASK.task_type, parameters)
    parsed = parse_amendment(parameters.description, get_working_design(study))
    lines = [f"{'Remove' if p.remove else 'Draft'}: {p.artifact.name}" for p in parsed.proposals]
    return ["Draft the design changes for review", f"“{parameters.description}”", *lines[:12]]


def _start_task(task_type: str, access: StudyAccess, parameters: BaseModel) -> ToolResult:
    inputs = parameters.model_dump(mode="json", exclude_unset=True)
    run = start_run(study=access.study, actor=access.user, task_type=task_type, input_artifacts=inputs)
    return ToolResult(f"It would start “{run}”. What it finds is known only once it has run.", run=run)


def build_run_result(run: AgentRun) -> ToolResult:
    """Build a step's result from its completed run."""
    tool_result = ToolResult(
        "The task has finished.", facts={"run_id": str(run.pk)}, checkpoint={"run": str(run.pk)}
    )
    tool_result.links["The run"] = run.get_absolute_url()
    if changeset := run.output_changeset:
        tool_result.summary = (
            f"Drafted {format_count(changeset.items.count(), 'item')} for review. {changeset.summary}"
        )
        tool_result.facts["changeset_id"] = str(changeset.pk)
        tool_result.links["Review the ChangeSet"] = changeset.get_absolute_url()
    return tool_result


def _rollback_run(access: StudyAccess, checkpoint: dict[str, Any]) -> None:
    run = AgentRun.objects.get(pk=checkpoint["run"])
    changeset = run.output_changeset
    if run.findings.exists():
        raise ConflictError("Its findings are now for a person to decide, and only a decision closes one.")
    if changeset is None or changeset.status == ChangeSetStatus.REJECTED:
        return
    if changeset.status == ChangeSetStatus.APPLIED:
        raise ConflictError(f"“{changeset}” has been applied. Revert it from its own page.")
    if changeset.steps.exists():
        raise ConflictError(f"Review of “{changeset}” has begun. Reject it from its own page.")
    if changeset.impact_reports.exclude(run=run).exclude(run__plan_step__status=StepStatus.ROLLED_BACK):
        raise ConflictError(f"A later impact report rests on “{changeset}”.")
    reject_changeset(
        changeset=changeset, actor=access.user, reason="The plan that drafted it was rolled back."
    )


def _explain_impact(scope: PlanningScope, parameters: ImpactParameters) -> list[str]:
    return [
        "Show the impact on "
        + (f"“{scope.names[parameters.cohort_id]}”" if parameters.cohort_id else "participants")
    ]


def _show_impact(access: StudyAccess, parameters: ImpactParameters) -> ToolResult:
    if (report := ImpactReport.objects.visible_to(access).filter(run=parameters.run_id).first()) is None:
        raise InvalidInputError("That run made no impact report.")
    url, summary, members = report.get_absolute_url(), report.summary, None
    if parameters.cohort_id:
        cohort, members = get_cohort_members(access, parameters.cohort_id)
        url, summary = (
            f"{url}?cohort={cohort.pk}",
            f"Of {format_count(len(members), 'participant')} in “{cohort}”:",
        )
    if (counts := get_impact_counts(access, report, members)) is None:
        raise PermissionDeniedError(REPORT_BLINDED_MESSAGE)
    lines = [f"{TOTALS[kind]}: {number:,}" for kind, number in counts.totals.items() if number]
    return ToolResult(
        summary,
        {"The impact report": url},
        {"report_id": str(report.pk), "totals": counts.totals, "lines": lines or ["Nobody is affected."]},
        [f"Not in the report: “{clause['text']}”. {clause['why']}" for clause in report.unread],
    )


def build_task_tools() -> list[PlanTool]:
    common_options: dict[str, Any] = {"risk": ToolRisk.MEDIUM, "rollback": _rollback_run, "makes": "run_id"}
    return [
        *(
            PlanTool(
                build_tool_name(task),
                f"{task.name}. {task.description}",
                task.inputs,
                task.permission,
                explain=partial(_explain_task, task),
                perform=partial(_start_task, task.task_type),
                rollback_description=ROLLBACK_REJECTS if task.proposes else ROLLBACK_KEEPS_FINDINGS,
                **common_options,
            )
            for task in get_task_registry().values()
        ),
        PlanTool(
            "draft_design_changes",
            "Turns sentences into a ChangeSet for a person to review, with an impact report.",
            DesignChangeParameters,
            AMENDMENT_TASK.permission,
            explain=_explain_draft,
            perform=partial(_start_task, AMENDMENT_TASK.task_type),
            rollback_description=ROLLBACK_REJECTS,
            **common_options,
        ),
        PlanTool(
            "show_impact",
            "Gives the totals of an amendment's impact report, for everyone or for a cohort.",
            ImpactParameters,
            "see_changesets",
            ToolRisk.READ_ONLY,
            _explain_impact,
            _show_impact,
            reads_participants=True,
        ),
    ]
