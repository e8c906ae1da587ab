from collections.abc import Mapping
from functools import partial
from typing import Self

from django.conf import settings
from django.db import models
from django.urls import reverse

from metricis.core.models import UUIDModel
from metricis.design import content as stored
from metricis.design.artifacts import Key
from metricis.design.design import Design
from metricis.design.outline import load_lazy_design
from metricis.studies.access import StudyAccess
from metricis.studies.models import Signature, Study


class VersionStatus(models.TextChoices):
    DRAFT = "draft"
    IN_REVIEW = "in_review"
    APPROVED = "approved"
    PUBLISHED = "published"
    SUPERSEDED = "superseded"


RELEASED_STATUSES = [VersionStatus.PUBLISHED, VersionStatus.SUPERSEDED]
SUMMARY_FIELDS = [
    "study",
    "number",
    "status",
    "content_hash",
    "approval",
    "created_at",
    "submitted_at",
    "published_at",
    "id",
]


class MetadataVersionQuerySet(models.QuerySet["MetadataVersion"]):
    def visible_to(self, access: StudyAccess) -> Self:
        """The study's versions, without drafts unless `access` may view them."""
        versions = self.filter(study=access.study).select_related("approval__user")
        return versions if access.can("see_draft_versions") else versions.filter(status__in=RELEASED_STATUSES)

    def without_content(self) -> Self:
        """For lists of versions. The `design` of a released one then loads its forms only on demand."""
        return self.only(*SUMMARY_FIELDS)


class MetadataVersion(UUIDModel):
    """One numbered state of a study's design. Only the newest can be unpublished."""

    study = models.ForeignKey(Study, models.PROTECT, related_name="versions")
    number = models.PositiveIntegerField()
    status = models.CharField(max_length=12, choices=VersionStatus, default=VersionStatus.DRAFT)
    content = models.TextField()
    content_hash = models.CharField(max_length=64)
    authors = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    approval = models.OneToOneField(Signature, models.PROTECT, null=True, related_name="+")
    return_reason = models.TextField(blank=True)
    submitted_at = models.DateTimeField(null=True)
    published_at = models.DateTimeField(null=True)

    objects = MetadataVersionQuerySet.as_manager()

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_version_per_number")]
        # A covering index: SQLite would otherwise read through `content` to reach the columns after it.
        indexes = [models.Index(fields=SUMMARY_FIELDS, name="version_summaries")]

    def __str__(self) -> str:
        return f"Version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("design_editor:version", args=[self.study_id, self.pk])

    @property
    def design(self) -> Design:
        if self._is_content_deferred:
            # The cached design outlives this instance, so its loader holds only the hash.
            return load_lazy_design(
                self.content_hash, self._read_outline, partial(_load_released_design, self.content_hash)
            )
        return self._load_content().design

    @property
    def _is_content_deferred(self) -> bool:
        """Only released content is immutable, and so safe to read later than the rest of the row."""
        return self.is_released and "content" not in vars(self)

    def _read_outline(self) -> str:
        return VersionOutline.objects.get(version=self).text

    def _load_content(self) -> stored.VersionContent:
        if not self.is_released and "content" not in vars(self):
            self.refresh_from_db(fields=["content", "content_hash"])
        return stored.load_content(self.content_hash, lambda: self.content)

    @property
    def entries(self) -> Mapping[Key, stored.ArtifactEntry]:
        return self._load_content().entries

    @property
    def artifacts(self) -> list[stored.ArtifactEntry]:
        return list(self.entries.values())

    @property
    def is_released(self) -> bool:
        return self.status in RELEASED_STATUSES

    @property
    def signatures(self) -> list[Signature]:
        """The signatures that are valid for the current content. Voided ones remain in the audit trail."""
        if self.approval is None:
            return []
        actual_hash = self.content_hash if self._is_content_deferred else stored.hash_content(self.content)
        return [self.approval] if self.approval.content_hash == actual_hash else []


class VersionOutline(models.Model):
    """The part of a released version's content that `LazyDesign` reads. It is written at publication."""

    version = models.OneToOneField(MetadataVersion, models.PROTECT, primary_key=True, related_name="+")
    text = models.TextField()

    def __str__(self) -> str:
        return f"Outline of {self.version}"


def _load_released_design(content_hash: str) -> Design:
    versions = MetadataVersion.objects.filter(content_hash=content_hash, status__in=RELEASED_STATUSES)

    def read_content() -> str:
        return MetadataVersion.objects.values_list("content", flat=True).get(
            pk=versions.values_list("pk", flat=True)[0]
        )

    return stored.load_content(content_hash, read_content).design


def get_working_design(study: Study) -> Design:
    """The design that new proposals are compared with: the newest version's, published or not."""
    newest = study.versions.last()
    return newest.design if newest else Design()


def get_published_version(study: Study) -> MetadataVersion | None:
    return study.versions.filter(status=VersionStatus.PUBLISHED).first()
