"""Services that start, execute and cancel assistant runs."""

from collections.abc import Mapping
from typing import Any

import pydantic
from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from ai_assistant.constraints import apply_constraints, parse_constraints
from ai_assistant.models import ACTIVE_STATUSES, AgentRun, RunStatus
from ai_assistant.registry import get_task_registry
from ai_assistant.task import RunCancelledError, RunContext, TaskDefinition, TaskResult
from changesets.services import create_changeset
from documents.models import ProcessingStatus
from metricis.audit.trail import log_event
from metricis.core.errors import (
    ConflictError,
    InvalidInputError,
    PermissionDeniedError,
    ServiceError,
    format_validation_error,
)
from metricis.jobs.queue import JobHandler
from metricis.studies.access import lock_and_authorize, lock_study
from metricis.studies.models import Study


def get_disabled_reason(study: Study, task: TaskDefinition | None = None) -> str:
    """Returns the reason that the assistant, or `task`, is disabled in `study`, or "" if it is enabled."""
    config = study.settings
    if task and task.always_on:
        return ""
    if study.archived_at:
        return "The study is archived."
    if not settings.AI_ENABLED:
        return "The assistant is turned off on this server."
    if not config.ai_assistant_enabled:
        return "The assistant is turned off in this study's settings."
    if task and config.ai_allowed_tasks is not None and task.task_type not in config.ai_allowed_tasks:
        return f"This study's settings do not allow the task {task.task_type}."
    return ""


def get_task(task_type: str) -> TaskDefinition:
    tasks = get_task_registry()
    if task_type not in tasks:
        raise InvalidInputError(f"There is no task {task_type!r}. Choose from: {', '.join(tasks)}.")
    return tasks[task_type]


def start_run(
    *, study: Study, actor: User, task_type: str, input_artifacts: Mapping[str, Any], constraints: Any = None
) -> AgentRun:
    task = get_task(task_type)
    with lock_and_authorize(study.pk, actor, task.permission) as access:
        return _enqueue_run(access.study, actor, task, input_artifacts, constraints)


def start_system_run(*, study: Study, task_type: str, input_artifacts: Mapping[str, Any]) -> AgentRun:
    """Starts a run with no actor, for schedules and triggers. Such a run cannot propose changes."""
    task = get_task(task_type)
    assert not task.proposes
    with lock_study(study.pk) as current:
        return _enqueue_run(current, None, task, input_artifacts, None)


def _enqueue_run(
    study: Study,
    actor: User | None,
    task: TaskDefinition,
    input_artifacts: Mapping[str, Any],
    constraints: Any,
) -> AgentRun:
    if reason := get_disabled_reason(study, task):
        raise PermissionDeniedError(reason)
    try:
        inputs = task.inputs.model_validate(input_artifacts)
    except pydantic.ValidationError as error:
        raise InvalidInputError(format_validation_error(error)) from error
    parse_constraints(constraints)
    names = []
    for document_id in inputs.iter_document_ids():
        document = study.documents.filter(pk=document_id, archived_at=None).first()
        if document is None:
            raise InvalidInputError(f"This study has no document {document_id}, or it is archived.")
        if document.processing_status == ProcessingStatus.FAILED:
            raise InvalidInputError(f"{document} could not be read. {document.error_message}")
        names.append(document.filename)
    inputs.validate_for_study(study)
    run = AgentRun.objects.create(
        study=study,
        task_type=task.task_type,
        task_name=": ".join([task.name, *names[:1]])[:300],
        input_artifacts=inputs.model_dump(mode="json", exclude_none=True),
        input_constraints=constraints or [],
        created_by=actor,
    )
    audit_data = {
        "task_type": run.task_type,
        "inputs": run.input_artifacts,
        "constraints": run.input_constraints,
    }
    log_event(study.pk, actor, "ai_task_start", run, data=audit_data)
    run_job.enqueue(run.pk, queue=task.queue)
    return run


def cancel_run(*, run: AgentRun, actor: User) -> AgentRun:
    with lock_and_authorize(run.study_id, actor, get_task(run.task_type).permission):
        run.refresh_from_db()
        if not run.is_active:
            raise ConflictError(f"This run is already {run.status}.")
        _finish_run(run, RunStatus.CANCELLED)
        log_event(run.study_id, actor, "ai_task_cancel", run)
        return run


def _finish_run(run: AgentRun, status: RunStatus) -> None:
    run.status, run.completed_at, run.progress = status, timezone.now(), ""
    run.save()


def _filter_active_run(run: AgentRun) -> QuerySet[AgentRun]:
    return AgentRun.objects.filter(pk=run.pk, status__in=ACTIVE_STATUSES)


def _execute_run(run_id: str) -> None:
    run = AgentRun.objects.select_related("study", "created_by").get(pk=run_id)
    run.started_at = run.started_at or timezone.now()
    if not _filter_active_run(run).update(status=RunStatus.RUNNING, started_at=run.started_at):
        return
    task, context = get_task(run.task_type), RunContext(run)
    try:
        if reason := get_disabled_reason(run.study, task):
            raise PermissionDeniedError(reason)
        _complete_run(context, task.perform(context, task.inputs.model_validate(run.input_artifacts)))
    except RunCancelledError:
        pass
    except ServiceError as error:
        _fail_run(run_id, error.message)
    except Http404:
        _fail_run(run_id, "The person who started this run is no longer a member of the study.")
    finally:
        # Usage is saved even if the run failed or was cancelled.
        usage_fields = {name: getattr(run, name) for name in ("model_id", "model_note", "usage_stats")}
        AgentRun.objects.filter(pk=run.pk).exclude(status=RunStatus.COMPLETED).update(**usage_fields)


def _complete_run(context: RunContext, outcome: TaskResult) -> None:
    run = context.run
    with lock_study(run.study_id):
        if not _filter_active_run(run).exists():
            return
        if outcome.proposed and run.created_by:
            run.output_changeset = create_changeset(
                study=run.study,
                actor=run.created_by,
                title=run.task_name,
                proposed=apply_constraints(outcome.proposed, run.input_constraints, context.design),
                base=context.design,
            )
        run.result = outcome.result
        if outcome.write:
            outcome.write(run)
        _finish_run(run, RunStatus.COMPLETED)
        audit_data = {
            "changeset_id": run.output_changeset_id,
            "model_id": run.model_id,
            "usage": run.usage_stats,
        }
        log_event(run.study_id, run.created_by, "ai_task_complete", run, data=audit_data)


def _fail_run(run_id: str, message: str) -> None:
    run = AgentRun.objects.get(pk=run_id)
    with lock_study(run.study_id):
        if _filter_active_run(run).exists():
            run.error_message = message
            _finish_run(run, RunStatus.FAILED)
            log_event(run.study_id, run.created_by, "ai_task_fail", run, reason=message)


run_job = JobHandler(f"{__name__}.run_job", _execute_run, _fail_run)
