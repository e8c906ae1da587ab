"""Models for concept sets, cohorts, generations and exports. Deletion is soft, so a row can be restored."""

import hashlib
import json
from functools import cached_property
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import models
from django.dispatch import receiver
from django.urls import reverse

from metricis.cohorts.schemas import DOMAINS, CohortDefinition, ConceptSetSpec
from metricis.core.models import UUIDModel
from metricis.participants.signals import data_changed
from metricis.studies.models import Study


def hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class Named(UUIDModel):
    STATE: tuple[str, ...]

    study = models.ForeignKey(Study, models.PROTECT, related_name="+")
    name = models.CharField(max_length=200)
    deleted = models.BooleanField(default=False)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        abstract = True
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("name", "deleted", *self.STATE)}

    @property
    def fingerprint(self) -> str:
        return hash_json(self.state)


class ConceptSet(Named):
    STATE = ("domain", "concepts")

    domain = models.CharField(max_length=20, choices=list(DOMAINS.items()))
    concepts = models.JSONField(default=list)

    def get_absolute_url(self) -> str:
        return reverse("cohorts:concept-set", args=[self.study_id, self.pk])

    @property
    def spec(self) -> ConceptSetSpec:
        return ConceptSetSpec.model_validate({name: getattr(self, name) for name in ("name", *self.STATE)})


class Cohort(Named):
    STATE = ("criteria",)

    criteria = models.JSONField(default=dict)
    current = models.ForeignKey("Generation", models.SET_NULL, null=True, related_name="+")

    def get_absolute_url(self) -> str:
        return reverse("cohorts:cohort", args=[self.study_id, self.pk])

    @property
    def definition(self) -> CohortDefinition:
        return CohortDefinition.model_validate(self.criteria)


class Generation(UUIDModel):
    """A snapshot of a cohort's members and attrition."""

    cohort = models.ForeignKey(Cohort, models.PROTECT, related_name="generations")
    count = models.PositiveIntegerField()
    total = models.PositiveIntegerField(help_text="Participants in the study.")
    attrition = models.JSONField()
    members = models.TextField(help_text="Participants' keys in hex, by participant ID, with spaces between.")
    basis = models.CharField(max_length=64, help_text="A hash of the definition and its concept sets.")
    data_revision = models.PositiveIntegerField()
    uses_arms = models.BooleanField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return f"{self.cohort} ({self.count})"

    @cached_property
    def keys(self) -> list[str]:
        return self.members.split()


class Export(UUIDModel):
    """A CSV file of a generation's participants, kept as it was made."""

    generation = models.ForeignKey(Generation, models.PROTECT, related_name="exports")
    filename = models.CharField(max_length=220)
    packed = models.BinaryField(help_text="Compressed with zlib.")
    sha256 = models.CharField(max_length=64)
    has_arms = models.BooleanField()
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    def __str__(self) -> str:
        return self.filename


class DataRevision(models.Model):
    """A counter that is incremented whenever the data that cohorts read changes."""

    study = models.OneToOneField(Study, models.PROTECT, primary_key=True, related_name="+")
    number = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.number)


def get_data_revision(study_id: UUID) -> int:
    return DataRevision.objects.filter(pk=study_id).values_list("number", flat=True).first() or 0


@receiver(data_changed)
def _update_data_revision(study: Study, kinds: set[str], **others: Any) -> None:
    if kinds - {"screening_values"}:
        DataRevision.objects.update_or_create(
            study=study, defaults={"number": get_data_revision(study.pk) + 1}
        )


def list_concept_sets(study: Study) -> models.QuerySet[ConceptSet]:
    return ConceptSet.objects.filter(study=study, deleted=False)


def list_cohorts(study: Study) -> models.QuerySet[Cohort]:
    cohorts = Cohort.objects.filter(study=study, deleted=False)
    return cohorts.select_related("current").defer("current__members")
