from datetime import date
from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from ai_assistant.models import AgentRun
from ai_assistant.oversight.registry import AGENT_DEFINITIONS, ELIGIBILITY, SUSAR, AgentDefinition
from metricis.core.models import UUIDModel
from metricis.participants.models import Participant
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study


class Charter(models.Model):
    """A study's oversight settings. Read them through `study_settings.py`."""

    study = models.OneToOneField(Study, models.PROTECT, primary_key=True, related_name="+")
    safety = models.JSONField(default=dict)
    conduct = models.JSONField(default=dict)

    def __str__(self) -> str:
        return "Oversight settings"


class FindingStatus(models.TextChoices):
    OPEN = "open"
    DECIDED = "decided"


class FindingQuerySet(models.QuerySet["Finding"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Findings that the user's role decides. Open ones come first: urgent, and then by due date."""
        task_types = [name for name, agent in AGENT_DEFINITIONS.items() if access.can(agent.permission)]
        return self.filter(study=access.study, task_type__in=task_types).order_by(
            models.F("decided_at").desc(nulls_first=True),
            "-urgent",
            models.F("due_on").asc(nulls_last=True),
            "created_at",
            "pk",
        )


class Finding(UUIDModel):
    """An agent's verdict on one subject. Runs keep it current while it is open; only a person closes it."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="findings", db_index=False)
    task_type = models.CharField(max_length=40)
    key = models.CharField(max_length=64, help_text="Stands for its subject.")
    runs = models.ManyToManyField(AgentRun, related_name="findings", help_text="Each run that found it.")
    participant = models.ForeignKey(Participant, models.PROTECT, null=True, related_name="+")
    status = models.CharField(max_length=10, choices=FindingStatus, default=FindingStatus.OPEN)
    title = models.CharField(max_length=300)
    verdict = models.CharField(max_length=20)
    rule_verdict = models.CharField(max_length=20, help_text="What the rules found, before any model.")
    reasons = models.JSONField(default=list)
    missing = models.JSONField(default=list, help_text="Data that is needed, and how to supply it.")
    detail = models.JSONField(default=dict)
    model = models.JSONField(default=dict, help_text="What Claude said and cost, or why it was not used.")
    fallback = models.BooleanField(default=False, help_text="The model failed, or needed data is missing.")
    due_on = models.DateField(null=True)
    urgent = models.BooleanField(default=False)
    lapsed = models.BooleanField(default=False, help_text="The latest run no longer finds it.")
    basis = models.CharField(max_length=64, help_text="A hash of the facts that a decision rests on.")
    weight = models.PositiveIntegerField(default=0, help_text="How many cases the evidence has.")
    revision = models.PositiveIntegerField(
        default=1, help_text="Rises when those facts or the verdict change."
    )
    assessed_at = models.DateTimeField(help_text="When the data was read.")
    referred_at = models.DateTimeField(null=True, help_text="When it was referred to the ethics board.")
    outcome = models.CharField(max_length=20, blank=True, help_text="What people decided.")
    agreed = models.BooleanField(null=True, help_text="Null if undecided, or if the agent left it open.")
    decided_at = models.DateTimeField(null=True)

    objects = FindingQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["study", "task_type", "status"], name="findings_by_inbox"),
            models.Index(fields=["study", "task_type", "key"], name="findings_by_subject"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["study", "task_type", "key"],
                condition=models.Q(status="open"),
                name="one_open_finding",
            )
        ]

    def __str__(self) -> str:
        """Shown to blinded users in the audit trail, so it must not include `title`."""
        return f"{self.agent_definition.name} finding {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("oversight:finding", args=[self.study_id, self.pk])

    @property
    def agent_definition(self) -> AgentDefinition:
        return AGENT_DEFINITIONS[self.task_type]

    @property
    def is_open(self) -> bool:
        return self.status == FindingStatus.OPEN

    @property
    def overdue(self) -> bool:
        """A decided finding is overdue for as long as an expedited report that it raised is."""
        if self.is_open:
            return (self.due_on or date.max) < timezone.localdate()
        return self.task_type == SUSAR.task_type and any(r.overdue for r in self.safety_reports.all())

    @property
    def decision_url(self) -> str:
        """The page on which to decide it: for a current eligibility finding, the checklist."""
        if (
            self.task_type == ELIGIBILITY.task_type
            and self.participant_id
            and self.is_open
            and not self.lapsed
        ):
            return reverse("oversight:checklist", args=[self.study_id, self.participant_id])
        return self.get_absolute_url()


class Decision(UUIDModel):
    """One reviewer's decision on one revision of a finding, or their referral or reopening of it."""

    finding = models.ForeignKey(Finding, models.PROTECT, related_name="decisions")
    revision = models.PositiveIntegerField()
    reviewer = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    verdict = models.CharField(max_length=30)
    reason = models.TextField()
    open_criteria = models.JSONField(
        default=list, help_text="The criteria that were unanswered or failed when ELIGIBLE was decided."
    )

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"Decision on {self.finding}"


class Report(UUIDModel):
    """The tables and charts of one run.

    The report of a system-started run is deleted when the next is stored.
    """

    run = models.OneToOneField(AgentRun, models.PROTECT, related_name="oversight_report")
    content = models.JSONField()

    def __str__(self) -> str:
        return f"Report of {self.run}"


class SafetyReportKind(models.TextChoices):
    INITIAL = "initial"
    FULL = "full"
    FOLLOW_UP = "follow_up", "Follow-up"


class SafetyReportQuerySet(models.QuerySet["SafetyReport"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Owed reports come first: those with no deadline yet, and then by deadline."""
        reports = self.filter(study=access.study) if access.can(SUSAR.permission) else self.none()
        return reports.order_by(
            models.F("sent_on").desc(nulls_first=True), models.F("due_on").asc(nulls_first=True), "created_at"
        )

    def filter_active(self) -> Self:
        """Reports that are owed or sent."""
        return self.filter(cancelled_at=None)

    def filter_owed(self) -> Self:
        return self.filter(cancelled_at=None, sent_on=None)


class SafetyReport(UUIDModel):
    """An expedited report on a confirmed SUSAR. It is owed until it is recorded as sent, or cancelled."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="safety_reports")
    finding = models.ForeignKey(Finding, models.PROTECT, related_name="safety_reports")
    # The report outlives a participant or an adverse event that is struck out.
    participant = models.ForeignKey(Participant, models.PROTECT, null=True, related_name="+")
    participant_identifier = models.CharField(max_length=100)
    event_id = models.UUIDField(db_index=True)
    kind = models.CharField(max_length=10, choices=SafetyReportKind)
    due_on = models.DateField(null=True, help_text="Null until the date of awareness or receipt is known.")
    period_days = models.PositiveSmallIntegerField(help_text="The calendar days allowed: 7 or 15.")
    facts = models.JSONField(
        default=dict, help_text="The event's values, from which new information is told."
    )
    changes = models.JSONField(default=dict, help_text="The new information that raised it: [old, new].")
    received_on = models.DateField(null=True, help_text="When the sponsor received a follow-up's news.")
    sent_on = models.DateField(null=True)
    recipient = models.CharField(max_length=300, blank=True)
    reference = models.CharField(max_length=200, blank=True)
    recorded_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    cancelled_at = models.DateTimeField(null=True)
    cancellation_reason = models.TextField(blank=True)

    objects = SafetyReportQuerySet.as_manager()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        """Shown to blinded users in the audit trail, so it names no participant or term."""
        return f"Expedited report {str(self.pk)[:8]}"

    def get_absolute_url(self) -> str:
        return reverse("oversight:expedited-report", args=[self.study_id, self.pk])

    @property
    def participant_label(self) -> str:
        return self.participant.identifier if self.participant else self.participant_identifier

    @property
    def is_owed(self) -> bool:
        return self.sent_on is None and self.cancelled_at is None

    @property
    def urgent(self) -> bool:
        return self.is_owed and self.due_on is None

    @property
    def overdue(self) -> bool:
        return self.is_owed and (self.due_on or date.max) < timezone.localdate()

    @property
    def days_late(self) -> int | None:
        """0 if it was sent on time. None if it is unsent or has no deadline."""
        return max(0, (self.sent_on - self.due_on).days) if self.sent_on and self.due_on else None

    @property
    def status(self) -> str:
        if self.is_owed:
            return "overdue" if self.overdue else "owed"
        return "cancelled" if self.cancelled_at else "sent_late" if self.days_late else "sent"


class ChecklistAnswer(UUIDModel):
    """A Yes or No on the eligibility checklist. It applies only while the criterion has the same text."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="+")
    criterion_oid = models.CharField(max_length=200)
    criterion_text = models.TextField()
    answer = models.BooleanField(null=True, help_text="Null withdraws the earlier answer.")

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"Answer to {self.criterion_oid}"


class EligibilityOverride(UUIDModel):
    """A participant's start without an eligible decision."""

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="eligibility_overrides")
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, null=True, related_name="+")
    was_excluded = models.BooleanField(help_text="False if their eligibility was undecided.")
    reason = models.TextField()

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"Start of {self.participant} without an eligible decision"
