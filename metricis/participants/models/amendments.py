"""Models for site activations, cutovers, moves and to-dos."""

from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from metricis.core.models import UUIDModel
from metricis.design.models import MetadataVersion
from metricis.participants.models.participants import ACTIVE_STATUSES, Participant
from metricis.studies.access import StudyAccess
from metricis.studies.models import Site, Study


class SiteActivation(UUIDModel):
    """A version is live at a site. With `hazard_reason` and no `approved_on`, approval is still owed."""

    site = models.ForeignKey(Site, models.PROTECT, related_name="activations")
    version = models.ForeignKey(MetadataVersion, models.PROTECT, related_name="activations")
    live_on = models.DateField(help_text="The later of publication and approval.")
    approved_on = models.DateField(null=True)
    reference = models.CharField(max_length=200, blank=True, help_text="The approval letter's reference.")
    hazard_reason = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["site", "version"], name="one_activation_per_version")]

    def __str__(self) -> str:
        return f"Site {self.site.code}, version {self.version.number}"


class CutoverStatus(models.TextChoices):
    PREVIEWING = "previewing", "Dry run under way"
    PREVIEWED = "previewed", "Dry run"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"


class CutoverQuerySet(models.QuerySet["Cutover"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """A cutover made while the study was open-label is hidden if the study is blinded later."""
        cutovers = self.filter(study=access.study).select_related("version", "actor")
        return cutovers if access.can_view_arms else cutovers.filter(tells_arms=False)


class Cutover(UUIDModel):
    """A dry run and, once it is started, the real run. Unless `tells_arms`, blinded readers may see it."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="cutovers")
    version = models.ForeignKey(MetadataVersion, models.PROTECT, related_name="cutovers")
    status = models.CharField(max_length=10, choices=CutoverStatus, default=CutoverStatus.PREVIEWED)
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    tells_arms = models.BooleanField(default=False, help_text="It covers visits that only some arms have.")
    expected = models.JSONField(default=dict, help_text="The dry run's totals, by site code.")
    totals = models.JSONField(default=dict, help_text="What has been done so far, by site code.")
    done = models.PositiveIntegerField(default=0)
    total = models.PositiveIntegerField(default=0)
    last_identifier = models.CharField(max_length=100, blank=True, help_text="Where a resumed run goes on.")
    error_message = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True)
    completed_at = models.DateTimeField(null=True)

    objects = CutoverQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]

    def __str__(self) -> str:
        return f"Cutover to version {self.version.number}"

    def get_absolute_url(self) -> str:
        return reverse("participants:cutover", args=[self.study_id, self.pk])

    @property
    def is_busy(self) -> bool:
        return self.status in (CutoverStatus.PREVIEWING, CutoverStatus.RUNNING)

    @property
    def has_dry_run(self) -> bool:
        """False while the dry run is being made, and if that failed."""
        return self.status == CutoverStatus.PREVIEWED or self.started_at is not None


class Move(models.Model):
    """One participant in one cutover: the dry run's narrative (`reviewed`) and the real
    run's (`outcome`).
    """

    cutover = models.ForeignKey(Cutover, models.PROTECT, related_name="moves", db_index=False)
    participant = models.ForeignKey(Participant, models.PROTECT, related_name="+", db_index=False)
    reviewed = models.TextField(blank=True, help_text="Blank if the dry run had nothing for them.")
    outcome = models.TextField(blank=True, help_text="Blank until the real run reaches them.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cutover", "participant"], name="one_move_each")]

    def __str__(self) -> str:
        return self.outcome or self.reviewed


class TodoQuerySet(models.QuerySet["Todo"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """Soonest first. Nothing is left to do for someone who has left the study."""
        todos = self.filter(participant__study=access.study)
        if not access.can("see_all_sites"):
            todos = todos.filter(participant__site__in=access.list_sites())
        todos = todos.filter(
            models.Q(participant__status__in=ACTIVE_STATUSES) | models.Q(done_at__isnull=False)
        )
        todos = todos if access.can_view_arms else todos.filter(tells_arm=False)
        return todos.order_by(
            models.F("due_on").asc(nulls_last=True), "participant__identifier", "kind", "pk"
        )


class Todo(UUIDModel):
    """What an amendment asks of a site's coordinators. A re-consent closes itself when it is recorded."""

    class Kind(models.TextChoices):
        RECONSENT = "reconsent", "Re-consent"
        NOTICE = "notice", "Give notice"
        SCHEDULE = "schedule", "Update bookings"

    participant = models.ForeignKey(Participant, models.PROTECT, related_name="todos")
    version = models.ForeignKey(MetadataVersion, models.PROTECT, related_name="+", db_index=False)
    kind = models.CharField(max_length=10, choices=Kind)
    text = models.TextField()
    tells_arm = models.BooleanField(default=False)
    due_on = models.DateField(null=True)
    done_at = models.DateTimeField(null=True)
    from_version = models.IntegerField(null=True, help_text="The version that the bookings were made for.")
    is_replaced = models.BooleanField(default=False, help_text="A later amendment closed it.")

    objects = TodoQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.participant} to-do"
