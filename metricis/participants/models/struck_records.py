"""Records that were struck out. They are moved out of their tables, so no query or join can return them."""

from typing import Self

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from metricis.core.models import UUIDModel
from metricis.studies.access import StudyAccess
from metricis.studies.models import Site, Study


class StruckRecordQuerySet(models.QuerySet["StruckRecord"]):
    def visible_to(self, access: StudyAccess) -> Self:
        records = self.filter(study=access.study).select_related("actor", "site").defer("snapshot")
        if not access.can("see_all_sites"):
            records = records.filter(site__in=access.list_sites())
        return records if access.can_view_arms else records.filter(is_blinded=False)


class StruckRecord(UUIDModel):
    study = models.ForeignKey(Study, models.PROTECT, related_name="struck_records", db_index=False)
    site = models.ForeignKey(Site, models.PROTECT, related_name="+", db_index=False)
    identifier = models.CharField(max_length=100, help_text="The participant's ID.")
    kind = models.CharField(max_length=20, help_text='The table, such as "participants" or "visits".')
    row_id = models.CharField(max_length=36)
    label = models.TextField()
    is_blinded = models.BooleanField(default=False)
    reason = models.TextField()
    actor = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    snapshot = models.JSONField(help_text="The removed rows and references, for restoring them.")
    edc_row = models.JSONField(
        null=True, encoder=DjangoJSONEncoder, help_text="The row as the EDC has it. Imports leave it out."
    )

    objects = StruckRecordQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["study", "identifier"], name="struck_records_by_participant")]

    def __str__(self) -> str:
        return f"{self.identifier} struck-out record"


class FirstEnrolment(models.Model):
    """When the study's first participant joined. Stored once that participant is removed, because the
    study's starting version depends on it."""

    study = models.OneToOneField(Study, models.PROTECT, primary_key=True, related_name="+")
    joined_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"First enrolment at {self.joined_at}"
