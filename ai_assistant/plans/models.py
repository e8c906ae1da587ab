"""A plan is a stored graph of steps. A message is one request in a person's conversation, and its answer."""

from datetime import timedelta
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.urls import reverse
from django.utils.module_loading import import_string

from ai_assistant.models import AgentRun
from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

USER = settings.AUTH_USER_MODEL
PLAN_TIMEOUT = timedelta(minutes=30)
"""How long a plan waits for approval, and how long after it a step may still start."""


class PlanStatus(models.TextChoices):
    PENDING = "pending"
    EXECUTING = "executing"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"


class StepStatus(models.TextChoices):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"
    ROLLED_BACK = "rolled_back", "Rolled back"


class ToolRisk(models.TextChoices):
    READ_ONLY = "read_only", "Read only"
    LOW = "low", "Low risk"
    MEDIUM = "medium", "Medium risk"
    HIGH = "high", "High risk"


OPEN = [PlanStatus.PENDING, PlanStatus.EXECUTING]
UNFINISHED = [StepStatus.PENDING, StepStatus.RUNNING]


class Plan(UUIDModel):
    study = models.ForeignKey(Study, models.PROTECT, related_name="plans")
    request = models.TextField()
    status = models.CharField(max_length=10, choices=PlanStatus, default=PlanStatus.PENDING)
    notes = models.JSONField(default=list, help_text="How the request's words were taken.")
    model_note = models.TextField(blank=True, help_text="Whether Claude was used and, if not, why.")
    digest = models.CharField(max_length=64, help_text="A hash of the steps. Approval is of this.")
    expires_at = models.DateTimeField()
    created_by = models.ForeignKey(USER, models.PROTECT, related_name="+")
    approved_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    approved_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.request[:200]

    def get_absolute_url(self) -> str:
        return reverse("plans:plan", args=[self.study_id, self.pk])

    @property
    def is_open(self) -> bool:
        return self.status in OPEN


class Step(UUIDModel):
    """A parameter value such as "$s1" refers to the id returned by the step with that key."""

    plan = models.ForeignKey(Plan, models.PROTECT, related_name="steps")
    position = models.PositiveSmallIntegerField()
    key = models.CharField(max_length=20)
    tool = models.CharField(max_length=60)
    risk = models.CharField(max_length=10, choices=ToolRisk)
    title = models.TextField()
    details = models.JSONField(default=list)
    parameters = models.JSONField()
    depends_on = models.JSONField(default=list, help_text="The keys of the steps that must complete first.")
    basis = models.JSONField(default=dict, help_text="The fingerprint of each record as it was planned on.")
    locks = models.JSONField(default=list, help_text="No two running steps hold the same one.")
    status = models.CharField(max_length=12, choices=StepStatus, default=StepStatus.PENDING)
    queued = models.BooleanField(default=False)
    confirmed_by = models.ForeignKey(USER, models.PROTECT, null=True, related_name="+")
    run = models.OneToOneField(AgentRun, models.PROTECT, null=True, related_name="plan_step")
    result = models.JSONField(null=True)
    unblinded = models.BooleanField(default=False, help_text="The result was made with arms in view.")
    error = models.TextField(blank=True)
    checkpoint = models.JSONField(null=True, help_text="What rollback needs. Null if nothing was written.")
    started_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["plan", "key"], name="one_step_per_key")]

    def __str__(self) -> str:
        return self.title

    @property
    def needs_confirmation(self) -> bool:
        return self.risk == ToolRisk.HIGH and self.status == StepStatus.PENDING and not self.confirmed_by_id

    @property
    def can_roll_back(self) -> bool:
        return self.status == StepStatus.COMPLETED and self.checkpoint is not None


class MessageQuerySet(models.QuerySet["Message"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """The user's own conversation."""
        return self.filter(study=access.study, author=access.user)


class Message(UUIDModel):
    """Its answer is a plan, or else `reply`. Each of `choices` has a `label` and a whole `request`."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    author = models.ForeignKey(USER, models.PROTECT, related_name="+")
    text = models.TextField()
    plan = models.OneToOneField(Plan, models.PROTECT, null=True, related_name="message")
    reply = models.TextField(blank=True)
    choices = models.JSONField(default=list)

    objects = MessageQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.text[:200]


@receiver(post_save, sender=AgentRun)
def _requeue_waiting_step(instance: AgentRun, **others: Any) -> None:
    """A step that started a task holds no worker while it waits. It is queued again when the run ends."""
    if not instance.is_active:
        for step in Step.objects.filter(run=instance, status=StepStatus.RUNNING):
            import_string("ai_assistant.plans.execution.step_job").enqueue(step.pk)
