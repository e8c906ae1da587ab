"""Executes a plan's steps on the workers.

Each ready step is one job. A step's writes are committed in the same transaction as its completion, so an
interrupted step is safe to retry.
"""

import time

from django.contrib.auth.models import User
from django.http import Http404
from django.utils import timezone

from ai_assistant.models import RunStatus
from ai_assistant.plans.graph import find_changed_record, resolve_step_parameters
from ai_assistant.plans.models import UNFINISHED, Plan, PlanStatus, Step, StepStatus, ToolRisk
from ai_assistant.plans.tools import get_tool_registry
from ai_assistant.plans.tools.base import ToolResult
from ai_assistant.plans.tools.tasks import build_run_result
from ai_assistant.services import get_disabled_reason
from metricis.audit.trail import log_event
from metricis.core.errors import ConflictError, PermissionDeniedError, ServiceError
from metricis.jobs.queue import JobHandler, RetryJob
from metricis.studies.access import StudyAccess, get_study_access, lock_study

PERMISSION = "manage_plans"
LOCK_WAIT_SECONDS = 0.1
STEP_AUDIT_ACTIONS = {
    StepStatus.COMPLETED: "ai_step_complete",
    StepStatus.FAILED: "ai_step_fail",
    StepStatus.SKIPPED: "ai_step_skip",
    StepStatus.ROLLED_BACK: "ai_step_rollback",
}


def get_plan_actor(plan: Plan) -> User:
    """Before approval only read-only steps run, as the person who asked."""
    return plan.approved_by or plan.created_by


def authorize_plan_actor(plan: Plan, actor: User, permission: str = PERMISSION) -> StudyAccess:
    access = get_study_access(plan.study_id, actor, PERMISSION)
    access.require(permission)
    if reason := get_disabled_reason(access.study):
        raise PermissionDeniedError(reason)
    return access


def finalize_step(step: Step, status: StepStatus, actor: User | None, error: str = "") -> None:
    """Set the step's final status, and audit it.

    Like `close_plan` and `schedule_ready_steps`, it needs the study's lock.
    """
    step.status, step.error = status, error
    step.finished_at = step.finished_at or timezone.now()
    step.save()
    data = {
        name: getattr(step, name) for name in ("plan_id", "key", "tool", "risk", "parameters", "checkpoint")
    }
    result = {"result": step.result}
    audit_fields = {"data": data, "blinded": result} if step.unblinded else {"data": data | result}
    log_event(step.plan.study_id, actor, STEP_AUDIT_ACTIONS[status], step, reason=error, **audit_fields)


def close_plan(plan: Plan, status: PlanStatus, action: str, actor: User | None) -> None:
    plan.status, plan.finished_at = status, timezone.now()
    plan.save()
    log_event(plan.study_id, actor, action, plan, after={"status": status})


def schedule_ready_steps(plan: Plan) -> None:
    """Skips what can no longer run, queues what is ready, and closes the plan when nothing is left."""
    plan.refresh_from_db()
    if not plan.is_open:
        return
    steps = {step.key: step for step in plan.steps.all()}
    is_expired = timezone.now() >= plan.expires_at
    for step in steps.values():
        if step.status != StepStatus.PENDING:
            continue
        incomplete_dependencies = [
            steps[key] for key in step.depends_on if steps[key].status != StepStatus.COMPLETED
        ]
        may_run = step.risk == ToolRisk.READ_ONLY or (plan.approved_at and not step.needs_confirmation)
        if failed_dependencies := [
            other for other in incomplete_dependencies if other.status not in UNFINISHED
        ]:
            reason = f"It needs step {failed_dependencies[0].position}, which did not complete."
            finalize_step(step, StepStatus.SKIPPED, get_plan_actor(plan), reason)
        elif is_expired:
            reason = (
                "The approval lapsed before it began." if plan.approved_at else "It was not approved in time."
            )
            finalize_step(step, StepStatus.SKIPPED, None, reason)
        elif may_run and not incomplete_dependencies and not step.queued:
            step.queued = True
            step.save(update_fields=["queued"])
            step_job.enqueue(step.pk)
    statuses = {step.status for step in steps.values()}
    if statuses.intersection(UNFINISHED):
        return
    if StepStatus.SKIPPED in statuses and is_expired and StepStatus.FAILED not in statuses:
        close_plan(plan, PlanStatus.EXPIRED, "ai_plan_expire", None)
    else:
        outcome = PlanStatus.COMPLETED if statuses == {StepStatus.COMPLETED} else PlanStatus.FAILED
        close_plan(plan, outcome, "ai_plan_finish", get_plan_actor(plan))


def check_step_not_stale(step: Step) -> None:
    if name := find_changed_record(step.basis):
        raise ConflictError(f"“{name}” has changed since this plan was made. Ask again for a fresh plan.")


def _load_step(step_id: str) -> Step:
    return Step.objects.select_related("plan__approved_by", "plan__created_by", "run").get(pk=step_id)


def _claim_step(step_id: str) -> Step | None:
    """Mark the step as running and return it, or return None if it has already finished or been skipped."""
    plan = _load_step(step_id).plan
    with lock_study(plan.study_id):
        schedule_ready_steps(plan)
        step = _load_step(step_id)
        if step.status == StepStatus.PENDING:
            running = Step.objects.filter(plan__study=plan.study_id, status=StepStatus.RUNNING)
            if any(
                set(held_locks) & set(step.locks) for held_locks in running.values_list("locks", flat=True)
            ):
                raise RetryJob
            step.status, step.started_at = StepStatus.RUNNING, timezone.now()
            step.save()
        return step if step.status == StepStatus.RUNNING else None


def _execute_step(step: Step) -> None:
    plan, tool, actor = step.plan, get_tool_registry()[step.tool], get_plan_actor(step.plan)
    access = authorize_plan_actor(plan, actor, tool.permission)
    parameters = resolve_step_parameters(step, dict(plan.steps.values_list("key", "result")))
    read_only_result = tool.perform(access, parameters) if tool.risk == ToolRisk.READ_ONLY else None
    prepared = [tool.prepare(access, parameters)] if tool.prepare else []
    saw_arms = access.can_view_arms
    with lock_study(plan.study_id):
        step = _load_step(str(step.pk))
        if step.status != StepStatus.RUNNING or step.run:
            return
        access = authorize_plan_actor(plan, actor, tool.permission)
        check_step_not_stale(step)
        tool_result = read_only_result or tool.perform(access, parameters, *prepared)
        step.unblinded = tool.reads_participants and (saw_arms or access.can_view_arms)
        if tool_result.run:
            step.run = tool_result.run
            step.save()
        else:
            complete_step(step, tool_result)
            schedule_ready_steps(plan)


def complete_step(step: Step, tool_result: ToolResult) -> None:
    step.result, step.checkpoint = tool_result.result, tool_result.checkpoint
    finalize_step(step, StepStatus.COMPLETED, get_plan_actor(step.plan))


def finish_run_step(step: Step) -> None:
    """Gives a step the outcome of its run, which has ended."""
    assert step.run
    if step.run.status == RunStatus.COMPLETED:
        complete_step(step, build_run_result(step.run))
    else:
        finalize_step(
            step,
            StepStatus.FAILED,
            get_plan_actor(step.plan),
            step.run.error_message or "The run was cancelled.",
        )


def _sync_step_with_run(step_id: str) -> None:
    with lock_study(_load_step(step_id).plan.study_id):
        step = _load_step(step_id)
        if step.status == StepStatus.RUNNING and step.run and not step.run.is_active:
            finish_run_step(step)
            schedule_ready_steps(step.plan)


def _process_step_job(step_id: str) -> None:
    try:
        if step := _claim_step(step_id):
            if step.run:
                _sync_step_with_run(step_id)
            else:
                _execute_step(step)
    except RetryJob:
        time.sleep(LOCK_WAIT_SECONDS)
        raise
    except ServiceError as error:
        _fail_step(step_id, error.message)
    except Http404:
        _fail_step(step_id, "The person it runs as is no longer a member of the study.")


def _fail_step(step_id: str, message: str) -> None:
    with lock_study(_load_step(step_id).plan.study_id):
        step = _load_step(step_id)
        if step.status in UNFINISHED:
            finalize_step(step, StepStatus.FAILED, get_plan_actor(step.plan), message)
            schedule_ready_steps(step.plan)


step_job = JobHandler(f"{__name__}.step_job", _process_step_job, _fail_step)
