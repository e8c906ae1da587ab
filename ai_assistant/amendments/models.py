"""Impact reports and their per-participant rows.

A report is a dated snapshot, and is not updated afterwards.
"""

from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from ai_assistant.models import AgentRun
from changesets.models import ChangeSet
from metricis.core.models import UUIDModel
from metricis.design.models import MetadataVersion
from metricis.participants.models import Participant
from metricis.studies.access import StudyAccess
from metricis.studies.models import Study

PERMISSION = "see_impact_reports"


class ImpactReportQuerySet(models.QuerySet["ImpactReport"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Completed reports. Raises `PermissionDeniedError` if the role may not see ChangeSets."""
        access.require(PERMISSION)
        return self.filter(study=access.study, changeset__isnull=False)


class ImpactReport(UUIDModel):
    """Read its counts and rows through `FilteredImpactReport`, which applies blinding.

    Until its run completes, `changeset` is null and the report is not visible.
    """

    study = models.ForeignKey(Study, models.PROTECT, related_name="impact_reports")
    run = models.OneToOneField(AgentRun, models.PROTECT, related_name="impact_report")
    changeset = models.ForeignKey(ChangeSet, models.PROTECT, null=True, related_name="impact_reports")
    plan_changeset = models.ForeignKey(
        ChangeSet, models.PROTECT, null=True, related_name="+", help_text="The one with the cutover plan."
    )
    title = models.CharField(max_length=300)
    as_of = models.DateField()
    from_version = models.PositiveIntegerField(null=True, help_text="Null if none was published.")
    design_hash = models.CharField(max_length=64, help_text="Of the amended design that was assessed.")
    summary = models.TextField()
    changes = models.JSONField(default=list)
    affected = models.JSONField(default=dict, help_text="Names of visits, forms, batteries and consents.")
    unread = models.JSONField(default=list, help_text="Clauses that are not in the report, and why.")
    readings = models.JSONField(default=list, help_text="How each clause of a description was read.")
    comparison = models.JSONField(default=dict, help_text="Of an amended protocol with the earlier one.")
    plan = models.JSONField(null=True, help_text="The cutover plan that the counts assume.")
    proposed_steps = models.JSONField(default=list, help_text="The checklist before any reviewer's edits.")
    totals = models.JSONField(default=dict)
    by_site = models.JSONField(default=dict)
    narratives = models.JSONField(default=dict, help_text="By kind of impact, written by code.")
    wording = models.JSONField(default=dict, help_text="Claude's `summary` and `narratives`, if checked.")
    withheld = models.JSONField(default=list, help_text="Changed visits that blinding keeps uncounted.")
    tells_arms = models.BooleanField(default=False, help_text="Made unblinded, of visits that differ by arm.")

    objects = ImpactReportQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("amendments:impact-report", args=[self.study_id, self.pk])


class ImpactRow(models.Model):
    """One participant's part of a report. Rows are written in the order in which they are shown."""

    report = models.ForeignKey(ImpactReport, models.CASCADE, related_name="rows", db_index=False)
    participant = models.ForeignKey(
        Participant, models.DO_NOTHING, related_name="+", db_index=False, db_constraint=False
    )
    identifier = models.CharField(max_length=100)
    site = models.CharField(max_length=100)
    result = models.CharField(max_length=20)
    kinds = models.TextField(help_text="The totals that count them, each between spaces: ' added notice '.")
    narrative = models.TextField()
    detail = models.TextField(help_text="JSON: their visits, queue entries and the consents they owe.")

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["report", "id"], name="impact_rows_in_order")]

    def __str__(self) -> str:
        return self.identifier


class ChecklistStatus(models.TextChoices):
    OPEN = "open"
    DONE = "done"
    NOT_APPLICABLE = "not_applicable"


class ChecklistEntry(models.Model):
    """The status of one step of a published version's cutover checklist. A step with no entry is open."""

    version = models.ForeignKey(MetadataVersion, models.PROTECT, related_name="+")
    number = models.PositiveIntegerField(help_text="The step's position in the signed plan, from 1.")
    status = models.CharField(max_length=20, choices=ChecklistStatus, default=ChecklistStatus.OPEN)
    person = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    done_on = models.DateField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "number"], name="one_entry_per_checklist_step")
        ]

    def __str__(self) -> str:
        return f"{self.version}, step {self.number}"
