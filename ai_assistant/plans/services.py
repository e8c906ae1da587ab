"""Services that save, approve, confirm, cancel, dry-run and roll back plans."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any
from uuid import UUID

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from ai_assistant.plans.execution import (
    PERMISSION,
    authorize_plan_actor,
    check_step_not_stale,
    close_plan,
    complete_step,
    finalize_step,
    finish_run_step,
    schedule_ready_steps,
)
from ai_assistant.plans.graph import hash_steps, resolve_step_parameters
from ai_assistant.plans.models import (
    OPEN,
    PLAN_TIMEOUT,
    UNFINISHED,
    Plan,
    PlanStatus,
    Step,
    StepStatus,
    ToolRisk,
)
from ai_assistant.plans.tools import get_tool_registry
from ai_assistant.plans.tools.base import ToolResult
from ai_assistant.services import cancel_run
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, InvalidInputError, ServiceError
from metricis.studies.access import StudyAccess, get_study_access, lock_and_authorize, lock_study
from metricis.studies.models import Study

BLINDED_RESULT = {
    "summary": "This was made while the study was unblinded, so it is hidden.",
    "links": [],
    "cautions": [],
}


def list_plans(study: Study) -> QuerySet[Plan]:
    expire_overdue_plans(study.pk)
    return study.plans.select_related("created_by", "approved_by").prefetch_related("steps__run")


def get_visible_result(access: StudyAccess, step: Step) -> dict[str, Any] | None:
    return BLINDED_RESULT if step.result and step.unblinded and not access.can_view_arms else step.result


def expire_overdue_plans(study_id: UUID) -> None:
    """Called before plans are shown or acted on."""
    overdue_plans = Plan.objects.filter(study=study_id, status__in=OPEN, expires_at__lte=timezone.now())
    for plan in overdue_plans.filter(steps__status=StepStatus.PENDING).distinct():
        with lock_study(study_id):
            schedule_ready_steps(plan)


def save_plan(
    access: StudyAccess,
    request: str,
    steps: Sequence[Step],
    results: Mapping[str, ToolResult],
    audit_data: Mapping[str, Any],
    **values: Any,
) -> Plan:
    """Called under the study's lock. The steps whose keys are in `results` are completed with them, and other
    read-only steps that wait for nothing start at once.
    """
    only_reads = all(step.risk == ToolRisk.READ_ONLY for step in steps)
    plan = Plan.objects.create(
        study=access.study,
        request=request,
        status=PlanStatus.EXECUTING if only_reads else PlanStatus.PENDING,
        digest=hash_steps(steps),
        expires_at=timezone.now() + PLAN_TIMEOUT,
        created_by=access.user,
        **values,
    )
    for step in steps:
        step.plan = plan
    Step.objects.bulk_create(steps)
    summaries = [{"key": s.key, "tool": s.tool, "risk": s.risk, "parameters": s.parameters} for s in steps]
    data = {**audit_data, "digest": plan.digest, "steps": summaries}
    log_event(plan.study_id, access.user, "ai_plan_create", plan, data=data)
    for step in steps:
        if step.key in results:
            complete_step(step, results[step.key])
    schedule_ready_steps(plan)
    return plan


@contextlib.contextmanager
def _lock_plan(plan: Plan, actor: User, *statuses: str) -> Iterator[StudyAccess]:
    get_study_access(plan.study_id, actor, PERMISSION)
    expire_overdue_plans(plan.study_id)
    with lock_and_authorize(plan.study_id, actor, PERMISSION) as access:
        plan.refresh_from_db()
        if plan.status not in statuses:
            if plan.status == PlanStatus.EXPIRED:
                raise ConflictError("This plan has lapsed. Ask again for a fresh one.")
            raise ConflictError(
                f"This plan is {'still' if plan.status == 'pending' else 'already'} {plan.status}."
            )
        yield access
    plan.refresh_from_db()


def _get_step(plan: Plan, name: str) -> Step:
    for step in plan.steps.all():
        if name in (step.key, str(step.pk)):
            return step
    raise InvalidInputError("This plan has no such step.")


def _record_confirmation(step: Step, actor: User) -> None:
    if not step.needs_confirmation:
        raise ConflictError(f"Step {step.position} is not waiting for confirmation.")
    step.confirmed_by = actor
    step.save()
    data = {"plan_id": step.plan_id, "tool": step.tool, "parameters": step.parameters}
    log_event(step.plan.study_id, actor, "ai_step_confirm", step, data=data)


def approve_plan(*, plan: Plan, actor: User, digest: str = "", confirm: Collection[str] = ()) -> Plan:
    """`digest` is that of the plan which the person saw. `confirm` names high-risk steps by key or id."""
    with _lock_plan(plan, actor, PlanStatus.PENDING):
        steps = list(plan.steps.all())
        if {digest or plan.digest, hash_steps(steps)} != {plan.digest}:
            raise ConflictError("This is not the plan that was shown. Ask again for a fresh one.")
        for step in steps:
            authorize_plan_actor(plan, actor, get_tool_registry()[step.tool].permission)
            check_step_not_stale(step)
        plan.status, plan.approved_by, plan.approved_at = PlanStatus.EXECUTING, actor, timezone.now()
        plan.expires_at = plan.approved_at + PLAN_TIMEOUT
        plan.save()
        log_event(plan.study_id, actor, "ai_plan_approve", plan, data={"digest": plan.digest})
        for name in dict.fromkeys(confirm):
            _record_confirmation(_get_step(plan, name), actor)
        schedule_ready_steps(plan)
    return plan


def confirm_step(*, plan: Plan, actor: User, step: str) -> Plan:
    with _lock_plan(plan, actor, *OPEN):
        if not plan.approved_at:
            raise ConflictError("Approve the plan before confirming its steps.")
        _record_confirmation(_get_step(plan, step), actor)
        schedule_ready_steps(plan)
    return plan


def cancel_plan(*, plan: Plan, actor: User) -> Plan:
    """What has completed stays, and can be rolled back."""
    with _lock_plan(plan, actor, *OPEN):
        for step in plan.steps.filter(status__in=UNFINISHED):
            if step.run and not step.run.is_active:
                finish_run_step(step)
                continue
            finalize_step(step, StepStatus.SKIPPED, actor, "The plan was cancelled.")
            if step.run:
                cancel_run(run=step.run, actor=actor)
        close_plan(plan, PlanStatus.CANCELLED, "ai_plan_cancel", actor)
    return plan


def simulate_plan(*, plan: Plan, actor: User) -> list[dict[str, Any]]:
    """Runs the real tools in a transaction that is then rolled back. A task is checked, but not performed."""
    with _lock_plan(plan, actor, PlanStatus.PENDING):
        results: dict[str, dict[str, Any]] = {}
        effects: dict[str, dict[str, Any]] = {}
        for step in plan.steps.all():
            effect = effects[step.key] = {"key": step.key, "tool": step.tool, "title": step.title}
            if unmet_dependencies := [key for key in step.depends_on if key not in results]:
                unknown = all(effects[key]["outcome"] == "unknown" for key in unmet_dependencies)
                effect["outcome"] = "unknown" if unknown else "skipped"
                effect["summary"] = (
                    "It needs a task's result." if unknown else "It needs a step that would fail."
                )
                continue
            try:
                with transaction.atomic():
                    tool = get_tool_registry()[step.tool]
                    access, parameters = (
                        authorize_plan_actor(plan, actor, tool.permission),
                        resolve_step_parameters(step, results),
                    )
                    check_step_not_stale(step)
                    tool_result = tool.run_now(access, parameters)
            except ServiceError as error:
                effect |= {"outcome": "failed", "summary": error.message}
                continue
            effect |= {
                "outcome": "unknown" if tool_result.run else "completed",
                "summary": tool_result.summary,
            }
            effect |= {"cautions": tool_result.cautions, "count": tool_result.facts.get("count")}
            if not tool_result.run:
                results[step.key] = tool_result.result
        transaction.set_rollback(True)
    return list(effects.values())


def find_dependent_step(step: Step, steps: Sequence[Step]) -> Step | None:
    """Return the first later step with writes to roll back that depends on `step`, directly
    or transitively.
    """
    reached = {step.key}
    for other in steps:
        if reached.intersection(other.depends_on):
            if other.can_roll_back:
                return other
            reached.add(other.key)
    return None


def rollback_plan(*, plan: Plan, actor: User, step: str = "") -> Plan:
    """Atomically undo every step that wrote, in reverse order, or only `step`."""
    with _lock_plan(plan, actor, *set(PlanStatus) - set(OPEN)) as access:
        steps = list(plan.steps.all())
        reversible_steps = [other for other in reversed(steps) if other.can_roll_back]
        selected_steps = [
            candidate for candidate in reversible_steps if not step or candidate == _get_step(plan, step)
        ]
        if not selected_steps:
            raise ConflictError("There is nothing to roll back.")
        if step and (dependent := find_dependent_step(selected_steps[0], steps)):
            raise ConflictError(f"Step {dependent.position} depends on it. Roll that back first.")
        for candidate in selected_steps:
            tool = get_tool_registry()[candidate.tool]
            assert tool.rollback and candidate.checkpoint is not None
            access.require(tool.permission)
            try:
                tool.rollback(access, candidate.checkpoint)
            except ConflictError as conflict:
                reason = f"Nothing was rolled back, because of step {candidate.position}. {conflict.message}"
                raise ConflictError(reason, step=candidate.key) from conflict
            finalize_step(candidate, StepStatus.ROLLED_BACK, actor)
    return plan
