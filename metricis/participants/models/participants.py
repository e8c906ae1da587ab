"""Participants, their consents, visits and assessments. Every date is the site's calendar date."""

from datetime import datetime
from typing import Self

from django.db import models
from django.urls import reverse

from metricis.core.models import UUIDModel
from metricis.design.artifacts.consent import ConsentVersion
from metricis.design.artifacts.schedule import StudyEventDef
from metricis.design.models import MetadataVersion
from metricis.participants.dates import format_date, to_site_datetime
from metricis.participants.models.provenance import ReconciledRow
from metricis.studies.access import StudyAccess
from metricis.studies.models import Site, Study


class ParticipantStatus(models.TextChoices):
    SCREENING = "screening"
    ON_STUDY = "on_study", "On study"
    COMPLETED = "completed"
    WITHDRAWN = "withdrawn"
    SCREEN_FAILED = "screen_failed", "Screen failed"
    ENDED = "ended", "Ended, reason unknown"


ACTIVE_STATUSES = [ParticipantStatus.SCREENING, ParticipantStatus.ON_STUDY]


class ParticipantQuerySet(models.QuerySet["Participant"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """The participants at the sites that `access` may view."""
        rows = self.filter(study=access.study)
        return rows if access.can("see_all_sites") else rows.filter(site__in=access.list_sites())


class Participant(UUIDModel, ReconciledRow):
    """A pseudonymous participant. `status` is as of now; the three dates give it for any earlier day."""

    BLINDED = ("arm", "arm_code", "actual_arm")

    study = models.ForeignKey(Study, models.PROTECT, related_name="participants", db_index=False)
    site = models.ForeignKey(Site, models.PROTECT, related_name="participants")
    identifier = models.CharField(
        "participant ID", max_length=100, help_text="SDTM's USUBJID, and `participant_id` in the API."
    )
    status = models.CharField(max_length=14, choices=ParticipantStatus, default=ParticipantStatus.SCREENING)
    # Null if they joined before any version was published: `versions.Lineage.of` then gives the first.
    version = models.ForeignKey(MetadataVersion, models.PROTECT, null=True, related_name="participants")
    enrolled_on = models.DateField(null=True, help_text="The first contact: consent or screening.")
    anchor_date = models.DateField(null=True, help_text="Day 0. Null until they start.")
    end_date = models.DateField(null=True)
    end_reason = models.CharField(max_length=200, blank=True)
    died = models.BooleanField(default=False, help_text="A death on study has the status withdrawn.")
    off_treatment_on = models.DateField(null=True, help_text="When treatment ended. Follow-up may go on.")
    # As the EDC spells them. Blank for those never assigned, such as screen failures.
    arm = models.CharField(max_length=200, blank=True)
    arm_code = models.CharField(max_length=200, blank=True)
    actual_arm = models.CharField(max_length=200, blank=True)
    age = models.FloatField(null=True, help_text="In years, at enrolment.")
    sex = models.CharField(max_length=20, blank=True, help_text="F, M, U or INTERSEX.")
    race = models.CharField(max_length=200, blank=True)
    ethnicity = models.CharField(max_length=200, blank=True)
    country = models.CharField(max_length=60, blank=True)
    # The OIDs of visits that an amendment put in this participant's past. They are never "missed".
    excused_visits = models.JSONField(default=list)
    # For each cutover, oldest first: the number of the version that they left, and the date.
    version_moves = models.JSONField(null=True)
    # What the latest DM, DS and SV tables said of their dates and status. See `sdtm.subjects`.
    edc_facts = models.JSONField(null=True)

    objects = ParticipantQuerySet.as_manager()

    class Meta:
        ordering = ["identifier"]
        constraints = [models.UniqueConstraint(fields=["study", "identifier"], name="one_participant_per_id")]
        indexes = [models.Index(fields=["study", "created_at"], name="participants_by_arrival")]

    def __str__(self) -> str:
        return self.identifier

    def get_absolute_url(self) -> str:
        return reverse("participants:participant", args=[self.study_id, self.pk])

    @property
    def is_active(self) -> bool:
        return self.status in ACTIVE_STATUSES


class Consent(UUIDModel, ReconciledRow):
    """One signature. A later one never replaces it. Without `signed_on` it is not counted as given."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    participant = models.ForeignKey(Participant, models.PROTECT, related_name="consents")
    version = models.ForeignKey(MetadataVersion, models.PROTECT, null=True, related_name="+")
    # Blank when the design defines no consent, or when an import does not say which was signed.
    consent_oid = models.CharField(max_length=200, blank=True)
    consent_version = models.IntegerField(null=True)
    kind = models.CharField(max_length=10, default="main")
    signed_on = models.DateField(null=True)
    options = models.JSONField(default=dict, help_text="Each optional part's code, and whether it is agreed.")
    imported = models.BooleanField(default=False)

    class Meta:
        ordering = ["created_at"]

    def __str__(self) -> str:
        return f"{self.participant} consent"

    @property
    def definition(self) -> ConsentVersion | None:
        return self.version.design.get(ConsentVersion, self.consent_oid) if self.version else None

    @property
    def title(self) -> str:
        return f"{self.definition.name} v{self.consent_version}" if self.definition else "Informed consent"

    @property
    def answers(self) -> list[tuple[str, bool]]:
        """Each optional part in the wording that was signed, and whether it was agreed to."""
        wording = {option.code: option.text for option in self.definition.options} if self.definition else {}
        return [(wording.get(code, code), agreed) for code, agreed in self.options.items()]


class Visit(ReconciledRow):
    """A visit that took place. Planned visits are not stored: `timeline.build_timeline` computes them."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    participant = models.ForeignKey(Participant, models.PROTECT, related_name="visits")
    # The version it was done under, whose window judges it.
    version = models.ForeignKey(MetadataVersion, models.PROTECT, null=True, related_name="+", db_index=False)
    event_oid = models.CharField(max_length=200, blank=True, help_text="Blank if it matches no design visit.")
    name = models.CharField(max_length=200)
    number = models.CharField(max_length=40, blank=True)
    start = models.CharField(max_length=40, blank=True, help_text="ISO 8601, perhaps partial: 2013-07.")
    start_date = models.DateField(null=True, help_text="Null unless `start` is a whole date.")
    recorded_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.participant} {self.name}"


class AssessmentStatus(models.TextChoices):
    QUEUED = "queued"
    HELD = "held"
    IN_PROGRESS = "in_progress", "In progress"
    COMPLETED = "completed"
    CANCELLED = "cancelled"


DATE_TOLERANCE_DAYS = 7
"""How far outside its window an assessment may be completed with no warning."""
OPEN_STATUSES = [AssessmentStatus.QUEUED, AssessmentStatus.HELD, AssessmentStatus.IN_PROGRESS]


class Assessment(UUIDModel):
    """A queue entry: one battery at one visit. Once completed, only its dates can change."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    participant = models.ForeignKey(Participant, models.PROTECT, related_name="assessments")
    version = models.ForeignKey(MetadataVersion, models.PROTECT, related_name="+", db_index=False)
    event_oid = models.CharField(max_length=200)
    battery_oid = models.CharField(max_length=200)
    battery_version = models.IntegerField()
    status = models.CharField(max_length=12, choices=AssessmentStatus, default=AssessmentStatus.QUEUED)
    due_on = models.DateField(null=True)
    due_time = models.TimeField(null=True, help_text="The site's wall-clock time, if one is booked.")
    # The consent it was started under.
    consent = models.ForeignKey(Consent, models.PROTECT, null=True, related_name="+", db_index=False)
    completed_on = models.DateField(null=True)
    replaces = models.OneToOneField("self", models.PROTECT, null=True, related_name="replaced_by")

    def __str__(self) -> str:
        return f"{self.participant} assessment"

    @property
    def visit_name(self) -> str:
        return self.version.design.get_name(("study_event_def", self.event_oid))

    @property
    def battery_name(self) -> str:
        return self.version.design.get_name(("battery_version", self.battery_oid))

    @property
    def date_warning(self) -> str:
        """Says so if it was completed far outside the window of its visit."""
        visit = self.version.design.get(StudyEventDef, self.event_oid)
        if not (visit and self.due_on and self.completed_on):
            return ""
        days = (self.completed_on - self.due_on).days
        allowed = (visit.window_after if days > 0 else visit.window_before) or 0
        if abs(days) <= allowed + DATE_TOLERANCE_DAYS:
            return ""
        side = "after" if days > 0 else "before"
        return f"It was completed {abs(days)} days {side} its visit's date, {format_date(self.due_on)}."

    @property
    def due_at(self) -> datetime | None:
        if self.due_on is None or self.due_time is None:
            return None
        return to_site_datetime(self.due_on, self.due_time, self.participant.site.time_zone)
