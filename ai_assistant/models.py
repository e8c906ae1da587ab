from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from ai_assistant.registry import get_task_registry
from changesets.models import ChangeSet
from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study


class RunStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


ACTIVE_STATUSES = [RunStatus.PENDING, RunStatus.RUNNING]


class AgentRunQuerySet(models.QuerySet["AgentRun"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Runs of tasks that the user may start or, with `see_changesets`, that propose changes."""
        task_types = [
            task.task_type
            for task in get_task_registry().values()
            if access.can(task.permission) or (task.proposes and access.can("see_changesets"))
        ]
        return self.filter(study=access.study, task_type__in=task_types)


class AgentRun(UUIDModel):
    """One execution of a task. `created_by` is null when the system started it."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="runs")
    task_type = models.CharField(max_length=40)
    task_name = models.CharField(max_length=300)
    status = models.CharField(max_length=10, choices=RunStatus, default=RunStatus.PENDING)
    progress = models.CharField(max_length=300, blank=True)
    input_artifacts = models.JSONField(default=dict)
    input_constraints = models.JSONField(default=list)
    output_changeset = models.OneToOneField(ChangeSet, models.PROTECT, null=True, related_name="run")
    result = models.JSONField(default=dict, help_text="What the task found, apart from any ChangeSet.")
    error_message = models.TextField(blank=True)
    model_id = models.CharField(max_length=100, blank=True)
    model_note = models.TextField(blank=True, help_text="Whether the model was used and, if not, why.")
    usage_stats = models.JSONField(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)

    objects = AgentRunQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        verbose_name = "run"

    def __str__(self) -> str:
        return self.task_name

    def get_absolute_url(self) -> str:
        return reverse("ai_assistant:run", args=[self.study_id, self.pk])

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE_STATUSES

    @property
    def seconds(self) -> float | None:
        return (self.completed_at - self.created_at).total_seconds() if self.completed_at else None
